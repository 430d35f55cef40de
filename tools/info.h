#ifndef TOOLS_INFO_H
#define TOOLS_INFO_H

/* `shmlane info`. Returns the exit status, which is a failure if a setting is not valid. */
int print_info(void);

/* `shmlane info PROGRAM`. It also fails if there is no such program. */
int print_program_info(const char *name);

#endif

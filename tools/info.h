#ifndef TOOLS_INFO_H
#define TOOLS_INFO_H

/* `shmlane info`. Returns the exit status, which is a failure if a setting is not valid. */
int print_info(void);

#endif

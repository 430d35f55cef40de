/* Finding and running other programs. */
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

#include <stdbool.h>

/* The first as most tools have it, the others as shells do. */
enum { EXIT_USAGE = 2, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_BY_SIGNAL = 128 };

/* Replaces this process. If it cannot, it says why and returns the exit status for that. */
int command_execute(char *const *command);

/* Finds the program that a shell would run for `name`. `found` has PATH_MAX bytes. */
bool command_find(const char *name, char *found);

/* What a command prints on either stream, for the caller to free; NULL if it cannot be started. */
char *command_output(char *const *command);

#endif

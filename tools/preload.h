/* Putting the library into the environment of the programs that we start, or taking it out. */
#ifndef TOOLS_PRELOAD_H
#define TOOLS_PRELOAD_H

#include <stdbool.h>

/* Puts the library's path into `library`, of PATH_MAX bytes, or says why it cannot be preloaded. */
bool preload_find(char *library);
/* The same, but it only looks and says nothing. */
bool preload_locate(char *found);

/* These fail only for lack of memory. Whatever else is preloaded stays. */
bool preload_add(const char *library);
bool preload_remove(void);

#endif

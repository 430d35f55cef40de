/* Carries out a one-sided operation, by whichever means suits its memory and its length. */
#ifndef ATOMICS_PERFORM_H
#define ATOMICS_PERFORM_H

#include "atomics/access.h"

/* Call before the first remote access. Returns false without memory. */
bool remote_access_open(void);

/* Complete on return, unless it is remote: then it may wait in a batch (see batch.h). */
enum fault access_perform(const struct access *access);

/* An update of contiguous shared memory from contiguous memory, with a predefined operation. */
enum fault access_update_run(int peer, enum element element, enum op op, size_t unit, char *target,
                             const char *origin, char *result, size_t bytes);

#endif

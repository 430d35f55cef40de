/* The memory that a rank has attached to a dynamic window: a search tree that its owner changes
 * under a sequence lock, and that origins read without writing anything.
 *
 * Regions may overlap, as MPICH lets them. */
#ifndef ATOMICS_REGIONS_H
#define ATOMICS_REGIONS_H

#include "shm/base.h"

struct regions {                                  /* starts as zeros; written by its owner alone */
    alignas(CACHE_LINE) _Atomic uint64_t version; /* odd during a change */
    _Atomic uint64_t table;                       /* node offset */
};

/* Returns false without memory. */
bool regions_attach(struct regions *regions, uintptr_t start, size_t bytes);
/* Returns false if no region starts there. */
bool regions_detach(struct regions *regions, uintptr_t start);
void regions_free(struct regions *regions);

/* Whether every one of the bytes is attached; false too if the owner died while changing them. */
bool regions_cover(const struct regions *regions, uintptr_t start, size_t bytes);

#endif

/* What the shortcuts of the collectives share. A shortcut serves short messages of predefined types
 * without a plan. It takes the same steps as the general path, so ranks need not agree on taking
 * it. */
#ifndef PMPI_COLLECTIVE_SHORTCUT_H
#define PMPI_COLLECTIVE_SHORTCUT_H

#include "pmpi/comm/host_choice.h"
#include "pmpi/core/world.h"

ALWAYS_INLINE struct team *fast_team(const struct comm *comm)
{
    return comm && library_is_active() ? comm->fast : NULL;
}

ALWAYS_INLINE bool is_address(const void *buffer)
{
    return buffer && buffer != MPI_IN_PLACE;
}

#endif

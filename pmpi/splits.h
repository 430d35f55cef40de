/* The host's MPI_Comm_split and MPI_Comm_create spin, which on a crowded node costs several time
 * slices a call, and they have no nonblocking twins. But the commonest outcomes are the whole world
 * again, or each rank by itself, and those are duplicates of communicators that we hold. */
#ifndef PMPI_SPLITS_H
#define PMPI_SPLITS_H

#include "pmpi/host.h"

/* For the host's constructors: on a crowded node, at least let no rank spin while others work.
 * Collective; returns the handle. */
MPI_Comm gathered(MPI_Comm handle);

/* Collective. These return false if the host should do the call, for which all ranks have then
 * arrived. Otherwise *result is the call's. */
bool split_politely(MPI_Comm parent, int color, int key, MPI_Comm *made, int *result);
bool create_politely(MPI_Comm parent, MPI_Group group, MPI_Comm *made, int *result);

#endif

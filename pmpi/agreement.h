/* Whether the ranks of a communicator say the same thing, on one node or across many. */
#ifndef PMPI_AGREEMENT_H
#define PMPI_AGREEMENT_H

#include "pmpi/comms.h"

/* Collective, on an intracommunicator within the world. Compares labels of LABEL_BYTES. *rank is
 * one whose label does not match the caller's, and `other` its label; or else -1. */
int comm_compare(struct comm *comm, const void *label, label_matcher *match, int *rank,
                 void *other);

#endif

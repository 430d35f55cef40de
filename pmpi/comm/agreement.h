/* Whether the ranks of a communicator say the same thing, on one node or across many. */
#ifndef PMPI_COMM_AGREEMENT_H
#define PMPI_COMM_AGREEMENT_H

#include "coll/nbc_log.h"
#include "pmpi/comm/comm.h"

/* Collective, on an intracommunicator within the world. Compares signatures of SIGNATURE_BYTES.
 * *rank is one whose signature does not match the caller's, and `other` its signature; or else -1.
 */
int comm_compare(struct comm *comm, const void *signature, signature_matcher *match, int *rank,
                 void *other);

#endif

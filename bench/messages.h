/* The round trip between ranks 0 and 1, which is also timed on a communicator of the host's. */
#ifndef BENCH_MESSAGES_H
#define BENCH_MESSAGES_H

#include "operation.h"

/* Steps of a fixture, for one message each way. */
const char *open_pair(struct trial *trial);
void fill_pair(struct trial *trial);
bool check_pair(struct trial *trial);

/* For ranks 0 and 1. `peer` is the other's rank in `comm`. */
void make_round_trips(struct trial *trial, long count, int peer, MPI_Comm comm);

#endif

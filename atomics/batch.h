/* Short accesses to a peer's private memory wait in a batch until it is full or is drained, and
 * then cost one exchange together. A process has one batch for each peer, across windows and
 * threads, so accesses keep their order. The batches divide a fixed amount of memory among them.
 *
 * Contiguous gets of some kilobytes wait too, but only as addresses: their data goes the way of a
 * long access (long_access.h). */
#ifndef ATOMICS_BATCH_H
#define ATOMICS_BATCH_H

#include "atomics/access.h"

/* Call once before the rest. Returns false without memory. */
bool batches_open(void);

/* Whether an access is short and simple enough for batch_add. A compare-and-swap always is. */
bool batch_suits(const struct access *access);
enum fault batch_add(const struct access *access);

/* Completes what was added, at both ends. `patient` says that the peer is about to wait in the
 * library. */
enum fault batch_drain(int peer, bool patient);
/* The same for every batch that holds something. Returns the first fault. */
enum fault batches_drain(bool patient);

#endif

/* Accesses to a peer's private memory wait in a batch until it is full or is drained, and then
 * cost one exchange together. A process has one batch for each peer, across windows and threads,
 * so accesses keep their order. */
#ifndef ATOMICS_BATCH_H
#define ATOMICS_BATCH_H

#include "atomics/access.h"

/* Call before the first access to a peer. Returns false without memory. */
bool batch_prepare(int peer);

enum fault batch_add(const struct access *access);
/* Completes what was added, at both ends. `patient` says that the peer is about to wait in the
 * library. */
enum fault batch_drain(int peer, bool patient);

#endif

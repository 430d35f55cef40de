/* A rank that is waiting in the library does the work on its own private memory for others.
 *
 *     empty -> claimed -> posted -> taken -> done -> empty
 *      origin's CAS   origin   owner's CAS  owner   origin
 *
 * An origin whose list is not taken soon takes it back, by a CAS from posted to empty, so exactly
 * one of the two carries it out. The owner needs no lock to do so, and never blocks. */
#ifndef ATOMICS_MAILBOX_H
#define ATOMICS_MAILBOX_H

#include "atomics/remote_op.h"

enum delivery { DELIVERED, UNDELIVERED, RECIPIENT_DIED };

/* `list` is in shared memory. A peer that is waiting takes it at once; `patience` is how many
 * nanoseconds to allow one that is asleep or busy. */
enum delivery mailbox_send(int peer, struct remote_op *list, size_t bytes, uint64_t patience);

/* The same in two steps, for an origin with other work between them. If the first returns true, the
 * second must follow. */
bool mailbox_post(int peer, const struct remote_op *list, size_t bytes, uint64_t patience);
enum delivery mailbox_await(int peer, struct remote_op *list, size_t bytes, uint64_t patience);

/* From now on this rank looks at its mailbox whenever it waits. */
void mailbox_listen(void);

#endif

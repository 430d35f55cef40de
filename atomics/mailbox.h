/* A rank does the work on its own private memory for others: in any wait of the library's, or in
 * its helper thread if an origin rings for that.
 *
 *     empty -> claimed -> posted -> taken -> done -> empty
 *      origin's CAS   origin   owner's CAS  owner   origin
 *
 * An origin whose list is not taken in time takes it back, by a CAS from posted to empty, so
 * exactly one of the two carries it out. The owner needs no lock to do so, and waits for an origin
 * only briefly, in a piece that is fed (remote_op.h). An origin rings after it has posted, and a
 * helper looks after it has been rung, so one ring is enough. */
#ifndef ATOMICS_MAILBOX_H
#define ATOMICS_MAILBOX_H

#include "atomics/remote_op.h"

enum delivery { DELIVERED, UNDELIVERED, RECIPIENT_DIED };

#define ENDLESS UINT64_MAX

/* What to do about a peer that does not take a list at once. Times are in nanoseconds. With zeros,
 * the origin gives up. */
struct insistence {
    uint64_t patience, ring_after;
    bool rings;        /* for the helper */
    bool keeps_helper; /* which then stays a little, for the next list */
};

/* `list` is in shared memory. */
enum delivery mailbox_send(int peer, struct remote_op *list, size_t bytes,
                           const struct insistence *insistence);

/* The same in two steps, for an origin with other work between them. If the first returns
 * DELIVERED, the list is in the mailbox and the second must follow. */
enum delivery mailbox_post(int peer, const struct remote_op *list, size_t bytes,
                           const struct insistence *insistence);
enum delivery mailbox_await(int peer, struct remote_op *list, size_t bytes,
                            const struct insistence *insistence);
/* May come between the two, and returns once the peer has begun on the list. The second must follow
 * only if this returns DELIVERED. */
enum delivery mailbox_await_pick_up(int peer, const struct insistence *insistence);

/* A hint: a list has been left lying, and the peer has not looked since. If that keeps being the
 * answer and the peer sleeps in a wait, it is woken. */
bool mailbox_is_unattended(int peer);

/* From now on this rank looks at its mailbox whenever it waits, and so does its helper. */
void mailbox_listen(void);

#endif

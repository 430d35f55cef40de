/* Accesses to a peer's private memory that are too long for a batch, or have too many runs. They
 * are complete on return.
 *
 * Such an access goes through the mailbox a piece at a time, and the origin fills the next while
 * the peer works on one. A piece that only reads is copied out while the peer still fills it. The
 * peer gets a copy of the target's layout (remote_shape.h), so a piece is just packed data.
 * Whatever the peer does not take, the origin moves through the kernel. A contiguous access may
 * also go another way (way.h). */
#ifndef ATOMICS_LONG_ACCESS_H
#define ATOMICS_LONG_ACCESS_H

#include "atomics/remote_op.h"
#include "atomics/way.h"

/* Call once before the rest. Returns false without memory. */
bool long_access_open(void);

/* The buffers for one access at a time. A process has a few, whatever its number of peers. Take
 * them before closing any stripe. Returns NULL if a rank has died. */
struct transit *transit_take(void);
void transit_return(struct transit *transit);

/* Any action but a compare-and-swap, with a predefined operation. Earlier accesses to the peer are
 * complete. */
enum fault long_access(struct transit *transit, const struct access *access);
/* The same for a contiguous access that the kernel is allowed, in a given way. */
enum fault long_access_by(struct transit *transit, const struct access *access, enum way way);

enum { LONGEST_READ = 120 << 10 };
/* Gets of up to that many bytes each, with many in one exchange or one system call. */
enum fault long_reads(struct transit *transit, int peer, const struct read *reads, size_t count);

#endif

/* Who does the work on a peer's private memory when that peer is not waiting in the library: the
 * kernel, or the peer's helper thread.
 *
 * The helper takes its time from the peer's own core. So it is called only where the kernel refuses
 * cross-process access, or would have to move so many pieces one by one that a wake-up costs less.
 * Each origin decides for itself, since the gate makes both ways atomic with each other. */
#ifndef ATOMICS_REACH_H
#define ATOMICS_REACH_H

#include "atomics/mailbox.h"

/* Call once before the rest. Returns false without memory. */
bool reach_open(void);

/* The kernel is asked at the first call for a peer. A refusal is final. */
bool kernel_reaches(int peer);
/* The kernel is asked again at the next such call, or else taken to refuse. */
void reach_doubt(int peer);
void reach_refuse(int peer);
/* The program may have filtered the system calls, which the next such call finds out. */
void reach_doubt_calls(void);

/* Whether work of which the kernel would move this many pieces is worth the helper's time. Shorter
 * work is if this thread has just had more like it for the same peer. */
bool is_worth_the_helper(int peer, size_t pieces);

/* For a list of that many pieces, which is such work or a part of it if `for_helper`. */
struct insistence insistence_for(int peer, size_t pieces, bool for_helper);

#endif

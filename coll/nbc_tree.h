/* Nonblocking operations whose members share the work, in the slices of a pass (tree_pass.h).
 *
 * A member sets aside room for its slices when it starts, behind its contribution, and has a line
 * for each behind its record. It computes them when it tests or waits, as in the blocking call. A
 * member that has missed a slice for a while computes it in its worker's place, and publishes it
 * there. So nobody reads all contributions, and nobody depends on a peer's next call. Whoever
 * computes a slice first claims it in the worker's record.
 *
 * Each slice also carries the greatest `unretired` below it, so every member learns which old
 * records are free. Anything out of the ordinary is left to the caller, who then reads all records:
 * a member that has spilled or that disagrees, or a slice that stays claimed for too long. */
#ifndef COLL_NBC_TREE_H
#define COLL_NBC_TREE_H

#include "coll/nbc_operation.h"
#include "coll/nbc_records.h"
#include "coll/tree_fold.h"

/* The same on all members, if they agree about the operation. */
bool nbc_tree_takes(const struct team_topology *topology, const struct nbc_operation *operation);
/* The lines that a place in a ring needs for any operation of this team. */
unsigned nbc_tree_stride(const struct team_topology *topology);
/* A hash, never 0, of all but its length that decides how an operation is cut and laid out. */
uint32_t nbc_tree_key(const struct nbc_operation *operation);
/* The length of this member's payload with its slices, given that without them. */
size_t nbc_tree_payload_bytes(const struct team_topology *topology,
                              const struct nbc_operation *operation, size_t bytes);

/* One member's progress with one operation. */
struct nbc_tree {
    struct walk walk;
    struct records *records;
    uint64_t number;
    uint32_t key, bytes;
    size_t data_at; /* in a payload */
    int task, slice_count;
    struct slice slices[MOST_HEIGHT];
    struct fold awaited_fold;
    bool helps; /* it computes the missing slices of others; nbc_tree_open leaves this as it is */
    uint64_t now, since, help_at; /* `now` is 0 until it has had to wait */
    uint64_t claimed_since;       /* since when only claimed slices have held it up, or 0 */

    int awaited;        /* the member that it last waited for */
    uint32_t unretired; /* the greatest of any member, once it is done */
};

/* `record` is this member's own. */
void nbc_tree_open(struct nbc_tree *tree, const struct team_topology *topology,
                   struct records *records, const struct nbc_operation *operation,
                   const struct record *record);

/* From the best to the worst. TREE_CLAIMED stays within nbc_tree.c. */
enum nbc_tree_state { TREE_READY, TREE_CLAIMED, TREE_WAITING, TREE_IRREGULAR };
/* Does what can be done without waiting. With TREE_READY, all members have started, and the result
 * of a reduction is in place. `scratch` is that of replay.h. */
enum nbc_tree_state nbc_tree_advance(struct nbc_tree *tree, void *scratch);

#endif

/* What the library keeps for a communicator.
 *
 * Getting to know one is local. Setting it up is collective, and happens when it is made (if it
 * lies within one node) or else at its first blocking collective. */
#ifndef PMPI_COMMS_H
#define PMPI_COMMS_H

#include "coll/stream.h"
#include "pmpi/handles.h"
#include "pmpi/report.h"

struct comm {
    MPI_Comm handle;   /* MPI_COMM_NULL once it is freed */
    struct team *fast; /* `team`, if the shortest collectives may skip the general path */
    struct team *team; /* of its ranks on this node, once it is set up */
    int size, rank;
    enum reason reason; /* why it has no team */
    bool is_inter;
    bool in_world; /* all its processes took part in the start-up agreement */
    bool spans_nodes;
    bool shares_a_node; /* of one that spans nodes: some node has two of its ranks */
    bool extensions;
    _Atomic int references;
    struct across *across;
};
extern HIDDEN struct handles comms;

ALWAYS_INLINE struct comm *comm_known(MPI_Comm handle)
{
    struct comm *comm = handles_get(&comms, handle);
    return comm && comm->handle == handle ? comm : NULL;
}

/* Local. Returns NULL if the handle is not valid or if MPI is not running. */
struct comm *comm_of(MPI_Comm handle);
/* Why a communicator for which comm_of returned NULL is not served. */
enum reason comm_unknown_reason(void);

static inline bool comm_is_served_on_node(const struct comm *comm)
{
    return comm && comm->team && !comm->spans_nodes;
}

/* Whether all its ranks can replace a blocking collective with the nonblocking twin. In a rooted
 * one on an intercommunicator, MPICH 5 loses step if the bystanders pass a count of 0. */
static inline bool comm_takes_twins(const struct comm *comm, bool has_root)
{
    return comm && comm->in_world && !(settings.disable & DISABLE_COLL) &&
           !(comm->is_inter && has_root) && comm->reason != REASON_BEING_FREED;
}

/* Collective, unless it has been done. */
void comm_set_up(struct comm *comm);
/* What a rank says in the set-up: its team_card, or else why the host must keep the communicator.
 */
uint64_t comm_card(const struct comm *comm, const struct team *team);
enum reason reason_in_cards(const uint64_t *cards, int count);
void comm_update_fast(struct comm *comm);

/* Follows a constructor that returned `result`; `duplicated` is the parent of a duplicate. */
int comm_made(int result, const MPI_Comm *handle, const struct comm *duplicated);
/* Calls the host's MPI_Comm_free or MPI_Comm_disconnect. */
int comm_end(MPI_Comm *handle, int (*end)(MPI_Comm *handle));

/* Returns the new count. */
ALWAYS_INLINE int comm_count_references(struct comm *comm, int more)
{
    if (!node.one_caller)
        return atomic_fetch_add_explicit(&comm->references, more, memory_order_acq_rel) + more;
    const int count = atomic_load_explicit(&comm->references, memory_order_relaxed) + more;
    atomic_store_explicit(&comm->references, count, memory_order_relaxed);
    return count;
}

static inline void comm_share(struct comm *comm)
{
    comm_count_references(comm, 1);
}
void comm_release(struct comm *comm);

/* Raises the error for a collective on the communicator's team that has returned false. */
int comm_team_error(MPI_Comm handle, const char *call);

/* Copies the value of a key into `value`, of MPI_MAX_INFO_VAL + 1 bytes. */
bool info_find(MPI_Info info, const char *key, char *value);
/* Adds SHMLANE_EXTENSIONS_KEY, as true, to the info that a get_info call has returned `result` for.
 */
int info_add_extensions(int result, bool extensions, const MPI_Info *info);

/* The world ranks of a communicator's group, or of its remote one; negative for other processes. */
int *comm_world_ranks(MPI_Comm handle, bool remote, int *size);

void comms_start(void);
void comms_shut_down(void);

#endif

/* What the library keeps for a communicator. `comm_of` makes our record without communication.
 * `comm_set_up`, in set_up.h, is collective. */
#ifndef PMPI_COMM_COMM_H
#define PMPI_COMM_COMM_H

#include "coll/collectives.h"
#include "pmpi/abi/handles.h"
#include "pmpi/comm/placement.h"
#include "pmpi/core/route.h"
#include "pmpi/core/world.h"
#include "shm/biased_lock.h"

enum { STOCK_TEAMS = 16 };
struct stock { /* see stock.h */
    size_t taken;
    int count;
    struct team *teams[STOCK_TEAMS];
};

struct comm {
    MPI_Comm handle;   /* MPI_COMM_NULL once it is freed */
    struct team *fast; /* `team`, if the shortest collectives may skip the general path */
    struct team *team; /* of its ranks on this node, once it is set up */
    int size, rank;
    struct comm_facts facts;
    bool extensions;
    _Atomic bool has_attributes; /* the program has set one on it, or on one that it duplicates */
    bool like_world;             /* its ranks are those of the world, in their order */
    bool may_be_unfinished;      /* it counts among the world's `unfinished_idups` */
    _Atomic int references;
    /* These three are under `request_lock`. */
    int requests;  /* of ours that are on it */
    bool outlived; /* it has been freed, and those requests together hold one reference */
    /* The host ends a freed communicator only after its last request, and until then its error
     * handler works. For our requests, this unstarted one of the host's has the same effect. */
    MPI_Request anchor;
    struct multinode *multinode;
    struct stock stock;
    /* No shorter call has the algorithm `host`; see host_choice.h. */
    size_t host_from[COLLECTIVE_COUNT];

    struct neighbours *neighbours; /* once a call has needed them; see neighbours.h */
    uint64_t exchanges;            /* how many it has had that are not steps of its team */
    void *exchange_memory;         /* for the blocking ones, with room for so many blocks: */
    size_t exchange_blocks;

    enum reason messages; /* SERVED if they are ours; it never changes once the program has it */
    bool keeps_awake;     /* it is one of the sleep inhibitors */
    uint64_t context;     /* tells its messages from those of every other communicator */
    uint64_t children;    /* how many constructors all its ranks have called on it */
    uint16_t peers[];     /* the node rank of each of its ranks, if it lies within the node */
};
extern HIDDEN struct handles comms;

ALWAYS_INLINE struct comm *comm_known(MPI_Comm handle)
{
    struct comm *comm = handles_get(&comms, handle);
    return comm && comm->handle == handle ? comm : NULL;
}

/* Returns NULL if the handle is not valid or if the library is not active. */
struct comm *comm_of(MPI_Comm handle);
/* These make the record of a communicator that a constructor has just returned. The first takes a
 * `parent` that holds all its processes, or NULL. The second does not call the host, so the
 * duplicate may still be unfinished. */
struct comm *comm_of_new(MPI_Comm handle, const struct comm *parent);
struct comm *comm_of_duplicate(MPI_Comm handle, struct comm *parent);
/* The second in two steps, which give it no context and let nobody find it. Without memory the
 * first ends the job. */
struct comm *comm_allocate(MPI_Comm handle);
void comm_copy(struct comm *comm, MPI_Comm handle, const struct comm *parent);
/* Undoes the first step. */
void comm_deallocate(struct comm *comm);
/* Like comm_of_new, where the parent is ours and lies within the node, and the result's ranks are
 * known. */
struct comm *comm_of_part(MPI_Comm handle, const struct comm *parent, const uint16_t *peers,
                          int size, int rank);

struct subset {      /* some of a parent's ranks, in the order of a group */
    uint16_t *peers; /* the caller's, with room for all of the node */
    int size, rank;
};
/* Returns false unless the parent is ours, lies within the node, and holds a group that holds the
 * caller. */
bool comm_find_subset(const struct comm *parent, MPI_Group group, struct subset *subset);

/* The program has used or freed the communicator, so the call that made it is complete. */
static inline void comm_note_finished(struct comm *comm)
{
    if (comm->may_be_unfinished)
        world.unfinished_idups--;
    comm->may_be_unfinished = false;
}

/* Call before an attribute is set. Making our record sets ours, which must come first. */
void comm_note_attribute(MPI_Comm handle, int key);

/* A context that no rank has been given before. */
uint64_t comm_fresh_context(void);

/* The context of a communicator's children and exchanges is a hash of its own and of their
 * number, so that neither needs communication. The other contexts are small numbers. Among a
 * million that are alive together, the chance that any two are equal is 3 in 100 million. */
static inline uint64_t derived_context(const struct comm *parent, uint64_t number)
{
    uint64_t bits = parent->context + number * 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

/* Children count upward from 1, and exchanges downward from -1. The parts of a split share their
 * context, since they have no rank in common. */
static inline uint64_t comm_child_context(struct comm *comm)
{
    return derived_context(comm, ++comm->children);
}

static inline uint64_t comm_exchange_context(struct comm *comm)
{
    return derived_context(comm, -++comm->exchanges);
}

/* That of an exchange which is the team's next step. These count upward from the middle. */
static inline uint64_t comm_step_context(const struct comm *comm)
{
    return derived_context(comm, (uint64_t)1 << 63 | comm->team->sequence);
}

static inline const struct comm_facts *facts_of(const struct comm *comm)
{
    return comm ? &comm->facts : NULL;
}

static inline bool comm_is_ours_on_node(const struct comm *comm)
{
    return comm && comm_is_ours(&comm->facts) && !comm->facts.spans_nodes;
}

static inline bool comm_is_served_on_node(const struct comm *comm)
{
    return comm && comm->team && !comm->facts.spans_nodes;
}

/* MPI_Comm_free or MPI_Comm_disconnect. */
int comm_end(MPI_Comm *handle, bool disconnects);

static inline void comm_share(struct comm *comm)
{
    comm->references++;
}
void comm_release(struct comm *comm);

/* Guards the making and freeing of requests, and costs no atomic while one thread does that. */
extern HIDDEN struct biased_lock request_lock;

/* Returns what requests_unlock needs. */
ALWAYS_INLINE bool requests_lock(void)
{
    return likely(node.one_caller) || biased_lock(&request_lock);
}

ALWAYS_INLINE void requests_unlock(bool as_owner)
{
    biased_unlock(&request_lock, as_owner);
}

/* Under that lock. If it returns true, call comm_end_outlived once the lock is given up. */
ALWAYS_INLINE bool comm_drop_request(struct comm *comm)
{
    if (--comm->requests > 0 || likely(!comm->outlived))
        return false;
    comm->outlived = false;
    return true;
}

/* The communicator's delete callbacks may run in it. */
void comm_end_outlived(struct comm *comm);

/* Raises the error for a collective on the communicator's team that has returned false. */
int comm_team_error(MPI_Comm handle, const char *call);

/* Lists a communicator's ranks on this node, ascending, and their node ranks. Returns how many. */
int comm_members_on_node(const struct comm *comm, int *ranks, int *peers);

struct dormancy { /* the functions of dormant.h, which stands above this file */
    struct comm *(*wake)(MPI_Comm handle);
    void (*forget)(MPI_Comm handle);
};
void comms_start(struct dormancy calls);
void comms_shut_down(void);

/* Before the arguments of a collective are checked; see `was_called` in coll/team.h. */
void comm_note_call(const struct comm *comm);

#endif

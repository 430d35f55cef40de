/* One call of a barrier, broadcast or reduction, in any of its forms, and the plan made from it. */
#ifndef PMPI_CALL_H
#define PMPI_CALL_H

#include "pmpi/comms.h"
#include "pmpi/reducer.h"
#include "shm/wait.h"

enum mode { BLOCKING, NONBLOCKING, PERSISTENT };

/* An array of int, or of MPI_Count or MPI_Aint in the _c forms. */
struct numbers {
    const void *values;
    bool wide;
};
#define NUMBERS(array)                                                                             \
    {                                                                                              \
        (array), sizeof *(array) == sizeof(MPI_Count)                                              \
    }

static inline MPI_Count number_at(struct numbers numbers, int index)
{
    return numbers.wide ? ((const MPI_Count *)numbers.values)[index]
                        : ((const int *)numbers.values)[index];
}

struct call {
    struct tally tally;
    enum mode mode;
    enum collective collective;
    bool exclusive, has_counts;
    const void *send;
    void *receive;
    MPI_Count count;
    struct numbers counts;
    MPI_Datatype type;
    MPI_Op op; /* may be replaced, for forwarding */
    int root;
    MPI_Comm comm;
    MPI_Request *request;

    int result;
    enum reason reason; /* SERVED also if we have raised an error */
    size_t bytes;
    bool polite; /* forward it as a nonblocking call */
};

static inline bool call_has_root(const struct call *call)
{
    return call->collective == COLLECTIVE_BCAST || call->collective == COLLECTIVE_REDUCE;
}

/* Serves the call if that can be done. Otherwise it returns false, and the caller forwards it. */
bool call_serve(struct call *call);

static inline int call_end(const struct call *call)
{
    if (call->reason == SERVED)
        progress_tick();
    return tally_end(call->tally, call->reason, call->bytes, call->result);
}

/* A reduce or allreduce that needs no plan: see team_reduce_short. */
struct short_call {
    struct comm *comm;
    enum collective collective;
    kernel *apply;
    size_t unit, bytes;
    const void *in;
    void *out;
    int root;
};

/* What ranks must agree on. */
union label {
    struct {
        int32_t name, root;
        MPI_Op op;         /* 0 for a user's, whose handle may differ */
        MPI_Datatype base; /* 0 if it has none, or several */
        uint64_t bytes;
        uint32_t counts; /* a hash of a reduce-scatter's */
        bool wildcard;   /* the base type matches any */
    };
    unsigned char raw[LABEL_BYTES];
};
union label label_of(const struct call *call, const struct type *type, size_t bytes,
                     const size_t *bounds, int ranks);
bool labels_match(const void *label, const void *other);
/* Raises the error for labels that do not match. */
int label_error(MPI_Comm comm, int rank, const union label *label, int other_rank,
                const union label *other);
/* Collective: compares, and raises that error. */
int label_check(struct comm *comm, const union label *label);

struct plan { /* must not move */
    struct reduction what;
    struct reducer reducer;
    const struct type *type;
    size_t *bounds;
    /* An in-place reduce-scatter computes its block apart, and moves it to the front at the end. */
    void *block;
    struct buffer front;
    /* It needs so much heap that the host may manage where a rank has failed to get it. */
    bool needs_agreement, has_memory;
};

/* Checks the arguments. Returns false if the plan cannot be carried out: then either the call has a
 * reason for being forwarded, or an error has been raised. Either way, close the plan. */
bool plan_make(struct plan *plan, struct call *call, const struct comm *comm);
/* Leaves a plan nothing to finish or close. */
static inline void plan_clear(struct plan *plan)
{
    plan->what.room = NULL;
    plan->reducer.combiner.custom = NULL;
    plan->type = NULL;
    plan->bounds = NULL;
    plan->block = NULL;
    plan->needs_agreement = false;
}
/* The last step of a plan that has succeeded. */
void plan_finish(const struct plan *plan);
void plan_close(struct plan *plan);

#endif

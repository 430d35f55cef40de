/* Checks a collective's arguments and says what they mean in packed bytes. */
#ifndef PMPI_COLLECTIVE_PLAN_H
#define PMPI_COLLECTIVE_PLAN_H

#include "pmpi/collective/call.h"
#include "pmpi/type/reducer.h"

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

#include "pmpi/comm/dormant.h"

#include "pmpi/comm/spare_teams.h"

/* Each one's construction, which lies in the memory of its future record, so waking cannot fail. */
static struct handles constructions;
static_assert(sizeof(struct construction) <= sizeof(struct comm), "a construction fits a record");
static struct biased_lock waking;

bool dormant_enter(const struct construction *construction, MPI_Comm handle)
{
    struct comm *parent = construction->parent;
    /* The program's delete callbacks may use it, and the host's messages keep a rank awake. */
    if (!construction->team || parent->has_attributes || parent->messages != SERVED ||
        !handles_reserve(&constructions, handle))
        return false;
    comm_child_context(parent); /* as comm_of_duplicate does */
    comm_share(parent);
    handles_set(&constructions, handle,
                memcpy(comm_allocate(handle), construction, sizeof *construction));
    return true;
}

static void *memory_of(MPI_Comm handle)
{
    void *memory = handles_get(&constructions, handle);
    return memory && handle_is(handle, HANDLE_COMM) ? memory : NULL;
}

bool comm_is_dormant(MPI_Comm handle)
{
    return memory_of(handle) != NULL;
}

struct comm *dormant_wake(MPI_Comm handle)
{
    if (!comm_is_dormant(handle))
        return comm_known(handle); /* another thread may just have woken it */
    struct construction construction = {0};
    const bool as_owner = biased_lock(&waking);
    struct comm *comm = memory_of(handle);
    if (comm) {
        memcpy(&construction, comm, sizeof construction);
        comm_copy(comm, handle, construction.parent);
        construction_end(&construction, comm);
        /* Only now, since other threads use what they find at once. */
        handles_set(&comms, handle, comm);
        handles_set(&constructions, handle, NULL);
    }
    biased_unlock(&waking, as_owner);
    comm_release(construction.parent);
    return comm_known(handle);
}

void dormant_forget(MPI_Comm handle)
{
    void *memory = memory_of(handle);
    if (!memory)
        return;
    struct construction construction;
    memcpy(&construction, memory, sizeof construction);
    handles_set(&constructions, handle, NULL);
    comm_deallocate(memory);
    unused_team_put(construction.team);
    comm_release(construction.parent);
}

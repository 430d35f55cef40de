#include "pmpi/comms.h"

#include "pmpi/across.h"
#include "pmpi/errors.h"
#include "pmpi/world.h"

#include <stdlib.h>

struct handles comms;
static int comm_key = MPI_KEYVAL_INVALID;

/* Attributes set before MPI_Init are older than ours, and their callbacks may use the communicator
 * after ours has run. */
static THREAD_LOCAL struct freeing {
    MPI_Comm handle;
    struct comm *comm;
    struct freeing *outer;
} * freeing;

void comm_release(struct comm *comm)
{
    if (!comm || comm_count_references(comm, -1) > 0)
        return;
    across_free(comm->across);
    if (comm->team)
        team_leave(comm->team);
    free(comm);
}

static int inherit(MPI_Comm handle, int key, void *extra, void *value, void *copy, int *copied)
{
    (void)handle, (void)key, (void)extra;
    memcpy(copy, &value, sizeof value);
    *copied = true;
    return MPI_SUCCESS;
}

static int forget(MPI_Comm handle, int key, void *value, void *extra)
{
    /* The built-in ones last until the program's last callback has run. */
    struct comm *comm = handle_is_builtin(handle) ? NULL : comm_known(handle);
    (void)key, (void)value, (void)extra;
    if (!comm)
        return MPI_SUCCESS;
    handles_set(&comms, handle, NULL);
    if (!freeing || freeing->comm != comm)
        comm->handle = MPI_COMM_NULL;
    comm_release(comm);
    return MPI_SUCCESS;
}

/* Our attribute must be a communicator's oldest, and so the last to be deleted: the program's
 * callbacks may still make collective calls, even long after MPI_Comm_free if a request held it.
 * So duplicates inherit it in its place, and it is set before the program's first. */
static void watch(MPI_Comm handle)
{
    void *value;
    int found = false;
    host()->Comm_get_attr(handle, comm_key, &value, &found);
    if (!found)
        host()->Comm_set_attr(handle, comm_key, NULL);
}

int *comm_world_ranks(MPI_Comm handle, bool remote, int *size)
{
    MPI_Group group;
    (remote ? host()->Comm_remote_group : host()->Comm_group)(handle, &group);
    host()->Group_size(group, size);
    int *ranks = calloc(2 * (size_t)*size, sizeof *ranks);
    if (ranks) {
        for (int i = 0; i < *size; i++)
            ranks[*size + i] = i;
        host()->Group_translate_ranks(group, *size, ranks + *size, world.group, ranks);
    }
    host()->Group_free(&group);
    return ranks;
}

static bool survey(struct comm *comm, bool remote)
{
    int size, *ranks = comm_world_ranks(comm->handle, remote, &size);
    for (int i = 0; ranks && i < size && comm->in_world; i++) {
        comm->in_world = ranks[i] >= 0;
        comm->spans_nodes |=
            comm->in_world && world.residences[ranks[i]].node != world.residences[world.rank].node;
    }
    bool surveyed = ranks != NULL;
    if (surveyed && comm->in_world && comm->spans_nodes) {
        bool *seen = calloc((size_t)world.size, sizeof *seen);
        for (int i = 0; seen && i < size; i++) {
            comm->shares_a_node |= seen[world.residences[ranks[i]].node];
            seen[world.residences[ranks[i]].node] = true;
        }
        surveyed = seen != NULL;
        free(seen);
    }
    free(ranks);
    return surveyed;
}

static bool describe(struct comm *comm)
{
    int is_inter;
    host()->Comm_test_inter(comm->handle, &is_inter);
    host()->Comm_size(comm->handle, &comm->size);
    host()->Comm_rank(comm->handle, &comm->rank);
    comm->is_inter = is_inter;
    comm->in_world = true;
    if (!survey(comm, false) || (is_inter && !survey(comm, true)))
        return false;
    comm->reason = is_inter         ? REASON_INTERCOMM
                   : comm->in_world ? REASON_NOT_SET_UP
                                    : REASON_FOREIGN;
    return true;
}

/* A duplicate starts from its `model`. */
static struct comm *comm_new(MPI_Comm handle, const struct comm *model)
{
    struct comm *comm = calloc(1, sizeof *comm);
    if (comm && model)
        *comm = (struct comm){.size = model->size, .rank = model->rank, .in_world = true};
    if (comm)
        comm->handle = handle;
    if (!comm || !handles_reserve(&comms, handle) || (!model && !describe(comm)))
        die_without_memory(handle);
    atomic_init(&comm->references, 1);
    struct comm *entered = handles_add(&comms, handle, comm);
    if (entered != comm)
        free(comm);
    else
        watch(handle);
    return entered;
}

struct comm *comm_of(MPI_Comm handle)
{
    if (unlikely(world.aside))
        return NULL;
    struct comm *comm = comm_known(handle);
    if (likely(comm) || !handle_is(handle, HANDLE_COMM))
        return comm;
    for (const struct freeing *frame = freeing; frame; frame = frame->outer)
        if (frame->handle == handle)
            return frame->comm;
    int is_inter; /* asked only to learn whether the handle is still valid */
    if (host()->Comm_test_inter(handle, &is_inter) != MPI_SUCCESS)
        return NULL;
    /* Its ranks and attributes differ from thread to thread, so all such share one record. */
    static struct comm of_threads = {.reason = REASON_HOST_EXTENSION, .references = 1};
    return host_comm_is_of_threads(handle) ? &of_threads : comm_new(handle, NULL);
}

int comm_team_error(MPI_Comm handle, const char *call)
{
    return fault_on_comm(handle, call,
                         comm_of(handle)->team->failed ? FAULT_PEER_DIED : FAULT_LENGTHS);
}

enum reason comm_unknown_reason(void)
{
    return world.aside ? world.aside : REASON_ARGUMENT;
}

void comm_update_fast(struct comm *comm)
{
    const bool plain = !(settings.disable & DISABLE_COLL) && !settings.check && !settings.report &&
                       !comm->extensions && !comm->spans_nodes && comm->size > 1;
    comm->fast = plain ? comm->team : NULL;
}

static void serve_with(struct comm *comm, struct team *team)
{
    comm->team = team;
    comm->reason = SERVED;
    comm_update_fast(comm);
}

uint64_t comm_card(const struct comm *comm, const struct team *team)
{
    if (host_comm_has_stream(comm->handle))
        return REASON_HOST_EXTENSION;
    return team ? team_card(team) : REASON_NO_ROOM;
}

enum reason reason_in_cards(const uint64_t *cards, int count)
{
    for (int rank = 0; rank < count; rank++)
        if (cards[rank] < REASON_COUNT)
            return (enum reason)cards[rank];
    return SERVED;
}

/* `cards` are the members' comm_card, if the exchange succeeded. */
static void adopt_team(struct comm *comm, struct team *team, const uint64_t *cards, bool exchanged)
{
    comm->reason = exchanged ? reason_in_cards(cards, comm->size) : REASON_NO_ROOM;
    if (comm->reason || !team) {
        team_discard(team);
        return;
    }
    memcpy(team->boards, cards, (size_t)comm->size * sizeof *cards);
    serve_with(comm, team);
}

static void set_up_on_node(struct comm *comm)
{
    int size, *peers = comm_world_ranks(comm->handle, false, &size);
    for (int i = 0; peers && i < size; i++)
        peers[i] = world.residences[peers[i]].peer;
    struct roster *roster = peers ? roster_new(size, comm->rank, peers, NULL, TREE_FAN_IN) : NULL;
    struct team *team = roster ? team_new(roster, true) : NULL;
    roster_release(roster);
    free(peers);

    MPI_Request request = MPI_REQUEST_NULL;
    uint64_t cards[comm->size], card = cards[comm->rank] = comm_card(comm, team);
    const bool exchanged =
        comm->size == 1 || world_finish(host()->Iallgather(&card, 1, MPI_UINT64_T, cards, 1,
                                                           MPI_UINT64_T, comm->handle, &request),
                                        &request) == MPI_SUCCESS;
    adopt_team(comm, team, cards, exchanged);
}

void comm_set_up(struct comm *comm)
{
    if (comm->reason != REASON_NOT_SET_UP)
        return;
    if (comm->spans_nodes)
        across_set_up(comm);
    else
        set_up_on_node(comm);
}

/* A duplicate has its parent's roster, and its ranks meet on the parent's team. */
static void set_up_duplicate(const struct comm *parent, MPI_Comm handle)
{
    struct team *team = team_new(parent->team->roster, true);
    uint64_t cards[parent->size], card = team ? team_card(team) : REASON_NO_ROOM;
    struct comm *comm = comm_new(handle, parent);
    adopt_team(comm, team, cards, team_exchange(parent->team, &card, cards, sizeof card));
}

int comm_made(int result, const MPI_Comm *handle, const struct comm *duplicated)
{
    if (result != MPI_SUCCESS || world.aside || *handle == MPI_COMM_NULL)
        return result;
    if (comm_is_served_on_node(duplicated)) {
        set_up_duplicate(duplicated, *handle);
    } else {
        struct comm *comm = comm_of(*handle);
        if (comm && !comm->spans_nodes)
            comm_set_up(comm);
    }
    return result;
}

int comm_end(MPI_Comm *handle, int (*end)(MPI_Comm *handle))
{
    if (!handle || world.aside)
        return end(handle);
    struct freeing frame = {*handle, comm_of(*handle), freeing};
    if (frame.comm)
        comm_share(frame.comm);
    /* In Intel MPI, a message from a peer's callback would put this rank's callbacks off for ever.
     */
    if (frame.comm && frame.comm->reason == REASON_NOT_SET_UP && !handle_is_builtin(*handle))
        frame.comm->reason = REASON_BEING_FREED;
    freeing = &frame;
    const int result = end(handle);
    freeing = frame.outer;
    if (frame.comm && comm_known(frame.handle) != frame.comm)
        frame.comm->handle = MPI_COMM_NULL;
    comm_release(frame.comm);
    return result;
}

void comms_start(void)
{
    host()->Comm_create_keyval(inherit, forget, &comm_key, NULL);
    comm_made(MPI_SUCCESS, &(MPI_Comm){MPI_COMM_WORLD}, NULL);
}

void comms_shut_down(void)
{
    struct comm *everyone = comm_known(MPI_COMM_WORLD);
    if (everyone) {
        across_free(everyone->across);
        everyone->across = NULL;
    }
    host()->Comm_free_keyval(&comm_key);
}

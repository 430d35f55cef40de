#include "pmpi/comm/comm.h"

#include "pmpi/abi/quirks.h"
#include "pmpi/comm/spare_teams.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/settings.h"

#include <stdlib.h>

struct handles comms;
struct biased_lock request_lock;
static int comm_key = MPI_KEYVAL_INVALID;
static struct dormancy dormancy;

/* Attributes set before MPI_Init are older than ours, and their callbacks may use the communicator
 * after ours has run. */
static THREAD_LOCAL struct freeing {
    MPI_Comm handle;
    struct comm *comm;
    struct freeing *outer;
} * freeing;

/* No message of the host's would wake a sleeper, and its sender may be waiting for an answer. The
 * host's own waits spin, so staying awake costs nothing new; where cores are short we yield. */
static void keep_awake_for_host(struct comm *comm)
{
    comm->keeps_awake = comm->messages != SERVED && (comm->size > 1 || comm->facts.is_inter);
    if (comm->keeps_awake)
        waiting.sleep_inhibitors++;
}

/* Records that come and go among the host's own blocks upset malloc's lists, which measured 2% of
 * the host's constructor. */
static struct {
    struct biased_lock lock;
    struct comm *records[2 * STOCK_TEAMS];
    size_t count;
} spare;

struct comm *comm_allocate(MPI_Comm handle)
{
    const bool as_owner = biased_lock(&spare.lock);
    struct comm *comm = spare.count > 0 ? spare.records[--spare.count] : NULL;
    biased_unlock(&spare.lock, as_owner);
    if (!comm)
        comm = malloc(sizeof *comm + (size_t)node.size * sizeof *comm->peers);
    if (!comm || !handles_reserve(&comms, handle))
        die_without_memory(handle);
    return comm;
}

void comm_deallocate(struct comm *comm)
{
    const bool as_owner = biased_lock(&spare.lock);
    const bool is_kept = spare.count < LENGTH(spare.records);
    if (is_kept)
        spare.records[spare.count++] = comm;
    biased_unlock(&spare.lock, as_owner);
    if (!is_kept)
        free(comm);
}

void comm_release(struct comm *comm)
{
    if (!comm || --comm->references > 0)
        return;
    comm_note_finished(comm);
    if (comm->keeps_awake)
        waiting.sleep_inhibitors--;
    multinode_free(comm->multinode);
    while (comm->stock.count > 0)
        unused_team_put(comm->stock.teams[--comm->stock.count]);
    if (comm->team)
        team_retire(comm->team);
    free(comm->neighbours);
    free(comm->exchange_memory);
    comm_deallocate(comm);
}

/* Lets our requests outlive a communicator that is being freed. */
static void keep_for_requests(struct comm *comm, bool anchors)
{
    bool as_owner = requests_lock();
    const bool keeps = comm->requests > 0 && !comm->outlived;
    comm->requests += keeps; /* so that another thread's request is not the last just yet */
    comm->outlived |= keeps;
    requests_unlock(as_owner);
    if (!keeps)
        return;
    comm_share(comm);
    if (anchors)
        host.Recv_init(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, comm->handle, &comm->anchor);
    as_owner = requests_lock();
    const bool was_last = comm_drop_request(comm);
    requests_unlock(as_owner);
    if (was_last)
        comm_end_outlived(comm);
}

void comm_end_outlived(struct comm *comm)
{
    const bool as_owner = requests_lock();
    MPI_Request anchor = comm->anchor;
    comm->anchor = MPI_REQUEST_NULL;
    requests_unlock(as_owner);
    if (anchor != MPI_REQUEST_NULL) {
        host.Request_free(&anchor);
        if (comm_known(comm->handle) != comm && !(freeing && freeing->comm == comm))
            comm->handle = MPI_COMM_NULL;
    }
    comm_release(comm);
}

/* Open MPI runs the delete callbacks at once, but an anchor keeps the handle valid there too. */
static void drop_handle(struct comm *comm)
{
    const bool as_owner = requests_lock();
    if (comm->anchor == MPI_REQUEST_NULL)
        comm->handle = MPI_COMM_NULL;
    requests_unlock(as_owner);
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
    if (!comm) {
        dormancy.forget(handle);
        return MPI_SUCCESS;
    }
    handles_set(&comms, handle, NULL);
    keep_for_requests(comm, false);
    if (!freeing || freeing->comm != comm)
        drop_handle(comm);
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
    host.Comm_get_attr(handle, comm_key, &value, &found);
    if (!found)
        host.Comm_set_attr(handle, comm_key, NULL);
}

struct survey {
    int size;
    int on_node;   /* how many of the group's processes */
    bool in_world; /* all are */
};

/* Goes through a communicator's group, or its remote one, a few ranks at a time. */
static struct survey survey(MPI_Comm handle, bool remote, int *ranks, int *peers)
{
    enum { AT_ONCE = 256 };
    struct survey found = {.in_world = true};
    MPI_Group group, everybody;
    (remote ? host.Comm_remote_group : host.Comm_group)(handle, &group);
    host.Comm_group(MPI_COMM_WORLD, &everybody);
    /* Not the group's size: in MPICH 5, a grid that leaves its parent's last ranks out has them in
     * its group. */
    (remote ? host.Comm_remote_size : host.Comm_size)(handle, &found.size);
    for (int first = 0, count; first < found.size; first += count) {
        int some[AT_ONCE], in_world[AT_ONCE];
        count = found.size - first < AT_ONCE ? found.size - first : AT_ONCE;
        for (int i = 0; i < count; i++)
            some[i] = first + i;
        host.Group_translate_ranks(group, count, some, everybody, in_world);
        for (int i = 0; i < count; i++) {
            const int peer = index_in_ascending(world.node_ranks, node.size, in_world[i]);
            found.in_world &= in_world[i] >= 0;
            if (peer >= 0 && found.on_node < node.size) {
                ranks[found.on_node] = first + i;
                peers[found.on_node++] = peer;
            }
        }
    }
    host.Group_free(&group);
    host.Group_free(&everybody);
    return found;
}

/* The host keeps a table of all the processes of each group that it is asked for, so the common
 * cases do not ask. */
int comm_members_on_node(const struct comm *comm, int *ranks, int *peers)
{
    if (comm->size == 1) {
        ranks[0] = 0;
        peers[0] = node.rank;
        return 1;
    }
    if (!comm->like_world)
        return survey(comm->handle, false, ranks, peers).on_node;
    for (int peer = 0; peer < node.size; peer++) {
        ranks[peer] = world.node_ranks[peer];
        peers[peer] = peer;
    }
    return node.size;
}

static void describe(struct comm *comm, const struct comm *parent)
{
    struct comm_facts *facts = &comm->facts;
    int is_inter, ranks[node.size], peers[node.size];
    host.Comm_test_inter(comm->handle, &is_inter);
    host.Comm_rank(comm->handle, &comm->rank);
    memset(peers, 0, sizeof peers);
    comm->like_world = comm->handle == MPI_COMM_WORLD;
    struct survey local = {.size = comm->size, .in_world = true};
    if (comm->size > 1 && !comm->like_world && !(parent && parent->facts.in_world))
        local = survey(comm->handle, false, ranks, peers);
    else if (comm->size <= node.size)
        local.on_node = comm_members_on_node(comm, ranks, peers);
    for (int rank = 0; local.on_node == comm->size && rank < local.on_node; rank++)
        comm->peers[rank] = (uint16_t)peers[rank];
    const struct survey remote =
        is_inter ? survey(comm->handle, true, ranks, peers) : (struct survey){.in_world = true};
    facts->is_inter = is_inter;
    facts->in_world = local.in_world && remote.in_world;
    facts->spans_nodes = local.on_node < local.size || remote.on_node < remote.size;
    facts->shares_a_node = world.shares_a_node && comm->size > 2;
    facts->obstacle = is_inter          ? REASON_INTERCOMM
                      : facts->in_world ? REASON_NOT_SET_UP
                                        : REASON_FOREIGN;
}

static size_t bytes_of_peers(int size)
{
    return size <= node.size ? (size_t)size * sizeof(uint16_t) : 0;
}

static void initialise(struct comm *comm, MPI_Comm handle, int size)
{
    *comm =
        (struct comm){.handle = handle, .size = size, .references = 1, .anchor = MPI_REQUEST_NULL};
    memset(comm->peers, 0, bytes_of_peers(size));
}

static struct comm *comm_new(MPI_Comm handle, int size)
{
    struct comm *comm = comm_allocate(handle);
    initialise(comm, handle, size);
    return comm;
}

uint64_t comm_fresh_context(void)
{
    static _Atomic uint64_t given;
    return ++given * (uint64_t)world.size + (uint64_t)world.rank;
}

/* We serve only the communicators whose constructors we know. Any other may have a stream or the
 * like attached, on which only the host's own calls make progress. */
static struct comm *comm_learn(MPI_Comm handle, const struct comm *parent, bool known_origin)
{
    int size;
    host.Comm_size(handle, &size);
    struct comm *comm = comm_new(handle, size);
    describe(comm, parent);
    if (!known_origin && comm->facts.obstacle == REASON_NOT_SET_UP)
        comm->facts.obstacle = REASON_HOST_EXTENSION;
    comm->messages = route(SERVICE_MESSAGE, &comm->facts, 0);
    if (size == 1) /* the others get theirs when they are set up */
        comm->context = comm_fresh_context();
    struct comm *entered = handles_add(&comms, handle, comm);
    if (entered != comm) {
        comm_deallocate(comm);
        return entered;
    }
    keep_awake_for_host(comm);
    watch(handle);
    return comm;
}

/* Its ranks and attributes differ from thread to thread, so all such share one record. */
static struct comm of_threads = {
    .facts.obstacle = REASON_HOST_EXTENSION, .messages = REASON_HOST_EXTENSION, .references = 1};

struct comm *comm_of(MPI_Comm handle)
{
    if (unlikely(!library_is_active()))
        return NULL;
    struct comm *comm = comm_known(handle);
    if (likely(comm) || !handle_is(handle, HANDLE_COMM))
        return comm;
    if ((comm = dormancy.wake(handle)))
        return comm;
    for (const struct freeing *frame = freeing; frame; frame = frame->outer)
        if (frame->handle == handle)
            return frame->comm;
    int is_inter; /* asked only to learn whether the handle is still valid */
    if (host.Comm_test_inter(handle, &is_inter) != MPI_SUCCESS)
        return NULL;
    return host_comm_is_of_threads(handle) ? &of_threads
                                           : comm_learn(handle, NULL, handle_is_builtin(handle));
}

struct comm *comm_of_new(MPI_Comm handle, const struct comm *parent)
{
    return comm_learn(handle, parent, true);
}

void comm_copy(struct comm *comm, MPI_Comm handle, const struct comm *parent)
{
    initialise(comm, handle, parent->size);
    memcpy(comm->peers, parent->peers, bytes_of_peers(parent->size));
    comm->messages = parent->messages;
    atomic_init(&comm->has_attributes, parent->has_attributes);
    comm->rank = parent->rank;
    comm->like_world = parent->like_world;
    comm->facts = parent->facts;
    comm->facts.must_block = false;
    if (comm_is_ours(&comm->facts))
        comm->facts.obstacle = REASON_NOT_SET_UP;
    keep_awake_for_host(comm);
}

struct comm *comm_of_duplicate(MPI_Comm handle, struct comm *parent)
{
    if (parent == &of_threads)
        return &of_threads;
    struct comm *comm = comm_allocate(handle);
    comm_copy(comm, handle, parent);
    comm->context = comm_child_context(parent);
    handles_set(&comms, handle, comm); /* it has inherited our attribute */
    return comm;
}

struct comm *comm_of_part(MPI_Comm handle, const struct comm *parent, const uint16_t *peers,
                          int size, int rank)
{
    struct comm *comm = comm_new(handle, size);
    memcpy(comm->peers, peers, bytes_of_peers(size));
    comm->rank = rank;
    comm->facts = (struct comm_facts){.in_world = true, .obstacle = REASON_NOT_SET_UP};
    comm->messages = parent->messages;
    if (size == 1)
        comm->context = comm_fresh_context();
    keep_awake_for_host(comm);
    handles_set(&comms, handle, comm);
    watch(handle);
    return comm;
}

bool comm_find_subset(const struct comm *parent, MPI_Group group, struct subset *subset)
{
    if (!comm_is_ours_on_node(parent) || !handle_is(group, HANDLE_GROUP) ||
        host.Group_size(group, &subset->size) != MPI_SUCCESS || subset->size < 1 ||
        subset->size > parent->size)
        return false;
    int ranks[subset->size], in_parent[subset->size];
    for (int rank = 0; rank < subset->size; rank++)
        ranks[rank] = rank;
    MPI_Group whole;
    host.Comm_group(parent->handle, &whole);
    host.Group_translate_ranks(group, subset->size, ranks, whole, in_parent);
    host.Group_free(&whole);
    subset->rank = -1;
    for (int rank = 0; rank < subset->size; rank++) {
        if (in_parent[rank] < 0 || in_parent[rank] >= parent->size)
            return false;
        subset->peers[rank] = parent->peers[in_parent[rank]];
        subset->rank = in_parent[rank] == parent->rank ? rank : subset->rank;
    }
    return subset->rank >= 0;
}

/* Some hosts set ours through the wrappers too. */
void comm_note_attribute(MPI_Comm handle, int key)
{
    struct comm *comm = comm_of(handle);
    if (comm && key != comm_key)
        comm->has_attributes = true;
}

void comm_note_call(const struct comm *comm)
{
    if (comm->team)
        comm->team->was_called = true;
}

int comm_team_error(MPI_Comm handle, const char *call)
{
    return fault_on_comm(handle, call,
                         comm_of(handle)->team->failed ? FAULT_PEER_DIED : FAULT_LENGTHS);
}

int comm_end(MPI_Comm *handle, bool disconnects)
{
    int (*end)(MPI_Comm *) = disconnects ? host.Comm_disconnect : host.Comm_free;
    if (!handle || !library_is_active())
        return end(handle);
    struct freeing frame = {*handle, comm_of(*handle), freeing};
    if (frame.comm)
        comm_share(frame.comm);
    if (quirks.defers_delete_callbacks && frame.comm && !handle_is_builtin(*handle) &&
        frame.comm->facts.obstacle == REASON_NOT_SET_UP)
        frame.comm->facts.obstacle = REASON_BEING_FREED;
    if (frame.comm && !disconnects && !handle_is_builtin(*handle))
        keep_for_requests(frame.comm, true);
    freeing = &frame;
    const int result = end(handle);
    freeing = frame.outer;
    if (frame.comm && comm_known(frame.handle) != frame.comm) {
        drop_handle(frame.comm);
        keep_for_requests(frame.comm, false); /* a late callback may have made some */
    }
    comm_release(frame.comm);
    return result;
}

void comms_start(struct dormancy calls)
{
    dormancy = calls;
    host.Comm_create_keyval(inherit, forget, &comm_key, NULL);
}

void comms_shut_down(void)
{
    struct comm *everyone = comm_known(MPI_COMM_WORLD);
    if (everyone) {
        multinode_free(everyone->multinode);
        everyone->multinode = NULL;
    }
    host.Comm_free_keyval(&comm_key);
}

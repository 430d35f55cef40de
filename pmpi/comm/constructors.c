/* The calls that make and free communicators. The host does that, and then we set them up. */
#include "coll/exchange_team.h"
#include "pmpi/abi/quirks.h"
#include "pmpi/comm/annotations.h"
#include "pmpi/comm/dormant.h"
#include "pmpi/comm/split.h"
#include "pmpi/core/host_wait.h"

/* The host's constructors spin, and most have no nonblocking form. So on an oversubscribed node the
 * ranks first wait for one another in our loop, and none spins while others still work. */
static struct construction begin(MPI_Comm handle)
{
    struct comm *parent = comm_of(handle);
    if (node.oversubscribed && world.yield_in_host_calls && parent && parent->team)
        team_barrier(parent->team);
    return construction_begin(parent);
}

static bool has_made_one(int result, const MPI_Comm *made)
{
    return result == MPI_SUCCESS && library_is_active() && *made != MPI_COMM_NULL;
}

/* These follow a constructor that has returned `result`. */

static int end(const struct construction *construction, int result, const MPI_Comm *made)
{
    construction_end(construction,
                     has_made_one(result, made) ? comm_of_new(*made, construction->parent) : NULL);
    return result;
}

/* For a constructor whose result has the parent's first ranks in their order, unless `reorders`. */
static int end_in_order(const struct construction *construction, int result, const MPI_Comm *made,
                        bool reorders)
{
    const struct comm *parent = construction->parent;
    if (!has_made_one(result, made) || !comm_is_ours_on_node(parent) ||
        (reorders && parent->size > 1))
        return end(construction, result, made);
    int size;
    host.Comm_size(*made, &size);
    construction_end(construction, comm_of_part(*made, parent, parent->peers, size, parent->rank));
    return result;
}

/* A copy callback may fail on one rank alone, which must still count the duplicate. */
static struct comm *learn_duplicate(struct comm *parent, int result, const MPI_Comm *made)
{
    if (parent && has_made_one(result, made))
        return comm_of_duplicate(*made, parent);
    if (parent)
        comm_child_context(parent);
    return NULL;
}

static int end_duplicate(const struct construction *construction, int result, const MPI_Comm *made)
{
    construction_end(construction, learn_duplicate(construction->parent, result, made));
    return result;
}

static int end_without_parent(int result, const MPI_Comm *made)
{
    if (has_made_one(result, made))
        comm_set_up(comm_of_new(*made, NULL), WITHIN_A_NODE);
    return result;
}

/* The parent's team asks whether anybody has a key of ours, so that the new one may stay unused. */
static int take_info(const struct construction *construction, int result, const MPI_Comm *made,
                     MPI_Info info, enum call_name name)
{
    const bool has_keys = has_made_one(result, made) && info_has_comm_keys(info);
    const bool nobody_has =
        construction->from_stock && team_all(construction->parent->team, !has_keys);
    return result || nobody_has ? result : comm_take_info(result, *made, info, name);
}

static struct comm *before_idup(MPI_Comm handle)
{
    self_lock();
    world.unfinished_idups++;
    self_unlock();
    struct comm *parent = comm_of(handle);
    if (parent && (parent->size > 1 || parent->facts.is_inter) &&
        quirks.idup_takes_nonblocking_turns)
        parent->facts.must_block = true;
    return parent;
}

/* This one is set up in its first blocking call. */
static int note_duplicate(int result, const MPI_Comm *made, struct comm *parent)
{
    struct comm *comm = learn_duplicate(parent, result, made);
    if (comm && comm->handle == *made)
        comm->may_be_unfinished = true;
    if (result != MPI_SUCCESS)
        world.unfinished_idups--;
    return result;
}

int wrap_MPI_Comm_dup(MPI_Comm comm, MPI_Comm *made)
{
    struct comm *parent = comm_of(comm);
    struct construction construction = construction_begin(parent);
    MPI_Request request = MPI_REQUEST_NULL;
    const bool yields = route_to_nonblocking_form(facts_of(parent), false) &&
                        !parent->facts.is_inter &&
                        !(parent->size == 1 && quirks.idup_spins_on_one_rank);
    const int result = yields ? host_finish(forward_MPI_Comm_idup(comm, made, &request), &request)
                              : forward_MPI_Comm_dup(comm, made);
    if (has_made_one(result, made) && dormant_enter(&construction, *made))
        return result;
    return end_duplicate(&construction, result, made);
}

int wrap_MPI_Comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *made)
{
    struct construction construction = begin(comm);
    const int result =
        end_duplicate(&construction, forward_MPI_Comm_dup_with_info(comm, info, made), made);
    return take_info(&construction, result, made, info, CALL_Comm_dup_with_info);
}

int wrap_MPI_Comm_idup(MPI_Comm comm, MPI_Comm *made, MPI_Request *request)
{
    struct comm *parent = before_idup(comm);
    return note_duplicate(forward_MPI_Comm_idup(comm, made, request), made, parent);
}

int wrap_MPI_Comm_idup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *made, MPI_Request *request)
{
    struct comm *parent = before_idup(comm);
    return note_duplicate(forward_MPI_Comm_idup_with_info(comm, info, made, request), made, parent);
}

int wrap_MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *made)
{
    struct construction construction = begin(comm);
    if (!construction.from_stock)
        return end_in_order(&construction, forward_MPI_Comm_split(comm, color, key, made), made,
                            true);
    const uint64_t step = split_begin(construction.parent, color, key);
    const int result = forward_MPI_Comm_split(comm, color, key, made);
    construction_end(&construction, split_end(construction.parent, step, color,
                                              has_made_one(result, made) ? *made : MPI_COMM_NULL));
    return result;
}

int wrap_MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made)
{
    struct construction construction = begin(comm);
    const int result =
        end(&construction, forward_MPI_Comm_split_type(comm, type, key, info, made), made);
    return take_info(&construction, result, made, info, CALL_Comm_split_type);
}

int wrap_MPI_Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm *made)
{
    struct construction construction = begin(comm);
    uint16_t peers[node.size + 1];
    struct subset subset = {.peers = peers};
    const int result = forward_MPI_Comm_create(comm, group, made);
    if (!has_made_one(result, made) || !comm_find_subset(construction.parent, group, &subset))
        return end(&construction, result, made);
    construction_end(&construction,
                     comm_of_part(*made, construction.parent, peers, subset.size, subset.rank));
    return result;
}

int wrap_MPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made)
{
    if (!made)
        return forward_MPI_Comm_create_group(comm, group, tag, made);
    const struct comm *parent = comm_of(comm);
    uint16_t peers[node.size + 1];
    struct subset subset = {.peers = peers};
    if (tag < 0 || tag > world.highest_tag || !comm_find_subset(parent, group, &subset)) {
        const int result = forward_MPI_Comm_create_group(comm, group, tag, made);
        if (has_made_one(result, made))
            comm_set_up(comm_of_new(*made, parent), WITHIN_A_NODE);
        return result;
    }
    const struct meeting meeting = subgroup_begin(parent, &subset, tag);
    const int result = forward_MPI_Comm_create_group(comm, group, tag, made);
    subgroup_end(&meeting, &subset,
                 has_made_one(result, made)
                     ? comm_of_part(*made, parent, peers, subset.size, subset.rank)
                     : NULL);
    return result;
}

int wrap_MPI_Comm_create_from_group(MPI_Group group, const char *tag, MPI_Info info,
                                    MPI_Errhandler handler, MPI_Comm *made)
{
    world.may_have_sessions = true;
    return end_without_parent(forward_MPI_Comm_create_from_group(group, tag, info, handler, made),
                              made);
}

int wrap_MPI_Intercomm_merge(MPI_Comm comm, int high, MPI_Comm *made)
{
    return end_without_parent(forward_MPI_Intercomm_merge(comm, high, made), made);
}

int wrap_MPI_Cart_create(MPI_Comm comm, int count, const int *sizes, const int *periods,
                         int reorder, MPI_Comm *made)
{
    struct construction construction = begin(comm);
    return end_in_order(&construction,
                        forward_MPI_Cart_create(comm, count, sizes, periods, reorder, made), made,
                        reorder);
}

int wrap_MPI_Cart_sub(MPI_Comm comm, const int *kept, MPI_Comm *made)
{
    struct construction construction = begin(comm);
    return end(&construction, forward_MPI_Cart_sub(comm, kept, made), made);
}

int wrap_MPI_Graph_create(MPI_Comm comm, int count, const int *index, const int *edges, int reorder,
                          MPI_Comm *made)
{
    struct construction construction = begin(comm);
    return end_in_order(&construction,
                        forward_MPI_Graph_create(comm, count, index, edges, reorder, made), made,
                        reorder);
}

int wrap_MPI_Dist_graph_create(MPI_Comm comm, int count, const int *sources, const int *degrees,
                               const int *destinations, const int *weights, MPI_Info info,
                               int reorder, MPI_Comm *made)
{
    struct construction construction = begin(comm);
    return end_in_order(&construction,
                        forward_MPI_Dist_graph_create(comm, count, sources, degrees, destinations,
                                                      weights, info, reorder, made),
                        made, reorder);
}

int wrap_MPI_Dist_graph_create_adjacent(MPI_Comm comm, int in, const int *sources,
                                        const int *in_weights, int out, const int *destinations,
                                        const int *out_weights, MPI_Info info, int reorder,
                                        MPI_Comm *made)
{
    struct construction construction = begin(comm);
    return end_in_order(&construction,
                        forward_MPI_Dist_graph_create_adjacent(comm, in, sources, in_weights, out,
                                                               destinations, out_weights, info,
                                                               reorder, made),
                        made, reorder);
}

int wrap_MPI_Comm_free(MPI_Comm *comm)
{
    return comm && comm_is_dormant(*comm) ? host.Comm_free(comm) : comm_end(comm, false);
}

int wrap_MPI_Comm_disconnect(MPI_Comm *comm)
{
    return comm_end(comm, true);
}

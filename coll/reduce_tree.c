/* Reductions along the team's tree. Each edge carries the vector once in each direction that needs
 * it. */
#include "coll/reduction.h"

/* Combines this member's piece with those that its first `count` neighbours publish, but for
 * `except`. Returns where the result is: in `result`, unless there was nothing to combine. */
static const void *gather(struct team *team, const struct reduction *reduction, struct piece piece,
                          uint64_t sequence, int count, int except, void *result)
{
    const void *sum = own_input(team, reduction, piece);
    for (int i = 0; i < count; i++) {
        const int rank = tree_neighbour(team->topology, team->rank, i);
        if (rank == except || rank < 0)
            continue;
        const void *operand = team_await(team, rank, sequence, piece.bytes);
        if (team->failed)
            break;
        combine(reduction->combiner, result, sum, operand, piece.bytes);
        sum = result;
    }
    return sum;
}

static void gather_and_publish(struct team *team, const struct reduction *reduction,
                               struct piece piece, uint64_t sequence, int count, int except)
{
    void *slot = team_claim(team, sequence, piece.bytes, NEIGHBOURS);
    const void *sum = gather(team, reduction, piece, sequence, count, except, slot);
    if (sum != slot)
        copy_bytes(slot, sum, piece.bytes);
    team_publish(team, sequence);
}

static void reduce_to_root(struct team *team, const struct reduction *reduction, struct piece piece)
{
    const struct member *self = &team->topology->members[team->rank];
    const int toward = tree_toward(team->topology, team->rank, reduction->root);
    const uint64_t sequence = ++team->sequence;
    if (toward == self->parent)
        team_await_many(team, tree_children(team->topology, team->rank), self->child_count,
                        sequence, piece.bytes);
    if (toward >= 0) {
        gather_and_publish(team, reduction, piece, sequence, self->child_count + 1, toward);
        team_finish(team, sequence);
        return;
    }
    void *result = result_place(reduction, piece, team_scratch(team, 0));
    const void *sum = gather(team, reduction, piece, sequence, self->child_count + 1, -1, result);
    if (!team->failed)
        deliver(reduction, piece, sum);
    team_finish_with_all(team, sequence);
}

/* Every top combines all tops in the same order, so they all get the same bits. */
static void combine_tops(struct team *team, const struct reduction *reduction, size_t bytes,
                         uint64_t sequence, void *result)
{
    const struct team_topology *topology = team->topology;
    team_await_many(team, topology->tops, topology->top_count, sequence, bytes);
    const void *sum = team_await(team, topology->tops[0], sequence, bytes);
    for (int i = 1; i < topology->top_count && !team->failed; i++) {
        combine(reduction->combiner, result, sum,
                team_await(team, topology->tops[i], sequence, bytes), bytes);
        sum = result;
    }
}

static void reduce_to_all(struct team *team, const struct reduction *reduction, struct piece piece)
{
    const struct team_topology *topology = team->topology;
    const struct member *self = &topology->members[team->rank];
    const uint64_t up = ++team->sequence, down = ++team->sequence;
    team_await_many(team, tree_children(topology, team->rank), self->lower_count, up, piece.bytes);
    gather_and_publish(team, reduction, piece, up, self->lower_count, -1);

    void *slot = self->lower_count > 0 ? team_claim(team, down, piece.bytes, NEIGHBOURS) : NULL;
    void *result;
    if (tree_is_top(topology, team->rank)) {
        result = slot ? slot : result_place(reduction, piece, team_scratch(team, 0));
        combine_tops(team, reduction, piece.bytes, up, result);
    } else {
        result = team_await(team, self->parent, down, piece.bytes);
        if (slot)
            copy_bytes(slot, result, piece.bytes);
    }
    if (slot)
        team_publish(team, down);
    if (!team->failed)
        deliver(reduction, piece, result);
    team->settled = up - 1;
    team_finish(team, down);
}

void reduce_tree(struct team *team, const struct reduction *reduction)
{
    const size_t chunk = round_down(team->chunk, reduction->combiner->unit);
    for (size_t position = 0; position < reduction->bytes && !team->failed; position += chunk) {
        const struct piece piece = {position, smaller(reduction->bytes - position, chunk)};
        if (reduction->root == EVERYONE)
            reduce_to_all(team, reduction, piece);
        else
            reduce_to_root(team, reduction, piece);
    }
}

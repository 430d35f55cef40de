/* The collectives that combine nothing: barrier and broadcast. */
#include "coll/collectives.h"

#include "ops/fill.h"

static void barrier_flat(struct team *team)
{
    const uint64_t sequence = ++team->sequence;
    team_claim(team, sequence, 0, EVERYONE);
    team_publish(team, sequence);
    if (team->size == 2)
        team_await(team, 1 - team->rank, sequence, 0);
    else
        team_await_many(team, NULL, team->size, sequence, 0);
    team_finish_with_all(team, sequence);
}

static void barrier_tree(struct team *team)
{
    const struct team_topology *topology = team->topology;
    const struct member *self = &topology->members[team->rank];
    const uint64_t up = ++team->sequence, down = ++team->sequence;
    team_await_many(team, tree_children(topology, team->rank), self->lower_count, up, 0);
    team_claim(team, up, 0, NEIGHBOURS);
    team_publish(team, up);
    if (tree_is_top(topology, team->rank))
        team_await_many(team, topology->tops, topology->top_count, up, 0);
    else
        team_await(team, self->parent, down, 0);
    if (self->lower_count > 0) {
        team_claim(team, down, 0, NEIGHBOURS);
        team_publish(team, down);
    }
    team->settled = up - 1;
    team_finish(team, down);
}

bool team_barrier(struct team *team)
{
    if (team_algorithm(team, COLLECTIVE_BARRIER, 0, false) == ALGORITHM_FLAT)
        barrier_flat(team);
    else
        barrier_tree(team);
    return !team->failed;
}

bool team_bcast(struct team *team, const struct buffer *buffer, size_t bytes, int root)
{
    const struct team_topology *topology = team->topology;
    int source = root, readers = EVERYONE;
    bool passes_on = team->rank == root && team->size > 1;
    if (team_algorithm(team, COLLECTIVE_BCAST, bytes, false) == ALGORITHM_TREE) {
        source = tree_toward(topology, team->rank, root);
        readers = NEIGHBOURS;
        passes_on = tree_neighbour(topology, team->rank, team->rank == root ? 0 : 1) >= 0;
    }
    /* A member that expects another length keeps nothing, but stays in step with the root. */
    size_t sent = bytes;
    if (team->rank != root && bytes > 0) {
        team_await(team, source, team->sequence + 1, 0);
        team_read_note(team_control_block(team, source), team->sequence + 1, &sent);
    }

    for (size_t position = 0; position < sent && !team->failed; position += team->chunk) {
        const size_t length = smaller(sent - position, team->chunk);
        const uint64_t sequence = ++team->sequence;
        const void *data = team->rank == root
                               ? NULL
                               : team_await(team, source, sequence, room_beside_note(length));
        if (passes_on) {
            void *slot = team_claim(team, sequence, room_beside_note(length), readers);
            const struct buffer received = buffer_packed(data);
            fill_shared(slot, data ? &received : buffer, data ? 0 : position, length);
            team_publish_with_note(team, sequence, &sent);
        }
        if (data && buffer && sent == bytes && !team->failed)
            store_result(buffer, position, data, length, bytes);
        team_finish(team, sequence);
    }
    return !team->failed && sent == bytes;
}

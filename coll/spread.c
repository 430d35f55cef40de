/* The collectives that combine nothing: barrier and broadcast. */
#include "coll/reduction.h"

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
    team_expect_next_step(team, sequence);
    team_finish_with_all(team, sequence);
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
    team->was_called = true;
    if (team->rank != root && bytes > 0) {
        team_await(team, source, team->sequence + 1, 0);
        if (bytes <= NOTE_AT)
            team_expect_next_step(team, team->sequence + 1);
        team_read_note(team_control_block(team, source), team->sequence + 1, &sent);
    }

    const size_t piece = team_flowing_piece(team, sent);
    for (size_t position = 0; position < sent && !team->failed; position += piece) {
        const size_t length = smaller(sent - position, piece);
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
            fetch_result(buffer, position, data, length, bytes);
        if (data && team->size == 2)
            team_finish_with_all(team, sequence);
        else
            team_finish(team, sequence);
    }
    return !team->failed && sent == bytes;
}

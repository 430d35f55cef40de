/* The collectives that combine nothing: barrier, broadcast and allgather. */
#include "coll/collectives.h"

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

void team_arrive(struct team *team)
{
    atomic_store_explicit(&team->own->arrivals, ++team->arrivals, memory_order_relaxed);
}

bool team_await_arrival(const struct team *team, int rank, uint64_t patience)
{
    const _Atomic uint64_t *arrivals = &team_control_block(team, rank)->arrivals;
    struct waiter waiter = waiter_for(NULL, team->topology->members[rank].peer);
    while (atomic_load_explicit(arrivals, memory_order_relaxed) < team->arrivals)
        if (!waiter_pause(&waiter) || waiter_age(&waiter) > patience)
            return false;
    return true;
}

/* A broadcast's cells end with the root's length, so a payload stays clear of that. */
enum { LENGTH_AT = CELL_BYTES - sizeof(size_t) };

static size_t room_for(size_t bytes)
{
    return bytes <= LENGTH_AT ? bytes : larger(bytes, CELL_BYTES + 1);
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
    if (team->rank != root && bytes > 0)
        memcpy(&sent, team_await(team, source, team->sequence + 1, 0) + LENGTH_AT, sizeof sent);

    for (size_t position = 0; position < sent && !team->failed; position += team->chunk) {
        const size_t length = smaller(sent - position, team->chunk);
        const uint64_t sequence = ++team->sequence;
        const void *data =
            team->rank == root ? NULL : team_await(team, source, sequence, room_for(length));
        if (passes_on) {
            void *slot = team_claim(team, sequence, room_for(length), readers);
            const struct buffer received = buffer_packed(data);
            buffer_read(slot, data ? &received : buffer, data ? 0 : position, length);
            if (!team->failed)
                memcpy(team_slot(team, team->own, sequence, 0) + LENGTH_AT, &sent, sizeof sent);
            team_publish(team, sequence);
        }
        if (data && buffer && sent == bytes && !team->failed)
            store_result(buffer, position, data, length, bytes);
        team_finish(team, sequence);
    }
    return !team->failed && sent == bytes;
}

static size_t contribution(const struct gathering *gathering, int rank, size_t *position)
{
    size_t bytes = gathering->bytes;
    *position = (size_t)rank * bytes;
    if (gathering->spread)
        gathering->spread(gathering, rank, position, &bytes);
    return bytes;
}

bool team_allgather(struct team *team, const struct gathering *gathering)
{
    size_t position, own_position, longest = gathering->bytes;
    for (int rank = 0; gathering->spread && rank < team->size; rank++)
        longest = larger(longest, contribution(gathering, rank, &position));
    const size_t own = contribution(gathering, team->rank, &own_position) - gathering->unsent;
    const size_t total = own * (size_t)team->size; /* roughly */

    for (size_t done = 0; done < longest && !team->failed; done += team->chunk) {
        const size_t slot_bytes = smaller(longest - done, team->chunk);
        const size_t mine = smaller(own - smaller(own, done), slot_bytes);
        const uint64_t sequence = ++team->sequence;
        void *slot = team_claim(team, sequence, slot_bytes, EVERYONE);
        buffer_read(slot, &gathering->in, done, mine);
        team_publish(team, sequence);
        if (!gathering->in_place) {
            const void *data =
                gathering->in.layout ? slot : address_plus(gathering->in.base, (ptrdiff_t)done);
            store_result(&gathering->out, own_position + done, data, mine, total);
        }
        if (slot_bytes <= SHORT_SLOT_BYTES && team->size > 2)
            team_await_many(team, NULL, team->size, sequence, slot_bytes);
        /* Neighbours first, so that not everybody pulls from one rank at once. */
        for (int step = 1; step < team->size; step++) {
            const int rank = ring_after(team->topology, team->rank, step);
            const size_t bytes = contribution(gathering, rank, &position);
            const void *data = team_await(team, rank, sequence, slot_bytes);
            if (bytes > done && !team->failed)
                store_result(&gathering->out, position + done, data,
                             smaller(bytes - done, slot_bytes), total);
        }
        team_finish_with_all(team, sequence);
    }
    return !team->failed;
}

bool team_exchange(struct team *team, const void *mine, void *all, size_t bytes)
{
    return team_allgather(
        team,
        &(struct gathering){.in = buffer_packed(mine), .out = buffer_packed(all), .bytes = bytes});
}

bool team_all(struct team *team, bool yes)
{
    bool all[team->size];
    return team_exchange(team, &yes, all, sizeof yes) && !memchr(all, false, sizeof all);
}

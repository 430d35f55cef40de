#include "coll/bruck.h"

/* The first step's slot has `radix` groups of `rows` blocks, and the second's is its transpose. */
struct grid {
    int radix, rows;
};

static struct grid grid_of(int size)
{
    int radix = 1;
    while (radix * radix < size)
        radix++;
    return (struct grid){radix, (size + radix - 1) / radix};
}

bool bruck_fits(const struct team *team, size_t bytes)
{
    const struct grid grid = grid_of(team->size);
    return bytes > 0 && bytes <= team->chunk / (size_t)(grid.radix * grid.rows);
}

struct passage {
    struct team *team;
    struct exchange *exchange;
    struct grid grid;
    size_t bytes, room;
};

static struct block *block_at(const struct team *team, struct block *list, int places)
{
    const int rank = ring_after(team->topology, team->rank, places);
    return &list[rank - (rank > team->rank)];
}

/* Waits for the `count` ranks that lie `spacing` apart before this one, and starts to fetch the
 * group that each has for it. The first is the rank itself. */
static void await_groups(const struct passage *passage, uint64_t sequence, int count, int spacing,
                         size_t group_bytes, const unsigned char **groups)
{
    struct team *team = passage->team;
    int ranks[count];
    ranks[0] = team->rank;
    for (int i = 1; i < count; i++)
        ranks[i] = ring_after(team->topology, team->rank, -i * spacing);
    team_await_many(team, ranks, count, sequence, 0);
    for (int i = 0; i < count && !team->failed; i++) {
        struct control_block *sender = team_control_block(team, ranks[i]);
        size_t sent;
        team_read_note(sender, sequence, &sent);
        exchange_compare(passage->exchange, ranks[i], sent, passage->bytes);
        groups[i] = team_slot(team, sender, sequence, passage->room) + (size_t)i * group_bytes;
        fetch_ahead(groups[i], group_bytes);
    }
}

static void send_near(const struct passage *passage, uint64_t sequence)
{
    struct team *team = passage->team;
    const struct grid grid = passage->grid;
    unsigned char *slot = team_claim(team, sequence, passage->room, EVERYONE);
    for (int r = 0; r < grid.radix; r++) {
        for (int q = r == 0; q * grid.radix + r < team->size; q++) {
            const struct block *block =
                block_at(team, passage->exchange->sends, q * grid.radix + r);
            unsigned char *place = slot + (size_t)(r * grid.rows + q) * passage->bytes;
            if (unlikely(block->bytes < passage->bytes))
                memset(place, 0, passage->bytes);
            buffer_read(place, &block->buffer, 0, smaller(block->bytes, passage->bytes));
        }
    }
    team_publish_with_note(team, sequence, &passage->bytes);
}

static void send_far(const struct passage *passage, uint64_t near, uint64_t sequence)
{
    struct team *team = passage->team;
    const struct grid grid = passage->grid;
    const size_t bytes = passage->bytes;
    const unsigned char *groups[grid.radix];
    await_groups(passage, near, grid.radix, 1, (size_t)grid.rows * bytes, groups);
    if (team->failed)
        return;
    unsigned char *slot = team_claim(team, sequence, passage->room, EVERYONE);
    for (int r = 0; r < grid.radix && !team->failed; r++)
        for (int q = r == 0; q * grid.radix + r < team->size; q++)
            copy_bytes(slot + (size_t)(q * grid.radix + r) * bytes, groups[r] + (size_t)q * bytes,
                       bytes);
    team_publish_with_note(team, sequence, &passage->bytes);
}

static void receive_far(const struct passage *passage, uint64_t sequence)
{
    struct team *team = passage->team;
    const struct grid grid = passage->grid;
    const size_t bytes = passage->bytes;
    const unsigned char *groups[grid.rows];
    await_groups(passage, sequence, grid.rows, grid.radix, (size_t)grid.radix * bytes, groups);
    for (int q = 0; q < grid.rows && !team->failed; q++)
        for (int r = q == 0; r < grid.radix && q * grid.radix + r < team->size; r++)
            buffer_write(
                &block_at(team, passage->exchange->receives, -(q * grid.radix + r))->buffer, 0,
                groups[q] + (size_t)r * bytes, bytes);
}

void bruck_run(struct team *team, struct exchange *exchange, size_t bytes)
{
    const struct grid grid = grid_of(team->size);
    const struct passage passage = {team, exchange, grid, bytes,
                                    room_beside_note((size_t)(grid.radix * grid.rows) * bytes)};
    const uint64_t near = ++team->sequence, far = ++team->sequence;
    send_near(&passage, near);
    send_far(&passage, near, far);
    receive_far(&passage, far);
    /* Through the others, this rank has heard from every rank's first step. */
    team->settled = near - 1;
    team_finish(team, far);
}

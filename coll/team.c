#include "coll/team.h"

#include "coll/stream.h"
#include "shm/arena.h"

#include <stdlib.h>

/* A sixteenth of the core's own cache, so that the long slots together just fill it. */
static size_t chunk_bytes(void)
{
    const size_t cache = node_header(0)->private_cache;
    if (cache == 0)
        return 32 * KIB;
    return larger(LEAST_CHUNK, smaller(round_down(cache / 16, 4 * KIB), 128 * KIB));
}

void team_discard(struct team *team)
{
    if (!team)
        return;
    stream_free(team->stream);
    arena_free(team->own);
    roster_release(team->roster);
    free(team);
}

static void release(struct lease *lease)
{
    team_discard((struct team *)lease);
}

struct team *team_new(struct roster *roster, bool with_slots)
{
    const size_t size = (size_t)roster->size, chunk = chunk_bytes();
    const size_t flag_bytes = offsetof(struct board, short_slots);
    lease_sweep();
    struct team *team = calloc(1, sizeof *team + 2 * size * sizeof(uint64_t));
    struct board *board = arena_allocate(
        with_slots ? sizeof *board + (LONG_SLOTS + SCRATCH_SLOTS + ROVING_SLOTS) * chunk
                   : flag_bytes,
        alignof(struct board));
    if (!team || !board) {
        free(team);
        arena_free(board);
        return NULL;
    }
    memset(board, 0, flag_bytes);
    team->lease = (struct lease){.head = &board->head.lease, .release = release};
    team->roster = roster_share(roster);
    team->own = board;
    team->size = roster->size;
    team->rank = roster->rank;
    team->chunk = chunk;
    team->known = team->boards + size;
    return team;
}

void team_leave(struct team *team)
{
    static_assert(offsetof(struct board, head.lease) == 0, "a board's offset is its lease's");
    lease_leave(&team->lease, team->boards, team->size);
}

void team_force(struct team *team, const struct forced *forced)
{
    team->forced = *forced;
    memset(team->chosen, 0, sizeof team->chosen);
}

void team_wait(struct team *team, int rank, const _Atomic uint64_t *counter, uint64_t value)
{
    struct waiter waiter =
        waiter_for(&team_board(team, rank)->head.bell, team->roster->members[rank].peer);
    while (atomic_load_explicit(counter, memory_order_acquire) < value) { /* see team_announce */
        if (unlikely(team->failed || !waiter_pause(&waiter))) {
            team->failed = true;
            return;
        }
    }
}

static void wait_until_finished(struct team *team, int rank, uint64_t turn)
{
    if (rank == team->rank || team->known[rank] >= turn)
        return;
    const _Atomic uint64_t *finished = &team_board(team, rank)->finished;
    team_reach(team, rank, finished, turn);
    team->known[rank] = atomic_load_explicit(finished, memory_order_acquire);
}

void team_wait_for_audience(struct team *team, const struct use *use)
{
    const struct roster *roster = team->roster;
    if (use->audience == EVERYONE) {
        uint64_t least = team->turn - 1;
        for (int rank = 0; team->size > 2 && rank < team->size; rank++)
            if (team->known[rank] < use->turn)
                __builtin_prefetch(&team_board(team, rank)->finished);
        for (int rank = 0; rank < team->size; rank++) {
            wait_until_finished(team, rank, use->turn);
            if (rank != team->rank)
                least = smaller(least, team->known[rank]);
        }
        team->settled = larger(team->settled, least);
    } else if (use->audience == NEIGHBOURS) {
        for (int i = 0, rank; (rank = roster_neighbour(roster, team->rank, i)) >= 0; i++)
            wait_until_finished(team, rank, use->turn);
        for (int i = roster_is_top(roster, team->rank) ? roster->top_count : 0; i-- > 0;)
            wait_until_finished(team, roster->tops[i], use->turn);
    } else {
        wait_until_finished(team, use->audience, use->turn);
    }
}

void team_await_many(struct team *team, const int *ranks, int count, uint64_t turn, size_t bytes)
{
    enum { IN_FLIGHT = 16, SWEEPS = 64, FETCHED_AHEAD = 4 * CACHE_LINE };
    for (int first = 0; first < count; first += IN_FLIGHT) {
        const int end = count - first < IN_FLIGHT ? count : first + IN_FLIGHT;
        /* Waiting for one at a time would fetch each late line only after the one before it. */
        bool all = false;
        for (int sweep = 0; !all && sweep < (node.crowded ? 1 : SWEEPS); sweep++) {
            all = true;
            for (int i = first; i < end; i++) {
                const int rank = ranks ? ranks[i] : i;
                const struct cell *cell = &team_board(team, rank)->cells[turn % CELLS];
                all &= rank == team->rank ||
                       atomic_load_explicit(&cell->turn, memory_order_acquire) >= turn;
            }
            if (!all)
                cpu_relax();
        }
        for (int i = first; (!all || bytes > CELL_BYTES) && i < end; i++) {
            const int rank = ranks ? ranks[i] : i;
            const unsigned char *slot =
                rank == team->rank ? NULL : team_await(team, rank, turn, bytes);
            for (size_t at = 0; slot && at < smaller(bytes, FETCHED_AHEAD); at += CACHE_LINE)
                __builtin_prefetch(slot + at);
        }
    }
}

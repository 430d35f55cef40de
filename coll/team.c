#include "coll/team.h"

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

/* All ranks allocate alike, so the flags that one polls together would compete for one set of its
 * cache. Each rank shifts its control blocks by a colour, which differs among neighbours and also
 * among the leaders of groups. */
static size_t colour(void)
{
    const size_t rank = (size_t)node.rank;
    return (rank + rank / IN_FLIGHT) % IN_FLIGHT * alignof(struct control_block);
}

static struct control_block *control_block_allocate(void)
{
    char *memory =
        arena_allocate(colour() + sizeof(struct control_block), alignof(struct control_block));
    return memory ? (struct control_block *)(memory + colour()) : NULL;
}

static void control_block_free(struct control_block *control_block)
{
    if (control_block)
        arena_free((char *)control_block - colour());
}

void team_discard(struct team *team)
{
    if (!team)
        return;
    if (team->log)
        team->free_log(team->log);
    control_block_free(team->own);
    arena_free(team->slots);
    arena_free(team->set_aside);
    team_topology_release(team->topology);
    free(team);
}

static void release(struct lease *lease)
{
    team_discard((struct team *)lease);
}

static size_t team_bytes(int most_members)
{
    return sizeof(struct team) + 2 * (size_t)most_members * sizeof(uint64_t);
}

static void publish_slots(struct team *team, uint64_t flag)
{
    atomic_store_explicit(&team->own->slots, team->slots ? node_offset(team->slots) | flag : 0,
                          memory_order_release); /* pairs with slots_of */
}

/* `team` is zeros. */
static void initialise(struct team *team, int most_members, struct control_block *control_block,
                       struct slots *slots)
{
    memset(control_block, 0, sizeof *control_block);
    team->lease = (struct lease){.head = &control_block->head.lease, .release = release};
    team->own = control_block;
    team->slots = slots;
    team->most_members = most_members;
    team->chunk = chunk_bytes();
    team->known = team->control_blocks + most_members;
    publish_slots(team, SLOTS_PROVISIONAL);
}

struct team *team_prepare(int most_members, bool with_slots)
{
    const size_t slot_bytes =
        sizeof(struct slots) + (LONG_SLOTS + SCRATCH_SLOTS + MIGRATING_SLOTS) * chunk_bytes();
    lease_sweep();
    struct team *team = calloc(1, team_bytes(most_members));
    struct control_block *control_block = control_block_allocate();
    struct slots *slots = with_slots ? arena_allocate(slot_bytes, alignof(struct slots)) : NULL;
    if (!team || !control_block || (with_slots && !slots)) {
        free(team);
        control_block_free(control_block);
        arena_free(slots);
        return NULL;
    }
    initialise(team, most_members, control_block, slots);
    return team;
}

void team_adopt(struct team *team, struct team_topology *topology)
{
    team->topology = team_topology_share(topology);
    team->size = topology->size;
    team->rank = topology->rank;
    publish_slots(team, 0);
}

void team_reset(struct team *team)
{
    const bool was_used = !team_is_unused(team);
    if (team->log)
        team->free_log(team->log);
    team_topology_release(team->topology);
    if (was_used) {
        struct control_block *control_block = team->own;
        struct slots *slots = team->slots;
        const int most_members = team->most_members;
        memset(team, 0, team_bytes(most_members));
        initialise(team, most_members, control_block, slots);
        return;
    }
    team->topology = NULL;
    team_force(team, &(struct forced){0});
    publish_slots(team, SLOTS_PROVISIONAL);
}

/* The owner has yet to reach the collective call that the caller is in, which cannot end without
 * it. */
struct slots *slots_await(const struct control_block *control_block)
{
    struct waiter waiter = waiter_for(NULL, ANY_PEER);
    uint64_t offset;
    while ((offset = atomic_load(&control_block->slots)) & SLOTS_PROVISIONAL)
        if (!waiter_pause(&waiter))
            break;
    return node_at(offset & ~(uint64_t)SLOTS_PROVISIONAL);
}

struct team *team_new(struct team_topology *topology, bool with_slots)
{
    struct team *team = team_prepare(topology->size, with_slots);
    if (team)
        team_adopt(team, topology);
    return team;
}

void team_leave(struct team *team)
{
    static_assert(offsetof(struct control_block, head.lease) == 0,
                  "a control block's offset is its lease's");
    if (team->log)
        team->leave_log(team->log);
    lease_leave(&team->lease, team->control_blocks, team->size);
}

void team_force(struct team *team, const struct forced *forced)
{
    team->forced = *forced;
    memset(team->chosen, 0, sizeof team->chosen);
}

void team_wait(struct team *team, int rank, const _Atomic uint64_t *counter, uint64_t value)
{
    struct waiter waiter = team_waiter(team, rank);
    while (atomic_load_explicit(counter, memory_order_acquire) < value) { /* see team_announce */
        if (unlikely(team->failed || !waiter_pause(&waiter))) {
            team->failed = true;
            return;
        }
    }
}

static void wait_until_finished(struct team *team, int rank, uint64_t sequence)
{
    if (rank == team->rank || team->known[rank] >= sequence)
        return;
    const _Atomic uint64_t *finished = &team_control_block(team, rank)->finished;
    team_reach(team, rank, finished, sequence);
    team->known[rank] = atomic_load_explicit(finished, memory_order_acquire);
}

void team_wait_for_readers(struct team *team, const struct use *use)
{
    const struct team_topology *topology = team->topology;
    if (use->readers == EVERYONE) {
        uint64_t least = team->sequence - 1;
        for (int rank = 0; team->size > 2 && rank < team->size; rank++)
            if (team->known[rank] < use->sequence)
                __builtin_prefetch(&team_control_block(team, rank)->finished);
        for (int rank = 0; rank < team->size; rank++) {
            wait_until_finished(team, rank, use->sequence);
            if (rank != team->rank)
                least = smaller(least, team->known[rank]);
        }
        team->settled = larger(team->settled, least);
    } else if (use->readers == NEIGHBOURS) {
        for (int i = 0, rank; (rank = tree_neighbour(topology, team->rank, i)) >= 0; i++)
            wait_until_finished(team, rank, use->sequence);
    } else {
        wait_until_finished(team, use->readers, use->sequence);
    }
}

void team_await_together(struct team *team, const struct awaited *awaited, int count)
{
    enum { SWEEPS = 64 };
    /* Waiting for one at a time would fetch each late line only after the one before it. */
    for (int sweep = 0; sweep < (node.oversubscribed ? 1 : SWEEPS); sweep++) {
        bool all = true;
        for (int i = 0; i < count; i++)
            all &= awaited[i].rank == team->rank ||
                   team_has_published(team, awaited[i].rank, awaited[i].sequence);
        if (all)
            return;
        cpu_relax();
    }
    for (int i = 0; i < count; i++)
        if (awaited[i].rank != team->rank)
            team_await(team, awaited[i].rank, awaited[i].sequence, 0);
}

void team_await_many(struct team *team, const int *ranks, int count, uint64_t sequence,
                     size_t bytes)
{
    for (int first = 0; first < count; first += IN_FLIGHT) {
        const int batch = (int)smaller((size_t)(count - first), IN_FLIGHT);
        struct awaited awaited[IN_FLIGHT];
        for (int i = 0; i < batch; i++)
            awaited[i] = (struct awaited){ranks ? ranks[first + i] : first + i, sequence};
        team_await_together(team, awaited, batch);
        for (int i = 0; bytes > CELL_BYTES && i < batch; i++)
            if (awaited[i].rank != team->rank)
                fetch_ahead(
                    team_slot(team, team_control_block(team, awaited[i].rank), sequence, bytes),
                    bytes);
    }
}

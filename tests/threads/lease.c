/* The orderings of shm/lease.c, for ThreadSanitizer.
 *
 * Threads that stand for ranks would share the queue of leases, and its mutex would order them
 * where processes have only the atomics. So `run` links a copy of that file for each rank. */
#include "tests/unit/ranks.h"

enum { RANKS = 3 };

__typeof__(lease_leave) lease_leave_0, lease_leave_1, lease_leave_2;
__typeof__(lease_sweep) lease_sweep_0, lease_sweep_1, lease_sweep_2;
static const struct {
    __typeof__(lease_leave) *leave;
    __typeof__(lease_sweep) *sweep;
} copies[RANKS] = {
    {lease_leave_0, lease_sweep_0}, {lease_leave_1, lease_sweep_1}, {lease_leave_2, lease_sweep_2}};

struct lent {
    struct lease_head head;
    uint64_t words[RANKS]; /* one for each reader */
};

static void take_back(struct lease *lease)
{
    struct lent *lent = (struct lent *)lease->head;
    for (int rank = 0; rank < RANKS; rank++)
        lent->words[rank] = 0;
    lease->head = NULL;
}

/* The ranks leave one by one, from `first` on. They take steps by relaxed accesses, which order
 * nothing else. */
static void leave_in_turn(int first)
{
    _Atomic int *gone = shared_zeros(sizeof *gone);
    struct lent *lent = arena_allocate(sizeof *lent, 0);
    struct lease lease = {.head = &lent->head, .release = take_back};
    uint64_t heads[MOST_RANKS];
    *lent = (struct lent){.words = {1, 2, 3}};
    exchange(node_offset(lent), heads);

    AWAIT(atomic_load_explicit(gone, memory_order_relaxed) == (my_rank + RANKS - first) % RANKS);
    for (int rank = 0; rank < RANKS; rank++)
        CHECK(((struct lent *)node_at(heads[rank]))->words[my_rank] == (uint64_t)my_rank + 1);
    copies[my_rank].leave(&lease, heads, RANKS);
    atomic_fetch_add_explicit(gone, 1, memory_order_relaxed);

    for (; lease.head; sched_yield())
        copies[my_rank].sweep();
    meet();
}

RANKS_TEST(every_read_happens_before_the_owner_takes_its_memory_back, RANKS)
{
    for (int first = 0; first < RANKS; first++)
        leave_in_turn(first);
}

RUN_TESTS(cmocka_unit_test(every_read_happens_before_the_owner_takes_its_memory_back))

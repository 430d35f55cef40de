/* Eventcounts, progress and leases. */
#include "ranks.h"
#include "shm/sharing.h"
#include "shm/sleep.h"

#include <pthread.h>

/* Each side hands over plain data only once the other is ready to sleep. */
static void take_turns_asleep(void)
{
    struct {
        struct eventcount events[2];
        _Atomic int sequence;
        int data;
    } *shared = shared_zeros(sizeof *shared);
    struct eventcount *mine = &shared->events[my_rank], *theirs = &shared->events[!my_rank];
    enum { STEPS = 10 };
    for (int sequence = my_rank; sequence <= STEPS; sequence += 2) {
        struct waiter waiter = waiter_for(mine, peer_of(!my_rank));
        while (atomic_load_explicit(&shared->sequence, memory_order_acquire) != sequence)
            CHECK(waiter_pause(&waiter));
        CHECK(shared->data++ == sequence);
        if (sequence == STEPS)
            break;
        AWAIT(theirs->word & 1);
        const uint32_t armed = theirs->word;
        atomic_store_explicit(&shared->sequence, sequence + 1, memory_order_release);
        eventcount_notify(theirs);
        CHECK(theirs->word != armed);
    }
}

RANKS_TEST(a_sleeper_is_woken_by_its_eventcount, 2)
{
    take_turns_asleep();
}

RANKS_TEST(a_sleeper_is_woken_by_its_eventcount_without_io_uring, 2)
{
    sleep_forbid_uring();
    CHECK(!sleep_uses_uring());
    take_turns_asleep();
}

TEST(an_eventcount_that_nobody_awaits_is_not_written)
{
    struct eventcount event = {4};
    eventcount_notify(&event);
    assert_int_equal(event.word, 4);
}

static int rounds;

static bool count_round(void)
{
    rounds++;
    return false;
}

static struct progress_hook counter = {.run = count_round};

RANKS_TEST(waiting_drives_the_host_unless_quiet, 1)
{
    progress_register(PROGRESS_HOST, &counter);
    struct waiter quiet = waiter_for(NULL, ANY_PEER), loud = quiet;
    quiet.quiet = true;
    while (quiet.rests < 20)
        CHECK(waiter_pause(&quiet));
    CHECK(rounds == 0);
    while (loud.rests < 20)
        CHECK(waiter_pause(&loud));
    CHECK(rounds >= 20);
}

/* Whatever the machine's speed, time passes between these calls. */
RANKS_TEST(calls_that_never_wait_drive_the_host_by_the_clock, 1)
{
    progress_register(PROGRESS_HOST, &counter);
    const uint64_t began = nanoseconds();
    for (int i = 0; i < 100000; i++)
        polling_tick();
    CHECK((uint64_t)rounds <= 16 + (nanoseconds() - began) / 20000);
    enum { BUDGET = 32 }; /* the most calls that the polling can have left before the next look */
    for (int i = 0; i < BUDGET + 4; i++) {
        const int before = rounds;
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
        progress_tick();
        CHECK(i < BUDGET || rounds > before);
    }
}

static void move_to_cpu(int index)
{
    run_on_cpu(allowed_cpu(index));
    core_is_shared(); /* asking moves its count */
    meet();
}

static void *call_once(void *unused)
{
    progress_tick();
    return unused;
}

RANKS_TEST(a_core_is_shared_with_another_rank_or_a_calling_thread, 2)
{
    if (allowed_cpu(1) < 0 || peer_of(0) == peer_of(1))
        rank_skip("needs two CPUs and two processes");
    node.oversubscribed = false;
    for (int round = 0; round < 4; round++) {
        const bool together = round % 2 == 0;
        move_to_cpu(together ? round / 2 : my_rank);
        CHECK(core_is_shared() == together);
        meet();
    }
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, call_once, NULL) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(core_is_shared());
}

struct loan {
    struct lease lease;
    _Atomic bool released;
};

struct lent {
    struct lease_head head;
    int data;
};

static void take_back(struct lease *lease)
{
    ((struct lent *)lease->head)->data = -1;
    ((struct loan *)lease)->released = true;
}

static void lend(struct loan *loan, uint64_t *heads)
{
    struct lent *lent = arena_allocate(sizeof *lent, 0);
    *lent = (struct lent){.data = my_rank};
    *loan = (struct loan){.lease = {.head = &lent->head, .release = take_back}};
    exchange(node_offset(lent), heads);
}

static void read_and_leave(struct loan *loan, const uint64_t *heads)
{
    for (int rank = 0; rank < rank_count; rank++)
        CHECK(((struct lent *)node_at(heads[rank]))->data == rank);
    lease_leave(&loan->lease, heads, rank_count);
}

static void sweep_until_released(const struct loan *loan)
{
    for (; !loan->released; sched_yield())
        lease_sweep();
}

RANKS_TEST(a_lease_lasts_until_the_last_member_leaves_and_holds_up_no_other, 4)
{
    struct loan slow, quick;
    uint64_t slow_heads[MOST_RANKS], quick_heads[MOST_RANKS];
    lend(&slow, slow_heads);
    if (my_rank != 2)
        read_and_leave(&slow, slow_heads);
    for (int round = 0; round < 10; round++) {
        lend(&quick, quick_heads);
        read_and_leave(&quick, quick_heads);
        sweep_until_released(&quick);
    }
    CHECK(!slow.released);
    meet();
    if (my_rank == 2)
        read_and_leave(&slow, slow_heads);
    sweep_until_released(&slow);
}

/* As when the library stands aside, or is still starting, and the host has a window. */
TEST(a_long_wait_needs_no_node)
{
    struct waiter waiter = waiter_for(NULL, ANY_PEER);
    waiter.awake_until = 1;
    waiting.sleep_inhibitors++;
    for (int i = 0; i < 20000; i++)
        assert_true(waiter_pause(&waiter));
    waiting.sleep_inhibitors--;
}

RUN_TESTS(cmocka_unit_test(a_long_wait_needs_no_node),
          cmocka_unit_test(a_sleeper_is_woken_by_its_eventcount),
          cmocka_unit_test(a_sleeper_is_woken_by_its_eventcount_without_io_uring),
          cmocka_unit_test(an_eventcount_that_nobody_awaits_is_not_written),
          cmocka_unit_test(waiting_drives_the_host_unless_quiet),
          cmocka_unit_test(calls_that_never_wait_drive_the_host_by_the_clock),
          cmocka_unit_test(a_core_is_shared_with_another_rank_or_a_calling_thread),
          cmocka_unit_test(a_lease_lasts_until_the_last_member_leaves_and_holds_up_no_other))

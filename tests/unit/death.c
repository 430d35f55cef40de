/* Sleeping while watching a process, and what survivors do when a rank is killed. */
#include "atomics/gate.h"
#include "atomics/lock.h"
#include "atomics/regions.h"
#include "coll/nbc_log.h"
#include "ranks.h"
#include "shm/sleep.h"

#include <errno.h>

static void sleep_until_the_peer_dies(void)
{
    enum { NAP = 2000000 };
    _Atomic uint32_t *word = shared_zeros(sizeof *word);
    if (my_rank == 1) {
        AWAIT(*word);
        die();
    }
    const int pid = node_header(1)->pid;
    const uint64_t before = nanoseconds();
    errno = EDOM;
    CHECK(sleep_on(word, 0, pid, NAP) && errno == EDOM);
    CHECK(nanoseconds() - before >= NAP);
    CHECK(sleep_on(word, 5, pid, NAP) && sleep_on(word, 0, 0, NAP));
    *word = 1;
    while (sleep_on(word, 1, pid, NAP))
        continue;
    CHECK(!sleep_on(word, 1, pid, NAP));
    CHECK(sleep_on(word, 1, node_header(0)->pid, NAP));
}

RANKS_TEST(a_sleep_in_io_uring_tells_the_living_from_the_dead, 2)
{
    if (!sleep_uses_uring())
        rank_skip("io_uring cannot wait on a futex here");
    sleep_until_the_peer_dies();
}

RANKS_TEST(a_sleep_on_a_futex_tells_the_living_from_the_dead, 2)
{
    sleep_forbid_uring();
    sleep_until_the_peer_dies();
}

/* The victim is neither the first rank, which keeps the record, nor the last. */
enum { VICTIM = 1 };

static void lose_victim(void)
{
    CHECK(waiting_dead_rank() == -1);
    meet();
    if (my_rank == VICTIM)
        die();
}

RANKS_TEST(a_wait_for_a_living_rank_ends_when_a_third_is_found_dead, 3)
{
    lose_victim();
    struct waiter waiter = waiter_for(NULL, my_rank == 0 ? VICTIM : 0);
    while (waiter_pause(&waiter))
        continue;
    CHECK(waiting_dead_rank() == VICTIM);
}

RANKS_TEST(a_rank_that_has_finished_is_no_dead_rank, 2)
{
    if (my_rank == 1)
        return;
    _Atomic uint32_t word = 0;
    while (sleep_on(&word, 0, node_header(1)->pid, 1000000))
        continue;
    struct waiter waiter = waiter_for(NULL, 1);
    while (waiter_age(&waiter) < 20000000)
        CHECK(waiter_pause(&waiter));
    CHECK(waiting_dead_rank() == -1);
}

RANKS_TEST(a_stripe_closed_by_the_dead_fails_both_kinds_of_update, 3)
{
    struct gate *gate = gate_of(0);
    if (my_rank == VICTIM)
        CHECK(gate_close(gate, 1 << 5));
    lose_victim();
    CHECK(my_rank == 0 ? !gate_close(gate, 1 << 5)
                       : !gate_enter(hazard_slot_claim(), &gate->stripes[5]));
    CHECK(waiting_dead_rank() == VICTIM);
}

RANKS_TEST(a_hazard_slot_left_by_the_dead_fails_a_long_update_of_that_stripe_alone, 2)
{
    struct gate *gate = gate_of(0);
    if (my_rank == VICTIM)
        CHECK(gate_enter(hazard_slot_claim(), &gate->stripes[5]));
    lose_victim();
    CHECK(gate_close(gate, 1 << 6));
    CHECK(!gate_close(gate, 1 << 5));
}

RANKS_TEST(a_lock_held_by_the_dead_fails_readers_and_writers, 3)
{
    struct lock *lock = shared_zeros(sizeof *lock);
    uint64_t patience = 0;
    if (my_rank == VICTIM)
        CHECK(lock_exclusive(lock) == LOCK_TAKEN);
    lose_victim();
    CHECK((my_rank ? lock_exclusive(lock) : lock_shared(lock, &patience)) == LOCK_PEER_DIED);
}

RANKS_TEST(regions_that_the_dead_left_half_changed_cover_nothing, 2)
{
    struct regions *regions = shared_zeros(sizeof *regions);
    if (my_rank == VICTIM) {
        CHECK(regions_attach(regions, 1000, 100));
        regions->version++;
    }
    lose_victim();
    CHECK(!regions_cover(regions, 1000, 100));
}

static enum algorithm algorithm;

static void reduce_without_victim(void)
{
    static int64_t in[20000], out[LENGTH(in)];
    struct team *team = team_of_all(NULL, 2);
    team_force(team, &(struct forced){.algorithm[COLLECTIVE_ALLREDUCE] = algorithm});
    const struct combiner sum = {.kernel = kernels->of[ELEMENT_INT64][OP_SUM], .unit = 8};
    lose_victim();
    const struct reduction reduction = {.collective = COLLECTIVE_ALLREDUCE,
                                        .combiner = &sum,
                                        .in = buffer_packed(in),
                                        .bytes = sizeof in,
                                        .out = buffer_packed(out),
                                        .keep_to = sizeof out,
                                        .root = EVERYONE};
    CHECK(!team_reduce(team, &reduction));
    CHECK(!team_barrier(team));
    team_leave(team);
}

TEST(every_algorithm_fails_on_every_survivor)
{
    for (algorithm = ALGORITHM_FLAT; algorithm <= ALGORITHM_RING; algorithm++)
        run_ranks(5, reduce_without_victim);
}

RANKS_TEST(pending_operations_fail_when_a_member_dies, 3)
{
    struct team *team = team_of_all(NULL, TREE_FAN_IN);
    struct nbc_operation operations[2] = {0};
    lose_victim();
    struct nbc_log *log = team_log(team);
    CHECK(nbc_log_start(log, &operations[0]) && nbc_log_start(log, &operations[1]));
    nbc_log_wait(log, &operations[0]);
    CHECK(operations[0].state == NBC_PEER_DIED && operations[1].state == NBC_PEER_DIED);
    team_leave(team);
}

RUN_TESTS(cmocka_unit_test(a_sleep_in_io_uring_tells_the_living_from_the_dead),
          cmocka_unit_test(a_sleep_on_a_futex_tells_the_living_from_the_dead),
          cmocka_unit_test(a_wait_for_a_living_rank_ends_when_a_third_is_found_dead),
          cmocka_unit_test(a_rank_that_has_finished_is_no_dead_rank),
          cmocka_unit_test(a_stripe_closed_by_the_dead_fails_both_kinds_of_update),
          cmocka_unit_test(a_hazard_slot_left_by_the_dead_fails_a_long_update_of_that_stripe_alone),
          cmocka_unit_test(a_lock_held_by_the_dead_fails_readers_and_writers),
          cmocka_unit_test(regions_that_the_dead_left_half_changed_cover_nothing),
          cmocka_unit_test(every_algorithm_fails_on_every_survivor),
          cmocka_unit_test(pending_operations_fail_when_a_member_dies))

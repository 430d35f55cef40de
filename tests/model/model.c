/* The model against cases worked out on paper, and the library's promises against the model. */
#include "simulate.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TWO_PAIRS "pack:2 l3:1 core:2 pu:1"

/* Nothing costs but latency, unless a test adds to it. */
static const struct costs plain = {.latency = {10, 30, 50, 100}, .in_flight = 10};

static struct outcome run(const char *description, int ranks, struct costs costs, struct call call)
{
    struct machine machine;
    struct outcome outcome;
    assert_null(machine_open(&machine, description, ranks, TREE_FAN_IN));
    machine.costs = costs;
    assert_null(simulate(&machine, call, &outcome));
    machine_close(&machine);
    return outcome;
}

static void expect(struct outcome actual, struct outcome wanted)
{
    for (enum level level = 0; level < LEVEL_COUNT; level++)
        assert_int_equal(actual.lines[level], wanted.lines[level]);
    assert_int_equal(actual.busiest_exit, wanted.busiest_exit);
    assert_float_equal(actual.critical_path, wanted.critical_path, 0.001);
}

/* A hop invalidates the reader's old copy and then fetches the new one: two latencies. Here 1 and 3
 * hand to 0 and 2, these two exchange, and the result goes back. */
static void a_tree_on_two_pairs_takes_three_hops(void **state)
{
    (void)state;
    expect(
        run(TWO_PAIRS, 0, plain, (struct call){COLLECTIVE_ALLREDUCE, ALGORITHM_TREE, 8, 0, false}),
        (struct outcome){{4, 0, 0, 2}, 1, 20 + 200 + 20});
}

static void doubling_on_two_pairs_takes_two_hops(void **state)
{
    (void)state;
    expect(run(TWO_PAIRS, 0, plain,
               (struct call){COLLECTIVE_ALLREDUCE, RECURSIVE_DOUBLING, 8, 0, false}),
           (struct outcome){{4, 0, 0, 4}, 2, 20 + 200});
}

static void a_transfer_counts_at_its_widest_boundary(void **state)
{
    (void)state;
    const struct call call = {COLLECTIVE_BARRIER, ALGORITHM_FLAT, 0, 0, false};
    expect(run("l3:2 core:1 pu:1", 0, plain, call), (struct outcome){{0, 2, 0, 0}, 0, 2 * 30});
    expect(run("l3:2 [numa] core:1 pu:1", 0, plain, call),
           (struct outcome){{0, 0, 2, 0}, 0, 2 * 50});
}

/* Rank 1 fetches from 0 and rank 2 across the link, and rank 3 then gets the line from 2. */
static void a_line_enters_an_l3_once(void **state)
{
    (void)state;
    expect(run(TWO_PAIRS, 0, plain, (struct call){COLLECTIVE_BCAST, ALGORITHM_FLAT, 8, 0, false}),
           (struct outcome){{2, 0, 0, 1}, 1, 100 + 100 + 10});
}

static void readers_of_one_line_queue(void **state)
{
    (void)state;
    struct costs costs = plain;
    costs.turnaround = 7;
    expect(run("l3:1 core:4 pu:1", 0, costs,
               (struct call){COLLECTIVE_BCAST, ALGORITHM_FLAT, 8, 0, false}),
           (struct outcome){{3, 0, 0, 0}, 0, 10 + 2 * 7 + 10});
}

/* Ten lines and their flag. The writer invalidates a line every 100 / 10 ns. The reader fetches the
 * flag, and then the ten lines at the port's pace. */
static void a_slow_port_paces_a_run_of_lines(void **state)
{
    (void)state;
    struct costs costs = plain;
    costs.port[BETWEEN_PACKAGES] = 20;
    expect(run("pack:2 core:1 pu:1", 0, costs,
               (struct call){COLLECTIVE_BCAST, ALGORITHM_FLAT, 10 * CACHE_LINE, 0, false}),
           (struct outcome){{0, 0, 0, 11}, 11, (9 * 10 + 100) + 100 + (9 * 20 + 100)});
}

/* Each rank fetches the other three's flags, and then their lines of its blocks, three at once. */
static void prefetched_blocks_arrive_together(void **state)
{
    (void)state;
    expect(run("l3:1 core:4 pu:1", 0, plain,
               (struct call){COLLECTIVE_ALLTOALL, ALGORITHM_FLAT, CACHE_LINE, 0, false}),
           (struct outcome){{4 * 3 * 2, 0, 0, 0}, 0, 10 + 10 + 10});
}

static uint64_t lines_moved(const struct machine *machine, struct call call)
{
    struct outcome outcome;
    uint64_t lines = 0;
    assert_null(simulate(machine, call, &outcome));
    for (enum level level = 0; level < LEVEL_COUNT; level++)
        lines += outcome.lines[level];
    return lines;
}

static void check_enough_lines_move(const struct machine *machine, struct call call)
{
    const uint64_t lines = lines_moved(machine, call);
    /* In each call, at least the vector's worth leaves or reaches every rank but one. */
    const size_t vector = larger(1, call.bytes / CACHE_LINE);
    assert_true(lines >= (size_t)(call.repeats + 1) * (size_t)(machine->size - 1) * vector);
}

static void every_schedule_ends_and_moves_the_vector(void **state)
{
    (void)state;
    for (int ranks = 2; ranks <= 17; ranks += 3) {
        struct machine machine;
        assert_null(machine_open(&machine, "pack:2 l3:3 core:3 pu:1", ranks, TREE_FAN_IN));
        for (enum collective which = 0; which < COLLECTIVE_COUNT; which++) {
            for (enum algorithm how = ALGORITHM_FLAT; how <= RECURSIVE_DOUBLING; how++) {
                if (!schedule_exists(which, how))
                    continue;
                const bool is_barrier = which == COLLECTIVE_BARRIER;
                const size_t short_vector = is_barrier ? 0 : (size_t)ranks * ELEMENT_BYTES;
                const size_t long_vector =
                    (is_exchange(which) ? 1 : (size_t)ranks) * (machine.chunk + CACHE_LINE);
                check_enough_lines_move(&machine,
                                        (struct call){which, how, short_vector, CELLS, false});
                if (!is_barrier)
                    check_enough_lines_move(&machine,
                                            (struct call){which, how, long_vector, 0, false});
            }
        }
        machine_close(&machine);
    }
}

static void a_short_allreduce_crosses_once_each_way_and_beats_doubling(void **state)
{
    (void)state;
    struct machine machine;
    struct outcome ours, doubling;
    assert_null(machine_open(&machine, DEFAULT_MACHINE, 0, TREE_FAN_IN));
    assert_int_equal(machine.size, 2 * 64);
    struct call call = {COLLECTIVE_ALLREDUCE, schedule_chosen(&machine, COLLECTIVE_ALLREDUCE, 8), 8,
                        0, false};
    assert_null(simulate(&machine, call, &ours));
    call.algorithm = RECURSIVE_DOUBLING;
    assert_null(simulate(&machine, call, &doubling));
    machine_close(&machine);

    assert_int_equal(ours.lines[BETWEEN_PACKAGES], 2);
    assert_int_equal(ours.busiest_exit, 1);
    assert_int_equal(doubling.lines[BETWEEN_PACKAGES], 128);
    assert_true(ours.critical_path < doubling.critical_path);
}

#define CORES(count) " l2:" #count "(size=1048576) core:1 pu:1"
static const char *const machines[] = {
    "pack:1 numa:1 l3:1" CORES(8), "pack:2 numa:1 l3:1" CORES(32), "pack:2 numa:1 l3:1" CORES(56),
    "pack:2 numa:1 l3:8" CORES(8), "pack:2 numa:4 l3:2" CORES(8),  "pack:2 numa:1 l3:12" CORES(8),
    "pack:2 numa:1 l3:16" CORES(8)};

static struct outcome outcome_of(const struct machine *machine, struct call call)
{
    struct outcome outcome;
    if (call.algorithm == ALGORITHM_AUTO)
        call.algorithm = schedule_chosen(machine, call.collective, call.bytes);
    assert_null(simulate(machine, call, &outcome));
    return outcome;
}

/* Longer vectors repeat the chunks of the longest here. */
static void an_allreduce_beats_doubling_on_every_machine(void **state)
{
    (void)state;
    static const size_t lengths[] = {8, 64, 512, 4 * KIB, 64 * KIB};
    for (size_t i = 0; i < LENGTH(machines); i++) {
        struct machine machine;
        assert_null(machine_open(&machine, machines[i], 0, TREE_FAN_IN));
        for (const size_t *bytes = lengths; bytes < lengths + LENGTH(lengths); bytes++) {
            const struct outcome ours = outcome_of(
                &machine, (struct call){COLLECTIVE_ALLREDUCE, ALGORITHM_AUTO, *bytes, 0, false});
            const struct outcome doubling =
                outcome_of(&machine, (struct call){COLLECTIVE_ALLREDUCE, RECURSIVE_DOUBLING, *bytes,
                                                   0, false});
            if (ours.critical_path >= doubling.critical_path)
                fail_msg("%zu bytes on %s", *bytes, machines[i]);
            /* The vector crosses once each way, and each of its slices has a flag. */
            assert_true(ours.busiest_exit <= 2 * round_up(*bytes, CACHE_LINE) / CACHE_LINE);
        }
        machine_close(&machine);
    }
}

/* The longest vector is the longest that is served. */
static void a_nonblocking_reduction_takes_at_most_twice_as_long(void **state)
{
    (void)state;
    static const size_t lengths[] = {8, 48, 512, 4 * KIB, 32 * KIB};
    struct machine machine;
    assert_null(machine_open(&machine, DEFAULT_MACHINE, 0, TREE_FAN_IN));
    for (enum collective which = COLLECTIVE_REDUCE; which <= COLLECTIVE_SCAN; which++) {
        for (size_t i = 0; i < LENGTH(lengths); i++) {
            struct call call = {which, ALGORITHM_AUTO, schedule_length(&machine, which, lengths[i]),
                                0, false};
            const double blocking = outcome_of(&machine, call).critical_path;
            call.nonblocking = true;
            if (outcome_of(&machine, call).critical_path > 2 * blocking)
                fail_msg("%s of %zu bytes", collective_names[which], call.bytes);
        }
    }
    machine_close(&machine);
}

/* Four times the ranks, in the same packages, take less than 2.5 times as long. */
static void a_scan_and_a_short_allgather_grow_slower_than_the_ranks(void **state)
{
    (void)state;
    static const struct call calls[] = {{COLLECTIVE_SCAN, ALGORITHM_AUTO, 64, 0, false},
                                        {COLLECTIVE_SCAN, ALGORITHM_AUTO, 32 * KIB, 0, false},
                                        {COLLECTIVE_ALLGATHER, ALGORITHM_AUTO, 8, 0, false}};
    struct machine small, large;
    assert_null(machine_open(&small, "pack:2 l3:4" CORES(8), 0, TREE_FAN_IN));
    assert_null(machine_open(&large, "pack:2 l3:16" CORES(8), 0, TREE_FAN_IN));
    for (size_t i = 0; i < LENGTH(calls); i++)
        assert_true(outcome_of(&large, calls[i]).critical_path <
                    2.5 * outcome_of(&small, calls[i]).critical_path);
    machine_close(&small);
    machine_close(&large);
}

/* Flat reads a flag and a line from each of 255 others. Bruck reads a flag and two lines from each
 * of 15 others, twice. */
static void a_short_alltoall_moves_far_fewer_lines_than_pairs_of_ranks(void **state)
{
    (void)state;
    enum { RANKS = 256 };
    struct machine machine;
    assert_null(
        machine_open(&machine, "pack:2 l3:16 l2:8(size=1048576) core:1 pu:1", RANKS, TREE_FAN_IN));
    struct call call = {COLLECTIVE_ALLTOALL, schedule_chosen(&machine, COLLECTIVE_ALLTOALL, 8), 8,
                        0, false};
    assert_int_equal(call.algorithm, ALGORITHM_BRUCK);
    const uint64_t bruck = lines_moved(&machine, call);
    call.algorithm = ALGORITHM_FLAT;
    const uint64_t flat = lines_moved(&machine, call);
    machine_close(&machine);

    assert_int_equal(flat, RANKS * 255 * 2);
    assert_int_equal(bruck, RANKS * 15 * 3 * 2);
    assert_true(bruck < RANKS * RANKS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_on_two_pairs_takes_three_hops),
        cmocka_unit_test(doubling_on_two_pairs_takes_two_hops),
        cmocka_unit_test(a_transfer_counts_at_its_widest_boundary),
        cmocka_unit_test(a_line_enters_an_l3_once),
        cmocka_unit_test(readers_of_one_line_queue),
        cmocka_unit_test(a_slow_port_paces_a_run_of_lines),
        cmocka_unit_test(prefetched_blocks_arrive_together),
        cmocka_unit_test(every_schedule_ends_and_moves_the_vector),
        cmocka_unit_test(a_short_allreduce_crosses_once_each_way_and_beats_doubling),
        cmocka_unit_test(an_allreduce_beats_doubling_on_every_machine),
        cmocka_unit_test(a_nonblocking_reduction_takes_at_most_twice_as_long),
        cmocka_unit_test(a_scan_and_a_short_allgather_grow_slower_than_the_ranks),
        cmocka_unit_test(a_short_alltoall_moves_far_fewer_lines_than_pairs_of_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

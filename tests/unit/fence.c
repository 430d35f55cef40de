/* Fences, in one node of the tree of arrivals and in several. */
#include "atomics/epoch.h"
#include "ranks.h"

static struct window *open_window(enum flavor flavor, bool early_fences)
{
    struct team *team = team_of_all(NULL, TREE_FAN_IN);
    struct window *window;
    const struct window_plan plan = {
        .flavor = flavor, .bytes = 8, .disp_unit = 1, .early_fences = early_fences};
    CHECK(window_open(team, &plan, &window) == FAULT_NONE);
    team_leave(team);
    if (!ATOMICS_ARE_FENCES)
        node.one_caller = true;
    return window;
}

static void close_window(struct window *window)
{
    CHECK(epoch_leave(window) == FAULT_NONE);
    window_close(window);
}

static int *data_of(struct window *window, int rank)
{
    return (int *)window->targets[rank % rank_count].base;
}

/* Each rank decides for itself whether to say that nothing precedes. */
static void pass_values_round(void)
{
    struct window *window = open_window(FLAVOR_ALLOCATE, true);
    for (int round = 1; round <= 100; round++) {
        const int target = (my_rank + round) % rank_count;
        const bool first = scramble((uint64_t)round * MOST_RANKS + (uint64_t)my_rank) % 3 > 0;
        *data_of(window, my_rank) = -round;
        CHECK(epoch_fence(window, first ? FENCE_FIRST : FENCE_OPENS) == FAULT_NONE);
        CHECK(epoch_admit(window, target) == FAULT_NONE && *data_of(window, target) == -round);
        *data_of(window, target) = round;
        CHECK(epoch_fence(window, round % 4 ? FENCE_LAST : FENCE_OPENS) == FAULT_NONE);
        CHECK(*data_of(window, my_rank) == round);
    }
    close_window(window);
}

TEST(fences_separate_epochs_on_any_number_of_ranks)
{
    static const int counts[] = {1, 2, 9, 10, MOST_RANKS};
    for (size_t i = 0; i < LENGTH(counts); i++)
        run_ranks(counts[i], pass_values_round);
}

RANKS_TEST(after_a_first_fence_an_access_waits_for_its_target_alone, 3)
{
    _Atomic bool *accessed = shared_zeros(sizeof *accessed);
    struct window *window = open_window(FLAVOR_ALLOCATE, true);
    AWAIT(my_rank < 2 || *accessed);
    if (my_rank == 1)
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    *data_of(window, my_rank) = 7;
    CHECK(epoch_fence(window, FENCE_FIRST) == FAULT_NONE);
    if (my_rank == 0) {
        CHECK(epoch_admit(window, 1) == FAULT_NONE && *data_of(window, 1) == 7);
        CHECK(epoch_lock_all(window, false) == FAULT_IN_EPOCH);
        *accessed = true;
    }
    CHECK(epoch_fence(window, FENCE_LAST) == FAULT_NONE);
    CHECK(epoch_admit(window, 0) == FAULT_NO_EPOCH);
    close_window(window);
}

RANKS_TEST(other_ways_to_the_memory_find_that_a_first_fence_was_a_barrier, 4)
{
    struct window *window = open_window(FLAVOR_ALLOCATE, true);
    if (my_rank == 3)
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    *data_of(window, my_rank) = 7;
    if (my_rank == 0)
        epoch_admit_inline(window);
    CHECK(epoch_fence(window, FENCE_FIRST) == FAULT_NONE);
    if (my_rank == 1)
        epoch_admit_inline(window);
    CHECK(my_rank != 2 || epoch_lock(window, 3, OPEN_SHARED) == FAULT_NONE);
    CHECK(*data_of(window, 3) == 7);
    CHECK(my_rank != 2 || epoch_unlock(window, 3) == FAULT_NONE);
    close_window(window);
}

static void check_that_a_first_fence_is_a_barrier(struct window *window)
{
    if (my_rank == 0) {
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
        for (int rank = 0; rank < rank_count; rank++)
            *data_of(window, rank) = 7;
    }
    CHECK(epoch_fence(window, FENCE_FIRST) == FAULT_NONE && *data_of(window, my_rank) == 7);
    close_window(window);
}

RANKS_TEST(a_first_fence_is_a_barrier_unless_all_opt_in_and_the_window_is_not_shared, 3)
{
    check_that_a_first_fence_is_a_barrier(open_window(FLAVOR_ALLOCATE, false));
    check_that_a_first_fence_is_a_barrier(open_window(FLAVOR_ALLOCATE, my_rank > 0));
    check_that_a_first_fence_is_a_barrier(open_window(FLAVOR_SHARED, true));
}

RUN_TESTS(
    cmocka_unit_test(a_first_fence_is_a_barrier_unless_all_opt_in_and_the_window_is_not_shared),
    cmocka_unit_test(fences_separate_epochs_on_any_number_of_ranks),
    cmocka_unit_test(after_a_first_fence_an_access_waits_for_its_target_alone),
    cmocka_unit_test(other_ways_to_the_memory_find_that_a_first_fence_was_a_barrier))

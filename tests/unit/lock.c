/* Window locks: exclusion, fairness, and the two ways out of a deadlock that MPI does not have. */
#include "atomics/epoch.h"
#include "ranks.h"

/* So long that a reader never leaves the queue. */
#define ENDLESS_PATIENCE (UINT64_MAX / 4)

struct guarded {
    struct lock lock;
    int data[2];
    _Atomic int entered;
};

static int field(struct lock *lock, int which)
{
    return (int)(lock->word >> which & LOCK_MOST_RANKS);
}

RANKS_TEST(writers_exclude_everybody_while_tickets_wrap, 4)
{
    enum { ROUNDS = 200, FIRST_TICKET = LOCK_MOST_RANKS - 100 };
    struct guarded *shared = shared_zeros(sizeof *shared);
    for (int i = 0; my_rank == 0 && i < FIRST_TICKET; i++) {
        CHECK(lock_exclusive(&shared->lock) == LOCK_TAKEN);
        unlock_exclusive(&shared->lock);
    }
    meet();
    uint64_t patience = 0;
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(lock_exclusive(&shared->lock) == LOCK_TAKEN);
        shared->data[0]++;
        if (round % 16 == 0)
            sched_yield();
        shared->data[1]++;
        unlock_exclusive(&shared->lock);
        CHECK(lock_shared(&shared->lock, &patience) == LOCK_TAKEN);
        CHECK(shared->data[0] == shared->data[1]);
        unlock_shared(&shared->lock);
    }
    meet();
    CHECK(shared->data[0] == rank_count * ROUNDS);
    CHECK(field(&shared->lock, LOCK_READERS) == 0 && field(&shared->lock, LOCK_QUEUED) == 0);
}

/* Behind reader 0 arrive writers 1, 2 and 3, then readers 4 and 5. */
RANKS_TEST(writers_go_by_ticket_and_queued_readers_go_together_after_one, 6)
{
    struct guarded *shared = shared_zeros(sizeof *shared);
    struct lock *lock = &shared->lock;
    uint64_t patience = ENDLESS_PATIENCE;
    if (my_rank == 0)
        CHECK(lock_shared(lock, &patience) == LOCK_TAKEN);
    meet();
    if (my_rank == 0) {
        AWAIT(field(lock, LOCK_QUEUED) == 2);
        CHECK(shared->entered == 0);
        unlock_shared(lock);
    } else if (my_rank <= 3) {
        AWAIT(field(lock, LOCK_NEXT) == my_rank - 1);
        CHECK(lock_exclusive(lock) == LOCK_TAKEN);
        CHECK(shared->entered++ == (my_rank == 1 ? 0 : my_rank + 1));
        unlock_exclusive(lock);
    } else {
        AWAIT(field(lock, LOCK_NEXT) == 3);
        CHECK(lock_shared(lock, &patience) == LOCK_TAKEN && patience == 0);
        CHECK(shared->entered++ >= 1);
        AWAIT(shared->entered >= 3);
        unlock_shared(lock);
    }
}

RANKS_TEST(a_reader_passes_a_writer_that_waits_for_readers_who_wait_for_it, 3)
{
    struct guarded *shared = shared_zeros(sizeof *shared);
    struct lock *lock = &shared->lock;
    uint64_t patience = 0;
    if (my_rank == 0)
        CHECK(lock_shared(lock, &patience) == LOCK_TAKEN);
    meet();
    if (my_rank == 0) {
        AWAIT(shared->entered == 2);
        unlock_shared(lock);
    } else if (my_rank == 1) {
        CHECK(lock_exclusive(lock) == LOCK_TAKEN && shared->entered == 2);
        unlock_exclusive(lock);
    } else {
        AWAIT(field(lock, LOCK_NEXT) == 1);
        for (int pass = 0; pass < 2; pass++) {
            const uint64_t before = patience;
            CHECK(lock_shared(lock, &patience) == LOCK_TAKEN);
            CHECK(patience > 0 && patience >= 2 * before);
            shared->entered++;
            unlock_shared(lock);
        }
    }
}

RANKS_TEST(a_reader_that_gives_up_leaves_no_trace, 1)
{
    struct lock *lock = shared_zeros(2 * sizeof *lock), *other = lock + 1;
    uint64_t patience = 0, ticket;
    CHECK(lock_exclusive(lock) == LOCK_TAKEN);
    CHECK(lock_shared(other, &patience) == LOCK_TAKEN && !lock_take_ticket(other, &ticket));
    const uint64_t held = lock->word;
    CHECK(lock_shared_or_give_way(lock, &patience, &(struct courtesy){.held = other}) ==
              LOCK_GAVE_UP &&
          lock->word == held);
}

/* Each target holds two ints, which a writer keeps equal. */
static struct window *open_window(void)
{
    struct team *team = team_of_all(NULL, TREE_FAN_IN);
    struct window *window;
    const struct window_plan plan = {.flavor = FLAVOR_ALLOCATE, .bytes = 8, .disp_unit = 1};
    CHECK(window_open(team, &plan, &window) == FAULT_NONE);
    team_leave(team);
    meet();
    return window;
}

static void close_window(struct window *window)
{
    CHECK(epoch_leave(window) == FAULT_NONE);
    window_close(window);
}

static struct lock *lock_of(struct window *window, int rank)
{
    return &window->targets[rank].control->lock;
}

/* Rank 1 holds target 1 and wants target 0, which rank 0 has taken on its way to target 1. */
RANKS_TEST(lock_all_gives_way_to_a_writer_that_locks_in_another_order, 2)
{
    struct window *window = open_window();
    int *data = (int *)window->targets[0].base;
    if (my_rank == 1)
        CHECK(epoch_lock(window, 1, OPEN_EXCLUSIVE) == FAULT_NONE);
    meet();
    if (my_rank == 0) {
        CHECK(epoch_lock_all(window, false) == FAULT_NONE && *data == 7);
        for (int rank = 0; rank < 2; rank++)
            CHECK(field(lock_of(window, rank), LOCK_READERS) == 1);
        CHECK(epoch_unlock_all(window) == FAULT_NONE);
    } else {
        AWAIT(field(lock_of(window, 1), LOCK_QUEUED) == 1);
        CHECK(epoch_lock(window, 0, OPEN_EXCLUSIVE) == FAULT_NONE);
        *data = 7;
        CHECK(epoch_unlock(window, 0) == FAULT_NONE && epoch_unlock(window, 1) == FAULT_NONE);
    }
    meet();
    CHECK(field(&window_root(window)->all, LOCK_READERS) == 0);
    close_window(window);
}

RANKS_TEST(all_who_lock_all_hold_one_share_of_each_target_between_them, 5)
{
    struct window *window = open_window();
    for (int round = 0; round < rank_count; round++) {
        CHECK(epoch_lock_all(window, false) == FAULT_NONE);
        meet();
        CHECK(field(lock_of(window, my_rank), LOCK_READERS) == 1);
        CHECK(field(&window_root(window)->all, LOCK_READERS) == rank_count);
        meet();
        CHECK(epoch_unlock_all(window) == FAULT_NONE);
        if (my_rank == 0) {
            CHECK(epoch_lock(window, round, OPEN_EXCLUSIVE) == FAULT_NONE);
            CHECK(epoch_unlock(window, round) == FAULT_NONE);
        }
        meet();
        CHECK(field(lock_of(window, my_rank), LOCK_READERS) == (my_rank != round));
        meet();
    }
    close_window(window);
}

/* Rank 0 has locked all. Writer 1 arrives, and then rank 2, which wants to lock all too. */
RANKS_TEST(a_writer_goes_after_an_earlier_lock_all_and_before_a_later_one, 3)
{
    struct window *window = open_window();
    struct lock *all = &window_root(window)->all;
    int *data = (int *)window->targets[2].base;
    window->patience = window->targets[2].patience = ENDLESS_PATIENCE;
    if (my_rank == 0)
        CHECK(epoch_lock_all(window, false) == FAULT_NONE);
    meet();
    if (my_rank == 0) {
        AWAIT(field(all, LOCK_QUEUED) == 1);
        CHECK(*data == 0 && epoch_unlock_all(window) == FAULT_NONE);
    } else if (my_rank == 1) {
        CHECK(epoch_lock(window, 2, OPEN_EXCLUSIVE) == FAULT_NONE);
        *data = 7;
        CHECK(epoch_unlock(window, 2) == FAULT_NONE);
    } else {
        AWAIT(field(all, LOCK_NEXT) == 1);
        CHECK(epoch_lock_all(window, false) == FAULT_NONE && *data == 7);
        CHECK(epoch_unlock_all(window) == FAULT_NONE);
    }
    close_window(window);
}

/* Rank 1 reads targets 1 and 2 until rank 0 has locked all, and a writer waits at each. Rank 4
 * keeps locking target 0, and so makes rank 0 give way long before its patience at those two runs
 * out. */
RANKS_TEST(lock_all_joins_readers_however_often_it_gives_way, 5)
{
    _Atomic bool *done = shared_zeros(sizeof *done);
    struct window *window = open_window();
    for (int rank = 1; rank <= 2; rank++) {
        window->targets[rank].patience = 80000000;
        CHECK(my_rank != 1 || epoch_lock(window, rank, OPEN_SHARED) == FAULT_NONE);
    }
    meet();
    if (my_rank == 0) {
        AWAIT(field(lock_of(window, 1), LOCK_NEXT) == 1 &&
              field(lock_of(window, 2), LOCK_NEXT) == 1);
        CHECK(epoch_lock_all(window, false) == FAULT_NONE);
        *done = true;
        CHECK(epoch_unlock_all(window) == FAULT_NONE);
    } else if (my_rank == 1) {
        AWAIT(*done);
        CHECK(epoch_unlock(window, 1) == FAULT_NONE && epoch_unlock(window, 2) == FAULT_NONE);
    } else if (my_rank <= 3) {
        CHECK(epoch_lock(window, my_rank - 1, OPEN_EXCLUSIVE) == FAULT_NONE && *done);
        CHECK(epoch_unlock(window, my_rank - 1) == FAULT_NONE);
    } else {
        while (!*done)
            CHECK(epoch_lock(window, 0, OPEN_EXCLUSIVE) == FAULT_NONE &&
                  epoch_unlock(window, 0) == FAULT_NONE);
    }
    close_window(window);
}

static void write_two_targets(struct window *window)
{
    const int first = (int)draw((size_t)rank_count - 1), ranks[] = {first + 1, first};
    for (int i = 0; i < 2; i++) {
        CHECK(epoch_lock(window, ranks[i], OPEN_EXCLUSIVE) == FAULT_NONE);
        ((int *)window->targets[ranks[i]].base)[0]++;
    }
    sched_yield();
    for (int i = 0; i < 2; i++) {
        ((int *)window->targets[ranks[i]].base)[1]++;
        CHECK(epoch_unlock(window, ranks[i]) == FAULT_NONE);
    }
}

RANKS_TEST(lock_all_never_sees_a_writer_at_work, 5)
{
    enum { ROUNDS = 300 };
    struct window *window = open_window();
    for (int round = 0; round <= ROUNDS; round++) {
        int sum = 0;
        if (round < ROUNDS)
            write_two_targets(window);
        else
            meet();
        CHECK(epoch_lock_all(window, false) == FAULT_NONE);
        for (int rank = 0; rank < rank_count; rank++) {
            const int *data = (int *)window->targets[rank].base;
            CHECK(data[0] == data[1]);
            sum += data[0];
        }
        CHECK(round < ROUNDS || sum == 2 * ROUNDS * rank_count);
        CHECK(epoch_unlock_all(window) == FAULT_NONE);
    }
    close_window(window);
}

RUN_TESTS(cmocka_unit_test(writers_exclude_everybody_while_tickets_wrap),
          cmocka_unit_test(writers_go_by_ticket_and_queued_readers_go_together_after_one),
          cmocka_unit_test(a_reader_passes_a_writer_that_waits_for_readers_who_wait_for_it),
          cmocka_unit_test(a_reader_that_gives_up_leaves_no_trace),
          cmocka_unit_test(lock_all_gives_way_to_a_writer_that_locks_in_another_order),
          cmocka_unit_test(all_who_lock_all_hold_one_share_of_each_target_between_them),
          cmocka_unit_test(a_writer_goes_after_an_earlier_lock_all_and_before_a_later_one),
          cmocka_unit_test(lock_all_joins_readers_however_often_it_gives_way),
          cmocka_unit_test(lock_all_never_sees_a_writer_at_work))

/* Fences, post/start/complete/wait and locks. */
#include "support/system.h"
#include "windows.h"

#include <sched.h>

static MPI_Group group_of(int count, const int *ranks)
{
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, count, ranks, &group);
    MPI_Group_free(&world);
    return group;
}

static void put_long(const struct window *window, int target, int index, const long *value)
{
    MPI_Put(value, 1, MPI_LONG, target, at(window, target, index * sizeof(long)), 1, MPI_LONG,
            window->win);
}

static void fences_separate_epochs(const struct window *window)
{
    long *own = (long *)window->base;
    for (long round = 1; round <= 20; round++) {
        long value = 100 * round + world_rank, found = 0;
        bool asserts = round % 2;
        own[1] = -value;
        MPI_Win_fence(asserts ? MPI_MODE_NOPRECEDE : 0, window->win);
        put_long(window, next_rank(), 0, &value);
        MPI_Get(&found, 1, MPI_LONG, next_rank(), at(window, next_rank(), 8), 1, MPI_LONG,
                window->win);
        MPI_Accumulate(&round, 1, MPI_LONG, 0, at(window, 0, 16), 1, MPI_LONG, MPI_SUM,
                       window->win);
        MPI_Win_fence(asserts ? MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOSUCCEED : 0,
                      window->win);
        CHECK_EQUAL(own[0], 100 * round + previous_rank());
        CHECK_EQUAL(found, -100 * round - next_rank());
        CHECK_EQUAL(own[2], world_rank == 0 ? world_size * round * (round + 1) / 2 : 0);
    }
    CHECK_CALLS("MPI_Win_fence", SERVED);
    /* A fence that no operation follows opens no epoch, so a lock may come next. */
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
    CHECK_EQUAL(fetch_and_op(window, 0, 16, 0, MPI_NO_OP), world_size * 210);
    MPI_Win_unlock(0, window->win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED, window->win);
}

static void a_put_waits_for_the_targets_opening_fence(const struct window *window)
{
    long *own = (long *)window->base, value = 2;
    if (world_rank == 0)
        sleep_seconds(0.005);
    own[0] = 1;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window->win);
    put_long(window, next_rank(), 0, &value);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window->win);
    CHECK_EQUAL(own[0], 2);
}

/* MPI does not promise this, but the host's fences are all barriers. */
static void an_opening_fence_is_a_barrier(const struct window *window)
{
    const long value = 7;
    if (world_rank == 0) {
        sleep_seconds(0.005);
        MPI_Win_lock_all(0, window->win);
        for (int target = 0; target < world_size; target++)
            put_long(window, target, 0, &value);
        MPI_Win_unlock_all(window->win);
    }
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window->win);
    CHECK_EQUAL(*(long *)window->base, value);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window->win);
    CHECK_CALLS("MPI_Win_fence", SERVED);
}

/* MPI wants the assertion from all ranks or from none, but the host does not. */
static void ranks_that_issue_nothing_may_assert_so_alone(const struct window *window)
{
    long *own = (long *)window->base;
    const int assertion = world_rank == 0 ? 0 : MPI_MODE_NOPRECEDE;
    for (long round = 1; round <= 3; round++) {
        MPI_Win_fence(assertion, window->win);
        if (world_rank == 0)
            sleep_seconds(0.002);
        for (int target = 0; world_rank == 0 && target < world_size; target++)
            put_long(window, target, 0, &round);
        MPI_Win_fence(assertion, window->win);
        CHECK_EQUAL(own[0], round);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window->win);
    }
    CHECK_CALLS("MPI_Win_fence", SERVED);
}

static void neighbours_synchronize_in_a_ring(const struct window *window)
{
    long *own = (long *)window->base;
    MPI_Group origins = group_of(1, (int[]){previous_rank()});
    MPI_Group targets = group_of(1, (int[]){next_rank()});
    for (long round = 1; round <= 30; round++) {
        int assertion = round % 3 == 0 ? MPI_MODE_NOCHECK : 0, done = 0;
        if (round == 2 && world_rank == 0)
            sleep_seconds(0.005); /* the put must wait for the post */
        own[0] = -1;
        MPI_Win_post(origins, assertion, window->win);
        if (assertion)
            MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_start(targets, assertion, window->win);
        put_long(window, next_rank(), 0, &round);
        MPI_Win_complete(window->win);
        if (round % 2)
            MPI_Win_wait(window->win);
        else
            while (!done)
                MPI_Win_test(window->win, &done);
        CHECK_EQUAL(own[0], round);
    }
    MPI_Group_free(&origins);
    MPI_Group_free(&targets);
    CHECK_CALLS("MPI_Win_post", SERVED);
    CHECK_CALLS("MPI_Win_start", SERVED);
    CHECK_CALLS("MPI_Win_complete", SERVED);
    CHECK_CALLS("MPI_Win_wait", SERVED);
    CHECK_CALLS("MPI_Win_test", SERVED);
}

static void exposure_lasts_until_every_origin_completes(const struct window *window)
{
    long *own = (long *)window->base, value = world_rank + 1;
    int *backward = (int[64]){0}, done = 1;
    for (int i = 0; i < world_size; i++)
        backward[i] = world_size - 1 - i;
    MPI_Group everybody = group_of(world_size, backward);
    MPI_Win_post(everybody, 0, window->win);
    MPI_Win_test(window->win, &done);
    CHECK(!done);
    MPI_Win_start(everybody, 0, window->win);
    MPI_Group_free(&everybody);
    for (int target = 0; target < world_size; target += 2) /* the others get no operation */
        put_long(window, target, world_rank, &value);
    MPI_Win_complete(window->win);
    MPI_Win_wait(window->win);
    for (int origin = 0; origin < world_size; origin++)
        CHECK_EQUAL(own[origin], world_rank % 2 ? 0 : origin + 1);
}

static void a_post_matches_only_its_own_origins(const struct window *window)
{
    long *own = (long *)window->base, value = world_rank;
    if (world_rank == 0) {
        for (int origin = world_size - 1; origin > 0; origin--) {
            MPI_Group group = group_of(1, &origin);
            MPI_Win_post(group, 0, window->win);
            MPI_Win_wait(window->win);
            CHECK_EQUAL(own[0], origin);
            MPI_Group_free(&group);
        }
    } else {
        MPI_Group group = group_of(1, (int[]){0});
        MPI_Win_start(group, 0, window->win);
        put_long(window, 0, 0, &value);
        MPI_Win_complete(window->win);
        MPI_Group_free(&group);
    }
    int done = 0;
    MPI_Win_post(MPI_GROUP_EMPTY, 0, window->win);
    MPI_Win_start(MPI_GROUP_EMPTY, 0, window->win);
    MPI_Win_complete(window->win);
    MPI_Win_test(window->win, &done);
    CHECK(done);
}

/* Writers keep two words equal with plain transfers, so only the lock protects them. */
static void exclusive_locks_exclude_writers_and_readers(const struct window *window)
{
    enum { ROUNDS = 60 };
    MPI_Win win = window->win;
    int target = world_size - 1;
    long words[2];
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
        read_bytes(window, target, 0, words, sizeof words);
        words[0]++;
        write_bytes(window, target, 0, words, sizeof(long));
        if (round % 8 == 0)
            sched_yield();
        put_long(window, target, 1, words);
        MPI_Win_unlock(target, win);

        if (round % 2)
            MPI_Win_lock_all(0, win);
        else
            MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win);
        read_bytes(window, target, 0, words, sizeof words);
        CHECK_EQUAL(words[0], words[1]);
        if (round % 2)
            MPI_Win_unlock_all(win);
        else
            MPI_Win_unlock(target, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    /* After an unchecked lock, the host's next exclusive one never returns. */
    MPI_Win_lock(MPI_LOCK_SHARED, target, host_only() ? 0 : MPI_MODE_NOCHECK, win);
    CHECK_EQUAL(fetch_and_op(window, target, 0, 0, MPI_NO_OP), ROUNDS * world_size);
    MPI_Win_unlock(target, win);
    CHECK_CALLS("MPI_Win_lock", SERVED);
    CHECK_CALLS("MPI_Win_unlock", SERVED);
    CHECK_CALLS("MPI_Win_lock_all", SERVED);
    CHECK_CALLS("MPI_Win_unlock_all", SERVED);
}

static void a_lock_on_oneself_protects_loads_and_stores(const struct window *window)
{
    volatile long *own = (long *)window->base;
    if (world_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
        own[0] = 1;
        MPI_Barrier(MPI_COMM_WORLD);
        sleep_seconds(0.02); /* long enough for the others to fall asleep */
        own[0] = 2;
    } else {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock(world_rank % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
        CHECK_EQUAL(fetch_and_op(window, 0, 0, 0, MPI_NO_OP), 2);
    }
    MPI_Win_unlock(0, window->win);
}

static void shared_locks_are_held_together_and_on_many_targets(const struct window *window)
{
    for (int target = 0; target < world_size; target++) {
        MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window->win);
        fetch_and_op(window, target, 0, 1, MPI_SUM);
    }
    settle(window);
    for (int target = 0; target < world_size; target++) {
        CHECK_EQUAL(fetch_and_op(window, target, 0, 0, MPI_NO_OP), world_size);
        MPI_Win_unlock(target, window->win);
    }
    CHECK_CALLS("MPI_Win_sync", SERVED);
    CHECK_CALLS("MPI_Win_flush", SERVED);
}

static void unchecked_locks_leave_the_lock_usable(const struct window *window)
{
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window->win);
    fetch_and_op(window, next_rank(), 0, 1, MPI_SUM);
    MPI_Win_unlock_all(window->win);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 1; round <= 2; round++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next_rank(), round == 1 ? MPI_MODE_NOCHECK : 0,
                     window->win);
        CHECK_EQUAL(fetch_and_op(window, next_rank(), 0, 1, MPI_SUM), round);
        MPI_Win_unlock(next_rank(), window->win);
    }
}

/* The readers' epochs overlap, so a lock that always admits readers is never free. */
static void readers_do_not_starve_a_writer(const struct window *window)
{
    if (world_rank == 0) {
        for (int reader = 1; reader < world_size; reader++)
            beacon_await(reader);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
        fetch_and_op(window, 0, 0, 1, MPI_REPLACE);
        MPI_Win_unlock(0, window->win);
        return;
    }
    double deadline = seconds_now() + 20;
    for (long written = 0; !written;) {
        CHECK_THAT(seconds_now() < deadline, "the writer never got the lock");
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
        written = fetch_and_op(window, 0, 0, 0, MPI_NO_OP);
        beacon_raise();
        sleep_seconds(0.001 + 0.0003 * world_rank);
        MPI_Win_unlock(0, window->win);
    }
}

void synchronization_cases(void)
{
    RUN_ON(EVERY_FLAVOUR, fences_separate_epochs);
    RUN_ON(MAIN_FLAVOURS, a_put_waits_for_the_targets_opening_fence);
    RUN_ON(EVERY_FLAVOUR, an_opening_fence_is_a_barrier);
    RUN_ON(MAIN_FLAVOURS, ranks_that_issue_nothing_may_assert_so_alone);
    RUN_ON(EVERY_FLAVOUR, neighbours_synchronize_in_a_ring);
    RUN_ON(MAIN_FLAVOURS, exposure_lasts_until_every_origin_completes);
    RUN_ON(MAIN_FLAVOURS, a_post_matches_only_its_own_origins);
    RUN_ON(EVERY_FLAVOUR, exclusive_locks_exclude_writers_and_readers);
    RUN_ON(MAIN_FLAVOURS, a_lock_on_oneself_protects_loads_and_stores);
    RUN_ON(MAIN_FLAVOURS, shared_locks_are_held_together_and_on_many_targets);
    RUN_SERVED_ON(MAIN_FLAVOURS, unchecked_locks_leave_the_lock_usable);
    RUN_SERVED_ON(MAIN_FLAVOURS, readers_do_not_starve_a_writer);
}

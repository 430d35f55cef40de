/* The biased lock. Each test has a process of its own, since enabling locks cannot be undone.
 *
 * The threads take their cues from relaxed accesses, so that only the lock orders what it guards.
 * ThreadSanitizer then checks its releases and acquires. It need not know membarrier, which decides
 * who enters and carries no data; tests/models/biased_lock.pml checks that part. */
#include "shm/biased_lock.h"
#include "ranks.h"

#include <pthread.h>

enum { ENTRIES = 20000, VISITS = 500 };

static struct biased_lock lock;
static volatile long updates;
static volatile bool occupied;
static _Atomic int cue;

static void give_cue(int value)
{
    atomic_store_explicit(&cue, value, memory_order_relaxed);
}

static int last_cue(void)
{
    return atomic_load_explicit(&cue, memory_order_relaxed);
}

/* It sometimes yields, so that others find the lock held even on one core. */
static void update(void)
{
    CHECK(!occupied);
    occupied = true;
    const long before = updates;
    if (draw(256) == 0)
        sched_yield();
    updates = before + 1;
    occupied = false;
}

static bool enter(void)
{
    const bool as_owner = biased_lock(&lock);
    update();
    biased_unlock(&lock, as_owner);
    return as_owner;
}

static pthread_t spawn(void *(*function)(void *))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, NULL) == 0);
    return thread;
}

static void *enter_often(void *unused)
{
    for (int i = 0; i < ENTRIES; i++)
        enter();
    return unused;
}

static void *visit_often(void *unused)
{
    for (int i = 0; i < VISITS; i++) {
        biased_begin_visit(&lock);
        update();
        biased_end_visit(&lock);
        sched_yield();
    }
    give_cue(1);
    return unused;
}

static void become_owner(void)
{
    biased_locks_enable();
    CHECK(!enter());
    if (!lock.owner)
        rank_skip("membarrier is refused");
    CHECK(enter());
    updates = 0;
}

RANKS_TEST(visits_exclude_the_owner_and_leave_it_the_owner, 1)
{
    become_owner();
    const pthread_t helper = spawn(visit_often);
    long entries = 0;
    for (; !last_cue(); entries++)
        enter();
    pthread_join(helper, NULL);
    CHECK(updates == entries + VISITS);
    CHECK(enter());
}

RANKS_TEST(the_owner_sees_what_was_written_while_it_was_away, 1)
{
    become_owner();
    const pthread_t helper = spawn(visit_often);
    AWAIT(last_cue() && atomic_load_explicit(&lock.guests, memory_order_relaxed) == 0);
    CHECK(enter());
    CHECK(updates == VISITS + 1);
    pthread_join(helper, NULL);
}

static void contend(void)
{
    const pthread_t others[] = {spawn(enter_often), spawn(visit_often), spawn(enter_often)};
    enter_often(NULL);
    for (size_t i = 0; i < LENGTH(others); i++)
        pthread_join(others[i], NULL);
    CHECK(updates == 3 * ENTRIES + VISITS);
}

RANKS_TEST(a_second_thread_of_the_program_ends_the_bias, 1)
{
    become_owner();
    contend();
    CHECK(!enter());
}

RANKS_TEST(a_lock_has_no_owner_until_locks_are_enabled, 1)
{
    contend();
    CHECK(!lock.owner);
}

RANKS_TEST(a_guest_waits_for_an_owner_that_is_inside, 1)
{
    become_owner();
    CHECK(biased_lock(&lock));
    const pthread_t helper = spawn(visit_often);
    AWAIT(atomic_load_explicit(&lock.guests, memory_order_relaxed) > 0);
    for (int i = 0; i < 100; i++) {
        sched_yield();
        CHECK(updates++ == i);
    }
    biased_unlock(&lock, true);
    pthread_join(helper, NULL);
    CHECK(updates == 100 + VISITS);
}

static void *visit_until_wanted(void *unused)
{
    biased_begin_visit(&lock);
    CHECK(!biased_lock_is_wanted(&lock));
    give_cue(1);
    AWAIT(biased_lock_is_wanted(&lock));
    update();
    biased_end_visit(&lock);
    return unused;
}

RANKS_TEST(a_visitor_learns_that_the_lock_is_wanted, 1)
{
    become_owner();
    for (int round = 1; round <= 3; round++) {
        give_cue(0);
        const pthread_t helper = spawn(visit_until_wanted);
        AWAIT(last_cue());
        CHECK(!enter());
        CHECK(updates == 2 * round);
        pthread_join(helper, NULL);
    }
}

RUN_TESTS(cmocka_unit_test(visits_exclude_the_owner_and_leave_it_the_owner),
          cmocka_unit_test(the_owner_sees_what_was_written_while_it_was_away),
          cmocka_unit_test(a_second_thread_of_the_program_ends_the_bias),
          cmocka_unit_test(a_lock_has_no_owner_until_locks_are_enabled),
          cmocka_unit_test(a_guest_waits_for_an_owner_that_is_inside),
          cmocka_unit_test(a_visitor_learns_that_the_lock_is_wanted))

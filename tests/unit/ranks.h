/* Runs a function on several ranks of a fresh node, without MPI.
 *
 * Ranks are forked processes. With RANKS_ARE_THREADS they are the threads of one process that has
 * the node to itself, so that ThreadSanitizer sees both sides of every protocol.
 *
 * Those threads share one node rank and all globals, which will not do for p2p/. With
 * RANKS_ARE_COPIES each is a node rank of its own, and runs its own copy of the whole program,
 * which tests/threads/run links. They all use one mapping of the segments, since ThreadSanitizer
 * knows memory by its address. */
#ifndef TESTS_RANKS_H
#define TESTS_RANKS_H

#include "coll/team.h"
#include "shm/arena.h"
#include "unit.h"

enum { MOST_RANKS = 17 };

extern _Thread_local int my_rank, rank_count;

/* Fails the test unless every rank returns or calls die. */
void run_ranks(int count, void (*body)(void));

/* A test whose body runs on each of `count` ranks. */
#define RANKS_TEST(name, count)                                                                    \
    static void name##_body(void);                                                                 \
    TEST(name)                                                                                     \
    {                                                                                              \
        run_ranks(count, name##_body);                                                             \
    }                                                                                              \
    static void name##_body(void)

/* cmocka's assertions jump back into the runner, which a rank must not do. */
#define CHECK(condition) ((condition) ? (void)0 : rank_fail(__FILE__, __LINE__, #condition))
_Noreturn void rank_fail(const char *file, int line, const char *condition);
/* Names the case at hand, for the message of a failed CHECK. */
__attribute__((format(printf, 1, 2))) void describe(const char *format, ...);
/* Skips the test, for want of something that the kernel or the emulator withholds. */
_Noreturn void rank_skip(const char *reason);
/* Ends this rank by SIGKILL. Nobody may meet afterwards. */
_Noreturn void die(void);

/* The node rank of a rank. */
int peer_of(int rank);

/* For a single rank: starts afresh with a segment of this length. */
void attach_alone(size_t segment_bytes);

/* The CPUs that the test was started on, in order; -1 past the last. */
int allowed_cpu(int index);
void run_on_cpu(int cpu);
/* For a mailbox, whose lists are taken only while sender and recipient both run. */
void keep_others_off_rank_0s_core(void);

/* These are collective, and do not rest on the code under test. */
void meet(void);
void exchange(uint64_t mine, uint64_t *all);
uint64_t value_of(int rank, uint64_t mine);
/* Cleared memory in rank 0's segment, at the start of a page. */
void *shared_zeros(size_t bytes);
/* `places` may be NULL. */
struct team *team_of_all(const struct place *places, int fan_in);

/* Yields until another rank makes the condition true. */
#define AWAIT(condition)                                                                           \
    while (!(condition))                                                                           \
    sched_yield()

#endif

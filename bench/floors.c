/* What the machine can do without MPI. */
#include <fcntl.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "operation.h"
#include "team.h"

/* ---- Two ranks swap a flag ---- */

struct flag { /* written by one rank; two lines, since CPUs fetch them in pairs */
    alignas(128) _Atomic long turn;
};

static struct flag *flags;

static void map_flags(const char *name, int creation)
{
    int descriptor = shm_open(name, O_RDWR | creation, 0600);
    if (descriptor < 0)
        return;
    void *memory = MAP_FAILED;
    if (posix_fallocate(descriptor, 0, 2 * sizeof *flags) == 0)
        memory = mmap(NULL, 2 * sizeof *flags, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    flags = memory == MAP_FAILED ? NULL : memory;
}

/* Not an MPI window: the floor should depend on neither side. */
static bool share_flags(void)
{
    char name[64];
    snprintf(name, sizeof name, "/shmlane-bench-%d-%.9f", getpid(), now());
    if (team.rank == ORIGIN)
        map_flags(name, O_CREAT | O_EXCL);
    team_share(name, sizeof name, ORIGIN);
    if (team.rank == team.target)
        map_flags(name, 0);
    bool shared = team_all(flags || !in_pair());
    if (team.rank == ORIGIN)
        shm_unlink(name);
    return shared;
}

static const char *open_flags(struct trial *trial)
{
    (void)trial;
    static bool tried, shared;
    if (team.size < 2)
        return "needs two ranks";
    if (!tried)
        shared = share_flags();
    tried = true;
    return shared ? NULL : "ranks 0 and 1 cannot share memory";
}

static void run_flag_swap(struct trial *trial, long calls)
{
    (void)trial;
    enum { SPINS_BEFORE_YIELDING = 4096 };
    if (!in_pair())
        return;
    _Atomic long *mine = &flags[team.rank].turn;
    _Atomic long *theirs = &flags[1 - team.rank].turn;
    long first = atomic_load_explicit(mine, memory_order_relaxed) + 1;
    for (long turn = first; turn < first + calls; turn++) {
        atomic_store_explicit(mine, turn, memory_order_release); /* pairs with the peer's load */
        for (long spins = 0; atomic_load_explicit(theirs, memory_order_acquire) < turn; spins++)
            if (spins > SPINS_BEFORE_YIELDING)
                sched_yield();
    }
}

static const struct fixture flag_fixture = {.open = open_flags};
const struct method flag_swap_floor = {"flag_swap", &flag_fixture, run_flag_swap, NULL};

/* ---- One rank works on private memory ---- */

static void run_xadd(struct trial *trial, long calls)
{
    (void)trial;
    static volatile _Atomic long counter;
    if (team.rank == ORIGIN)
        for (long i = 0; i < calls; i++)
            atomic_fetch_add(&counter, 1);
}

const struct method xadd_floor = {"xadd", &no_fixture, run_xadd, NULL};

static const char *open_vectors(struct trial *trial)
{
    if (team.rank == ORIGIN) {
        trial->input = vector_allocate(&trial->vector, trial->vector.count);
        trial->output = vector_allocate(&trial->vector, trial->vector.count);
        vector_fill(&trial->vector, trial->input, of_rank(0));
        vector_fill(&trial->vector, trial->output, of_rank(1));
    }
    return NULL;
}

/* Keeps the compiler from merging or dropping repeated passes. */
static void touch(void *memory)
{
    __asm__ volatile("" : : "r"(memory) : "memory");
}

static void run_memcpy(struct trial *trial, long calls)
{
    if (team.rank != ORIGIN)
        return;
    for (long i = 0; i < calls; i++) {
        memcpy(trial->output, trial->input, trial->vector.count * trial->vector.width);
        touch(trial->output);
    }
}

#ifdef __x86_64__
#define FOR_EACH_INSTRUCTION_SET __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define FOR_EACH_INSTRUCTION_SET
#endif

#define DEFINE_SUM(name, type)                                                                     \
    FOR_EACH_INSTRUCTION_SET static void name(type *restrict sums, const type *restrict terms,     \
                                              int count)                                           \
    {                                                                                              \
        for (int i = 0; i < count; i++)                                                            \
            sums[i] += terms[i];                                                                   \
    }
DEFINE_SUM(sum_doubles, double)
DEFINE_SUM(sum_bytes, unsigned char)

static void run_sum(struct trial *trial, long calls)
{
    if (team.rank != ORIGIN)
        return;
    for (long i = 0; i < calls; i++) {
        if (trial->vector.width == 1)
            sum_bytes(trial->output, trial->input, trial->vector.count);
        else
            sum_doubles(trial->output, trial->input, trial->vector.count);
        touch(trial->output);
    }
}

static const struct fixture vector_fixture = {.open = open_vectors};
const struct method memcpy_floor = {"memcpy", &vector_fixture, run_memcpy, NULL};
const struct method sum_floor = {"sum", &vector_fixture, run_sum, NULL};

static const struct operation operations[] = {
    {"floor.flag_swap", "ranks 0 and 1 each set a flag and wait for the other's",
     .traits = IS_FLOOR | DEFAULT, .method = &flag_swap_floor},
    {"floor.xadd", "an uncontended atomic add (lock xadd)", .traits = IS_FLOOR | DEFAULT,
     .method = &xadd_floor},
    {"floor.memcpy", "memcpy on private memory", .traits = IS_FLOOR | DEFAULT | SIZED,
     .method = &memcpy_floor},
    {"floor.sum", "the accumulate loop on private memory", .traits = IS_FLOOR | DEFAULT | SIZED,
     .method = &sum_floor},
};

const struct family floor_family = {operations, LENGTH(operations)};

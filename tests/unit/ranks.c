#include "ranks.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef RANKS_ARE_THREADS
#define RANKS_ARE_THREADS 0
#endif
#ifndef RANKS_ARE_COPIES
#define RANKS_ARE_COPIES 0
#endif

enum { EXIT_SKIPPED = 77, SECONDS_UNTIL_HUNG = 100 };

static struct lobby {
    pthread_barrier_t barrier;
    void (*body)(void);
    struct node mapped; /* by the first copy */
    int count;
    struct segment_address addresses[MOST_RANKS];
    uint64_t values[MOST_RANKS];
    _Atomic int deaths; /* intended, and not yet seen by the runner */
} * lobby;

_Thread_local int my_rank, rank_count;
static _Thread_local char description[200];

/* The library probes for terabytes of address space. qemu-user 7 keeps books on every page of a
 * reservation and ignores `ulimit -v`, so the linker routes mmap through this limit. */
void *__real_mmap64(void *address, size_t bytes, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap64(void *address, size_t bytes, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap64(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    if (bytes <= 1024 * MIB)
        return __real_mmap64(address, bytes, protection, flags, fd, offset);
    errno = ENOMEM;
    return MAP_FAILED;
}

void describe(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(description, sizeof description, format, arguments);
    va_end(arguments);
}

void rank_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: rank %d of %d: %s is false. %s\n", file, line, my_rank, rank_count,
            condition, description);
    _exit(EXIT_FAILURE);
}

void rank_skip(const char *reason)
{
    fprintf(stderr, "%s\n", reason);
    _exit(EXIT_SKIPPED);
}

void die(void)
{
    lobby->deaths++;
    kill(getpid(), SIGKILL);
    abort();
}

int peer_of(int rank)
{
    return RANKS_ARE_THREADS ? 0 : rank;
}

void meet(void)
{
    pthread_barrier_wait(&lobby->barrier);
}

void exchange(uint64_t mine, uint64_t *all)
{
    lobby->values[my_rank] = mine;
    meet();
    memcpy(all, lobby->values, (size_t)rank_count * sizeof *all);
    meet();
}

uint64_t value_of(int rank, uint64_t mine)
{
    uint64_t all[MOST_RANKS];
    exchange(mine, all);
    return all[rank];
}

void *shared_zeros(size_t bytes)
{
    void *memory = NULL;
    if (my_rank == 0) {
        memory = arena_allocate(bytes, 4 * KIB);
        CHECK(memory);
        memset(memory, 0, bytes);
    }
    return node_at(value_of(0, node_offset(memory)));
}

struct team *team_of_all(const struct place *places, int fan_in)
{
    int peers[MOST_RANKS];
    for (int rank = 0; rank < rank_count; rank++)
        peers[rank] = peer_of(rank);
    struct team_topology *topology = team_topology_new(rank_count, my_rank, peers, places, fan_in);
    CHECK(topology);
    struct team *team = team_new(topology, true);
    CHECK(team);
    team_topology_release(topology);
    exchange(team_address(team), team->control_blocks);
    return team;
}

static void *run_body(void *rank)
{
    my_rank = (int)(intptr_t)rank;
    rank_count = lobby->count;
    lobby->body();
    return NULL;
}

static const char *attach(int rank, int size)
{
    if (!RANKS_ARE_COPIES)
        return node_attach(lobby->addresses, size, rank);
    const char *problem = rank == 0 ? node_attach(lobby->addresses, size, rank) : NULL;
    if (rank == 0)
        lobby->mapped = node;
    meet();
    if (rank == 0)
        return problem;
    node = lobby->mapped;
    node.rank = rank;
    node.fd = lobby->addresses[rank].fd;
    return node_open_arena() ? NULL : "the arena cannot be opened";
}

static void join_node(int rank, int size)
{
    const char *problem = node_prepare(&lobby->addresses[rank], rank);
    lobby->addresses[rank].address_space = (size_t)size * (RANKS_ARE_THREADS ? 256 : 48) * MIB;
    if (!RANKS_ARE_THREADS)
        meet();
    if (problem || (problem = attach(rank, size)))
        rank_fail(__FILE__, __LINE__, problem);
    if (!RANKS_ARE_THREADS)
        meet();
    node.oversubscribed = lobby->count > 2;
    waiting_start();
}

#if RANKS_ARE_COPIES
struct copy_start {
    struct lobby *lobby;
    int rank;
    uintptr_t body; /* its distance from run_copy, which is the same in every copy */
};

static void *run_copy(void *argument)
{
    const struct copy_start *start = argument;
    if (start->rank > 0)
        lobby = start->lobby;
    my_rank = start->rank;
    rank_count = lobby->count;
    join_node(my_rank, rank_count);
    ((void (*)(void))((uintptr_t)run_copy + start->body))();
    node_header(my_rank)->finished = true;
    return NULL;
}

/* The linker lists every copy's run_copy, starting with that of the copy whose `main` runs. */
typedef void *copy_entry(void *);
__attribute__((used, section("copies"))) static copy_entry *this_copy = run_copy;
extern copy_entry *__start_copies[], *__stop_copies[];

static _Noreturn void run_copies(int count)
{
    struct copy_start starts[MOST_RANKS];
    pthread_t threads[MOST_RANKS];
    CHECK(count <= __stop_copies - __start_copies);
    for (int rank = 0; rank < count; rank++) {
        starts[rank] =
            (struct copy_start){lobby, rank, (uintptr_t)lobby->body - (uintptr_t)run_copy};
        CHECK(pthread_create(&threads[rank], NULL, __start_copies[rank], &starts[rank]) == 0);
    }
    for (int rank = 0; rank < count; rank++)
        pthread_join(threads[rank], NULL);
    exit(EXIT_SUCCESS);
}
#endif

static _Noreturn void run_process(int rank, int size)
{
    static const int caught_by_cmocka[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS};
    for (size_t i = 0; i < LENGTH(caught_by_cmocka); i++)
        signal(caught_by_cmocka[i], SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(SECONDS_UNTIL_HUNG);
#if RANKS_ARE_COPIES
    run_copies(lobby->count);
#endif
    join_node(rank, size);

    pthread_t threads[MOST_RANKS];
    const int more = RANKS_ARE_THREADS ? lobby->count - 1 : 0;
    for (intptr_t i = 0; i < more; i++)
        CHECK(pthread_create(&threads[i], NULL, run_body, (void *)(i + 1)) == 0);
    run_body((void *)(intptr_t)rank);
    for (int i = 0; i < more; i++)
        pthread_join(threads[i], NULL);
    node_header(rank)->finished = true;
    exit(EXIT_SUCCESS);
}

/* Returns the status of the first process that went wrong, after ending the others; or 0. */
static int reap(pid_t *pids, int count)
{
    int verdict = 0;
    for (int left = count, status; left > 0; left--) {
        const pid_t pid = wait(&status);
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && lobby->deaths-- > 0)
            status = 0;
        verdict = verdict ? verdict : status;
        for (int i = 0; i < count; i++) {
            pids[i] = pids[i] == pid ? 0 : pids[i];
            if (verdict && pids[i] > 0)
                kill(pids[i], SIGKILL);
        }
    }
    return verdict;
}

void run_ranks(int count, void (*body)(void))
{
    assert_in_range(count, 1, MOST_RANKS);
    lobby = mmap(NULL, sizeof *lobby, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(lobby != MAP_FAILED);
    lobby->body = body;
    lobby->count = count;
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&lobby->barrier, &shared, (unsigned)count);

    pid_t pids[MOST_RANKS];
    const int processes = RANKS_ARE_THREADS || RANKS_ARE_COPIES ? 1 : count;
    fflush(NULL);
    for (int rank = 0; rank < processes; rank++) {
        pids[rank] = fork();
        assert_true(pids[rank] >= 0);
        if (pids[rank] == 0)
            run_process(rank, processes);
    }
    const int status = reap(pids, processes);
    munmap(lobby, sizeof *lobby);
    if (WIFSIGNALED(status))
        fail_msg("one of %d ranks %s", count,
                 WTERMSIG(status) == SIGALRM ? "hung" : strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == EXIT_SKIPPED)
        skip();
    assert_int_equal(WEXITSTATUS(status), 0);
}

void attach_alone(size_t segment_bytes)
{
    struct segment_address address;
    node_detach();
    CHECK(!node_prepare(&address, 0));
    address.address_space = segment_bytes;
    CHECK(!node_attach(&address, 1, 0));
}

int allowed_cpu(int index)
{
    for (int cpu = 0; cpu < MOST_CPUS; cpu++)
        if (cpu_mask_has(&node_header(0)->affinity, cpu) && index-- == 0)
            return cpu;
    return -1;
}

static void run_on(const struct cpu_mask *mask)
{
    CHECK(sched_setaffinity(0, sizeof *mask, (const cpu_set_t *)mask->words) == 0);
}

void run_on_cpu(int cpu)
{
    struct cpu_mask mask = {0};
    mask.words[cpu / 64] = (uint64_t)1 << cpu % 64;
    run_on(&mask);
}

void keep_others_off_rank_0s_core(void)
{
    if (allowed_cpu(1) < 0)
        rank_skip("needs two CPUs");
    const int first = allowed_cpu(0);
    struct cpu_mask others = node_header(0)->affinity;
    others.words[first / 64] &= ~((uint64_t)1 << first % 64);
    if (my_rank == 0)
        run_on_cpu(first);
    else
        run_on(&others);
    if (my_rank == 0 || peer_of(my_rank) != peer_of(0))
        waiting.spins = 256; /* a sender that yields for each answer sends little */
}

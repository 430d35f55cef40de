#include "harness.h"

#include <errno.h>
#include <shmlane.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Tests are not linked with the library: these are null unless it is preloaded. */
#pragma weak shmlane_win_served
#pragma weak shmlane_comm_served
#pragma weak shmlane_call_counts

int world_rank, world_size;

static const char *current_case = "start-up";
static const char *subject = "";
static int cases_run;
static bool on_host;
static _Thread_local char context[256];

/* The calls that CHECK_CALLS can ask about, and their counts when the case began. */
static const char *const counted_names[] = {
    "MPI_Put",
    "MPI_Get",
    "MPI_Accumulate",
    "MPI_Get_accumulate",
    "MPI_Fetch_and_op",
    "MPI_Compare_and_swap",
    "MPI_Rput",
    "MPI_Rget",
    "MPI_Raccumulate",
    "MPI_Rget_accumulate",
    "MPI_Win_allocate",
    "MPI_Win_allocate_shared",
    "MPI_Win_create",
    "MPI_Win_create_dynamic",
    "MPI_Win_fence",
    "MPI_Win_lock",
    "MPI_Win_unlock",
    "MPI_Win_lock_all",
    "MPI_Win_unlock_all",
    "MPI_Win_flush",
    "MPI_Win_flush_all",
    "MPI_Win_flush_local",
    "MPI_Win_flush_local_all",
    "MPI_Win_sync",
    "MPI_Win_post",
    "MPI_Win_start",
    "MPI_Win_complete",
    "MPI_Win_wait",
    "MPI_Win_test",
    "MPI_Comm_split",
    "MPI_Comm_create",
    "MPI_Alloc_mem",
    "MPI_Barrier",
    "MPI_Bcast",
    "MPI_Reduce",
    "MPI_Allreduce",
    "MPI_Reduce_scatter",
    "MPI_Reduce_scatter_block",
    "MPI_Scan",
    "MPI_Exscan",
    "MPI_Reduce_local",
    "MPI_Ibarrier",
    "MPI_Ibcast",
    "MPI_Ireduce",
    "MPI_Iallreduce",
    "MPI_Ireduce_scatter",
    "MPI_Ireduce_scatter_block",
    "MPI_Iscan",
    "MPI_Iexscan",
    "MPI_Barrier_init",
    "MPI_Bcast_init",
    "MPI_Reduce_init",
    "MPI_Allreduce_init",
    "MPI_Reduce_scatter_init",
    "MPI_Reduce_scatter_block_init",
    "MPI_Scan_init",
    "MPI_Exscan_init",
    "MPI_Alltoall",
    "MPI_Ialltoall",
    "MPI_Alltoall_init",
    "MPI_Alltoallv",
    "MPI_Ialltoallv",
    "MPI_Alltoallv_init",
    "MPI_Alltoallw",
    "MPI_Ialltoallw",
    "MPI_Alltoallw_init",
    "MPI_Gather",
    "MPI_Igather",
    "MPI_Gather_init",
    "MPI_Gatherv",
    "MPI_Igatherv",
    "MPI_Gatherv_init",
    "MPI_Scatter",
    "MPI_Iscatter",
    "MPI_Scatter_init",
    "MPI_Scatterv",
    "MPI_Iscatterv",
    "MPI_Scatterv_init",
    "MPI_Allgather",
    "MPI_Iallgather",
    "MPI_Allgather_init",
    "MPI_Allgatherv",
    "MPI_Iallgatherv",
    "MPI_Allgatherv_init",
    "MPI_Neighbor_allgather",
    "MPI_Ineighbor_allgather",
    "MPI_Neighbor_allgather_init",
    "MPI_Neighbor_allgatherv",
    "MPI_Ineighbor_allgatherv",
    "MPI_Neighbor_allgatherv_init",
    "MPI_Neighbor_alltoall",
    "MPI_Ineighbor_alltoall",
    "MPI_Neighbor_alltoall_init",
    "MPI_Neighbor_alltoallv",
    "MPI_Ineighbor_alltoallv",
    "MPI_Neighbor_alltoallv_init",
    "MPI_Neighbor_alltoallw",
    "MPI_Ineighbor_alltoallw",
    "MPI_Neighbor_alltoallw_init",
    "MPI_Send",
    "MPI_Ssend",
    "MPI_Rsend",
    "MPI_Bsend",
    "MPI_Recv",
    "MPI_Sendrecv",
    "MPI_Sendrecv_replace",
    "MPI_Isend",
    "MPI_Issend",
    "MPI_Irsend",
    "MPI_Ibsend",
    "MPI_Irecv",
    "MPI_Isendrecv",
    "MPI_Isendrecv_replace",
    "MPI_Send_init",
    "MPI_Ssend_init",
    "MPI_Rsend_init",
    "MPI_Bsend_init",
    "MPI_Recv_init",
    "MPI_Probe",
    "MPI_Iprobe",
    "MPI_Mprobe",
    "MPI_Improbe",
    "MPI_Mrecv",
    "MPI_Imrecv",
};
static MPI_Count earlier_counts[LENGTH(counted_names)][2];

static bool is_set(const char *name)
{
    const char *value = getenv(name);
    return value && *value && strcmp(value, "0") != 0;
}

static bool is_loaded(void)
{
    return shmlane_win_served != NULL;
}

bool host_only(void)
{
    return on_host;
}

bool host_is(const char *name)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    return strstr(version, name) != NULL;
}

static enum route expected_route(enum route route)
{
    return on_host ? FORWARDED : route;
}

static bool counting(void)
{
    return is_loaded() && is_set("SHMLANE_REPORT");
}

long scaled(long count)
{
    const char *text = getenv("TEST_SCALE");
    char *end = NULL;
    long scale = text ? strtol(text, &end, 10) : 1;
    CHECK_THAT(scale > 0 && (!text || !*end), "TEST_SCALE=%s is not a positive number", text);
    return count * scale;
}

void test_attach(MPI_Comm world)
{
    MPI_Comm_rank(world, &world_rank);
    MPI_Comm_size(world, &world_size);
    on_host = is_set("TEST_HOST_ONLY");
    CHECK_THAT(is_loaded() || on_host, "shmlane is not loaded, and TEST_HOST_ONLY is not set");
}

void test_init(int *argc, char ***argv, int thread_level)
{
    if (is_set("TEST_THREADS"))
        thread_level = MPI_THREAD_MULTIPLE;
    int provided = thread_level;
    if (thread_level == MPI_THREAD_SINGLE)
        MPI_Init(argc, argv);
    else
        MPI_Init_thread(argc, argv, thread_level, &provided);
    test_attach(MPI_COMM_WORLD);
    CHECK(provided >= thread_level);
}

int test_finalize(void)
{
    current_case = "finalize";
    CHECK_THAT(cases_run > 0, "no case was run");
    CHECK_EQUAL(MPI_Finalize(), MPI_SUCCESS);
    if (world_rank == 0)
        printf("%d cases passed on %d ranks\n", cases_run, world_size);
    return 0;
}

void test_run(const char *name, void (*function)(void))
{
    const char *wanted = getenv("TEST_CASE");
    if (wanted && !strstr(name, wanted))
        return;
    double start = seconds_now();
    current_case = name;
    test_subject("");
    forget_calls();
    function();
    cases_run++;
    if (world_rank == 0 && is_set("TEST_VERBOSE"))
        fprintf(stderr, "%7.3f s  %s\n", seconds_now() - start, name);
}

bool test_left_to_library(const char *name)
{
    const char *wanted = getenv("TEST_CASE");
    return host_only() && !(wanted && strcmp(wanted, name) == 0);
}

void test_run_groups(int argc, char **argv, const struct group *groups, int count)
{
    for (int argument = 1; argument < argc; argument++) {
        int i = 0;
        while (i < count && strcmp(groups[i].name, argv[argument]) != 0)
            i++;
        CHECK_THAT(i < count, "there is no group of cases named %s", argv[argument]);
        groups[i].run();
    }
}

void test_subject(const char *name)
{
    subject = name;
    context[0] = '\0';
}

void test_context(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
}

void test_fail(const char *file, int line, const char *format, ...)
{
    char message[2 * MPI_MAX_ERROR_STRING];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "FAILED on rank %d of %d: %s [%s] [%s]\n  %s:%d: %s\n", world_rank, world_size,
            current_case, subject, context, file, line, message);
    sleep_seconds(0.1); /* the launcher drops output that it has not read when a rank dies */
    _exit(1);
}

void check_equal(const char *file, int line, const char *what, long long actual, long long expected)
{
    if (actual != expected)
        test_fail(file, line, "%s is %lld, not %lld", what, actual, expected);
}

void check_bytes(const char *file, int line, const char *what, const void *actual,
                 const void *expected, size_t bytes)
{
    if (bytes == 0 || memcmp(actual, expected, bytes) == 0)
        return;
    const unsigned char *found = actual, *wanted = expected;
    size_t at = 0;
    while (at + 1 < bytes && found[at] == wanted[at])
        at++;
    test_fail(file, line, "byte %zu of %zu in %s is 0x%02x, not 0x%02x", at, bytes, what, found[at],
              wanted[at]);
}

int class_of(int code)
{
    int class;
    MPI_Error_class(code, &class);
    return class;
}

void check_class(const char *file, int line, const char *what, int code, int expected)
{
    int class = class_of(code), length;
    char found[MPI_MAX_ERROR_STRING], wanted[MPI_MAX_ERROR_STRING];
    if (class == expected)
        return;
    MPI_Error_string(code, found, &length);
    MPI_Error_string(expected, wanted, &length);
    test_fail(file, line, "%s gave class %d (%s), not %d (%s)", what, class, found, expected,
              wanted);
}

void check_message(const char *file, int line, int code, const char *text)
{
    int length;
    char message[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, message, &length);
    if (!strstr(message, text))
        test_fail(file, line, "the error \"%s\" does not mention \"%s\"", message, text);
}

bool window_is_served(MPI_Win win)
{
    int served = 0;
    if (is_loaded())
        CHECK_EQUAL(shmlane_win_served(win, &served, NULL), MPI_SUCCESS);
    return served;
}

bool comm_is_served(MPI_Comm comm)
{
    int served = 0;
    if (is_loaded())
        CHECK_EQUAL(shmlane_comm_served(comm, &served, NULL), MPI_SUCCESS);
    return served;
}

static void check_route(const char *file, int line, int served, const char *reason,
                        enum route route)
{
    if (served != (route == SERVED) || !reason || served != (*reason == '\0'))
        test_fail(file, line, "expected it to be %s, but served = %d and the reason is \"%s\"",
                  route == SERVED ? "served" : "forwarded", served, reason ? reason : "(null)");
}

void check_window(const char *file, int line, MPI_Win win, enum route route)
{
    int served = -1;
    const char *reason = NULL;
    if (!is_loaded())
        return;
    check_class(file, line, "shmlane_win_served", shmlane_win_served(win, &served, &reason), 0);
    check_route(file, line, served, reason, expected_route(route));
}

void check_comm(const char *file, int line, MPI_Comm comm, enum route route)
{
    int served = -1;
    const char *reason = NULL;
    if (!is_loaded())
        return;
    check_class(file, line, "shmlane_comm_served", shmlane_comm_served(comm, &served, &reason), 0);
    check_route(file, line, served, reason, expected_route(route));
}

static void read_counts(const char *name, MPI_Count counts[2])
{
    CHECK_THAT(shmlane_call_counts(name, &counts[SERVED], &counts[FORWARDED]) == MPI_SUCCESS,
               "the report does not know %s", name);
}

void forget_calls(void)
{
    if (!counting())
        return;
    for (int i = 0; i < LENGTH(counted_names); i++)
        read_counts(counted_names[i], earlier_counts[i]);
}

void check_calls(const char *file, int line, const char *name, enum route route)
{
    int i = 0;
    while (strcmp(counted_names[i], name) != 0)
        if (++i == LENGTH(counted_names))
            test_fail(file, line, "the harness does not count %s", name);
    if (!counting())
        return;
    MPI_Count counts[2];
    route = expected_route(route);
    read_counts(name, counts);
    counts[SERVED] -= earlier_counts[i][SERVED];
    counts[FORWARDED] -= earlier_counts[i][FORWARDED];
    if (counts[route] == 0 || counts[!route] != 0)
        test_fail(file, line, "expected %s to be %s, but %lld were served and %lld forwarded", name,
                  route == SERVED ? "served" : "forwarded", (long long)counts[SERVED],
                  (long long)counts[FORWARDED]);
}

void *allocate(size_t bytes)
{
    void *memory = calloc(bytes ? bytes : 1, 1);
    CHECK_THAT(memory, "no memory for %zu bytes", bytes);
    return memory;
}

static unsigned char pattern_byte(size_t at, int seed)
{
    return (unsigned char)(at + 3 * (at >> 8) + 5 * (at >> 16) + 37 * (size_t)seed);
}

void fill_pattern(void *memory, size_t bytes, int seed)
{
    for (size_t at = 0; at < bytes; at++)
        ((unsigned char *)memory)[at] = pattern_byte(at, seed);
}

bool has_pattern(const void *memory, size_t bytes, int seed)
{
    int differences = 0;
    for (size_t at = 0; at < bytes; at++)
        differences |= ((const unsigned char *)memory)[at] ^ pattern_byte(at, seed);
    return differences == 0;
}

bool all_bytes_are(const void *memory, size_t bytes, int value)
{
    const unsigned char *first = memory;
    return bytes == 0 || (*first == value && memcmp(first, first + 1, bytes - 1) == 0);
}

int next_rank(void)
{
    return (world_rank + 1) % world_size;
}

int previous_rank(void)
{
    return (world_rank + world_size - 1) % world_size;
}

MPI_Info info_with(const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

void set_comm_info(MPI_Comm comm, const char *key, const char *value)
{
    MPI_Info info = info_with(key, value);
    CHECK_SUCCESS(MPI_Comm_set_info(comm, info));
    MPI_Info_free(&info);
}

int launcher_rank(void)
{
    const char *text = getenv(getenv("PMI_RANK") ? "PMI_RANK" : "PMIX_RANK");
    CHECK_THAT(text, "the launcher set neither PMI_RANK nor PMIX_RANK");
    return (int)strtol(text, NULL, 10);
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void sleep_seconds(double seconds)
{
    struct timespec left = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

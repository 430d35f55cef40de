/* What every MPI test shares. A test is a plain MPI program, made of named cases:
 *
 *     int main(int argc, char **argv)
 *     {
 *         test_init(&argc, &argv, MPI_THREAD_SINGLE);
 *         RUN(sum_reaches_every_rank);
 *         return test_finalize();
 *     }
 *
 * The first failed check names its rank, case and context, and ends the job.
 *
 *     TEST_HOST_ONLY=1  validate a test on the host: without shmlane, or with
 *                       SHMLANE_DISABLE=all, when everything must be forwarded
 *     TEST_CASE=TEXT    run only the cases whose names contain TEXT
 *     TEST_SCALE=N      multiply the counts of stress tests; 100 gives the full figures
 *     TEST_THREADS=1    ask for MPI_THREAD_MULTIPLE even in a test that does not need it
 *     TEST_VERBOSE=1    print each case and its time */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

extern int world_rank, world_size;

/* test_init is MPI_Init_thread and then test_attach, which a test that starts MPI in its own way
 * calls itself. It fails if shmlane is missing, unless TEST_HOST_ONLY is set. */
void test_init(int *argc, char ***argv, int thread_level);
void test_attach(MPI_Comm world);
/* Finalizes MPI and returns the exit status. */
int test_finalize(void);

/* Runs a case on this rank. RUN_SERVED is for behaviour that shmlane promises and the host lacks,
 * and is left out under TEST_HOST_ONLY unless TEST_CASE is its full name. */
#define RUN(function) test_run(#function, function)
#define RUN_SERVED(function) (test_left_to_library(#function) ? (void)0 : RUN(function))
void test_run(const char *name, void (*function)(void));
bool test_left_to_library(const char *name);

/* Runs the groups of cases that the command line names, so that one job can hold many. */
struct group {
    const char *name;
    void (*run)(void);
};
void test_run_groups(int argc, char **argv, const struct group *groups, int count);

bool host_only(void);
/* For what MPI leaves to the host: whether MPI_Get_library_version has this text. */
bool host_is(const char *name);
long scaled(long count);

/* ---- Checks ---- */

#define CHECK(condition) CHECK_THAT(condition, "%s is false", #condition)
#define CHECK_THAT(condition, ...)                                                                 \
    ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, __VA_ARGS__))
#define CHECK_EQUAL(actual, expected)                                                              \
    check_equal(__FILE__, __LINE__, #actual, (long long)(actual), (long long)(expected))
#define CHECK_BYTES(actual, expected, bytes)                                                       \
    check_bytes(__FILE__, __LINE__, #actual, actual, expected, bytes)
#define CHECK_SUCCESS(code) CHECK_CLASS(code, MPI_SUCCESS)
/* `code` is an MPI error code, of this class or with this text in its MPI_Error_string. */
#define CHECK_CLASS(code, class) check_class(__FILE__, __LINE__, #code, code, class)
#define CHECK_MESSAGE(code, text) check_message(__FILE__, __LINE__, code, text)

int class_of(int code);

/* For the message of a failed check: what the case is working on, and what this thread is doing. */
void test_subject(const char *name);
void test_context(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void test_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void check_equal(const char *file, int line, const char *what, long long actual,
                 long long expected);
void check_bytes(const char *file, int line, const char *what, const void *actual,
                 const void *expected, size_t bytes);
void check_class(const char *file, int line, const char *what, int code, int expected);
void check_message(const char *file, int line, int code, const char *text);

/* ---- Who carried the work ---- */

enum route { SERVED, FORWARDED };

/* A forwarded object must also give a reason. */
#define CHECK_WINDOW(win, route) check_window(__FILE__, __LINE__, win, route)
#define CHECK_COMM(comm, route) check_comm(__FILE__, __LINE__, comm, route)

/* Since the case began, or since forget_calls, this rank made calls of `name` and all of them took
 * the route. Calls are counted only under SHMLANE_REPORT, so without it this checks nothing. */
#define CHECK_CALLS(name, route) check_calls(__FILE__, __LINE__, name, route)
void forget_calls(void);

bool window_is_served(MPI_Win win);
bool comm_is_served(MPI_Comm comm);
void check_window(const char *file, int line, MPI_Win win, enum route route);
void check_comm(const char *file, int line, MPI_Comm comm, enum route route);
void check_calls(const char *file, int line, const char *name, enum route route);

/* ---- Small conveniences ---- */

/* Zeroed memory for free(); never null. */
void *allocate(size_t bytes);
/* Bytes that depend on their position and on the seed, and the check that they are still there. */
void fill_pattern(void *memory, size_t bytes, int seed);
bool has_pattern(const void *memory, size_t bytes, int seed);
bool all_bytes_are(const void *memory, size_t bytes, int value);
int next_rank(void);
int previous_rank(void);
/* An info object with one key, for the caller to free. */
MPI_Info info_with(const char *key, const char *value);
/* Collective. MPI_Comm_set_info with one key. */
void set_comm_info(MPI_Comm comm, const char *key, const char *value);
/* This process's rank according to the launcher, known before MPI_Init. */
int launcher_rank(void);
double seconds_now(void);
void sleep_seconds(double seconds);

#endif

/* usage: releases census|reporting|greeting|late-greeting
 * The last rank plays another release: it starts the host alone and speaks that release's part of
 * the start-up itself. The others must stand aside, and the job must go on. With `reporting` the
 * first rank plays release 1.0 with the report on. */
#include "support/workload.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

enum { RECORD_WORDS = 25, REPORT_WORDS = 1792, GREETING_TAG = 1, RELEASE = 12345 };

static void start_host_alone(void)
{
    Dl_info where;
    int (*init)(int *, char ***);
    CHECK(dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_processor_name"), &where));
    *(void **)&init = dlsym(dlopen(where.dli_fname, RTLD_LAZY | RTLD_NOLOAD), "PMPI_Init");
    CHECK(init && init(NULL, NULL) == MPI_SUCCESS);
    MPI_Comm_rank(WORLD, &world_rank);
    MPI_Comm_size(WORLD, &world_size);
}

static MPI_Comm everyone;
static bool reports;

static void take_part_in_census(bool greets)
{
    uint64_t own[RECORD_WORDS] = {RELEASE}, *all = allocate(world_size * sizeof own);
    MPI_Request request;
    ((unsigned char *)own)[sizeof *own] = reports;
    ((unsigned char *)own)[sizeof own - 1] = greets;
    MPI_Iallgather(own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, everyone, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(all[(size_t)((world_rank + 1) % world_size) * RECORD_WORDS] != RELEASE);
    free(all);
}

/* Returns whether some rank has started the census. */
static bool greet(void)
{
    int64_t answers[] = {RELEASE, -RELEASE, false};
    MPI_Request request;
    for (int distance = 1; distance < world_size; distance *= 2)
        MPI_Sendrecv(NULL, 0, MPI_BYTE, (world_rank + distance) % world_size, GREETING_TAG, NULL, 0,
                     MPI_BYTE, (world_rank - distance + world_size) % world_size, GREETING_TAG,
                     everyone, MPI_STATUS_IGNORE);
    MPI_Iallreduce(MPI_IN_PLACE, answers, LENGTH(answers), MPI_INT64_T, MPI_MAX, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(answers[0] != -answers[1]);
    return answers[2];
}

static void play_another_release(const char *mode)
{
    MPI_Request request;
    start_host_alone();
    MPI_Comm_idup(WORLD, &everyone, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (const double until = seconds_now() + 4.5;
         strcmp(mode, "late-greeting") == 0 && seconds_now() < until; sleep_seconds(0.01))
        MPI_Iprobe(0, 0, WORLD, &(int){0}, MPI_STATUS_IGNORE);
    if (strcmp(mode, "census") == 0 || greet())
        take_part_in_census(strcmp(mode, "census") != 0);
}

/* As the root, it needs a contribution from every other rank. */
static void sum_the_report_of_release_1_0(void)
{
    static uint64_t own[REPORT_WORDS], sums[REPORT_WORDS];
    MPI_Request request;
    own[REPORT_WORDS - 1] = 7;
    MPI_Ireduce(own, sums, REPORT_WORDS, MPI_UINT64_T, MPI_SUM, 0, everyone, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sums[REPORT_WORDS - 1] == 7);
}

int main(int argc, char **argv)
{
    const char *size = getenv("PMI_SIZE");
    int sum = 1;
    CHECK(argc == 2 && size);
    reports = strcmp(argv[1], "reporting") == 0;
    const bool plays = launcher_rank() == (reports ? 0 : strtol(size, NULL, 10) - 1);
    if (plays) {
        play_another_release(reports ? "census" : argv[1]);
    } else {
        MPI_Init(&argc, &argv);
        MPI_Comm_size(WORLD, &world_size);
    }
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQUAL(sum, world_size);
    if (plays && reports)
        sum_the_report_of_release_1_0();
    if (plays)
        MPI_Comm_free(&everyone);
    return MPI_Finalize();
}

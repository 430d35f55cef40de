/* usage: releases census|greeting|late-greeting
 * The last rank plays another release: it starts the host alone and speaks that release's part of
 * the start-up itself. The others must stand aside, and the job must go on. */
#include "support/workload.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

enum { RECORD_WORDS = 25, GREETING_TAG = 1, RELEASE = 12345 };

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

static void take_part_in_census(MPI_Comm everyone, bool greets)
{
    uint64_t own[RECORD_WORDS] = {RELEASE}, *all = allocate(world_size * sizeof own);
    MPI_Request request;
    ((unsigned char *)own)[sizeof own - 1] = greets;
    MPI_Iallgather(own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, everyone, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(all[0] != RELEASE);
    free(all);
}

/* Returns whether some rank has started the census. */
static bool greet(MPI_Comm everyone)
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
    MPI_Comm everyone;
    MPI_Request request;
    start_host_alone();
    MPI_Comm_idup(WORLD, &everyone, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (const double until = seconds_now() + 4.5;
         strcmp(mode, "late-greeting") == 0 && seconds_now() < until; sleep_seconds(0.01))
        MPI_Iprobe(0, 0, WORLD, &(int){0}, MPI_STATUS_IGNORE);
    if (strcmp(mode, "census") == 0 || greet(everyone))
        take_part_in_census(everyone, strcmp(mode, "census") != 0);
    MPI_Comm_free(&everyone);
}

int main(int argc, char **argv)
{
    const char *size = getenv("PMI_SIZE");
    int sum = 1;
    CHECK(argc == 2 && size);
    if (launcher_rank() == strtol(size, NULL, 10) - 1) {
        play_another_release(argv[1]);
    } else {
        MPI_Init(&argc, &argv);
        MPI_Comm_size(WORLD, &world_size);
    }
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQUAL(sum, world_size);
    return MPI_Finalize();
}

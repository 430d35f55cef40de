#include "pmpi/core/mistakes.h"

#include "pmpi/core/settings.h"

#include <stdio.h>
#include <stdlib.h>

enum { PATIENT_SECONDS = 10 };

/* Any rank may be the absent one, and thousands must not all speak. Mistakes hit a program of an
 * MPMD job, or a node, so a few speakers that are spread out will include one that is there. */
static bool is_speaker(int rank, int ranks)
{
    return (rank & (rank - 1)) == 0 || rank == ranks - 1;
}

void warn_if_ranks_are_absent(int rank, int ranks)
{
    static uint64_t due;
    if (due == 0)
        due = nanoseconds() + PATIENT_SECONDS * (uint64_t)1000000000;
    if (!is_speaker(rank, ranks) || nanoseconds() < due)
        return;
    due = UINT64_MAX;
    fprintf(
        stderr,
        "shmlane: rank %d has waited %d s in MPI_Init for the other ranks, and goes on waiting. "
        "Most likely one of them has not loaded libshmlane, and then the job will hang. Every "
        "program of the job needs the launcher or LD_PRELOAD, and every node needs the library "
        "at the same path.\n",
        rank, PATIENT_SECONDS);
}

void warn_if_started_apart(int ranks)
{
    /* The innermost launcher comes first, since mpiexec may itself start its daemons with srun. */
    static const struct {
        const char *name, *size, *rank;
    } launchers[] = {{"Open MPI's mpiexec", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
                     {"MPICH's mpiexec or srun", "PMI_SIZE", "PMI_RANK"},
                     {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID"}};
    /* A site may preload us under every program, and some are meant to run side by side. */
    if (ranks > 1 || !(getenv(LAUNCHER_MARK) || settings.report))
        return;
    for (size_t i = 0; i < LENGTH(launchers); i++) {
        const char *size = getenv(launchers[i].size), *rank = getenv(launchers[i].rank);
        if (!size)
            continue;
        if (strtol(size, NULL, 10) > 1 && (!rank || strcmp(rank, "0") == 0))
            fprintf(
                stderr,
                "shmlane: %s started %s processes, but each is a job of one rank, since the "
                "program's MPI does not work with that launcher. Use the mpiexec of the MPI that "
                "`shmlane info PROGRAM` names, or the right --mpi option of srun.\n",
                launchers[i].name, size);
        return;
    }
}

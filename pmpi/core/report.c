#include "pmpi/core/report.h"

#include "pmpi/core/host_wait.h"
#include "pmpi/core/report_forms.h"
#include "pmpi/core/settings.h"
#include "shm/node.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

static char path[2 * PATH_MAX];

void report_start(void)
{
    char directory[PATH_MAX];
    MPI_Comm parent;
    if (!settings.report)
        return;
    tally_start(!node.oversubscribed && node.size == world.size);
    host.Comm_get_parent(&parent);
    if (!*settings.report_file || parent != MPI_COMM_NULL) /* the file is the parent job's */
        return;
    if (*settings.report_file != '/' && getcwd(directory, sizeof directory))
        snprintf(path, sizeof path, "%s/%s", directory, settings.report_file);
    else
        snprintf(path, sizeof path, "%s", settings.report_file);
}

static bool write_file(const struct report *report)
{
    FILE *file = fopen(path, "we");
    if (file)
        report_write_json(file, report);
    if (file && !(ferror(file) | fclose(file)))
        return true;
    fprintf(stderr, "shmlane: SHMLANE_REPORT: cannot write %s: %s\n", path, strerror(errno));
    return false;
}

static bool sum_over_ranks(const void *own, void *sums, size_t bytes, MPI_Datatype type)
{
    static_assert(sizeof(double) == sizeof(uint64_t), "either is the type");
    MPI_Request request = MPI_REQUEST_NULL;
    return host_finish(host.Ireduce(own, sums, (int)(bytes / sizeof(uint64_t)), type, MPI_SUM, 0,
                                    world.everyone, &request),
                       &request) == MPI_SUCCESS;
}

void report_finish(const char *detail)
{
    static struct totals own, sums;
    tally_total(&own);
    own.counts.crowded_ranks = node.oversubscribed;
    if (!sum_over_ranks(&own.counts, &sums.counts, sizeof own.counts, MPI_UINT64_T) ||
        !sum_over_ranks(&own.seconds, &sums.seconds, sizeof own.seconds, MPI_DOUBLE))
        return;
    if (detail)
        fprintf(stderr, "shmlane: rank %d cannot share memory: %s\n", world.rank, detail);
    const struct report report = {&sums, world.size, world.inactive,
                                  world.apart_in_user_namespaces};
    if (world.rank == 0 && (!*path || !write_file(&report)))
        report_write_text(stderr, &report);
}

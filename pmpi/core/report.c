#include "pmpi/core/report.h"

#include "pmpi/core/host_wait.h"
#include "pmpi/core/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define REPORT_VERSION 1

enum { ACCELERATED, FORWARDED };

struct counts {
    uint64_t calls[REASON_COUNT], bytes[2], time[2];
};
enum { NUMBERS_PER_CALL = REASON_COUNT + 4 };
static_assert(sizeof(struct counts) == NUMBERS_PER_CALL * sizeof(uint64_t), "summed as one array");
static struct counts counts[CALL_COUNT];
static char path[2 * PATH_MAX];

THREAD_LOCAL enum reason reason_of_this_call;

struct tally tally_begin(void)
{
    const struct tally tally = {nanoseconds(), reason_of_this_call};
    reason_of_this_call = SERVED;
    return tally;
}

void tally_end(struct tally tally, enum call_name name, size_t bytes)
{
    struct counts *call = &counts[name];
    const uint64_t time = nanoseconds() - tally.began;
    const enum reason reason = reason_of_this_call;
    reason_of_this_call = tally.outer;
    __atomic_fetch_add(&call->calls[reason], 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&call->bytes[reason != SERVED], bytes, __ATOMIC_RELAXED);
    __atomic_fetch_add(&call->time[reason != SERVED], time, __ATOMIC_RELAXED);
}

static uint64_t forwarded(const struct counts *call)
{
    uint64_t sum = 0;
    for (int reason = SERVED + 1; reason < REASON_COUNT; reason++)
        sum += __atomic_load_n(&call->calls[reason], __ATOMIC_RELAXED);
    return sum;
}

void report_counts(enum call_name name, uint64_t *served, uint64_t *forwarded_calls)
{
    *served = __atomic_load_n(counts[name].calls, __ATOMIC_RELAXED);
    *forwarded_calls = forwarded(&counts[name]);
}

static bool occurred(const struct counts *sums, int reason)
{
    for (int call = 0; call < CALL_COUNT; call++)
        if (sums[call].calls[reason] > 0)
            return true;
    return false;
}

/* Whole numbers only, since the program's locale may write a decimal comma. */
#define SECONDS "%" PRIu64 ".%06" PRIu64
#define SECONDS_OF(time) (time) / 1000000000, (time) / 1000 % 1000000

static void write_calls(FILE *file, const struct counts *call)
{
    fprintf(file, "\"accelerated\": %" PRIu64 ", \"forwarded\": %" PRIu64 ", \"reasons\": {",
            call->calls[SERVED], forwarded(call));
    for (int reason = SERVED + 1, written = 0; reason < REASON_COUNT; reason++)
        if (call->calls[reason] > 0)
            fprintf(file, "%s\"%s\": %" PRIu64, written++ ? ", " : "", reason_text(reason),
                    call->calls[reason]);
    fputc('}', file);
}

static void write_bytes(FILE *file, const struct counts *call)
{
    fprintf(file, "\"accelerated\": %" PRIu64 ", \"forwarded\": %" PRIu64, call->bytes[ACCELERATED],
            call->bytes[FORWARDED]);
}

static void write_seconds(FILE *file, const struct counts *call)
{
    fprintf(file, "\"accelerated\": " SECONDS ", \"forwarded\": " SECONDS,
            SECONDS_OF(call->time[ACCELERATED]), SECONDS_OF(call->time[FORWARDED]));
}

/* An object with a member for each call that was made. */
static void write_section(FILE *file, const char *key, const struct counts *sums,
                          void (*write_members)(FILE *, const struct counts *))
{
    fprintf(file, "  \"%s\": {", key);
    for (int name = 0, written = 0; name < CALL_COUNT; name++) {
        if (sums[name].calls[SERVED] + forwarded(&sums[name]) == 0)
            continue;
        fprintf(file, "%s\n    \"%s\": {", written++ ? "," : "", call_text(name));
        write_members(file, &sums[name]);
        fputc('}', file);
    }
    fputs("\n  },\n", file);
}

static void write_json(FILE *file, const struct counts *sums)
{
    fprintf(file, "{\n  \"version\": %d,\n  \"shmlane\": \"%s\",\n  \"ranks\": %d,\n",
            REPORT_VERSION, SHMLANE_VERSION, world.size);
    write_section(file, "calls", sums, write_calls);
    write_section(file, "bytes", sums, write_bytes);
    write_section(file, "seconds", sums, write_seconds);
    fputs("  \"advice\": {", file);
    for (int reason = SERVED + 1, written = 0; reason < REASON_COUNT; reason++)
        if (occurred(sums, reason))
            fprintf(file, "%s\n    \"%s\": \"%s\"", written++ ? "," : "", reason_text(reason),
                    reason_advice(reason));
    fputs("\n  }\n}\n", file);
}

static void write_table(FILE *file, const struct counts *sums)
{
    fprintf(file, "shmlane %s: calls summed over %d ranks\n%-30s %12s %14s %12s %12s %14s %12s\n",
            SHMLANE_VERSION, world.size, "", "accelerated", "bytes", "seconds", "forwarded",
            "bytes", "seconds");
    for (int name = 0; name < CALL_COUNT; name++) {
        const struct counts *call = &sums[name];
        if (call->calls[SERVED] + forwarded(call) > 0)
            fprintf(file,
                    "%-30s %12" PRIu64 " %14" PRIu64 " %12.6f %12" PRIu64 " %14" PRIu64 " %12.6f\n",
                    call_text(name), call->calls[SERVED], call->bytes[ACCELERATED],
                    1e-9 * (double)call->time[ACCELERATED], forwarded(call), call->bytes[FORWARDED],
                    1e-9 * (double)call->time[FORWARDED]);
    }
    for (int reason = SERVED + 1; reason < REASON_COUNT; reason++) {
        if (!occurred(sums, reason))
            continue;
        fprintf(file, "Forwarded because %s:\n", reason_text(reason));
        for (int name = 0; name < CALL_COUNT; name++)
            if (sums[name].calls[reason] > 0)
                fprintf(file, "  %-28s %12" PRIu64 "\n", call_text(name), sums[name].calls[reason]);
        fprintf(file, "  What to do: %s.\n", reason_advice(reason));
    }
}

void report_start(void)
{
    char directory[PATH_MAX];
    MPI_Comm parent;
    host.Comm_get_parent(&parent);
    if (!*settings.report_file || parent != MPI_COMM_NULL) /* the file is the parent job's */
        return;
    if (*settings.report_file != '/' && getcwd(directory, sizeof directory))
        snprintf(path, sizeof path, "%s/%s", directory, settings.report_file);
    else
        snprintf(path, sizeof path, "%s", settings.report_file);
}

static bool write_file(const struct counts *sums)
{
    FILE *file = fopen(path, "we");
    if (file)
        write_json(file, sums);
    if (file && !(ferror(file) | fclose(file)))
        return true;
    fprintf(stderr, "shmlane: SHMLANE_REPORT: cannot write %s: %s\n", path, strerror(errno));
    return false;
}

void report_finish(const char *detail)
{
    static struct counts sums[CALL_COUNT];
    MPI_Request request = MPI_REQUEST_NULL;
    if (host_finish(host.Ireduce(counts, sums, CALL_COUNT * NUMBERS_PER_CALL, MPI_UINT64_T, MPI_SUM,
                                 0, world.everyone, &request),
                    &request) != MPI_SUCCESS)
        return;
    if (detail)
        fprintf(stderr, "shmlane: rank %d cannot share memory: %s\n", world.rank, detail);
    if (world.rank == 0 && (!*path || !write_file(sums)))
        write_table(stderr, sums);
}

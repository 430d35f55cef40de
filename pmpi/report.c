#include "pmpi/report.h"

#include "pmpi/errors.h"
#include "pmpi/world.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define REPORT_VERSION 1

static const struct {
    const char *text, *advice; /* neither may need escaping in JSON */
} reasons[REASON_COUNT] = {
    [SERVED] = {"", ""},
    [REASON_NOT_RUNNING] = {"made outside MPI_Init and MPI_Finalize, as with sessions",
                            "use MPI_Init or MPI_Init_thread"},
    [REASON_DISABLED] = {"disabled by SHMLANE_DISABLE", "unset it on every rank"},
    [REASON_GPU] = {"the host may be handed GPU pointers",
                    "set SHMLANE_HOST_BUFFERS=1 if all buffers are in host memory"},
    [REASON_OLD_HOST] = {"the host lacks calls of MPI 4", "use MPICH 4 or later"},
    [REASON_VERSIONS] = {"ranks have loaded different releases of shmlane",
                         "install the same release on every node"},
    [REASON_NO_SHARING] = {"ranks cannot share memory",
                           "allow memfd_create, mount /proc, and raise ulimit -f and -v"},
    [REASON_NO_ROOM] = {"a rank had no room in its shared segment", "raise ulimit -f and -v"},
    [REASON_INTERCOMM] = {"the communicator is an intercommunicator",
                          "merge it with MPI_Intercomm_merge"},
    [REASON_FOREIGN] = {"the communicator has processes from outside MPI_COMM_WORLD",
                        "start all processes with one mpiexec"},
    [REASON_SPANS_NODES] = {"the communicator spans nodes",
                            "split it with MPI_COMM_TYPE_SHARED where the work allows"},
    [REASON_ONE_PER_NODE] = {"each node has only one rank of the communicator",
                             "nothing: there is no work within a node"},
    [REASON_TOO_MANY] = {"too many communicators span nodes", "free those that are not in use"},
    [REASON_ORDER] = {"the operation does not commute and the communicator spans nodes",
                      "declare it commutative if it is"},
    [REASON_NOT_SET_UP] = {"the communicator has not had a blocking collective yet",
                           "call MPI_Barrier once after MPI_Comm_idup"},
    [REASON_TOO_LONG] = {"ranks times bytes is over 4 MiB for a nonblocking collective",
                         "use the blocking call, or shorter messages"},
    [REASON_LARGE_UNIT] =
        {"one element of the type is over 16 KiB, on over 8 ranks or across nodes",
         "reduce more elements of a smaller type"},
    [REASON_LONG_VECTOR] =
        {"a user-defined op must see a vector of over 16 KiB whole, on over 8 ranks or across "
         "nodes",
         "set shmlane_extensions on the communicator if the op works on any part of it"},
    [REASON_NO_HEAP] = {"a rank had no heap for a user-defined op's operands", "raise ulimit -v"},
    [REASON_THREAD_SPLIT] = {"the host gives each thread a channel that others must not drive",
                             "unset I_MPI_THREAD_SPLIT"},
    [REASON_HOST_EXTENSION] = {"the communicator is made of threads or has a stream",
                               "nothing: only the host can drive it"},
    [REASON_OPERATION] = {"shmlane has no kernel for the operation on that type",
                          "use a standard pair of type and operation"},
    [REASON_USER_OP] = {"the work is the program's own function", "nothing: there is none to save"},
    [REASON_ARGUMENT] = {"an argument is not valid", "see the host's error"},
    [REASON_NO_ACCESS] = {"the kernel refuses cross-process access (process_vm_readv)",
                          "use MPI_Alloc_mem or MPI_Win_allocate; or set kernel.yama.ptrace_scope "
                          "to 0, allow process_vm_readv and process_vm_writev, and stay dumpable"},
    [REASON_HOST_MEMORY] = {"the memory is the host's", "see the reason for MPI_Alloc_mem"},
    [REASON_BEING_FREED] =
        {"the first blocking collective on the communicator is in a delete callback",
         "make one before MPI_Comm_free"},
    [REASON_CONSTRUCTOR] =
        {"the host makes such communicators",
         "with a core for each rank that takes microseconds; with fewer, make few of them"},
};

enum { ACCELERATED, FORWARDED };

struct counts {
    uint64_t calls[REASON_COUNT], bytes[2], time[2];
};
enum { NUMBERS_PER_CALL = REASON_COUNT + 4 };
static_assert(sizeof(struct counts) == NUMBERS_PER_CALL * sizeof(uint64_t), "summed as one array");
static struct counts counts[CALL_COUNT];
static char path[2 * PATH_MAX];

const char *call_text(enum call_name name)
{
#define CALL_TEXT(name) "MPI_" #name,
    static const char *const texts[] = {COUNTED_CALLS(CALL_TEXT)};
    return texts[name];
}

const char *reason_text(enum reason reason)
{
    return reasons[reason].text;
}

void tally_add(struct tally tally, enum reason reason, size_t bytes)
{
    struct counts *call = &counts[tally.name];
    const uint64_t time = tally.began ? nanoseconds() - tally.began : 0;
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

int shmlane_call_counts(const char *name, MPI_Count *accelerated, MPI_Count *forwarded_calls)
{
    if (!name || !accelerated || !forwarded_calls)
        return error_on_comm(MPI_COMM_SELF, MPI_ERR_ARG, "shmlane_call_counts: %s is null",
                             !name          ? "name"
                             : !accelerated ? "accelerated"
                                            : "forwarded");
    for (int call = 0; call < CALL_COUNT; call++) {
        const size_t length = strlen(call_text(call));
        if (strncmp(name, call_text(call), length) == 0 &&
            (!name[length] || strcmp(name + length, "_c") == 0)) {
            *accelerated = (MPI_Count)__atomic_load_n(counts[call].calls, __ATOMIC_RELAXED);
            *forwarded_calls = (MPI_Count)forwarded(&counts[call]);
            return MPI_SUCCESS;
        }
    }
    return error_on_comm(MPI_COMM_SELF, MPI_ERR_ARG,
                         "shmlane_call_counts: name '%s' is not a counted call", name);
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
            fprintf(file, "%s\"%s\": %" PRIu64, written++ ? ", " : "", reasons[reason].text,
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
            fprintf(file, "%s\n    \"%s\": \"%s\"", written++ ? "," : "", reasons[reason].text,
                    reasons[reason].advice);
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
        fprintf(file, "Forwarded because %s:\n", reasons[reason].text);
        for (int name = 0; name < CALL_COUNT; name++)
            if (sums[name].calls[reason] > 0)
                fprintf(file, "  %-28s %12" PRIu64 "\n", call_text(name), sums[name].calls[reason]);
        fprintf(file, "  What to do: %s.\n", reasons[reason].advice);
    }
}

void report_start(void)
{
    char directory[PATH_MAX];
    MPI_Comm parent;
    host()->Comm_get_parent(&parent);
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
    if (world_finish(host()->Ireduce(counts, sums, CALL_COUNT * NUMBERS_PER_CALL, MPI_UINT64_T,
                                     MPI_SUM, 0, world.everyone, &request),
                     &request) != MPI_SUCCESS)
        return;
    if (detail)
        fprintf(stderr, "shmlane: rank %d cannot share memory: %s\n", world.rank, detail);
    if (world.rank == 0 && (!*path || !write_file(sums)))
        write_table(stderr, sums);
}

/* SHMLANE_REPORT: what was served, what was forwarded and why. Off, it costs a test of one flag. */
#ifndef PMPI_REPORT_H
#define PMPI_REPORT_H

#include "pmpi/host.h"
#include "pmpi/settings.h"

// clang-format off
#define COUNTED_TRIO(X, name, nonblocking) X(name) X(nonblocking) X(name##_init)
#define COUNTED_CALLS(X) \
    COUNTED_TRIO(X, Barrier, Ibarrier) COUNTED_TRIO(X, Bcast, Ibcast) \
    COUNTED_TRIO(X, Reduce, Ireduce) COUNTED_TRIO(X, Allreduce, Iallreduce) \
    COUNTED_TRIO(X, Reduce_scatter, Ireduce_scatter) \
    COUNTED_TRIO(X, Reduce_scatter_block, Ireduce_scatter_block) \
    COUNTED_TRIO(X, Scan, Iscan) COUNTED_TRIO(X, Exscan, Iexscan) \
    X(Allgather) X(Allgatherv) X(Reduce_local) X(Comm_split) X(Comm_create) \
    X(Alloc_mem) X(Free_mem) \
    X(Win_allocate) X(Win_allocate_shared) X(Win_create) X(Win_create_dynamic) X(Win_free) \
    X(Win_attach) X(Win_detach) X(Win_shared_query) \
    X(Put) X(Rput) X(Get) X(Rget) X(Accumulate) X(Raccumulate) X(Get_accumulate) \
    X(Rget_accumulate) X(Fetch_and_op) X(Compare_and_swap) \
    X(Win_fence) X(Win_lock) X(Win_unlock) X(Win_lock_all) X(Win_unlock_all) X(Win_sync) \
    X(Win_flush) X(Win_flush_all) X(Win_flush_local) X(Win_flush_local_all) \
    X(Win_post) X(Win_start) X(Win_complete) X(Win_wait) X(Win_test)
// clang-format on

#define CALL_NAME(name) CALL_##name,
enum call_name { COUNTED_CALLS(CALL_NAME) CALL_COUNT };
const char *call_text(enum call_name name);

/* Why a call went to the host. */
enum reason {
    SERVED,
    REASON_NOT_RUNNING,
    REASON_DISABLED,
    REASON_GPU,
    REASON_THREAD_SPLIT,
    REASON_OLD_HOST,
    REASON_VERSIONS,
    REASON_NO_SHARING,
    REASON_NO_ROOM,
    REASON_INTERCOMM,
    REASON_FOREIGN,
    REASON_HOST_EXTENSION,
    REASON_SPANS_NODES,
    REASON_ONE_PER_NODE,
    REASON_TOO_MANY,
    REASON_ORDER,
    REASON_NOT_SET_UP,
    REASON_BEING_FREED,
    REASON_TOO_LONG,
    REASON_LARGE_UNIT,
    REASON_LONG_VECTOR,
    REASON_NO_HEAP,
    REASON_OPERATION,
    REASON_USER_OP,
    REASON_ARGUMENT,
    REASON_NO_ACCESS,
    REASON_HOST_MEMORY,
    REASON_CONSTRUCTOR,
    REASON_COUNT
};
const char *reason_text(enum reason reason);

struct tally {
    enum call_name name;
    uint64_t began;
};

static inline struct tally tally_begin(enum call_name name)
{
    return (struct tally){name, unlikely(settings.report) ? nanoseconds() : 0};
}

void tally_add(struct tally tally, enum reason reason, size_t bytes);

/* Returns `result`, so that a wrapper can end with it. */
static inline int tally_end(struct tally tally, enum reason reason, size_t bytes, int result)
{
    if (unlikely(settings.report))
        tally_add(tally, reason, bytes);
    return result;
}

/* Fixes the file's place, before the program can change directory. */
void report_start(void);
/* Collective over the world. `detail` adds to REASON_NO_SHARING, or is NULL. */
void report_finish(const char *detail);

#endif

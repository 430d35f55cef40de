#ifndef PMPI_CORE_REASON_H
#define PMPI_CORE_REASON_H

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
    REASON_NO_CHANNELS,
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
    REASON_HOST_MESSAGE,
    REASON_CONSTRUCTOR,
    REASON_ALGORITHM,
    REASON_TWO_PER_NODE,
    REASON_COUNT
};

/* The report uses the text as a key, so a released one never changes. */
const char *reason_text(enum reason reason);
const char *reason_advice(enum reason reason);

#endif

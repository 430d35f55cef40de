#include "pmpi/core/errors.h"

#include "pmpi/abi/fallbacks.h"
#include "pmpi/abi/quirks.h"
#include "pmpi/core/world.h"
#include "shm/wait.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* The host's codes cannot be freed, so each class has a few, used in turn: a code's message lasts
 * until that many more errors of its class. */
enum { CODES_PER_CLASS = 8 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct messages {
    unsigned sequence;
    struct message {
        int code;
        char text[MPI_MAX_ERROR_STRING];
    } kept[CODES_PER_CLASS];
} * messages[ERROR_CLASSES];

static int code_for(int class, const char *text)
{
    pthread_mutex_lock(&mutex);
    if (!messages[class])
        messages[class] = calloc(1, sizeof(struct messages));
    struct message *message =
        messages[class] ? &messages[class]->kept[messages[class]->sequence++ % CODES_PER_CLASS]
                        : NULL;
    int code = message ? message->code : class, found_class;
    pthread_mutex_unlock(&mutex);
    if (!message)
        return class;

    if (code == 0 && (host.Add_error_code(class, &code) != MPI_SUCCESS ||
                      host.Error_class(code, &found_class) != MPI_SUCCESS || found_class != class))
        return class;
    host.Add_error_string(code, text);
    pthread_mutex_lock(&mutex);
    message->code = code;
    snprintf(message->text, sizeof message->text, "%s", text);
    pthread_mutex_unlock(&mutex);
    return code;
}

int wrap_MPI_Error_string(int code, char *text, int *length)
{
    bool found = false;
    if (!quirks.forgets_error_strings)
        return forward_MPI_Error_string(code, text, length);
    pthread_mutex_lock(&mutex);
    for (int class = 0; code != MPI_SUCCESS && text && length && class < ERROR_CLASSES; class ++) {
        for (size_t i = 0; messages[class] && !found && i < CODES_PER_CLASS; i++) {
            found = messages[class]->kept[i].code == code;
            if (found)
                *length = snprintf(text, MPI_MAX_ERROR_STRING, "%s", messages[class]->kept[i].text);
        }
    }
    pthread_mutex_unlock(&mutex);
    return found ? MPI_SUCCESS : forward_MPI_Error_string(code, text, length);
}

static int raise_error(enum handle_kind kind, any_handle object, int class, const char *format,
                       va_list arguments)
{
    char text[MPI_MAX_ERROR_STRING];
    const int prefix = snprintf(text, sizeof text, "shmlane: ");
    vsnprintf(text + prefix, sizeof text - (size_t)prefix, format, arguments);

    MPI_Errhandler handler = MPI_ERRORS_ARE_FATAL;
    if (kind == HANDLE_WIN)
        host.Win_get_errhandler(object, &handler);
    else
        host.Comm_get_errhandler(object, &handler);
    const bool is_fatal = handler == MPI_ERRORS_ARE_FATAL || handler == ERRORS_ABORT;
    if (!handle_is_builtin(handler))
        host.Errhandler_free(&handler);
    if (is_fatal)
        fprintf(stderr, "%s (on rank %d)\n", text, world.rank);
    const int code = is_fatal ? class : code_for(class, text);
    if (kind == HANDLE_WIN)
        host.Win_call_errhandler(object, code);
    else
        host.Comm_call_errhandler(object, code);
    return code;
}

/* MPI 4 gives errors without an object to MPI_COMM_SELF, and older programs expect them on
 * MPI_COMM_WORLD. As in recent hosts, the first takes them once it has been given a handler. */
static MPI_Comm home_of_local_errors(void)
{
    MPI_Errhandler handler = MPI_ERRORS_ARE_FATAL;
    host.Comm_get_errhandler(MPI_COMM_SELF, &handler);
    const MPI_Comm home = handler == MPI_ERRORS_ARE_FATAL ? MPI_COMM_WORLD : MPI_COMM_SELF;
    if (!handle_is_builtin(handler))
        host.Errhandler_free(&handler);
    return home;
}

int error_on_comm(MPI_Comm comm, int class, const char *format, ...)
{
    if (!host_is_open()) /* a function of shmlane.h may be the first call */
        return fallback_unsupported("shmlane.h");
    va_list arguments;
    va_start(arguments, format);
    const int code =
        raise_error(HANDLE_COMM, handle_is(comm, HANDLE_COMM) ? comm : home_of_local_errors(),
                    class, format, arguments);
    va_end(arguments);
    return code;
}

int error_on_window(MPI_Win win, int class, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int code = raise_error(HANDLE_WIN, win, class, format, arguments);
    va_end(arguments);
    return code;
}

static const struct {
    int class;
    const char *text;
} faults[FAULT_COUNT] = {
    [FAULT_UNREACHABLE] = {MPI_ERR_OTHER,
                           "the kernel refused access to the target's memory: it "
                           "was unmapped, or the target has died or shut out tracing"},
    [FAULT_NO_MEMORY] = {MPI_ERR_NO_MEM, "the memory is more than the machine, the cgroup or the "
                                         "file size limit (ulimit -f) allows"},
    [FAULT_NO_ROOM] = {MPI_ERR_NO_MEM, "out of memory"},
    [FAULT_ARGUMENT] = {MPI_ERR_ARG, "another rank passed an argument that is not valid"},
    [FAULT_LENGTHS] = {MPI_ERR_TRUNCATE,
                       "ranks disagree on the length; SHMLANE_CHECK=1 tells which"},
    [FAULT_RANGE] = {MPI_ERR_RMA_RANGE, "the access reaches outside the target's window"},
    [FAULT_NO_EPOCH] = {MPI_ERR_RMA_SYNC, "no access epoch is open for the target"},
    [FAULT_IN_EPOCH] = {MPI_ERR_RMA_SYNC, "another epoch is still open on the window"},
    [FAULT_NOT_LOCKED] = {MPI_ERR_RMA_SYNC, "no passive-target epoch of that kind is open"},
    [FAULT_NOT_STARTED] = {MPI_ERR_RMA_SYNC, "there was no MPI_Win_start"},
    [FAULT_NOT_POSTED] = {MPI_ERR_RMA_SYNC, "there was no MPI_Win_post"},
};

/* Returns the fault's class. */
static int describe_fault(enum fault fault, char text[MPI_MAX_ERROR_STRING])
{
    if (fault == FAULT_PEER_DIED) {
        snprintf(text, MPI_MAX_ERROR_STRING, "rank %d of MPI_COMM_WORLD has died",
                 waiting_dead_rank());
        return quirks.lacks_class_of_death ? MPI_ERR_OTHER : ERR_PROC_ABORTED;
    }
    if (fault)
        snprintf(text, MPI_MAX_ERROR_STRING, "%s", faults[fault].text);
    return faults[fault].class;
}

void die_without_memory(MPI_Comm comm)
{
    error_on_comm(comm, MPI_ERR_NO_MEM, "out of memory in a step that other ranks are waiting for");
    abort();
}

int fault_on_comm(MPI_Comm comm, const char *call, enum fault fault)
{
    char text[MPI_MAX_ERROR_STRING];
    const int class = describe_fault(fault, text);
    return fault ? error_on_comm(comm, class, "%s: %s", call, text) : MPI_SUCCESS;
}

int fault_on_window(MPI_Win win, const char *call, enum fault fault)
{
    char text[MPI_MAX_ERROR_STRING];
    const int class = describe_fault(fault, text);
    return fault ? error_on_window(win, class, "%s: %s", call, text) : MPI_SUCCESS;
}

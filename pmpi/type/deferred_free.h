/* A program may free a type or an op while an operation that uses it is pending, and the host would
 * reuse the handle at once. So the free is put off until that operation has ended. */
#ifndef PMPI_TYPE_DEFERRED_FREE_H
#define PMPI_TYPE_DEFERRED_FREE_H

#include "pmpi/abi/host.h"

static inline bool can_be_freed(any_handle handle)
{
    return handle != NO_HANDLE && !handle_is_builtin(handle);
}

/* These two bracket a use of a type or an op. The first returns false without memory. */
bool deferred_free_begin(any_handle handle);
void deferred_free_end(any_handle handle);
/* Returns true if the handle is in use. It is then freed when its last use ends. */
bool deferred_free(any_handle handle, enum handle_kind kind);

#endif

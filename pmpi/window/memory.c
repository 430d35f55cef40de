/* The calls for the memory that programs put in their own windows. */
#include "pmpi/core/info.h"
#include "pmpi/window/window.h"
#include "shm/arena.h"
#include "shm/heap.h"
#include "shm/machine.h"

int wrap_MPI_Alloc_mem(MPI_Aint bytes, MPI_Info info, void *base_pointer)
{
    enum reason reason = route(SERVICE_MEMORY, NULL, 0);
    if (!reason &&
        (bytes < 0 || !base_pointer || (info != MPI_INFO_NULL && !handle_is(info, HANDLE_INFO))))
        reason = REASON_ARGUMENT;
    if (!reason && (size_t)bytes > MIB && (size_t)bytes > machine_memory())
        return fault_on_comm(MPI_COMM_NULL, "MPI_Alloc_mem", FAULT_NO_MEMORY);
    /* What cannot be backed now may be meant as sparse, which the host's heap allows. */
    void *block = reason ? NULL : heap_allocate((size_t)bytes, info_alignment(info));
    if (!block) {
        report_forwarded(reason ? reason : REASON_NO_ROOM);
        return forward_MPI_Alloc_mem(bytes, info, base_pointer);
    }
    memcpy(base_pointer, &block, sizeof block);
    return MPI_SUCCESS;
}

int wrap_MPI_Free_mem(void *base)
{
    if (!arena_contains(base)) {
        report_forwarded(REASON_HOST_MEMORY);
        return forward_MPI_Free_mem(base);
    }
    return heap_free(base) ? MPI_SUCCESS
                           : error_on_comm(MPI_COMM_NULL, MPI_ERR_BASE,
                                           "MPI_Free_mem: %p is not an allocated block", base);
}

static struct regions *own_regions(const struct window *window)
{
    return &window->targets[window->rank].control->regions;
}

int wrap_MPI_Win_attach(MPI_Win win, void *base, MPI_Aint bytes)
{
    const struct window *window = window_for_call(win);
    if (!window)
        return forward_MPI_Win_attach(win, base, bytes);
    if (window->flavor != FLAVOR_DYNAMIC)
        return error_on_window(win, MPI_ERR_RMA_FLAVOR,
                               "MPI_Win_attach: the window is not dynamic");
    if (bytes < 0)
        return error_on_window(win, MPI_ERR_SIZE, "MPI_Win_attach: the size is negative");
    if (!regions_attach(own_regions(window), (uintptr_t)base, (size_t)bytes))
        return error_on_window(win, MPI_ERR_RMA_ATTACH, "MPI_Win_attach: out of memory");
    heap_expose(base, (size_t)bytes);
    return MPI_SUCCESS;
}

int wrap_MPI_Win_detach(MPI_Win win, const void *base)
{
    const struct window *window = window_for_call(win);
    if (!window)
        return forward_MPI_Win_detach(win, base);
    if (window->flavor != FLAVOR_DYNAMIC)
        return error_on_window(win, MPI_ERR_RMA_FLAVOR,
                               "MPI_Win_detach: the window is not dynamic");
    /* MPICH lets an address that is not attached pass, so programs that work there may pass one. */
    if (!regions_detach(own_regions(window), (uintptr_t)base) && settings.check)
        return error_on_window(win, MPI_ERR_RMA_ATTACH, "MPI_Win_detach: %p is not attached", base);
    return MPI_SUCCESS;
}

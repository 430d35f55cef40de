/* Wrappers for the memory that programs put in their own windows. */
#include "pmpi/errors.h"
#include "pmpi/windows.h"
#include "pmpi/world.h"
#include "shm/arena.h"
#include "shm/machine.h"

int MPI_Alloc_mem(MPI_Aint bytes, MPI_Info info, void *base_pointer)
{
    const struct tally tally = tally_begin(CALL_Alloc_mem);
    enum reason reason = world_refuses(DISABLE_RMA);
    if (!reason &&
        (bytes < 0 || !base_pointer || (info != MPI_INFO_NULL && !handle_is(info, HANDLE_INFO))))
        reason = REASON_ARGUMENT;
    if (!reason && (size_t)bytes > MIB && (size_t)bytes > machine_memory())
        return tally_end(tally, SERVED, 0,
                         fault_on_comm(MPI_COMM_NULL, "MPI_Alloc_mem", FAULT_NO_MEMORY));
    /* What cannot be backed now may be meant as sparse, which the host's heap allows. */
    void *block = !reason && machine_can_back((size_t)bytes)
                      ? arena_allocate_as((size_t)bytes, info_alignment(info), ARENA_HEAP)
                      : NULL;
    if (!block)
        return tally_end(tally, reason ? reason : REASON_NO_ROOM, bytes > 0 ? (size_t)bytes : 0,
                         host()->Alloc_mem(bytes, info, base_pointer));
    memcpy(base_pointer, &block, sizeof block);
    return tally_end(tally, SERVED, (size_t)bytes, MPI_SUCCESS);
}
ALSO_PMPI(Alloc_mem);

int MPI_Free_mem(void *base)
{
    const struct tally tally = tally_begin(CALL_Free_mem);
    if (!arena_contains(base))
        return tally_end(tally, REASON_HOST_MEMORY, 0, host()->Free_mem(base));
    return tally_end(tally, SERVED, 0,
                     arena_free(base)
                         ? MPI_SUCCESS
                         : error_on_comm(MPI_COMM_NULL, MPI_ERR_BASE,
                                         "MPI_Free_mem: %p is not an allocated block", base));
}
ALSO_PMPI(Free_mem);

static struct regions *own_regions(const struct window *window)
{
    return &window->targets[window->rank].control->regions;
}

static int not_dynamic(struct tally tally, MPI_Win handle)
{
    return tally_end(tally, SERVED, 0,
                     error_on_window(handle, MPI_ERR_RMA_FLAVOR, "%s: the window is not dynamic",
                                     call_text(tally.name)));
}

int MPI_Win_attach(MPI_Win handle, void *base, MPI_Aint bytes)
{
    const struct tally tally = tally_begin(CALL_Win_attach);
    const struct window *window = window_of(handle);
    int result = MPI_SUCCESS;
    if (!window)
        return window_forwarded(tally, handle, 0, host()->Win_attach(handle, base, bytes));
    if (window->flavor != FLAVOR_DYNAMIC)
        return not_dynamic(tally, handle);
    if (bytes < 0)
        result = error_on_window(handle, MPI_ERR_SIZE, "MPI_Win_attach: the size is negative");
    else if (!regions_attach(own_regions(window), (uintptr_t)base, (size_t)bytes))
        result = error_on_window(handle, MPI_ERR_RMA_ATTACH, "MPI_Win_attach: out of memory");
    return tally_end(tally, SERVED, result ? 0 : (size_t)bytes, result);
}
ALSO_PMPI(Win_attach);

int MPI_Win_detach(MPI_Win handle, const void *base)
{
    const struct tally tally = tally_begin(CALL_Win_detach);
    const struct window *window = window_of(handle);
    int result = MPI_SUCCESS;
    if (!window)
        return window_forwarded(tally, handle, 0, host()->Win_detach(handle, base));
    if (window->flavor != FLAVOR_DYNAMIC)
        return not_dynamic(tally, handle);
    /* MPICH lets an address that is not attached pass, so programs that work there may pass one. */
    if (!regions_detach(own_regions(window), (uintptr_t)base) && settings.check)
        result =
            error_on_window(handle, MPI_ERR_RMA_ATTACH, "MPI_Win_detach: %p is not attached", base);
    return tally_end(tally, SERVED, 0, result);
}
ALSO_PMPI(Win_detach);

#include "pmpi/message/transfer.h"

#include "pmpi/abi/quirks.h"
#include "pmpi/comm/dormant.h"
#include "pmpi/type/checks.h"
#include "shm/huge.h"

#include <stdlib.h>
#include <sys/mman.h>

struct comm *comm_of_messages_slowly(MPI_Comm handle)
{
    /* A communicator's messages stay ours after the shut-down, even if these are its first. */
    struct comm *comm = library_is_active() ? comm_of(handle) : dormant_wake(handle);
    if (comm && comm->messages == SERVED)
        return comm;
    report_forwarded(comm ? comm->messages : route(SERVICE_MESSAGE, NULL, 0));
    return NULL;
}

int refuse_null(enum call_name name, MPI_Comm comm, const char *argument)
{
    return error_on_comm(comm, MPI_ERR_ARG, "%s: %s is null", call_text(name), argument);
}

int check_address(enum call_name name, const struct comm *comm, int rank, int tag,
                  enum direction direction)
{
    const struct call_site site = {call_text(name), comm->handle};
    if (rank != MPI_PROC_NULL && !is_addressed(comm, rank, 0, direction))
        return site_refuses(site, MPI_ERR_RANK, "rank %d is not one of the communicator's %d", rank,
                            comm->size);
    if (!is_addressed(comm, 0, tag, direction))
        return site_refuses(site, MPI_ERR_TAG,
                            "tag %d is not between 0 and MPI_TAG_UB, which is %d", tag,
                            world.highest_tag);
    return MPI_SUCCESS;
}

static int describe_data(struct transfer *transfer, struct call_site site, struct side side,
                         const struct type *type)
{
    struct p2p_operation *operation = &transfer->operation;
    /* Hosts differ in what they take for no elements, and for no peer. */
    if (operation->peer == NULL_PEER ? !type || side.count < 0 : !type && side.count == 0)
        return forward_MPI_Send(side.buffer, side.count, side.type, MPI_PROC_NULL, 0, site.comm);
    if (operation->peer == NULL_PEER)
        return MPI_SUCCESS;
    int result = type ? MPI_SUCCESS : check_datatype(site, "datatype", side.type, &type);
    if (!result)
        result = check_count(site, "count", side.count, type, &operation->bytes);
    if (!result)
        result = check_buffer(site, "the buffer", side.buffer, type, operation->bytes);
    if (result || operation->bytes == 0)
        return result;
    buffer_set(&operation->buffer, side.buffer, (size_t)side.count, &type->layout);
    if (operation->buffer.layout) {
        transfer->layout = type->layout;
        /* Half of a pair, such as MPI_DOUBLE_INT, is a message too. */
        const bool has_one_size = !quirks.receives_partial_elements && type->base &&
                                  !(type->base->standard_ops >> OP_MINLOC & 1) &&
                                  !type->base->adopted;
        transfer->element_bytes = has_one_size ? type->base->layout.size : 1;
        shape_share(transfer->layout.shape);
        operation->buffer.layout = &transfer->layout;
    }
    return MPI_SUCCESS;
}

int transfer_open_slowly(struct transfer *transfer, enum call_name name, struct side side,
                         const struct comm *comm, enum direction direction)
{
    struct p2p_operation *operation = &transfer->operation;
    operation->buffer = buffer_packed(NULL);
    operation->bytes = 0;
    int result = check_address(name, comm, side.rank, side.tag, direction);
    if (result)
        return result;
    operation->entry.envelope = envelope_of(comm, side.rank, side.tag, direction);
    operation->peer = side.rank == MPI_PROC_NULL ? NULL_PEER : peer_of(comm, side.rank);
    struct type temporary;
    const struct type *type = type_borrow(side.type, &temporary);
    result = describe_data(transfer, (struct call_site){call_text(name), comm->handle}, side, type);
    type_return(type, &temporary);
    return result;
}

/* From this length on, malloc maps new memory every time. Faulting that in page by page took twice
 * as long as the rest of a buffered send. */
#define ALWAYS_MAPPED_BYTES (32 * MIB)

void *packed_copy(const struct p2p_operation *send)
{
    void *copy = malloc(larger(send->bytes, 1));
    if (copy && send->bytes >= ALWAYS_MAPPED_BYTES) {
        const uintptr_t start = round_up((uintptr_t)copy, HUGE_PAGE);
        madvise((void *)start, round_down((uintptr_t)copy + send->bytes - start, HUGE_PAGE),
                MADV_HUGEPAGE);
    }
    if (copy)
        buffer_read(copy, &send->buffer, 0, send->bytes);
    return copy;
}

void *transfer_copy(struct transfer *transfer)
{
    void *copy = packed_copy(&transfer->operation);
    if (copy) {
        transfer_close(transfer);
        transfer->operation.buffer = buffer_packed(copy);
    }
    return copy;
}

int transfer_outcome_slowly(const struct transfer *transfer, enum direction direction,
                            MPI_Status *status, enum call_name name, MPI_Comm comm, bool raises)
{
    const struct p2p_operation *operation = &transfer->operation;
    const struct envelope *envelope = &operation->entry.envelope;
    if (!p2p_has_ended(operation)) {
        status_clear(status);
        return raises ? fault_on_comm(comm, call_text(name), FAULT_PEER_DIED) : MPI_SUCCESS;
    }
    if (operation->cancelled || direction == SENDS) {
        status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, operation->cancelled);
        return MPI_SUCCESS;
    }
    if (operation->peer == NULL_PEER) {
        status_set_null_process(status);
        return MPI_SUCCESS;
    }
    status_set(status, envelope->source, envelope->tag,
               smaller(operation->message_bytes, operation->bytes), false);
    if (!raises)
        return MPI_SUCCESS;
    if (operation->message_bytes <= operation->bytes)
        return error_on_comm(comm, MPI_ERR_TYPE,
                             "%s: rank %d sent %zu bytes with tag %d, which are no whole number of "
                             "elements of %zu bytes",
                             call_text(name), envelope->source, operation->message_bytes,
                             envelope->tag, transfer->element_bytes);
    return error_on_comm(
        comm, MPI_ERR_TRUNCATE,
        "%s: message truncated: rank %d sent %zu bytes with tag %d, and the buffer "
        "holds %zu",
        call_text(name), envelope->source, operation->message_bytes, envelope->tag,
        operation->bytes);
}

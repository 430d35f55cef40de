/* From the arguments of one send or receive to an operation of p2p/, and from that to a status. */
#ifndef PMPI_MESSAGE_TRANSFER_H
#define PMPI_MESSAGE_TRANSFER_H

#include "p2p/p2p.h"
#include "pmpi/comm/comm.h"
#include "pmpi/core/report.h"
#include "pmpi/type/table.h"

struct side { /* as the program gives it */
    void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    int rank, tag;
};

enum direction { SENDS, RECEIVES };
enum send_mode { SEND_STANDARD, SEND_SYNCHRONOUS, SEND_BUFFERED };
enum { NULL_PEER = ANY_PEER - 1 }; /* of a transfer with MPI_PROC_NULL */

struct transfer {
    struct p2p_operation operation;
    /* These two are set only if the buffer has a layout. */
    struct layout layout; /* a copy, since the program may free the type */
    size_t element_bytes; /* a message must be a multiple of this */
};

struct comm *comm_of_messages_slowly(MPI_Comm handle);

/* The communicator, if its messages are ours. Otherwise the call counts as forwarded. */
ALWAYS_INLINE struct comm *comm_of_messages(MPI_Comm handle)
{
    struct comm *comm = comm_known(handle);
    if (unlikely(!comm))
        return comm_of_messages_slowly(handle);
    if (comm->messages == SERVED)
        return comm;
    report_forwarded(comm->messages);
    return NULL;
}

/* Whether the rank and the tag are valid, and the rank is not MPI_PROC_NULL. */
ALWAYS_INLINE bool is_addressed(const struct comm *comm, int rank, int tag,
                                enum direction direction)
{
    return ((unsigned)rank < (unsigned)comm->size ||
            (direction == RECEIVES && rank == MPI_ANY_SOURCE)) &&
           ((unsigned)tag <= (unsigned)world.highest_tag ||
            (direction == RECEIVES && tag == MPI_ANY_TAG));
}

/* Raises the error of a rank or a tag that is not valid. */
int check_address(enum call_name name, const struct comm *comm, int rank, int tag,
                  enum direction direction);
__attribute__((cold)) int refuse_null(enum call_name name, MPI_Comm comm, const char *argument);

ALWAYS_INLINE struct envelope envelope_of(const struct comm *comm, int rank, int tag,
                                          enum direction direction)
{
    if (direction == SENDS)
        return (struct envelope){comm->context, comm->rank, tag};
    return (struct envelope){comm->context, rank == MPI_ANY_SOURCE ? P2P_ANY : rank,
                             tag == MPI_ANY_TAG ? P2P_ANY : tag};
}

ALWAYS_INLINE int peer_of(const struct comm *comm, int rank)
{
    return rank == MPI_ANY_SOURCE ? ANY_PEER : comm->peers[rank];
}

/* Whether a side is valid and one run of a predefined type. If so, it sets *bytes. */
ALWAYS_INLINE bool is_plain(const struct side *side, const struct comm *comm,
                            enum direction direction, size_t *bytes)
{
    const struct type *type = type_builtin(side->type);
    if (unlikely(!type || !type->layout.dense || (uint64_t)side->count >> 48 ||
                 !is_addressed(comm, side->rank, side->tag, direction) ||
                 ((!side->buffer || side->buffer == MPI_IN_PLACE) && side->count > 0)))
        return false;
    *bytes = (size_t)side->count * type->layout.size;
    return true;
}

/* Whether a side is valid, with a predefined type, and leads to MPI_PROC_NULL. */
ALWAYS_INLINE bool is_plainly_null(const struct side *side, const struct comm *comm,
                                   enum direction direction)
{
    return side->rank == MPI_PROC_NULL && side->count >= 0 && type_builtin(side->type) &&
           is_addressed(comm, 0, side->tag, direction);
}

/* The shortcut of a standard send: returns whether a short and plain message has gone. */
ALWAYS_INLINE bool sent_at_once(const struct side *side, const struct comm *comm)
{
    size_t bytes;
    const struct envelope envelope = envelope_of(comm, side->rank, side->tag, SENDS);
    const struct buffer buffer = buffer_packed(side->buffer);
    return likely(is_plain(side, comm, SENDS, &bytes))
               ? p2p_try_send(comm->peers[side->rank], &envelope, &buffer, bytes)
               : is_plainly_null(side, comm, SENDS);
}

int transfer_open_slowly(struct transfer *transfer, enum call_name name, struct side side,
                         const struct comm *comm, enum direction direction);

/* Checks the arguments and fills the transfer in, or raises an error. Either way it may be closed.
 */
ALWAYS_INLINE int transfer_open(struct transfer *transfer, enum call_name name,
                                const struct side *side, const struct comm *comm,
                                enum direction direction)
{
    struct p2p_operation *operation = &transfer->operation;
    operation->synchronous = operation->attended = false;
    if (unlikely(!is_plain(side, comm, direction, &operation->bytes))) {
        operation->peer = NULL_PEER;
        operation->buffer.layout = NULL;
        operation->bytes = 0;
        return is_plainly_null(side, comm, direction)
                   ? MPI_SUCCESS
                   : transfer_open_slowly(transfer, name, *side, comm, direction);
    }
    operation->entry.envelope = envelope_of(comm, side->rank, side->tag, direction);
    operation->peer = peer_of(comm, side->rank);
    /* Field by field, since GCC would copy a whole struct through the stack, and stall. */
    operation->buffer.base = side->buffer;
    operation->buffer.layout = NULL;
    operation->buffer.skip = 0;
    return MPI_SUCCESS;
}

ALWAYS_INLINE void transfer_close(struct transfer *transfer)
{
    if (unlikely(transfer->operation.buffer.layout))
        shape_release(transfer->layout.shape);
    transfer->operation.buffer.layout = NULL;
}

/* Makes it one that has ended without a message. */
static inline void transfer_skip(struct transfer *transfer)
{
    transfer->operation.cancelled = false;
    transfer->operation.message_bytes = 0;
    atomic_store_explicit(&transfer->operation.ended, true, memory_order_relaxed);
}

ALWAYS_INLINE void transfer_start(struct transfer *transfer, enum direction direction)
{
    if (unlikely(transfer->operation.peer == NULL_PEER))
        transfer_skip(transfer);
    else if (direction == SENDS)
        p2p_send(&transfer->operation);
    else
        p2p_receive(&transfer->operation);
}

/* These return the copy for the caller to free, or NULL without memory. */
void *packed_copy(const struct p2p_operation *send);
/* Makes a send go from a packed copy of its data. */
void *transfer_copy(struct transfer *transfer);

/* Whether a receive's message is too long, or ends within an element of a type with gaps. */
ALWAYS_INLINE bool transfer_misfits(const struct transfer *transfer)
{
    const struct p2p_operation *operation = &transfer->operation;
    return operation->message_bytes > operation->bytes ||
           (unlikely(operation->buffer.layout) &&
            operation->message_bytes % transfer->element_bytes);
}

int transfer_outcome_slowly(const struct transfer *transfer, enum direction direction,
                            MPI_Status *status, enum call_name name, MPI_Comm comm, bool raises);

/* After the wait: fills in the status, and raises and returns the error if `raises`. */
ALWAYS_INLINE int transfer_outcome(const struct transfer *transfer, enum direction direction,
                                   MPI_Status *status, enum call_name name, MPI_Comm comm,
                                   bool raises)
{
    const struct p2p_operation *operation = &transfer->operation;
    if (unlikely(!p2p_has_ended(operation) || operation->cancelled ||
                 operation->peer == NULL_PEER ||
                 (direction == RECEIVES && transfer_misfits(transfer))))
        return transfer_outcome_slowly(transfer, direction, status, name, comm, raises);
    if (direction == SENDS)
        status_clear(status);
    else
        status_set(status, operation->entry.envelope.source, operation->entry.envelope.tag,
                   operation->message_bytes, false);
    return MPI_SUCCESS;
}

static inline void status_set_null_process(MPI_Status *status)
{
    status_set(status, MPI_PROC_NULL, MPI_ANY_TAG, 0, false);
}

#endif

/* Buffers, statuses, and every call that starts a send or a receive. */
#include "messages.h"

const int typical_lengths[] = {IN_A_CELL, IN_A_CHUNK, IN_CHUNKS, STREAMED};

bool was_cancelled(const MPI_Status *status)
{
    int cancelled;
    MPI_Test_cancelled(status, &cancelled);
    return cancelled;
}

void check_status(const char *file, int line, const MPI_Status *status, int source, int tag,
                  MPI_Count bytes)
{
    MPI_Count count;
    MPI_Get_count_c(status, MPI_BYTE, &count);
    check_equal(file, line, "the source", status->MPI_SOURCE, source);
    check_equal(file, line, "the tag", status->MPI_TAG, tag);
    check_equal(file, line, "the count", count, bytes);
    if (ring.route == SERVED) /* MPICH's probes leave this as it was */
        check_equal(file, line, "whether it was cancelled", was_cancelled(status), false);
}

unsigned char *patterned(size_t bytes, int seed)
{
    unsigned char *buffer = blank(bytes);
    fill_pattern(buffer, bytes, seed);
    return buffer;
}

unsigned char *blank(size_t bytes)
{
    return memset(allocate(bytes + MARGIN), FILLER, bytes + MARGIN);
}

bool received_exactly(const unsigned char *buffer, size_t bytes, int seed)
{
    return has_pattern(buffer, bytes, seed) && all_bytes_are(buffer + bytes, MARGIN, FILLER);
}

static void *attached;
static int attached_bytes;

void attach_buffer(int messages, int bytes)
{
    attached_bytes = messages * (bytes + MPI_BSEND_OVERHEAD);
    attached = allocate(attached_bytes);
    CHECK_SUCCESS(MPI_Buffer_attach(attached, attached_bytes));
}

void detach_buffer(void)
{
    void *buffer;
    int bytes;
    CHECK_SUCCESS(MPI_Buffer_detach(&buffer, &bytes));
    CHECK(buffer == attached && bytes == attached_bytes);
    free(buffer);
}

#define TWINS(call)                                                                                \
    {                                                                                              \
#call, call, call##_c                                                                      \
    }

static const struct {
    const char *name;
    int (*plain)(const void *, int, MPI_Datatype, int, int, MPI_Comm);
    int (*large)(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm);
} blocking_sends[MODES] = {TWINS(MPI_Send), TWINS(MPI_Ssend), TWINS(MPI_Bsend), TWINS(MPI_Rsend)};

static const struct request_send {
    const char *name;
    int (*plain)(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
    int (*large)(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
} request_sends[FORMS][MODES] = {
    [NONBLOCKING] = {TWINS(MPI_Isend), TWINS(MPI_Issend), TWINS(MPI_Ibsend), TWINS(MPI_Irsend)},
    [PERSISTENT] = {TWINS(MPI_Send_init), TWINS(MPI_Ssend_init), TWINS(MPI_Bsend_init),
                    TWINS(MPI_Rsend_init)},
};

static const struct request_receive {
    const char *name;
    int (*plain)(void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
    int (*large)(void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
} request_receives[FORMS] = {[NONBLOCKING] = TWINS(MPI_Irecv), [PERSISTENT] = TWINS(MPI_Recv_init)};

MPI_Request send_by(struct way way, const void *data, int bytes, int tag)
{
    if (way.form == BLOCKING) {
        CHECK_SUCCESS(
            way.large_count
                ? blocking_sends[way.mode].large(data, bytes, MPI_BYTE, ring.next, tag, ring.comm)
                : blocking_sends[way.mode].plain(data, bytes, MPI_BYTE, ring.next, tag, ring.comm));
        CHECK_ROUTE(blocking_sends[way.mode].name);
        return MPI_REQUEST_NULL;
    }
    MPI_Request request;
    const struct request_send *call = &request_sends[way.form][way.mode];
    CHECK_SUCCESS(way.large_count
                      ? call->large(data, bytes, MPI_BYTE, ring.next, tag, ring.comm, &request)
                      : call->plain(data, bytes, MPI_BYTE, ring.next, tag, ring.comm, &request));
    CHECK_ROUTE(call->name);
    if (way.form == PERSISTENT)
        CHECK_SUCCESS(MPI_Start(&request));
    return request;
}

MPI_Request receive_by(struct way way, void *data, int bytes, int tag, MPI_Status *status)
{
    const int from = ring.previous;
    if (way.form == BLOCKING) {
        CHECK_SUCCESS(way.large_count
                          ? MPI_Recv_c(data, bytes, MPI_BYTE, from, tag, ring.comm, status)
                          : MPI_Recv(data, bytes, MPI_BYTE, from, tag, ring.comm, status));
        CHECK_ROUTE("MPI_Recv");
        return MPI_REQUEST_NULL;
    }
    MPI_Request request;
    const struct request_receive *call = &request_receives[way.form];
    CHECK_SUCCESS(way.large_count
                      ? call->large(data, bytes, MPI_BYTE, from, tag, ring.comm, &request)
                      : call->plain(data, bytes, MPI_BYTE, from, tag, ring.comm, &request));
    CHECK_ROUTE(call->name);
    if (way.form == PERSISTENT)
        CHECK_SUCCESS(MPI_Start(&request));
    return request;
}

void finish(MPI_Request request, MPI_Status *status)
{
    if (request != MPI_REQUEST_NULL)
        CHECK_SUCCESS(MPI_Wait(&request, status));
    if (request != MPI_REQUEST_NULL)
        CHECK_SUCCESS(MPI_Request_free(&request));
}

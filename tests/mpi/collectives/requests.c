#include "requests.h"

/* The array holds the collectives, then a receive, a send and a null request. */
enum { CALLS = EXSCAN + 1, RECEIVE = CALLS, SEND, ACTIVE, REQUESTS, TAG = 17 };

struct batch {
    struct call calls[CALLS];
    MPI_Request requests[REQUESTS];
    bool finished[ACTIVE];
    int finished_count, received;
};

static void note_finished(struct batch *batch, int index, const MPI_Status *status)
{
    CHECK(index >= 0 && index < ACTIVE && !batch->finished[index]);
    batch->finished[index] = true;
    batch->finished_count++;
    bool persists = index < CALLS && batch->calls[index].form == PERSISTENT;
    CHECK(batch->requests[index] == (persists ? batch->calls[index].request : MPI_REQUEST_NULL));
    if (index < CALLS)
        call_check(&batch->calls[index]);
    if (index == RECEIVE)
        CHECK(status->MPI_TAG == TAG && status->MPI_SOURCE == previous_rank() &&
              batch->received == previous_rank());
}

static void complete_one(struct batch *batch, enum completion way)
{
    int index = ACTIVE - 1 - batch->finished_count, done = 1;
    MPI_Request *request = &batch->requests[index];
    MPI_Status status;
    if (way == BY_TEST)
        MPI_Test(request, &done, &status);
    if (way == BY_GET_STATUS) {
        MPI_Request_get_status(*request, &done, &status);
        if (done && index < CALLS)
            call_check(&batch->calls[index]);
    }
    if (done && way != BY_TEST)
        MPI_Wait(request, &status);
    if (done)
        note_finished(batch, index, &status);
}

/* Returns how many requests completed, or MPI_UNDEFINED if none was active. */
static int complete_among(MPI_Request *requests, enum completion way, int *indices,
                          MPI_Status *statuses)
{
    int count = 1;
    if (way == BY_WAITALL || way == BY_TESTALL) {
        for (int i = 0; i < ACTIVE; i++)
            indices[i] = i;
        CHECK_SUCCESS(way == BY_WAITALL ? MPI_Waitall(REQUESTS, requests, statuses)
                                        : MPI_Testall(REQUESTS, requests, &count, statuses));
        return count ? ACTIVE : 0;
    }
    if (way == BY_WAITANY || way == BY_TESTANY) {
        CHECK_SUCCESS(way == BY_WAITANY
                          ? MPI_Waitany(REQUESTS, requests, indices, statuses)
                          : MPI_Testany(REQUESTS, requests, indices, &count, statuses));
        return count && indices[0] == MPI_UNDEFINED ? MPI_UNDEFINED : count != 0;
    }
    CHECK_SUCCESS(way == BY_WAITSOME ? MPI_Waitsome(REQUESTS, requests, &count, indices, statuses)
                                     : MPI_Testsome(REQUESTS, requests, &count, indices, statuses));
    CHECK(way == BY_TESTSOME || count != 0);
    return count;
}

static void start_batch(struct batch *batch, enum form form)
{
    for (int i = 0; i < CALLS; i++) {
        if (form == PERSISTENT)
            call_fill(&batch->calls[i]);
        else
            call_start(&batch->calls[i]);
        batch->requests[i] = batch->calls[i].request;
    }
    if (form == PERSISTENT)
        MPI_Startall(CALLS, batch->requests);
    MPI_Irecv(&batch->received, 1, MPI_INT, previous_rank(), TAG, MPI_COMM_WORLD,
              &batch->requests[RECEIVE]);
    MPI_Issend(&world_rank, 1, MPI_INT, next_rank(), TAG, MPI_COMM_WORLD, &batch->requests[SEND]);
    batch->requests[ACTIVE] = MPI_REQUEST_NULL;
}

void check_completion(enum form form, enum completion way)
{
    static const char *const names[] = {"Wait",    "Test",     "Request_get_status",
                                        "Waitall", "Testall",  "Waitany",
                                        "Testany", "Waitsome", "Testsome"};
    struct operand operand = predefined_operand(MPI_INT, MPI_SUM);
    struct batch batch = {.received = -1};
    MPI_Status statuses[REQUESTS];
    int indices[REQUESTS];
    test_subject(names[way]);
    for (int i = 0; i < CALLS; i++) {
        batch.calls[i] =
            (struct call){(enum kind)i,           form,       MPI_COMM_WORLD, &operand, .count = 5,
                          .root = i % world_size, .seed = way};
        call_prepare(&batch.calls[i]);
    }
    if (world_rank == (int)way % world_size)
        sleep_seconds(0.003); /* so that the others find their requests incomplete */
    start_batch(&batch, form);
    while (batch.finished_count < ACTIVE) {
        int count = 0;
        if (way < BY_WAITALL)
            complete_one(&batch, way);
        else
            count = complete_among(batch.requests, way, indices, statuses);
        CHECK(count != MPI_UNDEFINED);
        for (int i = 0; i < count; i++)
            note_finished(&batch, indices[i], &statuses[i]);
    }
    if (way >= BY_WAITANY) /* inactive requests count as null ones */
        CHECK_EQUAL(complete_among(batch.requests, way, indices, statuses), MPI_UNDEFINED);
    for (int i = 0; i < CALLS; i++) {
        batch.calls[i].request = batch.requests[i];
        call_release(&batch.calls[i]);
    }
}

/* What programs expect of the hosts' messages, beyond the standard. */
#include "harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { LONG = 8 << 20 }; /* more than a sender can leave in shared memory */

static void a_message_that_was_sent_beats_a_cancel(void)
{
    for (int round = 0; round < 100; round++) {
        MPI_Request request;
        MPI_Status status;
        int in = -1, cancelled;
        MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &request);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Send(&round, 1, MPI_INT, next_rank(), 1, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(!cancelled && in == round);
    }
    CHECK_CALLS("MPI_Irecv", SERVED);
}

static void one_probe_sees_past_longer_messages(void)
{
    enum { BYTES = 60000 };
    static char out[BYTES], in[BYTES];
    for (int round = 0; round < 50; round++) {
        MPI_Request requests[3];
        MPI_Status statuses[3];
        int found;
        for (int i = 0; i < 3; i++)
            MPI_Isend(out, i < 2 ? BYTES : 1, MPI_BYTE, next_rank(), i, MPI_COMM_WORLD,
                      &requests[i]);
        MPI_Waitall(3, requests, statuses);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Iprobe(MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        CHECK(found);
        for (int i = 0; i < 3; i++)
            MPI_Recv(in, BYTES, MPI_BYTE, MPI_ANY_SOURCE, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    CHECK_CALLS("MPI_Iprobe", SERVED);
}

struct cancelling {
    MPI_Request *request;
    atomic_bool may_start;
};

static void *cancel_soon(void *argument)
{
    struct cancelling *job = argument;
    while (!job->may_start)
        sched_yield();
    MPI_Cancel(job->request);
    return NULL;
}

/* The host asks a generalized request for its status from inside the wait. */
static int start_cancelling(void *argument, MPI_Status *status)
{
    ((struct cancelling *)argument)->may_start = true;
    MPI_Status_set_cancelled(status, false);
    return MPI_Status_set_elements(status, MPI_BYTE, 0);
}

static int do_nothing(void *argument)
{
    (void)argument;
    return MPI_SUCCESS;
}

static int do_not_cancel(void *argument, int complete)
{
    (void)complete;
    return do_nothing(argument);
}

static void another_thread_may_cancel_what_one_waits_for(void)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    struct cancelling job = {.request = &requests[1]};
    pthread_t thread;
    int in, cancelled;
    MPI_Grequest_start(start_cancelling, do_nothing, do_not_cancel, &job, &requests[0]);
    MPI_Grequest_complete(requests[0]);
    MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &requests[1]);
    pthread_create(&thread, NULL, cancel_soon, &job);
    CHECK_SUCCESS(MPI_Waitall(2, requests, statuses));
    pthread_join(thread, NULL);
    MPI_Test_cancelled(&statuses[1], &cancelled);
    CHECK(cancelled);
    CHECK_CALLS("MPI_Irecv", SERVED);
}

static MPI_Request cut_short;
static int handled;

static void clean_up(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    handled++;
    CHECK(cut_short == MPI_REQUEST_NULL);
}

static void an_error_handler_finds_the_request_completed(void)
{
    MPI_Comm comm;
    MPI_Errhandler handler;
    int out[2] = {0}, in;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(clean_up, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    for (int tests = 0; tests < 2; tests++) {
        MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &cut_short);
        MPI_Send(out, 2, MPI_INT, next_rank(), 0, comm);
        for (int ended = false; tests && !ended;)
            MPI_Test(&cut_short, &ended, MPI_STATUS_IGNORE);
        MPI_Wait(&cut_short, MPI_STATUS_IGNORE);
        CHECK_EQUAL(handled, tests + 1);
    }
    CHECK_CALLS("MPI_Irecv", SERVED);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&comm);
}

static char *guarded;
static atomic_bool has_faulted;

static void unprotect(int number)
{
    (void)number;
    mprotect(guarded, LONG, PROT_READ | PROT_WRITE);
    has_faulted = true;
}

/* Rank 0 makes no call until its handler has run, so the fault is the helper's. */
static void a_protected_buffer_faults_to_the_program(void)
{
    MPI_Request request;
    struct sigaction before;
    guarded = mmap(NULL, LONG, world_rank == 0 ? PROT_READ : PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = unprotect}, &before);
    if (world_rank == 0) {
        MPI_Irecv(guarded, LONG, MPI_BYTE, 1, 3, MPI_COMM_WORLD, &request);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 4, MPI_COMM_WORLD);
        while (!has_faulted)
            sched_yield();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(guarded[0] == 5 && guarded[LONG - 1] == 5);
        CHECK_CALLS("MPI_Irecv", SERVED);
    } else if (world_rank == 1) {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(memset(guarded, 5, LONG), LONG, MPI_BYTE, 0, 3, MPI_COMM_WORLD);
    }
    sigaction(SIGSEGV, &before, NULL);
    munmap(guarded, LONG);
}

/* It runs after the callbacks of MPI_COMM_SELF, and rank 0 then makes no other call. */
static int send_last_words(MPI_Comm comm, int key, void *value, void *extra)
{
    static char words[LONG];
    MPI_Request request;
    (void)key, (void)value, (void)extra;
    if (world_rank == 0) {
        MPI_Isend(memset(words, 6, LONG), LONG, MPI_BYTE, 1, 5, comm, &request);
        MPI_Request_free(&request);
    } else if (world_rank == 1) {
        MPI_Recv(words, LONG, MPI_BYTE, 0, 5, comm, MPI_STATUS_IGNORE);
        if (words[0] != 6 || words[LONG - 1] != 6)
            abort();
    }
    return MPI_SUCCESS;
}

int main(int argc, char **argv)
{
    int key;
    test_init(&argc, &argv, MPI_THREAD_MULTIPLE);
    RUN(a_message_that_was_sent_beats_a_cancel);
    RUN(one_probe_sees_past_longer_messages);
    RUN(another_thread_may_cancel_what_one_waits_for);
    RUN(an_error_handler_finds_the_request_completed);
    RUN(a_protected_buffer_faults_to_the_program);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_last_words, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL);
    MPI_Comm_free_keyval(&key);
    return test_finalize();
}

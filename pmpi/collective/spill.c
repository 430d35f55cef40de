#include "pmpi/collective/spill.h"

#include "coll/nbc_log.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/world.h"

#include <pthread.h>
#include <stdlib.h>

/* Precedes a message in memory. The requests follow the message. */
struct parcel {
    alignas(CACHE_LINE) struct parcel *next;
    int bytes, unfinished;
    MPI_Request *requests;
};

/* Those that their log has released, but that a peer has yet to receive. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct parcel *_Atomic oldest, *newest;

static struct parcel *parcel_of(void *message)
{
    return (struct parcel *)message - 1;
}

static void *allocate(size_t bytes, int members)
{
    const size_t room = round_up(bytes, CACHE_LINE);
    struct parcel *parcel =
        aligned_alloc(CACHE_LINE, sizeof *parcel + room +
                                      round_up((size_t)members * sizeof(MPI_Request), CACHE_LINE));
    if (!parcel)
        return NULL;
    *parcel = (struct parcel){.bytes = (int)bytes,
                              .requests = (MPI_Request *)((char *)(parcel + 1) + room)};
    return parcel + 1;
}

static bool is_finished(struct parcel *parcel)
{
    for (int ended = true; parcel->unfinished > 0 && ended; parcel->unfinished -= ended)
        host.Test(&parcel->requests[parcel->unfinished - 1], &ended, MPI_STATUS_IGNORE);
    return parcel->unfinished == 0;
}

static void send_to_members(void *message, const struct team_topology *topology, int tag)
{
    struct parcel *parcel = parcel_of(message);
    for (int rank = 0; rank < topology->size; rank++)
        if (rank != topology->rank)
            host.Isend(message, parcel->bytes, MPI_BYTE,
                       node_header(topology->members[rank].peer)->world_rank, FIRST_SPILL_TAG + tag,
                       world.everyone, &parcel->requests[parcel->unfinished++]);
}

static void *receive(int peer, int tag, void **arriving)
{
    if (!*arriving) {
        const int source = node_header(peer)->world_rank;
        MPI_Status status;
        int found, bytes;
        host.Iprobe(source, FIRST_SPILL_TAG + tag, world.everyone, &found, &status);
        if (!found)
            return NULL;
        host.Get_count(&status, MPI_BYTE, &bytes);
        if (!(*arriving = allocate((size_t)bytes, 1)))
            die_without_memory(MPI_COMM_WORLD);
        struct parcel *parcel = parcel_of(*arriving);
        host.Irecv(*arriving, bytes, MPI_BYTE, source, FIRST_SPILL_TAG + tag, world.everyone,
                   &parcel->requests[parcel->unfinished++]);
    }
    void *message = is_finished(parcel_of(*arriving)) ? *arriving : NULL;
    if (message)
        *arriving = NULL;
    return message;
}

static void enqueue(struct parcel *parcel)
{
    parcel->next = NULL;
    if (oldest)
        newest->next = parcel;
    else
        oldest = parcel;
    newest = parcel;
}

/* Frees the messages that have arrived. */
static bool spill_sweep(void)
{
    if (likely(!oldest) || pthread_mutex_trylock(&mutex) != 0)
        return false;
    for (bool finished = true; oldest && finished;) {
        struct parcel *parcel = oldest;
        finished = is_finished(parcel);
        oldest = parcel->next;
        if (finished)
            free(parcel);
        else
            enqueue(parcel); /* so that a slow peer holds up no others */
    }
    pthread_mutex_unlock(&mutex);
    return false;
}

static void release(void *message)
{
    struct parcel *parcel = parcel_of(message);
    if (is_finished(parcel)) {
        free(parcel);
        return;
    }
    pthread_mutex_lock(&mutex);
    enqueue(parcel);
    pthread_mutex_unlock(&mutex);
    static struct progress_hook hook = {.run = spill_sweep};
    progress_register(PROGRESS_HOST, &hook);
    spill_sweep();
}

void spill_start(void)
{
    static struct spill_route route = {
        .allocate = allocate, .send = send_to_members, .receive = receive, .release = release};
    route.tags = world.highest_tag - FIRST_SPILL_TAG;
    spill_route = &route;
}

void spill_shut_down(void)
{
    while (oldest)
        spill_sweep();
}

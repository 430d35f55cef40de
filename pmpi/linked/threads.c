/* The handles of thread allreduces, and the checks of their arguments. */
#include "pmpi/linked/thread_allreduce.h"
#include "pmpi/type/deferred_free.h"

#include <stdlib.h>

/* A handle is a serial number and a place in the table, so a stale copy matches nothing. */
enum { PLACES = 1 << 14 };
static struct place_of_threads {
    _Atomic shmlane_threads handle;
    struct threads *threads;
} places[PLACES];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static shmlane_threads enter(struct threads *threads)
{
    static uint64_t serial;
    shmlane_threads handle = SHMLANE_THREADS_NULL;
    pthread_mutex_lock(&mutex);
    for (size_t place = 0; !handle && place < PLACES; place++) {
        if (places[place].handle)
            continue;
        places[place].threads = threads;
        places[place].handle = handle = ++serial * PLACES + place;
    }
    pthread_mutex_unlock(&mutex);
    return handle;
}

static struct threads *threads_of(shmlane_threads handle)
{
    const struct place_of_threads *place = &places[handle % PLACES];
    return handle && place->handle == handle ? place->threads : NULL;
}

static int refuse_handle(struct call_site site)
{
    return site_refuses(site, MPI_ERR_ARG, "threads is null, or has been freed");
}

static bool is_plain(const struct type *type)
{
    return type->layout.dense && type->layout.low == 0;
}

static bool allocate(struct threads *threads, int participants)
{
    const struct type *type = threads->type, *unit = threads->unit;
    const bool plain = is_plain(type) && is_plain(unit);
    threads->units = threads->bytes > 0 ? threads->bytes / unit->layout.size : 0;
    threads->staged = threads->each || (type != unit && !plain);
    threads->in_slots = threads->each && threads->kernel && plain && threads->bytes > 0 &&
                        threads->bytes <= THREAD_SLOT_PAYLOAD;
    if (threads->staged && threads->units > 0 &&
        !(threads->memory = typed_array(unit, threads->units, &threads->middle)))
        return false;
    threads->team = thread_team_new(participants, threads->level != MPI_THREAD_SERIALIZED);
    return threads->team != NULL;
}

static int establish(struct call_site site, const struct threads *model, int participants,
                     shmlane_threads *handle)
{
    struct threads *threads = malloc(sizeof *threads);
    const bool keeps_type = deferred_free_begin(model->type->handle),
               keeps_op = deferred_free_begin(model->op);
    shmlane_threads entered = SHMLANE_THREADS_NULL;
    if (threads) {
        *threads = *model;
        if (keeps_type && keeps_op && allocate(threads, participants))
            entered = enter(threads);
    }
    if (entered) {
        *handle = entered;
        return MPI_SUCCESS;
    }
    if (keeps_type)
        deferred_free_end(model->type->handle);
    if (keeps_op)
        deferred_free_end(model->op);
    if (threads) {
        free(threads->team);
        free(threads->memory);
    }
    free(threads);
    return site_refuses(site, MPI_ERR_NO_MEM, "out of memory, or more than %d objects", PLACES);
}

static int check_shared_buffers(struct call_site site, const struct threads *model)
{
    int result = check_buffer(site, "recvbuf", model->receive, model->type, model->bytes);
    if (!result && model->send != MPI_IN_PLACE)
        result = check_buffer(site, "sendbuf", model->send, model->type, model->bytes);
    if (!result && model->bytes > 0 && model->send == model->receive)
        return site_refuses(site, MPI_ERR_BUFFER,
                            "sendbuf and recvbuf are the same; use MPI_IN_PLACE");
    return result;
}

static int create(const char *call, struct threads *model, MPI_Count count, MPI_Datatype datatype,
                  int participants, shmlane_threads *handle)
{
    const struct call_site site = {call, MPI_COMM_NULL};
    struct reducer reducer;
    int result;
    if ((result = check_datatype(site, "datatype", datatype, &model->type)) ||
        (result = check_count(site, "count", count, model->type, &model->bytes)) ||
        (result = check_reduction(site, model->op, model->type, &reducer)) ||
        (!model->each && (result = check_shared_buffers(site, model))))
        return result;
    if (participants < 1)
        return site_refuses(site, MPI_ERR_ARG, "participants is not positive");
    if (!handle)
        return site_refuses(site, MPI_ERR_ARG, "threads is null");
    host.Query_thread(&model->level);
    if (model->level == MPI_THREAD_SINGLE && participants > 1)
        return site_refuses(site, MPI_ERR_OTHER,
                            "several participants need MPI_THREAD_FUNNELED or more");
    model->count = (size_t)count;
    model->kernel = reducer.combiner.kernel;
    model->unit = model->kernel ? model->type->base : model->type;
    model->maker = pthread_self();
    return establish(site, model, participants, handle);
}

int wrap_shmlane_threads_create(const void *sendbuf, void *recvbuf, MPI_Count count,
                                MPI_Datatype datatype, MPI_Op op, int participants,
                                shmlane_threads *threads)
{
    return create("shmlane_threads_create",
                  &(struct threads){.send = sendbuf, .receive = recvbuf, .op = op}, count, datatype,
                  participants, threads);
}

int wrap_shmlane_threads_create_each(MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                                     int participants, shmlane_threads *threads)
{
    return create("shmlane_threads_create_each", &(struct threads){.each = true, .op = op}, count,
                  datatype, participants, threads);
}

static int take_part(struct call_site site, struct threads *threads, int index, const void *send,
                     void *receive)
{
    struct thread_slot *slot = &threads->team->slots[index];
    /* In the first form, a slot's thread of the last round may still be on its way out. */
    if (!thread_team_enter(slot) && threads->each) {
        thread_team_leave(slot);
        return site_refuses(site, MPI_ERR_ARG, "another participant passed thread %d too", index);
    }
    slot->send = send;
    slot->receive = receive;
    slot->context = (uintptr_t)site.comm;
    const int result = threads_allreduce(threads, index, site.call);
    thread_team_leave(slot);
    return result;
}

int wrap_shmlane_threads_allreduce(shmlane_threads handle, MPI_Comm comm)
{
    const struct call_site site = {"shmlane_threads_allreduce", comm};
    struct threads *threads = threads_of(handle);
    if (!threads)
        return refuse_handle(site);
    if (threads->each)
        return site_refuses(site, MPI_ERR_ARG, "threads comes from shmlane_threads_create_each");
    return take_part(site, threads, thread_team_next_slot(threads->team), threads->send,
                     threads->receive);
}

int wrap_shmlane_threads_allreduce_each(const void *sendbuf, void *recvbuf, int thread,
                                        shmlane_threads handle, MPI_Comm comm)
{
    const struct call_site site = {"shmlane_threads_allreduce_each", comm};
    struct threads *threads = threads_of(handle);
    if (!threads)
        return refuse_handle(site);
    if (!threads->each)
        return site_refuses(site, MPI_ERR_ARG, "threads comes from shmlane_threads_create");
    if ((unsigned)thread >= (unsigned)threads->team->size)
        return site_refuses(site, MPI_ERR_ARG, "thread is %d, but there are %d participants",
                            thread, threads->team->size);
    return take_part(site, threads, thread, sendbuf, recvbuf);
}

int wrap_shmlane_threads_free(shmlane_threads *handle)
{
    const struct call_site site = {"shmlane_threads_free", MPI_COMM_NULL};
    struct threads *threads = handle ? threads_of(*handle) : NULL;
    if (!threads)
        return refuse_handle(site);
    if (!thread_team_free(threads->team))
        return site_refuses(site, MPI_ERR_PENDING, "threads is in use by an allreduce");
    places[*handle % PLACES].handle = SHMLANE_THREADS_NULL;
    *handle = SHMLANE_THREADS_NULL;
    deferred_free_end(threads->op);
    deferred_free_end(threads->type->handle);
    free(threads->memory);
    free(threads);
    return MPI_SUCCESS;
}

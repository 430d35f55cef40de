/* An allreduce by the threads of a thread team, in three steps: collect the rank's contribution in
 * the middle vector, reduce that over the ranks, and hand the result out. The leader does a short
 * one alone, during a single meeting. In a long one every thread takes a slice of each step. */
#include "pmpi/linked/thread_allreduce.h"

#include "pmpi/comm/comm.h"
#include "pmpi/core/report.h"
#include "pmpi/core/settings.h"
#include "pmpi/linked/channels.h"

enum {
    SHARED_BYTES = 8 << 10,   /* from here on, slices save more than a second meeting costs */
    CHANNEL_BYTES = 32 << 10, /* the least that is worth a channel: one chunk of a long allreduce */
    STEP_BYTES = 8 << 10,     /* so that a partial result stays in the first cache */
};

struct participant {
    struct threads *threads;
    struct call_site site;
    int index;
    bool leads;
    int ranks; /* known to the leader, after the check */
};

struct slice {
    size_t first, end; /* in units */
};

static struct slice slice_of(const struct threads *threads, int part, int parts)
{
    const size_t grain = larger(CACHE_LINE / threads->unit->layout.size, 1);
    const size_t share = round_up((threads->units + (size_t)parts - 1) / (size_t)parts, grain);
    return (struct slice){smaller(share * (size_t)part, threads->units),
                          smaller(share * ((size_t)part + 1), threads->units)};
}

static char *unit_at(const struct threads *threads, const void *vector, size_t index)
{
    return address_plus(vector, (ptrdiff_t)index * threads->unit->layout.extent);
}

/* The data of a program's buffer, and of the middle vector, from a unit on. */
static struct buffer own_from(const struct threads *threads, const void *base, size_t unit)
{
    return buffer_from(buffer_of(base, threads->count, &threads->type->layout),
                       unit * threads->unit->layout.size);
}

static struct buffer middle_from(const struct threads *threads, size_t unit)
{
    return buffer_from(buffer_of(threads->middle, threads->units, &threads->unit->layout),
                       unit * threads->unit->layout.size);
}

static const void *operand_of(const struct threads *threads, int index)
{
    const struct thread_slot *slot = &threads->team->slots[index];
    if (threads->in_slots)
        return slot->payload;
    return slot->send == MPI_IN_PLACE ? slot->receive : slot->send;
}

/* MPI's functions update their right operand, so this goes from the last thread to the first. */
static void collect_step(const struct threads *threads, size_t first, size_t units)
{
    const size_t unit_bytes = threads->unit->layout.size, bytes = units * unit_bytes;
    const struct buffer middle = middle_from(threads, first);
    int index = threads->each ? threads->team->size - 1 : 0;
    const struct buffer last = own_from(threads, operand_of(threads, index--), first);
    if (index >= 0 && threads->kernel && !last.layout && !middle.layout)
        threads->kernel(middle.base, own_from(threads, operand_of(threads, index--), first).base,
                        last.base, bytes);
    else
        buffer_copy(&middle, &last, bytes);
    for (; index >= 0; index--) {
        const void *operand = operand_of(threads, index);
        const struct buffer from = own_from(threads, operand, first);
        if (threads->kernel)
            reduce_buffers(threads->kernel, unit_bytes, &from, &middle, bytes);
        else
            host.Reduce_local(unit_at(threads, operand, first),
                              unit_at(threads, threads->middle, first), (int)units,
                              threads->unit->handle, threads->op);
    }
}

static void collect(const struct threads *threads, struct slice slice)
{
    const size_t step = larger(STEP_BYTES / threads->unit->layout.size, 1);
    for (size_t first = slice.first; threads->staged && first < slice.end; first += step)
        collect_step(threads, first, smaller(step, slice.end - first));
}

static int reduce_over_ranks(const struct threads *threads, struct slice slice, MPI_Comm comm)
{
    const bool in_place = threads->staged || threads->send == MPI_IN_PLACE;
    struct tally tally;
    if (settings.report)
        tally_begin(&tally, CALL_Allreduce);
    const int result = wrap_MPI_Allreduce(
        in_place ? MPI_IN_PLACE : unit_at(threads, threads->send, slice.first),
        unit_at(threads, threads->staged ? threads->middle : threads->receive, slice.first),
        (MPI_Count)(slice.end - slice.first), threads->unit->handle, threads->op, comm);
    if (settings.report)
        tally_end(&tally, CALL_Allreduce, (slice.end - slice.first) * threads->unit->layout.size);
    return result;
}

static int reduce_whole(const struct participant *leader)
{
    const struct threads *threads = leader->threads;
    return leader->ranks == 1 && threads->staged
               ? MPI_SUCCESS
               : reduce_over_ranks(threads, (struct slice){0, threads->units}, leader->site.comm);
}

static void hand_out(const struct threads *threads, void *receive, struct slice slice)
{
    if (!threads->staged || slice.end == slice.first)
        return;
    const struct buffer to = own_from(threads, receive, slice.first);
    const struct buffer from = middle_from(threads, slice.first);
    buffer_copy(&to, &from, (slice.end - slice.first) * threads->unit->layout.size);
}

/* ---- The leader's tasks ---- */

static int check_slots(struct participant *leader)
{
    const struct threads *threads = leader->threads;
    const struct call_site site = leader->site;
    const struct comm *known = comm_known(site.comm);
    int is_inter = known && known->facts.is_inter, result = MPI_SUCCESS;
    if (!handle_is(site.comm, HANDLE_COMM))
        return site_refuses(site, MPI_ERR_COMM, "comm is not a communicator");
    if (known)
        leader->ranks = known->size;
    else if ((result = host.Comm_test_inter(site.comm, &is_inter)) ||
             (result = host.Comm_size(site.comm, &leader->ranks)))
        return result;
    if (is_inter)
        return site_refuses(site, MPI_ERR_COMM, "comm is an intercommunicator");
    for (int index = 0; index < threads->team->size; index++) {
        const struct thread_slot *slot = &threads->team->slots[index];
        const bool lacks_send = slot->send != MPI_IN_PLACE && is_missing(slot->send, threads->type);
        if (slot->context != (uintptr_t)site.comm)
            return site_refuses(site, MPI_ERR_COMM, "the participants differ in comm");
        if (threads->bytes > 0 && (lacks_send || is_missing(slot->receive, threads->type)))
            return site_refuses(site, MPI_ERR_BUFFER, "%s of thread %d is not an address",
                                lacks_send ? "sendbuf" : "recvbuf", index);
    }
    return MPI_SUCCESS;
}

static int do_alone(void *context)
{
    struct participant *leader = context;
    const struct threads *threads = leader->threads;
    const struct slice whole = {0, threads->units};
    int result = check_slots(leader);
    if (result != MPI_SUCCESS || threads->bytes == 0)
        return result;
    collect(threads, whole);
    if ((result = reduce_whole(leader)) != MPI_SUCCESS)
        return result;
    if (threads->in_slots)
        copy_bytes(threads->team->payload, threads->middle, threads->bytes);
    else if (!threads->each)
        hand_out(threads, threads->receive, whole);
    return MPI_SUCCESS;
}

/* A user's op runs through the host. */
static bool all_collect(const struct threads *threads)
{
    return threads->kernel || !threads->each || threads->level == MPI_THREAD_MULTIPLE;
}

/* Ranks use as many channels as the one with the fewest threads can. */
static int plan(void *context)
{
    struct participant *leader = context;
    struct threads *threads = leader->threads;
    const size_t most = smaller(threads->bytes / CHANNEL_BYTES, MOST_CHANNELS);
    int result = check_slots(leader), count = 1;
    if (result == MPI_SUCCESS && leader->ranks > 1 && most > 1) {
        if (threads->level == MPI_THREAD_MULTIPLE)
            count = (int)smaller(most, (size_t)threads->team->size);
        result = wrap_MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_MIN, leader->site.comm);
    }
    if (result == MPI_SUCCESS && count > 1)
        result = channels_of(leader->site.comm, count, &threads->channels);
    threads->channel_count = count;
    return result;
}

static int finish_collecting(void *context)
{
    const struct participant *leader = context;
    const struct threads *threads = leader->threads;
    if (!all_collect(threads))
        collect(threads, (struct slice){0, threads->units});
    return threads->channel_count > 1 ? MPI_SUCCESS : reduce_whole(leader);
}

static int finish_channels(void *context)
{
    const struct participant *leader = context;
    for (int index = 0; index < leader->threads->channel_count; index++) {
        const int result = leader->threads->team->slots[index].result;
        if (result != MPI_SUCCESS) {
            host.Comm_call_errhandler(leader->site.comm, result);
            return result;
        }
    }
    return MPI_SUCCESS;
}

static int nothing(void *context)
{
    (void)context;
    return MPI_SUCCESS;
}

/* ---- Every thread's part ---- */

static int meet(struct participant *self, int (*task)(void *context))
{
    struct thread_team *team = self->threads->team;
    const int verdict = thread_team_meet(team, &team->slots[self->index], self->leads, task, self);
    if (likely(verdict != VERDICT_NO_LEADER))
        return verdict;
    return self->index > 0 ? MPI_ERR_OTHER
                           : site_refuses(self->site, MPI_ERR_OTHER,
                                          "under MPI_THREAD_FUNNELED the main thread must be one "
                                          "of the participants");
}

static int share_the_work(struct participant *self, struct thread_slot *slot)
{
    const struct threads *threads = self->threads;
    const struct slice own = slice_of(threads, self->index, threads->team->size);
    int result = meet(self, plan);
    if (result != MPI_SUCCESS)
        return result;
    const int channels = threads->channel_count;
    if (all_collect(threads))
        collect(threads, own);
    if ((result = meet(self, finish_collecting)) == MPI_SUCCESS && channels > 1) {
        if (self->index < channels)
            slot->result = reduce_over_ranks(threads, slice_of(threads, self->index, channels),
                                             threads->channels[self->index]);
        result = meet(self, finish_channels);
    }
    if (result != MPI_SUCCESS || threads->each || !threads->staged)
        return result;
    hand_out(threads, threads->receive, own);
    return meet(self, nothing);
}

int threads_allreduce(struct threads *threads, int index, const char *call)
{
    struct thread_slot *slot = &threads->team->slots[index];
    void *receive = slot->receive;
    const void *operand = slot->send == MPI_IN_PLACE ? receive : slot->send;
    struct participant self = {.threads = threads,
                               .site = {call, (MPI_Comm)slot->context},
                               .index = index,
                               .leads = threads->level >= MPI_THREAD_SERIALIZED
                                            ? index == 0
                                            : pthread_equal(pthread_self(), threads->maker)};
    if (threads->in_slots && !is_missing(operand, threads->type))
        copy_bytes(slot->payload, operand, threads->bytes);
    const int result =
        threads->bytes < SHARED_BYTES ? meet(&self, do_alone) : share_the_work(&self, slot);
    /* The result stays where it is until this thread comes to the next meeting. */
    if (result == MPI_SUCCESS && threads->in_slots)
        copy_bytes(receive, threads->team->payload, threads->bytes);
    else if (result == MPI_SUCCESS && threads->each)
        hand_out(threads, receive, (struct slice){0, threads->units});
    return result;
}

#include "p2p/helper.h"

#include "p2p/engine.h"
#include "shm/sleep.h"

#include <errno.h>
#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ASLEEP = 0, AWAKE = 1, RUNG_FOR_ENGINE = 2, RUNG_FOR_DUTY = 4, RUNG_FOR_ERRAND = 8 };

enum {
    /* A wake-up takes the helper's rank about 20 us of its core, so shorter delays are sat out. */
    PERIOD = 50000,
    PERIOD_PER_PEER = 1000,          /* keeps the looks at many peers to about 1% of the time */
    PERIOD_OVERSUBSCRIBED = 1000000, /* there the peer is most likely just waiting for a core */
    IDLE = 20000, /* the helper stays this long for more work, if it expects any */
};

static pthread_t thread;
static bool running;
static _Atomic bool stopping;
static struct mark {
    uint64_t progress; /* how far the channel had come when a step was last owed, or 0 */
    uint64_t since;
} * marks; /* by node rank */

static bool (*_Atomic its_duty)(void);
static void (*_Atomic its_errand)(void);

static void ring(int peer, uint32_t reason)
{
    _Atomic uint32_t *word = &node_header(peer)->helper;
    if (atomic_fetch_or(word, reason) == ASLEEP) /* pairs with the exchange in run */
        sleep_wake_all(word);
}

void helper_ring(int peer)
{
    ring(peer, RUNG_FOR_DUTY);
}

void helper_take_on(bool (*duty)(void))
{
    its_duty = duty;
}

void helper_send_on_errand(void (*errand)(void))
{
    its_errand = errand;
    ring(node.rank, RUNG_FOR_ERRAND);
}

static bool do_duty(void)
{
    bool (*const duty)(void) = its_duty;
    return duty && duty();
}

#define NOTHING_OWED UINT64_MAX

/* A peer that has yet to send what this rank expects is most likely still making it. Its helper
 * would hold that up for a whole copy, which the two ranks could otherwise make at the same time.
 * So the offers wait about sixteen times as long as that copy. */
static uint64_t patience_for_answers(const struct backlog *backlog)
{
    enum { NANOSECONDS_PER_BYTE = 2, MOST_PATIENCE = 20000000 };
    return receiver.posted.count == 0
               ? 0
               : smaller(backlog->unanswered_bytes, MOST_PATIENCE / NANOSECONDS_PER_BYTE) *
                     NANOSECONDS_PER_BYTE;
}

/* For how long the peer may owe a step before its helper is rung. That takes a period at least. */
static uint64_t patience_with(struct channel *channel)
{
    const struct backlog *backlog = &backlogs[channel->peer];
    /* Its helper could only take its core, and then wait for the engine. */
    if (channel->peer == node.rank ||
        atomic_load_explicit(&channel->peer_area->is_fetching, memory_order_relaxed))
        return NOTHING_OWED;
    if (atomic_load_explicit(&channel->theirs->has_backlog, memory_order_relaxed))
        return 0;
    const bool is_stuck = backlog->listed || backlog->cancelling > 0 ||
                          receiver.inflows[channel->peer].streams > 0 ||
                          (first_backlog && pool_waits_for(channel));
    /* A message that no receive is posted for can wait until its receiver next calls. */
    const bool may_be_matched =
        backlog->unanswered > 0 &&
        atomic_load_explicit(&channel->peer_area->has_receives, memory_order_relaxed);
    if ((!is_stuck && !may_be_matched) || channel_has_room(channel, 1))
        return NOTHING_OWED;
    return is_stuck ? 0 : patience_for_answers(backlog);
}

bool helpers_ring_if_due(void)
{
    static uint64_t due;
    const uint64_t now = nanoseconds();
    if (now < due)
        return false;
    due = now + larger(node.oversubscribed ? PERIOD_OVERSUBSCRIBED : PERIOD,
                       (size_t)channels.known_count * PERIOD_PER_PEER);
    const bool found = engine_thorough_round();
    for (int i = 0; i < channels.known_count; i++) {
        struct channel *channel = &channels.all[channels.known[i]];
        struct mark *mark = &marks[channel->peer];
        const uint64_t patience = patience_with(channel);
        const uint64_t progress =
            patience == NOTHING_OWED ? 0 : (uint64_t)channel->acknowledged + channel->received + 1;
        if (progress != mark->progress)
            *mark = (struct mark){progress, now};
        else if (progress != 0 && now - mark->since >= patience)
            ring(channel->peer, RUNG_FOR_ENGINE);
    }
    return found;
}

/* Returns by how many bytes the unexpected messages have grown, and sets *held to their total. */
static size_t visit(size_t *held)
{
    enum { MOST_GROWTH = 4 << 20, STILL_RECEIVING = 20000000 };
    biased_begin_visit(&engine.lock);
    const size_t before = *held = receiver.held;
    if (!channels.connected) { /* a peer has been quicker, and will ring again */
        biased_end_visit(&engine.lock);
        return 0;
    }
    receiver.sparing = nanoseconds() - receiver.relieved_at < STILL_RECEIVING;
    bool found = engine_thorough_round();
    for (uint64_t worked = nanoseconds(), now = worked;
         now - worked < IDLE && (found || engine_has_pending() || receiver.held != before) &&
         !biased_lock_is_wanted(&engine.lock) && receiver.held < before + MOST_GROWTH;
         now = nanoseconds()) {
        /* This rank's backlog may in turn be waiting for a third rank to free the pool. */
        found = engine_round();
        do_duty();
        if (helpers_ring_if_due() || found)
            worked = nanoseconds();
        else
            cpu_relax();
    }
    *held = receiver.held;
    receiver.sparing = false;
    biased_end_visit(&engine.lock);
    return *held - smaller(before, *held);
}

/* The host would stop a flood while the receiver computes. We cannot tell that from a receiver that
 * waits in the host for this very sender, so we slow the flood ever more: the first 256 MiB take a
 * third of a second, 1 GiB takes 21 s, and an hour brings under 6 GiB. */
static void slow_a_flood(size_t growth, size_t held)
{
    const double scale = 256.0 * MIB, share = (double)held / scale;
    const uint64_t delay = (uint64_t)(1e9 * (double)growth / scale * share * share);
    for (uint64_t slept = 0; slept + 1000 < delay && !stopping; slept += 10000000) {
        nanosleep(&(struct timespec){.tv_nsec = (long)smaller(delay - slept, 10000000)}, NULL);
        do_duty();
    }
}

/* It ends early for a ring, which may be for the engine. */
static void stay_on_duty(const _Atomic uint32_t *word)
{
    enum { LOOKS_PER_CLOCK = 8 };
    uint64_t worked = nanoseconds(), now;
    do {
        bool found = false;
        for (int look = 0; look < LOOKS_PER_CLOCK; look++) {
            found |= do_duty();
            cpu_relax();
        }
        now = nanoseconds();
        worked = found ? now : worked;
    } while (now - worked < IDLE && atomic_load_explicit(word, memory_order_relaxed) == AWAKE);
}

static void *run(void *unused)
{
    _Atomic uint32_t *word = &node_header(node.rank)->helper;
    (void)unused;
    pthread_setname_np(pthread_self(), "shmlane-helper");
    biased_locks_enable();
    while (!stopping && node.size > 1) { /* alone on its node, it would never be rung */
        uint32_t state = AWAKE;
        if (atomic_compare_exchange_strong(word, &state, ASLEEP) || state == ASLEEP) {
            syscall(SYS_futex, word, FUTEX_WAIT, ASLEEP, NULL, NULL, 0);
            continue;
        }
        const uint32_t reasons = atomic_exchange(word, AWAKE);
        if (stopping)
            break;
        if (reasons & RUNG_FOR_ENGINE) {
            size_t held;
            const size_t growth = visit(&held);
            slow_a_flood(growth, held);
        }
        if (reasons & RUNG_FOR_DUTY)
            stay_on_duty(word);
        if (reasons & RUNG_FOR_ERRAND)
            its_errand();
    }
    return NULL;
}

static int add_thread_local_bytes(struct dl_phdr_info *object, size_t info_bytes, void *total)
{
    (void)info_bytes;
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    return 0;
}

/* The default stack follows `ulimit -s`, which programs set to gigabytes. glibc takes the program's
 * thread-local variables out of the size that is asked for. It also takes a reserve for libraries
 * that are loaded later, which the user can raise, so the size may still be refused. */
static bool create_thread(void)
{
    size_t thread_local_bytes = 0;
    dl_iterate_phdr(add_thread_local_bytes, &thread_local_bytes);
    int error = EINVAL;
    for (size_t bytes = 512 * KIB; error == EINVAL && bytes <= 4096 * MIB; bytes *= 2) {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, bytes + thread_local_bytes);
        error = pthread_create(&thread, &attributes, run, NULL);
        pthread_attr_destroy(&attributes);
    }
    return error == 0;
}

static bool start_thread(void)
{
    sigset_t all, before;
    if (!marks && !(marks = calloc((size_t)node.size, sizeof *marks)))
        return false;
    stopping = false;
    sigfillset(&all);
    /* The program may protect its buffers and handle the faults, as trackers of dirty pages do. */
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* a new thread inherits the mask */
    const bool created = create_thread();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return created;
}

bool helper_start(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    const bool runs = running = running || start_thread();
    pthread_mutex_unlock(&mutex);
    return runs;
}

void helper_stop(void)
{
    if (!running)
        return;
    running = false;
    stopping = true;
    ring(node.rank, RUNG_FOR_DUTY);
    pthread_join(thread, NULL);
}

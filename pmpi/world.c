/* Start-up and shut-down. Ranks exchange one introduction each, attach to their node's segments,
 * and then agree on how that went. */
#include "pmpi/world.h"

#include "atomics/lock.h"
#include "pmpi/comms.h"
#include "pmpi/linked.h"
#include "pmpi/pending.h"
#include "pmpi/reducer.h"
#include "pmpi/shells.h"
#include "pmpi/spill.h"
#include "shm/fork.h"
#include "shm/machine.h"
#include "shm/sleep.h"
#include "shm/topology.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct world world = {.aside = REASON_NOT_RUNNING, .everyone = MPI_COMM_NULL};

/* Every release must keep its length and its first two fields, to recognise another release. */
struct introduction {
    uint64_t release;
    uint8_t report;
    uint8_t aside, misconfigured, disable, check, reproducible, lockfree;
    uint64_t tuning;
    struct card card;
    struct cores cores;
    char unused[48];
};
static_assert(sizeof(struct introduction) == 200, "the same in every release");

static pthread_mutex_t self_mutex = PTHREAD_MUTEX_INITIALIZER;
static const char *sharing_problem;
static int finalize_key;

void self_lock(void)
{
    pthread_mutex_lock(&self_mutex);
}

void self_unlock(void)
{
    pthread_mutex_unlock(&self_mutex);
}

void world_poke(void)
{
    /* A probe that finds a message makes no progress. Callbacks may still use a window after our
     * shut-down, and then any tag may be in use. */
    int found;
    if (likely(world.everyone != MPI_COMM_NULL))
        host()->Iprobe(MPI_ANY_SOURCE, POKE_TAG, world.everyone, &found, MPI_STATUS_IGNORE);
    else
        host()->Iprobe(world.rank, INT16_MAX, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    spill_sweep();
}

int world_wait(MPI_Request *request, MPI_Status *status)
{
    struct waiter waiter = waiter_for_host();
    do {
        int ended, result = host()->Test(request, &ended, status);
        if (result != MPI_SUCCESS || ended)
            return result;
    } while (waiter_pause(&waiter));
    return host()->Wait(request,
                        status); /* what a death means for its request is the host's call */
}

static struct introduction introduce(char *message)
{
    struct introduction self = {
        .release = hash_bytes(HASH_START, SHMLANE_VERSION, strlen(SHMLANE_VERSION))};
    self.misconfigured = !settings_read(environ, message) || !settings_load_tuning(message);
    self.report = settings.report;
    self.disable = (uint8_t)settings.disable;
    self.check = settings.check;
    self.reproducible = settings.reproducible;
    self.lockfree = settings.lockfree;
    self.tuning = hash_bytes(hash_bytes(HASH_START, &tuning.forced, sizeof tuning.forced),
                             tuning.rules, tuning.rule_count * sizeof(struct rule));
    if (settings.disable == DISABLE_ALL)
        self.aside = REASON_DISABLED;
    else if (!host_is_recent())
        self.aside = REASON_OLD_HOST;
    else if (!settings.host_buffers && host_takes_gpu_pointers())
        self.aside = REASON_GPU;
    else if (host_splits_threads())
        self.aside = REASON_THREAD_SPLIT;
    else if ((sharing_problem = node_prepare(&self.card, world.rank)))
        self.aside = REASON_NO_SHARING;
    if (settings.split_count > 0)
        self.card.processes += settings.split[world.rank % settings.split_count];
    machine_cores(&self.cores);
    return self;
}

/* All ranks call this, and `culprit` is the same on all. */
static _Noreturn void refuse_to_start(int culprit, const char *message)
{
    if (culprit == world.rank)
        fprintf(stderr, "shmlane: %s\n", message);
    host()->Comm_free(&world.everyone);
    host()->Comm_free(&world.self);
    host()->Finalize();
    exit(EXIT_FAILURE);
}

/* Where ranks differ, each setting goes the more careful way. Returns why to stand aside. */
static enum reason merge(const struct introduction *all, const char *message)
{
    enum reason aside = SERVED;
    int differing = 0;
    for (int rank = 0; rank < world.size; rank++) {
        settings.report |= all[rank].report;
        aside = all[rank].release != all[0].release ? REASON_VERSIONS : aside;
    }
    for (int rank = 0; rank < world.size && aside != REASON_VERSIONS; rank++) {
        const struct introduction *other = &all[rank];
        if (other->misconfigured)
            refuse_to_start(rank, message);
        aside = aside ? aside : other->aside;
        settings.disable |= other->disable;
        settings.check |= other->check;
        settings.reproducible |= other->reproducible;
        settings.lockfree |= other->lockfree;
        if (other->tuning != all[0].tuning) {
            tuning.forced = (struct forced){0};
            tuning.rule_count = 0;
        }
        if (!differing && (other->tuning != all[0].tuning || other->disable != all[0].disable ||
                           other->check != all[0].check || other->lockfree != all[0].lockfree ||
                           other->reproducible != all[0].reproducible))
            differing = rank;
    }
    if (world.rank == 0 && aside == REASON_VERSIONS)
        fprintf(stderr, "shmlane: %s; standing aside\n", reason_text(aside));
    else if (world.rank == 0 && differing)
        fprintf(
            stderr,
            "shmlane: the settings of ranks 0 and %d differ; a switch that one has on holds for "
            "all, and differing algorithms or tuning files are ignored\n",
            differing);
    return aside;
}

static int compare_ranks(const void *left, const void *right, void *introductions)
{
    const struct introduction *all = introductions;
    const int a = *(const int *)left, b = *(const int *)right;
    const uint64_t x = all[a].card.processes, y = all[b].card.processes;
    return x != y ? (x > y) - (x < y) : a - b;
}

static bool find_residences(struct introduction *all)
{
    int *order = malloc((size_t)world.size * sizeof *order);
    world.residences = order ? calloc((size_t)world.size, sizeof *world.residences) : NULL;
    if (world.residences) {
        for (int rank = 0; rank < world.size; rank++)
            order[rank] = rank;
        qsort_r(order, (size_t)world.size, sizeof *order, compare_ranks, all);
        for (int i = 0, first = 0; i < world.size; i++) {
            first = all[order[i]].card.processes == all[order[first]].card.processes ? first : i;
            world.residences[order[i]] = (struct residence){order[first], i - first};
        }
    }
    free(order);
    return world.residences != NULL;
}

static const char *attach(struct introduction *all, bool *crowded)
{
    const struct introduction *self = &all[world.rank];
    struct card *cards = malloc((size_t)world.size * sizeof *cards);
    struct cores *cores = malloc((size_t)world.size * sizeof *cores);
    const char *problem = "out of memory";
    if (cards && cores && find_residences(all)) {
        int peers = 0, neighbours = 0; /* containers on one machine share its cores */
        for (int rank = 0; rank < world.size; rank++) {
            if (all[rank].card.processes == self->card.processes)
                cards[peers++] = all[rank].card;
            if (all[rank].card.machine == self->card.machine)
                cores[neighbours++] = all[rank].cores;
        }
        *crowded = settings.crowded == CROWDED_AUTO
                       ? machine_crowded(&self->cores, cores, neighbours)
                       : settings.crowded;
        problem = peers > LOCK_MOST_RANKS
                      ? "the node has too many ranks"
                      : node_attach(cards, peers, world.residences[world.rank].peer);
    }
    free(cards);
    free(cores);
    return problem;
}

static enum reason join_node(struct introduction *all)
{
    enum { FAILED, CROWDED, BAD_TOPOLOGY, OUTCOMES };
    int outcome[OUTCOMES] = {0};
    bool crowded = false;
    MPI_Request request = MPI_REQUEST_NULL;
    outcome[FAILED] = (sharing_problem = attach(all, &crowded)) != NULL;
    outcome[CROWDED] = crowded;
    if (!outcome[FAILED] && node.rank == 0 && !topology_publish(settings.topology) &&
        *settings.topology)
        outcome[BAD_TOPOLOGY] = world.rank + 1;
    if (!outcome[FAILED] && crowded)
        atomic_store(&node_header(0)->crowded, true);
    world_finish(host()->Iallreduce(MPI_IN_PLACE, outcome, OUTCOMES, MPI_INT, MPI_MAX,
                                    world.everyone, &request),
                 &request);
    if (outcome[BAD_TOPOLOGY])
        refuse_to_start(outcome[BAD_TOPOLOGY] - 1,
                        "SHMLANE_TOPOLOGY: expected an hwloc synthetic description, such as "
                        "'pack:2 l3:4 core:8 pu:1'");
    if (outcome[FAILED])
        return REASON_NO_SHARING;
    world.polite = node.crowded = atomic_load(&node_header(0)->crowded);
    world.any_crowded = outcome[CROWDED];
    return SERVED;
}

/* The first attribute of MPI_COMM_SELF is the last to be deleted, so this runs after the program's
 * own finalize callbacks. The segments stay mapped: the program may still hold their memory. */
static int shut_down(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    MPI_Request request = MPI_REQUEST_NULL;
    linked_shut_down();
    if (settings.report)
        report_finish(sharing_problem);
    if (!world.aside) {
        /* The program's last collectives did not reach the host, which may therefore still have
         * packets to send or to answer. MPICH 4.0 on UCX would wait for those for ever. */
        world_finish(host()->Ibarrier(world.everyone, &request), &request);
        spill_shut_down();
        world_poke();
        world.aside = REASON_NOT_RUNNING;
        pending_shut_down();
        shells_shut_down();
        comms_shut_down();
        host()->Group_free(&world.group);
        atomic_store(&node_header(node.rank)->finished, true);
    }
    reducer_shut_down();
    if (!shells_are_in_use()) /* later callbacks, or a session, may still use those windows */
        types_shut_down();
    world.polite = world.any_crowded = false;
    host()->Comm_free(&world.self);
    host()->Comm_free(&world.everyone);
    return host()->Comm_free_keyval(&finalize_key);
}

static void open_communicators(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    host()->Comm_size(MPI_COMM_WORLD, &world.size);
    host()->Comm_rank(MPI_COMM_WORLD, &world.rank);
    world_finish(host()->Comm_idup(MPI_COMM_WORLD, &world.everyone, &request), &request);
    host()->Comm_dup(MPI_COMM_SELF, &world.self);
    host()->Comm_set_errhandler(world.self, MPI_ERRORS_RETURN);
}

static int start_up(int initialized)
{
    char message[MESSAGE_BYTES] = "";
    MPI_Request request = MPI_REQUEST_NULL;
    if (initialized != MPI_SUCCESS || world.size > 0)
        return initialized;
    open_communicators();
    if (world.rank == 0)
        settings_warn_of_typos(environ);

    const struct introduction self = introduce(message);
    struct introduction *all = malloc((size_t)world.size * sizeof *all);
    if (!all)
        return host()->Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_NO_MEM);
    world_finish(host()->Iallgather(&self, sizeof self, MPI_BYTE, all, sizeof self, MPI_BYTE,
                                    world.everyone, &request),
                 &request);
    enum reason aside = merge(all, message);
    if (!aside)
        aside = join_node(all);
    free(all);

    report_start();
    host()->Comm_create_keyval(MPI_COMM_NULL_COPY_FN, shut_down, &finalize_key, NULL);
    host()->Comm_set_attr(MPI_COMM_SELF, finalize_key, NULL);
    kernels_choose((enum isa)settings.isa);
    types_start();
    reducer_start();
    world.aside = aside;
    if (aside) {
        node_detach();
        return MPI_SUCCESS;
    }
    if (!settings.io_uring)
        sleep_forbid_uring();
    int level;
    host()->Query_thread(&level);
    node.one_caller = level != MPI_THREAD_MULTIPLE;
    waiting_start(world_poke);
    fork_watch();
    spill_start();
    host()->Comm_group(MPI_COMM_WORLD, &world.group);
    comms_start();
    return MPI_SUCCESS;
}

int MPI_Init(int *argc, char ***argv)
{
    return start_up(host()->Init(argc, argv));
}
ALSO_PMPI(Init);

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    return start_up(host()->Init_thread(argc, argv, required, provided));
}
ALSO_PMPI(Init_thread);

const char *shmlane_version(void)
{
    return SHMLANE_VERSION;
}

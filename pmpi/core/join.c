#include "pmpi/core/join.h"

#include "atomics/lock.h"
#include "p2p/p2p.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/host_wait.h"
#include "pmpi/core/settings.h"
#include "shm/machine.h"
#include "shm/topology.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Every release must keep its length and its first two fields, to recognise another release. */
struct startup_record {
    uint64_t release;
    uint8_t report;
    uint8_t inactive, misconfigured, disable, check, reproducible, lockfree;
    uint64_t tuning;
    struct segment_address address;
    struct cores cores;
    char unused[48];
};
static_assert(sizeof(struct startup_record) == 200, "the same in every release");

static const char *sharing_problem;

static struct startup_record describe_self(char *message)
{
    struct startup_record self = {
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
        self.inactive = REASON_DISABLED;
    else if (!host_has_mpi_4())
        self.inactive = REASON_OLD_HOST;
    else if (!settings.host_buffers && host_takes_gpu_pointers())
        self.inactive = REASON_GPU;
    else if (host_splits_threads())
        self.inactive = REASON_THREAD_SPLIT;
    else if ((sharing_problem = node_prepare(&self.address, world.rank)))
        self.inactive = REASON_NO_SHARING;
    if (settings.split_count > 0)
        self.address.processes += settings.split[world.rank % settings.split_count];
    machine_cores(&self.cores);
    return self;
}

/* All ranks call this, and `culprit` is the same on all. */
static _Noreturn void refuse_to_start(int culprit, const char *message)
{
    if (culprit == world.rank)
        fprintf(stderr, "shmlane: %s\n", message);
    host.Comm_free(&world.everyone);
    host.Comm_free(&world.self);
    host.Finalize();
    exit(EXIT_FAILURE);
}

/* Where ranks differ, each setting goes the more careful way. Returns why to stand aside. */
static enum reason merge(const struct startup_record *all, const char *message)
{
    enum reason inactive = SERVED;
    int differing = 0;
    for (int rank = 0; rank < world.size; rank++) {
        settings.report |= all[rank].report;
        inactive = all[rank].release != all[0].release ? REASON_VERSIONS : inactive;
    }
    for (int rank = 0; rank < world.size && inactive != REASON_VERSIONS; rank++) {
        const struct startup_record *other = &all[rank];
        if (other->misconfigured)
            refuse_to_start(rank, message);
        inactive = inactive ? inactive : other->inactive;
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
    if (world.rank == 0 && inactive == REASON_VERSIONS)
        fprintf(stderr, "shmlane: %s; standing aside\n", reason_text(inactive));
    else if (world.rank == 0 && differing)
        fprintf(
            stderr,
            "shmlane: the settings of ranks 0 and %d differ; a switch that one has on holds for "
            "all, and differing algorithms or tuning files are ignored\n",
            differing);
    return inactive;
}

static int compare_ranks(const void *left, const void *right, void *records)
{
    const struct startup_record *all = records;
    const int a = *(const int *)left, b = *(const int *)right;
    const uint64_t x = all[a].address.processes, y = all[b].address.processes;
    return x != y ? (x > y) - (x < y) : a - b;
}

static bool find_locations(struct startup_record *all)
{
    int *order = malloc((size_t)world.size * sizeof *order);
    world.locations = order ? calloc((size_t)world.size, sizeof *world.locations) : NULL;
    if (world.locations) {
        for (int rank = 0; rank < world.size; rank++)
            order[rank] = rank;
        qsort_r(order, (size_t)world.size, sizeof *order, compare_ranks, all);
        for (int i = 0, first = 0; i < world.size; i++) {
            first =
                all[order[i]].address.processes == all[order[first]].address.processes ? first : i;
            world.locations[order[i]] = (struct location){order[first], i - first};
        }
    }
    free(order);
    return world.locations != NULL;
}

static const char *attach(struct startup_record *all, bool *oversubscribed)
{
    const struct startup_record *self = &all[world.rank];
    struct segment_address *addresses = malloc((size_t)world.size * sizeof *addresses);
    struct cores *cores = malloc((size_t)world.size * sizeof *cores);
    const char *problem = "out of memory";
    if (addresses && cores && find_locations(all)) {
        int peers = 0, neighbours = 0; /* containers on one machine share its cores */
        for (int rank = 0; rank < world.size; rank++) {
            if (all[rank].address.processes == self->address.processes)
                addresses[peers++] = all[rank].address;
            if (all[rank].address.machine == self->address.machine)
                cores[neighbours++] = all[rank].cores;
        }
        *oversubscribed = settings.crowded == CROWDED_AUTO
                              ? machine_oversubscribed(&self->cores, cores, neighbours)
                              : settings.crowded;
        problem = peers > LOCK_MOST_RANKS
                      ? "the node has too many ranks"
                      : node_attach(addresses, peers, world.locations[world.rank].peer);
    }
    free(addresses);
    free(cores);
    return problem;
}

static enum reason join_node(struct startup_record *all)
{
    enum { FAILED, OVERSUBSCRIBED, BAD_TOPOLOGY, NO_CHANNELS, OUTCOMES };
    int outcome[OUTCOMES] = {0};
    bool oversubscribed = false;
    MPI_Request request = MPI_REQUEST_NULL;
    outcome[FAILED] = (sharing_problem = attach(all, &oversubscribed)) != NULL;
    outcome[OVERSUBSCRIBED] = oversubscribed;
    if (!outcome[FAILED] && node.rank == 0 && !topology_publish(settings.topology) &&
        *settings.topology)
        outcome[BAD_TOPOLOGY] = world.rank + 1;
    if (!outcome[FAILED] && oversubscribed)
        atomic_store(&node_header(0)->oversubscribed, true);
    const bool needs_channels = ~settings.disable & (DISABLE_P2P | DISABLE_COLL | DISABLE_NBC);
    outcome[NO_CHANNELS] = outcome[FAILED] || !needs_channels || !p2p_open();
    host_finish(host.Iallreduce(MPI_IN_PLACE, outcome, OUTCOMES, MPI_INT, MPI_MAX, world.everyone,
                                &request),
                &request);
    if (outcome[NO_CHANNELS])
        p2p_discard();
    if (outcome[BAD_TOPOLOGY])
        refuse_to_start(outcome[BAD_TOPOLOGY] - 1,
                        "SHMLANE_TOPOLOGY: expected an hwloc synthetic description, such as "
                        "'pack:2 l3:4 core:8 pu:1'");
    if (outcome[FAILED])
        return REASON_NO_SHARING;
    world.yield_in_host_calls = node.oversubscribed = atomic_load(&node_header(0)->oversubscribed);
    world.yield_in_host_collectives = outcome[OVERSUBSCRIBED];
    if ((world.has_channels = !outcome[NO_CHANNELS]))
        p2p_connect();
    return SERVED;
}

static void open_communicators(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    host.Comm_size(MPI_COMM_WORLD, &world.size);
    host.Comm_rank(MPI_COMM_WORLD, &world.rank);
    host_finish(host.Comm_idup(MPI_COMM_WORLD, &world.everyone, &request), &request);
    host.Comm_dup(MPI_COMM_SELF, &world.self);
    host.Comm_set_errhandler(world.self, MPI_ERRORS_RETURN);
    int *highest_tag, found;
    host.Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &highest_tag, &found);
    world.highest_tag = *highest_tag;
}

enum reason world_join(void)
{
    char message[MESSAGE_BYTES] = "";
    MPI_Request request = MPI_REQUEST_NULL;
    open_communicators();
    if (world.rank == 0)
        settings_warn_of_typos(environ);

    const struct startup_record self = describe_self(message);
    struct startup_record *all = malloc((size_t)world.size * sizeof *all);
    if (!all)
        die_without_memory(MPI_COMM_WORLD);
    host_finish(host.Iallgather(&self, sizeof self, MPI_BYTE, all, sizeof self, MPI_BYTE,
                                world.everyone, &request),
                &request);
    enum reason inactive = merge(all, message);
    if (!inactive)
        inactive = join_node(all);
    free(all);
    if (inactive)
        node_detach();
    return inactive;
}

const char *world_sharing_problem(void)
{
    return sharing_problem;
}

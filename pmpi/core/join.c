#include "pmpi/core/join.h"

#include "atomics/lock.h"
#include "p2p/p2p.h"
#include "pmpi/abi/verify.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/host_wait.h"
#include "pmpi/core/mistakes.h"
#include "pmpi/core/release.h"
#include "pmpi/core/rendezvous.h"
#include "pmpi/core/settings.h"
#include "shm/topology.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { DISABLE_BITS = 8, RANK_BITS = 31 };

/* What a rank says of itself. All learn the maximum of each number. */
struct ballot {
    int64_t inactive;
    int64_t misconfigured; /* the world's size less the rank, so that the lowest rank wins */
    int64_t report, check, reproducible, lockfree, disable[DISABLE_BITS];
    int64_t tuning, negated_tuning; /* a hash */
    /* A hash of all that ranks should have in common, and its complement, each above the rank. */
    int64_t switches[2];
};

static const char *sharing_problem;

static enum reason prepare(struct segment_address *address)
{
    if (settings.disable == DISABLE_ALL)
        return REASON_DISABLED;
    if (!host_has_our_abi(world.self))
        return REASON_OTHER_ABI;
    if (host_tolerates_faults())
        return REASON_FAULT_TOLERANCE;
    if (!settings.host_buffers && host_takes_gpu_pointers())
        return REASON_GPU;
    if (host_has_openshmem())
        return REASON_OPENSHMEM;
    if (host_splits_threads())
        return REASON_THREAD_SPLIT;
    if ((sharing_problem = node_prepare(address, world.rank)))
        return REASON_NO_SHARING;
    if (settings.split_count > 0)
        address->processes += settings.split[world.rank % settings.split_count];
    return SERVED;
}

static struct ballot ballot_of(enum reason inactive, bool configured)
{
    const uint64_t tuned = hash_bytes(hash_bytes(HASH_START, &tuning.forced, sizeof tuning.forced),
                                      tuning.rules, tuning.rule_count * sizeof(struct rule));
    const uint8_t switches[] = {(uint8_t)settings.disable, settings.check, settings.reproducible,
                                settings.lockfree};
    const uint32_t hash = (uint32_t)hash_bytes(tuned, switches, sizeof switches);
    struct ballot ballot = {.inactive = inactive,
                            .misconfigured = configured ? 0 : world.size - world.rank,
                            .report = settings.report,
                            .check = settings.check,
                            .reproducible = settings.reproducible,
                            .lockfree = settings.lockfree,
                            .tuning = (int64_t)(tuned >> 1),
                            .negated_tuning = -(int64_t)(tuned >> 1),
                            .switches = {(int64_t)hash << RANK_BITS | world.rank,
                                         (int64_t)~hash << RANK_BITS | world.rank}};
    for (int bit = 0; bit < DISABLE_BITS; bit++)
        ballot.disable[bit] = settings.disable >> bit & 1;
    return ballot;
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

static void warn_of_differences(const struct ballot *own, const struct ballot *all)
{
    for (size_t i = 0; i < LENGTH(all->switches); i++) {
        if (all->switches[i] >> RANK_BITS == own->switches[i] >> RANK_BITS)
            continue;
        fprintf(
            stderr,
            "shmlane: the settings of ranks 0 and %d differ; a switch that one has on holds for "
            "all, and differing algorithms or tuning files are ignored\n",
            (int)(all->switches[i] & INT32_MAX));
        return;
    }
}

/* Where ranks differ, each setting goes the more careful way. Returns why to stand aside. */
static enum reason merge(const struct ballot *own, const char *message)
{
    struct ballot all = *own;
    host_find_maxima(&all, sizeof all / sizeof(int64_t), world.everyone);
    if (all.misconfigured)
        refuse_to_start(world.size - (int)all.misconfigured, message);
    settings.report = all.report;
    settings.check = all.check;
    settings.reproducible = all.reproducible;
    settings.lockfree = all.lockfree;
    for (int bit = 0; bit < DISABLE_BITS; bit++)
        settings.disable |= (unsigned)all.disable[bit] << bit;
    if (all.tuning != -all.negated_tuning) {
        tuning.forced = (struct forced){0};
        tuning.rule_count = 0;
    }
    if (world.rank == 0)
        warn_of_differences(own, &all);
    return (enum reason)all.inactive;
}

static const char *attach(const struct segment_address *own, bool *oversubscribed,
                          bool *in_containers)
{
    int count;
    struct node_member *members = rendezvous(own, &count);
    struct segment_address *addresses = malloc((size_t)count * sizeof *addresses);
    const char *problem = "out of memory";
    if (addresses && (world.node_ranks = malloc((size_t)count * sizeof(int)))) {
        for (int peer = 0; peer < count; peer++) {
            addresses[peer] = members[peer].address;
            world.node_ranks[peer] = members[peer].world_rank;
        }
        const int rank = index_in_ascending(world.node_ranks, count, world.rank);
        *oversubscribed =
            settings.crowded == CROWDED_AUTO ? members[rank].oversubscribed : settings.crowded;
        *in_containers = members[rank].among_user_namespaces;
        problem = count > LOCK_MOST_RANKS ? "the node has too many ranks"
                                          : node_attach(addresses, count, rank);
    }
    free(addresses);
    free(members);
    return problem;
}

static enum reason join_node(const struct segment_address *address)
{
    enum {
        FAILED,
        OVERSUBSCRIBED,
        BAD_TOPOLOGY,
        NO_CHANNELS,
        HAS_PEERS,
        IN_CONTAINERS,
        FAILED_OUTSIDE,
        OUTCOMES
    };
    int64_t outcome[OUTCOMES] = {0};
    bool oversubscribed = false, in_containers = false;
    outcome[FAILED] = (sharing_problem = attach(address, &oversubscribed, &in_containers)) != NULL;
    outcome[OVERSUBSCRIBED] = oversubscribed;
    outcome[IN_CONTAINERS] = in_containers;
    outcome[FAILED_OUTSIDE] = outcome[FAILED] && !in_containers;
    outcome[HAS_PEERS] = node.size > 1;
    if (!outcome[FAILED] && node.rank == 0 && !topology_publish(settings.topology) &&
        *settings.topology)
        outcome[BAD_TOPOLOGY] = world.rank + 1;
    if (!outcome[FAILED] && oversubscribed)
        atomic_store(&node_header(0)->oversubscribed, true);
    const bool needs_channels = ~settings.disable & (DISABLE_P2P | DISABLE_COLL | DISABLE_NBC);
    outcome[NO_CHANNELS] = outcome[FAILED] || !needs_channels || !p2p_open();
    host_find_maxima(outcome, OUTCOMES, world.everyone);
    if (outcome[NO_CHANNELS])
        p2p_discard();
    if (outcome[BAD_TOPOLOGY])
        refuse_to_start((int)outcome[BAD_TOPOLOGY] - 1,
                        "SHMLANE_TOPOLOGY: expected an hwloc synthetic description, such as "
                        "'pack:2 l3:4 core:8 pu:1'");
    if (outcome[FAILED])
        return outcome[FAILED_OUTSIDE] ? REASON_NO_SHARING : REASON_USER_NAMESPACES;
    world.shares_a_node = outcome[HAS_PEERS];
    world.apart_in_user_namespaces = outcome[IN_CONTAINERS] && !outcome[HAS_PEERS];
    world.yield_in_host_calls = node.oversubscribed = atomic_load(&node_header(0)->oversubscribed);
    world.yield_in_host_collectives = outcome[OVERSUBSCRIBED];
    if ((world.has_channels = !outcome[NO_CHANNELS]))
        p2p_connect();
    return SERVED;
}

/* This is the first step that needs every rank to have the library. */
static void duplicate_world(void)
{
    struct waiter waiter = waiter_for_host();
    MPI_Request request = MPI_REQUEST_NULL;
    int ended;
    host.Comm_idup(MPI_COMM_WORLD, &world.everyone, &request);
    while (host.Test(&request, &ended, MPI_STATUS_IGNORE) == MPI_SUCCESS && !ended) {
        warn_if_ranks_are_absent(world.rank, world.size);
        waiter_pause(&waiter);
    }
}

static void open_communicators(void)
{
    host.Comm_size(MPI_COMM_WORLD, &world.size);
    host.Comm_rank(MPI_COMM_WORLD, &world.rank);
    duplicate_world();
    host.Comm_dup(MPI_COMM_SELF, &world.self);
    host.Comm_set_errhandler(world.self, MPI_ERRORS_RETURN);
    int *highest_tag, found;
    host.Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &highest_tag, &found);
    world.highest_tag = *highest_tag;
}

enum reason world_join(void)
{
    char message[MESSAGE_BYTES] = "";
    struct segment_address address = {0};
    open_communicators();
    if (world.rank == 0)
        settings_warn_of_typos(environ);
    const bool configured = settings_read(environ, message) && settings_load_tuning(message);
    if (!releases_agree()) {
        if (world.rank == 0)
            fprintf(stderr, "shmlane: %s; standing aside\n", reason_text(REASON_VERSIONS));
        return REASON_VERSIONS;
    }

    const struct ballot own = ballot_of(prepare(&address), configured);
    enum reason inactive = merge(&own, message);
    if (!inactive)
        inactive = join_node(&address);
    if (inactive)
        node_detach();
    return inactive;
}

const char *world_sharing_problem(void)
{
    return sharing_problem;
}

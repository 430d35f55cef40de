/* The model's schedules against the library's own code.
 *
 * Each rank runs the real collective alone, and the linker routes its waits here, where they are
 * recorded and return at once. Its eventcount says that somebody sleeps, so each flag that it sets
 * is reported too. The rank must set and await the same flags as in the model, in the same order,
 * and claim the same slots for the same readers.
 *
 * A flat exchange polls its senders in no fixed order, so its waits are not compared. */
#include "coll/allgather_tree.h"
#include "coll/exchange_team.h"
#include "exchange.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

enum { CALLS = 2 };

static struct {
    struct team *team;
    struct actor actor;
    uint64_t cells[CELLS], stage, finished; /* its flags, as last recorded */
} watched;

static char at_hand[128];

#define WRAP(name, parameters)                                                                     \
    void __wrap_##name parameters;                                                                 \
    void __wrap_##name parameters

static bool has_moved(const _Atomic uint64_t *flag, uint64_t *recorded)
{
    const uint64_t before = *recorded;
    *recorded = *flag;
    return *recorded != before;
}

WRAP(eventcount_wake, (struct eventcount * event))
{
    const struct control_block *control_block = watched.team->own;
    assert_ptr_equal(event, &control_block->head.event);
    for (size_t i = 0; i < CELLS; i++)
        if (has_moved(&control_block->cells[i].sequence, &watched.cells[i]))
            act_publish(&watched.actor, (uint32_t)watched.cells[i]);
    if (has_moved(&control_block->stage, &watched.stage))
        act_announce_stage(&watched.actor, (uint32_t)watched.stage);
    if (has_moved(&control_block->finished, &watched.finished))
        act_finish(&watched.actor, (uint32_t)watched.finished);
}

WRAP(team_wait, (struct team * team, int rank, const _Atomic uint64_t *counter, uint64_t value))
{
    const struct control_block *control_block = team_control_block(team, rank);
    if (counter == &control_block->stage)
        act_reach_stage(&watched.actor, rank, (uint32_t)value);
    else if (counter == &control_block->cells[cell_index(value)].sequence)
        act_await(&watched.actor, rank, (uint32_t)value);
    else
        fail_msg("%s: the library awaits a flag that the model lacks", at_hand);
}

WRAP(team_await_many,
     (struct team * team, const int *ranks, int count, uint64_t sequence, size_t bytes))
{
    (void)team, (void)bytes;
    act_await_many(&watched.actor, ranks, count, (uint32_t)sequence);
}

WRAP(team_await_together, (struct team * team, const struct awaited *awaited, int count))
{
    (void)team;
    for (int i = 0; i < count; i++)
        act_collect(&watched.actor, awaited[i].rank, (uint32_t)awaited[i].sequence);
}

/* These waits follow from the claims, which are compared instead. */
WRAP(team_wait_for_readers, (struct team * team, const struct use *use))
{
    (void)team, (void)use;
}

static void combine_nothing(void *result, const void *left, const void *right, size_t bytes)
{
    (void)result, (void)left, (void)right, (void)bytes;
}

static bool call_exchange(struct team *team, struct call call, char *in, char *out)
{
    const bool to_each = call.collective == COLLECTIVE_ALLTOALL;
    struct block sends[team->size], receives[team->size];
    for (int i = 0; i < team->size - 1; i++) {
        const int rank = i + (i >= team->rank);
        const size_t at = (size_t)rank * call.bytes;
        sends[i] =
            (struct block){buffer_packed(in + at), call.bytes, .rank = to_each ? rank : EVERYONE};
        receives[i] = (struct block){buffer_packed(out + at), call.bytes, .rank = rank};
    }
    struct exchange exchange = {.sends = sends,
                                .receives = receives,
                                .send_count = to_each ? team->size - 1 : 1,
                                .receive_count = team->size - 1,
                                .size = team->size,
                                .rank = team->rank,
                                .by_rank = true};
    team_run_exchange(team, &exchange, call.algorithm, call.bytes);
    return exchange.outcome.state == EXCHANGE_SOUND;
}

static bool call_library(struct team *team, struct call call, void *in, void *out)
{
    static const struct combiner combiner = {.kernel = combine_nothing, .unit = ELEMENT_BYTES};
    struct reduction what = schedule_reduction(&watched.actor, call);
    what.combiner = &combiner;
    what.in = buffer_packed(in);
    what.out = buffer_packed(out);
    if (call.collective == COLLECTIVE_BARRIER)
        return team_barrier(team);
    if (call.collective == COLLECTIVE_BCAST)
        return team_bcast(team, &what.out, call.bytes, ROOT);
    if (is_exchange(call.collective))
        return call_exchange(team, call, in, out);
    if ((call.collective == COLLECTIVE_REDUCE || call.collective == COLLECTIVE_ALLREDUCE) &&
        team_takes_short(team, call.collective, call.bytes))
        return team_reduce_short(team, combine_nothing, in, what.keep_to ? out : NULL, call.bytes,
                                 what.root);
    return team_reduce(team, &what);
}

static bool polls(const struct machine *machine, struct call call)
{
    return is_exchange(call.collective) &&
           !(call.algorithm == ALGORITHM_TREE && allgather_tree_fits(call.bytes)) &&
           !exchange_takes_bruck(machine->size, machine->chunk, call);
}

/* All peers have one control block. For a call that polls, all its flags are set and its notes
 * announce empty blocks. Otherwise no flag is set, and its cells are full of the call's length,
 * which a broadcast and bruck read there, or of the note that a tree allgather expects. */
static void prepare_peers(struct control_block *peers, struct call call, bool polled)
{
    const bool has_note = call.collective == COLLECTIVE_ALLGATHER;
    const size_t word = polled ? 0 : has_note ? allgather_even_note(call.bytes) : call.bytes;
    for (size_t i = 0; i < CELLS; i++) {
        peers->cells[i].sequence = polled ? UINT64_MAX : 0;
        for (size_t at = 0; at < CELL_BYTES; at += sizeof word)
            memcpy(peers->cells[i].payload + at, &word, sizeof word);
    }
}

static void watch(const struct machine *machine, struct script *script, int rank, struct call call,
                  struct control_block *peers)
{
    int node_ranks[MOST_RANKS] = {0};
    struct team_topology *topology =
        or_exit(team_topology_new(machine->size, rank, node_ranks, machine->places, TREE_FAN_IN));
    struct team *team = or_exit(team_new(topology, true));
    team_topology_release(topology);
    assert_int_equal(team->chunk, machine->chunk);
    for (int peer = 0; peer < machine->size; peer++)
        team->control_blocks[peer] = peer == rank ? team_address(team) : node_offset(peers);
    struct forced forced = {0};
    forced.algorithm[call.collective] = (uint8_t)call.algorithm;
    team_force(team, &forced);
    team->own->head.event.word = 1;

    memset(&watched, 0, sizeof watched);
    watched.team = team;
    watched.actor = (struct actor){.script = script, .rank = rank, .size = machine->size};
}

static bool is_wait(struct step step)
{
    return step.action == STEP_AWAIT || step.action == STEP_COLLECT;
}

/* Keeps the steps on flags, less the waits for what the rank has seen already. */
static void keep_flags(struct actor *actor, bool with_waits)
{
    uint32_t *seen = or_exit(calloc(actor->script->region_count + 1, sizeof *seen));
    size_t kept = 0;
    for (size_t i = 0; i < actor->step_count; i++) {
        const struct step step = actor->steps[i];
        if (step.action == STEP_SIGNAL ||
            (with_waits && is_wait(step) && seen[step.region] < step.amount)) {
            seen[step.region] = step.amount;
            actor->steps[kept++] = step;
        }
    }
    actor->step_count = kept;
    free(seen);
}

static void agree(const char *what, size_t index, uint64_t library, uint64_t model)
{
    if (library != model)
        fail_msg("%s: %s %zu is %lld in coll/ and %lld in bench/model/schedule.c", at_hand, what,
                 index, (long long)library, (long long)model);
}

static void compare_uses(const char *what, const struct use *library, const struct use *model,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        agree(what, i, library[i].sequence, model[i].sequence);
        agree(what, i, (uint64_t)library[i].readers, (uint64_t)model[i].readers);
    }
}

static void compare(struct actor *model, bool with_waits)
{
    struct actor *library = &watched.actor;
    keep_flags(library, true);
    keep_flags(model, with_waits);
    for (size_t i = 0; i < smaller(library->step_count, model->step_count); i++) {
        agree("the action of step", i, library->steps[i].action, model->steps[i].action);
        agree("the value of step", i, library->steps[i].amount, model->steps[i].amount);
        agree("the flag of step", i, library->steps[i].region, model->steps[i].region);
    }
    agree("the number of steps after call", CALLS, library->step_count, model->step_count);
    agree("the settled turn after call", CALLS, watched.team->settled, model->settled);
    compare_uses("the claim of cell", watched.team->cell_uses, model->cell_uses, CELLS);
    compare_uses("the claim of long slot", watched.team->long_uses, model->long_uses, LONG_SLOTS);
}

static void check_call(const struct machine *machine, struct call call, struct control_block *peers)
{
    struct script *script = schedule_script(machine, call);
    const size_t parts = is_exchange(call.collective) ? (size_t)machine->size : 1;
    char *in = or_exit(calloc(call.bytes + 1, parts)),
         *out = or_exit(calloc(call.bytes + 1, parts));
    prepare_peers(peers, call, polls(machine, call));
    for (int rank = 0; rank < machine->size; rank++) {
        snprintf(at_hand, sizeof at_hand, "%s=%s of %zu bytes, rank %d of %d",
                 collective_names[call.collective], algorithms[call.algorithm].name, call.bytes,
                 rank, machine->size);
        watch(machine, script, rank, call, peers);
        for (int made = 0; made < CALLS; made++)
            assert_true(call_library(watched.team, call, in, out));
        compare(&script->actors[rank], !polls(machine, call));
        free(watched.actor.steps);
        team_discard(watched.team);
    }
    free(out);
    free(in);
    script_free(script);
}

static void check_collective(const struct machine *machine, enum collective which,
                             struct control_block *peers)
{
    /* On both sides of a cell, a short slot and a chunk, and past a chunk for each rank. */
    const size_t ranks = (size_t)machine->size;
    const size_t lengths[] = {
        ELEMENT_BYTES,        CELL_BYTES,     CELL_BYTES + 1,     SHORT_SLOT_BYTES,
        SHORT_SLOT_BYTES + 1, machine->chunk, machine->chunk + 1, ranks * machine->chunk + 1};
    for (enum algorithm how = ALGORITHM_FLAT; how < ALGORITHM_COUNT; how++)
        for (size_t i = 0; i < LENGTH(lengths) && schedule_exists(which, how); i++)
            check_call(machine,
                       (struct call){which, how, schedule_length(machine, which, lengths[i]),
                                     CALLS - 1, false},
                       peers);
}

static void schedules_follow_the_library(void **state)
{
    (void)state;
    static const int rank_counts[] = {2, 3, 9, 11};
    for (size_t i = 0; i < LENGTH(rank_counts); i++) {
        struct machine machine;
        struct segment_address address;
        assert_null(machine_open(&machine, "pack:2 l3:3 l2:2(size=4096) core:1 pu:1",
                                 rank_counts[i], TREE_FAN_IN));
        assert_null(node_prepare(&address, 0));
        assert_null(node_attach(&address, 1, 0));
        node_header(0)->private_cache = 4096;
        struct team *peers = or_exit(team_new(machine.topology, true));
        for (enum collective which = 0; which < COLLECTIVE_COUNT; which++)
            check_collective(&machine, which, peers->own);
        team_discard(peers);
        node_detach();
        machine_close(&machine);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(schedules_follow_the_library)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

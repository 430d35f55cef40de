/* Each rank has a clock, and the earliest takes the next step, so contended lines and ports serve
 * requests in order of time. docs/model.md states the rules. */
#include "simulate.h"

#include "exchange.h"

#include <stdlib.h>

enum { NOBODY = -1 };

struct copy {
    int rank;
    double arrival;
};

/* Stores to a flag that a reader may still be waiting for; their values rise. */
struct signal {
    uint32_t value;
    double visible;
};

struct region {
    struct copy *copies; /* the last writer's comes first */
    struct signal *signals;
    int copy_count, signal_count;
    int first_waiter;
    double free_at; /* for the next reader */
    uint32_t *seen; /* by rank, for STEP_RECALL */
};

struct core {
    size_t next_step;
    double clock, loads_done, stores_done;
    int next_waiter;
};

struct simulation {
    const struct machine *machine;
    const struct script *script;
    struct region *regions;
    struct {
        struct core cores[MOST_RANKS];
        int heap[MOST_RANKS], ready; /* the ranks that can take a step, earliest first */
        double exit_free_at[LEVEL_COUNT][MOST_RANKS + 1];
        double entry_free_at[LEVEL_COUNT][MOST_RANKS + 1];
        uint64_t exits[MOST_RANKS + 1];
        struct outcome outcome;
    } pass;
};

static double later(double a, double b)
{
    return a > b ? a : b;
}

/* Makes room for one more in an array whose capacity is a power of two. */
static void *grown(void *array, int count, size_t size)
{
    if (count & (count - 1))
        return array;
    return or_exit(reallocarray(array, count ? 2 * (size_t)count : 1, size));
}

static bool precedes(const struct simulation *simulation, int one, int other)
{
    const double a = simulation->pass.cores[one].clock, b = simulation->pass.cores[other].clock;
    return a < b || (a == b && one < other);
}

static void make_ready(struct simulation *simulation, int rank)
{
    int *heap = simulation->pass.heap, at = simulation->pass.ready++;
    for (; at > 0 && precedes(simulation, rank, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = rank;
}

static int take_earliest(struct simulation *simulation)
{
    int *heap = simulation->pass.heap, at = 0;
    const int count = --simulation->pass.ready, earliest = heap[0], last = heap[count];
    for (int child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(simulation, heap[child + 1], heap[child]);
        if (!precedes(simulation, heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return earliest;
}

/* The time of a run of lines after its first. */
static double streaming(const struct costs *costs, double latency, uint32_t lines)
{
    return (lines - 1) * later(costs->work, latency / costs->in_flight);
}

/* Queues lines at a port. Returns when the last of them gets its step. */
static double through_port(double *free_at, double start, double per_line, uint32_t lines)
{
    *free_at = later(*free_at, start) + lines * per_line;
    return *free_at - per_line;
}

/* Returns when the last line arrives. */
static double transfer(struct simulation *simulation, int from, int to, double start,
                       uint32_t lines)
{
    const struct machine *machine = simulation->machine;
    const struct costs *costs = &machine->costs;
    const enum level widest = level_between(machine, from, to);
    double sent = start + streaming(costs, costs->latency[widest], lines);
    for (enum level level = BETWEEN_CACHES; level <= widest; level++) {
        const int source = domain_of(machine, from, level), target = domain_of(machine, to, level);
        if (source == target)
            continue;
        sent = later(sent, through_port(&simulation->pass.exit_free_at[level][source], start,
                                        costs->port[level], lines));
        sent = later(sent, through_port(&simulation->pass.entry_free_at[level][target], start,
                                        costs->port[level], lines));
        if (level == BETWEEN_PACKAGES)
            simulation->pass.exits[source] += lines;
    }
    simulation->pass.outcome.lines[widest] += lines;
    return sent + costs->latency[widest];
}

static void add_copy(struct region *region, int rank, double arrival)
{
    region->copies = grown(region->copies, region->copy_count, sizeof *region->copies);
    region->copies[region->copy_count++] = (struct copy){rank, arrival};
}

/* The rank's own copy, one in its L3, or else the writer's. NULL if there is none. */
static const struct copy *source_for(const struct machine *machine, int rank,
                                     const struct region *region)
{
    const struct copy *near = NULL;
    for (int i = 0; i < region->copy_count; i++) {
        const struct copy *copy = &region->copies[i];
        if (copy->rank == rank)
            return copy;
        if (!near && level_between(machine, rank, copy->rank) == WITHIN_CACHE)
            near = copy;
    }
    return near ? near : region->copy_count > 0 ? region->copies : NULL;
}

/* Gives a rank a copy. Returns when it is there. */
static double fetch(struct simulation *simulation, int rank, struct region *region, uint32_t lines)
{
    const struct machine *machine = simulation->machine;
    const struct costs *costs = &machine->costs;
    const double now = simulation->pass.cores[rank].clock;
    const struct copy *source = source_for(machine, rank, region);
    double arrival = now + streaming(costs, 0, lines);
    if (source && source->rank == rank)
        return arrival;
    if (source && source != region->copies) {
        arrival = later(transfer(simulation, source->rank, rank, now, lines),
                        source->arrival + costs->latency[WITHIN_CACHE]);
    } else if (source) {
        const double queued = later(region->free_at - now, 0);
        const int writer = region->copies[0].rank;
        region->free_at = now + queued + costs->turnaround;
        arrival = transfer(simulation, writer, rank, now, lines) + queued;
    }
    add_copy(region, rank, arrival);
    return arrival;
}

/* How far away the copy is that fetch would take. */
static double latency_to(const struct simulation *simulation, int rank, const struct region *region)
{
    const struct machine *machine = simulation->machine;
    const struct copy *source = source_for(machine, rank, region);
    if (!source || source->rank == rank)
        return 0;
    return machine->costs.latency[level_between(machine, rank, source->rank)];
}

/* The writer waits for lines that it lacks, but not for invalidations: they delay only the moment
 * at which this store, and every later one, becomes visible. */
static void store(struct simulation *simulation, int rank, struct region *region, uint32_t lines)
{
    const struct costs *costs = &simulation->machine->costs;
    struct core *core = &simulation->pass.cores[rank];
    double latency = 0;
    for (int i = 0; i < region->copy_count; i++)
        if (region->copies[i].rank != rank)
            latency = later(
                latency,
                costs->latency[level_between(simulation->machine, rank, region->copies[i].rank)]);
    const double issued = core->clock + streaming(costs, latency, lines);
    core->clock = later(issued, fetch(simulation, rank, region, lines));
    core->stores_done = later(core->stores_done, later(issued + latency, core->clock));
    region->copy_count = 0;
    add_copy(region, rank, core->stores_done);
}

static void raise_flag(struct simulation *simulation, int rank, struct region *flag, uint32_t value)
{
    store(simulation, rank, flag, 1);
    flag->signals = grown(flag->signals, flag->signal_count, sizeof *flag->signals);
    flag->signals[flag->signal_count++] =
        (struct signal){value, simulation->pass.cores[rank].stores_done};
    for (int waiter = flag->first_waiter; waiter != NOBODY;) {
        struct core *core = &simulation->pass.cores[waiter];
        core->clock = later(core->clock, simulation->pass.cores[rank].clock);
        make_ready(simulation, waiter);
        waiter = core->next_waiter;
    }
    flag->first_waiter = NOBODY;
}

/* Returns whether the flag shows `value` now. If not, the rank is set to try again. */
static bool has_reached(struct simulation *simulation, int rank, struct region *flag,
                        uint32_t value)
{
    struct core *core = &simulation->pass.cores[rank];
    int first = flag->signal_count;
    while (first > 0 && flag->signals[first - 1].value >= value)
        first--;
    if (first == flag->signal_count) {
        core->next_waiter = flag->first_waiter;
        flag->first_waiter = rank;
        return false;
    }
    if (flag->signals[first].visible <= core->clock)
        return true;
    core->clock = flag->signals[first].visible;
    make_ready(simulation, rank);
    return false;
}

static uint32_t value_at(const struct region *flag, double time)
{
    int count = flag->signal_count;
    while (flag->signals[count - 1].visible > time)
        count--;
    return flag->signals[count - 1].value;
}

/* Returns false if the rank must wait, and take the same step again. */
static bool take_step(struct simulation *simulation, int rank, struct step step)
{
    const struct costs *costs = &simulation->machine->costs;
    struct core *core = &simulation->pass.cores[rank];
    struct region *region = &simulation->regions[step.region];
    switch (step.action) {
    case STEP_READ:
        core->clock = fetch(simulation, rank, region, step.amount);
        break;
    case STEP_PREFETCH:
        core->loads_done = later(core->loads_done, fetch(simulation, rank, region, step.amount));
        break;
    case STEP_STREAM: {
        const double latency = latency_to(simulation, rank, region);
        core->loads_done = later(core->loads_done, fetch(simulation, rank, region, step.amount));
        core->clock += streaming(costs, latency, step.amount + 1);
        return true;
    }
    case STEP_ATOMIC:
        store(simulation, rank, region, step.amount);
        core->clock = core->stores_done;
        break;
    case STEP_WRITE:
        store(simulation, rank, region, step.amount);
        break;
    case STEP_WORK:
        core->clock += streaming(costs, 0, step.amount);
        break;
    case STEP_SIGNAL:
        raise_flag(simulation, rank, region, step.amount);
        break;
    case STEP_AWAIT:
        if (!has_reached(simulation, rank, region, step.amount))
            return false;
        core->clock = fetch(simulation, rank, region, 1);
        break;
    case STEP_COLLECT:
        if (!has_reached(simulation, rank, region, step.amount))
            return false;
        core->loads_done = later(core->loads_done, fetch(simulation, rank, region, 1));
        break;
    case STEP_JOIN:
        core->clock = later(core->clock, core->loads_done);
        break;
    case STEP_RECALL:
        if (!region->seen)
            region->seen = or_exit(calloc((size_t)simulation->script->size, sizeof *region->seen));
        if (region->seen[rank] >= step.amount)
            return true;
        if (!has_reached(simulation, rank, region, step.amount))
            return false;
        region->seen[rank] = value_at(region, core->clock);
        core->clock = fetch(simulation, rank, region, 1);
        break;
    }
    core->clock += costs->step;
    return true;
}

/* Resets all but who holds which lines. */
static void rewind_time(struct simulation *simulation)
{
    memset(&simulation->pass, 0, sizeof simulation->pass);
    for (uint32_t index = 0; index <= simulation->script->region_count; index++) {
        struct region *region = &simulation->regions[index];
        free(region->seen);
        *region = (struct region){.copies = region->copies,
                                  .copy_count = region->copy_count,
                                  .signals = region->signals,
                                  .first_waiter = NOBODY};
        for (int i = 0; i < region->copy_count; i++)
            region->copies[i].arrival = 0;
    }
}

/* Returns whether every rank came to its end. */
static bool play(struct simulation *simulation)
{
    const struct script *script = simulation->script;
    struct outcome *outcome = &simulation->pass.outcome;
    int returned = 0;
    rewind_time(simulation);
    for (int rank = 0; rank < script->size; rank++)
        make_ready(simulation, rank);
    while (simulation->pass.ready > 0) {
        const int rank = take_earliest(simulation);
        struct core *core = &simulation->pass.cores[rank];
        const struct actor *actor = &script->actors[rank];
        if (core->next_step == actor->step_count) {
            outcome->critical_path = later(outcome->critical_path, core->clock);
            returned++;
        } else if (take_step(simulation, rank, actor->steps[core->next_step])) {
            core->next_step++;
            make_ready(simulation, rank);
        }
    }
    for (size_t package = 0; package < LENGTH(simulation->pass.exits); package++)
        outcome->busiest_exit = larger(outcome->busiest_exit, simulation->pass.exits[package]);
    return returned == script->size;
}

static const char *play_twice(const struct machine *machine, const struct script *script,
                              struct outcome *outcome)
{
    struct simulation *simulation = or_exit(calloc(1, sizeof *simulation));
    simulation->machine = machine;
    simulation->script = script;
    simulation->regions = or_exit(calloc(script->region_count + 1, sizeof(struct region)));
    /* The first pass leaves the caches as a program that repeats the call finds them. */
    bool ended = true;
    for (int pass = 0; pass < 2 && ended; pass++)
        ended = play(simulation);
    *outcome = simulation->pass.outcome;
    for (uint32_t index = 0; index <= script->region_count; index++) {
        free(simulation->regions[index].copies);
        free(simulation->regions[index].signals);
        free(simulation->regions[index].seen);
    }
    free(simulation->regions);
    free(simulation);
    return ended ? NULL : "the schedule deadlocks";
}

const char *simulate(const struct machine *machine, struct call call, struct outcome *outcome)
{
    if (is_exchange(call.collective) && !exchange_fits_slots(machine, call))
        return "the blocks would travel as messages, which are not modelled";
    struct script *script = schedule_script(machine, call);
    const char *problem = script->step_count > MOST_STEPS
                              ? "the schedule is too long to model; take fewer ranks or bytes"
                              : play_twice(machine, script, outcome);
    script_free(script);
    return problem;
}

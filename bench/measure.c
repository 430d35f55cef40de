#include "measure.h"

#include <math.h>
#include <stdlib.h>

#include "team.h"

/* The cost of a call can jump when ranks share a CPU, so a short sample is trusted only so far. */
static const double MOST_GROWTH = 4;

struct entry {
    struct trial trial;
    bool right, calibrated;
    long calls;   /* in a sample */
    double spent; /* seconds, the untimed steps included */
    double *nanoseconds;
    int samples;
};

static void step(void (*function)(struct trial *), struct trial *trial)
{
    if (function)
        function(trial);
}

static void fill(struct trial *trial)
{
    static unsigned fills;
    trial->vector.salt = ++fills;
    trial->calls = 0;
    step(trial->method->fixture->fill, trial);
}

static void check(struct entry *entry)
{
    const struct fixture *fixture = entry->trial.method->fixture;
    if (fixture->check)
        entry->right &= team_all(fixture->check(&entry->trial));
}

static double time_calls(struct entry *entry)
{
    struct trial *trial = &entry->trial;
    double entered = now();
    team_barrier();
    step(trial->method->fixture->before, trial);
    double start = now();
    trial->method->run(trial, entry->calls);
    double timed = now() - start;
    step(trial->method->fixture->after, trial);
    trial->calls += entry->calls;

    double seconds[] = {timed, now() - entered};
    team_max(seconds, LENGTH(seconds));
    entry->spent += seconds[1];
    return fmax(seconds[0], 1e-9);
}

static void take_sample(struct entry *entry, double allowance, double sample_seconds)
{
    double seconds = time_calls(entry);
    double calls = (double)entry->calls;
    if (!entry->calibrated)
        entry->samples = 0; /* the last one was too short to keep */
    entry->nanoseconds[entry->samples++] = 1e9 * seconds / calls;
    if (entry->trial.method->fixture->once) {
        entry->calibrated = true;
        return;
    }
    entry->calibrated |= seconds > fmin(sample_seconds, allowance / 8) / 2;
    entry->calls = (long)fmax(1, calls * fmin(MOST_GROWTH, sample_seconds / seconds));
}

static bool wants_sample(const struct entry *entry, int samples, double allowance)
{
    return entry->trial.method &&
           (!entry->samples ||
            ((!entry->calibrated || entry->samples < samples) && entry->spent < allowance));
}

static int ascending(const void *one, const void *other)
{
    double difference = *(const double *)one - *(const double *)other;
    return (difference > 0) - (difference < 0);
}

static double quantile(const double *sorted, int count, double part)
{
    double place = part * (count - 1);
    double below = sorted[(int)floor(place)];
    return below + (place - floor(place)) * (sorted[(int)ceil(place)] - below);
}

static void begin(struct entry *entry, struct contender *contender, size_t bytes, int samples)
{
    struct trial trial = {.method = contender->method,
                          .side = contender->side,
                          .mpi = contender->side->mpi,
                          .vector = vector_of(bytes ? bytes : sizeof(double)),
                          .win = MPI_WIN_NULL};
    *entry = (struct entry){.trial = trial, .right = true, .calls = 1};
    if (trial.method->fixture->open)
        contender->refusal = trial.method->fixture->open(&entry->trial);
    contender->win = entry->trial.win;
    if (contender->refusal) {
        entry->trial.method = NULL;
        return;
    }
    entry->nanoseconds = allocate(samples, sizeof(double));
    fill(&entry->trial);
    time_calls(entry);
    check(entry);
    fill(&entry->trial);
}

static void finish(struct entry *entry, struct contender *contender)
{
    const struct fixture *fixture = entry->trial.method->fixture;
    check(entry);
    step(fixture->close, &entry->trial);

    struct timing *timing = &contender->timing;
    qsort(entry->nanoseconds, entry->samples, sizeof(double), ascending);
    copy_printable(timing->name, sizeof timing->name, contender->name);
    timing->samples = entry->samples;
    timing->low = quantile(entry->nanoseconds, entry->samples, 0.25);
    timing->median = quantile(entry->nanoseconds, entry->samples, 0.5);
    timing->high = quantile(entry->nanoseconds, entry->samples, 0.75);
    if (fixture->check && !entry->trial.unverifiable)
        timing->answer = entry->right ? ANSWER_RIGHT : ANSWER_WRONG;
    timing->stalled =
        fixture->busy_seconds > 0 && 1e-9 * timing->median > fixture->busy_seconds / 2;
}

void measure(struct contender *contenders, size_t count, size_t bytes, struct effort effort)
{
    const int samples = effort.samples;
    struct entry *entries = allocate(count, sizeof *entries);
    for (size_t i = 0; i < count; i++)
        if (contenders[i].method)
            begin(&entries[i], &contenders[i], bytes, samples);

    double allowance = effort.seconds / (double)count;
    for (size_t round = 0, taken = 1; taken; round++) {
        taken = 0;
        for (size_t i = 0; i < count; i++) {
            /* Rotate and reverse the order: a sample feels what its predecessor left in cache. */
            struct entry *entry = &entries[(round / 2 + (round % 2 ? count - i : i)) % count];
            if (wants_sample(entry, samples, allowance)) {
                take_sample(entry, allowance, effort.sample_seconds);
                taken++;
            }
        }
    }

    for (size_t i = 0; i < count; i++) {
        if (entries[i].trial.method)
            finish(&entries[i], &contenders[i]);
        free(entries[i].nanoseconds);
        free(entries[i].trial.input);
        free(entries[i].trial.output);
        free(entries[i].trial.state);
    }
    free(entries);
}

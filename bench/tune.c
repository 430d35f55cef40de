/* Times each algorithm of each collective, `host` among them, on a communicator of its own, and
 * records the best. */
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "coll/algorithms.h"
#include "library.h"
#include "measure.h"
#include "progress.h"
#include "run.h"
#include "team.h"
#include "tuning_file.h"

/* A collective, with the benchmark's operation that times it. */
struct tunable {
    const char *collective;
    char operation[32];
    const char *algorithms[ALGORITHM_COUNT];
    size_t count;
};

static struct tunable tunable_of(enum collective collective)
{
    struct tunable tunable = {.collective = collective_names[collective]};
    snprintf(tunable.operation, sizeof tunable.operation, "coll.%s", tunable.collective);
    for (int algorithm = ALGORITHM_AUTO + 1; algorithm < ALGORITHM_COUNT; algorithm++)
        if (algorithm_runs(algorithm, collective))
            tunable.algorithms[tunable.count++] = algorithms[algorithm].name;
    return tunable;
}

/* The choice of the size before stands unless another wins by this much: noise makes no rows. */
static const double MARGIN = 1.05;

struct tuning {
    const struct options *options;
    double start;
    size_t done, total;
    struct tuning_row *rows;
    size_t count;
    struct error error;
};

static size_t count_sizes(const struct tunable *tunable, const struct options *options)
{
    if (tunable->count < 2 || !options_select(options, tunable->operation))
        return 0;
    return operation_named(tunable->operation)->traits & SIZED ? options->sizes.count : 1;
}

/* The last contender is `host`. It too must win by the margin, and at every size anew. */
static size_t choose(const struct contender *contenders, size_t count, size_t previous)
{
    static_assert(ALGORITHM_HOST == ALGORITHM_COUNT - 1, "the host is the last contender");
    size_t host = count - 1;
    size_t best = 0;
    for (size_t i = 1; i < host; i++)
        if (contenders[i].timing.median < contenders[best].timing.median)
            best = i;
    if (MARGIN * contenders[host].timing.median < contenders[best].timing.median)
        return host;
    bool stands = previous < host &&
                  contenders[previous].timing.median <= MARGIN * contenders[best].timing.median;
    return stands ? previous : best;
}

/* A choice holds half-way to the next size. Past the last one, the built-in table decides. */
static size_t reach(const struct sizes *sizes, size_t index)
{
    if (index + 1 == sizes->count)
        return sizes->bytes[index];
    return (size_t)sqrt((double)sizes->bytes[index] * (double)sizes->bytes[index + 1]);
}

static void print_times(const struct tunable *tunable, size_t bytes,
                        const struct contender *contenders, size_t count, size_t chosen)
{
    printf("%-14s %9s", tunable->collective, format_bytes(bytes).text);
    for (size_t i = 0; i < count; i++)
        printf("  %8s %8s%c", contenders[i].name, format_time(contenders[i].timing.median).text,
               i == chosen ? '*' : ' ');
    putchar('\n');
    fflush(stdout);
}

static int tune_sizes(struct tuning *tuning, const struct tunable *tunable, struct side *sides,
                      size_t count)
{
    const struct options *options = tuning->options;
    const struct operation *operation = operation_named(tunable->operation);
    size_t previous = count;
    for (size_t size = 0; size < count_sizes(tunable, options); size++) {
        size_t bytes = operation->traits & SIZED ? options->sizes.bytes[size] : 0;
        struct contender contenders[ALGORITHM_COUNT] = {0};
        for (size_t i = 0; i < count; i++)
            contenders[i] =
                (struct contender){tunable->algorithms[i], operation->method, .side = &sides[i]};
        progress_show(tuning->done, tuning->total, tunable->collective, bytes);
        double left = options->seconds - team_seconds_since(tuning->start);
        double seconds = fmax(left, 0) / (double)(tuning->total - tuning->done++);
        measure(contenders, count, bytes,
                (struct effort){options->samples, seconds, USUAL_SAMPLE_SECONDS});
        progress_clear();

        for (size_t i = 0; i < count; i++) {
            if (contenders[i].timing.answer == ANSWER_WRONG) {
                fail(&tuning->error, "%s=%s gave a wrong answer at %zu bytes; nothing was written",
                     tunable->collective, contenders[i].name, bytes);
                return EXIT_WRONG_ANSWER;
            }
        }
        size_t chosen = choose(contenders, count, previous);
        if (team.rank == 0)
            print_times(tunable, bytes, contenders, count, chosen);
        tuning->count += chosen != previous;
        tuning->rows[tuning->count - 1] = (struct tuning_row){
            tunable->collective, contenders[chosen].name, bytes ? reach(&options->sizes, size) : 0};
        previous = chosen;
    }
    return EXIT_SUCCESS;
}

static int tune_collective(struct tuning *tuning, const struct tunable *tunable)
{
    struct side sides[ALGORITHM_COUNT];
    size_t count = 0;
    for (; count < tunable->count; count++) {
        char value[64];
        snprintf(value, sizeof value, "%s=%s", tunable->collective, tunable->algorithms[count]);
        side_open(&sides[count], &shmlane_calls, value);
    }
    int status = tune_sizes(tuning, tunable, sides, count);
    for (size_t i = 0; i < count; i++)
        side_close(&sides[i]);
    return status;
}

static bool can_tune(struct tuning *tuning, char *path, size_t size)
{
    struct error *error = &tuning->error;
    if (!tuning->total)
        return fail(error, "--tune: no selected operation has a choice of algorithms");
    if (team.size < 2 || team.nodes > 1)
        return fail(error, "--tune needs two or more ranks, all on one node");
    struct side side;
    side_open(&side, &shmlane_calls, "flat"); /* whatever the present tuning file says */
    const char *reason = why_comm_declined(side.world);
    side_close(&side);
    if (reason)
        return fail(error, "--tune: collectives are not served: %s", reason);
    return team.rank != 0 || tuning_file_prepare(tuning->options->tuning_file, path, size, error);
}

int run_tuning(const struct options *options)
{
    struct tuning tuning = {.options = options, .start = now()};
    struct tunable tunables[COLLECTIVE_COUNT];
    for (size_t i = 0; i < LENGTH(tunables); i++) {
        tunables[i] = tunable_of((enum collective)i);
        tuning.total += count_sizes(&tunables[i], options);
    }
    tuning.rows = allocate(tuning.total, sizeof *tuning.rows);

    char path[PATH_MAX];
    int status = team_all(can_tune(&tuning, path, sizeof path)) ? EXIT_SUCCESS : EXIT_TROUBLE;
    for (size_t i = 0; i < LENGTH(tunables) && status == EXIT_SUCCESS; i++)
        if (count_sizes(&tunables[i], options))
            status = tune_collective(&tuning, &tunables[i]);
    if (status == EXIT_SUCCESS &&
        !team_all(team.rank != 0 ||
                  tuning_file_update(path, team.size, tuning.rows, tuning.count, &tuning.error)))
        status = EXIT_TROUBLE;

    if (team.rank == 0 && status == EXIT_SUCCESS)
        printf("\nThe choices (*) for %d ranks are in %s\n", team.size, path);
    else if (team.rank == 0)
        complain(&tuning.error);
    free(tuning.rows);
    return status;
}

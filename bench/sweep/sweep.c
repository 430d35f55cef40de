/* Looks for losses: a quick pass over all cases finds suspects, and only those that lose again in
 * each later pass are listed. A pass ends before the next begins, so that one disturbance of the
 * machine cannot hit two measurements of the same row. */
#include <stdlib.h>

#include "bench/library.h"
#include "bench/measure.h"
#include "bench/progress.h"
#include "bench/run.h"
#include "bench/team.h"
#include "data.h"

static const double MOST_TOLERATED = 1.1; /* shmlane's time over the host's */
enum { PASSES = 3, QUICK_SAMPLES = 5 };

struct suspect {
    const struct sweep_case *of;
    struct row row; /* of the pass in which it lost least */
};

struct sweep {
    const struct options *options;
    struct side host, shmlane;
    double start;
    struct suspect *suspects;
    size_t count;
    struct {
        size_t rows, suspects, impossible, out_of_time;
    } totals;
};

static void list_rows(struct sweep *sweep)
{
    const struct options *options = sweep->options;
    for (size_t i = 0; operation_at(i); i++) {
        const struct sweep_case *of = (const struct sweep_case *)operation_at(i);
        const bool sized = of->operation.traits & SIZED;
        if (!operation_is_selected(&of->operation, options))
            continue;
        sweep->suspects =
            resize(sweep->suspects, sweep->count + options->sizes.count, sizeof(struct suspect));
        for (size_t size = 0; size < (sized ? options->sizes.count : 1); size++) {
            struct suspect suspect = {of, {.bytes = sized ? options->sizes.bytes[size] : 0}};
            copy_printable(suspect.row.operation, sizeof suspect.row.operation, of->operation.name);
            if (!sized || case_has_length(of, suspect.row.bytes, options->all))
                sweep->suspects[sweep->count++] = suspect;
        }
    }
}

/* Returns false if the row cannot be measured. */
static bool measure_row(struct sweep *sweep, const struct sweep_case *of, struct effort effort,
                        struct row *row)
{
    const struct operation *operation = &of->operation;
    if (host_obstacle(operation->call))
        return false;
    struct contender contenders[] = {
        [BASELINE] = {"host", operation->method, .side = &sweep->host},
        [SHMLANE] = {"shmlane", operation->method, .side = &sweep->shmlane}};
    const struct call_counts before =
        library_counts(operation->traits & CONSTRUCTOR ? NULL : operation->call);
    measure(contenders, LENGTH(contenders), row->bytes, effort);
    if (contenders[SHMLANE].refusal)
        return false;
    row->timings[BASELINE] = contenders[BASELINE].timing;
    row->timings[SHMLANE] = contenders[SHMLANE].timing;
    const bool alone = operation->traits & ON_SELF || of->features & ALONE;
    const char *reason =
        operation->traits & CONSTRUCTOR
            ? NULL
            : why_declined(operation, row->bytes, alone ? MPI_COMM_SELF : sweep->shmlane.world,
                           contenders[SHMLANE].win, before);
    row->path = reason ? PATH_DECLINED : PATH_SERVED;
    copy_printable(row->reason, sizeof row->reason, reason ? reason : "");
    return true;
}

static double slowdown(const struct row *row)
{
    return row->timings[SHMLANE].median / row->timings[BASELINE].median;
}

static void take_pass(struct sweep *sweep, int pass)
{
    const int samples = sweep->options->samples;
    const struct effort quick = {samples < QUICK_SAMPLES ? samples : QUICK_SAMPLES, 6e-3, 1e-4};
    const struct effort careful = {samples, 60e-3, 5e-4};
    size_t kept = 0;
    for (size_t i = 0; i < sweep->count; i++) {
        struct suspect suspect = sweep->suspects[i];
        struct row row = suspect.row;
        progress_show(i, sweep->count, row.operation, row.bytes);
        const bool in_time = team_seconds_since(sweep->start) < sweep->options->seconds;
        const bool measured =
            in_time && measure_row(sweep, suspect.of, pass ? careful : quick, &row);
        progress_clear();
        sweep->totals.out_of_time += !in_time;
        sweep->totals.impossible += in_time && !measured;
        if (!measured)
            continue;
        const bool is_wrong = row.timings[SHMLANE].answer == ANSWER_WRONG;
        if (pass <= 1 || is_wrong || slowdown(&row) < slowdown(&suspect.row))
            suspect.row = row;
        if (is_wrong || slowdown(&row) > MOST_TOLERATED)
            sweep->suspects[kept++] = suspect;
    }
    sweep->count = kept;
}

static void print_losses(FILE *out, const struct sweep *sweep, const struct results *results)
{
    print_heading(out, results);
    for (size_t i = 0; i < results->count; i++)
        print_row(out, results, &results->rows[i]);
    fprintf(out,
            "\nRows swept: %zu\nSuspects: %zu\nLosses of over 10%% in each of %d passes: %zu\n",
            sweep->totals.rows, sweep->totals.suspects, PASSES, results->count);
    if (sweep->totals.impossible)
        fprintf(out, "Not possible with this host and these ranks: %zu\n",
                sweep->totals.impossible);
}

bool run_sweep(const struct options *options, FILE *table, struct results *results)
{
    struct sweep sweep = {.options = options, .start = now()};
    describe_run(results);
    list_rows(&sweep);
    sweep.totals.rows = sweep.count;
    buffers_open(team.largest_size);
    side_open(&sweep.host, &host_calls, NULL);
    side_open(&sweep.shmlane, &shmlane_calls, NULL);
    for (int pass = 0; pass < PASSES; pass++) {
        take_pass(&sweep, pass);
        if (pass == 0)
            sweep.totals.suspects = sweep.count;
    }
    side_close(&sweep.shmlane);
    side_close(&sweep.host);
    buffers_close();

    for (size_t i = 0; i < sweep.count; i++)
        *results_add(results) = sweep.suspects[i].row;
    free(sweep.suspects);
    if (table)
        print_losses(table, &sweep, results);
    struct error error;
    fail(&error, "the sweep ran out of time with %zu rows undecided; raise --time",
         sweep.totals.out_of_time);
    if (sweep.totals.out_of_time && team.rank == 0)
        complain(&error);
    return !sweep.totals.out_of_time;
}

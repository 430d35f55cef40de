#include "run.h"

#include "library.h"
#include "measure.h"
#include "progress.h"
#include "team.h"

struct run {
    const struct options *options;
    struct side host, shmlane;
    double start;
    size_t total; /* rows */
};

static size_t count_sizes(const struct operation *operation, const struct options *options)
{
    if (!operation_is_selected(operation, options))
        return 0;
    return operation->traits & SIZED ? options->sizes.count : 1;
}

static void mark(struct row *row, enum path path, const char *reason)
{
    row->path = path;
    copy_printable(row->reason, sizeof row->reason, reason ? reason : "");
}

static void enter(struct run *run, const struct operation *operation, struct contender *contenders)
{
    const struct method *method = operation->method;
    const struct method *limit = operation->traits & IS_FLOOR ? method : operation->floor;
    if (limit)
        contenders[FLOOR] = (struct contender){limit->name, limit, .side = &run->host};
    if (operation->traits & IS_FLOOR)
        return;
    contenders[SHMLANE] = (struct contender){"shmlane", method, .side = &run->shmlane};
    if (operation->baseline)
        contenders[BASELINE] =
            (struct contender){operation->baseline->name, operation->baseline, .side = &run->host};
    else
        contenders[BASELINE] = (struct contender){"host", method, .side = &run->host};
}

static void measure_row(struct run *run, const struct operation *operation, struct row *row,
                        double seconds)
{
    struct contender contenders[ROLES] = {0};
    enter(run, operation, contenders);
    struct call_counts before = library_counts(operation->call);
    measure(contenders, ROLES, row->bytes,
            (struct effort){run->options->samples, seconds, USUAL_SAMPLE_SECONDS});

    const char *refusal = contenders[operation->traits & IS_FLOOR ? FLOOR : SHMLANE].refusal;
    if (refusal) {
        mark(row, PATH_SKIPPED, refusal);
        return;
    }
    for (int role = 0; role < ROLES; role++)
        row->timings[role] = contenders[role].timing;
    if (operation->traits & (IS_FLOOR | FORWARDED)) {
        mark(row, operation->traits & IS_FLOOR ? PATH_FLOOR : PATH_FORWARDED, NULL);
        return;
    }
    MPI_Comm comm = operation->traits & ON_SELF ? MPI_COMM_SELF : run->shmlane.world;
    const char *reason = why_declined(operation, row->bytes, comm, contenders[SHMLANE].win, before);
    mark(row, reason ? PATH_DECLINED : PATH_SERVED, reason);
}

static void add_row(struct run *run, const struct operation *operation, size_t bytes, FILE *table,
                    struct results *results)
{
    size_t done = results->count;
    struct row *row = results_add(results);
    copy_printable(row->operation, sizeof row->operation, operation->name);
    row->bytes = bytes;

    progress_show(done, run->total, operation->name, bytes);
    double left = run->options->seconds - team_seconds_since(run->start);
    const char *obstacle = operation->call ? host_obstacle(operation->call) : NULL;
    if (left <= 0)
        mark(row, PATH_SKIPPED, "out of time; raise --time");
    else if (obstacle)
        mark(row, PATH_SKIPPED, obstacle);
    else
        measure_row(run, operation, row, left / (double)(run->total - done));
    progress_clear();
    if (table) {
        print_row(table, results, row);
        fflush(table);
    }
}

void run_benchmarks(const struct options *options, FILE *table, struct results *results)
{
    struct run run = {.options = options, .start = now()};
    for (size_t i = 0; operation_at(i); i++)
        run.total += count_sizes(operation_at(i), options);
    describe_run(results);
    if (table)
        print_heading(table, results);

    side_open(&run.host, &host_calls, NULL);
    side_open(&run.shmlane, &shmlane_calls, NULL);
    for (size_t i = 0; operation_at(i); i++) {
        const struct operation *operation = operation_at(i);
        for (size_t size = 0; size < count_sizes(operation, options); size++)
            add_row(&run, operation, operation->traits & SIZED ? options->sizes.bytes[size] : 0,
                    table, results);
    }
    side_close(&run.shmlane);
    side_close(&run.host);
    if (table)
        print_summary(table, results);
}

/* shmlane-bench: times MPI operations with and without shmlane. See docs/benchmark.md. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "operation.h"
#include "progress.h"
#include "run.h"
#include "team.h"

static int status_of(bool succeeded, const struct error *error)
{
    if (!succeeded)
        complain(error);
    return succeeded ? EXIT_SUCCESS : EXIT_TROUBLE;
}

static bool check_outputs(const struct options *options, struct error *error)
{
    for (int output = 0; output < OUTPUTS; output++) {
        const char *path = options->outputs[output];
        if (path && !check_writable(path, options->force, error))
            return false;
    }
    return true;
}

/* An output that fails does not cost the others. */
static int write_outputs(const struct options *options, const struct results *results)
{
    static void (*const writers[OUTPUTS])(FILE *, const struct results *) = {
        [OUTPUT_JSON] = write_json, [OUTPUT_CSV] = write_csv, [OUTPUT_PLOT] = write_plot};
    int status = EXIT_SUCCESS;
    for (int output = 0; output < OUTPUTS; output++) {
        if (!options->outputs[output])
            continue;
        struct draft draft;
        struct error error;
        writers[output](draft_open(&draft), results);
        if (!draft_save(&draft, options->outputs[output], options->force, &error))
            status = status_of(false, &error);
    }
    return status;
}

/* Null if a file takes its place on standard output. */
static FILE *table_stream(const struct options *options)
{
    for (int output = 0; output < OUTPUTS; output++)
        if (is_standard_output(options->outputs[output]))
            return NULL;
    return stdout;
}

static bool load_selected(const char *path, const struct options *options, struct results *results,
                          struct error *error)
{
    if (!results_load(path, results, error))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < results->count; i++) {
        const struct row *row = &results->rows[i];
        if (options_select(options, row->operation) &&
            (!options->sizes.count || !row->bytes || sizes_contain(&options->sizes, row->bytes)))
            results->rows[kept++] = *row;
    }
    results->count = kept;
    return kept > 0 || fail(error, "%s has none of the selected operations and sizes", path);
}

static int show(const struct options *options)
{
    struct results results = {0};
    struct error error;
    int status = status_of(check_outputs(options, &error) &&
                               load_selected(options->inputs[0], options, &results, &error),
                           &error);
    if (status == EXIT_SUCCESS && table_stream(options)) {
        print_heading(stdout, &results);
        for (size_t i = 0; i < results.count; i++)
            print_row(stdout, &results, &results.rows[i]);
        print_summary(stdout, &results);
    }
    if (status == EXIT_SUCCESS)
        status = write_outputs(options, &results);
    results_free(&results);
    return status;
}

static int compare(const struct options *options)
{
    struct results before = {0};
    struct results after = {0};
    struct error error;
    bool compared = load_selected(options->inputs[0], options, &before, &error) &&
                    load_selected(options->inputs[1], options, &after, &error) &&
                    print_comparison(stdout, &before, &after, &error);
    results_free(&before);
    results_free(&after);
    return status_of(compared, &error);
}

static int work_alone(const struct options *options)
{
    if (options->mode == MODE_SHOW)
        return show(options);
    if (options->mode == MODE_COMPARE)
        return compare(options);
    if (options->mode == MODE_LIST)
        print_operations(stdout, options);
    else if (options->mode == MODE_HELP)
        print_help(stdout);
    else
        puts("shmlane-bench " SHMLANE_VERSION);
    return EXIT_SUCCESS;
}

static int benchmark(const struct options *options)
{
    struct error error;
    if (!team_all(team.rank != 0 || check_outputs(options, &error)))
        return team.rank == 0 ? status_of(false, &error) : EXIT_SUCCESS;

    struct results results = {0};
    FILE *table = team.rank == 0 ? table_stream(options) : NULL;
    bool finished = true;
    if (options->sweep)
        finished = run_sweep(options, table, &results);
    else
        run_benchmarks(options, table, &results);
    int status = team.rank == 0 ? write_outputs(options, &results) : EXIT_SUCCESS;
    if (!finished && team.rank == 0)
        status = EXIT_TROUBLE;
    for (size_t i = 0; i < results.count && team.rank == 0; i++) {
        const struct row *row = &results.rows[i];
        if (row->timings[SHMLANE].answer == ANSWER_WRONG && row->path == PATH_SERVED) {
            fail(&error, "shmlane gave a wrong answer in %s", row->operation);
            complain(&error);
            status = EXIT_WRONG_ANSWER;
            break;
        }
    }
    results_free(&results);
    return status;
}

static int work_together(const struct options *options)
{
    struct error error;
    if (!calls_load(&error))
        return status_of(false, &error);
    team_open(options->sizes.bytes[options->sizes.count - 1]);
    if (team.rank == 0)
        progress_start(options->progress);
    int status = options->mode == MODE_TUNE ? run_tuning(options) : benchmark(options);
    team_close();
    return status;
}

int main(int count, char **arguments)
{
    struct options options;
    struct error error;
    bool valid = options_parse(count, arguments, &options, &error);
    bool measures = valid && (options.mode == MODE_RUN || options.mode == MODE_TUNE);
    if (valid && options.sweep)
        operations_become_sweep();
    if (measures || (valid && options.mode == MODE_LIST))
        valid = check_selection(&options, &error);

    /* Under a launcher MPI is started in any case, so that one rank speaks for all. */
    bool uses_mpi = (valid && measures) || getenv("PMI_RANK") || getenv("PMIX_RANK");
    int rank = 0;
    if (uses_mpi) {
        MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &(int){0});
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    }
    int status = EXIT_SUCCESS;
    if (valid && measures)
        status = work_together(&options);
    else if (rank == 0)
        status = valid ? work_alone(&options) : status_of(false, &error);
    if (fflush(stdout) != 0 || ferror(stdout))
        status = status_of(fail(&error, "cannot write the output: %s", strerror(errno)), &error);
    if (uses_mpi)
        MPI_Finalize();
    return status;
}

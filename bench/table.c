/* Results as a table for people and as CSV. */
#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "results.h"

static int name_width(const struct results *results)
{
    size_t width = 33; /* enough for a run, which prints its heading before it has any row */
    for (size_t i = 0; i < results->count; i++)
        if (strlen(results->rows[i].operation) > width)
            width = strlen(results->rows[i].operation);
    return (int)width;
}

void print_heading(FILE *out, const struct results *results)
{
    fprintf(out, "shmlane %s on %s, %s\n", results->shmlane, results->host, results->date);
    fprintf(out, "%d rank%s on %d node%s; %s: %s, %d CPUs, %s\n", results->ranks,
            results->ranks == 1 ? "" : "s", results->nodes, results->nodes == 1 ? "" : "s",
            results->machine, results->processor, results->cpus, results->kernel);
    if (*results->settings)
        fprintf(out, "settings: %s\n", results->settings);
    if (results->ranks > (long)results->cpus * results->nodes)
        fputs("There are more ranks than CPUs: the times are mostly the scheduler's.\n", out);
    fprintf(out, "\n%-*s %9s %8s %6s %8s %6s %8s %7s %8s\n", name_width(results), "operation",
            "size", "host", "spread", "shmlane", "spread", "speed-up", "GB/s", "floor");
}

static void print_timing(FILE *out, const struct timing *timing)
{
    fprintf(out, " %8s", timing->samples ? format_time(timing->median).text : "-");
    if (has_spread(timing))
        fprintf(out, " %5.0f%%", 100 * (timing->high - timing->low) / timing->median);
    else
        fprintf(out, " %6s", "-");
}

static void print_notes(FILE *out, const struct row *row)
{
    const struct timing *baseline = &row->timings[BASELINE];
    if (baseline->samples && strcmp(baseline->name, "host") != 0)
        fprintf(out, "  [against %s, not the host]", baseline->name);
    const struct timing *limit = &row->timings[FLOOR];
    if (strcmp(limit->name, LOOP_FLOOR) == 0 && limit->median > 0 && row_speedup(row) > 0)
        fprintf(out, "  [%s the loop's time]",
                format_ratio(row->timings[SHMLANE].median / limit->median).text);
    for (int role = 0; role < ROLES; role++) {
        if (row->timings[role].answer == ANSWER_WRONG)
            fprintf(out, "  [WRONG ANSWER from %s]", row->timings[role].name);
        if (row->timings[role].stalled)
            fprintf(out, "  [%s waited for the computing peer]", row->timings[role].name);
    }
    if (row->path == PATH_DECLINED)
        fprintf(out, "  [not served: %s]", row->reason);
    if (row->path == PATH_SKIPPED)
        fprintf(out, "  [skipped: %s]", row->reason);
    if (row->path == PATH_FORWARDED && !row->bytes && row_speedup(row) > 0)
        fprintf(out, "  [forwarded: %+.1f ns]", row->timings[SHMLANE].median - baseline->median);
}

void print_row(FILE *out, const struct results *results, const struct row *row)
{
    const struct timing *limit = &row->timings[FLOOR];
    fprintf(out, "%-*s %9s", name_width(results), row->operation, format_bytes(row->bytes).text);
    print_timing(out, &row->timings[BASELINE]);
    print_timing(out, &row->timings[SHMLANE]);
    fprintf(out, " %8s", row_speedup(row) > 0 ? format_ratio(row_speedup(row)).text : "-");
    if (row_bandwidth(row) > 0)
        fprintf(out, " %7.*f", row_bandwidth(row) < 1 ? 4 : 2, row_bandwidth(row));
    else
        fprintf(out, " %7s", "-");
    if (limit->samples)
        fprintf(out, " %8s %s", format_time(limit->median).text, limit->name);
    else
        fprintf(out, " %8s", "-");
    print_notes(out, row);
    fputc('\n', out);
}

static void print_count(FILE *out, const char *what, size_t count)
{
    if (count)
        fprintf(out, "%s: %zu\n", what, count);
}

/* Speed-ups differ by a factor of 50 between families, so one mean of all would describe none. A
 * row belongs to the first family that its name fits. */
static const struct family {
    const char *title, *names;
} families[] = {
    {"messages", "msg.*"},
    {"blocking collectives", "coll.*"},
    {"nonblocking collectives", "nbc.*"},
    {"windows on shared memory", "rma.alloc*"},
    {"windows on private memory", "rma.*"},
    {"datatypes", "type.*"},
    {"other calls", "*"},
};

struct speedups {
    size_t count;
    double logarithms, least, most;
};

static void add_speedup(struct speedups *of_families, const struct row *row)
{
    size_t family = 0;
    while (fnmatch(families[family].names, row->operation, 0) != 0)
        family++;
    struct speedups *speedups = &of_families[family];
    double speedup = row_speedup(row);
    speedups->least = speedups->count++ ? fmin(speedups->least, speedup) : speedup;
    speedups->most = fmax(speedups->most, speedup);
    speedups->logarithms += log(speedup);
}

static void print_families(FILE *out, const struct speedups *of_families)
{
    fprintf(out, "\n%-26s %14s %8s %8s %5s\n", "Speed-up of served calls", "geometric mean",
            "least", "most", "rows");
    for (size_t family = 0; family < LENGTH(families); family++) {
        const struct speedups *speedups = &of_families[family];
        if (speedups->count)
            fprintf(out, "%-26s %14s %8s %8s %5zu\n", families[family].title,
                    format_ratio(exp(speedups->logarithms / (double)speedups->count)).text,
                    format_ratio(speedups->least).text, format_ratio(speedups->most).text,
                    speedups->count);
    }
    fputs("A program gains only on its time in such calls. `shmlane try` measures yours.\n", out);
}

void print_summary(FILE *out, const struct results *results)
{
    size_t paths[PATHS] = {0};
    size_t wrong[ROLES] = {0};
    size_t compared = 0;
    size_t slower = 0;
    struct speedups of_families[LENGTH(families)] = {0};
    for (size_t i = 0; i < results->count; i++) {
        const struct row *row = &results->rows[i];
        const struct timing *baseline = &row->timings[BASELINE];
        paths[row->path]++;
        for (int role = 0; role < ROLES; role++)
            wrong[role] += row->timings[role].answer == ANSWER_WRONG;
        /* The ratio of a stalled row says only how long the peer was told to compute. */
        if (row->path == PATH_SERVED && row_speedup(row) > 0 && !baseline->stalled &&
            strcmp(baseline->name, "host") == 0) {
            compared++;
            add_speedup(of_families, row);
            slower += is_faster(baseline, &row->timings[SHMLANE]);
        }
    }
    fprintf(out, "\nRows: %zu\n", results->count);
    print_count(out, "Slower than the host beyond the spread", slower);
    print_count(out, "Not served", paths[PATH_DECLINED]);
    print_count(out, "Skipped", paths[PATH_SKIPPED]);
    print_count(out, "Wrong answers from the host", wrong[BASELINE]);
    print_count(out, "Wrong answers from shmlane", wrong[SHMLANE]);
    if (compared)
        print_families(out, of_families);
}

static void write_positive(FILE *out, double value)
{
    fputc(',', out);
    if (value > 0)
        fprintf(out, "%.6g", value);
}

static void write_csv_row(FILE *out, const struct row *row, int ranks)
{
    fprintf(out, "%s,%zu,%d,%s", row->operation, row->bytes, ranks, path_names[row->path]);
    write_positive(out, row_speedup(row));
    write_positive(out, row_bandwidth(row));
    for (int role = 0; role < ROLES; role++) {
        const struct timing *timing = &row->timings[role];
        if (timing->samples)
            fprintf(out, ",%s,%d,%.6g,%.6g,%.6g,%s,%s", timing->name, timing->samples, timing->low,
                    timing->median, timing->high, answer_names[timing->answer],
                    timing->stalled ? "true" : "false");
        else
            fputs(",,,,,,,", out);
    }
    fputs(",\"", out);
    for (const char *next = row->reason; *next; next++) {
        if (*next == '"')
            fputc('"', out);
        fputc(*next, out);
    }
    fputs("\"\n", out);
}

void write_csv(FILE *out, const struct results *results)
{
    static const char *const columns[] = {"name",    "samples", "low_ns", "median_ns",
                                          "high_ns", "answer",  "stalled"};
    fputs("operation,bytes,ranks,path,speedup,gb_per_s", out);
    for (int role = 0; role < ROLES; role++)
        for (size_t i = 0; i < LENGTH(columns); i++)
            fprintf(out, ",%s_%s", role_names[role], columns[i]);
    fputs(",reason\n", out);
    for (size_t i = 0; i < results->count; i++)
        write_csv_row(out, &results->rows[i], results->ranks);
}

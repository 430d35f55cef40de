/* The report for people. The opening lines start with "shmlane: ", by which `shmlane try` finds
 * them. Each line is one write, since other ranks may be printing too. */
#include "pmpi/core/report_forms.h"

#include <inttypes.h>
#include <stdlib.h>

#define LEAST_PERCENT_FOR_ADVICE 1.0

/* Returned by value, so that several fit in one printf. */
struct phrase {
    char text[96];
};

static double percent(const struct totals *totals, double seconds)
{
    return totals->seconds.run > 0 ? 100 * seconds / totals->seconds.run : 0;
}

/* In the first of four units, each `step` times the last, that leaves under four digits. */
static struct phrase scaled(double value, double step, const char *const units[4])
{
    struct phrase phrase = {"-"};
    int unit = 0;
    for (; unit < 3 && value >= 999.5; unit++)
        value /= step;
    if (value > 0)
        snprintf(phrase.text, sizeof phrase.text, "%.*f %s", value < 9.95 && unit > 0, value,
                 units[unit]);
    return phrase;
}

static struct phrase time_phrase(double seconds)
{
    return scaled(1e9 * seconds, 1000, (const char *const[]){"ns", "us", "ms", "s"});
}

static struct phrase size_phrase(double bytes)
{
    return scaled(bytes, KIB, (const char *const[]){"B", "KiB", "MiB", "GiB"});
}

/* A library that stands aside does not find out. */
static struct phrase crowding(const struct report *report)
{
    const uint64_t crowded = report->totals->counts.crowded_ranks;
    struct phrase phrase = {""};
    if (crowded > 0)
        snprintf(phrase.text, sizeof phrase.text,
                 "; %" PRIu64 " were on a crowded node, with more ranks than cores", crowded);
    else if (!report->inactive)
        snprintf(phrase.text, sizeof phrase.text, "; no node was crowded");
    return phrase;
}

static struct phrase largest_forwarded(const struct totals *totals, const struct report_row *rows,
                                       size_t count)
{
    struct phrase phrase = {""};
    for (size_t i = 0; i < count && !*phrase.text; i++)
        if (rows[i].by == BY_HOST)
            snprintf(phrase.text, sizeof phrase.text, " (%.1f%% in %s)",
                     percent(totals, rows[i].seconds), call_text(rows[i].name));
    return phrase;
}

static void write_opening(FILE *file, const struct report *report, struct phrase largest)
{
    const struct totals *totals = report->totals;
    const double served = percent(totals, seconds_of_all_calls(totals, BY_US));
    const double forwarded = percent(totals, seconds_of_all_calls(totals, BY_HOST));
    fprintf(file, "shmlane: %d rank%s ran for %.3f s from MPI_Init to MPI_Finalize%s.\n",
            report->ranks, report->ranks == 1 ? "" : "s", totals->seconds.run / report->ranks,
            crowding(report).text);
    fprintf(file,
            "shmlane: %.1f%% of that was in served calls, %.1f%% in calls left to the host%s, and "
            "%.1f%% elsewhere.\n",
            served, forwarded, largest.text,
            served + forwarded < 100 ? 100 - served - forwarded : 0);
    if (report->inactive)
        fprintf(file, "shmlane: nothing was served: %s. What to do: %s.\n",
                reason_text(report->inactive), reason_advice(report->inactive));
    else if (report->apart_in_user_namespaces)
        fprintf(file, "shmlane: each rank counts as a node of its own: %s. What to do: %s.\n",
                reason_text(REASON_USER_NAMESPACES), reason_advice(REASON_USER_NAMESPACES));
}

static enum reason commonest_reason(const uint64_t *calls)
{
    int commonest = SERVED + 1;
    for (int reason = commonest; reason < REASON_COUNT; reason++)
        if (calls[reason] > calls[commonest])
            commonest = reason;
    return (enum reason)commonest;
}

static void write_row(FILE *file, const struct totals *totals, const struct report_row *row)
{
    const uint64_t calls = calls_carried(totals, row->name, row->by);
    const uint64_t *by_reason = totals->counts.calls[row->name];
    const enum reason reason = row->by == BY_US ? SERVED : commonest_reason(by_reason);
    fprintf(file, "%-30s %8.1f %11.6f %12" PRIu64 " %9s %9s  %s%s%s\n", call_text(row->name),
            percent(totals, row->seconds), row->seconds, calls,
            time_phrase(row->seconds / (double)calls).text,
            size_phrase((double)totals->counts.bytes[row->name][row->by] / (double)calls).text,
            row->by == BY_US ? "shmlane" : "host: ", reason_text(reason),
            by_reason[reason] < calls ? ", and other reasons" : "");
}

static bool opening_explains(const struct report *report, enum reason reason)
{
    return reason == report->inactive ||
           (report->apart_in_user_namespaces &&
            (reason == REASON_SPANS_NODES || reason == REASON_ONE_PER_NODE));
}

static void write_advice(FILE *file, const struct report *report)
{
    struct report_row rows[REASON_COUNT];
    size_t count = 0;
    for (int reason = SERVED + 1; reason < REASON_COUNT; reason++) {
        const double seconds = report->totals->seconds.reasons[reason];
        if (!opening_explains(report, (enum reason)reason) &&
            percent(report->totals, seconds) >= LEAST_PERCENT_FOR_ADVICE)
            rows[count++] = (struct report_row){.seconds = seconds, .name = reason};
    }
    qsort(rows, count, sizeof *rows, compare_rows);
    for (size_t i = 0; i < count; i++)
        fprintf(file, "\n%.1f%% of the run was left to the host: %s.\n  What to do: %s.\n",
                percent(report->totals, rows[i].seconds), reason_text(rows[i].name),
                reason_advice(rows[i].name));
}

void report_write_text(FILE *file, const struct report *report)
{
    const struct totals *totals = report->totals;
    struct report_row rows[CALL_COUNT * CARRIERS];
    size_t count = 0;
    for (int name = 0; name < CALL_COUNT; name++)
        for (enum carrier by = BY_US; by < CARRIERS; by++)
            if (calls_carried(totals, name, by) > 0)
                rows[count++] = (struct report_row){seconds_carried(totals, name, by), name, by};
    qsort(rows, count, sizeof *rows, compare_rows);

    write_opening(file, report, largest_forwarded(totals, rows, count));
    fprintf(file, "\n%-30s %8s %11s %12s %9s %9s  %s\n", "Summed over ranks", "% of run", "seconds",
            "calls", "mean time", "mean size", "carried by");
    for (size_t i = 0; i < count; i++)
        write_row(file, totals, &rows[i]);
    write_advice(file, report);
}

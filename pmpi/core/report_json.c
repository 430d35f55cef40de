/* The report for programs. A released key is never removed, and never changes its meaning. */
#include "pmpi/core/report_forms.h"

#include <inttypes.h>
#include <stdlib.h>

#define REPORT_VERSION 1

/* Whole numbers only, since the program's locale may write a decimal comma. */
static void write_time(FILE *file, const char *before, double seconds)
{
    const uint64_t microseconds = (uint64_t)(seconds * 1e6 + 0.5);
    fprintf(file, "%s%" PRIu64 ".%06" PRIu64, before, microseconds / 1000000,
            microseconds % 1000000);
}

static void write_calls(FILE *file, const struct totals *totals, int name)
{
    const uint64_t *calls = totals->counts.calls[name];
    fprintf(file, "\"accelerated\": %" PRIu64 ", \"forwarded\": %" PRIu64 ", \"reasons\": {",
            calls[SERVED], calls_carried(totals, name, BY_HOST));
    for (int reason = SERVED + 1, written = 0; reason < REASON_COUNT; reason++)
        if (calls[reason] > 0)
            fprintf(file, "%s\"%s\": %" PRIu64, written++ ? ", " : "", reason_text(reason),
                    calls[reason]);
    fputc('}', file);
}

static void write_bytes(FILE *file, const struct totals *totals, int name)
{
    fprintf(file, "\"accelerated\": %" PRIu64 ", \"forwarded\": %" PRIu64,
            totals->counts.bytes[name][BY_US], totals->counts.bytes[name][BY_HOST]);
}

static void write_seconds(FILE *file, const struct totals *totals, int name)
{
    write_time(file, "\"accelerated\": ", seconds_carried(totals, name, BY_US));
    write_time(file, ", \"forwarded\": ", seconds_carried(totals, name, BY_HOST));
}

/* An object with a member for each call that was made, in the order of their times. */
static void write_section(FILE *file, const char *key, const struct totals *totals,
                          void (*write_members)(FILE *, const struct totals *, int))
{
    struct report_row rows[CALL_COUNT];
    size_t count = 0;
    for (int name = 0; name < CALL_COUNT; name++)
        if (calls_carried(totals, name, BY_US) + calls_carried(totals, name, BY_HOST) > 0)
            rows[count++] = (struct report_row){.seconds = seconds_carried(totals, name, BY_US) +
                                                           seconds_carried(totals, name, BY_HOST),
                                                .name = name};
    qsort(rows, count, sizeof *rows, compare_rows);
    fprintf(file, "  \"%s\": {", key);
    for (size_t i = 0; i < count; i++) {
        fprintf(file, "%s\n    \"%s\": {", i > 0 ? "," : "", call_text(rows[i].name));
        write_members(file, totals, rows[i].name);
        fputc('}', file);
    }
    fputs("\n  },\n", file);
}

/* Readers look up each reason of `calls` in `advice`, so none is left out for being unimportant. */
static bool has_advice(const struct report *report, enum reason reason)
{
    for (int name = 0; name < CALL_COUNT; name++)
        if (report->totals->counts.calls[name][reason] > 0)
            return true;
    return reason == report->inactive ||
           (reason == REASON_USER_NAMESPACES && report->apart_in_user_namespaces);
}

void report_write_json(FILE *file, const struct report *report)
{
    const struct totals *totals = report->totals;
    fprintf(file, "{\n  \"version\": %d,\n  \"shmlane\": \"%s\",\n  \"ranks\": %d,\n",
            REPORT_VERSION, SHMLANE_VERSION, report->ranks);
    fprintf(file, "  \"crowded_ranks\": %" PRIu64 ",\n", totals->counts.crowded_ranks);
    write_time(file, "  \"run\": {\"seconds\": ", totals->seconds.run);
    write_time(file, ", \"served\": ", seconds_of_all_calls(totals, BY_US));
    write_time(file, ", \"forwarded\": ", seconds_of_all_calls(totals, BY_HOST));
    fputs("},\n", file);
    write_section(file, "calls", totals, write_calls);
    write_section(file, "bytes", totals, write_bytes);
    write_section(file, "seconds", totals, write_seconds);
    fputs("  \"advice\": {", file);
    for (int reason = SERVED + 1, written = 0; reason < REASON_COUNT; reason++)
        if (has_advice(report, (enum reason)reason))
            fprintf(file, "%s\n    \"%s\": \"%s\"", written++ ? "," : "", reason_text(reason),
                    reason_advice(reason));
    fputs("\n  }\n}\n", file);
}

/* The report's two forms, and the figures that both show. */
#ifndef PMPI_CORE_REPORT_FORMS_H
#define PMPI_CORE_REPORT_FORMS_H

#include "pmpi/core/tally.h"

#include <stdio.h>

struct report {
    const struct totals *totals; /* over all ranks */
    int ranks;
    enum reason inactive;
    bool apart_in_user_namespaces;
};

void report_write_json(FILE *file, const struct report *report);
void report_write_text(FILE *file, const struct report *report);

static inline uint64_t calls_carried(const struct totals *totals, int name, enum carrier by)
{
    uint64_t sum = 0;
    for (int reason = 0; reason < REASON_COUNT; reason++)
        if ((reason == SERVED) == (by == BY_US))
            sum += totals->counts.calls[name][reason];
    return sum;
}

/* Sampling can leave a call with less than nothing, after the calls inside it. */
static inline double seconds_carried(const struct totals *totals, int name, enum carrier by)
{
    return totals->seconds.calls[name][by] > 0 ? totals->seconds.calls[name][by] : 0;
}

static inline double seconds_of_all_calls(const struct totals *totals, enum carrier by)
{
    double sum = 0;
    for (int name = 0; name < CALL_COUNT; name++)
        sum += seconds_carried(totals, name, by);
    return sum;
}

/* A line of a table. */
struct report_row {
    double seconds;
    int name;
    enum carrier by;
};

/* For qsort: the longest first. */
static inline int compare_rows(const void *left, const void *right)
{
    const struct report_row *a = left, *b = right;
    return a->seconds != b->seconds ? (a->seconds < b->seconds ? 1 : -1) : a->name - b->name;
}

#endif

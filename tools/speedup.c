#include "tools/speedup.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static struct range range_of(const double *values, int count)
{
    double sorted[MOST_RUNS];
    memcpy(sorted, values, (size_t)count * sizeof *sorted);
    qsort(sorted, (size_t)count, sizeof *sorted, compare);
    return (struct range){(sorted[(count - 1) / 2] + sorted[count / 2]) / 2, sorted[0],
                          sorted[count - 1]};
}

/* The median distance from the median, which one run with cold file caches does not move. */
static double deviation(const double *values, int count, double median)
{
    double distances[MOST_RUNS];
    for (int i = 0; i < count; i++)
        distances[i] = fabs(values[i] - median);
    return range_of(distances, count).median;
}

/* The Mann-Whitney test. With 3 or 4 runs, every run of one side must beat every run of the other;
 * with more, the sides may overlap. */
static bool are_apart(const double *without, const double *with, int runs)
{
    const double pairs = (double)runs * runs, critical = 1.96;
    double lead = 0; /* the statistic U, less what chance would give */
    for (int i = 0; i < runs; i++)
        for (int j = 0; j < runs; j++)
            lead += compare(&without[i], &with[j]) / 2.0;
    return lead * lead >= critical * critical * pairs * (2 * runs + 1) / 12;
}

struct speedup speedup_of(const double *without, const double *with, int runs)
{
    /* A few runs may agree closely by chance, but no job repeats to better than this. */
    const double least_share = 0.01, least_seconds = 0.01, deviations = 2;
    double ratios[MOST_RUNS];
    for (int i = 0; i < runs; i++)
        ratios[i] = without[i] / with[i];
    struct speedup speedup = {range_of(without, runs), range_of(with, runs), range_of(ratios, runs),
                              VERDICT_UNCLEAR};
    const double gain = speedup.without.median - speedup.with.median;
    const double noise = fmax(deviations * (deviation(without, runs, speedup.without.median) +
                                            deviation(with, runs, speedup.with.median)),
                              fmax(least_share * speedup.without.median, least_seconds));
    if (fabs(gain) <= noise)
        return speedup;
    if (runs < RUNS_TO_JUDGE)
        speedup.verdict = VERDICT_TOO_FEW_RUNS;
    else if (are_apart(without, with, runs))
        speedup.verdict = gain > 0 ? VERDICT_FASTER : VERDICT_SLOWER;
    return speedup;
}

/* What the times of a job without and with the library say. */
#ifndef TOOLS_SPEEDUP_H
#define TOOLS_SPEEDUP_H

enum { MOST_RUNS = 1000, RUNS_TO_JUDGE = 3 };

struct range {
    double median, least, most;
};

enum verdict { VERDICT_TOO_FEW_RUNS, VERDICT_UNCLEAR, VERDICT_FASTER, VERDICT_SLOWER };

struct speedup {
    struct range without, with; /* seconds */
    struct range ratio;         /* over the pairs of runs, which were neighbours in time */
    enum verdict verdict;
};

/* `runs` is from 1 to MOST_RUNS. */
struct speedup speedup_of(const double *without, const double *with, int runs);

#endif

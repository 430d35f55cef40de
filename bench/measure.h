/* Times several contenders in turns, so that a change in the machine's speed hits them alike. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "operation.h"

struct contender {
    const char *name;
    const struct method *method; /* null for an empty place */
    struct side *side;

    /* Results, the same on all ranks. */
    struct timing timing;
    const char *refusal; /* why it could not be measured, or null */
    MPI_Win win;         /* trial.win, valid until the side is used again */
};

struct effort {
    int samples;
    double seconds;        /* for all contenders together */
    double sample_seconds; /* a sample repeats its call for about this long */
};

/* 1,000 times the skew with which ranks start. */
#define USUAL_SAMPLE_SECONDS 1e-3

/* Collective. Each contender gets an equal part of the time, but at least a warm-up call and one
 * sample. The answer is checked after the warm-up and, on new data, after the last sample. */
void measure(struct contender *contenders, size_t count, size_t bytes, struct effort effort);

#endif

/* The modes that need MPI. Collective; rank 0 prints and writes. */
#ifndef BENCH_RUN_H
#define BENCH_RUN_H

#include "options.h"
#include "results.h"

/* Measures the selected operations, printing each row to `table` unless that is null. */
void run_benchmarks(const struct options *options, FILE *table, struct results *results);

/* sweep/sweep.c: leaves only the losses in `results`, and prints them. Returns false, and says why,
 * if it ran out of time. */
bool run_sweep(const struct options *options, FILE *table, struct results *results);

/* Returns the exit status, the same on all ranks. */
int run_tuning(const struct options *options);

/* machine.c: fills in everything but the rows. */
void describe_run(struct results *results);

#endif

/* What a run found, and the forms it is shown and saved in. Nothing here needs MPI. */
#ifndef BENCH_RESULTS_H
#define BENCH_RESULTS_H

#include <stdio.h>

#include "common.h"

enum role { BASELINE, SHMLANE, FLOOR, ROLES };
enum answer { ANSWER_UNCHECKED, ANSWER_RIGHT, ANSWER_WRONG, ANSWERS };
enum path {
    PATH_SERVED,
    PATH_DECLINED,  /* shmlane serves this call, but left it to the host here */
    PATH_FORWARDED, /* the row measures the cost of forwarding */
    PATH_FLOOR,
    PATH_SKIPPED,
    PATHS
};

extern const char *const role_names[ROLES];
extern const char *const answer_names[ANSWERS];
extern const char *const path_names[PATHS];

/* The name of a floor that does the whole work of its row, so that the ratio to it is shown. */
#define LOOP_FLOOR "loop"

/* Nanoseconds per call: the quartiles of the samples. */
struct timing {
    char name[32]; /* what was timed: "host", "shmlane", "memcpy" */
    int samples;   /* 0 if nothing was */
    double low, median, high;
    enum answer answer;
    bool stalled; /* the call ended only when a computing peer came back */
};

struct row {
    char operation[64];
    size_t bytes; /* 0 for an operation without a size */
    enum path path;
    char reason[256]; /* why it was declined or skipped */
    struct timing timings[ROLES];
};

struct results {
    char date[32], shmlane[32], host[128], settings[1024];
    char machine[80], processor[128], kernel[160];
    int ranks, nodes, cpus;
    struct row *rows;
    size_t count;
};

/* A zeroed row, valid until the next call. */
struct row *results_add(struct results *results);
const struct row *results_find(const struct results *results, const char *operation, size_t bytes);
void results_free(struct results *results);

/* Whether there are samples enough for the quartiles to mean something. */
bool has_spread(const struct timing *timing);
/* Whether `one` is faster by over 5%, and the interquartile ranges do not overlap. */
bool is_faster(const struct timing *one, const struct timing *other);

/* Baseline time over shmlane's; 0 unless both were measured and neither was wrong. */
double row_speedup(const struct row *row);
/* shmlane's timing, or the floor's in a row that has nothing else. */
const struct timing *row_subject(const struct row *row);
/* The subject's gigabytes (1e9) per second; 0 where that means nothing. */
double row_bandwidth(const struct row *row);

/* json.c. On failure, `results` is left empty. */
bool results_parse(const char *text, size_t length, struct results *results, struct error *error);
bool results_load(const char *path, struct results *results, struct error *error);
void write_json(FILE *out, const struct results *results);

/* table.c */
void print_heading(FILE *out, const struct results *results);
void print_row(FILE *out, const struct results *results, const struct row *row);
void print_summary(FILE *out, const struct results *results);
void write_csv(FILE *out, const struct results *results);

/* compare.c. Fails if the two have no measured row in common. */
bool print_comparison(FILE *out, const struct results *before, const struct results *after,
                      struct error *error);

/* plot.c */
void write_plot(FILE *out, const struct results *results);

#endif

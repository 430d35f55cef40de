/* The command line. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include <stdio.h>

#include "common.h"

enum mode { MODE_RUN, MODE_TUNE, MODE_LIST, MODE_SHOW, MODE_COMPARE, MODE_HELP, MODE_VERSION };
enum output { OUTPUT_JSON, OUTPUT_CSV, OUTPUT_PLOT, OUTPUTS };
enum progress { PROGRESS_AUTO, PROGRESS_ALWAYS, PROGRESS_NEVER };
enum { MOST_SIZES = 256, MOST_PATTERNS = 128 };

struct sizes {
    size_t bytes[MOST_SIZES]; /* ascending, without repeats */
    size_t count;
};

struct patterns {
    const char *texts[MOST_PATTERNS];
    size_t count;
};

struct options {
    enum mode mode;
    struct patterns filters, exclusions;
    bool sweep; /* a run or a list is that of the sweep */
    bool all;   /* in a sweep: each case at every size */
    bool force;
    struct sizes sizes; /* empty for saved results that are to be shown whole */
    double seconds;
    int samples;
    enum progress progress;
    const char *inputs[2];
    const char *outputs[OUTPUTS];
    const char *tuning_file;
};

bool options_parse(int count, char **arguments, struct options *options, struct error *error);
void print_help(FILE *out);

/* Whether the glob `pattern` matches one or more whole, adjacent parts of the dotted `name`. */
bool pattern_matches(const char *pattern, const char *name);
/* Whether `name` passes the filters, if there are any, and the exclusions. */
bool options_select(const struct options *options, const char *name);

/* sizes.c */
bool sizes_parse(const char *list, struct sizes *sizes, struct error *error);
bool sizes_contain(const struct sizes *sizes, size_t bytes);

#endif

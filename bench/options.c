#include "options.h"

#include <fnmatch.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_SIZES "8,64,1K,32K,1M"
#define TUNING_SIZES "8,64:16M:4"
#define SWEEP_SIZES "1,8,100,1000,4K:64M:4"
enum { DEFAULT_SECONDS = 45, SWEEP_SECONDS = 3600, DEFAULT_SAMPLES = 21, MOST_SAMPLES = 10000 };

enum key { LIST = 256, SHOW, COMPARE, TUNE, SWEEP, SAMPLES, JSON, CSV, PLOT, PROGRESS, VERSION };

enum {
    RUNNING = 1 << MODE_RUN | 1 << MODE_TUNE,
    REPORTING = 1 << MODE_RUN | 1 << MODE_SHOW,
    SIZING = RUNNING | 1 << MODE_SHOW | 1 << MODE_COMPARE,
    ANY = ~0,
};

static const struct flag {
    const char *name;
    const char *argument;
    int key;   /* the short option, if it has one */
    int modes; /* where it has an effect */
    const char *help;
} flags[] = {
    {"all", NULL, 'a', ANY, "measure every operation, not only the default ones"},
    {"exclude", "FILTER", 'x', ANY, "leave out the operations that match"},
    {"sizes", "LIST", 's', SIZING, "SIZE or FROM:TO[:FACTOR], ... (default " DEFAULT_SIZES ")"},
    {"time", "SECONDS", 't', RUNNING, "time budget of the whole run (default 45)"},
    {"samples", "N", SAMPLES, RUNNING, "samples of each row, if time allows (default 21)"},
    {"json", "FILE", JSON, REPORTING, "save the results; the FILE - is standard output"},
    {"csv", "FILE", CSV, REPORTING, "write the rows as CSV"},
    {"plot", "FILE", PLOT, REPORTING, "draw speed-up by size as SVG"},
    {"force", NULL, 'f', ANY, "replace output files that exist"},
    {"progress", "WHEN", PROGRESS, ANY, "auto (on a terminal), always or never"},
    {"list", NULL, LIST, ANY, "list the operations; * marks the default ones"},
    {"show", "FILE", SHOW, ANY, "print, convert or plot saved results"},
    {"compare", "OLD NEW", COMPARE, ANY, "compare two saved results"},
    {"tune", "[=FILE]", TUNE, ANY, "time the algorithms and update the tuning file"},
    {"sweep", NULL, SWEEP, 1 << MODE_RUN | 1 << MODE_LIST,
     "try every call in many uses; list only the losses"},
    {"help", NULL, 'h', ANY, "print this help"},
    {"version", NULL, VERSION, ANY, "print the version"},
};

static const char *const mode_names[] = {"a run", "--tune", "--list", "--show", "--compare"};

static int argument_kind(const struct flag *flag)
{
    if (!flag->argument)
        return no_argument;
    return *flag->argument == '[' ? optional_argument : required_argument;
}

void print_help(FILE *out)
{
    fputs("Usage: mpiexec -n RANKS shmlane-bench [OPTION]... [FILTER]...\n"
          "       shmlane-bench --list | --show FILE | --compare OLD NEW [FILTER]...\n\n"
          "Times MPI operations with and without shmlane in one run, and checks their answers.\n"
          "A FILTER is a glob for whole parts of a name: coll, allreduce, 'rma.*.put'.\n\n",
          out);
    for (size_t i = 0; i < LENGTH(flags); i++) {
        const struct flag *flag = &flags[i];
        char usage[32];
        snprintf(usage, sizeof usage, "--%s%s%s", flag->name,
                 argument_kind(flag) == required_argument ? " " : "",
                 flag->argument ? flag->argument : "");
        if (flag->key < LIST)
            fprintf(out, "  -%c, %-18s %s\n", flag->key, usage, flag->help);
        else
            fprintf(out, "      %-18s %s\n", usage, flag->help);
    }
    fputs("\nExit status: 1 if shmlane gave a wrong answer, 2 for other trouble, otherwise 0.\n",
          out);
}

static bool set_mode(struct options *options, enum mode mode, struct error *error)
{
    if (options->mode != MODE_RUN)
        return fail(error, "%s cannot be combined with %s", mode_names[mode],
                    mode_names[options->mode]);
    options->mode = mode;
    return true;
}

static bool add_pattern(struct patterns *patterns, const char *text, struct error *error)
{
    if (patterns->count == MOST_PATTERNS)
        return fail(error, "more than %d filters", MOST_PATTERNS);
    patterns->texts[patterns->count++] = text;
    return true;
}

static bool set_output(struct options *options, enum output output, const char *path,
                       struct error *error)
{
    if (!*path || (path[0] == '-' && path[1]))
        return fail(error, "'%s' is not the name of an output file", path);
    for (int other = 0; other < OUTPUTS; other++)
        if (options->outputs[other] && strcmp(options->outputs[other], path) == 0)
            return fail(error, "two outputs go to '%s'", path);
    options->outputs[output] = path;
    return true;
}

static bool set_progress(struct options *options, const char *value, struct error *error)
{
    static const char *const names[] = {"auto", "always", "never"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        if (strcmp(value, names[i]) == 0) {
            options->progress = (enum progress)i;
            return true;
        }
    }
    return fail(error, "--progress: '%s' is not auto, always or never", value);
}

static bool apply(struct options *options, int key, const char *value, struct error *error)
{
    char *end = NULL;
    switch (key) {
    case 'a':
        options->all = true;
        return true;
    case SWEEP:
        options->sweep = true;
        return true;
    case 'f':
        options->force = true;
        return true;
    case 'x':
        return add_pattern(&options->exclusions, value, error);
    case 's':
        return sizes_parse(value, &options->sizes, error);
    case 't':
        options->seconds = strtod(value, &end);
        return (!*end && options->seconds > 0 && options->seconds <= 1e6) ||
               fail(error, "--time: '%s' is not a number of seconds above 0, up to 1e6", value);
    case SAMPLES: {
        long samples = strtol(value, &end, 10);
        options->samples = (int)samples;
        return (!*end && samples >= 1 && samples <= MOST_SAMPLES) ||
               fail(error, "--samples: '%s' is not an integer from 1 to %d", value, MOST_SAMPLES);
    }
    case JSON:
    case CSV:
    case PLOT:
        return set_output(options, (enum output)(OUTPUT_JSON + key - JSON), value, error);
    case PROGRESS:
        return set_progress(options, value, error);
    case LIST:
        return set_mode(options, MODE_LIST, error);
    case TUNE:
        options->tuning_file = *value ? value : NULL;
        return set_mode(options, MODE_TUNE, error);
    case SHOW:
    case COMPARE:
        options->inputs[0] = value;
        return set_mode(options, key == SHOW ? MODE_SHOW : MODE_COMPARE, error);
    default: /* not an option */
        if (options->mode != MODE_COMPARE || options->inputs[1])
            return add_pattern(&options->filters, value, error);
        options->inputs[1] = value;
        return true;
    }
}

static bool complete(struct options *options, const bool *given, struct error *error)
{
    for (size_t i = 0; i < LENGTH(flags); i++)
        if (given[i] && !(flags[i].modes & 1 << options->mode))
            return fail(error, "--%s has no effect with %s", flags[i].name,
                        mode_names[options->mode]);
    if (options->mode == MODE_COMPARE && !options->inputs[1])
        return fail(error, "--compare needs two files: OLD NEW");
    if (options->seconds == 0)
        options->seconds = options->sweep ? SWEEP_SECONDS : DEFAULT_SECONDS;
    options->all |= options->sweep && options->sizes.count;
    if (options->sizes.count || !(RUNNING & 1 << options->mode))
        return true;
    return sizes_parse(options->mode == MODE_TUNE ? TUNING_SIZES
                       : options->sweep           ? SWEEP_SIZES
                                                  : DEFAULT_SIZES,
                       &options->sizes, error);
}

bool options_parse(int count, char **arguments, struct options *options, struct error *error)
{
    *options = (struct options){.samples = DEFAULT_SAMPLES};
    struct option table[LENGTH(flags) + 1] = {0};
    for (size_t i = 0; i < LENGTH(flags); i++)
        table[i] = (struct option){flags[i].name, argument_kind(&flags[i]), NULL, flags[i].key};

    bool given[LENGTH(flags)] = {0};
    for (;;) {
        const char *word = arguments[optind];
        int key = getopt_long(count, arguments, "-:afhs:t:x:", table, NULL);
        if (key == -1)
            break;
        if (key == '?')
            return fail(error, "unknown or ambiguous option '%s'; see --help", word);
        if (key == ':')
            return fail(error, "%s needs a value; see --help", word);
        if (key == 'h' || key == VERSION) {
            options->mode = key == 'h' ? MODE_HELP : MODE_VERSION;
            return true;
        }
        for (size_t i = 0; i < LENGTH(flags); i++)
            given[i] |= flags[i].key == key;
        if (!apply(options, key, optarg ? optarg : "", error))
            return false;
    }
    for (; optind < count; optind++) /* what follows "--" */
        if (!apply(options, 0, arguments[optind], error))
            return false;
    return complete(options, given, error);
}

bool pattern_matches(const char *pattern, const char *name)
{
    char glob[256];
    char dotted[256];
    size_t length = strlen(pattern);
    bool ends_part = length > 0 && pattern[length - 1] == '.';
    snprintf(glob, sizeof glob, "*.%s%s*", pattern, ends_part ? "" : ".");
    snprintf(dotted, sizeof dotted, ".%s.", name);
    return fnmatch(glob, dotted, FNM_CASEFOLD) == 0;
}

static bool any_matches(const struct patterns *patterns, const char *name)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (pattern_matches(patterns->texts[i], name))
            return true;
    return false;
}

bool options_select(const struct options *options, const char *name)
{
    return (!options->filters.count || any_matches(&options->filters, name)) &&
           !any_matches(&options->exclusions, name);
}

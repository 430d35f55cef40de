#include "pmpi/core/settings.h"

#include "coll/tuning.h"
#include "ops/kernels.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define PREFIX "SHMLANE_"

struct settings settings;

static int index_in(const char *text, size_t length, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (strlen(words[i]) == length && strncasecmp(text, words[i], length) == 0)
            return i;
    return -1;
}

int truth_of(const char *text)
{
    static const char *const words[] = {"0", "1", "false", "true", "off", "on", "no", "yes", NULL};
    const int index = index_in(text, strlen(text), words);
    return index < 0 ? -1 : index % 2;
}

static bool expected(char *problem, const char *what)
{
    snprintf(problem, PROBLEM_BYTES, "expected %s", what);
    return false;
}

static bool parse_switch(const char *text, void *field, char *problem)
{
    *(bool *)field = truth_of(text) == 1;
    return truth_of(text) >= 0 || expected(problem, "1, true, on or yes, or 0, false, off or no");
}

static bool parse_crowded(const char *text, void *field, char *problem)
{
    *(int *)field = truth_of(text);
    return truth_of(text) >= 0 || strcasecmp(text, "auto") == 0 ||
           expected(problem, "auto, 0 or 1");
}

static bool parse_isa(const char *text, void *field, char *problem)
{
    *(int *)field = index_in(text, strlen(text), isa_names);
    return *(int *)field >= 0 || expected(problem, "auto, baseline, avx2 or avx512");
}

static bool parse_disable(const char *text, void *field, char *problem)
{
    static const char *const parts[] = {"rma", "coll", "nbc", "p2p", "all", "none", NULL};
    static const unsigned bits[] = {DISABLE_RMA, DISABLE_COLL, DISABLE_NBC,
                                    DISABLE_P2P, DISABLE_ALL,  0};
    unsigned *disable = field;
    *disable = truth_of(text) == 1 ? DISABLE_ALL : 0;
    if (truth_of(text) >= 0)
        return true;
    while (*(text += strspn(text, ", "))) {
        const int index = index_in(text, strcspn(text, ", "), parts);
        if (index < 0)
            return expected(problem, "all, or a list of rma, coll, nbc and p2p");
        *disable |= bits[index];
        text += strcspn(text, ", ");
    }
    return true;
}

static bool parse_report(const char *text, void *field, char *problem)
{
    const char *dot = strrchr(text, '.');
    *(bool *)field = truth_of(text) != 0;
    settings.report_file = truth_of(text) < 0 ? text : "";
    return truth_of(text) >= 0 || (dot && strcasecmp(dot, ".json") == 0) || strchr(text, '/') ||
           expected(problem, "0, 1 or the name of a .json file");
}

static bool parse_split(const char *text, void *field, char *problem)
{
    for (int *count = field; *text; ++*count) {
        char *end;
        const unsigned long number = strtoul(text, &end, 10);
        if (!isdigit((unsigned char)*text) || (*end && *end != ',') || number > UINT16_MAX ||
            *count == MOST_SPLIT)
            return expected(problem, "up to 256 node numbers, such as 0,0,0,1");
        settings.split[*count] = (uint16_t)number;
        text = end + (*end == ',');
    }
    return true;
}

static bool parse_algorithm(const char *text, void *field, char *problem)
{
    return forced_parse(field, text, problem);
}

static bool parse_text(const char *text, void *field, char *problem)
{
    *(const char **)field = text;
    return strlen(text) < PATH_MAX || expected(problem, "something shorter");
}

#define SETTING(name, field, parse, fallback, help)                                                \
    {                                                                                              \
        PREFIX name, fallback, help, parse, offsetof(struct settings, field)                       \
    }
const struct setting setting_table[] = {
    SETTING("DISABLE", disable, parse_disable, "none",
            "leave calls to the host: all, or a list of rma, coll, nbc and p2p"),
    SETTING("REPORT", report, parse_report, "0",
            "at finalize, tell what was served and why not: 1 for a table, or FILE.json"),
    SETTING("CHECK", check, parse_switch, "0",
            "verify that ranks agree on their arguments, and that one-sided types match"),
    SETTING("REPRODUCIBLE", reproducible, parse_switch, "0",
            "make floating sums depend on the values and the rank count alone"),
    SETTING("LOCKFREE", lockfree, parse_switch, "0",
            "update every element that fits a hardware atomic with one, at any length"),
    SETTING("ALGORITHM", forced, parse_algorithm, "auto",
            "force an algorithm, or a list such as allreduce=ring,bcast=tree"),
    SETTING("TUNING", tuning_file, parse_text, "",
            "the file from shmlane-bench --tune; otherwise ~/.config/shmlane/tuning, if it exists"),
    SETTING("CROWDED", crowded, parse_crowded, "auto",
            "whether ranks outnumber cores, so that waiting yields at once: auto, 0 or 1"),
    SETTING("IO_URING", io_uring, parse_switch, "1", "sleep through io_uring where it is allowed"),
    SETTING("ISA", isa, parse_isa, "auto",
            "the widest kernels to use: auto, baseline, avx2 or avx512"),
    SETTING("HOST_BUFFERS", host_buffers, parse_switch, "0",
            "promise that no buffer is in GPU memory, so that a GPU-aware host is served too"),
    SETTING("TOPOLOGY", topology, parse_text, "",
            "for tests: an hwloc synthetic description, with rank i on core i"),
    SETTING("SPLIT_NODE", split_count, parse_split, "",
            "for tests: a pretend node for each rank, such as 0,0,0,1; the list repeats"),
    {0},
};

static bool names(const char *variable, const struct setting *setting)
{
    const size_t length = strlen(setting->name);
    return strncmp(variable, setting->name, length) == 0 && variable[length] == '=';
}

bool settings_read(char *const *environment, char *message)
{
    settings = (struct settings){.report_file = "", .topology = "", .tuning_file = ""};
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        char *const *variable = environment, problem[PROBLEM_BYTES];
        while (*variable && !names(*variable, setting))
            variable++;
        const char *text = *variable ? strchr(*variable, '=') + 1 : "";
        if (!setting->parse(*text ? text : setting->fallback, (char *)&settings + setting->offset,
                            problem)) {
            snprintf(message, MESSAGE_BYTES, "%s=%.200s: %s", setting->name, text, problem);
            return false;
        }
    }
    return true;
}

static bool read_tuning(FILE *file, char *problem)
{
    char *text = tuning_text(file, problem);
    const bool loaded = text && tuning_parse(&tuning, text, problem);
    free(text);
    return loaded;
}

bool settings_load_tuning(char *message)
{
    const char *config = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    char path[PATH_MAX] = "", problem[PROBLEM_BYTES];
    tuning.forced = settings.forced;
    if (*settings.tuning_file)
        snprintf(path, sizeof path, "%s", settings.tuning_file);
    else if (config && *config)
        snprintf(path, sizeof path, "%s/shmlane/tuning", config);
    else if (home)
        snprintf(path, sizeof path, "%s/.config/shmlane/tuning", home);

    FILE *file = fopen(path, "re");
    bool loaded = !*settings.tuning_file;
    if (file) {
        loaded = read_tuning(file, problem);
        fclose(file);
    } else {
        snprintf(problem, sizeof problem, "%s", strerror(errno));
    }
    if (!loaded)
        snprintf(message, MESSAGE_BYTES, PREFIX "TUNING: %.700s: %s", path, problem);
    return loaded;
}

enum { LONGEST_NAME = 40 };

/* How many letters must be added, dropped or changed, whatever their case. */
static size_t distance(const char *typed, size_t length, const char *name)
{
    size_t row[LONGEST_NAME + 1];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; name[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            const size_t changed = diagonal + (toupper((unsigned char)typed[j - 1]) != name[i]);
            diagonal = row[j];
            row[j] = smaller(changed, smaller(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

void settings_warn_of_typos(char *const *environment)
{
    enum { CLOSE_ENOUGH = 3 };
    for (; *environment; environment++) {
        const char *variable = *environment;
        if (strncasecmp(variable, PREFIX, strlen(PREFIX)) != 0)
            continue;
        const size_t length = smaller(strcspn(variable, "="), LONGEST_NAME);
        const struct setting *nearest = setting_table;
        for (const struct setting *setting = setting_table; setting->name; setting++)
            if (distance(variable, length, setting->name) <
                distance(variable, length, nearest->name))
                nearest = setting;
        if (names(variable, nearest))
            continue;
        if (distance(variable, length, nearest->name) <= CLOSE_ENOUGH)
            fprintf(stderr, "shmlane: %.*s is not a setting; did you mean %s?\n", (int)length,
                    variable, nearest->name);
        else
            fprintf(stderr, "shmlane: %.*s is not a setting; `shmlane info` lists them\n",
                    (int)length, variable);
    }
}

/* The SHMLANE_ environment variables. One table gives their names, defaults, help and parsing. */
#ifndef PMPI_CORE_SETTINGS_H
#define PMPI_CORE_SETTINGS_H

#include "coll/choice.h"

enum { DISABLE_RMA = 1, DISABLE_COLL = 2, DISABLE_NBC = 4, DISABLE_P2P = 8, DISABLE_ALL = 31 };
enum { CROWDED_AUTO = -1, MESSAGE_BYTES = 1024, MOST_SPLIT = 256 };

/* The launcher sets this variable, so that the library knows that the user has asked for it. */
#define LAUNCHER_MARK "_SHMLANE_LAUNCHER"

struct settings {
    unsigned disable;
    bool report, check, reproducible, lockfree, io_uring, host_buffers;
    int crowded, isa;
    const char *report_file, *topology, *tuning_file; /* "" for none */
    int split_count;
    uint16_t split[MOST_SPLIT];
    struct forced forced;
};
extern HIDDEN struct settings settings;

struct setting {
    const char *name, *fallback, *help;
    /* Stores the value, or writes what is wrong with it into `problem`, of PROBLEM_BYTES. */
    bool (*parse)(const char *text, void *field, char *problem);
    size_t offset;
};
extern HIDDEN const struct setting setting_table[]; /* ends with a null name */

/* Fills `settings` from NAME=VALUE strings, which must outlive it. On failure, `message`, of
 * MESSAGE_BYTES, names the setting and says what is wrong. */
bool settings_read(char *const *environment, char *message);
/* Fills `tuning` from the settings and from the tuning file, if there is one. */
bool settings_load_tuning(char *message);
/* Prints a line for each SHMLANE_ variable that is not a setting. */
void settings_warn_of_typos(char *const *environment);

/* 1 for 1, true, on and yes in any case; 0 for their opposites; otherwise -1. */
int truth_of(const char *text);

#endif

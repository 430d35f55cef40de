#include "tuning_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "coll/tuning.h"
#include "files.h"

/* Sets *text to the file's contents, which are empty if there is no file yet. */
static bool load(const char *path, char **text, struct error *error)
{
    char problem[PROBLEM_BYTES];
    FILE *in = fopen(path, "re");
    if (!in) {
        const int cause = errno;
        *text = allocate(1, 1);
        return cause == ENOENT || fail(error, "cannot read %s: %s", path, strerror(cause));
    }
    *text = tuning_text(in, problem);
    fclose(in);
    return (*text && (!**text || tuning_scan(*text, NULL, NULL, problem))) ||
           fail(error, "%s is not a tuning file: %s", path, problem);
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool tuning_file_prepare(const char *requested, char *path, size_t size, struct error *error)
{
    if (is_standard_output(requested))
        return fail(error, "--tune needs a file, not standard output");
    if (requested || setting("SHMLANE_TUNING"))
        snprintf(path, size, "%s", requested ? requested : setting("SHMLANE_TUNING"));
    else if (setting("XDG_CONFIG_HOME"))
        snprintf(path, size, "%s/shmlane/tuning", setting("XDG_CONFIG_HOME"));
    else if (setting("HOME"))
        snprintf(path, size, "%s/.config/shmlane/tuning", setting("HOME"));
    else
        return fail(error, "HOME is not set; name the tuning file with --tune=FILE");

    char *text = NULL;
    bool usable =
        make_parents(path, error) && check_writable(path, true, error) && load(path, &text, error);
    free(text);
    return usable;
}

/* A file on its way from its old text to the new. */
struct rewrite {
    FILE *out;
    size_t ranks;
    const struct tuning_row *rows;
    size_t count;
    bool rows_written;
};

static bool is_replaced(const struct rule *rule, const struct rewrite *rewrite)
{
    if (rule->least_ranks != rewrite->ranks || rule->most_ranks != rewrite->ranks)
        return false;
    for (size_t i = 0; i < rewrite->count; i++)
        if (strcmp(collective_names[rule->collective], rewrite->rows[i].collective) == 0)
            return true;
    return false;
}

static void write_rows_once(struct rewrite *rewrite)
{
    for (size_t i = 0; i < rewrite->count && !rewrite->rows_written; i++) {
        const struct tuning_row *row = &rewrite->rows[i];
        char limit[24] = "*";
        if (row->most_bytes)
            snprintf(limit, sizeof limit, "%zu", row->most_bytes);
        fprintf(rewrite->out, "%-14s %4zu %4zu %9s %s\n", row->collective, rewrite->ranks,
                rewrite->ranks, limit, row->algorithm);
    }
    rewrite->rows_written = true;
}

/* The version and the comments around it stay on top. */
static void copy_line(const struct tuning_line *line, void *context)
{
    struct rewrite *rewrite = context;
    if (line->kind == LINE_OF_RULE) {
        write_rows_once(rewrite);
        if (is_replaced(&line->rule, rewrite))
            return;
    }
    fwrite(line->start, 1, line->bytes, rewrite->out);
    if (line->start[line->bytes - 1] != '\n')
        fputc('\n', rewrite->out);
}

bool tuning_file_update(const char *path, int ranks, const struct tuning_row *rows, size_t count,
                        struct error *error)
{
    char *old = NULL, problem[PROBLEM_BYTES];
    if (!load(path, &old, error)) {
        free(old);
        return false;
    }
    struct draft draft;
    struct rewrite rewrite = {draft_open(&draft), (size_t)ranks, rows, count, false};
    if (*old)
        tuning_scan(old, copy_line, &rewrite, problem);
    else
        fprintf(rewrite.out,
                "shmlane-tuning %d\n# COLLECTIVE MIN_RANKS MAX_RANKS MAX_BYTES ALGORITHM\n",
                TUNING_VERSION);
    write_rows_once(&rewrite);
    free(old);

    /* A file with too many rows would stop every job that loads it. */
    if (fflush(rewrite.out) == 0 && !tuning_scan(draft.text, NULL, NULL, problem)) {
        fclose(rewrite.out);
        free(draft.text);
        return fail(error, "%s is unchanged, since the library would refuse the new one: %s", path,
                    problem);
    }
    return draft_save(&draft, path, true, error);
}

/* The text of a tuning file, for whoever loads or rewrites one. tuning_parse in choice.h is built
 * on the same scan, so all agree on what a valid file is. */
#ifndef COLL_TUNING_H
#define COLL_TUNING_H

#include "coll/choice.h"

#include <stdio.h>

#define TUNING_VERSION 1

struct tuning_line {
    enum { LINE_WITHOUT_WORDS, LINE_OF_VERSION, LINE_OF_RULE } kind;
    const char *start;
    size_t bytes;     /* with its comment and its line end, if it has them */
    struct rule rule; /* of a LINE_OF_RULE */
};

/* Returns the file's contents, for the caller to free. On failure it returns NULL and writes what
 * is wrong into `problem`, of PROBLEM_BYTES. */
char *tuning_text(FILE *file, char *problem);

/* Checks a text, and shows each line up to the first fault to `visit`, unless that is NULL. */
bool tuning_scan(const char *text, void (*visit)(const struct tuning_line *line, void *context),
                 void *context, char *problem);

#endif

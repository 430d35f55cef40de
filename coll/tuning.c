/* Parses the two texts in which people choose algorithms. */
#include "coll/tuning.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

struct word {
    const char *start;
    int length;
};

/* Skips blanks, and takes what comes before the next blank or any of `stops`. */
static struct word next_word(const char **text, const char *stops)
{
    enum { LONGEST = 64 }; /* longer than any name, and short enough for a message */
    *text += strspn(*text, " \t\r");
    struct word word = {*text, 0};
    for (; **text && !strchr(" \t\r", **text) && !strchr(stops, **text); ++*text)
        word.length += word.length < LONGEST;
    *text += strspn(*text, " \t\r");
    return word;
}

static bool word_is(struct word word, const char *name)
{
    return strlen(name) == (size_t)word.length && !strncasecmp(word.start, name, strlen(name));
}

static int collective_named(struct word word)
{
    int which = COLLECTIVE_COUNT;
    while (which-- > 0 && !word_is(word, collective_names[which]))
        continue;
    return which;
}

static int algorithm_named(struct word word)
{
    int which = ALGORITHM_COUNT;
    while (which-- > 0 && !word_is(word, algorithms[which].name))
        continue;
    return which;
}

/* Adds a name to the list that a message ends with. */
static void append(char *problem, size_t room, const char *name)
{
    const size_t used = strlen(problem);
    snprintf(problem + used, room - used, "%s%s", problem[used - 1] == ' ' ? "" : ", ", name);
}

static bool read_pair(struct word collective, struct word algorithm, struct rule *rule,
                      char *problem, size_t room)
{
    const int which = collective_named(collective);
    const int how = algorithm_named(algorithm);
    if (which < 0) {
        snprintf(problem, room, "'%.*s' is not one of ", collective.length, collective.start);
        for (int other = 0; other < COLLECTIVE_COUNT; other++)
            append(problem, room, collective_names[other]);
        return false;
    }
    if (how < 0 || !algorithm_runs(how, which)) {
        snprintf(problem, room, "%s has no algorithm '%.*s', only ", collective_names[which],
                 algorithm.length, algorithm.start);
        for (int other = ALGORITHM_AUTO + 1; other < ALGORITHM_COUNT; other++)
            if (algorithm_runs(other, which))
                append(problem, room, algorithms[other].name);
        return false;
    }
    rule->collective = (enum collective)which;
    rule->algorithm = (enum algorithm)how;
    return true;
}

bool forced_parse(struct forced *forced, const char *text, char *problem)
{
    struct forced parsed = {0};
    while (*text) {
        const struct word first = next_word(&text, ",=");
        if (*text == '=') {
            struct rule rule;
            text++;
            if (!read_pair(first, next_word(&text, ","), &rule, problem, PROBLEM_BYTES))
                return false;
            parsed.algorithm[rule.collective] = (uint8_t)rule.algorithm;
        } else if (first.length > 0) {
            const int how = algorithm_named(first);
            if (how < 0) {
                snprintf(problem, PROBLEM_BYTES, "'%.*s' is not one of ", first.length,
                         first.start);
                for (int other = 0; other < ALGORITHM_COUNT; other++)
                    append(problem, PROBLEM_BYTES, algorithms[other].name);
                return false;
            }
            for (int which = 0; which < COLLECTIVE_COUNT; which++)
                if (algorithm_runs(how, which))
                    parsed.algorithm[which] = (uint8_t)how;
        }
        text += *text == ',';
    }
    *forced = parsed;
    return true;
}

static bool read_limit(struct word word, size_t unlimited, size_t *value)
{
    if (word_is(word, "*")) {
        *value = unlimited;
        return true;
    }
    *value = 0;
    for (int i = 0; i < word.length; i++)
        if (!isdigit((unsigned char)word.start[i]) || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, word.start[i] - '0', value))
            return false;
    return word.length > 0;
}

static bool read_version(const struct word *words, int count, char *problem, size_t room)
{
    size_t version;
    if (count != 2 || !word_is(words[0], "shmlane-tuning") || !read_limit(words[1], 0, &version))
        snprintf(problem, room, "the file does not start with 'shmlane-tuning %d'", TUNING_VERSION);
    else if (version != TUNING_VERSION)
        snprintf(problem, room, "this release does not know version %zu of the format", version);
    else
        return true;
    return false;
}

static bool read_rule(const struct word *words, int count, struct rule *rule, char *problem,
                      size_t room)
{
    size_t *const limits[] = {&rule->least_ranks, &rule->most_ranks, &rule->most_bytes};
    if (count != 5) {
        snprintf(problem, room, "a row is COLLECTIVE MIN_RANKS MAX_RANKS MAX_BYTES ALGORITHM");
        return false;
    }
    for (int i = 0; i < 3; i++) {
        if (!read_limit(words[i + 1], i == 0 ? 0 : SIZE_MAX, limits[i])) {
            snprintf(problem, room, "'%.*s' is neither a whole number nor *", words[i + 1].length,
                     words[i + 1].start);
            return false;
        }
    }
    if (rule->least_ranks > rule->most_ranks) {
        snprintf(problem, room, "MIN_RANKS is above MAX_RANKS");
        return false;
    }
    return read_pair(words[0], words[4], rule, problem, room);
}

enum { MOST_WORDS = 6 }; /* one more than any line may have */

/* Moves past one line, and returns how many words it has before its comment. */
static int read_words(const char **text, struct word *words)
{
    int found = 0;
    while (found < MOST_WORDS && (words[found] = next_word(text, "#\n")).length > 0)
        found++;
    *text += strcspn(*text, "\r\n");
    *text += **text == '\r';
    *text += **text == '\n';
    return found;
}

bool tuning_scan(const char *text, void (*visit)(const struct tuning_line *line, void *context),
                 void *context, char *problem)
{
    int rules = -1; /* until the version is read */
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (size_t number = 1; *text; number++) {
        struct word words[MOST_WORDS];
        struct tuning_line line = {.start = text};
        const int found = read_words(&text, words);
        line.bytes = (size_t)(text - line.start);
        if (found > 0) {
            const size_t used = (size_t)snprintf(problem, PROBLEM_BYTES, "line %zu: ", number);
            const size_t room = PROBLEM_BYTES - used;
            if (rules == MOST_RULES) {
                snprintf(problem + used, room, "more than %d rows", MOST_RULES);
                return false;
            }
            if (rules < 0 ? !read_version(words, found, problem + used, room)
                          : !read_rule(words, found, &line.rule, problem + used, room))
                return false;
            line.kind = rules++ < 0 ? LINE_OF_VERSION : LINE_OF_RULE;
        }
        if (visit)
            visit(&line, context);
    }
    if (rules < 0)
        snprintf(problem, PROBLEM_BYTES, "the file is empty");
    return rules >= 0;
}

static void store_rule(const struct tuning_line *line, void *context)
{
    struct tuning *into = context;
    if (line->kind == LINE_OF_RULE)
        into->rules[into->rule_count++] = line->rule;
}

bool tuning_parse(struct tuning *into, const char *text, char *problem)
{
    if (!tuning_scan(text, NULL, NULL, problem))
        return false;
    into->rule_count = 0;
    return tuning_scan(text, store_rule, into, problem);
}

char *tuning_text(FILE *file, char *problem)
{
    enum { MOST_BYTES = 256 << 10 };
    char *text = malloc(MOST_BYTES + 1);
    const size_t bytes = text ? fread(text, 1, MOST_BYTES, file) : 0;
    if (!text || ferror(file)) {
        snprintf(problem, PROBLEM_BYTES, "%s", strerror(errno));
    } else if (bytes == MOST_BYTES || memchr(text, '\0', bytes)) {
        snprintf(problem, PROBLEM_BYTES, "expected under 256 KiB of ASCII or UTF-8 text");
    } else {
        text[bytes] = '\0';
        return text;
    }
    free(text);
    return NULL;
}

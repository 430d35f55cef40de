/* Saved results. The version changes only when a member is removed or changes its meaning, so the
 * reader ignores members that it does not know. */
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "results.h"

static const char FORMAT[] = "shmlane-bench";
enum { VERSION = 1 };

/* Wider than any measurement, and narrow enough that every ratio of two is finite. */
static const double SHORTEST_NS = 1e-3, LONGEST_NS = 1e15;

/* Jansson passes a lack of memory off as a syntax error, or leaves members out. */
static void *allocate_for_jansson(size_t bytes)
{
    return or_exit(malloc(bytes));
}

static json_t *pack_timing(const struct timing *timing)
{
    return json_pack("{s:s, s:i, s:f, s:f, s:f, s:s, s:b}", "name", timing->name, "samples",
                     timing->samples, "low_ns", timing->low, "median_ns", timing->median, "high_ns",
                     timing->high, "answer", answer_names[timing->answer], "stalled",
                     timing->stalled);
}

static json_t *pack_row(const struct row *row)
{
    json_t *object = json_pack("{s:s, s:I, s:s, s:s*}", "operation", row->operation, "bytes",
                               (json_int_t)row->bytes, "path", path_names[row->path], "reason",
                               *row->reason ? row->reason : NULL);
    for (int role = 0; role < ROLES; role++)
        if (row->timings[role].samples)
            json_object_set_new(object, role_names[role], pack_timing(&row->timings[role]));
    return object;
}

void write_json(FILE *out, const struct results *results)
{
    json_set_alloc_funcs(allocate_for_jansson, free);
    json_t *rows = json_array();
    for (size_t i = 0; i < results->count; i++)
        json_array_append_new(rows, pack_row(&results->rows[i]));
    json_t *root = json_pack(
        "{s:s, s:i, s:s, s:s, s:s, s:s, s:i, s:i, s:{s:s, s:s, s:i, s:s}, s:o}", "format", FORMAT,
        "version", VERSION, "date", results->date, "shmlane", results->shmlane, "host",
        results->host, "settings", results->settings, "ranks", results->ranks, "nodes",
        results->nodes, "machine", "name", results->machine, "processor", results->processor,
        "cpus", results->cpus, "kernel", results->kernel, "rows", rows);
    json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    fputc('\n', out);
    json_decref(root);
}

/* Reads members in turn and keeps the first fault, so that callers need not test each. */
struct reader {
    struct error *error;
    char place[48];
    bool failed;
};

static void expect(struct reader *reader, bool holds, const char *key, const char *what)
{
    if (!holds && !reader->failed) {
        fail(reader->error, "%s%s must be %s", reader->place, key, what);
        reader->failed = true;
    }
}

static void read_text(struct reader *reader, json_t *object, const char *key, char *to, size_t size)
{
    const char *text = json_string_value(json_object_get(object, key));
    expect(reader, text != NULL, key, "a string");
    copy_printable(to, size, text ? text : "");
}

/* Names are keys, and go unquoted into CSV and SVG. */
static void read_name(struct reader *reader, json_t *object, const char *key, char *to, size_t size)
{
    const char *text = json_string_value(json_object_get(object, key));
    size_t length = text ? strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_.") : 0;
    expect(reader, length > 0 && length < size && !text[length], key,
           "a short name of a-z, 0-9, '_' and '.'");
    copy_printable(to, size, text ? text : "");
}

static json_int_t read_integer(struct reader *reader, json_t *object, const char *key, int least)
{
    json_t *member = json_object_get(object, key);
    json_int_t value = json_integer_value(member);
    bool valid = json_is_integer(member) && value >= least && value <= 1 << 30;
    expect(reader, valid, key, least ? "an integer from 1 to 2^30" : "an integer from 0 to 2^30");
    return valid ? value : 0;
}

static double read_time(struct reader *reader, json_t *object, const char *key)
{
    double value = json_number_value(json_object_get(object, key));
    expect(reader, value >= SHORTEST_NS && value <= LONGEST_NS, key, "a number from 0.001 to 1e15");
    return value;
}

static int read_choice(struct reader *reader, json_t *object, const char *key,
                       const char *const *names, int count)
{
    const char *text = json_string_value(json_object_get(object, key));
    char choices[128] = "one of:";
    for (int i = 0; i < count; i++) {
        if (text && strcmp(text, names[i]) == 0)
            return i;
        size_t used = strlen(choices);
        snprintf(choices + used, sizeof choices - used, " %s", names[i]);
    }
    expect(reader, false, key, choices);
    return 0;
}

static void read_timing(struct reader *reader, json_t *object, struct timing *timing)
{
    read_name(reader, object, "name", timing->name, sizeof timing->name);
    timing->samples = (int)read_integer(reader, object, "samples", 1);
    timing->low = read_time(reader, object, "low_ns");
    timing->median = read_time(reader, object, "median_ns");
    timing->high = read_time(reader, object, "high_ns");
    expect(reader, timing->low <= timing->median && timing->median <= timing->high, "median_ns",
           "between low_ns and high_ns");
    timing->answer = read_choice(reader, object, "answer", answer_names, ANSWERS);
    json_t *stalled = json_object_get(object, "stalled");
    expect(reader, json_is_boolean(stalled), "stalled", "true or false");
    timing->stalled = json_is_true(stalled);
}

static void read_row(struct reader *reader, json_t *object, struct results *results)
{
    struct row row = {0};
    snprintf(reader->place, sizeof reader->place, "rows[%zu].", results->count);
    read_name(reader, object, "operation", row.operation, sizeof row.operation);
    row.bytes = (size_t)read_integer(reader, object, "bytes", 0);
    expect(reader, !results_find(results, row.operation, row.bytes), "bytes",
           "different in each row of an operation");
    row.path = read_choice(reader, object, "path", path_names, PATHS);
    if (json_object_get(object, "reason"))
        read_text(reader, object, "reason", row.reason, sizeof row.reason);
    const char *subject = role_names[row_subject(&row) - row.timings];
    expect(reader, row.path == PATH_SKIPPED || json_object_get(object, subject), subject,
           "present in a row that was not skipped");
    for (int role = 0; role < ROLES; role++) {
        json_t *timing = json_object_get(object, role_names[role]);
        snprintf(reader->place, sizeof reader->place, "rows[%zu].%s.", results->count,
                 role_names[role]);
        if (timing)
            read_timing(reader, timing, &row.timings[role]);
    }
    *results_add(results) = row;
}

static bool read_root(json_t *root, struct results *results, struct error *error)
{
    const char *format = json_string_value(json_object_get(root, "format"));
    if (!format || strcmp(format, FORMAT) != 0)
        return fail(error, "not saved by shmlane-bench: \"format\" is not \"%s\"", FORMAT);

    struct reader reader = {.error = error};
    int version = (int)read_integer(&reader, root, "version", 1);
    if (version > VERSION)
        return fail(error, "format version %d needs a newer shmlane-bench; this one reads %d",
                    version, VERSION);
    read_text(&reader, root, "date", results->date, sizeof results->date);
    read_text(&reader, root, "shmlane", results->shmlane, sizeof results->shmlane);
    read_text(&reader, root, "host", results->host, sizeof results->host);
    read_text(&reader, root, "settings", results->settings, sizeof results->settings);
    results->ranks = (int)read_integer(&reader, root, "ranks", 1);
    results->nodes = (int)read_integer(&reader, root, "nodes", 1);
    json_t *rows = json_object_get(root, "rows");
    expect(&reader, json_is_array(rows), "rows", "an array");

    json_t *machine = json_object_get(root, "machine");
    snprintf(reader.place, sizeof reader.place, "machine.");
    read_text(&reader, machine, "name", results->machine, sizeof results->machine);
    read_text(&reader, machine, "processor", results->processor, sizeof results->processor);
    read_text(&reader, machine, "kernel", results->kernel, sizeof results->kernel);
    results->cpus = (int)read_integer(&reader, machine, "cpus", 1);

    for (size_t i = 0; i < json_array_size(rows) && !reader.failed; i++)
        read_row(&reader, json_array_get(rows, i), results);
    return !reader.failed;
}

bool results_parse(const char *text, size_t length, struct results *results, struct error *error)
{
    *results = (struct results){0};
    if (length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) { /* an editor's byte order mark */
        text += 3;
        length -= 3;
    }
    json_error_t fault;
    json_set_alloc_funcs(allocate_for_jansson, free);
    json_t *root = json_loadb(text, length, JSON_REJECT_DUPLICATES, &fault);
    if (!root) {
        char cause[sizeof fault.text];
        copy_printable(cause, sizeof cause, fault.text);
        return fail(error, "not JSON in UTF-8, as --json writes it: line %d: %s", fault.line,
                    cause);
    }
    bool valid = read_root(root, results, error);
    json_decref(root);
    if (!valid)
        results_free(results);
    return valid;
}

bool results_load(const char *path, struct results *results, struct error *error)
{
    *results = (struct results){0};
    size_t length = 0;
    char *text = read_file(path, &length);
    if (!text)
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    struct error cause;
    bool valid = results_parse(text, length, results, &cause);
    free(text);
    return valid || fail(error, "%s: %s", path, cause.text);
}

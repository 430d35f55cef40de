/* libFuzzer target for the reader of saved results. Whatever it accepts must pass through every
 * writer, and must be accepted again once saved. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "results.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void check_views(const struct results *results)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = or_exit(open_memstream(&text, &length));
    struct error error;
    print_heading(out, results);
    for (size_t i = 0; i < results->count; i++)
        print_row(out, results, &results->rows[i]);
    print_summary(out, results);
    print_comparison(out, results, results, &error);
    write_csv(out, results);
    write_plot(out, results);
    fclose(out);
    require(!strchr(text, '\033')); /* a file cannot command the terminal */
    free(text);
}

static void check_round_trip(const struct results *results)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = or_exit(open_memstream(&text, &length));
    write_json(out, results);
    fclose(out);
    struct results again;
    struct error error;
    require(results_parse(text, length, &again, &error) && again.count == results->count);
    for (size_t i = 0; i < results->count; i++)
        require(results_find(&again, results->rows[i].operation, results->rows[i].bytes));
    results_free(&again);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct results results;
    struct error error = {""};
    if (results_parse((const char *)data, size, &results, &error)) {
        check_views(&results);
        check_round_trip(&results);
        results_free(&results);
    } else {
        require(*error.text && results.count == 0);
    }
    return 0;
}

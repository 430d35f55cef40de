/* libFuzzer target for the tuning file: a file gives rules that can run and that survive being
 * written again, or else changes nothing. */
#include "fuzz.h"

static void check_round_trip(const struct tuning *parsed)
{
    static struct tuning again;
    char *text = NULL, problem[PROBLEM_BYTES];
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    require(out);
    fputs("shmlane-tuning 1\n", out);
    for (const struct rule *rule = parsed->rules; rule < parsed->rules + parsed->rule_count;
         rule++) {
        require(is_offered(rule->collective, rule->algorithm) &&
                rule->least_ranks <= rule->most_ranks);
        fprintf(out, "%s %zu %zu %zu %s\n", collective_names[rule->collective], rule->least_ranks,
                rule->most_ranks, rule->most_bytes, algorithms[rule->algorithm].name);
    }
    fclose(out);
    require(tuning_parse(&again, text, problem) && again.rule_count == parsed->rule_count);
    require(memcmp(again.rules, parsed->rules, again.rule_count * sizeof(struct rule)) == 0);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct tuning parsed;
    char *text = text_of(data, size), problem[PROBLEM_BYTES] = "";
    parsed.rule_count = SIZE_MAX;
    parsed.rules[0].least_ranks = 12345;
    if (tuning_parse(&parsed, text, problem))
        check_round_trip(&parsed);
    else
        require(*problem && parsed.rule_count == SIZE_MAX && parsed.rules[0].least_ranks == 12345);
    free(text);
    return 0;
}

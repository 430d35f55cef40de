/* The environment variables, the tuning file, and the choice of algorithm that they lead to. */
#include "pmpi/core/settings.h"
#include "ops/kernels.h"
#include "shm/node.h"
#include "unit.h"

#include <limits.h>

static char message[MESSAGE_BYTES];

#define READ(...) settings_read((char *[]){__VA_ARGS__, NULL}, message)

static enum algorithm chosen(enum collective collective, int ranks, size_t bytes)
{
    return algorithm_for(&(struct forced){0}, collective, ranks, bytes, false);
}

TEST(unset_and_empty_settings_have_their_defaults)
{
    assert_true(
        READ("SHMLANE_IO_URING=", "SHMLANE_CHECKS=1", "SHMLANE_CHEC=1", "X=SHMLANE_CHECK=1"));
    assert_false(settings.disable || settings.report || settings.check || settings.reproducible);
    assert_false(settings.lockfree || settings.host_buffers || settings.split_count);
    assert_true(settings.io_uring && settings.crowded == CROWDED_AUTO && settings.isa == ISA_BEST);
    assert_false(*settings.report_file || *settings.topology || *settings.tuning_file);
}

TEST(values_are_read_in_any_case)
{
    assert_true(READ("SHMLANE_CHECK=Yes", "SHMLANE_IO_URING=OFF", "SHMLANE_LOCKFREE=true",
                     "SHMLANE_ISA=AVX2", "SHMLANE_CROWDED=0", "SHMLANE_DISABLE=RMA, nbc",
                     "SHMLANE_REPORT=out.JSON", "SHMLANE_SPLIT_NODE=0,0,65535"));
    assert_true(settings.check && !settings.io_uring && settings.lockfree &&
                !settings.reproducible);
    assert_true(settings.isa == ISA_AVX2 && settings.crowded == 0 && settings.report);
    assert_int_equal(settings.disable, DISABLE_RMA | DISABLE_NBC);
    assert_string_equal(settings.report_file, "out.JSON");
    assert_true(settings.split_count == 3 && settings.split[1] == 0 && settings.split[2] == 65535);
    assert_true(READ("SHMLANE_DISABLE=1", "SHMLANE_REPORT=on"));
    assert_true(settings.disable == DISABLE_ALL && settings.report && !*settings.report_file);
}

TEST(a_bad_value_is_quoted_with_its_setting)
{
    static char *const bad[] = {"SHMLANE_CHECK=2",
                                "SHMLANE_DISABLE=rma,col",
                                "SHMLANE_REPORT=table",
                                "SHMLANE_ISA=avx",
                                "SHMLANE_CROWDED=very",
                                "SHMLANE_SPLIT_NODE=0,-1",
                                "SHMLANE_SPLIT_NODE=65536",
                                "SHMLANE_SPLIT_NODE=0,,1",
                                "SHMLANE_ALGORITHM=fast",
                                "SHMLANE_ALGORITHM=bcast=ring",
                                "SHMLANE_ALGORITHM=gossip=flat",
                                "SHMLANE_ALGORITHM=scan="};
    for (size_t i = 0; i < LENGTH(bad); i++) {
        assert_false(READ(bad[i]));
        assert_contains(message, bad[i]);
    }
    char many[1024] = "SHMLANE_SPLIT_NODE=1", *end = many + strlen(many);
    for (int count = 1; count <= MOST_SPLIT + 1; count++, end = stpcpy(end, ",1"))
        assert_int_equal(READ(many), count <= MOST_SPLIT);
}

TEST(an_algorithm_is_forced_wherever_it_applies)
{
    struct forced forced;
    assert_true(forced_parse(&forced, "ring, bcast = Tree,reduce=auto", message));
    const struct forced expected = {{[COLLECTIVE_BCAST] = ALGORITHM_TREE,
                                     [COLLECTIVE_ALLREDUCE] = ALGORITHM_RING,
                                     [COLLECTIVE_REDUCE_SCATTER] = ALGORITHM_RING}};
    assert_memory_equal(&forced, &expected, sizeof forced);
    assert_false(forced_parse(&forced, "flat,scan=ring", message));
    assert_contains(message, "flat, tree, chain");
    assert_memory_equal(&forced, &expected, sizeof forced);
}

TEST(the_built_in_choice_is_one_that_the_collective_has)
{
    tuning = (struct tuning){0};
    for (int round = 0; round < 20000; round++) {
        const enum collective collective = (enum collective)draw(COLLECTIVE_COUNT);
        const bool ordered = draw(2);
        struct forced forced = {0};
        char text[64];
        node.oversubscribed = draw(2);
        const enum algorithm algorithm =
            algorithm_for(&forced, collective, 1 + (int)draw((size_t)1 << draw(10)),
                          draw((size_t)1 << draw(34)), ordered && collective >= COLLECTIVE_REDUCE);
        snprintf(text, sizeof text, "%s=%s", collective_names[collective],
                 algorithms[algorithm].name);
        assert_true(algorithm != ALGORITHM_AUTO && forced_parse(&forced, text, message));
        if (ordered && collective >= COLLECTIVE_REDUCE)
            assert_true(algorithm != ALGORITHM_TREE && algorithm != ALGORITHM_RING);
    }
    node.oversubscribed = false;
}

TEST(version_1_is_read_and_its_first_matching_row_wins)
{
    char variable[PATH_MAX];
    assert_non_null(getenv("UNIT_SOURCES"));
    snprintf(variable, sizeof variable, "SHMLANE_TUNING=%s/tuning-version-1",
             getenv("UNIT_SOURCES"));
    assert_true(READ(variable) && settings_load_tuning(message));
    assert_int_equal(tuning.rule_count, 5);
    assert_int_equal(chosen(COLLECTIVE_ALLREDUCE, 2, 4096), ALGORITHM_TREE);
    assert_int_equal(chosen(COLLECTIVE_ALLREDUCE, 8, 8), ALGORITHM_TREE);
    assert_int_equal(chosen(COLLECTIVE_ALLREDUCE, 9, 8), ALGORITHM_SLICES);
    assert_int_equal(chosen(COLLECTIVE_ALLREDUCE, 2, 4097), ALGORITHM_SLICES);
    assert_int_equal(chosen(COLLECTIVE_BARRIER, 2, 0), ALGORITHM_TREE);
    assert_int_equal(chosen(COLLECTIVE_REDUCE_SCATTER, 16, 8), ALGORITHM_RING);
    assert_int_equal(chosen(COLLECTIVE_ALLGATHER, 2, 8), ALGORITHM_FLAT);

    assert_true(READ(variable, "SHMLANE_ALGORITHM=ring") && settings_load_tuning(message));
    assert_int_equal(chosen(COLLECTIVE_ALLREDUCE, 2, 8), ALGORITHM_RING);
    const struct forced own = {.algorithm[COLLECTIVE_ALLREDUCE] = ALGORITHM_FLAT};
    assert_int_equal(algorithm_for(&own, COLLECTIVE_ALLREDUCE, 2, 8, false), ALGORITHM_FLAT);
}

TEST(host_is_chosen_by_the_first_row_that_fits)
{
    const struct forced none = {0}, flat = {.algorithm[COLLECTIVE_GATHER] = ALGORITHM_FLAT};
    tuning.forced = none;
    assert_true(tuning_parse(&tuning,
                             "shmlane-tuning 1\n"
                             "gather 2 2 100 flat\ngather 2 2 50 host\ngather 2 4 200 host\n"
                             "gather 4 4 * host\ngather 2 2 300 pairwise\ngather 2 2 * host\n",
                             message));
    for (size_t bytes = 0; bytes < 400; bytes++) {
        assert_int_equal(host_is_chosen(&none, COLLECTIVE_GATHER, 2, bytes, bytes),
                         (bytes > 100 && bytes <= 200) || bytes > 300);
        assert_int_equal(chosen(COLLECTIVE_GATHER, 2, bytes),
                         bytes > 200 && bytes <= 300 ? ALGORITHM_PAIRWISE : ALGORITHM_FLAT);
    }
    const size_t from[] = {SIZE_MAX, SIZE_MAX, 101, 0, 0, SIZE_MAX};
    for (int ranks = 0; ranks < (int)LENGTH(from); ranks++) {
        assert_int_equal(host_is_chosen_from(&none, COLLECTIVE_GATHER, ranks), from[ranks]);
        assert_int_equal(host_is_chosen(&none, COLLECTIVE_GATHER, ranks, 0, SIZE_MAX), ranks == 4);
    }
    assert_false(host_is_chosen(&flat, COLLECTIVE_GATHER, 4, 8, 8));
    assert_false(host_is_chosen(&none, COLLECTIVE_SCATTER, 4, 8, 8));
    assert_true(forced_parse(&tuning.forced, "host", message));
    assert_true(host_is_chosen(&none, COLLECTIVE_SCATTER, 0, 0, SIZE_MAX));
    assert_false(host_is_chosen(&flat, COLLECTIVE_GATHER, 4, 8, 8));
    tuning.forced = none;
}

TEST(a_bad_row_is_named_and_changes_nothing)
{
#define START "shmlane-tuning 1\nscan 1 2 3 flat\n"
    static const char *const bad[][2] = {
        {"# nothing\n", "empty"},
        {"bcast 1 2 3 tree\n", "line 1: the file does not start"},
        {"\nshmlane-tuning 2\n", "line 2: this release does not know version 2"},
        {START "bcast 1 2 tree", "line 3: a row is"},
        {START "bcast 1 2 3 tree flat", "line 3: a row is"},
        {START "bcast 1 2 4k tree", "line 3: '4k'"},
        {START "bcast 1 2 18446744073709551616 tree", "line 3: '18446744073709551616'"},
        {START "bcast 3 2 1 tree", "line 3: MIN_RANKS"},
        {START "\ngossip 1 2 3 flat", "line 4: 'gossip'"},
        {START "bcast 1 2 3 ring", "line 3: bcast has no algorithm 'ring'"},
    };
    assert_true(
        tuning_parse(&tuning, "\xef\xbb\xbfshmlane-tuning 1\r\nBcast 1 * 9 TREE\r\n", message));
    for (size_t i = 0; i < LENGTH(bad); i++) {
        assert_false(tuning_parse(&tuning, bad[i][0], message));
        assert_contains(message, bad[i][1]);
        assert_true(tuning.rule_count == 1 && tuning.rules[0].most_bytes == 9);
    }
    static char text[32 * MOST_RULES] = START;
    char *end = text + strlen(text);
    for (int rows = 1; rows < MOST_RULES; rows++)
        end = stpcpy(end, "scan 1 2 3 flat\n");
    assert_true(tuning_parse(&tuning, text, message) && tuning.rule_count == MOST_RULES);
    stpcpy(end, "scan 1 2 3 flat\n");
    assert_false(tuning_parse(&tuning, text, message));
}

TEST(rows_after_a_bare_carriage_return_are_not_lost_silently)
{
    const char *text = "shmlane-tuning 1\r# a comment\rscan 1 2 3 flat\r";
    assert_true(!tuning_parse(&tuning, text, message) || tuning.rule_count == 1);
}

TEST(only_a_tuning_file_that_was_asked_for_must_exist)
{
    tuning.rule_count = 0;
    setenv("HOME", "home", 1);
    unsetenv("XDG_CONFIG_HOME");
    assert_true(READ("X=1") && settings_load_tuning(message) && tuning.rule_count == 0);
    write_file("home/.config/shmlane/tuning", START);
    assert_true(settings_load_tuning(message) && tuning.rule_count == 1);
    setenv("XDG_CONFIG_HOME", "config", 1);
    write_file("config/shmlane/tuning", START "oops\n");
    assert_false(settings_load_tuning(message));
    assert_contains(message, "config/shmlane/tuning: line 3");
    assert_false(READ("SHMLANE_TUNING=absent") && settings_load_tuning(message));
    assert_contains(message, "absent: No such file");
    assert_false(READ("SHMLANE_TUNING=home") && settings_load_tuning(message));
    assert_contains(message, "home: Is a directory");
}

RUN_TESTS(cmocka_unit_test(unset_and_empty_settings_have_their_defaults),
          cmocka_unit_test(values_are_read_in_any_case),
          cmocka_unit_test(a_bad_value_is_quoted_with_its_setting),
          cmocka_unit_test(an_algorithm_is_forced_wherever_it_applies),
          cmocka_unit_test(the_built_in_choice_is_one_that_the_collective_has),
          cmocka_unit_test(version_1_is_read_and_its_first_matching_row_wins),
          cmocka_unit_test(host_is_chosen_by_the_first_row_that_fits),
          cmocka_unit_test(a_bad_row_is_named_and_changes_nothing),
          cmocka_unit_test(rows_after_a_bare_carriage_return_are_not_lost_silently),
          scratch_test(only_a_tuning_file_that_was_asked_for_must_exist))

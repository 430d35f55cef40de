/* What `shmlane try` concludes from the times of its runs. */
#include "tools/speedup.h"
#include "unit.h"

#define TIMES(...) ((const double[]){__VA_ARGS__})

static enum verdict verdict(const double *without, const double *with, int runs)
{
    return speedup_of(without, with, runs).verdict;
}

TEST(the_speedup_is_the_median_over_pairs)
{
    const struct speedup speedup = speedup_of(TIMES(8, 6, 9, 10), TIMES(2, 3, 3, 2), 4);
    assert_true(speedup.ratio.median == 3.5 && speedup.ratio.least == 2 && speedup.ratio.most == 5);
    assert_true(speedup.without.median == 8.5 && speedup.without.least == 6);
    assert_true(speedup.with.median == 2.5 && speedup.with.most == 3);
}

TEST(a_difference_beyond_the_noise_is_clear_either_way)
{
    assert_int_equal(verdict(TIMES(10, 10.1, 9.9), TIMES(9, 9.1, 8.9), 3), VERDICT_FASTER);
    assert_int_equal(verdict(TIMES(9, 9.1, 8.9), TIMES(10, 10.1, 9.9), 3), VERDICT_SLOWER);
}

TEST(a_difference_within_the_noise_is_not)
{
    assert_int_equal(verdict(TIMES(10, 12, 14), TIMES(9, 11, 13), 3), VERDICT_UNCLEAR);
    assert_int_equal(verdict(TIMES(10, 12, 14), TIMES(5.9, 7.9, 9.9), 3), VERDICT_UNCLEAR);
    assert_int_equal(verdict(TIMES(10, 10, 10), TIMES(9, 9, 11), 3), VERDICT_UNCLEAR);
    assert_int_equal(verdict(TIMES(100, 100, 100), TIMES(99.5, 99.5, 99.5), 3), VERDICT_UNCLEAR);
    assert_int_equal(verdict(TIMES(0.004, 0.004, 0.004), TIMES(0.002, 0.002, 0.002), 3),
                     VERDICT_UNCLEAR);
}

TEST(one_disturbed_run_hides_nothing)
{
    assert_int_equal(verdict(TIMES(30, 10, 10.1), TIMES(5, 5.1, 5), 3), VERDICT_FASTER);
    assert_int_equal(verdict(TIMES(10, 10, 10, 10, 10, 10, 10), TIMES(5, 5, 5, 30, 5, 5, 5), 7),
                     VERDICT_FASTER);
}

TEST(fewer_than_three_runs_prove_nothing)
{
    assert_int_equal(verdict(TIMES(10), TIMES(1), 1), VERDICT_TOO_FEW_RUNS);
    assert_int_equal(verdict(TIMES(10, 10), TIMES(1, 1), 2), VERDICT_TOO_FEW_RUNS);
}

RUN_TESTS(cmocka_unit_test(the_speedup_is_the_median_over_pairs),
          cmocka_unit_test(a_difference_beyond_the_noise_is_clear_either_way),
          cmocka_unit_test(a_difference_within_the_noise_is_not),
          cmocka_unit_test(one_disturbed_run_hides_nothing),
          cmocka_unit_test(fewer_than_three_runs_prove_nothing))

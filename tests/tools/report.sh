#!/bin/bash
# The report's account of a run, against the times that timed.c has seen for itself.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"

# reports WAY [SETTINGS...]: writes run.json, with the program's own sums added as `seen`.
reports() {
    exits 0 launch -n 2 SHMLANE_CROWDED=0 "${@:2}" "$LAUNCHER" --report report.json "$TIMED" "$1"
    grep '^{' out | jq -s --slurpfile report report.json \
        '$report[0] + {seen: {calls: map(.calls) | add, run: map(.run) | add}}' >run.json
}

# prints WAY [SETTINGS...]
prints() {
    exits 0 launch -n 2 SHMLANE_CROWDED=0 "${@:2}" "$LAUNCHER" --report "$TIMED" "$1"
}

# is_about_seen JQ_EXPRESSION: far from both a time that was lost and one that was counted twice.
is_about_seen() {
    holds run.json "$1 > 0.5 * .seen.calls and $1 < 1.5 * .seen.calls + 0.05"
}

test_a_long_wait_among_short_ones_is_found() {
    reports wait
    is_about_seen .seconds.MPI_Wait.accelerated
    holds run.json '.calls.MPI_Wait == {accelerated: 40001, forwarded: 0, reasons: {}}'
    holds run.json '.run.seconds >= .seen.run - 0.001 and .crowded_ranks == 0'
    holds run.json '(.run.served - ([.seconds[].accelerated] | add) | fabs) < 0.0001'
    # shellcheck disable=SC2016 # the variable is jq's
    holds run.json '[.seconds[] | add] | all(range(1; length) as $i | .[$i - 1] - .[$i]; . > -3e-6)'
    holds run.json '(.calls | keys_unsorted) == (.seconds | keys_unsorted)'
}

test_also_on_a_crowded_node() {
    reports wait SHMLANE_CROWDED=1
    is_about_seen .seconds.MPI_Wait.accelerated
    holds run.json '.crowded_ranks == 2'
}

test_a_wait_for_the_host_has_the_reason_of_its_request() {
    reports wait SHMLANE_SPLIT_NODE=0,1
    is_about_seen .seconds.MPI_Wait.forwarded
    holds run.json '.calls.MPI_Wait.reasons == {"the communicator spans nodes": 40001}'
    reports wait SHMLANE_DISABLE=p2p
    is_about_seen .seconds.MPI_Wait.forwarded
    holds run.json '.run.forwarded >= .seconds.MPI_Wait.forwarded'
}

test_samples_stand_for_the_calls_between_them() {
    reports work
    holds run.json '.seconds.MPI_Reduce_local.accelerated > .seen.calls / 4'
    holds run.json '.run.served < 2 * .run.seconds'
    holds run.json '.calls.MPI_Reduce_local.accelerated == 2000000'
    holds run.json '.bytes.MPI_Reduce_local.accelerated == 2000000 * 8192'
}

test_a_call_inside_another_is_counted_once() {
    reports nest
    is_about_seen .seconds.MPI_Barrier.accelerated
    holds run.json '.seconds.MPI_Comm_free.forwarded < .seen.run - .seen.calls - 0.3'
    holds run.json '.calls.MPI_Comm_dup.forwarded == 2 and .calls.MPI_Comm_free.forwarded == 2'
}

test_every_thread_is_counted() {
    reports threads
    holds run.json '.calls.MPI_Reduce_local.accelerated == 2 * 3 * 20000'
}

test_calls_that_are_never_served_are_listed() {
    reports file
    same "$(cat first second | wc -c)" $((2 * (4096 + 2048)))
    holds run.json '.calls.MPI_File_write_at.reasons == {"shmlane does not serve MPI-IO": 2}'
    holds run.json '.bytes.MPI_File_write_at.forwarded == 2 * 4096'
    holds run.json '.calls.MPI_Wait.reasons["shmlane does not serve MPI-IO"] == 2'
    holds run.json '.seconds.MPI_File_open.forwarded > 0 and .calls.MPI_Type_commit.forwarded >= 2'
    holds run.json '([.calls[].reasons | keys[]] | unique) == (.advice | keys)'
}

test_a_profiler_of_those_calls_still_sees_them() {
    local libraries report
    for libraries in "$LIBRARY $IO_PROFILER" "$IO_PROFILER $LIBRARY"; do
        for report in 0 report.json; do
            exits 0 launch -n 2 "LD_PRELOAD=${TEST_EXTRA_PRELOAD:-} $libraries" \
                "SHMLANE_REPORT=$report" "$TIMED" file
            same "$(grep -c 'the profiler saw a close' err)" 2
        done
        holds report.json '.calls.MPI_File_close.forwarded == 2'
    done
}

test_the_text_opens_with_the_whole_run() {
    prints wait SHMLANE_DISABLE=p2p
    has err '^shmlane: 2 ranks ran for [0-9.]+ s from MPI_Init to MPI_Finalize; no node was crowded'
    has err '^shmlane: [0-9.]+% of that was in served calls, [0-9.]+% in calls left to the host \([0-9.]+% in MPI_Wait\)'
    has err '^MPI_Wait +[0-9.]+ +[0-9.]+ +40001 .* host: disabled by SHMLANE_DISABLE$'
    awk '/^MPI_/ { print $3 }' err | sort -c -r -g || fail 'the calls are not in the order of time'
    has err '% of the run was left to the host: disabled by SHMLANE_DISABLE'
    prints file SHMLANE_CROWDED=1
    has err '; 2 were on a crowded node'
    has err '^MPI_File_write_at +[0-9.]+ +[0-9.]+ +2 .* 4.0 KiB +host: '
}

# Beside the pause, MPI_Comm_dup and MPI_Comm_free take under 1% of the run on most days.
test_advice_is_for_one_percent_of_the_run_or_more() {
    prints nest
    local expected
    expected=$(awk '/ranks ran for/ { run = 2 * $6 } /^MPI_.*host makes such/ { sum += $3 }
        END { share = sum / run; print (share < 0.0099 ? 0 : share > 0.0101 ? 1 : "[01]") }' err)
    grep -c 'left to the host: the host makes such communicators' err >count || true
    has count "^$expected\$"
}

run_tests

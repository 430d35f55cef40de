#!/bin/bash
# Real runs. They assert answers and bookkeeping, never speed.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"

test_every_operation_is_measured_on_both_sides() {
    exits 0 job 2 -- --all -s 1,4099,64K --samples 1 -t 1000 --json run.json --plot run.svg
    same "$(jq -r '.rows[].operation' run.json | uniq)" "$(bench --list | cut -d ' ' -f 1)"
    holds run.json '.ranks == 2 and .nodes == 1 and .host != "" and .machine.cpus > 0'
    holds run.json 'all(.rows[] | select(.operation | test("^(floor|forward)|create$") | not);
        .shmlane.answer == "right")'
    # MPICH 4.0 itself loses blocks when it restarts these three.
    holds run.json 'all(.rows[] | select(.operation |
        test("^(floor|forward)|create$|[.](allgather|gather|scatter)_init$") | not);
        .baseline.answer == "right")'
    same "$(bench --show run.json | wc -l)" "$(wc -l <out)"
    xmllint --noout run.svg
}

test_uneven_blocks_on_three_ranks() {
    exits 0 job 3 -- 'reduce_scatter*' '*scan' contended -x alloc_mem -x malloc \
        -x dynamic -s 1,1000 --samples 1 -t 1000 --json run.json
    holds run.json '(.rows | length) == 17 and
        all(.rows[]; .baseline.answer == "right" and .shmlane.answer == "right")'
}

test_every_exchange_on_one_and_three_ranks() {
    local ranks
    for ranks in 1 3; do
        exits 0 job "$ranks" -- 'coll.*'{gather,alltoall}'*' 'coll.scatter*' -s 1,4000 \
            --samples 1 -t 1000 -f --json run.json
        holds run.json '(.rows | length) == 28 and all(.rows[];
            .path == "served" and .baseline.answer == "right" and .shmlane.answer == "right")'
    done
}

test_datatypes_are_set_against_a_loop() {
    exits 0 job 1 -- type.copy -s 1000 --samples 1 --json run.json
    holds run.json '.rows[0].floor.name == "loop"'
    has out "^type.copy.subarray .* loop +\\[[0-9.]+x the loop's time]"
}

test_messages_of_every_protocol_on_three_ranks() {
    exits 0 job 3 -- msg -s 1,41,9000,3M --samples 1 -t 1000 --json run.json
    holds run.json '(.rows | length) == 17 and all(.rows[];
        .path == "served" and .baseline.answer == "right" and .shmlane.answer == "right")'
}

test_one_rank_is_its_own_neighbour() {
    exits 0 job 1 -- msg forward.send -s 8 --samples 1 --json run.json
    holds run.json '[.rows[] | select(.reason != "needs two ranks") | .operation, .shmlane.answer]
        == ["msg.halo", "right"]'
}

test_one_rank_skips_what_needs_two() {
    exits 0 job 1 -- flag_swap overlap allocate.busy_target allocate.put -s 8 --json run.json
    holds run.json '[.rows[] | .reason == "needs two ranks"] == [true, false, true, true]'
}

test_sizes_are_sorted_and_ranges_include_their_ends() {
    exits 0 job 1 -- memcpy -s 2k,3:100:4 --sizes 1MiB,12 --samples 5 --json -
    holds out '[.rows[].bytes] == [3, 12, 48, 100, 2048, 1048576]'
    holds out 'all(.rows[]; .floor.samples <= 5)'
}

test_rows_past_the_time_budget_are_skipped() {
    exits 0 job 2 -- -t 0.000001 --json run.json
    holds run.json '(.rows | length) > 100 and all(.rows[]; .reason | test("out of time"))'
}

test_errors_come_once_and_before_the_run() {
    echo precious >kept
    exits 2 job 2 -- --json kept
    same "$(grep -c 'kept exists' err) $(<kept)" '1 precious'
    lacks out operation
    exits 2 job 2 -- --sizes nonsense
    same "$(grep -c 'is not a size' err)" 1
    exits 0 job 2 -- --help
    same "$(grep -c '^Usage' out)" 1
}

test_progress_is_shown_on_a_terminal_only() {
    script -qec "'$here/../mpi/launch' -n 2 '$bench' xadd flag_swap" /dev/null >screen
    has screen '\[2/2\] floor.xadd'
    script -qec "'$here/../mpi/launch' -n 2 '$bench' xadd >out 2>err" /dev/null
    has out '^floor.xadd'
    lacks out '1/1'
    lacks err '1/1'
    exits 0 job 1 -- xadd --progress always
    has err '\[1/1\] floor.xadd'
}

test_wrong_answer_of_the_host_is_shown_as_such() {
    exits 0 job 2 --preload "$FAULTY_HOST" -- scan exscan -s 8 --samples 1 --json run.json
    holds run.json '[.rows[].baseline.answer] == ["wrong", "right"]'
    has out '^coll.scan .*WRONG ANSWER from host'
}

run_tests

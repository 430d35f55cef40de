#!/bin/bash
# What the benchmark says of the library: who served a row, wrong answers, and tuning.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"

quickly=(--samples 1 -t 1000)

paths() {
    jq -r '[.rows[].path] | join(" ")' run.json
}

test_host_side_never_enters_the_library() {
    exits 0 job 2 SHMLANE_REPORT=report.json -- --all -s 24 "${quickly[@]}" --json run.json
    holds run.json 'all(.rows[] | select(.operation | test("^(floor|forward)") | not);
        .path == "served")'
    # The host's objects would be forwarded.
    holds report.json 'all(.calls | .MPI_Put, .MPI_Win_flush, .MPI_Scan, .MPI_Iallreduce,
        .MPI_Isend, .MPI_Irecv, .MPI_Ssend; .accelerated > 0 and .forwarded == 0)'
}

test_rows_left_to_the_host_are_marked() {
    exits 0 job 2 -- iallreduce -s 2M,2049K "${quickly[@]}" --json run.json
    same "$(paths)" 'served declined'
    has out '2049 KiB .*not served: .*4 MiB'
    local rows=(allreduce scan iallreduce allocate.put -s 8 "${quickly[@]}" -f --json run.json)
    exits 0 job 2 SHMLANE_DISABLE=rma,nbc -- "${rows[@]}"
    same "$(paths)" 'served served declined declined'
    exits 0 job 2 SHMLANE_DISABLE=all -- "${rows[@]}"
    same "$(paths)" 'declined declined declined declined'
    holds run.json '.settings | test("SHMLANE_DISABLE=all")'
    exits 0 job 2 SHMLANE_SPLIT_NODE=0,0 -- "${rows[@]}"
    same "$(paths)" 'served served served served'
    exits 0 job 3 SHMLANE_SPLIT_NODE=0,0,1 -- "${rows[@]}"
    same "$(paths)" 'served declined declined declined'
    exits 0 job 2 SHMLANE_DISABLE=coll -- inline_fetch_add indexed_sum_1 "${rows[@]}"
    same "$(paths)" 'declined declined served served served served'
}

test_forward_rows_reach_the_host() {
    exits 0 job 3 SHMLANE_REPORT=report.json -- forward -s 8 "${quickly[@]}" --json run.json
    holds run.json '.rows[-1] | .baseline.answer == "right" and .shmlane.answer == "right"'
    holds report.json 'all(.calls | .MPI_Send, .MPI_Recv; .accelerated == 0 and .forwarded > 0)'
}

# counts_agree RANKS [SETTINGS] -- [OPTIONS OF THE BENCHMARK]
# With SHMLANE_REPORT the verdicts come from the library's counts, without it from bench/library.c.
counts_agree() {
    local verdicts='.rows[] | "\(.operation) \(.bytes) \(.path)"'
    exits 0 job "$@" "${quickly[@]}" -f --json limits.json
    exits 0 job "$1" SHMLANE_REPORT=report.json "${@:2}" "${quickly[@]}" -f --json counts.json
    diff <(jq -r "$verdicts" limits.json) <(jq -r "$verdicts" counts.json) ||
        fail "bench/library.c (<) and the library (>) disagree: $*"
    holds report.json '[.calls[].forwarded] | add > 0'
}

test_restated_limits_are_those_of_the_library() {
    local all=(coll nbc -x overlap -s 8)
    counts_agree 2 -- iallreduce bcast_init -s 2M,2049K
    counts_agree 2 SHMLANE_DISABLE=nbc -- "${all[@]}"
    counts_agree 2 SHMLANE_DISABLE=coll -- "${all[@]}"
    counts_agree 2 SHMLANE_SPLIT_NODE=0,1 -- allreduce iallreduce reduce_local -s 8
    counts_agree 3 SHMLANE_SPLIT_NODE=0,0,1 -- "${all[@]}"
}

test_messages_left_to_the_host_are_marked() {
    local setting
    for setting in SHMLANE_DISABLE=p2p SHMLANE_SPLIT_NODE=0,1; do
        counts_agree 2 "$setting" -- msg -s 8
        holds limits.json '(.rows | length) == 5 and
            all(.rows[]; .path == "declined" and .shmlane.answer == "right")'
    done
}

test_lost_message_data_fails_the_run() {
    exits 1 job 2 --preload "$SHORT_CALLS" -- msg -s 21,100K "${quickly[@]}" --json run.json
    holds run.json '(.rows | length) == 9 and
        all(.rows[]; .baseline.answer == "right" and .shmlane.answer == "wrong")'
}

test_wrong_answers_fail_the_run() {
    exits 1 job 3 --preload "$SHORT_CALLS" -- barrier bcast reduce allreduce reduce_scatter_block \
        scan exscan allgather allocate.{put,get,fetch_add} -s 21,4800 "${quickly[@]}" --json run.json
    holds run.json 'all(.rows[]; .baseline.answer == "right")'
    # A barrier that does not wait can pass by luck, if the late rank is scheduled first.
    holds run.json '(.rows | length) == 20 and all(.rows[1:][]; .shmlane.answer == "wrong")'
    has out '^coll.bcast .*WRONG ANSWER from shmlane'
    has err 'shmlane gave a wrong answer'
}

test_lost_blocks_fail_the_run() {
    exits 1 job 2 --preload "$SHORT_CALLS" -- gather alltoallw 'struct_*' -s 21,4800 \
        "${quickly[@]}" --json run.json
    holds run.json '(.rows | length) == 12 and
        all(.rows[]; .baseline.answer == "right" and .shmlane.answer == "wrong")'
}

test_datatypes_are_served_on_several_nodes() {
    exits 0 job 2 SHMLANE_SPLIT_NODE=0,1 -- alltoall type.copy -s 8 "${quickly[@]}" --json run.json
    same "$(paths)" 'declined served'
}

test_host_ahead_of_the_library_is_refused() {
    exits 2 job 1 --preload "$(ldd "$bench" | awk '/libmpi/ { print $3; exit }')" -- barrier
    has err 'host is loaded ahead of shmlane'
}

test_tuning_writes_a_file_that_the_library_loads() {
    exits 0 job 2 "XDG_CONFIG_HOME=$PWD/config" -- --tune -s 8,512,32K "${quickly[@]}"
    local file=config/shmlane/tuning collective chosen
    same "$(head -n 1 "$file")" 'shmlane-tuning 1'
    has "$file" '^barrier +2 +2 +\* (flat|tree|host)$'
    for collective in bcast reduce allreduce reduce_scatter scan allgather gather scatter \
        alltoall; do
        chosen=$(sed -En "s/^$collective +32 KiB.* ([a-z]+) +[0-9.]+ [num]?s\*.*/\1/p" out)
        has "$file" "^$collective +2 +2 +32768 $chosen\$"
    done
    has out '^alltoall .* flat .* pairwise .* bruck .* host '
    # The library follows each choice, whichever way the timings fell.
    chosen=$(sed -En 's/^allreduce +(8 B|32 KiB).* ([a-z]+) +[0-9.]+ [num]?s\*.*/\2/p' out |
        sed 's/^host$/forwarded/; /forwarded/!s/.*/served/' | xargs)
    exits 0 job 2 "SHMLANE_TUNING=$file" -- allreduce -s 8,32K "${quickly[@]}" --json run.json
    same "$(paths)$(<err)" "$chosen"
}

test_tuning_keeps_other_rows() {
    printf '%s\n' 'shmlane-tuning 1' '# mine' 'bcast 2 2 77 tree' 'bcast 8 8 * tree # big' \
        'scan 2 2 * chain' 'bcast 2 * * flat' >tuning
    exits 0 job 2 -- --tune=tuning bcast -s 64 "${quickly[@]}"
    same "$(sed 3d tuning)" "$(printf '%s\n' 'shmlane-tuning 1' '# mine' 'bcast 8 8 * tree # big' \
        'scan 2 2 * chain' 'bcast 2 * * flat')"
    sed -n 3p tuning >new
    has new '^bcast +2 +2 +64 (flat|tree|host)$'
}

# tunes_over TEXT: the text has a row for bcast on 2 ranks, which goes, and one for scan, which stays.
tunes_over() {
    printf '%b' "$1" >tuning
    exits 0 job 2 SHMLANE_TUNING=tuning -- --tune bcast -s 64 "${quickly[@]}"
    same "$(grep -ci bcast tuning) $(grep -ci scan tuning)" '1 1'
    has tuning '^bcast +2 +2 +64 '
    exits 0 job 2 SHMLANE_TUNING=tuning -- --version
}

test_tuning_updates_whatever_the_library_reads() {
    local lines='bcast 2 2 77 tree\nscan 2 2 * chain\n'
    tunes_over "\xef\xbb\xbfshmlane-tuning 1\n$lines"
    tunes_over "\n# ours\n  shmlane-tuning 1 # version\n$lines"
    has tuning '^# ours$'
    tunes_over 'SHMLANE-TUNING\t1\r\nBCAST\t02\t2\t77\tTREE\r\nScan 2 2 * Chain'
}

test_tuning_never_writes_what_the_library_refuses() {
    awk 'BEGIN { print "shmlane-tuning 1"; while (n++ < 1024) print "scan 9 9 * chain" }' >full
    exits 2 job 2 -- --tune=full bcast -s 64 "${quickly[@]}"
    has err 'full is unchanged.*more than 1024 rows'
    lacks full bcast
    printf '%s\n' 'shmlane-tuning 1' 'bcast 8 8 * ring' >wrong
    exits 2 job 2 -- --tune=wrong
    has err "wrong is not a tuning file: line 2: bcast has no algorithm 'ring'"
}

test_tuning_refuses_what_would_mislead() {
    echo precious >kept
    exits 2 job 2 -- --tune=kept
    has err 'kept is not a tuning file'
    same "$(<kept)" precious
    exits 2 job 1 -- --tune=tuning
    has err 'needs two or more ranks'
    exits 2 job 2 SHMLANE_DISABLE=coll -- --tune=tuning
    has err 'collectives are not served'
    exits 2 job 2 -- --tune=tuning rma
    has err 'no selected operation has a choice'
    exits 1 job 2 --preload "$SHORT_CALLS" -- --tune=tuning bcast "${quickly[@]}"
    has err 'bcast=flat gave a wrong answer'
    [[ ! -e tuning ]] || fail 'a tuning file was written'
}

run_tests

#!/bin/bash
# The sweep: what it covers, and which rows it lists.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"

slowed() {
    job 1 --preload "$(realpath "${SLOW_CALLS:?}")" -- --sweep coll.scan.plain coll.exscan.plain \
        coll.reduce.plain -s 8 --samples 1 "$@"
}

test_only_a_loss_of_over_a_tenth_that_repeats_is_listed() {
    exits 0 slowed -t 1e6 --json losses.json
    same "$(jq -r '[.rows[].operation] | join(" ")' losses.json)" coll.scan.plain
    has out '^coll.scan.plain +8 B .* 0\.83x'
    lacks out '^coll.(exscan|reduce)'
    same "$(tail -n 3 out | sed 's/.*: //' | xargs)" '3 2 1'
    exits 0 bench --show losses.json
    has out '^coll.scan.plain '
}

test_a_sweep_that_runs_out_of_time_fails() {
    exits 2 slowed -t 100
    has err 'out of time'
}

test_every_case_runs_and_is_served() {
    exits 0 job 2 SHMLANE_REPORT=report.json -- --sweep -s 24 --samples 1
    exits 0 bench --sweep --list
    local call calls
    calls=$(grep -Eo 'MPI_[A-Z][a-z_]+,' out | tr -d , | sort -u |
        grep -Ev 'Comm_|_create,?$|Dist_graph')
    for call in $calls; do
        holds report.json ".calls.$call.accelerated > 0"
    done
    # The host's objects would be forwarded.
    holds report.json 'all(.calls | .MPI_Put, .MPI_Iscan, .MPI_Isend, .MPI_Alltoall;
        .forwarded == 0)'
}

test_other_rank_counts_and_an_odd_size() {
    exits 0 job 1 -- --sweep -s 1001 --samples 1 msg coll allocate.put
    has out '^Not possible with this host and these ranks: '
    exits 0 job 3 -- --sweep -s 1 --samples 1 msg.isend.plain nbc.igather.moving_root
    has out '^Rows swept: 2$'
}

test_filters_and_sizes_select_rows() {
    exits 0 bench --sweep --list allreduce -x alone
    has out '^coll.allreduce.in_place '
    lacks out 'iallreduce|allreduce.alone '
    refuses "no operation matches 'floor'" --sweep floor
    refuses '--sweep has no effect with --tune' --tune --sweep
    # 1, 8, 100, 1000, 4K, 16K, 64K, 256K and 1M; then also 4M, 16M and 64M.
    exits 0 job 1 -- --sweep reduce_local.odd --samples 1
    has out '^Rows swept: 9$'
    exits 0 job 1 -- --sweep reduce_local.odd --samples 1 --all
    has out '^Rows swept: 12$'
}

run_tests

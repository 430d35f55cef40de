#!/bin/bash
# Saved results: reading, converting, comparing and plotting them.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"

# refuses_edit JQ_EXPRESSION MESSAGE
refuses_edit() {
    jq "$1" "$SAMPLE" >edited.json
    refuses "edited.json: .*$2" --show edited.json
}

in_plot() {
    xmllint --xpath "$1" plot.svg
}

test_version_1_survives_a_round_trip() {
    exits 0 bench --show "$SAMPLE" --json -
    same "$(jq -S . out)" "$(jq -S . "$SAMPLE")"
}

test_edited_files_read_the_same() {
    exits 0 bench --show "$SAMPLE"
    { printf '\xef\xbb\xbf' && jq -S '.more = 1 | .rows[0].more = []' "$SAMPLE"; } |
        sed 's/$/\r/' >edited.json
    same "$(bench --show edited.json)" "$(<out)"
}

test_table_shows_ratios_and_notes() {
    exits 0 bench --show "$SAMPLE"
    has out '^coll.barrier +- +800 ns +25% +100 ns +25% +8.00x +- +64.0 ns flag_swap$'
    has out '^coll.allreduce +1 KiB +1.02 us +25% +512 ns +25% +2.00x +2.00 '
    has out '^rma.malloc.put .* 25% +- .*WRONG ANSWER from host'
    has out '^nbc.iallreduce +8 MiB .*not served: too long'
    has out '^nbc.bcast_init .*skipped: the host lacks'
    has out 'busy_target .*host waited for the computing peer'
    has out '^forward.test .*forwarded: \+2.0 ns'
    has out '^blocking collectives +4.00x +2.00x +8.00x +3$' # of 8, 4 and 2
    has out '^Wrong answers from the host: 1$'
}

test_another_baseline_is_named() {
    jq '.rows[1].baseline.name = "loop"' "$SAMPLE" >edited.json
    exits 0 bench --show edited.json
    has out '^coll.barrier .*against loop'
    has out '^blocking collectives +2.83x +2.00x +4.00x +2$'
}

test_each_family_closes_with_its_own_figure() {
    jq '.rows[1].operation = "rma.alloc_mem.put" | .rows[2].operation = "msg.halo" |
        .rows[3].operation = "rma.dynamic.put"' "$SAMPLE" >edited.json
    exits 0 bench --show edited.json
    has out '^windows on shared memory +8.00x +8.00x +8.00x +1$'
    has out '^messages +4.00x '
    has out '^windows on private memory +2.00x '
    lacks out 'collectives'
}

# Each empty object takes 3 bytes of the file and over 200 of memory.
test_a_lack_of_memory_is_not_called_a_fault_of_the_file() {
    awk 'BEGIN { printf "["; for (i = 0; i < 3000000; i++) printf "{},"; print "{}]" }' >large.json
    (
        ulimit -v $((256 << 10))
        exits 0 bench --show "$SAMPLE"
        refuses 'out of memory$' --show large.json
    )
}

test_csv_has_a_full_line_for_each_row() {
    exits 0 bench --show "$SAMPLE" --csv -
    same "$(wc -l <out)" 10
    has out '^coll.allreduce,1024,2,served,2,2,host,21,896,1024,1152,right,false,shmlane,21,448,512,'
    has out ',"too long, says ""the limit"""$'
    same "$(sed 's/".*//' out | awk -F , '{ print NF }' | sort -u)" 28
}

test_filters_and_sizes_select_saved_rows() {
    exits 0 bench --show "$SAMPLE" coll -s 1K --json -
    holds out '[.rows[] | [.operation, .bytes]] == [["coll.barrier", 0], ["coll.allreduce", 1024]]'
    refuses 'none of the selected' --show "$SAMPLE" scan
}

test_faults_are_named() {
    refuses 'cannot read missing.json: No such file' --show missing.json
    refuses 'Is a directory' --show .
    head -n 20 "$SAMPLE" >cut.json
    refuses 'cut.json: not JSON.* line 21' --show cut.json
    refuses_edit '[]' 'not saved by shmlane-bench'
    refuses_edit '.version = 2' 'version 2 needs a newer'
    refuses_edit 'del(.machine)' 'machine.name must be a string'
    refuses_edit '.rows = {}' 'rows must be an array'
    refuses_edit '.rows[2].bytes = -1' 'rows\[2\].bytes must be an integer'
    refuses_edit '.rows[2].bytes = 1024' 'rows\[3\].bytes must be different'
    refuses_edit '.rows[2].operation = "<a>"' 'rows\[2\].operation must be a short name'
    refuses_edit '.rows[2].path = "fast"' 'path must be one of: served'
    refuses_edit 'del(.rows[2].shmlane)' 'rows\[2\].shmlane must be present'
    refuses_edit '.rows[1].shmlane.median_ns = 0' 'rows\[1\].shmlane.median_ns must be a number'
    refuses_edit '.rows[1].shmlane.median_ns = 500' 'between low_ns and high_ns'
}

test_files_are_replaced_only_by_force() {
    local option
    for option in --json --csv --plot; do
        echo precious >kept
        refuses 'kept exists.*--force' --show "$SAMPLE" "$option" kept
        same "$(<kept)" precious
    done
    chmod 640 kept
    ln -s kept link
    exits 0 bench --show "$SAMPLE" --json link --force
    holds kept '.version == 1'
    same "$(stat -c %a kept) $(echo ./*)" '640 ./err ./kept ./link ./out'
}

test_failed_writes_are_reported() {
    refuses 'cannot write none/x: No such file' --show "$SAMPLE" --csv none/x
    refuses 'is a directory' --show "$SAMPLE" --csv . --force
    refuses 'No space left' --show "$SAMPLE" --json /dev/full --csv rows.csv
    has rows.csv '^coll.barrier,'
}

test_comparison_tells_changes_from_noise() {
    jq 'def scale(f): .shmlane |= (.low_ns *= f | .median_ns *= f | .high_ns *= f);
        .rows[1] |= scale(2) | .rows[2] |= scale(0.25) | .rows[3] |= scale(1.1) |
        .rows[4].path = "served" | .rows[6].shmlane.answer = "wrong" | .rows[7].bytes = 16 |
        .ranks = 4' "$SAMPLE" >new.json
    exits 0 bench --compare "$SAMPLE" new.json
    has out '^coll.barrier +- +100 ns +200 ns +\+100% +8.00x +4.00x +SLOWER$'
    has out '^coll.allreduce +8 B +200 ns +50.0 ns +-75% +4.00x +16.0x +faster$'
    has out '^coll.allreduce +1 KiB .* \+10% +2.00x +1.82x$'
    has out '^nbc.iallreduce .*declined, then served'
    has out '^rma.malloc.put .*answer: right, then wrong'
    has out 'busy_target +- +\[measured only before'
    has out 'busy_target +16 B +\[measured only after'
    has out 'differ in their numbers of ranks'
    has out '^5 compared: 1 faster, 1 slower; time -11%' # (2 x 0.25 x 1.1)^(1/5)
}

test_comparison_needs_a_common_row() {
    jq '.rows[].operation += "_other"' "$SAMPLE" >new.json
    refuses 'no operation and size in common' --compare "$SAMPLE" new.json
}

test_plot_shows_each_meaningful_ratio() {
    exits 0 bench --show "$SAMPLE" --plot plot.svg
    xmllint --noout plot.svg
    local marks='//*[local-name() = "circle"]'
    local four="${marks}[. = 'coll.allreduce 8 B: 4.00x']"
    local two="${marks}[. = 'coll.allreduce 1 KiB: 2.00x']"
    same "$(in_plot "count($marks)")" 3
    same "$(in_plot "$four/@cx < $two/@cx and $four/@cy < $two/@cy")" true
    same "$(in_plot "string(${marks}[@fill = 'white'])")" 'nbc.iallreduce 8 MiB: 1.00x'
    has plot.svg '>8.00x<'
    lacks plot.svg 'malloc|forward|nan|inf'
}

test_plot_spreads_many_operations_over_panels() {
    jq '.rows = [.rows[1, 2] as $row | range(25) as $i | $row | .operation += "\($i)"]' \
        "$SAMPLE" >many.json
    exits 0 bench --show many.json --plot plot.svg
    same "$(in_plot 'count(//*[local-name() = "g"])')" 5 # 10 lines or 15 bars each
    same "$(in_plot 'count(//*[local-name() = "circle"])')" 25
}

test_plot_of_nothing_says_so() {
    exits 0 bench --show "$SAMPLE" floor --plot plot.svg
    xmllint --noout plot.svg
    has plot.svg 'No row has a speed-up'
}

run_tests

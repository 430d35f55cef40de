#!/bin/bash
# shmlane-model prints what it is asked for, and names what is wrong with a bad command line.
set -eu
model=$1

# expect STATUS PATTERN ARGUMENT...
expect() {
    local wanted=$1 pattern=$2 output status=0
    shift 2
    output=$("$model" "$@" 2>&1) || status=$?
    if [ "$status" != "$wanted" ] || ! grep -Eq -- "$pattern" <<<"$output"; then
        printf 'shmlane-model %s: wanted status %s and /%s/, got %s:\n%s\n' \
            "$*" "$wanted" "$pattern" "$status" "$output"
        exit 1
    fi
}

# Each rank hands a line up and gets one back: 16 x 7 within L3s, 2 x 7 between them.
expect 0 '^tree +224 +28 +0 +2 +[0-9]+\*$'
expect 0 '^tree +224 +28 +0 +2 ' --calls 3
expect 0 '^ +64 +[0-9]+\* +[0-9]+ $' --collective bcast --ranks 4 --up-to 64
# Each of 16 ranks reads a flag and a line from 3 others, twice.
expect 0 '^bruck +192 +0 +0 +0 ' --collective alltoall --topology 'l3:1 core:16 pu:1'
expect 2 'rejects the description' --topology nonsense
expect 2 'more ranks than cores' --ranks 129
expect 2 'from 2 to 1024 cores' --topology 'core:1 pu:1'
expect 2 '--fan-in takes a number' --fan-in 1
expect 2 '--bytes takes a number' --bytes 8k
expect 2 'no collective "shuffle"' --collective shuffle
expect 0 '^tree +[0-9 ]+ 2 +[0-9]+\*$' --nonblocking
expect 2 'nonblocking bcast is not modelled' --nonblocking --collective bcast
expect 2 'gather is not modelled' --collective gather
expect 2 'would travel as messages' --collective alltoall --bytes 64 \
    --topology 'l2:300(size=4096) core:1 pu:1'
expect 2 'less than --bytes' --bytes 64 --up-to 8
expect 2 'is not an option' allreduce

#!/bin/bash
# `shmlane try`. tests/unit/speedup.c checks what it concludes from the times.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"

try() {
    "$LAUNCHER" try "$@"
}

# Like srun, it gives its environment to the job, and can put a rank's label before each line.
pretend_srun() {
    script srun <<'END'
side=without
[[ ${LD_PRELOAD:-} != *libshmlane* ]] || side=with
echo "$side" >>order
echo "preload=${LD_PRELOAD:-} disable=${SHMLANE_DISABLE:-} report=${SHMLANE_REPORT:-}"
printf '<%s>' "$@" "$(cat)"
[[ $side == without ]] || printf '\n0: shmlane: an opening line\n0: a row\n' >&2
(($(wc -l <order) != ${FAILING_RUN:-0})) || { echo 'last words' && exit 7; }
END
}

test_runs_alternate_and_keep_their_output() {
    pretend_srun
    exits 0 try --runs 4 --output runs ./srun -n 2 'a b' </dev/null
    same "$(xargs <order)" 'without with with without without with with without'
    same "$(cd runs && echo *)" "$(echo with-{1..4}.log without-{1..4}.log)"
    has runs/with-4.log '^<-n><2><a b><>$'
    has out 'output goes to runs/'
    has out '^without shmlane +[0-9.]+ s +\([0-9.]+ to [0-9.]+ s\)$'
    has out '^with shmlane +[0-9.]+ s '
    has out '^speed-up +[0-9.]+ x +\([0-9.]+ to [0-9.]+\): (no clear difference|faster|slower)'
    has out '^shmlane: an opening line$'
    lacks out 'a row'
    same "$(<err)" ''
}

test_only_one_side_has_the_library() {
    pretend_srun
    LD_PRELOAD="${TEST_EXTRA_PRELOAD:-} $LIBRARY:libm.so.6" SHMLANE_DISABLE=rma \
        SHMLANE_REPORT=mine.json exits 0 try --runs=1 ./srun </dev/null
    has shmlane-try-*/without-1.log '^preload=(.*:)?libm.so.6 disable=all report=$'
    has shmlane-try-*/with-1.log "libm.so.6:$(realpath "$LIBRARY") disable=rma report=1\$"
}

test_every_run_reads_the_same_input() {
    pretend_srun
    echo deck >input
    exits 0 try --output runs ./srun <input
    same "$(cat runs/* | grep -c '<deck>')" 6
    exits 0 try ./srun < <(echo deck)
    has err 'a pipe cannot be read twice'
}

test_a_run_that_fails_ends_the_trial_with_its_status() {
    pretend_srun
    FAILING_RUN=3 exits 7 try --output runs ./srun </dev/null
    same "$(wc -l <order)" 3
    has err '^shmlane: run 3 of 6, with shmlane, ended with status 7; its output is in runs/with-2.log$'
    has err 'last words'
    lacks out 'speed-up'
    exits 127 try ./absent
    has err 'cannot run ./absent'
    # shellcheck disable=SC2016 # the job's shell expands it
    exits 137 try sh -c 'kill -KILL $$'
}

test_a_signal_reaches_the_job_and_ends_the_trial() {
    script job <<'END'
trap 'touch signalled; exit 0' TERM
kill -TERM $PPID
while sleep 0.1; do :; done
END
    exits 143 try --output runs ./job
    same "$(echo signalle? runs/*)" 'signalled runs/without-1.log'
}

test_progress_is_shown_on_a_terminal() {
    exits 0 python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' \
        "$LAUNCHER" try --runs 1 --output runs sleep 0.2 </dev/null
    has out 'run 2 of 2, with shmlane: [0-9]+ s, output in runs/with-1.log'
}

test_a_job_that_ignores_the_library_is_noticed() {
    exits 0 try --runs 1 true
    has out '^There is no report in .*with-1.log'
}

test_open_mpi_is_told_to_pass_the_library_to_other_nodes() {
    script mpirun <<'END'
[[ $1 == --version ]] && echo 'mpirun (Open MPI) 5.0.0' || echo "$*"
END
    exits 0 try --runs 1 --output runs ./mpirun -n 2 app
    has runs/with-1.log '^-x LD_PRELOAD -x SHMLANE_REPORT .* -n 2 app$'
    has runs/without-1.log '^-n 2 app$'
}

test_misuse_is_refused() {
    exits 2 try
    has err '^shmlane: no job to try'
    for runs in 0 1001 3x ''; do
        exits 2 try --runs "$runs" true
        has err '^shmlane: --runs needs a number'
    done
    mkdir kept
    exits 1 try --output kept true
    has err 'cannot make the directory kept: File exists'
}

# The tests' own launcher clears the environment, so this hands it on as mpiexec would.
test_a_real_job_gets_its_speedup_and_report() {
    script job <<END
exec "$here/../mpi/launch" -n 2 \${LD_PRELOAD:+--preload "\$LD_PRELOAD"} \
    "SHMLANE_REPORT=\${SHMLANE_REPORT:-}" "$PROGRAM"
END
    exits 0 try --runs 1 --output runs ./job
    has out '^speed-up +[0-9.]+ x: '
    has out '^shmlane: 2 ranks ran for '
    has out '^shmlane: .*% .* served'
    has runs/with-1.log '^MPI_Allreduce .* shmlane$'
    lacks runs/without-1.log shmlane:
}

run_tests

#!/bin/bash
# A program that runs under Valgrind's memcheck, which reads all its mappings at exit.
command -v valgrind >/dev/null || exec "$(dirname "$0")/../languages/missing" Valgrind
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"

test_the_job_ends_and_the_report_names_the_cause() {
    launch -n 2 --timeout 60 --preload "$LIBRARY" SHMLANE_REPORT=1 valgrind --quiet "$PROGRAM" \
        >out 2>err || fail 'the job did not end well'
    has out '^one of 2$'
    has err "cannot share memory: it runs under Valgrind's memcheck"
}

run_tests

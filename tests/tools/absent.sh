#!/bin/bash
# A job in which one rank has not loaded the library.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"

# Rank 0 is the one, so it cannot be the one to speak. It stops the job once another has spoken.
test_the_others_say_what_they_wait_for() {
    script rank <<END
[[ \$PMI_RANK == 0 ]] || exec "$LAUNCHER" "$PROGRAM" 2>said
"$PROGRAM" idle &
until [[ -s said ]]; do sleep 0.1; done
kill -KILL \$! \$\$
END
    ! launch -n 2 --timeout 60 ./rank >out 2>err || fail 'the job ended well'
    has said '^shmlane: rank 1 has waited 10 s in MPI_Init for the other ranks.*has not loaded'
}

run_tests

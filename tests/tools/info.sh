#!/bin/bash
# `shmlane info`, about programs and about the MPI in PATH.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"

# pretend_mpi PREFIX: an installation whose library has no ABI that anybody knows.
pretend_mpi() {
    mkdir -p "$1/lib"
    cc -shared -fPIC -Wl,-soname,libmpi.so -o "$1/lib/libmpi.so" -x c - <<'END'
#include <stdio.h>
int PMPI_Get_library_version(char *text, int *length)
{
    *length = sprintf(text, "Pretend \t MPI 9.9\nmore");
    return 0;
}
END
    script "$1/bin/mpiexec" <<<'echo pretend'
}

test_a_program_of_our_host_will_be_served() {
    exits 0 "$LAUNCHER" info "$PROGRAM"
    has out '^host +.*[0-9].* \(/.*libmpi.*\)$'
    has out '^served +yes$'
    PATH=$(dirname "$PROGRAM"):$PATH SHMLANE_DISABLE=all exits 0 "$LAUNCHER" info "${PROGRAM##*/}"
    has out '^served +no: .*SHMLANE_DISABLE'
    I_MPI_OFFLOAD=1 exits 0 "$LAUNCHER" info "$PROGRAM"
    has out '^served +no: I_MPI_OFFLOAD is on; set SHMLANE_HOST_BUFFERS=1'
    I_MPI_OFFLOAD=1 SHMLANE_HOST_BUFFERS=1 exits 0 "$LAUNCHER" info "$PROGRAM"
    has out '^served +yes$'
}

test_a_program_of_an_unknown_mpi_will_not() {
    pretend_mpi 'my mpi'
    cc -x c -o app - -L'my mpi/lib' -Wl,--no-as-needed -lmpi <<<'int main(void) { return 0; }'
    LD_LIBRARY_PATH="$PWD/my mpi/lib" exits 0 "$LAUNCHER" info ./app
    has out "^host +Pretend MPI 9.9 \($PWD/my mpi/lib/libmpi.so\)\$"
    has out '^served +no: .*ABI'
}

test_a_missing_library_is_named() {
    cc -shared -x c -Wl,-soname,libmpi.so.99 -o libmpi.so - <<<'int unused;'
    cc -x c -o app - -L. -Wl,--no-as-needed -lmpi <<<'int main(void) { return 0; }'
    exits 0 "$LAUNCHER" info ./app
    has out 'needs libmpi.so.99, which is not on the library path'
}

test_what_is_no_mpi_program_is_explained_and_not_run() {
    exits 0 "$LAUNCHER" info sh
    has out 'loads no MPI as it starts'
    script job <<<'touch ran'
    exits 0 "$LAUNCHER" info ./job
    has out 'is a script'
    [[ ! -e ran ]] || fail 'the script was run'
    exits 127 "$LAUNCHER" info job
    has err 'there is no program job in PATH'
}

test_plain_info_follows_the_path() {
    pretend_mpi mine
    PATH=$PWD/mine/bin:$PATH exits 0 "$LAUNCHER" info
    has out "^mpiexec +$PWD/mine/bin/mpiexec"
    has out '^host +Pretend MPI 9.9 '
}

run_tests

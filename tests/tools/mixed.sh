#!/bin/bash
# MPICH and Open MPI on one machine, each with the other's mpiexec.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"
command -v mpicc.openmpi >/dev/null || exec "$here/../languages/missing" 'Open MPI (mpicc.openmpi)'
[[ -e ${LIBRARY%/*}/libshmlane-openmpi.so ]] || exec "$here/../languages/missing" 'The back end for Open MPI'

# first_in_path MPIEXEC COMMAND...
first_in_path() {
    mkdir -p bin
    ln -sf "$(command -v "$1")" bin/mpiexec
    PATH=$PWD/bin:$PATH exits 0 "${@:2}"
}

warns_once() {
    same "$(grep -c '^one of 1$' out)" 3
    same "$(grep -c '^shmlane: ' err)" 1
    has err "^shmlane: $1 started 3 processes, but each is a job of one rank.*mpiexec"
}

test_open_mpis_launcher_on_an_mpich_program() {
    use_open_mpi
    MPIEXEC=mpiexec.openmpi exits 0 launch -n 3 "$LAUNCHER" "$PROGRAM"
    warns_once "Open MPI's mpiexec"
}

test_mpichs_launcher_on_an_open_mpi_program() {
    use_open_mpi
    exits 0 launch -n 3 "$LAUNCHER" ./for-open-mpi
    warns_once "MPICH's mpiexec or srun"
}

test_the_right_launcher_gets_no_warning() {
    use_open_mpi
    MPIEXEC=mpiexec.openmpi exits 0 launch -n 2 "$LAUNCHER" ./for-open-mpi
    lacks err 'one rank'
    exits 0 launch -n 2 "$LAUNCHER" "$PROGRAM"
    lacks err shmlane
    MPIEXEC=mpiexec.openmpi exits 0 launch -n 1 "$LAUNCHER" "$PROGRAM"
    lacks err shmlane
}

test_info_tells_them_apart() {
    use_open_mpi
    first_in_path mpiexec.openmpi "$LAUNCHER" info
    has out '^host +Open MPI v[0-9]'
    first_in_path mpiexec.mpich "$LAUNCHER" info
    has out '^host +MPICH '
    first_in_path mpiexec.openmpi "$LAUNCHER" info "$PROGRAM"
    has out '^mpiexec .* is for Open MPI, and would start separate jobs'
    first_in_path mpiexec.mpich "$LAUNCHER" info ./for-open-mpi
    has out '^host +Open MPI v[0-9]'
    has out '^mpiexec .* is for MPICH, and would start separate jobs'
    first_in_path mpiexec.openmpi "$LAUNCHER" info ./for-open-mpi
    lacks out 'separate jobs'
}

test_info_agrees_with_the_library() {
    use_open_mpi
    exits 0 "$LAUNCHER" info ./for-open-mpi
    local promised served=no
    promised=$(sed -En 's/^served +(yes|no).*/\1/p' out)
    MPIEXEC=mpiexec.openmpi exits 0 launch -n 2 "$LAUNCHER" --report ./for-open-mpi
    ! grep -q '^MPI_Allreduce .* shmlane$' err || served=yes
    same "$promised" "$served"
}

run_tests

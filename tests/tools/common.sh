# shellcheck shell=bash
# Shared by the tests of what the launcher and the library tell a user.
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# shellcheck source-path=SCRIPTDIR source=../commands.sh
source "$here/../commands.sh"

: "${LAUNCHER:?the path of shmlane}" "${LIBRARY:?the path of libshmlane.so}"
: "${PROGRAM:?the path of the program built from program.c}"
unset "${!SHMLANE_@}" LD_PRELOAD
export LC_ALL=C XDG_CONFIG_HOME=/nonexistent

launch() {
    "$here/../mpi/launch" "$@"
}

# script PATH: makes a shell script of the standard input.
script() {
    mkdir -p "$(dirname "$1")"
    { echo '#!/bin/bash' && cat; } >"$1"
    chmod +x "$1"
}

# Builds program.c for Open MPI as ./for-open-mpi, and lets that MPI run anywhere.
use_open_mpi() {
    mpicc.openmpi -o for-open-mpi "$here/program.c"
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
        OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_btl=self,vader OMPI_MCA_pml=ob1
}

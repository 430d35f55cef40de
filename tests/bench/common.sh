# shellcheck shell=bash
# Shared by the tests of shmlane-bench.
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# shellcheck source-path=SCRIPTDIR source=../commands.sh
source "$here/../commands.sh"
bench=$(realpath "${BENCH:?the path of shmlane-bench}")
export SAMPLE=$here/version1.json

bench() {
    "$bench" "$@"
}

# job RANKS [OPTIONS OF LAUNCH] -- [OPTIONS OF THE BENCHMARK]
job() {
    local launch=()
    while [[ $1 != -- ]]; do
        launch+=("$1")
        shift
    done
    shift
    "$here/../mpi/launch" -n "${launch[@]}" "$bench" "$@"
}

# refuses MESSAGE [OPTIONS OF THE BENCHMARK]
refuses() {
    exits 2 bench "${@:2}"
    has err "^shmlane-bench: .*$1"
}

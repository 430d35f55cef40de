# shellcheck shell=bash
# For tests of commands. Each function named test_* runs in an empty directory.
set -euo pipefail

fail() {
    echo "FAILED: $*" >&2
    tail -n 30 out err >&2 || true
    exit 1
}

# exits STATUS COMMAND...: leaves what the command printed in the files out and err.
exits() {
    local expected=$1 status=0
    shift
    "$@" >out 2>err || status=$?
    ((status == expected)) || fail "status $status, not $expected: $*"
}

has() {
    grep -Eq -- "$2" "$1" || fail "$1 lacks /$2/"
}

lacks() {
    ! grep -Eq -- "$2" "$1" || fail "$1 has /$2/"
}

same() {
    [[ $1 == "$2" ]] || fail "got '$1', expected '$2'"
}

# holds FILE JQ_EXPRESSION
holds() {
    jq -e "$2" "$1" >/dev/null || fail "$1 does not satisfy $2"
}

run_tests() {
    local name
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    for name in $(compgen -A function test_); do
        echo "$name"
        mkdir "$scratch/$name"
        cd "$scratch/$name"
        "$name"
    done
}

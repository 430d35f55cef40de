#!/bin/bash
# Ranks in a user namespace each, as Apptainer without setuid starts them.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "$0")/common.sh"

contained=(unshare --user --map-root-user)
own_processes=(--pid --fork --mount-proc)
if ! "${contained[@]}" "${contained[@]}" "${own_processes[@]}" true; then
    echo 'this system allows no nested user namespaces'
    exit 77
fi

# reports [OPTIONS OF UNSHARE]. The host needs a transport that does not go through /proc.
reports() {
    exits 0 launch -n 2 --timeout 30 UCX_TLS=self,sysv \
        "${contained[@]}" "$@" "$LAUNCHER" --report "$PROGRAM"
    same "$(grep -c '^one of 2$' out)" 2
    has err '^shmlane: .*different user namespaces'
    has err 'What to do: .*apptainer exec --sharens'
    lacks err 'memfd_create'
}

test_the_report_names_the_cause_and_the_remedy() {
    reports
    has err '^MPI_Allreduce .* host: .*user namespaces'
}

test_also_if_each_rank_seems_a_node_of_its_own() {
    reports "${own_processes[@]}"
}

test_one_namespace_for_all_is_served() {
    exits 0 "${contained[@]}" "$here/../mpi/launch" -n 2 "$LAUNCHER" --report "$PROGRAM"
    has err '^MPI_Allreduce .* shmlane$'
    lacks err 'user namespaces'
}

run_tests

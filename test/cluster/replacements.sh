#!/bin/bash
# Replacements across hosts, and under prterun itself.
# shellcheck source=test/cluster/check.sh
source "$(dirname "$0")/check.sh"

need_prterun

# Neighboring ranks share a host, so the data survives only if replicas were placed on another.
test_spares_replace_a_host() {
    launch=("$bulkhead" run --bind-to none --host 'node1:2,node2:2,node3:2' -n 6)
    start "${launch[@]}" "${heat[@]}" --spares 2
    await has_lines out 1 '^step '
    "$CLUSTER" crash node1
    finish 0
    survived 4
}

test_respawn() {
    run 0 --host node1:2,node2:2 -n 4 "${heat[@]}" --respawn --kill 0@250 --kill 3@650
    survived 4
    lines err 2 '^bulkhead: rank [03] .* was killed by SIGKILL'
    await is_over
}

test_respawn_under_prterun() {
    check 0 "$prterun" --runtime-options 'recoverable,notifyerrors' \
        --prtemca state_base_error_non_zero_exit 0 --host 'node1:4,node2:4' --map-by node \
        --bind-to none -n 4 -x BULKHEAD_NET_DEVICE -x BULKHEAD_WAIT env -u LD_LIBRARY_PATH \
        "${heat[@]}" --respawn --kill 0@250 --kill 3@650
    survived 4
}

run_cases

#!/bin/bash
# The heat example under prterun itself.
# shellcheck disable=SC2016 source=test/cluster/check.sh
source "$(dirname "$0")/check.sh"

need_prterun
launch=("$prterun" --runtime-options 'recoverable,notifyerrors'
    --prtemca state_base_error_non_zero_exit 0
    --host 'node1:2,node2:2,node3:2' --map-by node --bind-to none -n 6 -x BULKHEAD_NET_DEVICE
    -x BULKHEAD_WAIT -x BULKHEAD_FAILURE_TIMEOUT env -u LD_LIBRARY_PATH)

test_rank_is_killed() {
    check 0 "${launch[@]}" "${heat[@]}" --kill 3@450
    survived 5
}

long_rank_is_frozen() {
    freeze_rank
    finish 0
}

long_partition() {
    partition_network
    finish 0
}

long_node_is_isolated() {
    isolate_node
    "$CLUSTER" heal # prterun waits for that host's ranks
    finish 0
}

# What doc/clusters.md says cannot work; if it begins to, that page is out of date.
long_node_crash_ends_the_job() {
    heat+=(--steps 1000000000)
    start_heat
    "$CLUSTER" crash node2
    wait "$job"
    await is_over
}

run_cases

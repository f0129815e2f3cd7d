#!/bin/bash
# The heat example under `bulkhead run --host`, through each kind of failure.
# shellcheck disable=SC2016 source=test/cluster/check.sh
source "$(dirname "$0")/check.sh"

need_prterun
launch=("$bulkhead" run --bind-to none --host 'node1,node2,node3' --map-by node -n 6)

test_rank_is_killed() {
    check 0 "${launch[@]}" "${heat[@]}" --kill 3@450
    survived 5
    lines err 1 '^bulkhead: rank 3 .* on node1\) was killed by SIGKILL'
}

long_rank_is_frozen() {
    freeze_rank
    finish 0
    await is_over
}

test_node_crashes() {
    start_heat
    "$CLUSTER" crash node1
    finish 0
    survived 4
    lines err 2 '^bulkhead: rank [03] .* on node1\) was '
    await is_over
}

test_node_is_isolated() {
    isolate_node
    finish 0
    lines err 2 '^bulkhead: rank [14] .* on node2\) was '
    await sh -c '! pgrep -x heat -r DRST >/dev/null'
    "$CLUSTER" crash node2
}

test_partition() {
    partition_network
    finish 0
    lines err 2 '^bulkhead: rank [25] .* on node3\) was evicted'
    await is_over
}

long_launcher_is_cut_off_for_a_while() {
    start_heat
    for host in node1 node2 node3; do
        break_link head $host
    done
    sleep 1 # two failure timeouts
    "$CLUSTER" heal
    finish 0
    survived 6
    lines err 0 ''
}

long_launcher_is_cut_off_for_good() {
    start "$bulkhead" run --failure-timeout 100ms --host node1,node2 sh -c \
        'echo ready as $$; [ "$PMIX_RANK" = 0 ] && exec sleep 600; while sleep 0.1; do echo; done'
    await has_lines out 2 ready
    break_link head node1
    break_link head node2
    finish 137
    lines err 2 'was lost'
    # shellcheck disable=SC2046
    await in_state XZ $(ready_pids)
    "$CLUSTER" crash node1
    "$CLUSTER" crash node2
}

run_cases

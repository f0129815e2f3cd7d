#!/bin/bash
# A team changes its hosts: it grows onto one, is drained from one, and respawns after losing one.
# shellcheck source=test/cluster/check.sh
source "$(dirname "$0")/check.sh"

need_prterun

test_grow_and_drain() {
    start "$bulkhead" run --host node1:2,node2:2,node3:2 --bind-to none -n 3 "$program" shrink none 0
    await has_lines out 3 '^origin'
    "$CLUSTER" on node1 "$bulkhead" grow -n 1 --host node3 || fail "grow is refused"
    await has_lines out 1 '^origin 3: .* on node3,'
    "$CLUSTER" on node2 "$bulkhead" drain node1 || fail "drain is refused"
    await has_lines err 2 'on node1\) leaves, because its host is drained'
    await has_lines out 2 '^origin [01]: .* on node[23],'
    touch stop
    finish 0
    lines out 4 '^done on 4 ranks'
}

test_host_crashes_and_is_given_back() {
    start "$bulkhead" run --host node1:2,node2:2,node3:2 --bind-to none -n 6 "$program" respawn none 0
    await has_lines out 6 '^origin'
    "$CLUSTER" crash node2
    await has_lines out 2 '^origin [23]: .* on node[13],'
    "$CLUSTER" on node1 "$bulkhead" grow -n 1 --host node2 || fail "grow is refused"
    await has_lines out 1 '^origin 6: .* on node2,'
    touch stop
    finish 0
    lines out 7 '^done on 7 ranks'
}

run_cases

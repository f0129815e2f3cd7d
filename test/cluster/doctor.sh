#!/bin/bash
# `bulkhead doctor` on sound hosts, and on each kind of bad set-up.
# shellcheck disable=SC2016 source=test/cluster/check.sh
source "$(dirname "$0")/check.sh"

need_prterun

# doctor STATUS ARGUMENT...
doctor() {
    check "$1" "$bulkhead" doctor "${@:2}"
}

# on_node2 COMMAND: the shell of that host runs it first.
on_node2() {
    printf '#!/bin/sh\ncase "$*" in *node2\\ *) %s ;; esac\nexec /run/cluster/ssh "$@"\n' "$1" >ssh
    chmod +x ssh
    export PRTE_MCA_plm_ssh_agent=$PWD/ssh
}

test_sound_hosts() {
    doctor 0 --host node1,node2,node3
    has out '^ok +launcher +3 hosts, through .*prterun'
    has out '^ok +network +node1,node2,node3: eth0'
    lines out 2 '^ok +speed +node[12]: [0-9.]+ us and [0-9.]+ GB/s to node[23]$'
    has out '^0 problems, 0 warnings$'
}

test_one_host() {
    BULKHEAD_NET_DEVICE=lo doctor 0
    has out '^ok +speed +head: '
    BULKHEAD_WAIT=later doctor 1
    has out '^PROBLEM +settings +BULKHEAD_WAIT=later'
    doctor 2 ./program
    BULKHEAD_PRTERUN=/absent doctor 1 --host node1
    has out '^PROBLEM +launcher +cannot run /absent'
}

long_host_is_down() {
    doctor 1 --host node1,node9
    has out '^PROBLEM +launcher +node9: .*check that ssh'
    lines out 0 '^PROBLEM.* node1'
}

long_route_is_cut() {
    break_link node1 node3
    BULKHEAD_STARTUP_TIMEOUT=$((6 * ${TEST_TIME_FACTOR:-1})) doctor 1 --host node1,node2,node3
    has out '^PROBLEM +routes .*(node1.*node3|node3.*node1)'
}

long_long_frames_are_dropped() {
    ip netns exec node2 nft 'add table ip faults;
        add chain ip faults input { type filter hook input priority 0; };
        add rule ip faults input ip saddr 10.77.0.1 ip length > 1000 drop'
    BULKHEAD_STARTUP_TIMEOUT=$((6 * ${TEST_TIME_FACTOR:-1})) doctor 1 --host node1,node2
    has out '^PROBLEM +routes +.*(node1.*node2|node2.*node1).*BULKHEAD_NET_DEVICE'
}

long_ucx_cannot_connect() {
    doctor 1 --host node1,node2 -x UCX_TLS=rc_verbs
    has out '^PROBLEM .*UCX_TLS'
}

long_device_is_missing() {
    doctor 1 --host node1,node2 -x BULKHEAD_NET_DEVICE=ib0
    has out '^PROBLEM .*BULKHEAD_NET_DEVICE=ib0'
}

test_launcher_lacks_descriptors() {
    ulimit -n 200
    BULKHEAD_NET_DEVICE=lo doctor 1 --host localhost:64
    has out '^PROBLEM +descriptors .*64 ranks need 288 descriptors'
}

long_descriptors_are_too_few_to_start() {
    on_node2 'ulimit -n 40'
    BULKHEAD_STARTUP_TIMEOUT=5s doctor 1 --host node1,node2
    has out '^PROBLEM .*node2.*ulimit -n'
}

long_descriptors_are_few() {
    on_node2 'ulimit -n 200'
    doctor 0 --host node1:64,node2:64
    has out '^warning +descriptors +node2: .ulimit -n. is 200'
}

long_state_directory_is_unusable() {
    doctor 1 --host node1,node2 -x BULKHEAD_STATE_DIR=/dev/null/x
    has out '^PROBLEM .*state directory /dev/null/x'
}

run_cases

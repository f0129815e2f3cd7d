#!/bin/bash
# `bulkhead run` on several hosts: slots, names and addresses, input, and the end of a job.
# shellcheck disable=SC2016 source=test/cluster/check.sh
source "$(dirname "$0")/check.sh"

need_prterun

test_aliases_users_and_local_ranks() {
    printf 'node1\nroot@node2\n10.77.0.1\nlocalhost\nhead\n' >hosts
    head -c 1000000 /dev/urandom >bytes
    BULKHEAD_NET_DEVICE=lo run 0 --bind-to none --hostfile hosts --stdin 2 --tag-output sh -c \
        'echo $(hostname) $BULKHEAD_LOCAL_RANK/$BULKHEAD_LOCAL_SIZE; cat >copy$BULKHEAD_RANK' <bytes
    lines out 5 '^\[(([01])\] node1 \2/2|2\] node2 0/1|[34]\] head [01]/2)$'
    cmp -s bytes copy2 || fail "the input did not arrive whole"
    lines copy0 0 ''
}

test_spawns_take_free_slots() {
    printf 'node%d max_slots=1\n' 1 2 3 >hosts
    run 6 --bind-to none --hostfile hosts --report-bindings -n 1 "$program" init spawn=3 spawn=2 finalize
    lines out 2 '^spawn (refused|succeeded)$'
    has out refused
    lines err 2 '^bulkhead: rank (0 of job 2 .* node2|1 of job 2 .* node3)\): not bound'
}

long_idle_host_may_be_down() {
    run 6 --host node1,node9,node3 --report-bindings -n 1 "$program" init spawn=1 spawn=1 finalize
    [ "$(grep spawn out | paste -sd ' ')" = 'spawn refused spawn succeeded' ] || fail "wrong spawns"
    has err 'could not spawn: rank 0 did not start on node9'
    has err 'rank 0 of job 3 .* on node3'
}

long_restart_avoids_a_lost_host() {
    start "$bulkhead" run --max-restarts 1 --abort-on-failure --host node1,node2,node3 sh -c \
        'echo run $BULKHEAD_RESTARTS on $(hostname); [ $BULKHEAD_RESTARTS = 1 ] || exec sleep 600'
    await has_lines out 3 '^run 0'
    "$CLUSTER" crash node2
    finish 0
    lines out 3 '^run 1 on node[13]$'
}

test_abort_leaves_no_files() {
    rm -rf /run/cluster/*/prte* # of a host that an earlier case has crashed
    run 5 --bind-to none --host node1:2,node2:2 "$program" init return barrier 0:stop 1:raise=9 \
        2:abort=5 pause
    await is_over
    find /run/cluster/{head,node1,node2} -maxdepth 1 -name 'prte*' >left
    lines left 0 ''
}

# The processes of Bulkhead's own on that host, the placeholder first.
launcher_pids() {
    ip netns pids "$1" | xargs ps -o pid=,comm= --sort pid -p | awk '$2 == "bulkhead" { print $1 }'
}

start_pair() {
    start "$bulkhead" run --bind-to none --host node1,node2 "$program" init ready go finalize 1:exit=4
    await has_lines out 2 ready
}

test_stopped_proxy_goes_on() {
    start_pair
    kill -STOP "$(launcher_pids node2 | tail -n 1)"
    touch go
    finish 4
}

long_frozen_proxy_does_not_hold_the_launcher() {
    start_pair
    # shellcheck disable=SC2046
    kill -STOP $(launcher_pids node2)
    touch go
    finish 137
    lines err 1 '^bulkhead: rank 1 .* was evicted'
    "$CLUSTER" crash node2
}

# Each host has the same address on a bridge of its own, and the launcher's port is open only by IPv6.
test_ipv6_and_a_shared_bridge_address() {
    local host on

    for host in head node1 node2; do
        on=(ip netns exec "$host")
        [ $host != head ] || on=()
        "${on[@]}" ip -batch - <<END || fail "cannot set up $host"
link add docker0 up type bridge
address add 172.17.0.1/16 dev docker0
address add fd00::1${host//[a-z]/}/64 nodad dev $([ $host = head ] && echo switch || echo eth0)
END
    done 2>/dev/null
    printf '#!/bin/sh\nport=${BULKHEAD_LAUNCHER#*/}\nnft "add table ip faults;
        add chain ip faults input { type filter hook input priority 0; };
        add rule ip faults input tcp dport ${port%%%%/*} drop"\nexec "%s" "$@"\n' "$prterun" >closed
    chmod +x closed
    BULKHEAD_PRTERUN=./closed run 0 --host node1,node2 hostname
    lines out 2 '^node[12]$'
    ip link delete docker0
    for host in node1 node2; do
        ip -netns $host link delete docker0
    done
}

run_cases

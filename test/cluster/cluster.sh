#!/bin/bash
# Several hosts on one machine, for tests. Needs root; without it, exits with 77 (skipped).
#
#   cluster.sh run N COMMAND...   makes node1..nodeN and runs COMMAND on the host `head`
#
# Each host is a network namespace with an eth0 on one bridge, which has no route to anywhere else.
# All of it, every process too, vanishes when COMMAND ends. COMMAND finds this script in $CLUSTER:
#
#   $CLUSTER on HOST COMMAND...   runs COMMAND there
#   $CLUSTER crash HOST           kills all its processes
#   $CLUSTER isolate HOST         drops all its traffic
#   $CLUSTER cut FROM TO          drops what FROM sends to TO; cut both ways for a broken link
#   $CLUSTER heal                 undoes isolate and cut
#
# prterun, and so `bulkhead run --host`, reaches the hosts without further options. Give either
# `--bind-to none`, because each host takes all cores for its own.
set -euo pipefail

network=10.77.0

skip() {
    echo "$*"
    exit 77
}

address() {
    if [ "$1" = head ]; then echo $network.254; else echo "$network.${1#node}"; fi
}

enter() {
    local tool

    for tool in ip nft unshare; do
        command -v $tool >/dev/null || skip "test hosts need the command $tool"
    done
    unshare --net --mount --pid --fork --mount-proc true 2>/dev/null ||
        skip "test hosts need root, to make namespaces"
    exec unshare --net --mount --uts --pid --fork --kill-child --mount-proc "$0" build "$@"
}

add_host() {
    local host=$1

    mkdir "/run/cluster/$host"
    echo "$(address "$host") $host" >>/run/cluster/hosts
    ip netns add "$host"
    # A high index lets a test list other devices before it.
    ip -netns "$host" -batch - <<END
link set lo up
link add eth0 index 50 up type veth peer name $host netns 1
address add $(address "$host")/24 dev eth0
END
    ip link set "$host" master switch up
}

build() {
    local count=$1 number

    shift
    mount -t tmpfs cluster /run
    mkdir /run/cluster
    printf '127.0.0.1 localhost\n%s head\n' "$(address head)" >/run/cluster/hosts
    mount --bind /run/cluster/hosts /etc/hosts
    echo head >/proc/sys/kernel/hostname
    # Without an address of its own a bridge takes a port's, and changes it when that is isolated.
    ip -batch - <<END
link set lo up
link add switch up address 02:00:00:00:00:fe type bridge
address add $(address head)/24 dev switch
END
    for ((number = 1; number <= count; number++)); do
        add_host "node$number"
    done

    CLUSTER=$(realpath "$0")
    ln -s "$CLUSTER" /run/cluster/ssh
    export CLUSTER BULKHEAD_NET_DEVICE=eth0 BULKHEAD_WAIT=${BULKHEAD_WAIT:-yield}
    export PRTE_MCA_plm=ssh PRTE_MCA_plm_ssh_agent=/run/cluster/ssh PRTE_MCA_plm_ssh_no_tree_spawn=1
    export PRTE_ALLOW_RUN_AS_ROOT=1 PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1
    mkdir /run/cluster/head
    # Not exec: this shell is the namespace's init, and collects its orphans.
    TMPDIR=/run/cluster/head "$@"
}

on() {
    local host=$1

    shift
    if [ ! -e "/run/netns/$host" ]; then
        echo "$host is not a host of this cluster" >&2
        exit 255
    fi
    # shellcheck disable=SC2016 # for the inner shell
    TMPDIR=/run/cluster/$host exec ip netns exec "$host" unshare --uts \
        sh -c 'echo "$0" >/proc/sys/kernel/hostname && exec "$@"' "$host" "$@"
}

# As with the real one, no setting reaches the other host by itself.
ssh() {
    while [[ $1 == -* ]]; do shift; done
    unset "${!BULKHEAD_@}"
    on "${1#*@}" sh -c "${*:2}"
}

crash() {
    local pids

    # Stopped first, so that none reports the failure of another.
    while mapfile -t pids < <(ip netns pids "$1") && [ ${#pids[@]} -gt 0 ]; do
        kill -STOP "${pids[@]}" 2>/dev/null || true
        kill -KILL "${pids[@]}" 2>/dev/null || true
    done
}

# drop HOST MATCH: the host silently drops the packets that arrive and match.
drop() {
    local enter=(ip netns exec "$1")

    [ "$1" != head ] || enter=()
    "${enter[@]}" nft "add table ip faults;
        add chain ip faults input { type filter hook input priority 0; };
        add rule ip faults input $2 drop"
}

heal() {
    local path

    nft flush ruleset
    for path in /run/netns/*; do
        ip netns exec "${path##*/}" nft flush ruleset
        ip link set "${path##*/}" master switch
    done
}

if [ "${0##*/}" = ssh ]; then
    ssh "$@"
fi
action=${1:-}
[ $# -eq 0 ] || shift
# Whatever changes a host must not run on the real one.
case $action:$$:${CLUSTER:+inside} in
run:*) PATH=$PATH:/usr/sbin:/sbin enter "$@" ;;
build:1:*) build "$@" ;;
on:*:inside | crash:*:inside | heal:*:inside) "$action" "$@" ;;
isolate:*:inside) ip link set "$1" nomaster ;;
cut:*:inside) drop "$2" "ip saddr $(address "$1")" ;;
*)
    sed -n '2,/^set /s/^# \?//p' "$0" >&2
    exit 2
    ;;
esac

#!/bin/bash
# Jobs with failures, in surroundings that are not those of a plain login.
# usage: surroundings.sh BULKHEAD CHAOS SWEEP KIND
set -u
bulkhead=$1 chaos=$2 sweep=$3
export BULKHEAD_FAILURE_TIMEOUT=$((400 * ${TEST_TIME_FACTOR:-1}))ms
unset BULKHEAD_NET_DEVICE

need() {
    "$@" true 2>/dev/null && return
    echo "needs $*"
    exit 77
}

# The first process of a pid namespace ignores its own signals, so that is a shell.
first=(bash -c '"$@"; exit' first)

case $4 in
containers)
    # All ranks have the same process id, which in each names that rank itself.
    container=(unshare --user --map-current-user --pid --fork --kill-child --mount-proc --ipc --uts)
    need "${container[@]}"
    BULKHEAD_SINGLE_COPY=always exec "$bulkhead" run -n 7 "${container[@]}" "${first[@]}" \
        "$chaos" freezes 1 3
    ;;
foreign-proc)
    # /proc shows the numbers of the outer namespace.
    container=(unshare --user --map-current-user --pid --fork --kill-child)
    need "${container[@]}"
    exec "${container[@]}" "${first[@]}" "$bulkhead" run -n 3 "$chaos" freezes 1 2
    ;;
late-ranks)
    # The launcher reports a death before the others have connected to it.
    command -v "${BULKHEAD_PRTERUN:-prterun}" >/dev/null || need prterun
    # shellcheck disable=SC2016 # for the inner shell
    TEST_SYSCALL_FAULT=init:0:9:1 exec "$(dirname "$0")/../cluster/cluster.sh" run 2 \
        "$bulkhead" run --bind-to none --host node1:2,node2:4 \
        sh -c '[ "$PMIX_RANK" = 0 ] || sleep "0.$((PMIX_RANK + 2))"; exec "$0"' "$sweep"
    ;;
esac
exit 2

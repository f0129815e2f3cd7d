#!/bin/bash
# partition.sh SIDES FAULT, on test hosts: checks which ranks go on after the fault. Under
# prterun alone, because `bulkhead run` would kill the evicted before they can end themselves.
set -euo pipefail

program=$(realpath "$1") fault=$2 prterun=${BULKHEAD_PRTERUN:-prterun}
command -v "$prterun" >/dev/null || { echo "needs prterun"; exit 77; }
export BULKHEAD_FAILURE_TIMEOUT=600ms
cd "$TMPDIR"
: >job.log
tail -f -s 0.02 job.log & # so that a hang shows it too; ends with the hosts
trap 'sleep 0.05' EXIT

# start HOSTS RANKS SURVIVORS FROZEN
start() {
    "$prterun" --runtime-options recoverable,notifyerrors \
        --prtemca state_base_error_non_zero_exit 0 \
        -x 'BULKHEAD_*' -x LD_LIBRARY_PATH --bind-to none --host "$1" -n "$2" \
        "$program" "$3" "$4" >>job.log 2>&1 &
    job=$!
    until [ "$(grep -c 'is ready' job.log)" = "$2" ]; do
        kill -0 $job
        sleep 0.02
    done
}

# drop FROM TO, reject FROM TO: what becomes of the packets.
drop() {
    "$CLUSTER" cut "$1" "$2"
}

reject() {
    "$CLUSTER" on "$2" nft "add table ip faults;
        add chain ip faults input { type filter hook input priority 0; };
        add rule ip faults input ip saddr $1 ip protocol tcp reject"
}

# All at one instant, as when a cable is pulled: the ranks are stopped meanwhile.
cut() {
    local pids

    mapfile -t pids < <(sed -n 's/.*is ready as pid //p' job.log)
    kill -STOP "${pids[@]}"
    while [ $# -gt 0 ]; do
        "${filter:-drop}" "$1" "$2"
        shift 2
    done
    kill -CONT "${pids[@]}"
}

# expect MESSAGE COUNT RANK:MEMBERS...
expect() {
    wait $job
    [ "$(grep -c "stops: $1" job.log)" = "$2" ]
    shift 2
    [ "$(sed -n 's/^rank \(.\) goes on with /\1:/p' job.log | sort | xargs)" = "$*" ]
}

minority='it is cut off from the majority'
case $fault in
partition) # Rank 0 is on the smaller side.
    start node1:2,node2:2,node3:2 6 4 -1
    cut node1 node2 node2 node1 node1 node3 node3 node1
    expect "$minority" 2 {2..5}:0x3c
    ;;
one-way) # A tie. Rank 0's side can talk, and hears nothing.
    start node1:2,node2:1,node3:1 4 2 -1
    cut node2 node1 node3 node1
    expect '' 2 {0..1}:0x03
    ;;
broken-link) # node3 still reaches both.
    start node1:2,node2:2,node3:2 6 4 -1
    cut node1 node2 node2 node1
    expect 'its node cannot reach another node' 2 {0,1,4,5}:0x33
    ;;
unmonitored-link) # Ranks 0 and 2 are no neighbors.
    start node1:1,node2:1,node3:1,node4:1 4 3 -1
    cut node1 node3 node3 node1
    expect 'its node cannot reach another node' 1 {0,1,3}:0x0b
    ;;
rejected) # Rank 0 opens a bypass link to rank 2, and a firewall rejects it.
    start node1:1,node2:1,node3:1,node4:1 4 3 -1
    filter=reject cut node1 node2 node2 node1 node1 node3 node3 node1 node1 node4 node4 node1
    expect "$minority" 1 {1..3}:0x0e
    ;;
continue)
    BULKHEAD_PARTITION='continue' start node1:2,node2:2,node3:2 6 4 -1
    cut node1 node2 node2 node1 node1 node3 node3 node1
    expect '' 0 {0..1}:0x03 {2..5}:0x3c
    [ "$(grep -c 'was evicted' job.log)" = 6 ]
    ;;
frozen-alone) # Nobody can kill it, so it has to end itself when it wakes.
    start node1:1,node2:1,node3:1 3 2 1
    until grep -q 'goes on' job.log; do sleep 0.02; done
    kill -CONT "$(sed -n 's/^rank 1 is ready as pid //p' job.log)"
    expect 'the other ranks have evicted it' 1 {0,2}:0x05
    ;;
*) exit 2 ;;
esac

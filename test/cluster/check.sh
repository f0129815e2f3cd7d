# shellcheck shell=bash disable=SC2034
# For test scripts that run under `cluster.sh run 3`: the launcher's checks, and the heat example as
# the job that must survive.
# shellcheck source=test/job/launcher/check.sh
source "$(dirname "$0")/../job/launcher/check.sh"

prterun=${BULKHEAD_PRTERUN:-prterun}
export BULKHEAD_FAILURE_TIMEOUT=$((500 * ${TEST_TIME_FACTOR:-1}))ms

# Long enough that a fault after the first progress line falls well inside it.
heat=("$program" --size 96 --steps 1500 --interval 100)

need_prterun() {
    command -v "$prterun" >/dev/null || skip "needs prterun, in PATH or BULKHEAD_PRTERUN"
}

before_case() {
    "$CLUSTER" heal
}

# survived COUNT: the heat example has finished on that many ranks, with the failure-free result.
survived() {
    has out "^step +1500 of 1500 on $1 ranks"
    "$bulkhead" run -n 1 -x BULKHEAD_NET_DEVICE=lo "${heat[@]}" | grep '^checksum' >expected
    has expected '^checksum [0-9a-f]{16}$'
    has out "^$(cat expected)$"
}

# No process of the job is left on any host.
is_over() {
    # shellcheck disable=SC2009 # pgrep refuses so long a pattern
    ! ps -eo state=,comm= | grep -qE '^[^Z] (heat|launcher-app|bulkhead|bh-reaper|prterun|prted)$'
}

# The process id of a rank on that host.
rank_on() {
    ip netns pids "$1" | xargs ps -o pid=,comm= -p | awk '$2 == "heat" { print $1; exit }'
}

break_link() {
    "$CLUSTER" cut "$1" "$2"
    "$CLUSTER" cut "$2" "$1"
}

# For the rest, a script sets `launch` to a command that maps six ranks round-robin to the three hosts, so
# that a checkpoint and its replica are never on the same one.
declare -a launch

start_heat() {
    start "${launch[@]}" "${heat[@]}"
    await has_lines out 1 '^step '
}

# await_result COUNT: that many ranks finish the job, whatever the launcher does about the others.
await_result() {
    await has_lines out 1 '^checksum'
    survived "$1"
}

freeze_rank() {
    start_heat
    kill -STOP "$(rank_on node2)"
    await_result 5
}

isolate_node() {
    start_heat
    "$CLUSTER" isolate node2
    await_result 4
}

partition_network() {
    start_heat
    break_link node3 node1
    break_link node3 node2
    await_result 4
}

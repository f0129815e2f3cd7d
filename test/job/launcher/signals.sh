#!/bin/bash
# Signals to the launcher, and that nothing outlives it.
# shellcheck disable=SC2016 source=test/job/launcher/check.sh
source "$(dirname "$0")/check.sh"

# Each rank has a child, and under `setsid` one that has left its process group.
start_with_children() {
    start "$bulkhead" run -n 2 sh -c "${1:-} sleep 600 & echo child ready as \$!; exec \"\$@\"" - \
        "$program" init ready pause
    await has_lines out 4 'ready as'
    mapfile -t pids < <(ready_pids)
}

test_interrupt() {
    set -m
    start_with_children setsid
    kill -INT "$job"
    # The shell has the children ignore SIGINT, and a second signal cuts their time short.
    await has_lines err 1 'ending the job on SIGINT'
    kill -TERM "$job"
    finish 143
    in_state X "${pids[@]}" || fail "a process is left"
    lines err 1 ''
}

test_terminate() {
    start_with_children
    kill -TERM "$job"
    finish 143
    in_state X "${pids[@]}" || fail "a process is left"
    lines err 1 'ending the job on SIGTERM'
    lines err 0 'was killed|exited'
}

test_kill_leaves_nothing() {
    mkdir tmp
    TMPDIR=$PWD/tmp start_with_children
    # Memory or files with names would stay behind.
    for pid in "$job" "${pids[@]}"; do
        grep -E ' /dev/shm/|/SYSV' "/proc/$pid/maps" && fail "shared memory has a name"
    done
    kill -KILL "$job"
    finish 137
    await in_state XZ "${pids[@]}"
    rmdir tmp || fail "a temporary file is left"
}

test_children_may_finish_but_not_stay() {
    run 0 -n 1 sh -c '(sleep 0.1; echo late) & setsid sleep 600 & echo ready as $!'
    has out late
    in_state X "$(ready_pids)" || fail "a process is left"
}

test_ranks_may_catch_signals() {
    start "$bulkhead" run -n 2 bash -c 'trap "echo poked" USR1; trap "echo saved; exit" TERM
        mkfifo $$; echo ready; while :; do read -r -t 0.01 <>$$; done'
    await has_lines out 2 ready
    kill -USR1 "$job"
    await has_lines out 2 poked
    kill -TERM "$job"
    finish 143
    lines out 2 saved
}

# Of each thread but the first, /proc must show SIGHUP, SIGINT and SIGTERM blocked.
test_helper_threads_take_no_signals() {
    local pid task mask

    BULKHEAD_TRANSPORT=ucx start "$bulkhead" run -n 2 "$program" init barrier 0:ready go finalize
    await has_lines out 1 ready
    pid=$(ready_pids)
    for task in "/proc/$pid/task/"*; do
        mask=$(sed -n 's/^SigBlk:\t//p' "$task/status")
        (((0x$mask & 0x4003) == (${task##*/} == pid ? 0 : 0x4003))) ||
            fail "$(cat "$task/comm") blocks $mask"
    done
    touch go
    finish 0
}

test_interrupt_ends_a_wait_in_init() {
    set -m
    start "$bulkhead" run -n 2 sh -c '[ "$PMIX_RANK" = 1 ] || echo ready as $$; exec "$@"' - \
        "$program" 0:init go
    await has_lines out 1 ready
    await sh -c "grep -qs bh-liveness /proc/$(ready_pids)/task/*/comm"
    kill -INT "$(ready_pids)"
    await in_state XZ "$(ready_pids)"
    touch go
    finish 130
}

test_suspend() {
    set -m
    start "$bulkhead" run -n 3 --failure-timeout 300ms "$program" init ready go barrier finalize
    set +m
    await has_lines out 3 ready
    mapfile -t pids < <(ready_pids)
    kill -TSTP "$job"
    await in_state T "$job" "${pids[@]}"
    sleep 0.8 # beyond the time after which a rank that stopped alone would be evicted
    touch go
    kill -CONT "$job"
    await in_state XZ "$job"
    finish 0
    lines err 0 'evicted|killed'
}

test_survivors_may_be_suspended_without_the_launcher() {
    start "$bulkhead" run -n 3 --failure-timeout 200ms "$program" init return 2:raise=9 await=2 \
        ready go shrink finalize
    await has_lines out 2 ready
    await sh -c '"$0" report | grep -q ending' "$bulkhead"
    mapfile -t pids < <(ready_pids)
    kill -STOP "${pids[@]}"
    sleep 0.7 # beyond the time after which a rank that stopped alone would be evicted
    touch go
    kill -CONT "${pids[@]}"
    finish 0
    lines out 2 'is one of 2'
}

run_cases

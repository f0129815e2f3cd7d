#!/bin/bash
# `bulkhead run --detach` and `bulkhead wait`.
# shellcheck disable=SC2016 source=test/job/launcher/check.sh
source "$(dirname "$0")/check.sh"

# gives STATUS ARGUMENT...: with the launcher, and without it from the step `go` on.
gives() {
    detach "${@:2}"
    touch go
    check "$1" "$bulkhead" wait "$id"
    rm go
    detach "${@:2}"
    await are_ready 3
    kill -KILL "$launcher"
    touch go
    check "$1" "$bulkhead" wait "$id"
    rm go
}

test_status_needs_no_launcher() {
    gives 0 -n 3 "$program" init ready go barrier finalize
    gives 5 -n 3 "$program" init ready go finalize 2:exit=5
    gives 42 -n 3 "$program" init ready go 1:abort=42 pause
    gives 143 -n 3 "$program" init ready go 1:raise=15 0:await=1 pause
    gives 143 -n 3 --fail-on-failure "$program" init return ready go 1:raise=15 shrink finalize
    gives 0 -n 3 "$program" init return ready go 1:raise=15 shrink finalize
    has "bulkhead-$id/1.2.out" '^rank 2 is one of 2$'
    check 0 env -C / "$bulkhead" wait "$PWD/bulkhead-$id"
}

test_command_returns_while_the_job_runs() {
    detach -n 2 --output-directory kept "$program" init ready pause
    await has_lines kept/1/rank.1/stdout 1 ready
    check 0 "$bulkhead" status "$id"
    start "$bulkhead" wait "$id"
    kill -TERM "$launcher"
    finish 143
    has "bulkhead-$id/launcher.log" 'ending the job on SIGTERM'
}

test_spawn_needs_the_launcher() {
    detach -n 1 "$program" init spawn=1 ready go spawn=1 finalize
    await are_ready 2
    kill -KILL "$launcher"
    await in_state XZ "$launcher"
    touch go
    check 6 "$bulkhead" wait "$id"
    lines "bulkhead-$id/1.0.out" 1 'spawn succeeded'
    lines "bulkhead-$id/1.0.out" 1 'spawn refused'
}

test_restarts_share_the_directory() {
    detach -n 1 --max-restarts 2 sh -c 'echo "run $BULKHEAD_RESTARTS"; exit $((1 - BULKHEAD_RESTARTS))'
    check 0 "$bulkhead" wait "$id"
    lines "bulkhead-$id/1.0.out" 2 '^run [01]$'
}

test_errors_reach_the_command() {
    run 127 --detach -n 2 ./absent
    has err 'cannot run ./absent'
    lines out 0 ''
    run 2 --detach --tag-output true
    has err 'no tag'
    check 1 sh -c 'cd /proc && exec "$0" run --detach -n 1 true' "$bulkhead"
    has err 'cannot make bulkhead-'
    check 125 "$bulkhead" wait 0badc0de
    has err '0badc0de is no detached job here'
}

run_cases

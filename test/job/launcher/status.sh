#!/bin/bash
# The exit status, and one line for each failure.
# shellcheck disable=SC2016 source=test/job/launcher/check.sh
source "$(dirname "$0")/check.sh"

# run_steps STATUS [OPTION...] -- STEP...: with three ranks.
run_steps() {
    local status=$1 options=()

    for ((; $# > 1; )); do
        shift
        [ "$1" != -- ] || break
        options+=("$1")
    done
    run "$status" -n 3 "${options[@]}" "$program" "${@:2}"
}

test_applications_without_mpi() {
    run_steps 0 -- exit=0
    lines err 0 ''
    run_steps 3 -- 1:exit=3
    lines err 1 '^bulkhead: rank 1 \(pid [0-9]+ on .*\) exited with status 3$'
}

test_finalized() {
    run_steps 0 -- init finalize
    lines err 0 ''
    run_steps 5 -- init finalize 2:exit=5
    lines err 0 ''
    run_steps 143 -- init finalize 2:raise=15
    lines err 1 'rank 2 .* was killed by SIGTERM after MPI_Finalize$'
}

test_abort() {
    run_steps 42 -- init 1:abort=42 pause
    lines err 1 '^bulkhead: '
    lines err 1 'rank 1 .* aborted the job with code 42'
    run_steps 0 -- init 1:abort=0 pause
    run_steps 1 -- init 1:abort=256 pause
    run_steps 7 -- init return 2:raise=9 await=2 0:abort=7 pause
}

test_handled_failure() {
    run_steps 0 -- init return 1:raise=9 await=1 finalize
    lines out 2 'saw rank 1 die'
    lines err 1 ''
    lines err 1 '^bulkhead: rank 1 \(pid [0-9]+ on .*\) was killed by SIGKILL'
    run_steps 137 --fail-on-failure -- init return 1:raise=9 await=1 finalize
    run_steps 0 --fail-on-failure -- init finalize
    run_steps 137 --fail-on-death -- init return 1:raise=9 await=1 finalize
    run_steps 4 -- init return 1:raise=9 await=1 finalize 0:exit=4
    run_steps 0 --initial-errhandler mpi_errors_return -- init 0:exit=3 shrink finalize
    lines err 1 'rank 0 .* exited with status 3 without MPI_Finalize'
}

test_unhandled_failure() {
    run_steps 143 -- init return barrier 1:raise=15 finalize
    run_steps 1 -- init return barrier 1:exit=0 finalize
    lines err 1 'rank 1 .* exited with status 0 without MPI_Finalize'
    run_steps 137 -- init return 1:raise=9 await=1 raise=9
    lines err 3 'was killed by SIGKILL'
}

test_fatal_handler() {
    run_steps 143 -- init 1:raise=15 0:await=1 pause
    lines err 1 'was killed by'
    has err 'rank 1 .* was killed by SIGTERM'
    has err MPI_ERRORS_RETURN
}

test_fatal_handler_with_nobody_waiting() {
    run_steps 137 -- init barrier 2:raise=9 pause
    has err 'rank 2 .* was killed by SIGKILL'
    has err MPI_ERRORS_RETURN
}

test_failure_before_init() {
    run_steps 0 -- 1:exit=0 init return shrink finalize
    lines out 2 'is one of 2'
    lines err 1 'rank 1 .* exited with status 0 before MPI_Init'
    run_steps 137 -- 0:raise=9 init barrier finalize
}

# has_unread_request PORT: a TCP connection to that port holds data that the server has not read.
has_unread_request() {
    grep -qE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") \S+ 01 \S+:0*[1-9A-F]" /proc/net/tcp
}

# The launcher is stopped while rank 0 connects and is killed, so the PMIx server's reply fails.
test_failure_while_connecting_to_pmix() {
    local port

    # Freed memory is overwritten, also blocks that glibc would cache, so a use after free crashes.
    GLIBC_TUNABLES=glibc.malloc.tcache_count=0 MALLOC_PERTURB_=165 \
        start "$bulkhead" run -n 3 sh -c 'mkdir "$PMIX_RANK" && cd "$PMIX_RANK"
        [ "$PMIX_RANK" != 0 ] || echo "ready as $$"
        echo "port ${PMIX_SERVER_URI4##*:}"; exec "$@"' - \
        "$program" go init return shrink finalize
    await has_lines out 1 ready
    await has_lines out 3 '^port '
    port=$(sed -n 's/^port //p' out | head -n 1)
    kill -STOP "$job"
    await sh -c '! grep -hE "^State:\s[^T]" /proc/"$0"/task/*/status >/dev/null' "$job"
    touch 0/go
    await has_unread_request "$port"
    kill -KILL "$(ready_pids)"
    await in_state Z "$(ready_pids)"
    kill -CONT "$job"
    await has_lines err 1 'rank 0 .* was killed by SIGKILL'
    touch 1/go 2/go
    finish 0
    lines out 2 'is one of 2'
}

test_wrapper() {
    run 0 -n 3 sh -c '"$@"; true' - "$program" init return 1:raise=9 await=1 finalize
    lines err 1 'rank 1 .* without MPI_Finalize'
}

test_kill() {
    run_steps 0 --kill 1@0,2@50ms -- 1:pause init return 2:pause await=1 await=2 finalize
    lines err 2 'rank [12] .* was killed by SIGKILL'
    run_steps 0 --kill 1@1h -- init finalize
}

test_freeze() {
    run_steps 0 --freeze 1@0.2 --failure-timeout 300ms -- init return 1:pause await=1 finalize
    lines err 1 '^bulkhead: rank 1 .* was (evicted|killed)'
}

test_frozen_outside_mpi() {
    run 0 -n 2 --failure-timeout 100ms "$program" 1:stop init return shrink finalize
    lines err 1 'rank 1 .* was evicted: it stayed stopped'
    run 137 -n 2 --failure-timeout 300ms "$program" init finalize 1:stop
}

test_last_ranks_frozen() {
    run 137 -n 2 --failure-timeout 100ms "$program" init return 1:raise=9 await=1 stop
    lines err 1 'rank 0 .* was evicted: it stayed stopped'

    # Two are stopped when the third, which could have evicted them, fails.
    start "$bulkhead" run -n 3 --failure-timeout 300ms "$program" init return barrier \
        0:ready 0:stop 1:ready 1:stop go raise=9
    await has_lines out 2 ready
    mapfile -t pids < <(ready_pids)
    await in_state TXZ "${pids[@]}"
    touch go
    await in_state XZ "$job"
    finish 137
    lines err 2 'rank [01] .* was evicted'
}

test_timeout() {
    run_steps 124 --timeout 0.2 -- init pause
    lines err 1 'ending the job: .*timeout of 0.2 s'
    lines err 0 'was killed|exited'
    start "$bulkhead" run -n 1 "$program" init ready pause
    await has_lines out 1 ready
    await sh -c '"$0" report 2>&1 | grep -q "started with 1 rank"' "$bulkhead"
    kill -TERM "$job"
    finish 143
    check 0 "$bulkhead" report
    has out 'status 143: the launcher got SIGTERM'
}

test_programs_that_a_rank_runs_are_jobs_of_their_own() {
    local steps='init shrink finalize'

    COMMAND="'$program' $steps; '$bulkhead' run -n 3 '$program' $steps; ! '$program' init abort=5" \
        run 0 -n 2 "$program" init 0:system barrier finalize
    lines out 1 'is one of 1$'
    lines out 3 'is one of 3$'
    has out 'the command gave 0'
}

run_cases

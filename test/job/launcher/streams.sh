#!/bin/bash
# Standard input, output and error.
# shellcheck disable=SC2016 source=test/job/launcher/check.sh
source "$(dirname "$0")/check.sh"

test_input_goes_to_rank_0() {
    seq 50000 >numbers
    run 0 -n 3 --tag-output wc -l <numbers
    lines out 3 '^(\[0\] 50000|\[[12]\] 0)$'
    run 0 -n 2 cat <&-
}

test_lines_stay_whole() {
    run 0 -n 4 sh -c 'printf a; sleep 0.3; echo b; printf unfinished; echo c >&2'
    lines out 4 '^ab$'
    lines out 4 '^unfinished$'
    lines err 4 '^c$'
    run 0 -n 4 --tag-output sh -c 'seq -s " " 40000; seq 20000'
    sed 's/^\[[0-3]\] //' out | sort | uniq -c >counted
    lines counted 20001 ''
    lines counted 20001 '^ *4 '
}

test_bytes_pass_unchanged() {
    { head -c 5000000 /dev/zero && head -c 1000000 /dev/urandom; } >bytes
    run 0 -n 1 cat bytes
    cmp -s bytes out || fail "the output differs from the input"
}

test_output_precedes_the_failure_line() {
    "$bulkhead" run -n 1 "$program" init ready raise=9 >out 2>&1
    head -n 1 out >first
    has first 'rank 0 is ready'
    lines out 1 'killed by SIGKILL'
}

test_terminal() {
    cat >ask <<'END'
[ -t 1 ] && [ "$PMIX_RANK" = 0 ] || exit 0
printf 'name? '
read -r name
echo "hello $name"
END
    : >out
    # shellcheck disable=SC2094 # the answer waits for the question
    { await has_lines out 1 'name\? ' && echo you; } |
        script -qec "'$bulkhead' run -n 2 sh ask" /dev/null >>out
    lines out 1 '^hello you'
}

test_reader_that_leaves() {
    "$bulkhead" run -n 2 yes 2>err | head -n 1 >out
    [ "${PIPESTATUS[0]}" = 141 ] || fail "the status is not that of SIGPIPE"
    lines err 0 ''
}

test_reader_that_stalls() {
    mkfifo stalled
    exec 3<>stalled
    : >out
    "$bulkhead" run -n 2 --timeout 0.3 sh -c "echo ready as \$\$ >>out; exec yes" >stalled 2>err 3>&- &
    job=$!
    await has_lines out 2 ready
    # shellcheck disable=SC2046
    await in_state X $(ready_pids)
    [ "$(awk '$1 == "VmHWM:" { print $2 }' "/proc/$job/status")" -lt 60000 ] || fail "output piled up"
    exec 3>&-
    finish 124
}

# Several times, since the write fails just before or just after the job's end.
test_full_disk() {
    for _ in {1..20}; do
        "$bulkhead" run -n 2 echo lost >/dev/full 2>err && fail "lost output looks like success"
        lines err 1 "cannot write the job's output.*No space"
    done
}

test_filter_outlives_the_job() {
    : >counted
    ("$bulkhead" run -n 2 echo word > >(wc -l >counted))
    await has_lines counted 1 '^2$'
}

run_cases

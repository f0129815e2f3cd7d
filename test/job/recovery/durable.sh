#!/bin/bash
# Checkpoints that outlive their job, with the heat example as it is.
# usage: durable.sh BULKHEAD HEAT
# shellcheck source=test/job/launcher/check.sh
source "$(dirname "$0")/../launcher/check.sh"

export BULKHEAD_CHECKPOINT_DIR=saved/here BULKHEAD_CHECKPOINT_INTERVAL=0
heat=("$program" --size 40 --interval 10)
endless=("${heat[@]}" --steps 2000000000)

# resumes RANKS STEPS: the job ends with the checksum of one without checkpoints.
resumes() {
    run 0 -n "$1" "${heat[@]}" --steps "$2"
    has out "^$(env -u BULKHEAD_CHECKPOINT_DIR "$bulkhead" run -n 1 "${heat[@]}" --steps "$2" | tail -n 1)$"
}

# Leaves checkpoints 1 and 2, of steps 10 and 20.
save_twice() {
    run 0 -n 3 "${heat[@]}" --steps 10
    run 0 -n 3 "${heat[@]}" --steps 20
}

saved_step() {
    "$bulkhead" checkpoint extract --id 0 "$@" | od -An -i | tr -d ' '
}

test_resumes_on_other_ranks_and_keeps_two() {
    save_twice
    resumes 2 30
    has err "resuming from $PWD/saved/here/checkpoint-000002, saved by 3 ranks"
    has err 'that run had the arguments .*--steps 20., and this one has .*--steps 30'
    lines out 1 '^step '
    [ "$(echo saved/here/*)" = "$(echo saved/here/{checkpoint-00000{2,3},lock})" ] || fail "$(ls saved/here)"
    check 0 "$bulkhead" checkpoint list
    has out 'checkpoint-000003 .* 2 ranks  12808 bytes  heat --size 40'
    check 0 "$bulkhead" checkpoint list saved/here/checkpoint-000003
    has out '^ +1 +1 +6400  6400$'
    [ "$(saved_step) $(saved_step saved/here/checkpoint-000002)" = '30 20' ] || fail "wrong steps"
    check 0 "$bulkhead" checkpoint extract --id 1
    cat <(tail -c +5 saved/here/checkpoint-000003/rank-0) <(tail -c +5 saved/here/checkpoint-000003/rank-1) |
        cmp - out || fail "the array differs"
    check 1 "$bulkhead" checkpoint extract --id 5
    check 2 "$bulkhead" checkpoint extract
    check 2 "$bulkhead" checkpoint verify nowhere
}

test_damage_is_named_and_passed_over() {
    local newest=saved/here/checkpoint-000002 problem

    save_twice
    cp -r saved whole
    for problem in 'rank-1 is missing' 'rank-2 is cut short' 'rank-0 fails its checksum' \
        'manifest fails its checksum'; do
        case $problem in
        *missing) rm "$newest/${problem%% *}" ;;
        *short) truncate -s -1 "$newest/${problem%% *}" ;;
        *) printf '~' | dd of="$newest/${problem%% *}" seek=99 bs=1 conv=notrunc status=none ;;
        esac
        check 1 "$bulkhead" checkpoint verify
        has err "$newest/$problem"
        has out 'checkpoint-000001 is whole'
        resumes 2 20
        has err "passing over .*$newest/$problem"
        has err 'resuming from .*checkpoint-000001'
        [ -d $newest.damaged ] || fail "the damaged one is gone"
        rm -r saved && cp -r whole saved
    done
    mv $newest $newest.damaged
    [ "$(saved_step)" = 10 ] || fail "extract took a checkpoint that was set aside"
}

test_another_program_is_refused() {
    run 0 -n 1 -x BULKHEAD_CHECKPOINT_NAME=cold "${heat[@]}" --steps 10
    run 1 -n 2 "${heat[@]}" --steps 10
    has err 'holds checkpoints of the program .cold., and this is .heat.'
    check 0 "$bulkhead" checkpoint verify
}

test_second_job_is_refused_and_sigterm_saves() {
    local last

    start "$bulkhead" run -n 3 --grace 60s -x BULKHEAD_CHECKPOINT_INTERVAL=1h "${heat[@]}" \
        --steps 2000000000 --interval 100
    await has_lines out 2 '^step '
    "$bulkhead" run -n 1 "${heat[@]}" 2>second && fail "the second job ran"
    has second 'another running job keeps its checkpoints in'
    last=$(awk '/^step/ { step = $2 } END { print step }' out)
    kill -TERM $job
    finish 143
    has err 'stopping after a checkpoint'
    [ "$(saved_step)" -gt "$last" ] || fail "step $(saved_step) is on disk, and $last was done"
}

test_stops_before_the_allocation_ends() {
    SLURM_JOB_END_TIME=$(($(date +%s) + 30)) run 143 --max-restarts 1 -n 2 "${endless[@]}"
    [ "$(saved_step)" = 10 ] || fail "step $(saved_step) is on disk"
    BULKHEAD_END_TIME=1 run 143 --max-restarts 1 -n 1 "${endless[@]}"
    [ "$(saved_step)" = 20 ] || fail "step $(saved_step) is on disk"
    run 138 --max-restarts 1 -n 1 sh -c 'exit 138'
    has err 'so there is no restart'
    run 143 --max-restarts 1 -n 1 sh -c 'exit 143'
    has err 'restart 1 of'
}

# Runs in a mount namespace of its own.
fill_disk() {
    mount -t tmpfs -o size=256k none saved || exit
    save_twice
    cat /dev/zero >saved/ballast 2>/dev/null
    resumes 3 200
    has err 'warning: this checkpoint is only in memory.*No space left on device'
    [ "$(grep -c 'only in memory' err)" -le 3 ] || fail "a warning is repeated"
    check 0 "$bulkhead" checkpoint verify
    [ "$(echo saved/here/*)" = "$(echo saved/here/{checkpoint-00000{1,2},lock})" ] || fail "$(ls saved/here)"
}

test_full_disk() {
    mkdir saved
    unshare --mount true 2>/dev/null || { echo "a full disk needs root"; return; }
    unshare --mount bash -c "$(declare -p bulkhead heat case; declare -f); fill_disk"
}

test_first_format_opens() {
    mkdir saved && cp -r "$sources/test/compat/checkpoints/format-1" saved/here
    resumes 2 50
    has err 'resuming from .*checkpoint-000002, saved by 3 ranks'
    lines out 3 '^step '
}

run_cases

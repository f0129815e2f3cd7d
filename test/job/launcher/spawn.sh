#!/bin/bash
# The PMIx server's spawn.
# shellcheck source=test/job/launcher/check.sh
source "$(dirname "$0")/check.sh"

test_replacement_takes_the_free_core() {
    run 0 -n 2 --bind-to core --tag-output "$program" "$program"
    has out '^\[0\] spawn succeeded'
    has out "^\[2,0\] child of rank 0, told hello, on CPU [0-9]+$"
    # Hardware threads of one core have different numbers, so compare only without them.
    "$bulkhead" info | awk '/^  cores/ { cores = $2 } /^  hardware/ { exit cores != $3 }' || return 0
    has out "child .* on CPU $(sed -n 's/.*failing on CPU //p' out)$"
}

test_missing_program() {
    run 0 -n 1 "$program" ./absent
    has out 'spawn failed'
}

test_failure_of_a_spawned_rank() {
    run 3 -n 1 "$program" sh -c 'exit 3'
    lines err 1 'rank 0 of job 2 .* exited with status 3'
}

run_cases

#!/bin/bash
# The command line: every option, and one clear line for each usage error.
# shellcheck source=test/job/launcher/check.sh
source "$(dirname "$0")/check.sh"

# refused STATUS PATTERN ARGUMENT...
refused() {
    run "$1" "${@:3}"
    lines err 1 ''
    lines err 1 "^bulkhead: .*$2"
    lines out 0 ''
}

test_commands() {
    check 0 "$bulkhead" --version
    lines out 1 '^bulkhead [0-9]+\.[0-9]+\.[0-9]+$'
    check 0 "$bulkhead" --help
    has out '^  run '
    check 0 "$bulkhead" help run
    has out '--kill RANK@SECONDS'
    check 2 "$bulkhead"
    check 2 "$bulkhead" walk
    has err 'walk. is not a command'
    for name in proxy keeper; do
        check 2 "$bulkhead" $name
        has err "bulkhead $name. is started by .bulkhead run --host"
        check 0 "$bulkhead" help $name
        has out '^Usage: bulkhead proxy '
    done
}

test_both_spellings_are_documented_and_completed() {
    # shellcheck disable=SC2016 # for the inner shell
    check 0 bash -c '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=2; _bulkhead; echo "${COMPREPLY[@]}"' \
        "$sources/cli/manual/bulkhead.bash" "$bulkhead" run --fail-on
    lines out 1 '^--fail-on-failure --fail-on-death$'
    sed 's/\\-/-/g' "$sources/cli/manual/bulkhead.1" >manual
    for name in --fail-on-failure --fail-on-death 'bulkhead proxy' 'bulkhead keeper'; do
        has manual "$name"
    done
}

test_info() {
    check 0 env BULKHEAD_WAIT=sleep "$bulkhead" info
    has out '^  UCX +[0-9]'
    has out '^  cores +[1-9]'
    has out 'BULKHEAD_FAILURE_TIMEOUT .default: 10s'
    has out 'BULKHEAD_WAIT=sleep .default: auto'
    check 2 env BULKHEAD_WAIT=later "$bulkhead" info
    has err 'BULKHEAD_WAIT=later is not valid'
}

test_bad_options() {
    refused 2 'no program to run'
    refused 2 'no program to run' -n 1 true :
    refused 2 '-n needs a value' -n
    for count in 0 -1 two 2x '' 99999999999999999999; do
        refused 2 'is not a number of ranks' -n "$count" true
    done
    refused 126 'the limit is 65535' -n 70000 true
    refused 2 '--fast is not an option' --fast true
    refused 2 '--hostfle is not an option; the nearest is --hostfile,' --hostfle hosts true
    refused 2 '--mca needs a value: --mca NAME VALUE' --mca btl
    refused 2 'takes no value' --tag-output=yes true
    refused 2 'choose one of: auto, none' --bind-to cores true
    refused 2 'choose one of: slot, node' --map-by rack true
    refused 2 'is not a duration' --timeout soon true
    refused 2 'is not a duration' --failure-timeout fast true
    refused 2 'mpi_errors_return' --initial-errhandler ignore true
    refused 2 'names no variable' -x =1 true
    for injection in 1 @1 1@ 1@off x@1 '1@1,'; do
        refused 2 'is not RANK@SECONDS' -n 2 --kill "$injection" true
    done
    refused 2 'names rank 2.*from 0 to 1' -n 2 --freeze 2@1 true
    refused 2 'BULKHEAD_TRANSPORT=pigeon is not valid' -x BULKHEAD_TRANSPORT=pigeon true
    refused 2 'NET_DEVICE=pigeon is not a working' -n 2 -x BULKHEAD_NET_DEVICE=pigeon "$program" init
    refused 2 'state directory /dev/null/x' -n 2 -x BULKHEAD_STATE_DIR=/dev/null/x "$program" init
    refused 2 'cannot read absent' --hostfile absent true
    refused 2 '\\x1b\[2J is not an option' $'--\e[2J' true
    refused 127 'other hosts need prterun' -x BULKHEAD_PRTERUN= -x PATH=/nowhere --host 192.0.2.1 true
}

test_bad_programs() {
    echo '#!/no/interpreter' >script
    refused 127 'cannot run absent: not found' -n 3 absent
    refused 127 'cannot run ./absent: no such file' -n 1 echo early : -n 1 ./absent
    refused 126 'is a directory' -n 3 /tmp
    refused 126 'chmod' -n 3 ./script
    chmod +x script
    refused 127 'interpreter is missing' -n 3 ./script
    refused 126 'cannot start ranks in absent' -wdir absent true
    refused 127 'cannot run ./script: not found in /usr,' -wdir /usr ./script
}

# Wherever the descriptors run out, the rank names the limit and no other remedy.
test_rank_without_descriptors() {
    local limit

    for ((limit = 11; limit < 100; limit++)); do
        "$bulkhead" run -n 1 -x BULKHEAD_NET_DEVICE= \
            sh -c "ulimit -n $limit; exec \"\$0\" init finalize" "$program" 2>err && return
        has err "ulimit -n. is $limit"
        lines err 0 'STATE_DIR|evsig'
    done
    fail "no limit was enough"
}

# shellcheck disable=SC2016 # the ranks' shell expands it
test_ranks_make_room_for_their_sockets() {
    export BULKHEAD_TRANSPORT=ucx
    run 0 -n 2 sh -c 'ulimit -Sn 24; exec "$0" init barrier finalize' "$program"
    lines err 0 ''
    run 0 -n 2 sh -c 'ulimit -n 69; exec "$0" init barrier finalize' "$program"
    lines err 1 'warning: .ulimit -n. is 69, and 2 ranks .* may need 70'
}

test_descriptor_limit() {
    ulimit -Sn 40
    run 0 -n 20 sh -c 'ulimit -n'
    lines out 20 '^40$'
    ulimit -n 64
    refused 126 'ulimit -Hn. is 64' -n 20 true
}

test_names_and_ignored_options() {
    for name in mpiexec mpirun; do
        check 0 "${bulkhead%/*}/$name" -np 3 --with-ft ulfm --oversubscribe --allow-run-as-root echo -n 1
        lines out 3 '^1$'
        lines err 0 ''
    done
    run 0 --host localhost:3 echo here
    lines out 3 here
    run 0 -n 1 -- echo : --help
    lines out 1 '^: --help$'
}

test_environment_and_directory() {
    mkdir inside
    printf '#!/bin/sh\npwd\nprintenv A B BULKHEAD_FAILURE_TIMEOUT\n' >inside/tell
    chmod +x inside/tell
    A=one run 0 -n 2 -x A -x B=two=2 -x UNSET --failure-timeout=3s -wdir inside tell
    lines out 8 '^(.*/inside|one|two=2|3s)$'
    lines err 1 'warning: -x UNSET passes nothing'
    BULKHEAD_STATE_DIR=state run 0 -n 1 -wdir inside "$program" init finalize
    BULKHEAD_STATE_DIR=state check 0 "$bulkhead" report
    has out 'ended with status 0'
}

test_several_applications() {
    run 0 -n 1 "$program" init app finalize : -n 2 "$program" init app finalize
    lines out 3 'rank 0 runs program 0|rank [12] runs program 1'
}

test_binding() {
    local cores allowed=(grep Cpus_allowed_list /proc/self/status)

    cores=$("$bulkhead" info | awk '$1 == "cores" { print $2 }')
    run 0 "${allowed[@]}"
    sort -u out >distinct
    lines distinct "$cores" ''
    run 0 -n $((2 * cores)) --bind-to core "${allowed[@]}"
    sort out | uniq -c >counted
    lines counted "$cores" '^ *2 '
    run 0 -n $((cores + 1)) "${allowed[@]}"
    lines out $((cores + 1)) "^$("${allowed[@]}")$"
    run 0 -n 1 --bind-to none "${allowed[@]}"
    lines out 1 "^$("${allowed[@]}")$"

    local last

    last=$("${allowed[@]}" | grep -oE '[0-9]+$')
    check 0 taskset -c "$last" "$bulkhead" run -n 1 "${allowed[@]}"
    lines out 1 "[[:space:]]$last$"
}

run_cases

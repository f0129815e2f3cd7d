# shellcheck shell=bash disable=SC2034
# What the launcher's test scripts share. A script defines functions named test_*, and ends with
# run_cases. Its arguments are the `bulkhead` command and a program; $CASES can name cases, and
# TEST_LONG=1 adds those named long_*.
set -u

bulkhead=$(realpath "$1")
program=$(realpath "${2:-.}")
sources=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../..")

skip() {
    echo "$*"
    exit 77
}

fail() {
    echo "FAILED in $case: $*"
    tail -n 15 out err 2>/dev/null | cut -c 1-200
    exit 1
}

# check STATUS COMMAND...: leaves the output in the files `out` and `err`.
check() {
    "${@:2}" >out 2>err
    local status=$?

    [ $status = "$1" ] || fail "status $status, not $1, from: ${*:2}"
}

# run STATUS ARGUMENT...
run() {
    check "$1" "$bulkhead" run "${@:2}"
}

# lines FILE COUNT PATTERN: exactly that many lines match.
lines() {
    local count

    count=$(grep -acE -- "$3" "$1")
    [ "$count" = "$2" ] || fail "$count lines of $1, not $2, match: $3"
}

has() {
    grep -aqE -- "$2" "$1" || fail "no line of $1 matches: $2"
}

# await COMMAND...: until it succeeds.
await() {
    local deadline=$((SECONDS + 30 * ${TEST_TIME_FACTOR:-1}))

    until "$@"; do
        [ $SECONDS -lt $deadline ] || fail "waited in vain for: $*"
        sleep 0.01
    done
}

has_lines() {
    [ "$(grep -acE -- "$3" "$1")" -ge "$2" ]
}

# start COMMAND...: in the background, as $job.
start() {
    : >out
    : >err
    "$@" >>out 2>>err &
    job=$!
}

# finish STATUS
finish() {
    wait "$job" 2>/dev/null
    local status=$?

    [ $status = "$1" ] || fail "status $status, not $1"
}

# detach ARGUMENT...: starts a job with --detach, as $id under $launcher.
detach() {
    run 0 --detach "$@"
    id=$(cat out)
    launcher=$(sed -n 's/.* under launcher \([0-9]*\);.*/\1/p' err)
}

# are_ready COUNT: that many ranks of the detached job.
are_ready() {
    [ "$(cat "bulkhead-$id"/*.out | grep -c ready)" -ge "$1" ]
}

# The process ids that ranks have printed with "ready as".
ready_pids() {
    sed -n 's/.*ready as //p' out
}

# in_state LETTERS PID...: as ps shows it; X stands for a process that is gone.
in_state() {
    local pid state

    for pid in "${@:2}"; do
        { read -r _ _ state _ <"/proc/$pid/stat"; } 2>/dev/null || state=X
        [[ $1 == *$state* ]] || return
    done
}

# has_complete_manual DIRECTORY: the examples are there, and each relative link of a page resolves.
has_complete_manual() {
    local page target

    for target in README.md doc/launching.md examples/heat.c include/bulkhead.h; do
        [ -f "$1/$target" ] || fail "the manual lacks $target"
    done
    while IFS= read -r page; do
        while IFS= read -r target; do
            [ -e "${page%/*}/$target" ] || fail "${page#"$1"/} links to $target, which is missing"
        done < <(grep -oP '\]\((?![a-z]+:)\K[^)#]+' "$page")
    done < <(find "$1" -name '*.md')
}

before_case() {
    :
}

run_cases() {
    local directory status=0

    for case in ${CASES:-$(compgen -A function | grep -E "^(test${TEST_LONG:+|long})_")}; do
        directory=$(mktemp -d)
        (cd "$directory" && before_case && "$case") || status=1
        rm -rf "$directory"
    done
    return $status
}

#!/bin/bash
# New processes: replacements like their originals, crash loops, and growing.
# usage: respawn.sh BULKHEAD MEMBER
# shellcheck source=test/job/launcher/check.sh
source "$(dirname "$0")/../launcher/check.sh"

write_wrapper() {
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nexport MARK=gpu$BULKHEAD_LOCAL_RANK\n%s\n' "$1" >wrapper.sh
    chmod +x wrapper.sh
}

# The replacement of rank 1 describes itself as the original did.
is_like_the_original() {
    lines out 2 '^origin 1: MARK=gpu1 '
    [ "$(grep '^origin 1:' out | sort -u | wc -l)" = 1 ] || fail "the replacement differs"
    lines out 2 '^done on 2 ranks'
}

test_through_the_wrapper_with_its_binding() {
    write_wrapper '"$@"'
    run 0 -n 2 --bind-to hwthread ./wrapper.sh "$program" respawn kill
    is_like_the_original
    write_wrapper "exec '$program' respawn kill"
    run 0 -n 2 --bind-to hwthread ./wrapper.sh
    is_like_the_original
}

test_after_a_rebuild() {
    write_wrapper 'exec "$@"'
    cp "$program" member
    # The copy is no longer beside the library.
    LD_LIBRARY_PATH=$(dirname "$(ldd "$program" | awk '/libmpi_abi/ { print $3 }')") \
        run 0 -n 2 ./wrapper.sh ./member respawn rebuild
    is_like_the_original
}

test_crash_loop_ends() {
    run 1 -n 2 -x BULKHEAD_CRASH_LIMIT=4 "$program" respawn loop
    lines err 4 'was killed by SIGKILL'
    has out 'crashed 4 times with no save in between'
}

test_grows_back_by_itself() {
    run 0 -n 3 -x BULKHEAD_REGROW=1 "$program" shrink kill 3
    lines out 3 '^done on 3 ranks'
    run 0 -n 3 -x BULKHEAD_REGROW=1 "$program" spares kill 2 1
    lines out 2 '^done on 2 ranks and 1 spares'
}

# The new spare never gets as far as MPI_Init, and the team ends all the same.
test_team_works_while_a_spare_starts() {
    # shellcheck disable=SC2016
    write_wrapper '[ -z "$BULKHEAD_REPLACEMENT" ] || { touch stop; exec sleep 1000; }; exec "$@"'
    run 0 -n 3 -x BULKHEAD_REGROW=1 ./wrapper.sh "$program" spares kill 0 1
    lines out 2 '^done on 2 ranks and 0 spares'
    has err 'it is no longer needed'
}

test_spare_dies_while_it_starts() {
    # shellcheck disable=SC2016
    write_wrapper '[ -z "$BULKHEAD_REPLACEMENT" ] || { touch stop; kill -KILL $$; }; exec "$@"'
    run 0 -n 3 -x BULKHEAD_REGROW=1 ./wrapper.sh "$program" spares kill 0 1
    lines out 2 '^done on 2 ranks and 0 spares'
}

# The first new process kills the rank that has started it.
test_root_dies_while_a_rank_starts() {
    # shellcheck disable=SC2016
    write_wrapper 'if [ -z "$BULKHEAD_REPLACEMENT" ]; then echo $$ >"pid$BULKHEAD_RANK"
        elif mkdir once 2>/dev/null; then kill -KILL "$(cat pid0)"; fi; exec "$@"'
    run 0 -n 4 -x BULKHEAD_REGROW=1 ./wrapper.sh "$program" shrink kill 4
    lines out 4 '^done on 4 ranks'
}

test_grows_when_asked() {
    start "$bulkhead" run -n 2 "$program" shrink none 4
    await has_lines out 2 '^origin'
    "$bulkhead" drain "$(hostname)" >asked || fail "drain: $(cat asked)"
    await has_lines err 1 'does not drain .*no rank on any other host'
    "$bulkhead" grow -n 0 2>asked && fail "grew by 0"
    "$bulkhead" grow member -n 2 >asked || fail "grow: $(cat asked)"
    finish 0
    lines out 4 '^done on 4 ranks'
}

run_cases

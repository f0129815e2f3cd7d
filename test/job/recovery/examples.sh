#!/bin/sh
# With a spare or a respawned process, the examples give their undisturbed results at full size.
# usage: examples.sh BULKHEAD HEAT CG
set -eu
bulkhead=$1 heat=$2 cg=$3

# same PATTERN EXPECTED RANKS COMMAND...: the job's last line with the pattern is the expected one.
same() {
    pattern=$1 expected=$2
    shift 2
    output=$("$bulkhead" run -n "$@")
    echo "$output"
    test -n "$expected"
    test "$(echo "$output" | grep "$pattern" | tail -n 1)" = "$expected"
}

expected=$("$bulkhead" run -n 5 "$cg" | grep '^converged .* on 3 ranks')
same '^converged' "$expected" 5 "$cg" 0@120 2@300
echo "$output" | grep -q 'a spare has replaced rank 2; back at iteration 300'

set -- "$heat" --size 100 --steps 200 --interval 20 --kill 0@50 --kill 2@130
expected=$("$bulkhead" run -n 1 "$heat" --size 100 --steps 200 | grep '^checksum')
same '^checksum' "$expected" 5 "$@" --spares 2
echo "$output" | grep -q '200 of 200 on 3 ranks'
same '^checksum' "$expected" 3 "$@" --respawn
echo "$output" | grep -q '200 of 200 on 3 ranks'

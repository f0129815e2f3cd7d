#!/bin/bash
# Prints the costs of bulkhead.h beside bare MPI. Recoveries alternate, and medians are shown.
# usage: run.sh [BUILD-DIRECTORY [ROUNDS]]
set -euo pipefail
build=${1:-build} rounds=${2:-31}

job() {
    "$build/cli/bulkhead" run -n "$1" "$build/test/bench/recovery/team-bench" "${@:2}" 2>/dev/null
}

median() {
    printf '%s\n' "$@" | sort -n | sed -n "$((($# + 1) / 2))p"
}

for ranks in 2 4; do
    echo "$ranks ranks: $(job $ranks save)"
done
echo "2 ranks: $(job 2 async)"
directory=$(mktemp -d -p "$build")
trap 'rm -r "$directory"' EXIT
echo "2 ranks: $(job 2 durable "$directory")"
echo "4 ranks: $(job 4 memory)"
for ranks in 4 8; do
    shrinks=() spares=()
    for ((round = 0; round < rounds; round++)); do
        shrinks+=("$(job $ranks shrink)")
        spares+=("$(job $((ranks + 1)) spare)")
    done
    echo "$ranks ranks: by shrink $(median "${shrinks[@]}"); with a spare $(median "${spares[@]}")"
done

#!/bin/bash
# nccl_speed.sh MEBIBYTES GPUS, in the bundle: an allreduce on device memory by Bulkhead, by Bulkhead on
# NCCL and by NCCL alone, in alternating rounds.
set -uo pipefail
here=$(dirname "$(readlink -f "$0")")
mebibytes=$1 gpus=$2 rounds=3 status=0
names=(Bulkhead 'Bulkhead on NCCL' NCCL)

bulkhead() {
    timeout 300 "$here/bin/bulkhead" run -n "$ranks" "$here/bin/nccl_speed" "$1" "$mebibytes"
}

# Without NCCL it would time Bulkhead's own paths under NCCL's name.
bulkhead_on_nccl() {
    local log status=0

    log=$(mktemp)
    BULKHEAD_NCCL=on BULKHEAD_LOG=gpu:debug bulkhead mpi 2>"$log" && grep -q 'uses NCCL' "$log" ||
        status=1
    [ $status = 0 ] || cat "$log" >&2
    rm "$log"
    return $status
}

measure() {
    case $1 in
    Bulkhead) BULKHEAD_NCCL=off bulkhead mpi ;;
    'Bulkhead on NCCL') bulkhead_on_nccl ;;
    NCCL) bulkhead nccl ;;
    esac </dev/null
}

for ranks in 2 4; do
    unset TEST_SHARED_GPU times
    declare -A times
    echo "allreduce of $mebibytes MiB on $ranks ranks and $((ranks < gpus ? ranks : gpus)) GPUs:"
    if ((ranks > gpus)); then
        export TEST_SHARED_GPU=1
        echo "  (NCCL takes ranks that share a GPU for separate hosts, and uses sockets)"
    fi
    for ((round = 0; round < rounds; round++)); do
        for name in "${names[@]}"; do
            time=$(measure "$name") || { echo "FAILED: $name" && status=1 && continue; }
            times[$name]+=$(grep -xE '[0-9.]+' <<<"$time")$'\n'
        done
    done
    own=
    for name in "${names[@]}"; do
        median=$(printf %s "${times[$name]:-}" | sort -g | sed -n "$((rounds / 2 + 1))p")
        [ "$name" != Bulkhead ] || own=$median
        [ -z "$median" ] || [ -z "$own" ] || awk -v name="$name" -v time="$median" -v own="$own" \
            'BEGIN { printf "  %-17s %9.2f ms; Bulkhead takes %.2f times as long\n", name, time, own / time }'
    done
done
exit $status

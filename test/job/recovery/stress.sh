#!/bin/bash
# Runs seeded jobs of stress.c under one policy, on 4 to 9 ranks and both transports in turn, and
# counts where the failures fell. A job must have one, exit with 0, and end alike at all ranks.
# usage: stress.sh JOB-RUNNER BULKHEAD STRESS shrink|spares|respawn FIRST-SEED JOBS
set -u
runner=$1 bulkhead=$2 stress=$3 policy=$4 first=$5 jobs=$6
transports=(auto auto ucx)
finished=0 lost=0 failed=0 deaths=

for ((seed = first; seed < first + jobs; seed++)); do
    ranks=$((4 + seed / 3 % 6))
    job=(env "BULKHEAD_TRANSPORT=${transports[seed % 3]}" BULKHEAD_NET_DEVICE=lo "$runner"
        --timeout 30 --expect ' dies in ' -- "$bulkhead" run -n "$ranks" "$stress" "$policy" "$seed")
    if ! output=$("${job[@]}" 2>&1) ||
        [ "$(grep -E '^(finished|lost) after' <<<"$output" | sort -u | wc -l)" != 1 ]; then
        failed=$((failed + 1))
        printf 'FAILED: seed %s\n%s\nreplay: %s\n' "$seed" "$output" "${job[*]@Q}"
    elif grep -q '^lost after' <<<"$output"; then
        lost=$((lost + 1))
    else
        finished=$((finished + 1))
    fi
    deaths+=$(grep ' dies in ' <<<"$output")$'\n'
done
grep . <<<"$deaths" | sort | uniq -c
echo "$policy: $finished finished, $lost lost all copies, $failed failed"

# A few jobs cannot be sure to hit everything.
if [ "$jobs" -ge 50 ]; then
    targets=('in save' 'in repair' 'in restore')
    [ "$policy" != spares ] || targets+=('spare dies')
    [ "$policy" != respawn ] || targets+=('replacement dies')
    for target in "${targets[@]}"; do
        if ! grep -q "$target" <<<"$deaths"; then
            echo "FAILED: no death matches '$target'"
            exit 1
        fi
    done
fi
[ "$failed" = 0 ]

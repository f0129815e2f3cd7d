#!/bin/bash
# training.sh BULKHEAD TRAINING: the example must reach the same loss with and without a failure.
set -euo pipefail

undisturbed=$("$1" run -n 4 "$2")
hurt=$("$1" run -n 4 "$2" 1 50)
printf '%s\n' "$undisturbed" "$hurt"
loss=$(sed -n 's/^step 100: loss \(0\.[01][0-9]*\) on 4 ranks$/\1/p' <<<"$undisturbed")
[ -n "$loss" ]
grep -qx 'going on from step 40 with 3 ranks' <<<"$hurt"
grep -qx "step 100: loss $loss on 3 ranks" <<<"$hurt"

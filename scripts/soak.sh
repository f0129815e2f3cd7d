#!/bin/bash
# The long runs of which the tests take a slice. Every stage runs even if one fails. Arguments go to
# test/chaos/soak.py.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need "${build_packages[@]}" "${test_packages[@]}" "${slurm_packages[@]}"
[ "$(id -u)" = 0 ] || fail "the soak needs root, to make the hosts of its jobs"
command -v "${BULKHEAD_PRTERUN:-prterun}" >/dev/null || need_peer openmpi
configure build
ninja -C build
parallel=$((2 * $(nproc)))
find_prterun

say "every launcher through every kind of failure"
TEST_LONG=1 TEST_TIME_FACTOR=2 stage run_tests build --suite cluster
say "200,000 simulated schedules of the agreement"
stage build/test/sim/agree/sim-agree random --schedules 100000
stage build/test/sim/agree/sim-agree evictions --schedules 100000
say "150,000 of the detector and revoke"
for scenario in crashes freezes pauses partitions links chaos finalizes aborts joins probes \
    late_freezes late_proofs attrition delays partings; do
    stage build/test/sim/detector/sim-detector "$scenario" --schedules 10000
done
say "every collective at 64 MiB, and past 2 GiB"
for ranks in 2 5 9; do
    stage build/cli/bulkhead run -n $ranks build/test/job/coll-reference huge_every_kind
done
stage build/cli/bulkhead run -n 2 build/test/job/coll-reference past_two_gibibytes
say "500 jobs under each policy of bulkhead.h"
for policy in shrink spares respawn; do
    stage test/job/recovery/stress.sh build/test/job/job-runner build/cli/bulkhead \
        build/test/job/recovery/stress $policy 1 500
done
say "500 restarts from disk, and a kill after each system call of a commit"
stage test/job/recovery/restarts.py random build/cli/bulkhead build/examples/heat
stage test/job/recovery/restarts.py commit build/cli/bulkhead build/test/job/recovery/commit
say "1,000 chaos jobs on windows, and 1,000 on files"
for kind in windows files; do
    stage test/chaos/objects.py $kind --parallel "$parallel"
done
say "the wheel from its git URL, and training through 20 kills"
TEST_LONG=1 stage test/python/run.sh
say "31 seeded faults to diagnose, and 200 healthy jobs"
stage test/job/ras/seeded/diagnose.py build --all --parallel 8 --seed $RANDOM
say "256 ranks through 32 deaths"
stage test/chaos/soak.py --build build --jobs 1 --ranks 256 --deaths 32 --scenario kills \
    --transport auto --timeout 600
say "a kill and a freeze after each system call of start-up, spawn, repair and shut-down"
stage test/chaos/sweep.py --build build --parallel "$parallel"
say "10,000 chaos jobs"
stage test/chaos/soak.py --build build --jobs 10000 --parallel "$parallel" "$@"
[ ${#failed[@]} -eq 0 ] || fail "$(printf 'failed: %s\n' "${failed[@]}")"
say "the soak has passed, in $((SECONDS / 60)) minutes"

#!/bin/bash
# The GPU tests and the benchmark, on this machine's GPUs. It runs in the bundle that
# scripts/gpu-test.sh makes, and needs only the NVIDIA driver and the C library from the machine.
# With --mock (or --stand-in) it runs on the mock driver, without a GPU.
set -uo pipefail
here=$(dirname "$(readlink -f "$0")")
bin=$here/bin
mebibytes=256 kills=200
passed=0 failed=0

export LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export PMIX_MCA_mca_base_component_path=$here/lib/pmix HWLOC_PLUGINS_PATH='' BULKHEAD_NET_DEVICE=lo
export NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 NCCL_RAS_ENABLE=0
[ "${1:-}" != --stand-in ] || set -- --mock
if [ "${1:-}" = --mock ]; then
    LD_LIBRARY_PATH=$here/mock:$LD_LIBRARY_PATH
    mebibytes=2 kills=10
    echo "This is a rehearsal on the mock driver, and shows nothing about a GPU."
fi

# check NAME COMMAND...
check() {
    if "${@:2}"; then
        echo "passed: $1"
        passed=$((passed + 1))
    else
        echo "FAILED: $1"
        failed=$((failed + 1))
    fi
}

# job RANKS SETTING PROGRAM...
job() {
    env TEST_THREADS=1 BULKHEAD_GPU_FRAGMENT=64K "$2" "$bin/job-runner" --timeout 900 --ranks "$1" -- \
        "$bin/bulkhead" run -n "$1" "${@:3}" </dev/null
}

devices=$("$bin/bulkhead" info | sed -n '/^Device memory/,/^$/p')
echo "$devices"
if ! grep -q 'host staging *yes' <<<"$devices"; then
    echo "gpu-test: no GPU can be used here; --mock rehearses without one" >&2
    exit 1
fi

while read -r program ranks setting; do
    # Only the mock can inject faults.
    case $program in '#' | faults | drain) continue ;; esac
    check "$program on $ranks ranks, $setting" job "$ranks" "$setting" "$bin/$program"
done <"$here/jobs.txt"
check "collectives with fragments of the default size" job 4 BULKHEAD_GPU_FRAGMENT= "$bin/collectives"

gpus=$(grep -c '^ *GPU [0-9]' <<<"$devices")
if grep -q 'GPU health *yes' <<<"$devices"; then
    check "the health of the GPUs" job 3 BULKHEAD_GPU_HEALTH=on "$bin/health" "$bin/bulkhead"
else
    echo "NOT RUN: the health of the GPUs"
fi

# logs PATTERN COMMAND...: a path that falls back would pass unseen. Prints the output if it fails.
logs() {
    local output

    output=$(BULKHEAD_LOG=gpu:trace "${@:2}" 2>&1) && grep -q "$1" <<<"$output" && return
    tail -n 50 <<<"$output"
    return 1
}

# nccl RANKS CASE...
nccl() {
    local setting=TEST_SHARED_GPU=1

    [ "$1" -gt "$gpus" ] || setting=BULKHEAD_NCCL=on
    logs 'uses NCCL' job "$1" $setting "$bin/nccl" "${@:2}"
}

if grep -q '^ *NCCL *[0-9]' <<<"$devices" && [ -x "$bin/nccl" ]; then
    check "collectives on NCCL" nccl 3 each_collective each_type \
        what_nccl_cannot_take_runs_without_it two_threads_take_turns revoke_behind_a_stuck_kernel
    check "kills on NCCL" nccl 5 death_in_the_kernel death_while_connecting death_while_launching
    check "the allreduce beside NCCL's" "$here/nccl_speed.sh" $mebibytes "$gpus"
else
    echo "NOT RUN: NCCL; put the folder of libnccl.so.2 in LD_LIBRARY_PATH"
fi

# The bundle's UCX has no CUDA module. The ranks read each other through the machine's own port.
direct() {
    LD_LIBRARY_PATH=$TEST_NEW_UCX:$LD_LIBRARY_PATH BULKHEAD_NET_DEVICE='' BULKHEAD_REACH=network \
        BULKHEAD_TRANSPORT=ucx BULKHEAD_GPU_DIRECT=on \
        logs 'bytes by RDMA' job "$1" BULKHEAD_GPU_FRAGMENT=256K "$bin/$2"
}

if [ -n "${TEST_NEW_UCX:-}" ]; then
    check "collectives by GPUDirect RDMA" direct 3 collectives
    check "kills during GPUDirect RDMA" direct 8 failures
else
    echo "NOT RUN: GPUDirect RDMA; set TEST_NEW_UCX to the lib/ of a CUDA build of UCX 1.21 or later"
fi

if [ "${1:-}" != --mock ]; then
    check "the training example" timeout 300 "$here/training.sh" "$bin/bulkhead" "$bin/training"
    sanitizer=$(PATH=$PATH:/usr/local/cuda/bin type -P compute-sanitizer)
fi
for program in messages collectives small; do
    [ -n "${sanitizer:-}" ] || break
    # Bulkhead asks about pointers before the driver is started, and expects that to fail.
    check "compute-sanitizer on $program" job 4 BULKHEAD_TRANSPORT=auto \
        "$sanitizer" --error-exitcode 1 --report-api-errors no "$bin/$program"
done

check "$kills kills of a rank whose memory is being read" job 2 BULKHEAD_GPU_FRAGMENT= "$bin/kills" $kills

# open_mpi RANKS
open_mpi() (
    unset LD_LIBRARY_PATH PMIX_MCA_mca_base_component_path HWLOC_PLUGINS_PATH
    "$OPEN_MPI/bin/mpicc" -O2 -o "$bin/compare-open-mpi" "$here/compare.c" -ldl &&
        timeout 300 "$OPEN_MPI/bin/mpirun" --oversubscribe -n "$1" "$bin/compare-open-mpi" $mebibytes
)

for ranks in 2 4; do
    check "benchmark on $ranks ranks" job "$ranks" BULKHEAD_GPU_FRAGMENT= "$bin/bench" $mebibytes
    check "Bulkhead's allreduce on $ranks ranks" timeout 300 "$bin/bulkhead" run -n "$ranks" \
        "$bin/compare" $mebibytes bulkhead_buffers device
    [ -z "${OPEN_MPI:-}" ] || check "Open MPI's allreduce on $ranks ranks" open_mpi "$ranks"
done
echo "$passed passed, $failed failed"
[ -n "${sanitizer:-}" ] || echo "NOT RUN: compute-sanitizer; it needs a GPU and the CUDA Toolkit"
[ -n "${OPEN_MPI:-}" ] || echo "NOT RUN: Open MPI's allreduce; set OPEN_MPI to its prefix"
[ $failed -eq 0 ]

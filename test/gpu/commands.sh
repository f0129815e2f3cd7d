#!/bin/bash
# commands.sh BULKHEAD NODE.XML NVML_DIRECTORY: `bulkhead info` on the mock, and `--bind-to gpu`.
set -euo pipefail
bulkhead=$1

# expect PATTERN COMMAND...
expect() {
    local output

    output=$("${@:2}" 2>&1)
    grep -qE -e "$1" <<<"$output" || { echo "no \`$1\` from ${*:2}: $output" && exit 1; }
}

expect 'GPU 1 +Mock 1 at 0000:9B:00.0, compute capability 9.0' "$bulkhead" info
expect 'CUDA IPC +yes' "$bulkhead" info
expect 'CUDA IPC +no: BULKHEAD_GPU is staged' env BULKHEAD_GPU=staged "$bulkhead" info
expect 'host staging +no: BULKHEAD_GPU is off' env BULKHEAD_GPU=off "$bulkhead" info
expect 'GPUDirect RDMA +no: it needs an RDMA port' "$bulkhead" info
expect 'GPUDirect RDMA +no: BULKHEAD_GPU_DIRECT is off' env BULKHEAD_GPU_DIRECT=off "$bulkhead" info
expect 'not on GPU 1: the GPU does not support it' env MOCK_LACKS_RDMA=1 "$bulkhead" info
expect 'GPU health +no: BULKHEAD_GPU_HEALTH is off' env BULKHEAD_GPU_HEALTH=off "$bulkhead" info
expect 'GPU health +yes' env LD_LIBRARY_PATH="$3:$LD_LIBRARY_PATH" "$bulkhead" info
expect 'GPU health +no: NVML does not start: Not Supported' \
    env MOCK_NVML_FAILS=1 LD_LIBRARY_PATH="$3:$LD_LIBRARY_PATH" "$bulkhead" info

# The made-up node has CPUs 0 and 1.
taskset -c 0 true && taskset -c 1 true || exit 77
export HWLOC_XMLFILE=$2 HWLOC_THISSYSTEM=1

placement() {
    # shellcheck disable=SC2016
    taskset -c 0,1 "$bulkhead" run -n 3 --bind-to gpu \
        sh -c 'echo "$PMIX_RANK:$(taskset -cp $$ | sed "s/.* //")"' | sort | tr '\n' ' '
}

unset CUDA_VISIBLE_DEVICES
expect '^0:0 1:1 2:0 $' placement
CUDA_VISIBLE_DEVICES=1,0 expect '^0:1 1:0 2:1 $' placement
CUDA_VISIBLE_DEVICES=1,7,0 expect '^0:1 1:1 2:1 $' placement
CUDA_VISIBLE_DEVICES='' expect 'binds nothing' placement

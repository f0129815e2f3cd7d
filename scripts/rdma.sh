#!/bin/bash
# The suite `rdma`: jobs on soft-RoCE, in an emulated machine. Arguments name cases.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need qemu-system-x86 ibverbs-providers
configure build
# A peer brings the newest UCX along.
if [ -z "${TEST_NEW_UCX:-}" ] && [ -e "$peers/mpich/lib/libucp.so.0" ]; then
    export TEST_NEW_UCX=$peers/mpich/lib
fi
programs=(cli/bulkhead test/job/p2p-long-messages test/job/job-runner test/job/rma-access)
ninja -C build "${programs[@]}" >/dev/null
TEST_CASES=$* timeout "${TEST_SECONDS:-1200}" test/rdma/vm.sh test/rdma/suite.sh "${programs[@]/#/build/}"

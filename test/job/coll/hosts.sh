#!/bin/bash
# hosts.sh BULKHEAD PROGRAM, on three test hosts. With few cores, some are oversubscribed.
set -euo pipefail

command -v "${BULKHEAD_PRTERUN:-prterun}" >/dev/null || { echo "needs prterun"; exit 77; }
"$1" run --fail-on-death --bind-to none --host node1:4,node2:1,node3:2 "$(realpath "$2")"

#!/bin/bash
# Measures Bulkhead beside Open MPI and MPICH, or with --baseline beside another build of itself.
# Arguments go to test/bench/compare.py.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need "${build_packages[@]}" python3-matplotlib
# Open MPI also provides the prterun of the setup `hosts`.
need_peer openmpi
[[ " $*" == *" --baseline"* ]] || need_peer mpich
configure build-bench -Dassertions=false
ninja -C build-bench
exec /usr/bin/python3 test/bench/compare.py --build build-bench --peers-dir "$peers" "$@"

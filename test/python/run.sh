#!/bin/bash
# Builds the wheel, installs it in a fresh virtual environment outside the checkout, and checks it
# with ruff, mypy and the tests. It needs the network, so `meson test` leaves it out.
# Arguments go to pytest. TEST_LONG=1 adds the slow cases, and takes the last commit by its git URL.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"

need "${build_packages[@]}" git iproute2 nftables
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bin=$work/venv/bin

need_peer pytorch
need_peer openmpi
export BULKHEAD_PRTERUN=${BULKHEAD_PRTERUN:-$peers/openmpi/bin/prterun}
"$peers/pytorch/bin/python" -m venv --system-site-packages "$work/venv"
if [ -n "${TEST_LONG:-}" ]; then
    source=("git+file://$PWD")
else
    # Optimizing would take most of the time, and the other stages test optimized code.
    source=(-Csetup-args=-Doptimization=0 .)
fi
"$bin/pip" wheel -q --no-deps -w "$work" "${source[@]}"
"$bin/pip" install -q "$work"/bulkhead-*.whl mypy==1.13.0 numpy pytest==9.2.0 ruff==0.8.4

installed=$("$bin/python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
"$bin/ruff" check -q --no-cache --line-length 100 "$installed"/{,_}bulkhead
"$bin/mypy" --strict --cache-dir "$work/cache" -p bulkhead
"$bin/mypy" --strict --cache-dir "$work/cache" examples/python
"$bin/python" -B -m pytest -q -p no:cacheprovider --basetemp "$work/tests" test/python "$@"

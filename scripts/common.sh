# shellcheck shell=bash disable=SC2034
# What the scripts share. They run in the root of the repository.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_packages=(gcc gfortran libc6-dev meson ninja-build pkg-config libucx-dev libpmix-dev
    libhwloc-dev libdw-dev libevent-dev libisal-dev libjansson-dev uthash-dev)
test_packages=(clang libclang-rt-dev cmake g++ git iproute2 jq nftables procps python3 spin
    util-linux xz-utils)
lint_packages=(clang-format clang-tidy git shellcheck)
slurm_packages=(slurmctld slurmd slurm-client slurm-wlm-basic-plugins)

meson=(meson)
peers=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/bulkhead/peers
declare -A peer_versions=([openmpi]=5.0.11 [mpich]=5.0.2 [pytorch]='2.13.0=cpu_mkl_py312*')

say() {
    echo "dev: $*" >&2
}

fail() {
    say "$@"
    exit 1
}

# stage COMMAND...: times it, and adds it to `failed` if it fails, so that later stages still run.
failed=()
stage() {
    local began=$SECONDS

    echo "=== $*"
    "$@" || failed+=("$*")
    echo "=== $* took $((SECONDS - began)) s"
}

is_installed() {
    [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | sort -u)" = installed ]
}

# need PACKAGE...
need() {
    local package index missing=() as_root=()

    if ! command -v apt-get >/dev/null; then
        say "this is not Debian or Ubuntu; install the equivalents of: $*"
        return
    fi
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "installing ${missing[*]}"
    "${as_root[@]}" apt-get -qq update || say "cannot update the package lists; trying the old ones"
    for index in "${!missing[@]}"; do
        apt-cache show "${missing[index]}" >/dev/null 2>&1 && continue
        say "this release has no package ${missing[index]}; going on without it"
        unset 'missing[index]'
    done
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends \
        -o DPkg::Lock::Timeout=120 install "${missing[@]}" >/dev/null ||
        fail "cannot install ${missing[*]}"
}

# need_peer openmpi|mpich|pytorch: installs it from conda-forge in $peers/NAME.
need_peer() {
    local name=$1 tool

    [[ ! -x $peers/$name/bin/mpicc && ! -x $peers/$name/bin/torchrun ]] || return 0
    tool=$(type -P micromamba mamba conda | head -n 1) || true
    [ -n "$tool" ] || fail "$name comes from conda-forge; install micromamba, mamba or conda first"
    say "installing $name ${peer_versions[$name]} in $peers/$name"
    "$tool" create -q -y -p "$peers/$name" --override-channels -c conda-forge \
        "$name=${peer_versions[$name]}" >/dev/null || fail "cannot install $name"
}

# Has jobs on several hosts use the peer's prterun, unless the user has named another.
find_prterun() {
    if [ -z "${BULKHEAD_PRTERUN:-}" ] && [ -x "$peers/openmpi/bin/prterun" ]; then
        export BULKHEAD_PRTERUN=$peers/openmpi/bin/prterun
    fi
}

# configure DIRECTORY [OPTION...]: with assertions, unless an option turns them off.
configure() {
    local directory=$1 log

    shift
    need "${build_packages[@]}"
    [ ! -f "$directory/build.ninja" ] || return 0
    say "configuring $directory/"
    log=$(meson setup "$directory" ${CI:+--werror} -Dassertions=true "$@" 2>&1) || fail "$log"
}

# run_tests DIRECTORY [ARGUMENT...]: ends with the line "N passed, N failed, N skipped".
run_tests() {
    local directory=$1 status=0

    shift
    need "${test_packages[@]}"
    find_prterun
    rm -f "$directory/meson-logs/testlog.json"
    "${meson[@]}" test -C "$directory" --print-errorlogs "$@" || status=$?
    if [ -f "$directory/meson-logs/testlog.json" ]; then
        jq -r 'select(.result == "SKIP") | "skipped \(.name): \(.stdout + .stderr + "\n" | split("\n")[0])"' \
            "$directory/meson-logs/testlog.json"
        count_results "$directory/meson-logs/testlog.json"
    fi
    return $status
}

# count_results LOG...
count_results() {
    jq -rs 'map(.result) | (map(select(. == "OK" or . == "EXPECTEDFAIL")) | length) as $passed
        | (map(select(. == "SKIP")) | length) as $skipped
        | "\($passed) passed, \(length - $passed - $skipped) failed"
          + if $skipped > 0 then ", \($skipped) skipped" else "" end' "$@"
}

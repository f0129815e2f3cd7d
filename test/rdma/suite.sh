#!/bin/bash
# suite.sh BULKHEAD TRANSFERS JOB_RUNNER ACCESS, inside vm.sh: jobs on real verbs.
# TEST_NEW_UCX names the lib/ of a UCX from 1.21 on. TEST_CHAOS_JOBS and TEST_SEED set how many jobs
# with faults run, and the first one's seed. TEST_CASES names cases; TEST_LONG=1 adds
# those named long_*.
# shellcheck source=test/job/launcher/check.sh
source "$(dirname "$0")/../job/launcher/check.sh"

runner=$(realpath "$3") access=$(realpath "$4")
export BULKHEAD_TRANSPORT=ucx BULKHEAD_REACH=network BULKHEAD_FAILURE_TIMEOUT=120s
CASES=${TEST_CASES:-}
whole=(few_receives arrives_while_the_sender_computes any_size_and_alignment any_memory
    unpacked_truncated_and_reduced outlasts_an_abandoned_send)

before_case() {
    echo "$case, after $SECONDS s"
}

# job RANKS CASE...
job() {
    check 0 "$runner" --ranks "$1" --timeout 300 -- "$bulkhead" run -n "$1" "$program" "${@:2}"
    cat out err >all
    lines all 0 'evicted|stops:'
}

# Its folder holds an MPI too, so the loader gets only UCX and the verbs.
use_new_ucx() {
    if [ -z "${TEST_NEW_UCX:-}" ]; then
        echo "skipped: TEST_NEW_UCX is not set"
        exit 0
    fi
    mkdir lib
    ln -s "$TEST_NEW_UCX"/{ucx,libuc[mpst].*,libibverbs*,libnl-*,libmlx5*,libefa*,librdmacm*} lib
    export LD_LIBRARY_PATH=$PWD/lib
}

# add_port ADAPTER NETWORK: a port with the address NETWORK.2. Soft-RoCE would loop back what the port
# sends to itself, so the address is local only to packets that have come back from a router.
add_port() {
    ip netns add router
    ip -batch - <<END
link add uplink up type veth peer name downlink address 02:00:00:00:00:01 netns router
address add $2.2/24 dev uplink
neighbour add $2.2 lladdr 02:00:00:00:00:01 dev uplink
route delete local $2.2 table local
route add local $2.2 dev uplink table 100
rule add iif uplink table 100
END
    ip -netns router link set downlink up
    ip -netns router address add "$2.1/24" dev downlink
    ip netns exec router sysctl -q net.ipv4.ip_forward=1
    sysctl -q net.ipv4.conf.uplink.accept_local=1
    rdma link add "$1" type rxe netdev uplink
    # shellcheck disable=SC2064 # the arguments are gone by then
    trap "rdma link delete $1; ip link delete uplink; ip rule delete table 100; ip netns delete router" EXIT
}

# The port stays active, but the router drops its packets.
cut_port() {
    ip netns exec router sysctl -q net.ipv4.ip_forward=0
}

chaos() {
    local seed

    for ((seed = $1; seed < $1 + $2; seed++)); do
        TEST_SEED=$seed job 3 faults_in_mid_transfer
        echo "seed $seed passed; rank 0 had $(grep -c 'cut short' all) rounds cut short"
    done
}

test_zero_copy() {
    check 0 "$bulkhead" info
    has out 'messages +rxe0:1 \(rc_verbs\), zero copy$'
    UCX_TLS=rc_v job 2 "${whole[@]}"
    grep 'receives a MiB' all
}

test_zero_copy_on_new_ucx() {
    use_new_ucx
    job 2 "${whole[@]}"
    grep 'receives a MiB' all
}

test_windows() {
    program=$access UCX_TLS=rc_v BULKHEAD_LOG=rma:trace job 2 every_size
    has all 'bytes by RDMA .* done 1'
    lines all 0 'bytes by RDMA .* done 0'
}

test_emulation_is_ruled_out() {
    UCX_TLS=ud_v check 0 "$bulkhead" info
    has out 'messages +rxe0:1 \(ud_verbs\), no zero copy: (UCX might emulate|failures are tested)'
}

test_faults() {
    chaos "${TEST_SEED:-1}" "${TEST_CHAOS_JOBS:-2}"
}

long_faults_on_new_ucx() {
    use_new_ucx
    chaos $((${TEST_SEED:-1} + 1000)) "${TEST_CHAOS_JOBS:-2}"
}

long_striping() {
    use_new_ucx
    # Like the first, since UCX divides a message by the ports' speeds.
    ip link add roce1 up type dummy
    ip address add 192.0.2.2/24 dev roce1
    rdma link add rxe1 type rxe netdev roce1
    trap 'rdma link delete rxe1; ip link delete roce1' EXIT
    job 2 both_ports_carry
}

test_held_rank() {
    BULKHEAD_FAILURE_TIMEOUT=off BULKHEAD_LOG=ucx:debug UCX_UD_VERBS_TIMEOUT=2s \
        job 4 first_contact_with_a_held_rank
    has all 'rank 0 has reconnected to rank 2'
}

test_port_that_reaches_nobody() {
    add_port dead0 198.51.100
    cut_port
    rdma link delete rxe0
    job 2 one_message
    "$bulkhead" doctor >examined
    rdma link add rxe0 type rxe netdev roce0
    has examined '^warning .*through dead0:1'
    lines all 1 'warning: rank 0 on localhost cannot reach rank 1 .* through dead0:1, and uses TCP'
}

test_settings_that_cannot_connect() {
    UCX_TLS=rc_verbs run 1 -n 2 "$program" one_message
    has err 'MPI_Init.*: rank . on localhost cannot send to .* through rxe0:1 .*UCX_TLS=rc_verbs'
    lines err 0 'evicted|stops:'
}

long_port_is_lost_in_mid_job() {
    add_port lost0 198.51.100
    rdma link delete rxe0
    UCX_RC_TIMEOUT=100ms UCX_RC_RETRY_COUNT=2 start "$bulkhead" run -n 2 "$program" outlasts_its_port
    TEST_TIME_FACTOR=10 await has_lines out 2 '^ready'
    cut_port
    touch cut
    wait "$job"
    local status=$?

    rdma link add rxe0 type rxe netdev roce0
    [ $status = 0 ] || fail "status $status"
    has err 'cannot reach rank . .* through lost0:1, and uses TCP on roce0'
}

test_doctor() {
    check 0 prlimit --memlock=8388608 setpriv --bounding-set -ipc_lock "$bulkhead" doctor
    has out '^ok +RDMA ports .*rxe0:1 is active'
    has out '^warning +locked memory .*ulimit -l. is 8192'
    UCX_TLS=rc_verbs check 1 "$bulkhead" doctor
    has out '^PROBLEM .*UCX_TLS=rc_verbs'
}

test_little_locked_memory() {
    local confined=(prlimit --memlock=8388608 setpriv --bounding-set -ipc_lock "$bulkhead" run -n 2)

    check 0 "${confined[@]}" "$program" one_message
    lines err 1 'warning: localhost uses TCP on roce0: RDMA on rxe0:1 needs .*ulimit -l. is 8192'
    BULKHEAD_NET_DEVICE=rxe0:1 "${confined[@]}" "$program" one_message >out 2>err &&
        fail "the job ran"
    has err 'RDMA on rxe0:1 needs .*ulimit -l. is 8192'
}

run_cases

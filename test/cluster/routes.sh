#!/bin/bash
# Networks as clusters really have them: no rank is lost to a bad route.
# shellcheck source=test/cluster/check.sh
source "$(dirname "$0")/check.sh"

need_prterun
unset BULKHEAD_NET_DEVICE
export BULKHEAD_FAILURE_TIMEOUT=10s BULKHEAD_LOG=transport:debug
launch=("$bulkhead" run --bind-to none --host 'node1,node2,node3' --map-by node -n 6)
heat=("$program" --size 96 --steps 50)

before_case() {
    "$CLUSTER" heal
    trap remove_devices EXIT
}

remove_devices() {
    for host in node1 node2 node3; do
        ip -netns $host link delete extra
        ip -netns $host link delete port
    done 2>/dev/null
}

# add_device HOST ADDRESS bridge|veth: `extra`, which leads nowhere and is listed before eth0.
add_device() {
    ip -netns "$1" link add extra index 10 up type "$3" || fail "cannot add a device"
    if [ "$3" = bridge ]; then
        ip -netns "$1" link add port up master extra type veth
    fi
    ip -netns "$1" link set veth0 up
    ip -netns "$1" address add "$2" dev extra
    await sh -c "ip -netns $1 link show extra | grep -q 'state UP'"
}

ran_whole() {
    has out '^step +50 of 50 on 6 ranks'
    lines err 0 'evicted|stops:|was killed'
}

test_container_bridges_are_passed_over() {
    for host in node1 node2 node3; do add_device $host 172.17.0.1/16 bridge; done
    check 0 "${launch[@]}" "${heat[@]}"
    ran_whole
    lines err 6 'uses the network device eth0 \(tcp\), no zero copy: it needs an RDMA port'
    lines err 0 warning
}

test_same_address_on_each_host() {
    for host in node1 node2 node3; do add_device $host 172.17.0.1/16 veth; done
    check 0 "${launch[@]}" "${heat[@]}"
    ran_whole
    lines err 6 'uses the network device eth0 .*: extra does not reach the other ranks'
    lines err 3 'warning: rank [012] on node. cannot reach .* through extra, and uses TCP on eth0'
}

long_network_that_loses_all_packets() {
    for number in 1 2 3; do add_device node$number 10.88.0.$number/24 veth; done
    check 0 "${launch[@]}" "${heat[@]}"
    ran_whole
    lines err 6 'uses the network device eth0 '
}

long_named_device_that_leads_astray() {
    for host in node1 node2 node3; do add_device $host 172.17.0.1/16 veth; done
    check 1 "${launch[@]}" -x BULKHEAD_NET_DEVICE=extra "${heat[@]}"
    has err 'MPI_Init.*cannot reach rank .* at 172.17.0.1 through extra \(.*BULKHEAD_NET_DEVICE'
    lines err 0 'evicted|stops:'
    lines out 0 ''
}

test_ucx_setting_that_cannot_connect() {
    check 1 "${launch[@]}" -x UCX_NET_DEVICES=lo "${heat[@]}"
    has err 'MPI_Init.*cannot send to rank .* through lo \(tcp\): .*unreachable.*UCX_NET_DEVICES'
    lines err 0 'evicted|stops:'
    lines out 0 ''
}

# The launcher keeps its IPv4 network.
test_ipv6() {
    [ -e /proc/net/if_inet6 ] || return 0
    for number in 1 2 3; do
        ip -netns node$number -batch - <<END || fail "cannot add a device"
link add extra link eth0 up type macvlan mode bridge
address add fd77::$number/64 dev extra nodad
END
    done
    check 0 "${launch[@]}" -x BULKHEAD_NET_DEVICE=extra "${heat[@]}" --kill 3@25 --interval 10
    has out '^step +50 of 50 on 5 ranks'
    lines err 6 'uses the network device extra \(tcp\)'
    lines err 0 'evicted|stops:'
}

run_cases

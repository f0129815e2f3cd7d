#!/bin/bash
# The heat example under `srun --mpi=pmix` and under `bulkhead run` in an allocation, on
# a Slurm cluster of its own.
# shellcheck disable=SC2016 source=test/cluster/check.sh
source "$(dirname "$0")/check.sh"

for tool in slurmctld slurmd srun salloc sinfo; do
    command -v $tool >/dev/null || skip "needs Slurm's $tool"
done

home=/run/cluster/slurm
export SLURM_CONF=$home/slurm.conf
mkdir -p $home/node{1,2,3}
echo CgroupPlugin=cgroup/v1 >$home/cgroup.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
MailProg=/bin/true
StateSaveLocation=$home
SlurmctldPidFile=$home/pid
SlurmctldLogFile=$home/log
SlurmdSpoolDir=$home/%n
SlurmdPidFile=$home/%n/pid
SlurmdLogFile=$home/%n/log
TmpFS=/run/cluster/%n
ReturnToService=2
NodeName=node[1-3] CPUs=16
PartitionName=all Nodes=ALL Default=YES
END
slurmctld -D >/dev/null 2>&1 &

launch=(srun --mpi=pmix --kill-on-bad-exit=0 --no-kill -N 3 --ntasks-per-node 2 --distribution cyclic
    --mem 1)

is_ready() {
    [ "$(sinfo -h -N -r -t idle,mixed,allocated 2>/dev/null | wc -l)" = 3 ]
}

start_nodes() {
    for host; do
        "$CLUSTER" on "$host" slurmd -D >/dev/null 2>&1 &
    done
}

case=start
await sh -c 'ss -Hltn | grep -q :6817'
start_nodes node1 node2 node3
await is_ready

test_rank_is_killed() {
    check 137 "${launch[@]}" "${heat[@]}" --kill 3@450
    survived 5
}

# Neither prterun nor ssh can be had there.
allocate=(env BULKHEAD_PRTERUN=/absent salloc --quiet --no-kill -N 3 --ntasks-per-node 2 --mem 1)

test_bulkhead_run_in_an_allocation() {
    seq 100000 | check 3 "${allocate[@]}" "$bulkhead" run --tag-output --stdin 1 \
        -n 3 sh -c 'echo $(hostname) $BULKHEAD_LOCAL_RANK $(wc -l)' : -n 2 sh -c 'hostname; exit 3' || exit
    lines out 5 '^\[(0\] node1 0 0|1\] node1 1 100000|2\] node2 0 0|3\] node2|4\] node3)$'
    lines err 2 ''
}

# As on a login node, which does not see the state directory of the others.
ask_from_afar() {
    unshare --mount sh -c 'mount -t tmpfs none "$BULKHEAD_STATE_DIR" && exec "$@"' - "$bulkhead" "$@" >out 2>err
}

long_asked_by_job_id() {
    mkdir -p "$BULKHEAD_STATE_DIR"
    id=$(sbatch --parsable -N 1 -n 2 --mem 1 --wrap "exec $bulkhead run --bind-to none ${heat[0]} --steps 1000000000")
    await ask_from_afar status "$id"
    has out '^Job [0-9a-f]{8} \(heat\)'
    ask_from_afar report "$id"
    has out '^Job [0-9a-f]{8}: running'
    ask_from_afar status 99999999
    has err 'no running job matches'
    scancel --batch --signal INT "$id"
    await sh -c '! squeue -h -j "$0" | grep -q .' "$id"
}

test_respawn_in_an_allocation() {
    check 0 "${allocate[@]}" "$bulkhead" run --bind-to none -n 4 "${heat[@]}" --respawn --kill 3@250
    survived 4
}

long_allocation_is_oversubscribed_or_used_in_part() {
    check 0 "${allocate[@]}" "$bulkhead" run --host node3,node1 --map-by node -n 40 hostname
    lines out 20 '^node1$'
    lines out 20 '^node3$'
}

test_allocation_outlives_a_rank_and_a_node() {
    start "${allocate[@]}" "$bulkhead" run --bind-to none --map-by node "${heat[@]}" --kill 3@150
    await has_lines out 1 '^step .* on 5 ranks'
    "$CLUSTER" crash node3
    scontrol update NodeName=node3 State=down Reason=crashed
    finish 0
    survived 3
    lines err 3 '^bulkhead: rank (3 .* was killed by SIGKILL|[25] .* on node3\) was )'
    start_nodes node3
    scontrol update NodeName=node3 State=resume
    await is_ready
}

# Slurm holds a requeued job back for two minutes, unless it is told otherwise.
long_example_script_requeues_and_resumes() {
    local id

    : >out
    id=$(sbatch --parsable -N 3 --ntasks-per-node 2 --mem 1 -o out -e err \
        "$sources/examples/requeue.sh" "${heat[@]}" --steps 5000) || fail "sbatch is refused"
    await has_lines out 1 '^step '
    scancel --signal USR1 "$id"
    await sh -c "squeue -h -j $id -t pending | grep -q ."
    lines out 0 '^checksum'
    scontrol update JobId="$id" StartTime=now
    await has_lines out 1 '^checksum'
    lines out 1 '^step +100 of'
    "$bulkhead" run -n 1 -x BULKHEAD_NET_DEVICE=lo "${heat[@]}" --steps 5000 >expected
    has out "^$(grep '^checksum' expected)$"
}

long_rank_is_frozen() {
    freeze_rank
    finish 137
}

long_partition() {
    partition_network
    finish 1
}

long_node_is_isolated() {
    isolate_node
    "$CLUSTER" heal # srun waits for that host's ranks
    finish 1
}

# Slurm takes minutes to notice by itself. The job must outlive that moment too, so it is held until
# srun has heard of it.
long_node_crashes() {
    local survivors

    start_heat
    mapfile -t survivors < <({ ip netns pids node1 && ip netns pids node2; } | grep -Fxf <(pgrep -x heat))
    kill -STOP "${survivors[@]}"
    "$CLUSTER" crash node3
    scontrol update NodeName=node3 State=down Reason=crashed
    await has_lines err 1 'Node failure on node3'
    kill -CONT "${survivors[@]}"
    await_result 4
    finish 0
    start_nodes node3
    scontrol update NodeName=node3 State=resume
    await is_ready
}

run_cases

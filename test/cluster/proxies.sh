#!/bin/bash
# `bulkhead run --host` does on several hosts what it does on one.
# shellcheck disable=SC2016 source=test/cluster/check.sh
source "$(dirname "$0")/check.sh"

need_prterun
hosts=(--bind-to none --host 'node1,node2,node3')

test_placement_and_environment() {
    printf 'node1 slots=2\r\nnode2:1\r\n' >hosts
    echo words | A=one LD_LIBRARY_PATH=/libraries run 0 --hostfile hosts --tag-output -x A -- sh -c \
        'echo "$(hostname) $(pwd) $A $LD_LIBRARY_PATH $BULKHEAD_NET_DEVICE $1 $(cat)"' - : || exit
    lines out 1 "^\[0\] node1 $PWD one /libraries eth0 : words$"
    lines out 2 "^\[(1\] node1|2\] node2) $PWD one /libraries eth0 : $"
    lines err 0 ''
    run 0 --host node1,node2 --map-by node -n 4 --tag-output hostname
    lines out 4 '^\[([02]\] node1|[13]\] node2)$'
    run 0 "${hosts[@]}" -n 1 "$program" init app finalize : -n 2 "$program" init app finalize
    lines out 3 'rank 0 runs program 0|rank [12] runs program 1'
}

test_output_is_complete() {
    "$bulkhead" run "${hosts[@]}" seq 400000 | { sleep 0.3 && sort | uniq -c; } >counted
    lines counted 400000 '^ *3 '
}

test_cannot_start() {
    run 127 "${hosts[@]}" ./absent
    lines err 1 ''
    has err 'on node.: cannot run ./absent'
    run 2 "${hosts[@]}" -x BULKHEAD_NET_DEVICE=pigeon "$program" init
    lines err 1 ''
    has err 'on node.: BULKHEAD_NET_DEVICE=pigeon'
    run 1 --host node1,node9 true
    has err '^bulkhead: .*did not start.*ssh'
}

test_status() {
    run 5 "${hosts[@]}" "$program" init finalize 2:exit=5
    run 42 "${hosts[@]}" "$program" init 1:abort=42 pause
    lines err 1 '^bulkhead: '
    run 0 "${hosts[@]}" --initial-errhandler return "$program" init 1:raise=15 await=1 finalize
    lines err 1 '^bulkhead: rank 1 \(pid [0-9]+ on node2\) was killed by SIGTERM'
    run 143 "${hosts[@]}" "$program" init 1:raise=15 0:await=1 pause
    run 0 "${hosts[@]}" "$program" 1:exit=0 init return shrink finalize
    lines out 2 'is one of 2'
}

test_spawn() {
    run 6 "${hosts[@]}" --tag-output "$program" init 1:spawn=0 1:spawn=2 barrier finalize
    lines out 2 '^\[1\] spawn (refused|succeeded)$'
    has out refused
    lines out 2 '^\[2,[01]\] rank [01] is ready'
    lines err 0 ''
}

# mock_prterun SUBCOMMAND: a prterun that starts the one rank of the namespace job27331, on this host.
mock_prterun() {
    printf '#!/bin/sh\nPMIX_NAMESPACE=job27331 PMIX_RANK=0 exec "%s" %s\n' "$bulkhead" "$1" >mock
    chmod +x mock
}

# Without one, each rank would fetch every address.
test_deaths_in_start_up_leave_a_directory() {
    BULKHEAD_LOG=pmix run 137 --bind-to none --host node1:6,node2:6 \
        sh -c 'case $PMIX_RANK in 0 | 7) kill -9 $$ ;; esac; exec "$@"' - "$program" init finalize
    lines err 10 'has (the|its leader.s) directory'
}

test_both_spellings_start_a_rank() {
    for name in proxy keeper; do
        mock_prterun $name
        BULKHEAD_NET_DEVICE=lo BULKHEAD_PRTERUN=./mock run 0 --host node1 echo started
        lines out 1 '^started$'
    done
}

# The mock's PMIx server answers after the rank's death, with more than a closed socket would take.
test_pmix_server_can_answer_a_dead_rank() {
    cat >mock <<EOF
#!/usr/bin/env python3
import os, socket, subprocess
listener = socket.create_server(("127.0.0.1", 0))
os.environ.update(PMIX_NAMESPACE="job27332", PMIX_RANK="0",
                  PMIX_SERVER_URI41="mock.0;tcp4://127.0.0.1:%d" % listener.getsockname()[1])
placeholder = subprocess.Popen(["$bulkhead", "proxy"])
with listener.accept()[0] as client, open("$PWD/served", "w") as log:
    client.sendall(b"connected\\n")
    client.recv(1)  # the end of the connection
    client.sendall(bytes(16 << 20))
    print("answered, placeholder", placeholder.poll() or "alive", file=log)
placeholder.wait()
EOF
    chmod +x mock
    BULKHEAD_NET_DEVICE=lo BULKHEAD_PRTERUN=./mock run 137 --host node1 bash -c \
        'exec 3<>"/dev/tcp/127.0.0.1/${PMIX_SERVER_URI41##*:}"; read -r <&3; kill -9 $$'
    has served '^answered, placeholder alive$'
}

# The second prterun is a mock, whose proxy claims the namespace of the first job.
test_colliding_job_number_is_rejected() {
    printf '#!/bin/sh\n[ -e taken ] || exec "%s" "$@"\nPMIX_NAMESPACE=$(cat taken) PMIX_RANK=0 exec "%s" keeper 2\n' \
        "$prterun" "$bulkhead" >mock
    chmod +x mock
    BULKHEAD_PRTERUN=$PWD/mock run 0 --host node1 sh -c \
        'echo "$PMIX_NAMESPACE" >taken; exec "$0" init spawn=1 finalize' "$program"
    lines out 1 ''
    lines out 1 '^spawn refused$'
    lines err 1 'is not started: another job has the same id'
}

test_signals() {
    start "$bulkhead" run "${hosts[@]}" "$program" init ready pause
    await has_lines out 3 ready
    kill -TERM "$job"
    finish 143
    await is_over
    start "$bulkhead" run "${hosts[@]}" "$program" init ready pause
    await has_lines out 3 ready
    kill -KILL "$job"
    finish 137
    await is_over
}

# The launcher runs on node1, with rank 0.
test_detached_job_outlives_the_launchers_host() {
    check 0 "$CLUSTER" on node1 "$bulkhead" run --detach "${hosts[@]}" "$program" init return ready go \
        shrink finalize
    id=$(cat out)
    await are_ready 3
    "$CLUSTER" crash node1
    touch go
    check 0 "$bulkhead" wait "$id"
    has "bulkhead-$id/1.2.out" '^rank 2 is one of 2$'
    await is_over
    # The reaper, which would remove it, has crashed with the launcher.
    rm -f "$BULKHEAD_STATE_DIR"/job-*/relay.sock
}

# The launcher's ping reaches node2 while the exit of its rank is still under way.
test_exit_outlasts_an_outage() {
    start "$bulkhead" run --bind-to none --host node1,node2 "$program" init ready go finalize
    await has_lines out 2 ready
    "$CLUSTER" cut node2 head
    touch go
    # shellcheck disable=SC2046
    await in_state XZ $(ready_pids)
    sleep 1.5 # three failure timeouts
    "$CLUSTER" heal
    finish 0
    lines err 0 ''
}

long_host_freezes_after_finalize() {
    start "$bulkhead" run --bind-to none --host node1,node2 "$program" init finalize ready go
    await has_lines out 2 ready
    ip netns pids node2 | xargs kill -STOP
    touch go
    finish 137
    lines err 1 '^bulkhead: rank 1 .* was evicted: it stayed stopped'
    "$CLUSTER" crash node2
}

# A launcher that is cut off must not take the job for dead, nor start a second one beside it.
long_detached_job_outlives_an_isolated_launcher() {
    check 0 "$CLUSTER" on node1 "$bulkhead" run --detach --max-restarts 1 --bind-to none \
        --host node2,node3 "$program" init ready go barrier finalize
    id=$(cat out)
    await are_ready 2
    "$CLUSTER" isolate node1
    await has_lines "bulkhead-$id/launcher.log" 1 'waits for their records'
    touch go
    check 0 "$bulkhead" wait "$id"
    lines "bulkhead-$id/1.0.out" 1 ready
}

# While the launcher waits for its proxies, other clients may connect too.
test_unauthenticated_connections_are_dropped() {
    local port

    printf '#!/bin/sh\nuntil [ -e go ]; do sleep 0.01; done\nexec "%s" "$@"\n' "$prterun" >slow
    chmod +x slow
    BULKHEAD_PRTERUN=./slow start "$bulkhead" run "${hosts[@]}" echo started
    await sh -c "ss -Hltnp | grep -q 'pid=$job,'"
    port=$(ss -Hltnp | awk "/pid=$job,/"' { sub(/.*:/, "", $4); print $4 }')
    exec 3<>"/dev/tcp/127.0.0.1/$port" 4<>"/dev/tcp/127.0.0.1/$port" 5<>"/dev/tcp/127.0.0.1/$port"
    printf 'GET / HTTP/1.0\r\n\r\n' >&3
    printf '\1\0\0\0\4\0\0\0junk' >&4
    timeout 20 cat <&3 >/dev/null && timeout 20 cat <&4 >/dev/null
    [ $? != 124 ] || fail "a client without the secret was kept"
    touch go
    finish 0
    lines out 3 started
}

run_cases

#!/bin/bash
# The heat solver on three hosts, with a kill every 2 s, a host that is lost and given back, and two
# preemptions. Checks the size, the checksum and the memory, and prints the share of useful time.
# usage: test/cluster/cluster.sh run 3 test/bench/recovery/long_run.sh BULKHEAD HEAT [SECONDS]
# shellcheck source=test/job/launcher/check.sh
source "$(dirname "$0")/../../job/launcher/check.sh"

duration=${3:-1200} interval=500
heat=("$program" --size 384 --interval "$interval" --respawn)
# The hosts share this machine's cores, which they cannot know.
export BULKHEAD_FAILURE_TIMEOUT=2s BULKHEAD_WAIT=sleep BULKHEAD_REGROW=1

ranks() {
    ps -C heat -o pid=,state= | awk '$2 != "Z" { print $1 }'
}

last_step() {
    tail -n 100 out | awk '$2 == "step" { step = $3 } END { print step + 0 }'
}

has_passed() {
    [ "$(last_step)" -gt "$1" ]
}

stamp() {
    while read -r line; do
        echo "$EPOCHREALTIME $line"
    done >>out
}

resume() {
    local step

    step=$(last_step)
    echo "$EPOCHREALTIME start" >>out
    BULKHEAD_CHECKPOINT_DIR=$PWD/checkpoints "$bulkhead" run --host node1:2,node2:2,node3:2 \
        --bind-to none --grace 20s "${heat[@]}" --steps "$steps" > >(stamp) 2>>err &
    job=$!
    await has_passed "$step"
}

preempt() {
    kill -TERM "$job"
    finish 143
    resume
}

# The others must be a majority.
lose_host() {
    local here

    here=$(ip netns pids node2 | grep -cxFf <(ranks))
    [ "$(ranks | wc -l)" = 6 ] && [ "$here" -ge 1 ] && [ "$here" -le 2 ] || return
    "$CLUSTER" isolate node2
    "$CLUSTER" crash node2
}

# Its ranks have moved to the other hosts by now, so the team grows by one.
give_host_back() {
    "$CLUSTER" heal
    until ip netns pids node2 | grep -qxFf <(ranks); do
        "$CLUSTER" on node1 "$bulkhead" grow -n 1 --host node2 >/dev/null 2>&1
        sleep 2
        [ $SECONDS -lt "$duration" ] || fail "the host has not come back"
    done
}

# The last run gets as many steps as fill the rest of the time.
preempt_and_set_the_end() {
    steps=$(($(last_step) * duration * 51 / 50 / SECONDS / interval * interval))
    preempt
}

# Useful time is what the steps would take at the pace of the intervals that nothing has disturbed.
print_useful_time() {
    awk -v count=$((steps / interval)) 'NR == 1 { began = $1 }
        $2 == "step" && previous == "step" { calm += $1 - time; calm_count++ }
        { previous = $2; time = $1 }
        END { printf "%d s, of which %.0f%% useful\n", time - began,
                  100 * count * calm / calm_count / (time - began) }' out
}

check_memory() {
    awk -v last=$SECONDS '{ tenth = int(10 * $1 / (last + 1)); if ($2 > most[tenth]) most[tenth] = $2 }
        END { printf "largest rank in each tenth, KiB:"; for (i = 0; i < 10; i++) printf " %d", most[i]
              print ""; exit most[9] > 1.2 * most[0] }' memory || fail "the memory has grown"
}

test_long_run() {
    local events=(preempt lose_host give_host_back preempt_and_set_the_end) next=0 kills=0

    steps=2000000000 SECONDS=0
    : >out
    resume
    while sleep 2 && [ "$(last_step)" -lt $((steps - steps / 200)) ] && kill -0 "$job"; do
        echo "$SECONDS $(ps -C heat -o rss= | sort -n | tail -n 1)" >>memory
        if [ $next -lt 4 ] && [ $SECONDS -ge $(((next + 1) * duration / 5)) ] && "${events[next]}"; then
            next=$((next + 1))
        else
            kill -KILL "$(ranks | shuf -n 1)" && kills=$((kills + 1))
        fi
    done
    finish 0
    [ $next = 4 ] || fail "it never came to ${events[next]}"
    await has_lines out 1 checksum
    has out " step +$steps of $steps on 6 ranks"
    echo "$steps steps through $kills kills"
    print_useful_time
    check_memory
    "$bulkhead" run -n 1 -x BULKHEAD_NET_DEVICE=lo "${heat[@]}" --steps "$steps" >undisturbed
    has out " $(grep '^checksum' undisturbed)$"
    grep '^checksum' undisturbed
}

run_cases

#!/bin/bash
# Jobs whose ids collide fail to connect, on both sides, and harm no other connection.
# usage: collision.sh MOCK_LAUNCHER PROGRAM CASE
set -euo pipefail

launcher=$(realpath "$1") program=$(realpath "$2")
directory=$(mktemp -d)
trap 'rm -rf "$directory"' EXIT
cd "$directory"
# Both hash to the job id 5a764bbd.
first=job-104852 second=job-130756
pids=()

# start NAMESPACES RANKS STEP...
start() {
    TMPDIR=$(mktemp -d -p "$directory") "$launcher" "$1" "$2" "$program" "${@:3}" &
    pids+=($!)
}

case $3 in
own-job)
    start $first 2 '!accept' a
    start $second 2 '!connect' a
    ;;
larger-job) # One root has a rank that the other job lacks.
    start $first 3 '!accept' a '!connect' b
    start $second 1 '!connect' a '!accept' b
    ;;
connected-job) # The second job comes as a client, and then as a server.
    start other 2 accept a '!accept' b '!connect' c
    start $first 2 connect a
    start $second 2 '!connect' b '!accept' c
    ;;
ended-job)
    start other 2 accept a disconnect last '!accept' b '!connect' c accept d
    start $first 2 connect a
    wait "${pids[1]}"
    unset 'pids[1]'
    start $second 3 '!connect' b '!accept' c
    start last 1 connect d
    ;;
third-jobs) # The leaders' own jobs are not the ones that collide.
    start left 2 accept a '!accept' c
    start right 1 accept b '!connect' c
    start $first 1 connect a
    start $second 2 connect b
    ;;
spawn-own-job)
    start $first,$second,next 2 '!spawn' 3 spawn 1
    ;;
spawn-connected-job)
    start parents,$first,$second,next 2 spawn 2 '!spawn' 2 spawn 1
    ;;
*) exit 2 ;;
esac
for pid in "${pids[@]}"; do
    wait "$pid"
done

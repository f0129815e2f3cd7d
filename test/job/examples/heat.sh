#!/bin/sh
# The heat solver gives the checksum of an undisturbed run on one rank, whoever dies.
# usage: heat.sh BULKHEAD HEAT
set -eu
bulkhead=$1 heat=$2

# Prints the last checksum, and fails if the job does.
checksum() {
    ranks=$1
    shift
    output=$("$bulkhead" run -n "$ranks" "$heat" --size 100 --steps 200 --interval 20 "$@")
    echo "$output" >&2
    echo "$output" | grep '^checksum ' | tail -n 1
}

expected=$(checksum 1)
test -n "$expected"

check() {
    actual=$(checksum "$@")
    if [ "$actual" != "$expected" ]; then
        echo "heat on $*: '$actual', expected '$expected'"
        exit 1
    fi
}

# Before the first checkpoint even neighbors may die together; then two at once that are not.
check 7 --kill 5@3 --kill 6@3 --kill 0@50 --kill 2@50
# Down to one survivor, with failures just after and just before a checkpoint.
check 4 --kill 3@20 --kill 0@99 --kill 1@199
test "$(checksum 1 --steps 201)" != "$expected"

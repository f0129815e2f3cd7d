#!/bin/sh
# Checks a Promela model exhaustively. With --planted it must find a violation instead.
# Usage: verify.sh [--planted] MODEL [-DNAME=VALUE ...]
set -eu

is_planted=false
if [ "$1" = --planted ]; then
    is_planted=true
    shift
fi

if ! command -v spin >/dev/null; then
    echo "skipped: the model checker is missing; install the package spin"
    exit 77
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$1" "$work/model.pml"
shift
cd "$work"

spin "$@" -a model.pml
cc -w -O1 -DSAFETY -DNOREDUCE -o pan pan.c
./pan -n -w20 >report
cat report
if $is_planted; then
    grep -q 'assertion violated' report
    exit
fi
if grep -q 'errors: 0' report && ! grep -qiE 'not completed|too small' report; then
    exit 0
fi
spin "$@" -t -p -g model.pml | tail -n 200
exit 1

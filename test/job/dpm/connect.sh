#!/bin/sh
# Two jobs with launchers of their own connect through a port.
# usage: connect.sh BULKHEAD PROGRAM
set -eu
bulkhead=$1 program=$2
port=$TMPDIR/port

"$bulkhead" run -n 2 "$program" server "$port" &
server=$!
until [ -s "$port" ]; do
    kill -0 $server
    sleep 0.01
done
until "$bulkhead" status 2>&1 | grep -q 'rank 0 .* in MPI_Comm_accept for'; do
    kill -0 $server
    sleep 0.01
done
"$bulkhead" run -n 3 "$program" client "$port"
wait $server
"$bulkhead" run -n 2 "$program" stale "$port"
rm "$port"
"$program" alone

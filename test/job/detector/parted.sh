#!/bin/sh
# A client's abort ends the server unless they have disconnected.
# usage: parted.sh BULKHEAD PROGRAM HOW SERVER_STATUS
set -u
bulkhead=$1 program=$2 how=$3 expected=$4
port=$TMPDIR/port input=$TMPDIR/input

mkfifo "$input"
"$bulkhead" run -n 2 "$program" server "$port" "$how" <"$input" &
server=$!
exec 3>"$input"
until [ -s "$port" ]; do
    kill -0 $server || exit 1
    sleep 0.01
done
"$bulkhead" run -n 2 "$program" client "$port" "$how" 3>&-
client_status=$?
[ "$expected" != 0 ] || exec 3>&-
wait $server
server_status=$?
rm "$port" "$input"
echo "the client ended with $client_status, the server with $server_status"
[ $client_status = 7 ] && [ $server_status = "$expected" ]

#!/bin/sh
# An application whose file is gone cannot be respawned by a wrapper that names that file itself,
# which is said once.
# usage: rebuilt.sh BULKHEAD UNFIT
set -eu
cp "$2" "$TMPDIR/program"
# The copy is no longer beside the library.
libraries=$(dirname "$(ldd "$2" | awk '/libmpi_abi/ { print $3 }')")
output=$(LD_LIBRARY_PATH=$libraries "$1" run -n 3 sh -c "exec '$TMPDIR/program' rebuilt" 2>&1)
echo "$output"
[ "$(echo "$output" | grep -c 'cannot r')" -eq 1 ]

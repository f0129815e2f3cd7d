#!/bin/sh
# tune.sh BULKHEAD PROGRAM: the file that `bulkhead tune` writes serves a job, and a bad one stops it.
set -eu
file=$TMPDIR/tuning
trap 'rm -f "$file"' EXIT
export BULKHEAD_TUNING="$file"
"$1" tune "$file"
grep -q '^oversubscribed_eager_limit = [0-9]*K$' "$file"
# No key goes beyond what was measured.
awk '!/^#/ && $3 + 0 > 2048 { exit 1 }' "$file"
"$1" run -n 2 "$2" sender_is_absent
printf 'resend_copy_limit = 16K\ncopy_limit = 64K\n' >"$file"
"$1" run -n 2 "$2" resent_buffer_arrives_as_it_is
for keys in 'ring_limit = 1\nstreaming_size = 1\nlong_fragment_size = 1G' \
    'ring_limit = 0\nstreaming_size = 0'; do
    printf '%b\n' "$keys" >"$file"
    "$1" run -n 2 "$2" sender_is_absent
done
echo 'eager_limit = soon' >"$file"
if "$1" run -n 2 "$2" sender_is_absent; then exit 1; fi
if "$1" tune "$file/below"; then exit 1; fi

#!/bin/sh
# domains.sh PROGRAM ARGUMENT...: one rank, bound to one of two CPUs that hwloc takes for two NUMA
# nodes. On a machine with one CPU it stays unbound.
cpus=$(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2])')
first=${cpus% *} second=${cpus#* }
[ "$first" != "$second" ] || exec "$@"
export HWLOC_SYNTHETIC="package:2 [numa] l3:1 core:1 pu:1(indexes=$first,$second)"
[ $((PMIX_RANK % 3)) = 0 ] && cpu=$first || cpu=$second
exec taskset -c "$cpu" "$@"

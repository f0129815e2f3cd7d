#!/bin/bash
# Command lines for other launchers give the placement, binding and environment that they give there.
# shellcheck disable=SC2016 source=test/cluster/check.sh
source "$(dirname "$0")/check.sh"

need_prterun
export BULKHEAD_NET_DEVICE=lo HWLOC_SYNTHETIC='package:2 numa:2 l3:1 core:3 pu:2'
peers=$(dirname "$(command -v "$prterun")")/../..

before_case() {
    printf 'node1 slots=4\nnode2 slots=4\n' >slots
    printf 'node1 slots=1\nnode2 slots=3\n' >uneven
    printf 'node%d\n' 2 1 2 >sequence
    printf 'node1:2\nnode2:1\n' >machines
    printf 'rank 0=node2 slot=1:1\nrank 1=node1 slot=0-2\nrank 2=node2 slot=3\n' >ranks
    printf -- '# two programs\n-n 1 -env A 1 ./P\n-n 2 -env B 2 ./P\n' >programs
    printf '#!/bin/sh\necho "is ${PMI_RANK:-$OMPI_COMM_WORLD_RANK} $(uname -n) ${A:+/A=$A}${B:+/B=$B}"\n' >P
    printf '#!/bin/sh\nunset A B\nexec /run/cluster/ssh "$@"\n' >ssh
    chmod +x P ssh
    export PRTE_MCA_plm_ssh_agent=$PWD/ssh HYDRA_LAUNCHER_EXEC=$PWD/ssh
}

# Each of these runs a command line, and prints "is RANK HOST VARIABLES" and "cpus RANK LIST".

bulkhead_run() {
    env "${variables[@]}" "$bulkhead" run --report-bindings "$@" 2>&1 |
        sed -E 's/^bulkhead: rank ([0-9]+) .*: CPUs /cpus \1 /'
}

bulkhead_dry_run() {
    "$bulkhead" run --dry-run "$@" 2>&1 |
        sed -E 's/^rank ([0-9]+) on ([^:]+): (CPUs ([^:]+))?.*/is \1 \2\ncpus \1 \4/'
}

# It prints its map before it fails to bind to CPUs that this machine lacks.
openmpi_run() {
    env "${variables[@]}" HWLOC_THISSYSTEM=1 "$peers/openmpi/bin/mpirun" --allow-run-as-root \
        --display map "$@" 2>&1 | tr -d '\0' | awk '
        /Data for node/ { host = $4 }
        /^is / { print }
        /Process rank/ {
            sub(/.*Process rank: /, "")
            print "is", $1, host
            width = /hwt:/ ? 1 : 2
            rank = $1
            mask = ""
            gsub(/package\[[0-9]\]/, "")
            sub(/.*Bound:/, "")
            for (i = split($0, ranges, /[^-0-9]+/); i > 0; i--)
                if ((n = split(ranges[i], ends, "-")) > 0)
                    for (cpu = ends[1] * width; cpu < (ends[n] + 1) * width; cpu++)
                        used[rank, cpu] = 1
            for (cpu = 0; cpu < 24; cpu++) mask = mask ((rank, cpu) in used)
            print "mask", rank, mask
        }'
}

# It prints the bindings by local rank.
mpich_run() {
    env "${variables[@]}" HYDRA_TOPO_DEBUG=1 "$peers/mpich/bin/mpiexec" "$@" 2>&1 |
        sed -E 's/^process ([0-9]+) binding: /local \1 /'
}

# All hosts are alike, so a local rank has the same binding on each.
summarize() {
    awk 'function list(mask, text, first, last) {
            for (first = 1; first <= length(mask); first = last + 1) {
                for (last = first; substr(mask, last, 2) == "11"; last++);
                if (substr(mask, first, 1) == "1")
                    text = text (text == "" ? "" : ",") first - 1 (last > first ? "-" last - 1 : "")
            }
            return text
        }
        $1 == "is" { host[$2] = $3; variables[$2] = variables[$2] $4 }
        $1 == "cpus" { cpus[$2] = $3 }
        $1 == "mask" { cpus[$2] = list($3) }
        $1 == "local" { of_local[$2] = list($3) }
        END {
            for (rank = 0; rank in host; rank++) {
                bound = cpus[rank] of_local[seen[host[rank]]++ + 0]
                printf "%s%s/%s%s", rank ? " " : "", host[rank], bound == "" ? "-" : bound, variables[rank]
            }
        }'
}

# compare bulkhead|dry|peer: a dry run serves for the rows without variables.
compare() {
    local peer line expected got word runner rows=0 wrong=0
    local -a variables arguments

    while IFS='|' read -r peer line expected; do
        variables=() arguments=() runner=bulkhead_run
        for word in $line; do
            if [[ ${#arguments[@]} = 0 && $word == [AB]=* ]]; then
                variables+=("$word")
            else
                arguments+=("${word/#P/./P}")
            fi
        done
        [[ $1 != dry || $expected == *=* ]] || runner=bulkhead_dry_run
        [ "$1" != peer ] || runner=${peer% }_run
        "$runner" "${arguments[@]}" </dev/null >out
        got=$(summarize <out)
        rows=$((rows + 1))
        if [ " $got" != "$expected" ]; then
            printf '%s:%s\n  gives %s\n  not  %s\n' "$runner" "$line" "$got" "$expected"
            wrong=$((wrong + 1))
        fi
    done < <(grep '^[a-z]' "$sources/test/cluster/command_lines.txt")
    [ $rows -ge 40 ] || fail "the table has only $rows rows"
    [ $wrong = 0 ] || fail "$wrong of $rows rows differ"
}

test_table() {
    compare dry
}

long_table_in_real_jobs() {
    compare bulkhead
}

# Only on request, with CASES=table_is_true_of_the_peers, when the table changes. It runs no Bulkhead,
# and now and then Open MPI's mpirun hangs after its failure to bind, or MPICH's prints nothing.
table_is_true_of_the_peers() {
    if [ ! -x "$peers/openmpi/bin/mpirun" ] || [ ! -x "$peers/mpich/bin/mpiexec" ]; then
        echo "Open MPI and MPICH are not beside each other, as ./dev bench installs them"
        return
    fi
    compare peer
}

run_cases

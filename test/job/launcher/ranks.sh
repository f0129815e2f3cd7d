#!/bin/bash
# What each rank gets on one host: CPUs, GPUs, variables, input and output files; and injected faults.
# shellcheck disable=SC2016 source=test/job/launcher/check.sh
source "$(dirname "$0")/check.sh"

# planned EXPECTED ARGUMENT...: the bindings of a dry run, between spaces.
planned() {
    HWLOC_SYNTHETIC='package:2 core:4 pu:2' run 0 --dry-run "${@:2}" true
    [ "$(sed -E 's/^[^:]*: (CPUs |not )?//; s/: true$//' out | paste -sd ' ')" = "$1" ] ||
        fail "${*:2} does not give $1"
}

test_other_spellings_and_scopes() {
    planned '0-7 8-15' -n 2 --bind-to-socket
    planned '0-1 2-3' -n 2 --bycore --bind-to-core --display-allocation
    PRTE_MCA_hwloc_default_binding_policy=none planned 'bound bound' -n 2
    OMPI_MCA_hwloc_base_binding_policy=none planned '0-1 2-3' -n 2 --bind-to core
    lines err 0 warning
    planned '0-1 2-3' -n 1 --cpus-per-rank 4 true : -n 1 --cpus-per-rank 1
    has err 'warning: --cpus-per-rank holds for all programs, so 1 replaces 4'
}

test_threads_get_cpus() {
    OMP_NUM_THREADS=4 planned '0-7 8-15' -n 2
    OMP_NUM_THREADS=4,2 planned '0-3 4-7 8-11' -n 3
    OMP_NUM_THREADS=4 planned 'bound bound bound bound bound' -n 5
    OMP_NUM_THREADS=4 planned '0-1 2-3' -n 2 --bind-to core
    planned '0-5 8-13' -n 2 -x OMP_NUM_THREADS=3
    planned '0-5 8-13' --cpus-per-rank 3
    planned '0-9' --cpus-per-rank 5
    planned '0-7 8-15 0-7' -n 3 --cpus-per-rank 4 --oversubscribe
    HWLOC_SYNTHETIC='core:8 pu:1' run 2 -n 3 --cpus-per-rank 4 touch started
    lines err 1 '3 ranks with 4 CPUs each do not fit: the host has 8'
    [ ! -e started ] || fail "a rank was started"
}

test_gpus_per_rank() {
    local tell=(--tag-output sh -c 'echo $CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER')

    CUDA_VISIBLE_DEVICES=GPU-a,GPU-b,5,4 run 0 -n 2 --gpus-per-rank 2 "${tell[@]}"
    lines out 2 '^(\[0\] GPU-a,GPU-b|\[1\] 5,4)$'
    unset CUDA_VISIBLE_DEVICES
    export HWLOC_XMLFILE=$sources/test/gpu/node.xml
    run 0 -n 2 --gpus-per-rank 1 --report-bindings "${tell[@]}"
    lines out 2 '^\[([01])\] \1 PCI_BUS_ID$'
    lines err 2 '^bulkhead: rank ([01]) .*: CPUs \1, GPUs \1$'
    run 2 -n 3 --gpus-per-rank 1 true
    lines err 1 '3 ranks with 1 GPUs each do not fit: the host has 2'
    run 0 -n 3 --gpus-per-rank 1 --oversubscribe "${tell[@]}"
    lines out 2 '\] 0 '
}

test_rank_files() {
    printf '\xef\xbb\xbfrank 1=localhost slot=1:*\r\n# first\r\nrank 0 = +n0 slot=0:1;1:0\r\n' >ranks
    planned '2-3,8-9 8-15' --rankfile ranks
    run 2 --rankfile ranks -n 3 true
    has err 'ranks lacks rank 2'
    echo 'rank 0=localhost slot=9999' >ranks
    run 2 --rankfile ranks true
    has err 'cannot bind to .9999.: the host has'
    echo 'rank 0 localhost 3' >ranks
    run 2 --rankfile ranks true
    has err 'ranks, line 1: .* write .rank 0=node1 slot=0-3.'
}

test_allocations() {
    local tell=(--dry-run --bind-to none true)

    printf 'a\na\nb\n' >pbs
    printf 'a 2 all.q@a UNDEFINED\nb 1 all.q@b UNDEFINED\n' >grid
    for variable in PBS_NODEFILE=pbs 'LSB_MCPU_HOSTS=a 2 b 1' PE_HOSTFILE=grid; do
        check 0 env "$variable" "$bulkhead" run "${tell[@]}"
        lines out 3 '^rank ([01] on a|2 on b):'
    done
    export SLURM_JOB_NODELIST='n[09-10],m' SLURM_TASKS_PER_NODE='2(x2),1'
    run 0 "${tell[@]}"
    lines out 5 '^rank ([01] on n09|[23] on n10|4 on m):'
    run 0 --host n10.example "${tell[@]}"
    lines out 2 ' on n10:'
    lines out 2 ''
    SLURM_TASKS_PER_NODE=many run 2 true
    has err 'the Slurm allocation in SLURM_JOB_NODELIST'
    SLURM_JOB_NODELIST=$(uname -n) SLURM_TASKS_PER_NODE=3 run 0 echo here
    lines out 3 here
}

test_variables_for_wrappers() {
    run 0 -n 2 sh -c 'echo $BULKHEAD_RANK/$BULKHEAD_SIZE $BULKHEAD_LOCAL_RANK/$BULKHEAD_LOCAL_SIZE \
        $OMPI_COMM_WORLD_LOCAL_RANK $MPI_LOCALRANKID; exec "$0" init finalize' "$program"
    lines out 2 '^([01])/2 \1/2 \1 \1$'
    lines err 0 ''
    run 0 -n 1 env A=$'"\\\n' printenv BULKHEAD_COMMAND
    [ "$(cat out)" = '["env","A=\"\\\u000a","printenv","BULKHEAD_COMMAND"]' ] || fail "wrong command"
    A=1 B=2 run 0 -n 1 -genvlist A sh -c 'echo "$A.$B"'
    lines out 1 '^1\.$'
}

test_other_launchers_options() {
    mkdir tools && ln -s /bin/echo tools/say
    run 0 --mca btl self --mca mca_base_env_list 'A=1;B=2' -launcher ssh --mca pml ob1 -n 1 printenv A B
    lines out 2 '^[12]$'
    lines err 1 ''
    has err 'warning: .* ignored: --mca btl, -launcher, --mca pml;'
    printf -- '-genv A 1\n-n 1 -path tools \\\n  say "a  b" # comment\n-n 2 printenv A\n' >programs
    run 0 -configfile programs
    lines out 3 '^(a  b|1)$'
}

test_input_to_other_ranks() {
    seq 100000 >numbers
    run 0 -n 3 --tag-output --stdin 2 wc -l <numbers
    lines out 3 '^(\[2\] 100000|\[[01]\] 0)$'
    run 0 --stdin all -n 2 wc -l : -n 1 true <numbers
    lines out 2 '^100000$'
    run 0 -n 1 --stdin none wc -l <numbers
    lines out 1 '^0$'
}

test_output_files() {
    local tell=(-n 2 sh -c 'echo out $BULKHEAD_RANK; echo err $BULKHEAD_RANK >&2')

    run 0 --output-filename logs/job "${tell[@]}"
    lines out 2 '^out'
    lines logs/job.1.1.out 1 '^out 1$'
    lines logs/job.1.0.err 1 '^err 0$'
    run 0 --output dir=tree:nocopy,merge "${tell[@]}"
    lines out 0 ''
    lines tree/1/rank.1/stdout 2 '^(out|err) 1$'
    echo old >all
    run 0 -outfile-pattern all -errfile-pattern 'e%%.%r' -prepend-pattern '%r> ' "${tell[@]}"
    lines all 2 '^([01])> out \1$'
    lines all 2 ''
    lines e%.1 1 '^1> err 1$'
    run 0 --timestamp-output --tag-output -n 1 echo text
    lines out 1 '^\[[-0-9]{10} [:.0-9]{12}\] \[0\] text$'
    run 1 -outfile-pattern /dev/full -n 1 echo lost
    has err 'No space'
}

test_progress_shows_as_it_is_drawn() {
    start "$bulkhead" run -n 1 sh -c 'printf "bar 1\r"; printf dots... >&2; exec "$0" go' "$program" : \
        -n 1 "$program" go
    await has_lines out 1 'bar 1'
    await has_lines err 1 dots
    touch go
    finish 0
}

test_abort_on_failure() {
    run 137 --abort-on-death -n 3 "$program" init return 1:raise=9 pause
    lines err 1 ''
    has err 'rank 1 .* was killed by SIGKILL; ending the job$'
    run 137 --abort-on-failure -n 2 "$program" init return 0:raise=9 await=0 finalize
    run 3 --abort-on-failure -n 1 sh -c 'exit 3' : -n 1 sleep 600
    run 0 --abort-on-failure -n 2 "$program" init finalize
}

test_restarts() {
    run 0 --max-restarts 5 -outfile log -n 1 sh -c 'echo run $BULKHEAD_RESTARTS; [ $BULKHEAD_RESTARTS = 2 ]'
    [ "$(paste -sd ' ' log)" = 'run 0 run 1 run 2' ] || fail "the runs were not counted"
    lines err 2 'failed with status 1; restart [12] of at most 5'
    run 7 --max-restarts 1 -n 1 "$program" init abort=7
    lines err 2 'aborted the job'
    has err 'allows no more'
    run 124 --max-restarts 1 --timeout 0.05 -n 1 sleep 600
    lines err 0 restart
    run 127 --max-restarts 1 ./absent
    lines err 0 restart
}

test_grace() {
    start "$bulkhead" run --grace 1h -n 1 sh -c \
        'trap "touch signaled; $0 go; echo saved; exit" TERM; echo ready; sleep 600 & wait' "$program"
    await has_lines out 1 ready
    kill -TERM "$job"
    await test -e signaled
    sleep "${TEST_LONG:+3}.1" # in the long run, beyond the default
    touch go
    finish 143
    has out saved
    run 124 --grace 0 --timeout 0.1 -n 1 sh -c 'trap "" TERM; sleep 600'
}

test_faults_that_never_strike_are_reported() {
    run 0 -n 2 --kill 1@450 --freeze 0@1h --chaos 1000h:1 true
    has err 'warning: --kill 1@450 never struck: it means 450 seconds'
    has err 'warning: --freeze 0@3600 never struck'
    has err 'warning: --chaos never struck'
}

test_chaos_follows_its_seed_and_spares_the_last_rank() {
    for name in first second; do
        rm -f go
        start "$bulkhead" run -n 6 --chaos 5ms:7 "$program" go
        await has_lines err 5 'killed by SIGKILL'
        touch go
        finish 137
        has err 'give --chaos 0.005:7'
        grep -oE 'rank [0-9] ' err | sort >$name
        lines $name 5 ''
    done
    cmp -s first second || fail "the same seed spared another rank"
}

test_every_option_is_documented_and_completed() {
    local name

    "$bulkhead" run --complete '' | sort >names
    sed 's/\\-/-/g; s/\\f.//g' "$sources/cli/manual/bulkhead.1" >manual
    cat "$sources"/doc/*.md >pages
    for name in manual pages; do
        grep -oE -- '-[-_a-zA-Z]+' $name | sort -u | comm -13 - names >out
        lines out 0 ''
    done
    check 0 bash -c '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=3; _bulkhead; echo "${COMPREPLY[@]}"' \
        "$sources/cli/manual/bulkhead.bash" "$bulkhead" run --map-by n
    lines out 1 '^node numa$'
}

run_cases

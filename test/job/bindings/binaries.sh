#!/bin/bash
# Programs that other MPIs' wrappers have built, under `bulkhead run`.
# Usage: binaries.sh BUILD
set -euo pipefail
build=$1
here=$(dirname "$(realpath "$0")")
peers=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/bulkhead/peers
if [ ! -x "$peers/mpich/bin/mpicc" ] || [ ! -x "$peers/openmpi/bin/mpicc" ]; then
    echo "needs MPICH and Open MPI in $peers, where ./dev bench installs them"
    exit 77
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export MPICH_CC=gcc MPICH_FC=gfortran OMPI_CC=gcc

# expect TEXT OPTION...: the job succeeds, and prints that.
expect() {
    local text=$1 output

    shift
    output=$("$build/cli/bulkhead" run "$@" 2>&1) && [[ $output == *"$text"* ]] && return
    printf 'bulkhead run %s\n%s\n' "$*" "$output"
    exit 1
}

# The adapter's constants are those of MPICH's header.
{
    echo '#include <mpi.h>'
    echo 'int main(void) { return 0'
    grep -v '^#' "$here/../../../bindings/mpich/constants.txt" | grep -oE '\w+=\S+' |
        sed -E 's/(.*)=(.*)/|| (int)(long)(\1) != (int)\2/'
    echo '; }'
} >constants.c
gcc -I"$peers/mpich/include" constants.c -o constants
./constants

# With an RPATH and with every import bound at load, as conda builds them.
flags=("-Wl,--disable-new-dtags,-z,now,-rpath,$peers/mpich/lib" "-Wl,--allow-shlib-undefined")
"$peers/mpich/bin/mpicc" "$here/mpich.c" -o c "${flags[@]}" -fPIC -Wl,-z,dynamic-undefined-weak
expect '2 survivors' -n 3 ./c
printf '#!/bin/sh\nexec ./c\n' >wrapper
chmod +x wrapper
expect '2 survivors' -n 3 --abi mpich ./wrapper

if command -v gfortran >/dev/null; then
    "$peers/mpich/bin/mpifort" "$here/include.f" -o fortran "${flags[@]}"
    expect '2 survivors' -n 3 ./fortran
    # MPICH's own Fortran library works over the adapter.
    expect '2 survivors' -n 3 -x LD_PRELOAD="$peers/mpich/lib/libmpifort.so.12" ./fortran
fi

# Spawned ranks get the adapter too, and so do ranks on other hosts.
"$peers/mpich/bin/mpicc" "$here/spawner.c" -o spawner "${flags[@]}"
expect '1 of 1 and 2 children on Bulkhead' -n 1 ./spawner
status=0
BULKHEAD_PRTERUN=$peers/openmpi/bin/prterun "$here/../../cluster/cluster.sh" run 2 \
    "$build/cli/bulkhead" run --bind-to none --host node1,node2 --abi mpich sh -c ./spawner \
    >output 2>&1 || status=$?
if [ $status != 77 ] && ! { [ $status = 0 ] && grep -q '2 of 2 and 2 children on B' output; }; then
    cat output
    exit 1
fi
# One job may mix the two ABIs.
"$build/cli/mpicc" "$here/spawner.c" -o native-spawner
expect '2 of 2 and 2 children on Bulkhead' -n 1 ./native-spawner : -n 1 ./spawner

cat >version.c <<'END'
#include <mpi.h>
#include <stdio.h>
int main(void)
{
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;

    MPI_Get_library_version(text, &length);
    return puts(text) < 0;
}
END
"$build/cli/mpicc" version.c -o native
LD_LIBRARY_PATH=$peers/mpich/lib expect Bulkhead -n 1 ./native
LD_LIBRARY_PATH=$peers/mpich/lib expect Bulkhead -n 1 sh -c ./native
LD_LIBRARY_PATH=$peers/mpich/lib expect MPICH -n 1 --abi none ./native
expect Bulkhead -n 1 --abi mpich ./native

"$peers/openmpi/bin/mpicc" version.c -o open -Wl,--allow-shlib-undefined
status=0
"$build/cli/bulkhead" run -n 2 ./open 2>errors || status=$?
[ $status = 2 ] && grep -q 'was built for Open MPI' errors

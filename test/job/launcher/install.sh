#!/bin/bash
# An installation, moved to a path with a space, and used from outside by another user.
# shellcheck source=test/job/launcher/check.sh
source "$(dirname "$0")/check.sh"

build=$program
home=$(mktemp -d '/tmp/bulkhead user.XXXXXX')
trap 'rm -rf "$home"' EXIT
prefix=$home/prefix
cp -r "$(dirname "$0")/consumer" "$home/source"
meson install -C "$build" --no-rebuild --quiet --destdir "$home/staged" || exit
installed=$(find "$home/staged" -name mpicc)
mv "${installed%/bin/mpicc}" "$prefix"
mkdir -m 700 "$home/state"
has_fortran=false
[ ! -e "$prefix/bin/mpifort" ] || has_fortran=true

become=()
if [ "$(id -u)" = 0 ]; then
    become=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    chown -R 65534 "$home"
fi

# user COMMAND...: it must succeed.
user() {
    check 0 "${become[@]}" env -i -C "$home" HOME="$home" PATH="$prefix/bin:/usr/bin:/bin" \
        BULKHEAD_STATE_DIR="$home/state" "$@"
}

# greets PROGRAM
greets() {
    user mpiexec -n 2 "$@"
    lines out 2 'hello from one of 2'
    lines err 0 ''
}

test_wrappers() {
    user mpicc -std=c99 -Wall -Wextra -pedantic -Werror -c source/hello.c
    user mpicc hello.o -o hello
    greets ./hello
    user ./hello
    has out 'hello from one of 1'
    user mpicxx -Wall -Wextra -pedantic -Werror source/hello.cc -o hello-cxx
    greets ./hello-cxx
    user mpicc -v
    user BULKHEAD_CC='gcc -O1' mpicc -show source/hello.c -o 'shown one'
    has out '^gcc -O1 -I.* -lmpi_abi$'
    user sh -c "$(cat out)"
    greets './shown one'
    user mpicc -cc='gcc -O2' -show
    has out '^gcc -O2 -I'
    user mpicc -show-compile-info
    has out "^-I\"$prefix/include\"$"
}

test_fortran() {
    $has_fortran || return 0
    user mpif90 source/hello.f90 -o hello-fortran
    greets ./hello-fortran
    user PKG_CONFIG_PATH="$prefix/lib/pkgconfig" pkg-config --define-prefix --cflags --libs bulkhead-fort
    user sh -c "gfortran source/hello.f90 -o configured-fortran $(cat out)"
    greets ./configured-fortran
}

test_manual() {
    has_complete_manual "$prefix/share/doc/bulkhead"
}

test_profiler() {
    user mpicc source/hello.c source/profiler.c -o linked
    greets ./linked
    lines out 2 'profiled 1 allreduce'
    user mpicc -shared -fPIC source/profiler.c -o profiler.so
    user mpicc source/hello.c -o plain
    greets -x LD_PRELOAD=./profiler.so ./plain
    lines out 2 'profiled 1 allreduce'
}

test_pkg_config() {
    user PKG_CONFIG_PATH="$prefix/lib/pkgconfig" pkg-config --define-prefix --cflags --libs bulkhead
    user sh -c "cc source/hello.c -o configured $(cat out)"
    greets ./configured
}

test_cmake() {
    user cmake -S source -B cmake -G Ninja -DFORTRAN="$has_fortran"
    user grep MPIEXEC_EXECUTABLE: cmake/CMakeCache.txt
    has out "=$prefix/bin/mpiexec"
    user ninja -C cmake
    greets cmake/hello
    greets cmake/hello-cxx
    ! $has_fortran || greets cmake/hello-fortran
}

test_meson() {
    user meson setup meson source
    user ninja -C meson
    greets meson/hello
    greets meson/hello-cxx
}

test_build_tree() {
    check 0 "${bulkhead%/*}/mpicc" "$home/source/hello.c" -o hello
    run 0 -n 2 ./hello
    lines out 2 'hello from one of 2'
    check 0 env PKG_CONFIG_PATH="${bulkhead%/*}" pkg-config --cflags --libs bulkhead
    check 0 sh -c "cc '$home/source/hello.c' -o hello $(cat out)"
    check 0 ./hello
}

run_cases

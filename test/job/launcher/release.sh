#!/bin/bash
# The tarball of the last commit builds a Debian package that works and clashes with no other MPI.
# It builds everything again, so CI runs it apart from the other tests.
# shellcheck source=test/job/launcher/check.sh
source "$(dirname "$0")/check.sh"

build=${bulkhead%/cli/*}

test_package_from_tarball() {
    local name

    name=$("$bulkhead" --version | tr ' ' -)
    check 0 meson dist -C "$build" --no-tests --allow-dirty
    check 0 tar -xf "$build/meson-dist/$name.tar.xz"
    check 0 "$name/dev" package
    check 0 dpkg-deb --extract "$(tail -n 1 out)" root
    (cd root && find . ! -type d) | grep -vE '/bulkhead/' >outside
    has outside '^./usr/bin/mpicc.bulkhead$'
    grep -v bulkhead outside >clashing
    lines clashing 0 ''
    has_complete_manual root/usr/share/doc/bulkhead

    check 0 root/usr/bin/mpicc.bulkhead "$name/test/job/launcher/consumer/hello.c" -o hello
    rm -r "$name"
    check 0 root/usr/bin/mpiexec.bulkhead -n 2 ./hello
    lines out 2 'hello from one of 2'
    check 0 root/usr/bin/mpicc.bulkhead root/usr/share/doc/bulkhead/examples/heat.c -o heat -lm
    check 0 root/usr/bin/mpiexec.bulkhead -n 2 ./heat --size 32 --steps 10
    has out '^checksum '
    check 0 root/usr/bin/mpifort.bulkhead root/usr/share/doc/bulkhead/examples/relax.f90 -o relax
    check 0 root/usr/bin/mpiexec.bulkhead -n 3 ./relax 500 2 250
    has out '^peak .* on 2 ranks$'
}

run_cases

#!/bin/bash
# Makes a Debian package that lives in /usr/lib/bulkhead, beside any other MPI.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

directory=${1:-build-package}
prefix=/usr/lib/bulkhead

need "${build_packages[@]}" dpkg-dev
configure "$directory" --prefix $prefix --datadir /usr/share --mandir /usr/share/man \
    -Dtests=false -Dfortran=enabled -Dassertions=false -Dstrip=true
directory=$(realpath "$directory")
root=$directory/debian/bulkhead
rm -rf "$directory/debian"
umask 022
DESTDIR=$root meson install -C "$directory" --quiet

# Only names that no other MPI has go where the system looks.
mkdir -p "$root"/{DEBIAN,usr/bin,usr/share/pkgconfig}
ln -s ../lib/bulkhead/bin/bulkhead "$root/usr/bin/bulkhead"
for name in mpicc mpicxx mpifort mpif90 mpif77 mpiexec mpirun; do
    ln -s "../lib/bulkhead/bin/$name" "$root/usr/bin/$name.bulkhead"
done
for name in bulkhead bulkhead-fort; do
    ln -s "../../lib/bulkhead/lib/pkgconfig/$name.pc" "$root/usr/share/pkgconfig/$name.pc"
done

touch "$directory/debian/control"
libraries=$(cd "$directory" && dpkg-shlibdeps -O "$root$prefix/bin/bulkhead" \
    "$root$prefix"/lib/{libmpi_abi,libmpifort_bulkhead}.so.1 -l"$root$prefix/lib" 2>/dev/null)
version=$("$directory/cli/bulkhead" --version | cut -d ' ' -f 2)
architecture=$(dpkg --print-architecture)
cat >"$root/DEBIAN/control" <<END
Package: bulkhead
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The Bulkhead developers} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$root/usr" | cut -f 1)
Depends: ${libraries#shlibs:Depends=}, libucx0
Recommends: gcc, gfortran, libc6-dev
Section: devel
Priority: optional
Description: MPI runtime whose jobs outlive the death of ranks
 An MPI library with the standard ABI and User-Level Failure Mitigation,
 with its launcher, compiler wrappers, Fortran modules and MPICH ABI.
END
package=$directory/bulkhead_${version}_$architecture.deb
dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
echo "$package"

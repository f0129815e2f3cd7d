"""Lays out the wheel's installation: Bulkhead, and the libraries that it needs.

Usage: bundle.py PREFIX BUILD_DIRECTORY UCX_LIBDIR PATCHELF

auditwheel cannot do this: UCX and its modules are opened at run time, by their own names.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

LEFT_OUT = re.compile(r"fort|pkgconfig")
# Every system has the first few. The others must match its kernel or its drivers.
LEFT_TO_THE_SYSTEM = re.compile(
    r"ld-linux|lib(c|m|dl|rt|pthread|util|resolv|z|gcc_s|stdc\+\+)\.so"
    r"|lib(ibverbs|rdmacm|mlx\d|efa|nl-|cuda|nvidia|gdrapi|xpmem|amdhip|hsa)"
)


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    target.chmod(target.stat().st_mode | 0o200)


def copy_installation(build: Path, prefix: Path) -> None:
    """A wheel holds no links, so each library gets the name that the loader asks for."""
    plan = json.loads((build / "meson-info/intro-install_plan.json").read_text())
    places = {"bindir": "bin", "includedir": "include", "libdir": "lib", "libdir_shared": "lib"}
    for group in plan.values():
        for source, entry in group.items():
            anchor, _, path = entry["destination"].partition("/")
            place = places.get(anchor.strip("{}"))
            if place and entry["tag"] != "wheel" and not LEFT_OUT.search(path):
                name = re.sub(r"(\.so\.\d+)[.\d]*$", r"\1", path)
                copy(Path(source), prefix / place / name)
    (prefix / "lib/libmpi_abi.so").write_text("INPUT(libmpi_abi.so.1)\n")


def binaries(prefix: Path) -> list[Path]:
    files = (path for path in prefix.rglob("*") if path.is_file())
    return [path for path in files if path.read_bytes().startswith(b"\x7fELF")]


def needed_by(binary: Path) -> dict[str, Path]:
    listing = subprocess.run(["ldd", binary], check=True, capture_output=True, text=True).stdout
    found = re.findall(r"^\t(\S+) => (/.*) \(0x", listing, re.MULTILINE)
    return {name: Path(path) for name, path in found if not LEFT_TO_THE_SYSTEM.match(name)}


def main() -> None:
    prefix, build, ucx, patchelf = map(Path, sys.argv[1:])
    lib = prefix / "lib"
    shutil.rmtree(prefix, ignore_errors=True)
    copy_installation(build, prefix)
    for module in ucx.glob("ucx/libuc[mst]_*.so.0"):
        copy(module, lib / "ucx" / module.name)
    libraries = {"libucp.so.0": ucx / "libucp.so.0"}
    for binary in [build / "cli/bulkhead", build / "libmpi_abi.so.1", ucx / "libucp.so.0"]:
        libraries |= needed_by(binary)
    for name, path in libraries.items():
        copy(path, lib / name)
    for binary in binaries(prefix):
        search = f"$ORIGIN:$ORIGIN/{os.path.relpath(lib, binary.parent)}"
        subprocess.run([patchelf, "--set-rpath", search, binary], check=True)


if __name__ == "__main__":
    main()

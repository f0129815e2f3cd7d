#!/usr/bin/env python3
"""Records what a release offers in test/compat/VERSION, and checks the build against that.

    record.py BUILD_DIRECTORY VERSION

The C interface (which needs clang), the JSON members and the journals come from the build. What
the release adds to commands.txt, queries.txt, protocol.txt, settings.txt and hints.txt of earlier
releases must be written into tables of those names in its folder.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import c_api
import journals
import members
from check import AREAS, passes
from sandbox import HERE, Build


def main() -> int:
    if len(sys.argv) != 3 or not sys.argv[2][:1].isdigit():
        sys.exit("usage: record.py BUILD_DIRECTORY VERSION")
    directory, release = Path(sys.argv[1]).resolve(), HERE / sys.argv[2]
    with tempfile.TemporaryDirectory() as scratch:
        build = Build(directory, Path(scratch) / "app")
        subprocess.run([directory / "cli/mpicc", HERE / "app.c", "-o", build.app], check=True)
        release.mkdir(exist_ok=True)
        for record in (c_api.record, members.record, journals.record):
            record(build, release)
        results = [passes(area, build, release) for area in AREAS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

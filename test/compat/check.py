#!/usr/bin/env python3
"""Checks that a build still offers what each release did, in one area.

    check.py AREA BUILD_DIRECTORY APP

Each folder here that is named after a version holds that release's data. The data never changes:
a failure means that the build has broken something that users may rely on.
"""

import sys
from pathlib import Path

import c_api
import journals
import members
import usage
from sandbox import HERE, Build

AREAS = {
    "api": c_api.check,
    "commands": usage.check_commands,
    "queries": usage.check_queries,
    "settings": usage.check_settings,
    "hints": usage.check_hints,
    "members": members.check,
    "journals": journals.check,
}


def passes(area: str, build: Build, release: Path) -> bool:
    result = True
    for complaint in AREAS[area](build, release):
        print(f"incompatible with {release.name} ({area}): {complaint}", flush=True)
        result = False
    return result


def main() -> int:
    if len(sys.argv) != 4 or sys.argv[1] not in AREAS:
        sys.exit(f"usage: check.py {'|'.join(AREAS)} BUILD_DIRECTORY APP")
    build = Build(Path(sys.argv[2]).resolve(), Path(sys.argv[3]).resolve())
    results = [passes(sys.argv[1], build, release) for release in sorted(HERE.glob("[0-9]*"))]
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

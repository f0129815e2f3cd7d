#!/usr/bin/env python3
"""install_manual.py SOURCE-ROOT DIRECTORY: Meson's install script for the manual.

Installs the README, doc/ and examples/, and every file or folder that a page links to, at the same
relative paths, so that the links resolve in an installation too.
"""

import os
import re
import shutil
import sys
from pathlib import Path

LINK = re.compile(r"\]\(([^)#:\s]+)[)#]")  # relative targets, without the anchor


def collect(path: Path, root: Path, files: set[Path]) -> None:
    if path in files or path.name == "__pycache__" or root not in path.parents:
        return
    if path.is_dir():
        for child in path.iterdir():
            collect(child, root, files)
    elif path.is_file():
        files.add(path)
        if path.suffix == ".md":
            for target in LINK.findall(path.read_text(encoding="utf-8")):
                collect((path.parent / target).resolve(), root, files)


def main() -> None:
    root = Path(sys.argv[1]).resolve()
    destination = Path(os.environ.get("DESTDIR", "") + sys.argv[2])
    files: set[Path] = set()
    for name in ("README.md", "doc", "examples"):
        collect(root / name, root, files)
    os.umask(0o022)
    for path in files:
        copy = destination / path.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""layers.py BUILD: checks the order of layers and sub-folders, and that files form no cycle.

A file uses what it includes, and the files that define the symbols which its object lacks.
"""

import graphlib
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# The sub-folders of each folder, lowest first. One uses only itself and those before it. A file
# directly in a folder stands as high as the highest sub-folder that it uses.
ORDER = {
    ".": "include runtime gpu comm ft coll rma io dpm ras mpi recovery bindings cli",
    "runtime": "util hw proc pmix control transport progress",
    "runtime/transport": "shm ucx",
    "comm": "object datatype device communicator request p2p ops",
    "ft": "detector revoke agree",
    "coll": "op device engine topology algorithm nccl construct stream",
    "rma": "window shm am sync",
    "io": "view posix file access",
    "ras": "model analysis format journal agent server",
    "mpi": "api object p2p coll rma ft gpu io dpm session tool",
    "mpi/gpu": "include",
    "recovery": "disk team checkpoint",
    "bindings": "common mpich fortran",
    "cli": "common ras run doctor wrapper manual",
    "cli/run": "config process iof job local remote",
}

# These are one state machine, and the only cycle allowed.
DETECTOR = {
    Path(f"ft/detector/{name}.c") for name in ("flood", "overlay", "quorum", "suspicion", "view")
}

# recovery/ is a client of the PMPI_ calls, but for these.
RECOVERY_INTERNALS = Path("recovery/team/internal")
PUBLIC = ("recovery", "mpi", "include", "runtime/util")

# For each file, the files that it uses, each with the reason.
Graph = dict[Path, dict[Path, str]]


def read_includes(root: Path) -> Graph:
    layers = ORDER["."].split()[1:]
    files = [path for layer in layers for path in sorted((root / layer).rglob("*"))]
    graph: Graph = {}
    for path in files:
        if path.suffix not in (".c", ".h", ".cu"):
            continue
        graph[path.relative_to(root)] = {
            found.resolve().relative_to(root): "includes"
            for name in re.findall(r'^\s*#\s*include "(.*)"', path.read_text(), re.MULTILINE)
            for found in (root / name, path.parent / name)
            if found.is_file()
        }
    return graph


def add_symbols(graph: Graph, root: Path, build: Path) -> None:
    sources = {
        str(build / entry["output"]): source.relative_to(root)
        for entry in json.loads((build / "compile_commands.json").read_text())
        if (source := (build / entry["file"]).resolve()).is_relative_to(root)
        and source.relative_to(root) in graph
        and not entry["output"].startswith("test/")
    }
    listing = subprocess.check_output(["nm", "-APg", *sources], text=True)
    symbols = re.findall(r"^(.*): (\S+) (\w)", listing, re.MULTILINE)
    # Any other name is libc's, even where the command replaces it.
    definers = {
        name: sources[file]
        for file, name, kind in symbols
        if kind != "U" and name.startswith(("bh_", "bulkhead_", "PMPI", "MPI"))
    }
    for file, name, kind in symbols:
        if kind == "U" and name in definers:
            graph[sources[file]][definers[name]] = f"uses {name} of"


def check_folder(graph: Graph, folder: Path) -> Iterator[str]:
    order = ORDER.get(str(folder), "").split()
    inside = {path: path.relative_to(folder).parts for path in graph if path.is_relative_to(folder)}
    unknown = {parts[0] for parts in inside.values() if len(parts) > 1} - set(order)
    if unknown:
        yield from (f"{folder / name}/ has no place in ORDER of {__file__}" for name in unknown)
        return

    def height(path: Path, visited: set[Path]) -> int:
        if len(inside[path]) > 1:
            return order.index(inside[path][0])
        visited.add(path)
        heights = [
            height(used, visited) for used in graph[path] if used in inside and used not in visited
        ]
        return max(heights, default=-1)

    for path, parts in inside.items():
        for used, reason in graph[path].items() if len(parts) > 1 else ():
            if used in inside and (above := height(used, set())) > order.index(parts[0]):
                yield (
                    f"{path} {reason} {used}, but {folder / parts[0]}/ "
                    f"lies below {folder / order[above]}/"
                )
    for name in order:
        yield from check_folder(graph, folder / name)


def check_recovery(graph: Graph) -> Iterator[str]:
    for path, uses in graph.items():
        if path.parts[0] != "recovery" or path.with_suffix("") == RECOVERY_INTERNALS:
            continue
        for used, reason in uses.items():
            is_internal_to_mpi = used.parts[0] == "mpi" and "MPI" not in reason
            if is_internal_to_mpi or not any(used.is_relative_to(place) for place in PUBLIC):
                yield f"{path} {reason} {used}, which only {RECOVERY_INTERNALS}.c may"


def check_cycles(graph: Graph) -> Iterator[str]:
    edges = {
        path: {used for used in uses if not {path, used} <= DETECTOR} - {path}
        for path, uses in graph.items()
    }
    while True:
        try:
            graphlib.TopologicalSorter(edges).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            steps = [f"{graph[path][used]} {used}" for path, used in zip(cycle, cycle[1:])]
            yield f"a cycle: {cycle[0]} " + ", which ".join(steps)
            edges[cycle[0]].remove(cycle[1])


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    build = Path(sys.argv[1]).resolve()
    info = json.loads((build / "meson-info/meson-info.json").read_text())
    root = Path(info["directories"]["source"]).resolve()
    graph = read_includes(root)
    add_symbols(graph, root, build)
    problems = [*check_folder(graph, Path(".")), *check_recovery(graph), *check_cycles(graph)]
    sys.exit("\n".join(problems) if problems else None)


if __name__ == "__main__":
    main()

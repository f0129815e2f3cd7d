#!/usr/bin/env python3
"""Measures Bulkhead beside its peers in alternating rounds, and prints a table for each setup.

A ratio is our time over that of the row's best peer: the median over the rounds, then the range.
A quick look:  compare.py --setups pair --rows 'pingpong:8,allreduce:*M' --peers mpich --rounds 1
Against another build of Bulkhead, and no other peer:  compare.py --baseline ../released/build
"""

import argparse
import subprocess
import sys
from dataclasses import replace
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path
from random import Random

from machine import CLUSTER, Machine
from plan import BASELINE, OURS, PEERS, SETUPS, Setup
from results import FLOOR, Results, summarize


def matches(name: str, patterns: str) -> bool:
    """`allreduce` stands for all its sizes, and `crowd` for all its numbers of ranks."""
    endings = ("", ":*", "-[0-9]*")
    return any(fnmatch(name, word + ending) for word in patterns.split(",") for ending in endings)


def choose_peers(setup: Setup, options: argparse.Namespace) -> list[str]:
    if options.baseline:
        return [BASELINE]
    return [peer for peer in setup.peers if matches(peer, options.peers)]


def choose(options: argparse.Namespace) -> list[Setup]:
    narrowed = [
        replace(
            setup,
            rows=[row for row in setup.rows if matches(row.label, options.rows)],
            peers=choose_peers(setup, options),
        )
        for setup in SETUPS
        if matches(setup.name, options.setups)
    ]
    return [setup for setup in narrowed if setup.rows]


def run_setup(machine: Machine, setup: Setup, rounds: int) -> Results:
    results, libraries = Results(setup), [OURS, *setup.peers]
    for peer in PEERS.keys() & setup.peers:
        machine.compile(peer)
    for number in range(rounds):
        first = number % len(libraries)
        order = libraries[first:] + libraries[:first]
        # A row depends on those before it, as through the state of a TCP connection.
        rows = Random(number).sample(setup.rows, len(setup.rows))
        values = machine.measure(order, replace(setup, rows=rows))
        if setup.name == "pair":
            values[FLOOR] = machine.floors(setup.rows)
        results.rounds.append(values)
    return results


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--build", type=Path, default=Path("build"), help="build directory (default: build)")
    add("--peers-dir", type=Path, default=Path("peers"), help="holds openmpi/ and mpich/")
    add("--setups", default="*", help="some of: " + ", ".join(setup.name for setup in SETUPS))
    add("--rows", default="*", help="names or patterns between commas, as the tables show them")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--peers", default="*", help="none, or some of: " + ", ".join(PEERS))
    either("--baseline", type=Path, help="another build directory of Bulkhead, as the only peer")
    add("--rounds", type=int, default=5, help="default: 5")
    add("--milliseconds", type=int, default=20, help="per row and round (default: 20)")
    add("--plots", type=Path, help="draw the plots in this directory (needs matplotlib)")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not (options.build / "test/bench/bench").exists():
        parser.error(f"{options.build} holds no benchmark; build it, or give --build")
    if options.baseline and not (options.baseline / "cli/bulkhead").exists():
        parser.error(f"--baseline {options.baseline} is no build of Bulkhead; build it first")
    if options.milliseconds < 0:
        parser.error("--milliseconds must be at least 0")
    if options.plots and find_spec("matplotlib") is None:
        parser.error("--plots needs matplotlib; use `./dev bench`, which installs it")
    setups = [setup for setup in SETUPS if matches(setup.name, options.setups)]
    for option, names in {
        "setups": [setup.name for setup in SETUPS],
        "rows": [row.label for setup in setups for row in setup.rows],
        "peers": ["none", *(peer for setup in setups for peer in setup.peers)],
    }.items():
        for word in getattr(options, option).split(","):
            if not any(matches(name, word) for name in names):
                parser.error(f"--{option} {word} names none of: {', '.join(dict.fromkeys(names))}")
    return options


def main() -> int:
    options = parse_options()
    baseline = options.baseline.resolve() if options.baseline else None
    machine = Machine(
        options.build.resolve(), options.peers_dir.resolve(), options.milliseconds, baseline
    )
    if baseline:
        machine.compile_baseline()
    if options.plots:
        import plots
    everything = []
    for setup in choose(options):
        if setup.across_hosts and subprocess.call([CLUSTER, "run", "1", "true"]) != 0:
            print(f"### {setup.name}: skipped\n")
            continue
        everything.append(run_setup(machine, setup, options.rounds))
        print(everything[-1].table(), flush=True)
    if baseline:
        print(summarize(everything))
    if options.plots:
        plots.draw(everything, options.plots)
    return 0 if all(results.is_complete() for results in everything) else 1


if __name__ == "__main__":
    sys.exit(main())

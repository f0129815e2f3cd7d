#!/usr/bin/env python3
"""Runs seeded chaos jobs, and prints the command that replays each one that fails."""

import argparse
import os
import random
import sys
from pathlib import Path

import job_pool

SCENARIOS = [
    *["kills", "recovery", "constructors", "finalize", "last-survivor", "freezes"],
    *["stopped-launcher", "stalled-disk"],
]
WITH_FREEZES = {"freezes", "stopped-launcher", "stalled-disk"}
TRANSPORTS = ["auto", "ucx"]
# It runs on three hosts and waits for TCP's retransmissions, so it takes the place of few jobs.
LOSSY = "lossy-network"
LOSSY_EVERY = 101


def choose_scenario(seed: int) -> str:
    """Sixteen consecutive seeds cover each of SCENARIOS on each transport."""
    if seed % LOSSY_EVERY == 0:
        return LOSSY
    return SCENARIOS[seed // len(TRANSPORTS) % len(SCENARIOS)]


def choose(seed: int, options: argparse.Namespace) -> job_pool.Job:
    scenario = options.scenario or choose_scenario(seed)
    transport = options.transport or TRANSPORTS[seed % len(TRANSPORTS)]
    is_lossy = scenario == LOSSY
    ranks = options.ranks or random.Random(seed).randint(4, 6 if is_lossy else 16)
    settings = [f"BULKHEAD_TRANSPORT={transport}"]
    if transport == "auto":
        settings.append("BULKHEAD_NET_DEVICE=")  # a job on one node then does not start UCX
    if scenario in WITH_FREEZES:
        settings.append(f"BULKHEAD_FAILURE_TIMEOUT={options.failure_timeout}")
    if scenario == "stopped-launcher":
        settings.append("BULKHEAD_LOG=detector")  # lines for a pipe that is full
    program = options.build.resolve() / "test/chaos/chaos"
    return job_pool.Job(
        f"seed {seed}, {scenario}, {ranks} ranks, transport {transport}",
        [program, "kills" if is_lossy else scenario, seed, options.deaths],
        ranks,
        hosts=3 if is_lossy else 1,
        status=job_pool.KILLED if scenario == "finalize" else 0,
        settings=settings,
        wrapper=[Path(__file__).resolve().with_name("lossy.py"), seed] if is_lossy else [],
        slowness=10 if is_lossy else 1,
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    job_pool.add_options(parser)
    add, positive = parser.add_argument, job_pool.positive
    add("--jobs", type=positive, default=500, help="how many jobs (default: 500)")
    add("--seed", type=positive, help="the first job's seed; the rest count up (default: random)")
    add("--scenario", choices=[*SCENARIOS, LOSSY], help="default: each in turn")
    add("--transport", choices=TRANSPORTS, help="default: each in turn")
    add("--ranks", type=positive, help="default: from 4 to 16")
    add("--deaths", type=positive, default=0, help="default: up to half of the ranks")
    add("--failure-timeout", default=job_pool.scaled(300), help="with freezes (default: 300ms)")
    options = parser.parse_args()
    if not os.access(options.build / "test/chaos/chaos", os.X_OK):
        parser.error(f"{options.build} holds no chaos program; build it, or give --build")
    return options


def main() -> int:
    options = parse_options()
    first = options.seed or random.randrange(1, 10**9)
    print(f"chaos jobs with seeds {first} to {first + options.jobs - 1}", flush=True)
    return job_pool.run_all(
        [choose(seed, options) for seed in range(first, first + options.jobs)], options
    )


if __name__ == "__main__":
    sys.exit(main())

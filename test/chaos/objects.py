#!/usr/bin/env python3
"""Runs seeded chaos jobs on windows or files, and prints the command that replays each one that fails."""

import argparse
import random
import sys

import job_pool

FREEZES_EVERY = 7
PROGRAMS = {"windows": "test/job/rma/rma-chaos", "files": "test/job/io/io-chaos"}


def choose(seed: int, options: argparse.Namespace) -> job_pool.Job:
    scenario = "freezes" if seed % FREEZES_EVERY == 0 else "kills"
    transport = "ucx" if seed % 2 == 0 and options.hosts == 1 else "auto"
    ranks = random.Random(seed).randint(max(3, 2 * options.hosts), options.max_ranks)
    settings = [f"BULKHEAD_TRANSPORT={transport}"]
    if scenario == "freezes":
        settings.append(f"BULKHEAD_FAILURE_TIMEOUT={job_pool.scaled(300)}")
    return job_pool.Job(
        f"seed {seed}, {scenario}, {ranks} ranks, transport {transport}",
        [options.build.resolve() / PROGRAMS[options.kind], scenario, seed],
        ranks,
        hosts=options.hosts,
        settings=settings,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    job_pool.add_options(parser)
    add = parser.add_argument
    add("kind", choices=PROGRAMS)
    add("--jobs", type=job_pool.positive, default=1000, help="how many jobs (default: 1000)")
    add("--seed", type=job_pool.positive, help="the first job's; the rest count up (default: random)")
    add("--hosts", type=int, choices=(1, 2, 3), default=1, help="network namespaces (default: 1)")
    add("--max-ranks", type=int, choices=range(6, 9), default=8, help="default: 8")
    options = parser.parse_args()
    first = options.seed or random.randrange(1, 10**9)
    print(f"chaos jobs on {options.kind} with seeds {first} to {first + options.jobs - 1}", flush=True)
    status: int = job_pool.run_all([choose(first + i, options) for i in range(options.jobs)], options)
    return status


if __name__ == "__main__":
    sys.exit(main())

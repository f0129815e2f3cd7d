#!/usr/bin/env python3
"""Kills or freezes a rank after each system call of a region of a program, in one job for each.

The program marks its regions with test/job/syscall_fault.h, and checks its own survivors. A first
job counts the calls of the region. Threads interleave, so a number is not always the same call.
"""

import argparse
import itertools
import random
import re
import signal
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import job_pool

SIGNALS = {"kill": signal.SIGKILL, "freeze": signal.SIGSTOP}
# The regions of sweep.c, each with a rank that leads in it and one that does not.
REGIONS = ["init", "spawn", "spawned", "shrink", "repair", "finalize"]
VICTIMS = [0, 1]
NEVER = 10**9


@dataclass(frozen=True)
class Fault:
    region: str
    victim: int
    hosts: int
    signal: str = "kill"
    after: int = NEVER


def judge(fault: Fault, output: str) -> str | None:
    if not re.search(r"the region made \d+ system calls|the fault follows", output):
        return "the victim never reached its region"
    evictions = len(re.findall(r"was evicted(?!: the spawn has failed)", output))
    excess = evictions - (fault.signal == "freeze")
    return f"{excess} healthy ranks were lost to evictions" if excess > 0 else None


def job_of(fault: Fault, options: argparse.Namespace) -> job_pool.Job:
    settings = [
        f"TEST_SYSCALL_FAULT={fault.region}:{fault.victim}:{SIGNALS[fault.signal]:d}:{fault.after}"
    ]
    if options.private:
        settings.append("TEST_SYSCALL_FAULT_PRIVATE=1")
    if fault.hosts == 1:
        settings.append("BULKHEAD_NET_DEVICE=")  # UCX is for the jobs on several hosts
    else:
        settings.append("BULKHEAD_WAIT=auto")  # ranks that only yield slow the others' start
    if fault.signal == "freeze":
        settings.append(f"BULKHEAD_FAILURE_TIMEOUT={options.failure_timeout}")
    return job_pool.Job(
        f"{fault.signal} rank {fault.victim} after call {fault.after} of {fault.region}, "
        f"on {fault.hosts} host{'s' * (fault.hosts > 1)}",
        [options.program.resolve(), *options.arguments],
        # On several hosts each has two, so that a frozen rank has a neighbor.
        options.ranks or max(4, 2 * fault.hosts),
        fault.hosts,
        # The application cannot handle a death in MPI_Finalize.
        job_pool.KILLED if fault.region == "finalize" else 0,
        settings,
        judge=lambda output: judge(fault, output),
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    job_pool.add_options(parser)
    add, positive = parser.add_argument, job_pool.positive
    add("--program", type=Path, help="default: test/chaos/sweep of the build")
    add("--region", nargs="+", default=REGIONS, help=f"default: {' '.join(REGIONS)}")
    add("--victim", nargs="+", type=int, default=VICTIMS, help="default: 0 1")
    add("--signal", nargs="+", choices=SIGNALS, default=list(SIGNALS), help="default: both")
    add("--hosts", nargs="+", type=positive, default=[1, 3], help="default: 1 3")
    add("--ranks", type=positive, help="default: 4, or 2 for each host")
    add("--sample", type=positive, help="try only so many calls of each region, victim and hosts")
    add("--private", action="store_true", help="also the calls that no other process can see")
    add("--seed", type=positive, default=random.randrange(1, NEVER), help="of the sample")
    add("--failure-timeout", default=job_pool.scaled(300), help="with freezes (default: 300ms)")
    add("arguments", nargs="*", help="of the program, after --")
    options = parser.parse_args()
    options.program = options.program or options.build / "test/chaos/sweep"
    if not options.program.is_file():
        parser.error(f"{options.program} does not exist; build it, or give --build or --program")
    return options


def main() -> int:
    options = parse_options()
    generator = random.Random(options.seed)
    faults: list[Fault] = []
    for scene in itertools.starmap(
        Fault, itertools.product(options.region, options.victim, options.hosts)
    ):
        title = f"{scene.region}, rank {scene.victim}, hosts {scene.hosts}"
        result = job_pool.run(job_of(scene, options), options)
        if result.status == job_pool.SKIPPED:
            print(f"{title}: skipped: {result.output.strip()}")
            continue
        found = re.search(r"the region made (\d+) system calls", result.output)
        if result.status != 0 or found is None:
            return 1
        print(f"{title}: {found[1]} system calls", flush=True)
        every = [
            replace(scene, signal=name, after=after)
            for after in range(1, int(found[1]) + 2)
            for name in options.signal
        ]
        faults += generator.sample(every, min(len(every), options.sample or NEVER))
    print(f"{len(faults)} jobs, in the order of seed {options.seed}", flush=True)
    generator.shuffle(faults)
    return job_pool.run_all([job_of(fault, options) for fault in faults], options)


if __name__ == "__main__":
    sys.exit(main())

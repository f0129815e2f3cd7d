"""What soak.py and sweep.py share: one job under job-runner, and the tally of many."""

import argparse
import os
import re
import resource
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

KILLED = 137  # the status of a job with a death that nobody handled
SKIPPED = 77
CLUSTER = Path(__file__).resolve().parent.parent / "cluster/cluster.sh"
# How job-runner, and a program that checks its survivors, report ranks that were no victims.
LOSSES = re.compile(r"(\d+) (?:processes neither finished nor announced|healthy ranks were lost)")


@dataclass(frozen=True)
class Job:
    title: str
    program: Sequence[object]
    ranks: int
    hosts: int = 1
    status: int = 0
    settings: Sequence[str] = ()
    wrapper: Sequence[object] = ()  # runs the launcher, among the hosts
    slowness: int = 1  # a factor of the time limit
    # Given the output of a job that job-runner has passed: what is wrong with it, if anything.
    judge: Callable[[str], str | None] = field(default=lambda _: None)


@dataclass(frozen=True)
class Result:
    status: int
    output: str


def positive(text: str) -> int:
    if not text.isdigit() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return int(text)


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--build", type=Path, default=Path("build"), help="build directory (default: build)")
    add("--parallel", type=positive, default=1, help="jobs at a time (default: 1)")
    add("--timeout", type=positive, default=30, help="seconds that make a hang (default: 30)")
    add("--verbose", action="store_true", help="also show the output of jobs that pass")


def scaled(milliseconds: int) -> str:
    """A duration, for a machine as slow as TEST_TIME_FACTOR says."""
    return f"{milliseconds * int(os.environ.get('TEST_TIME_FACTOR', '1'))}ms"


def command_of(job: Job, options: argparse.Namespace) -> list[str]:
    build = options.build.resolve()
    launcher = [*job.wrapper, build / "cli/bulkhead", "run", "-n", job.ranks]
    if job.hosts > 1:
        hosts = ",".join(f"node{host + 1}:{job.ranks}" for host in range(job.hosts))
        launcher = [CLUSTER, "run", job.hosts, *launcher, "--host", hosts]
        launcher += ["--map-by", "node", "--bind-to", "none"]
    words = [
        *["env", "BULKHEAD_NET_DEVICE=lo", *job.settings, build / "test/job/job-runner"],
        *["--ranks", job.ranks, "--status", job.status],
        *["--timeout", options.timeout * job.slowness],
        *["--", *launcher, *job.program],
    ]
    return [str(word) for word in words]


def run(job: Job, options: argparse.Namespace) -> Result:
    if job.hosts > 1 and not shutil.which(os.environ.get("BULKHEAD_PRTERUN") or "prterun"):
        return Result(SKIPPED, "needs prterun, in PATH or BULKHEAD_PRTERUN\n")
    command = command_of(job, options)
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False
    )
    complaint = job.judge(done.stdout) if done.returncode == 0 else None
    result = Result(1, f"{done.stdout}{complaint}\n") if complaint else None
    result = result or Result(done.returncode, done.stdout)
    verdict = {0: "passed", SKIPPED: "skipped"}.get(result.status, "FAILED")
    if options.verbose or verdict == "FAILED":
        print(f"{verdict}: {job.title}\n{result.output}replay: {shlex.join(command)}\n", flush=True)
    return result


def run_all(jobs: Sequence[Job], options: argparse.Namespace) -> int:
    """Prints the tally, and returns the exit status."""
    start, passed, failed, lost = time.monotonic(), 0, 0, 0
    skipped: list[str] = []
    pool = ThreadPoolExecutor(options.parallel)
    try:
        for done, result in enumerate(pool.map(lambda job: run(job, options), jobs), 1):
            passed += result.status == 0
            failed += result.status not in (0, SKIPPED)
            lost += max(map(int, LOSSES.findall(result.output)), default=0)
            if result.status == SKIPPED:
                skipped.append(result.output.strip())
            if done % 100 == 0 and done < len(jobs):
                print(f"{done} of {len(jobs)} jobs, {failed} failed", flush=True)
    except KeyboardInterrupt:
        pool.shutdown(cancel_futures=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    if skipped:
        print(f"{len(skipped)} skipped: {skipped[0]}")
    print(
        f"{passed} passed, {failed} failed, {lost} healthy ranks lost, in "
        f"{time.monotonic() - start:.0f} s and {usage.ru_utime + usage.ru_stime:.0f} s of CPU"
    )
    if passed + len(skipped) < len(jobs):
        return 1
    return 0 if passed > 0 else SKIPPED

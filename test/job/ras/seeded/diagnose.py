#!/usr/bin/env python3
"""Seeded faults, each of which `bulkhead status` must trace to its rank and line, and healthy jobs,
in which it must find nothing. Without --all it runs a slice of each."""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]
HERE = Path(__file__).resolve().parent
TIMEOUT = 90 * float(os.environ.get("TEST_TIME_FACTOR", "1"))  # only a failure waits this long
SOURCES = {"c": "faults.c", "mpich": "faults.c", "fortran": "faults.f90", "python": "faults.py"}


class Fault(NamedTuple):
    language: str
    name: str
    kind: str
    line: str = ""  # the comment at the line at fault
    says: str = ""  # in the text report
    blames: tuple[int, ...] = (0,)  # as distances from the victim; empty for all
    is_quick: bool = False


MISMATCH = "collective_mismatch"
FAULTS = [
    Fault("c", "spin", "straggler", "spin", "converge (faults.c:", is_quick=True),
    Fault("c", "sleep", "straggler", "sleep", ">> no further call"),
    Fault("c", "lock", "straggler", "lock"),
    Fault("c", "read", "straggler", "read"),
    Fault("c", "skipped-barrier", MISMATCH, "bcast", "skipped MPI_Barrier: ", is_quick=True),
    Fault("c", "wrong-root", MISMATCH, "bcast"),
    Fault("c", "wrong-size", MISMATCH, "bcast", "16 bytes"),
    Fault("c", "wrong-op", MISMATCH, "allreduce", "MPI_MAX"),
    Fault("c", "wrong-type", MISMATCH, "allreduce", "of 8-byte integers"),
    Fault("c", "wrong-struct", MISMATCH, "bcast", "of mixed types", is_quick=True),
    Fault("c", "wrong-tag", "deadlock", "wrong-tag", "MPI_Irecv (from", (0, -1)),
    Fault("c", "deadlock", "deadlock", "deadlock", blames=(0, 1)),
    Fault("c", "early-finalize", "status_mismatch", "finalize", "skipped MPI_Barrier"),
    Fault("c", "test-loop", "straggler", "sleep", "MPI_Testall"),
    Fault("c", "probe-loop", "deadlock", "probe-loop", "MPI_Iprobe", (0, 1), is_quick=True),
    Fault("c", "idle", "idle", "sleep", "no rank has communicated", (), is_quick=True),
    Fault("c", "slow", "slow_rank", says="is slow, and costs the job", is_quick=True),
    Fault("c", "slow-halo", "slow_rank"),
    Fault("mpich", "wrong-op", MISMATCH, "allreduce", is_quick=True),
    Fault("fortran", "spin", "straggler", "spin", "MPI_Barrier, from advance (faults.f90:"),
    Fault("fortran", "skipped-barrier", MISMATCH, "bcast", "skipped MPI_Barrier", is_quick=True),
    Fault("fortran", "wrong-op", MISMATCH, "allreduce", "MPI_MAX"),
    Fault("fortran", "self-send", "deadlock", "self-send"),
    Fault("fortran", "slow", "slow_rank"),
    Fault("python", "spin", "straggler", "spin", "größte_abweichung (faults.py:"),
    Fault("python", "sleep", "straggler", "sleep", "MPI_Barrier, from advance (", is_quick=True),
    Fault("python", "skipped-barrier", MISMATCH, "bcast", "skipped MPI_Barrier"),
    Fault("python", "deadlock", "deadlock", "deadlock", blames=(0, 1)),
    Fault("python", "probe-loop", "deadlock", "probe-loop", "MPI_Iprobe", (0, 1)),
    Fault("python", "slow", "slow_rank"),
    Fault("c", "shared-core", "slow_rank", says="it shares its core"),
]
PATTERNS = ["rotating", "drifting", "listening", "aliases", "balanced", "random", "halo", "farm"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("build", type=Path)
parser.add_argument("--all", action="store_true", help="every fault, and 200 healthy jobs")
parser.add_argument("--only", default="", help="a regular expression for the names of the jobs")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--parallel", type=int, default=16)
parser.add_argument("--python", default=sys.executable)
parser.add_argument("--show", action="store_true", help="print the report on each fault")
options = parser.parse_args()
BULKHEAD = options.build / "cli/bulkhead"
PROGRAMS = options.build / "test/job/ras"


@contextmanager
def job(size: int, *command: object) -> Iterator[Callable[..., str]]:
    """Gives a function that returns the output of `bulkhead status`."""
    with tempfile.TemporaryDirectory() as state:
        env = os.environ | {"BULKHEAD_STATE_DIR": state, "BULKHEAD_NET_DEVICE": "lo"}
        # Without a grace, the launcher makes no report of its own at the end.
        words = [BULKHEAD, "run", "--failure-timeout", "off", "--grace", "0", "-n", size, *command]
        log = Path(state, "errors")
        with log.open("w") as errors:
            launcher = subprocess.Popen(
                list(map(str, words)), env=env, stdin=subprocess.DEVNULL, stderr=errors
            )
        deadline, latest = time.monotonic() + TIMEOUT, ""

        def status(*arguments: str) -> str:
            nonlocal latest
            assert launcher.poll() is None, f"the job has ended: {log.read_text()}"
            assert time.monotonic() < deadline, f"gave up; the last report was:\n{latest}"
            result = subprocess.run(
                [BULKHEAD, "status", *arguments], env=env, capture_output=True, check=False
            )
            assert result.returncode in (0, 1, 2), result.stderr
            latest = result.stdout.decode()
            return latest

        try:
            yield status
        finally:
            launcher.terminate()
            launcher.wait(TIMEOUT)
        assert "Sanitizer" not in log.read_text(), log.read_text()


def command_of(language: str) -> list[Any]:
    if language == "python":
        return [options.python, HERE / "faults.py", options.build / "libmpi_abi.so.1"]
    return [PROGRAMS / f"faults-{language}"]


def names_the_line(fault: Fault, process: Json) -> bool:
    """A wrong collective may have returned, and is then only on record."""
    source = SOURCES[fault.language]
    frames = process["stack"] or []
    if fault.kind == MISMATCH and fault.language != "python":
        frames = [call["site"] for call in process["calls"] or [] if call["diverges"]]
    lines = [each["line"] for each in frames if each and (each["file"] or "").endswith(source)]
    assert len(set(lines)) == len(lines), f"a stale frame is taken for a caller: {frames}"
    text = (HERE / source).read_text(encoding="utf-8").splitlines()
    comment = re.compile(rf"(/\*|!|#) {fault.line}( |$)")
    return bool(lines and comment.search(text[lines[0] - 1]))


def diagnose(fault: Fault, choices: random.Random) -> str:
    size = 2 if fault.name == "shared-core" else choices.randint(3, 6 if options.all else 4)
    # Rank 0 is the root, which a broadcast does not stop.
    victim, step = choices.randrange(fault.kind == MISMATCH, size), choices.randint(1, 9)
    ranks = sorted((victim + each) % size for each in fault.blames) or list(range(size))
    thresholds = ["--idle-after", "2s"] if fault.kind == "idle" else []
    with job(size, *command_of(fault.language), fault.name, victim, step) as status:
        while True:
            time.sleep(0.5)
            report = json.loads(status("--format", "json", *thresholds) or "{}")
            found = [(each["kind"], each["ranks"]) for each in report.get("findings", [])]
            is_right = found == [(fault.kind, ranks)] and (
                not fault.line or names_the_line(fault, report["processes"][victim])
            )
            if is_right and fault.says in (text := status(*thresholds)):
                return f"rank {victim} of {size}" + (f"\n{text}" if options.show else "")


def leave_in_peace(pattern: str, choices: random.Random) -> str:
    size = choices.choice([2, 3, 4, 6, 8] if options.all else [3, 4])
    # Beside other tests a rank may really stand still for seconds.
    patience = [] if options.all or pattern == "listening" else ["--stalled-after", "1m"]
    with job(size, PROGRAMS / "healthy", pattern, choices.randrange(1000)) as status:
        while True:
            time.sleep(1)
            report = json.loads(status("--format", "json", "--timeout", "0", *patience) or "{}")
            assert not report.get("findings"), report["findings"]
            # From 6 s on a slow rank could show.
            if report and report["job"]["uptime_seconds"] > (8.5 if options.all else 6.2):
                return f"{size} ranks"


def run(name: str, check: Callable[..., str], subject: object) -> bool:
    began = time.monotonic()
    try:
        result = check(subject, random.Random(f"{options.seed} {name}"))
        print(f"ok      {name}, after {time.monotonic() - began:.0f} s: {result}")
        return True
    except AssertionError as error:
        print(f"FAILED  {name}: {error}")
        return False


def main() -> int:
    faults = [
        (f"{fault.language} {fault.name}", diagnose, fault)
        for fault in FAULTS
        if (options.all or fault.is_quick)
        and Path(command_of(fault.language)[-1]).exists()  # Fortran is optional
        and not (fault.name == "shared-core" and len(os.sched_getaffinity(0)) < 2)
    ]
    patterns = (PATTERNS * 3 + ["tight"]) * 8 if options.all else PATTERNS[:4]
    healthy = [(f"healthy {each} {n}", leave_in_peace, each) for n, each in enumerate(patterns)]
    jobs = [each for each in [*faults, *healthy] if re.search(options.only, each[0])]
    with ThreadPoolExecutor(options.parallel) as pool:
        results = list(pool.map(lambda each: run(*each), jobs))
    print(f"{sum(results)} of {len(results)} are right, with --seed {options.seed}")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

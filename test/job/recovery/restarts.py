#!/usr/bin/env python3
"""Kills whole jobs, and checks that new ones resume from their checkpoints on disk.

random  kills the heat example at seeded moments, sometimes damages a file, and restarts it on
        another number of ranks. It must end with the undisturbed checksum.
commit  kills rank 0, which commits, after each system call that it makes in a save.
"""

import argparse
import contextlib
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

HEAT = ["--size", "160", "--steps", "300", "--interval", "5"]
TIMEOUT = 60 * int(os.environ.get("TEST_TIME_FACTOR", "1"))
MODES = ["BULKHEAD_CHECKPOINT_ASYNC", "BULKHEAD_CHECKPOINT_PARITY"]


def require(holds: object, output: str) -> None:
    if not holds:
        raise AssertionError(output)


def settings(directory: Path) -> dict[str, str]:
    """A launcher that is killed leaves files, so it gets directories of its own."""
    return os.environ | {
        "BULKHEAD_CHECKPOINT_DIR": str(directory / "saved"),
        "BULKHEAD_CHECKPOINT_INTERVAL": "0",
        "BULKHEAD_STATE_DIR": str(directory / "state"),
        "TMPDIR": str(directory),
    }


def run(command: list[str], env: dict[str, str]) -> tuple[int, str]:
    done = subprocess.run(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=TIMEOUT
    )
    return done.returncode, done.stdout.decode()


def kill_job(command: list[str], env: dict[str, str], lines: int, delay: float) -> None:
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        assert job.stdout is not None
        for _ in range(lines):
            job.stdout.readline()
        time.sleep(delay)
        job.send_signal(signal.SIGSTOP)
        lists = Path(f"/proc/{job.pid}/task").glob("*/children")
        for pid in [int(pid) for path in lists for pid in path.read_text().split()]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        job.kill()


def damage(draw: random.Random, checkpoint: Path) -> str:
    file = draw.choice(sorted(checkpoint.iterdir()))
    data = bytearray(file.read_bytes())
    kind = draw.choice(["missing", "torn", "flipped"])
    if kind == "missing":
        file.unlink()
    elif kind == "torn":
        file.write_bytes(data[: draw.randrange(len(data))])
    else:
        data[draw.randrange(len(data) - 18)] ^= 1 << draw.randrange(8)
        file.write_bytes(data)
    return f"{checkpoint.name}/{file.name}"


def restart_once(options: argparse.Namespace, seed: int, directory: Path) -> Counter[str]:
    draw = random.Random(seed)
    env = settings(directory) | {mode: draw.choice("01") for mode in MODES}

    def command() -> list[str]:
        return [options.bulkhead, "run", "-n", str(draw.randint(1, 5)), options.program, *HEAT]

    kill_job(command(), env, draw.randrange(50), draw.random() * 0.003)
    saved = sorted(directory.glob("saved/checkpoint-*"))
    was_writing = any(directory.glob("saved/partial-*"))
    damaged = damage(draw, saved.pop()) if saved and draw.random() < 0.3 else None
    status, output = run(command(), env)
    require(status == 0 and output.splitlines().count(options.checksum) == 1, output)
    require(damaged in output if damaged else "damaged" not in output, output)
    require(f"{saved[-1].name}, saved by" in output if saved else "resuming" not in output, output)
    return Counter(resumed=int(bool(saved)), writing=int(was_writing), damaged=int(bool(damaged)))


def restart_randomly(options: argparse.Namespace) -> None:
    plain = run([options.bulkhead, "run", "-n", "1", options.program, *HEAT], dict(os.environ))
    options.checksum = plain[1].splitlines()[-1]
    counts: Counter[str] = Counter()
    for seed in range(options.seed, options.seed + options.runs):
        with tempfile.TemporaryDirectory() as directory:
            try:
                counts += restart_once(options, seed, Path(directory))
            except AssertionError as error:
                sys.exit(f"FAILED; replay with --seed {seed} --runs 1\n{error}")
    print(
        f"{options.runs} runs passed: {counts['writing']} were killed in mid-write, "
        f"{counts['damaged']} got a damaged file, {counts['resumed']} resumed"
    )


def sweep_commit(options: argparse.Namespace, directory: Path) -> None:
    command = [options.bulkhead, "run", "-n", "2", options.program]
    env, outcomes = settings(directory), Counter[str]()
    for _ in range(2):
        status, output = run(command, env)
        require(status == 0, output)
    (directory / "saved").rename(directory / "before")
    for call in range(1 + options.seed % options.stride, sys.maxsize, options.stride):
        shutil.copytree(directory / "before", directory / "saved")
        killed = run(command, env | {"TEST_SYSCALL_FAULT": f"commit:0:9:{call}"})
        if killed[0] == 77:
            sys.exit(77)
        verified = run([options.bulkhead, "checkpoint", "verify"], env)
        status, output = run(command, env)
        require("SIGKILL" in killed[1], killed[1])
        require(verified[0] == 0 and status == 0, killed[1] + verified[1] + output)
        require(output.count("generation 2") + output.count("generation 3") == 1, output)
        outcomes["new" if "generation 3" in output else "old"] += 1
        shutil.rmtree(directory / "saved")
        if "the region made" in killed[1]:
            require("generation 3" in output, output)
            break
    print(f"passed: {outcomes['old']} kills left the old checkpoint, {outcomes['new']} the new one")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("mode", choices=["random", "commit"])
    parser.add_argument("bulkhead")
    parser.add_argument("program", help="examples/heat, or test/job/recovery/commit")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--stride", type=int, default=1, help="try every Nth system call")
    options = parser.parse_args()
    if options.mode == "random":
        restart_randomly(options)
    else:
        with tempfile.TemporaryDirectory() as directory:
            sweep_commit(options, Path(directory))


if __name__ == "__main__":
    main()

"""Measures the PyTorch back end beside Gloo, and recovery beside torchrun and torchft.

Run it with an interpreter that has the wheel, torch and torchft; torchft 0.2.0 needs
opentelemetry-sdk 1.39. Arguments name rows; by default all.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

BIN = Path(sys.executable).parent
WORKER = str(Path(__file__).resolve().with_name("worker.py"))
os.environ["RUST_LOG"] = "error"
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}


def run(*commands):
    """Runs them side by side, each with its variables, and returns the words of their lines."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("a+") as output:
        with open(f"{folder}/errors", "a+") as errors:
            started = [
                subprocess.Popen(
                    words, env=ENVIRONMENT | own, cwd=folder, stdout=output, stderr=errors
                )
                for words, own in commands
            ]
            try:
                if all([each.wait(timeout=300) for each in started]):
                    errors.seek(0)
                    sys.exit(errors.read())
            finally:
                for each in started:
                    each.terminate()
        output.seek(0)
        return [line.split() for line in output]


def under_bulkhead(ranks, mode, kills):
    launcher = [BIN / "bulkhead", "run", "--bind-to", "none", "-n", str(ranks)]
    return run(([*launcher, sys.executable, WORKER, mode, str(kills)], {}))


def under_torchrun(kills):
    options = ["--standalone", "--local-addr=127.0.0.1", "--monitor-interval=0.01"]
    sizes = ["--nproc-per-node=4", f"--max-restarts={kills}"]
    return run(([BIN / "torchrun", *options, *sizes, WORKER, "torchrun", str(kills)], {}))


def under_torchft(kills, **options):
    from torchft.coordination import LighthouseServer

    lighthouse = LighthouseServer(bind="127.0.0.1:0", min_replicas=4 - kills, **options)
    own = {"TORCHFT_LIGHTHOUSE": "http://127.0.0.1:" + lighthouse.address().rpartition(":")[2]}
    worker = [sys.executable, WORKER, "torchft", str(kills)]
    try:
        return run(*((worker, own | {"REPLICA": str(replica)}) for replica in range(4)))
    finally:
        lighthouse.shutdown()


def pauses(lines):
    """From each kill until the last rank has finished that step."""
    done = [(line[1], float(line[2])) for line in lines if line[0] == "done"]
    kills = [(line[1], float(line[2])) for line in lines if line[0] == "kill"]
    return [max(at for number, at in done if number == step) - began for step, began in kills]


RECOVERY = {
    "shrink": lambda: under_bulkhead(4, "shrink", 2),
    "spare": lambda: under_bulkhead(7, "spare", 3),
    "torchrun": lambda: under_torchrun(3),
    # As its README starts the lighthouse; and with only five of its heartbeats as the timeout.
    "torchft": lambda: under_torchft(2, quorum_tick_ms=100, join_timeout_ms=10_000),
    "torchft-tight": lambda: under_torchft(
        2, quorum_tick_ms=10, join_timeout_ms=1000, heartbeat_timeout_ms=500
    ),
}

for name in sys.argv[1:] or ["allreduce", *RECOVERY]:
    if name == "allreduce":
        for ranks in (2, 4):
            for line in under_bulkhead(ranks, name, 0):
                if line[0].isdigit():
                    size, ours, gloo = map(float, line)
                    print(
                        f"allreduce of {size / 1024:.0f} KiB on {ranks} ranks: {ours * 1e3:.3f} ms, "
                        f"Gloo {gloo * 1e3:.3f} ms, ratio {ours / gloo:.2f}"
                    )
    elif name in RECOVERY:
        times = [each * 1e3 for each in pauses(RECOVERY[name]())]
        listed = ", ".join(f"{each:.1f}" for each in times)
        print(
            f"kill to finished step, {name}: median {statistics.median(times):.1f} ms of {listed}"
        )
    else:
        sys.exit(f"{name} is not one of: allreduce, {', '.join(RECOVERY)}")

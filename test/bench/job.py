"""A running job of the benchmark, which can take turns with others; see await_turn in bench.c."""

import os
import select
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path


class Job:
    def __init__(self, command: list[str], settings: dict[str, str], limit: int, takers: int):
        """`takers` is the number of its ranks if it takes turns, and else 0."""
        self.resources, self.takers = ExitStack(), takers
        scratch = self.resources.enter_context(tempfile.TemporaryDirectory())
        settings = {**os.environ, **settings, "TMPDIR": scratch, "BULKHEAD_STATE_DIR": scratch}
        settings["BENCH_STAMP"] = f"{scratch}/stamp"
        self.idle, self.turn = self.open_fifo(f"{scratch}/idle"), self.open_fifo(f"{scratch}/turn")
        if takers:
            settings |= {"BENCH_IDLE": f"{scratch}/idle", "BENCH_TURN": f"{scratch}/turn"}
        # Not a pipe, which an orphan could hold open.
        self.output = Path(scratch, "output")
        self.started = time.monotonic()
        with self.output.open("wb") as output:
            # `timeout` enforces the limit: Popen.wait with one polls, and so would blur the time.
            self.process = subprocess.Popen(
                ["timeout", "--kill-after", "5", str(limit), *command],
                env=settings,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self.resources.callback(self.process.wait)
        self.resources.callback(self.process.terminate)

    def __enter__(self) -> "Job":
        with self.resources:
            self.await_idle()
            self.resources = self.resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.resources.close()

    def open_fifo(self, path: str) -> int:
        os.mkfifo(path)
        descriptor = os.open(path, os.O_RDWR)
        self.resources.callback(os.close, descriptor)
        return descriptor

    def await_idle(self) -> None:
        """Until all ranks wait for their turn, or the job has ended."""
        idle = 0
        while idle < self.takers and self.process.poll() is None:
            if select.select([self.idle], [], [], 1)[0]:
                idle += len(os.read(self.idle, self.takers))

    def give_turn(self) -> None:
        os.write(self.turn, bytes(self.takers))
        self.await_idle()

    def finish(self) -> tuple[int, float, str]:
        """Returns the status, the seconds since the start, and the output."""
        os.write(self.turn, bytes(self.takers))
        status = self.process.wait()
        seconds = time.monotonic() - self.started
        return status, seconds, self.output.read_text(errors="replace").replace("\0", "")

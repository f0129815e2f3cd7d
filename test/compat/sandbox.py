"""Runs shell commands against one build, and reads the tables of a release."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
# Only a failing test waits this long.
TIMEOUT = 30 * float(os.environ.get("TEST_TIME_FACTOR", "1"))

Json = dict[str, Any]


@dataclass(frozen=True)
class Build:
    directory: Path
    app: Path  # app.c, linked with this build's library


def read_table(path: Path) -> list[list[str]]:
    """Two or more spaces separate the columns. A release lacks a table that it adds nothing to."""
    lines = path.read_text().splitlines() if path.exists() else []
    return [re.split(r"  +", line) for line in lines if line and not line.startswith("#")]


def finish(process: "subprocess.Popen[str]") -> subprocess.CompletedProcess[str]:
    output, errors = process.communicate(timeout=TIMEOUT)
    # The job runner looks there for failed assertions and the sanitizers' reports.
    sys.stderr.write(errors)
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def stop(process: "subprocess.Popen[str]") -> None:
    if process.returncode is None:
        process.terminate()
        finish(process)


class Sandbox(ExitStack):
    """A working directory and a state directory, with `app` and the build's commands in PATH."""

    def __init__(self, build: Build) -> None:
        super().__init__()
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.state = self.directory / "state"
        self.env = {key: text for key, text in os.environ.items() if "BULKHEAD_" not in key} | {
            "BULKHEAD_NET_DEVICE": "lo",
            "BULKHEAD_STATE_DIR": str(self.state),
            "PATH": f"{build.directory}/cli:{build.app.parent}:{os.environ['PATH']}",
            "BUILD": str(build.directory),
            "SOURCE": str(HERE / "app.c"),
        }

    def __enter__(self) -> "Sandbox":
        return self

    def start(self, command: str, **settings: str) -> "subprocess.Popen[str]":
        """A command that may have to be stopped begins with `exec`."""
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=self.directory,
            env=self.env | settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.callback(stop, process)
        return process

    def run(self, command: str, **settings: str) -> subprocess.CompletedProcess[str]:
        return finish(self.start(command, **settings))

    def output(self, command: str) -> str:
        result = self.run(command)
        result.check_returncode()
        return result.stdout

    def touch(self, name: str) -> None:
        (self.directory / name).touch()

    def await_json(self, command: str, is_ready: Callable[[Json], object]) -> Json:
        """Repeats a query until the job has reached the state that `is_ready` tests for."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            result = self.run(f"bulkhead {command} --format json")
            document: Json = json.loads(result.stdout or "{}")
            if document and is_ready(document):
                return document
            if time.monotonic() > deadline:
                raise TimeoutError(f"`bulkhead {command}` still gives: {result.stdout}")
            time.sleep(0.02)

    def await_running(self) -> Json:
        return self.await_json(
            "status", lambda status: all(p["status"] == "RUNNING" for p in status["processes"])
        )

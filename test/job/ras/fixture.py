"""Support for tests that start a job of app.c and query its status."""

import errno
import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

Json = dict[str, Any]
Findings = list[tuple[str, list[int]]]
T = TypeVar("T")

BULKHEAD, APP = (os.path.abspath(path) for path in sys.argv[1:3])

# Only a failing test waits this long.
TIMEOUT = 30 * float(os.environ.get("TEST_TIME_FACTOR", "1"))


def main() -> None:
    """Runs the tests that the arguments after the two programs name, or all."""
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])


def findings_of(report: Json) -> Findings:
    return [(finding["kind"], finding["ranks"]) for finding in report["findings"]]


def event_kinds(events: list[Json]) -> list[str]:
    """Without silences, which a busy machine can cause at any time."""
    return [event["kind"] for event in events if "responsive" not in event["kind"]]


def free_port(host: str = "127.0.0.1") -> int:
    """Below the ephemeral range, from which the job's other sockets could take it first."""
    ephemeral = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    while True:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            try:
                probe.bind((host, random.randrange(ephemeral // 2, ephemeral)))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                return int(probe.getsockname()[1])


def read_all(connection: socket.socket) -> bytes:
    with connection, connection.makefile("rb") as stream:
        return stream.read()


def send_request(connection: socket.socket, request: bytes) -> bytes:
    """Sends the request, shuts the sending side as `nc -N` does, and returns the whole reply."""
    connection.sendall(request)
    connection.shutdown(socket.SHUT_WR)
    return read_all(connection)


def eventually(probe: Callable[[], T], is_right: Callable[[T], object] = bool) -> T:
    deadline = time.monotonic() + TIMEOUT
    while not is_right(value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting; the last was: {value}")
        time.sleep(0.02)
    return value


class Fixture(unittest.TestCase):
    """Each test has a state directory of its own, and its processes end with it."""

    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)
        self.state = self.directory / "state"
        self.env = os.environ | {"BULKHEAD_STATE_DIR": str(self.state)}
        self.command_prefix: list[str] = []
        self.job: subprocess.Popen[str] | None = None

    def spawn(self, *arguments: str) -> "subprocess.Popen[str]":
        process = subprocess.Popen(
            [BULKHEAD, *arguments],
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(self.terminate, process)
        return process

    def terminate(self, process: "subprocess.Popen[str]") -> None:
        if process.returncode is None:
            process.terminate()
            errors = process.communicate(timeout=TIMEOUT)[1]
            sys.stderr.write(errors)
            self.assertNotIn("Sanitizer", errors)

    def start(self, scenario: str, ranks: int = 6, *options: str) -> "subprocess.Popen[str]":
        """Eviction is off, so that a rank stays frozen for as long as a test needs."""
        options += ("--failure-timeout", "off", "-n", str(ranks))
        self.job = self.spawn("run", *options, APP, scenario, str(self.directory))
        return self.job

    def start_running(self, scenario: str, ranks: int = 6) -> "subprocess.Popen[str]":
        job = self.start(scenario, ranks)
        self.await_running()
        return job

    def open_gate(self, gate: str) -> None:
        (self.directory / gate).touch()

    def finish(self, job: "subprocess.Popen[str]", status: int = 0) -> str:
        self.open_gate("end")
        errors = job.communicate(timeout=TIMEOUT)[1]
        self.assertEqual(job.returncode, status, errors)
        self.assertNotIn("Sanitizer", errors)
        return errors

    def command(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            [*self.command_prefix, BULKHEAD, *arguments],
            env=self.env,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )

    def status(self, *arguments: str) -> Json:
        """The report, or an empty one if no job could be asked."""
        result = self.command("status", "--format", "json", *arguments)
        report: Json = json.loads(result.stdout) if result.returncode in (0, 1) else {}
        if not report and self.job is not None and self.job.poll() is not None:
            self.fail(f"the job has ended: {self.job.communicate()[1]}")
        expected = bool(report["findings"]) if report else 2
        self.assertEqual(result.returncode, expected, result.stderr)
        return report

    def await_running(self, *arguments: str) -> Json:
        return eventually(
            lambda: self.status(*arguments),
            lambda report: report and all(p["status"] != "INIT" for p in report["processes"]),
        )

    def await_findings(self, findings: Findings, *arguments: str) -> Json:
        """Waits until the job has settled with exactly these findings."""
        return eventually(
            lambda: self.status("--stalled-after", "100ms", *arguments),
            lambda report: report and findings_of(report) == findings,
        )

    def timeline(self, *arguments: str) -> Json:
        result = self.command("report", "--format", "json", *arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        report: Json = json.loads(result.stdout)
        return report

    def pids(self) -> list[int]:
        return [process["pid"] for process in self.await_running()["processes"]]

    def freeze(self, pid: int) -> None:
        os.kill(pid, signal.SIGSTOP)
        stat = Path(f"/proc/{pid}/stat")
        eventually(lambda: stat.read_text().rpartition(")")[2].split()[0] == "T")

    def connect(self, rank: int = 0) -> socket.socket:
        """Through a descriptor, since the path may be too long for an address."""
        directory = os.open(next(self.state.glob("job-*")), os.O_RDONLY)
        connection = socket.socket(socket.AF_UNIX)
        self.addCleanup(connection.close)
        try:
            connection.connect(f"/proc/self/fd/{directory}/{rank}.sock")
        finally:
            os.close(directory)
        connection.settimeout(TIMEOUT)
        return connection

    def ask(self, rank: int = 0) -> Json:
        reply = send_request(self.connect(rank), b"SET FORMAT json\nSTATUS\n")
        report: Json = json.loads(reply.removeprefix(b"OK\n"))
        return report

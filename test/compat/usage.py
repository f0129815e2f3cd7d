"""What a user passes in: commands, options, the line protocol, settings and hints.

A release's tables for these are written from its manual, and record.py verifies them.
"""

import re
import select
import socket
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sandbox import TIMEOUT, Build, Sandbox, finish, read_table


def judge(row: list[str], result: subprocess.CompletedProcess[str]) -> Iterator[str]:
    status, command, *patterns = row
    output = result.stdout + result.stderr
    if result.returncode != int(status):
        yield f"`{command}` exits with {result.returncode}, not {status}:\n{output}"
    for pattern in patterns:
        if not re.search(pattern, output, re.MULTILINE):
            yield f"`{command}` prints nothing like `{pattern}`:\n{output}"


def check_commands(build: Build, release: Path) -> Iterator[str]:
    def run(row: list[str]) -> list[str]:
        with Sandbox(build) as box:
            box.touch("end")
            return list(judge(row, box.run(row[1])))

    with ThreadPoolExecutor(3) as pool:
        for complaints in pool.map(run, read_table(release / "commands.txt")):
            yield from complaints


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def send_request(port: int, request: str) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", port), TIMEOUT)
    connection.sendall(request.replace(r"\r", "\r").replace(r"\n", "\n").encode())
    return connection


def read_until(connection: socket.socket, pattern: str) -> bool:
    reply = ""
    with connection.makefile() as stream:
        for line in stream:
            reply += line
            if re.match(pattern, reply, re.DOTALL):
                return True
            if line.startswith("ERROR"):
                break
    return False


def check_queries(build: Build, release: Path) -> Iterator[str]:
    rows, port = read_table(release / "queries.txt"), free_port()
    with Sandbox(build) as box:
        job = box.start("exec bulkhead run -n 2 app idle", BULKHEAD_RAS_ADDR=f"127.0.0.1:{port}")
        box.env |= {"JOB": box.await_running()["job"]["id"], "PORT": str(port)}
        for request, pattern in read_table(release / "protocol.txt"):
            with send_request(port, request) as connection:
                if not read_until(connection, pattern):
                    yield f"the reply to `{request}` is not like `{pattern}`"
        queries = []
        for row in rows:
            queries.append(box.start(row[1]))
            # Output shows that it has reached the job; `watch` then runs until the job ends.
            select.select([queries[-1].stdout], [], [], TIMEOUT)
        box.touch("end")
        finish(job).check_returncode()
        for row, query in zip(rows, queries):
            yield from judge(row, finish(query))


def check_settings(build: Build, release: Path) -> Iterator[str]:
    """`bulkhead info` loads the settings as MPI_Init does, without acting on them."""
    rows = read_table(release / "settings.txt")
    with Sandbox(build) as box:
        for column in range(1, max(map(len, rows), default=0)):
            settings = {row[0]: row[column] for row in rows if column < len(row)}
            result = box.run("bulkhead info", **settings)
            if result.returncode != 0 or "BULKHEAD_" in result.stderr:
                yield f"a setting or a value is rejected: {result.stderr}"


def check_hints(build: Build, release: Path) -> Iterator[str]:
    rows = read_table(release / "hints.txt")
    with Sandbox(build) as box:
        pairs = " ".join(f"{key}={value}" for key, *values in rows for value in values)
        result = box.run(f"bulkhead run -n 2 app dup {pairs}")
        if result.returncode != 0 or result.stderr:
            yield f"a value is rejected: {result.stderr}"
        # An unknown key is ignored silently, so only the warning about a bad value shows it is read.
        pairs = " ".join(f"{key}=bad" for key, *_ in rows)
        warnings = box.run(f"bulkhead run -n 2 app dup {pairs}").stderr
        yield from (f"{key} is not read" for key, *_ in rows if f"{key}=bad" not in warnings)

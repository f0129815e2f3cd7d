"""Journals that a release wrote, each beside what that release's commands made of it."""

import json
import re
import shutil
import socket
from collections.abc import Iterator
from pathlib import Path

from sandbox import Build, Sandbox

# The arguments of `bulkhead run` that write each.
JOBS = {
    "shrink": "-n 3 app survive-kill",
    "eviction": "-n 3 --failure-timeout 3s app survive-freeze",
    "abort": "-n 2 app abort",
    "spawn": "-n 1 app spawn",
    "rollover": "-n 1 app fill-journal",
    "torn": "-n 1 app fatal",
}


def job_id(folder: Path) -> str:
    return folder.name.split("-")[1]


def rewrite(journal: Path, is_torn: bool) -> None:
    """Hides the name of this host. A crash in the middle of a write tears the last line."""
    host = re.escape(socket.gethostname())
    text = re.sub(rf"\b(on|from) {host}\b", r"\1 node1", journal.read_text())
    journal.write_text(text + text[:40] if is_torn else text)


def write_json(path: Path, text: str) -> None:
    path.write_text(json.dumps(json.loads(text)) + "\n")


def record(build: Build, release: Path) -> None:
    for name, arguments in JOBS.items():
        target = release / "journals" / name
        shutil.rmtree(target, ignore_errors=True)
        with Sandbox(build) as box:
            box.touch("end")
            box.run(f"bulkhead run {arguments}")
            for folder in box.state.glob("job-*"):
                for journal in folder.glob("journal-*"):
                    rewrite(journal, name == "torn" and journal.name == "journal-0.jsonl")
                copy = Path(shutil.copytree(folder, target / folder.name))
                report = f"bulkhead report {job_id(folder)}"
                (copy / "report.txt").write_text(box.output(report))
                write_json(copy / "report.json", box.output(f"{report} --format json"))
            write_json(target / "jobs.json", box.output("bulkhead jobs --all --format json"))


def contains(actual: object, expected: object) -> bool:
    """Equality, except that objects may have gained members."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return all(key in actual and contains(actual[key], expected[key]) for key in expected)
    if isinstance(actual, list) and isinstance(expected, list):
        return len(actual) == len(expected) and all(map(contains, actual, expected))
    return type(actual) is type(expected) and actual == expected


def compare(box: Sandbox, command: str, path: Path) -> Iterator[str]:
    expected = path.read_text()
    if path.suffix == ".json":
        output = box.output(f"bulkhead {command} --format json")
        is_whole = contains(json.loads(output), json.loads(expected))
    else:
        output = box.output(f"bulkhead {command}")
        # The expected lines in their order, perhaps among new ones.
        lines = iter(output.splitlines())
        is_whole = all(line in lines for line in expected.splitlines())
    if not is_whole:
        yield f"`bulkhead {command}` does not give all of {path}:\n{output}"


def check(build: Build, release: Path) -> Iterator[str]:
    for source in sorted((release / "journals").iterdir()):
        with Sandbox(build) as box:
            box.state.mkdir(0o700)
            for folder in source.glob("job-*"):
                copy = box.state / folder.name
                shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("report.*"))
                copy.chmod(0o700)
            yield from compare(box, "jobs --all", source / "jobs.json")
            for path in sorted(source.glob("job-*/report.*")):
                yield from compare(box, f"report {job_id(path.parent)}", path)

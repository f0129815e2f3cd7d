"""The members of each JSON form and the Prometheus metrics, as live jobs show them.

Output is reduced to lines of a path and a type or an enumerated value. Each line of a release must
recur. Every scenario waits for a settled state, so that no line depends on timing.
"""

import json
import os
import re
import select
import signal
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sandbox import TIMEOUT, Build, Json, Sandbox, finish, read_table, stop

Facts = Iterator[tuple[str, str]]

ENUMERATED = re.compile(r"\.(schema|verdict|kind|state|status|errors|outcome)(\[\])?$")
TYPES = {bool: "boolean", int: "integer", float: "real", str: "string", type(None): "null"}
FORMS = {
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z": "time",
    r"[0-9a-f]{8}": "hex8",
    r"[0-9a-f]{16}": "hex16",
}
# Which of these notices a failure first is a race, so any of them passes.
DETECTION_SOURCES = {"mutex", "connection", "transport", "launcher", "fenced", "silence", "hearsay"}
# A busy machine can add these events anywhere. They are recorded only where `freeze` awaits them.
SILENCES = ("unresponsive", "responsive")
# With eviction off, a rank may stay frozen or starved for as long as a scenario takes.
RUN = "exec bulkhead run --failure-timeout off"


def describe_scalar(path: str, value: object) -> str:
    if path.endswith(".detected_by"):
        if value not in DETECTION_SOURCES:
            raise ValueError(f"{path} is {value}, which no release has")
    elif ENUMERATED.search(path) and (isinstance(value, str) or path.endswith(".schema")):
        return json.dumps(value)
    for form, name in FORMS.items():
        if isinstance(value, str) and re.fullmatch(form, value):
            return name
    return TYPES[type(value)]


def describe(path: str, value: object) -> Facts:
    if isinstance(value, dict):
        # An event's members depend on its kind.
        if "kind" in value and "schema" in value:
            path = f"{path.removesuffix('[]')}[{value['kind']}]"
        for name, member in value.items():
            yield from describe(f"{path}.{name}", member)
    elif isinstance(value, list):
        for item in value:
            yield from describe(path + "[]", item)
    else:
        yield path, describe_scalar(path, value)


def describe_metrics(text: str) -> Facts:
    for metric, kind in re.findall(r"^# TYPE (\w+) (\w+)$", text, re.MULTILINE):
        yield metric, kind
    for metric, labels in re.findall(r"^(\w+)\{(.*)\} [\d.]+$", text, re.MULTILINE):
        for label, value in re.findall(r'(\w+)="(.*?)"', labels):
            is_enumerated = label in ("state", "kind", "errors")
            yield f"{metric}{{{label}}}", f'"{value}"' if is_enumerated else "string"


def kinds(items: list[Json]) -> set[str]:
    return {item["kind"] for item in items}


def query(box: Sandbox, command: str) -> Facts:
    document = json.loads(box.output(f"bulkhead {command} --format json"))
    return describe(command.split()[0], document)


def start_watch(box: Sandbox) -> "subprocess.Popen[str]":
    watch = box.start("exec bulkhead watch --format json")
    select.select([watch.stdout], [], [], TIMEOUT)
    return watch


def finish_watch(watch: "subprocess.Popen[str]", status: int) -> Facts:
    result = finish(watch)
    if result.returncode != status:
        raise ValueError(f"`bulkhead watch` exits with {result.returncode}, not {status}")
    events = [json.loads(line) for line in result.stdout.splitlines()]
    return describe("watch", [event for event in events if event["kind"] not in SILENCES])


def recover(box: Sandbox) -> Facts:
    job = box.start(f"{RUN} -n 3 app recover")
    yield from describe("status", box.await_json("status", has_passed_barrier))
    yield from query(box, "jobs")
    yield from query(box, "report")
    watch = start_watch(box)
    box.touch("fail")
    box.await_json("report", lambda report: {"dead", "ending"} <= kinds(report["events"]))
    yield from describe("status", box.await_json("status", lambda s: s["verdict"] == "dead"))
    box.touch("recover")
    yield from describe("status", box.await_json("status", has_recovered))
    box.touch("end")
    finish(job).check_returncode()
    yield from finish_watch(watch, 0)
    yield from query(box, "report")
    yield from query(box, "jobs --all")


def has_passed_barrier(status: Json) -> bool:
    members = [member for comm in status["communicators"] for member in comm["members"]]
    is_blocked = any(process["blocked"] for process in status["processes"])
    return bool(members) and all(member["collectives"] for member in members) and not is_blocked


def has_recovered(status: Json) -> bool:
    states = sorted(comm["status"] for comm in status["communicators"])
    return states == [["REVOKED"], ["RUNNING"]] and {"revoke", "shrink"} <= kinds(status["history"])


def has_hung(status: Json) -> bool:
    blocked = [process["rank"] for process in status["processes"] if process["blocked"]]
    return (
        len(kinds(status["findings"])) == 5
        and {0, 1, 2, 4, 5, 6} <= set(blocked)
        and status["processes"][7]["status"] == "FINALIZE"
    )


def hang(box: Sandbox) -> Facts:
    job = box.start(f"{RUN} -n 8 app hang")
    status = box.await_json("status --stalled-after 50ms", has_hung)
    yield from describe("status", status)
    metrics = box.run("bulkhead status --stalled-after 50ms --format prometheus").stdout
    yield from describe_metrics(metrics)
    watch = start_watch(box)
    stop(job)
    yield from finish_watch(watch, 1)
    yield from query(box, "report")


def freeze(box: Sandbox) -> Facts:
    def has_event(kind: str) -> Json:
        return box.await_json("report", lambda report: kind in kinds(report["events"]))

    def is_silent(status: Json) -> bool:
        return [process["state"] for process in status["processes"]] == ["answered", "unresponsive"]

    box.start(f"{RUN} -n 2 app idle")
    pid = box.await_running()["processes"][1]["pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        yield from describe("status", box.await_json("status --timeout 300ms", is_silent))
        has_event("unresponsive")
    finally:
        os.kill(pid, signal.SIGCONT)
    yield from describe("report", has_event("responsive"))


def spawn(box: Sandbox) -> Facts:
    def has_both(jobs: Json) -> bool:
        return [job["state"] for job in jobs["jobs"] if job["size"]] == ["running", "running"]

    job = box.start(f"{RUN} -n 1 app spawn")
    jobs = box.await_json("jobs", has_both)
    yield from describe("jobs", jobs)
    box.touch("end")
    finish(job).check_returncode()
    for each in jobs["jobs"]:
        yield from query(box, f"report {each['id']}")


def abort(box: Sandbox) -> Facts:
    box.run(f"{RUN} -n 1 app abort")
    yield from query(box, "report")


def start_slowly(box: Sandbox) -> Facts:
    box.start(f"{RUN} app idle : sleep 1000")
    yield from describe("jobs", box.await_json("jobs", lambda jobs: jobs["jobs"]))


def observe(build: Build) -> set[tuple[str, str]]:
    def run(scenario: Callable[[Sandbox], Facts]) -> set[tuple[str, str]]:
        with Sandbox(build) as box:
            return set(scenario(box))

    with ThreadPoolExecutor(3) as pool:
        return set().union(*pool.map(run, [freeze, hang, recover, spawn, abort, start_slowly]))


def record(build: Build, release: Path) -> None:
    by_path = defaultdict(list)
    for path, value in sorted(observe(build)):
        if not any(f"history[{kind}]" in path for kind in SILENCES):
            by_path[path].append(value)
    rows = ["  ".join([path, *values]) + "\n" for path, values in by_path.items()]
    (release / "members.txt").write_text("".join(rows))


def check(build: Build, release: Path) -> Iterator[str]:
    facts = observe(build)
    for path, *values in read_table(release / "members.txt"):
        yield from (f"{path} is never {value}" for value in values if (path, value) not in facts)

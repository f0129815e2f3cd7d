"""The report of `bulkhead status`."""

from __future__ import annotations

import json
import subprocess
from typing import Any

from _bulkhead import PREFIX

from ._errors import Error


def status(
    job: str | None = None, *, timeout: float | None = None, stalled_after: float | None = None
) -> dict[str, Any]:
    """The report on a running job of this node, with the members of its JSON form.

    `job` is an id or a program's name; by default the caller's own job, or else the only one. Any
    thread may call this, at any time. The durations are in seconds.
    """
    durations = {"timeout": timeout, "stalled-after": stalled_after}
    options = [f"--{name}={value:f}" for name, value in durations.items() if value is not None]
    command = [str(PREFIX / "bin/bulkhead"), "status", "--format=json", *options, "--"]
    done = subprocess.run(
        command + ([] if job is None else [job]), capture_output=True, check=False
    )
    # Status 1 stands for a report with findings.
    if done.returncode not in (0, 1) or not done.stdout:
        raise Error(done.stderr.decode(errors="replace").strip().removeprefix("bulkhead: "))
    report: dict[str, Any] = json.loads(done.stdout)
    return report

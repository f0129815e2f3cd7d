"""These tests need the wheel in the interpreter that runs them; run.sh does that."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

BIN = Path(sys.executable).parent
JOBS = Path(__file__).parent / "jobs"
EXAMPLES = Path(__file__).parents[2] / "examples/python"


@pytest.fixture
def execute(tmp_path):
    """Runs a command in the test's own directory."""

    def execute(*command, status=0, **variables):
        own = {"BULKHEAD_STATE_DIR": str(tmp_path / "state"), "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(
            [str(word) for word in command],
            env=os.environ | own | {"UCX_NET_DEVICES": "lo", "OMP_NUM_THREADS": "1"} | variables,
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=700,
        )
        assert done.returncode == status, done.stdout + done.stderr
        # A rank that fails a check dies, and a team would repair that.
        assert "AssertionError" not in done.stderr, done.stderr
        return done

    return execute


@pytest.fixture
def launch(execute):
    def launch(ranks, script, *arguments, **options):
        limit = 600 if os.environ.get("TEST_LONG") else 200
        launcher = [BIN / "bulkhead", "run", "--timeout", limit, "-n", ranks]
        return execute(*launcher, sys.executable, JOBS / script, *arguments, **options)

    return launch

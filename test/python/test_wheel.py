"""The commands, the examples, and mpi4py without the package."""

import json
import os
import shutil
import sys

import pytest
from conftest import BIN, EXAMPLES, JOBS

NETWORK = {"BULKHEAD_TRANSPORT": "ucx", "BULKHEAD_NET_DEVICE": "lo"}


def test_heat_has_one_checksum(launch):
    heat = EXAMPLES / "heat.py"
    checksum = launch(1, heat).stdout.split(",")[0]
    shrunk = launch(4, heat, "--kill", "2@450")
    assert shrunk.stdout == f"{checksum}, on 3 ranks after 1 repairs\n"
    assert "killed by SIGKILL" in shrunk.stderr
    replaced = launch(5, heat, "--kill", "0@450", "--spares", 2, **NETWORK)
    assert replaced.stdout == f"{checksum}, on 3 ranks after 1 repairs\n"


@pytest.mark.skipif(
    os.getuid() != 0 or not os.environ.get("BULKHEAD_PRTERUN"), reason="needs root and prterun"
)
def test_two_hosts(execute):
    hosts = [JOBS.parents[1] / "cluster/cluster.sh", "run", 2]
    run = [BIN / "bulkhead", "run", "--timeout", 200, "--bind-to", "none", "-n", 3]
    program = [sys.executable, EXAMPLES / "heat.py", "--kill", "2@450"]
    done = execute(*hosts, *run, "--host", "node1:2,node2:1", *program, UCX_NET_DEVICES="eth0")
    assert done.stdout.endswith(", on 2 ranks after 1 repairs\n")
    assert "on node2) was killed by SIGKILL" in done.stderr


@pytest.mark.parametrize("victim, variables", [(0, {}), (2, {}), (2, NETWORK)])
def test_revoke_releases_reductions_of_objects(launch, victim, variables):
    done = launch(4, EXAMPLES / "shrink.py", victim, **variables)
    assert done.stdout == "pi is 3.141592654, finished on 3 ranks\n"


def test_revoke_without_a_death(launch):
    assert launch(3, "plain.py", "revoke").stdout.count("released") == 2


@pytest.mark.parametrize("case", ["child", "child_after_late_init"])
def test_child_is_no_rank(launch, case):
    assert launch(2, "plain.py", case).stdout == "child of 1\n" * 2


def test_uncaught_exception_is_a_death(launch, execute):
    done = launch(3, "team.py", "exception")
    assert done.stdout == "lost [1]\n" * 2
    assert "ValueError: bad <shape> \\udc80" in done.stderr
    report = execute(BIN / "bulkhead", "report", "--format", "json").stdout
    assert "in misbehave" in report and "ValueError: bad <shape>" in report


def test_script_without_recovery_ends(launch):
    assert "Traceback" in launch(3, "plain.py", "unprepared", status=1).stderr


def test_caught_exception_is_no_death(launch):
    assert launch(2, "plain.py", "caught").stderr == ""


def test_libraries_are_the_wheels(launch):
    mapped = json.loads(launch(1, "plain.py", "libraries", **NETWORK).stdout)
    for name in [
        "mpi.so",
        "mpi_abi",
        "pmix",
        "hwloc",
        "event_core",
        "isal",
        "jansson",
        "ucp",
        "ucs",
    ]:
        found = [path for path in mapped if f"/lib{name}" in path]
        assert found and all("/_bulkhead/prefix/" in path for path in found), mapped


def test_c_programs(execute):
    execute(BIN / "mpicc", EXAMPLES.parent / "heat.c", "-o", "heat", "-lm")
    done = execute(BIN / "mpiexec", "-n", 3, "./heat", "--kill", "1@450")
    assert "checksum" in done.stdout and "killed by SIGKILL" in done.stderr


def test_without_a_launcher(execute):
    assert "on 1 ranks" in execute(sys.executable, EXAMPLES / "heat.py").stdout


def test_status_of_no_job(execute):
    done = execute(sys.executable, "-c", "import bulkhead; bulkhead.status()", status=1)
    assert "Error: no job of yours is running" in done.stderr


@pytest.mark.parametrize(
    "compiler, source, reason",
    [
        (BIN / "mpicc", "#include <mpi.h>\nvoid *calls[] = {MPI_Init};", "only pretends"),
        (shutil.which("cc"), "int MPI_Init(void) { return 0; }", "another MPI library"),
    ],
)
def test_other_mpi4py_is_refused(execute, tmp_path, compiler, source, reason):
    (tmp_path / "mpi4py").mkdir()
    (tmp_path / "mpi4py/__init__.py").touch()
    (tmp_path / "stub.c").write_text(source)
    execute(compiler, "-shared", "-fPIC", "stub.c", "-o", "mpi4py/MPI.so")
    done = execute(sys.executable, "-c", "import bulkhead", status=1)
    assert "ImportError: mpi4py" in done.stderr and reason in done.stderr


def test_status_is_of_the_own_job(execute):
    inner = [BIN / "bulkhead", "run", "-n", 3, sys.executable, JOBS / "team.py", "status"]
    done = execute(BIN / "mpiexec", "-n", 1, sys.executable, JOBS / "plain.py", "run", *inner)
    assert done.stdout == "healthy, 3 ranks\n"


@pytest.mark.skipif(not os.environ.get("TEST_LONG"), reason="needs TEST_LONG=1")
def test_mpi4py_from_source(execute, launch, tmp_path):
    """That build has the standard ABI, and needs no adapter."""
    options = ["--no-cache-dir", "--no-binary", "mpi4py", "--target", "own", "mpi4py==4.1.2"]
    execute(
        sys.executable, "-m", "pip", "install", *options, MPICC=str(BIN / "mpicc"), CFLAGS="-O0"
    )
    own = {"PYTHONPATH": str(tmp_path / "own")}
    assert "libmpi.so" not in launch(1, "plain.py", "libraries", **own).stdout
    assert "on 3 ranks" in launch(4, EXAMPLES / "shrink.py", 2, **own).stdout
    assert launch(3, "team.py", "interface", **own).stdout == "ok\n" * 3
    assert launch(3, "team.py", "exception", **own).stdout == "lost [1]\n" * 2

"""Builds the benchmark against a library, and runs it under that library's launcher."""

import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from job import Job
from plan import BASELINE, OURS, OWN_JOB, PEERS, Row, Setup

HERE = Path(__file__).resolve().parent
SOURCES = sorted(set(HERE.glob("*.c")) - {HERE / "floor.c"})
CLUSTER = HERE.parent / "cluster/cluster.sh"
# Each host would bind its rank to its first core, which is the same core.
OWN_CORE = ["sh", "-c", 'exec taskset -c "$PMIX_RANK" "$0" "$@"']


@dataclass(frozen=True)
class Machine:
    build: Path
    peers_dir: Path
    milliseconds: int
    baseline: Path | None

    def program(self, library: str) -> Path:
        package = PEERS[library].package if library in PEERS else library
        return self.build / "test/bench" / ("bench" if library == OURS else f"bench-{package}")

    def prefix(self, library: str) -> Path:
        return self.peers_dir / PEERS[library].package

    def compile_baseline(self) -> None:
        """From this tree's sources, and with this build's kind of call into the library."""
        command = [f"{self.baseline}/cli/mpicc", "-O2", "-fno-plt"]
        subprocess.run([*command, *SOURCES, "-o", self.program(BASELINE)], check=True)

    def compile(self, library: str) -> None:
        program, prefix = self.program(library), self.prefix(library)
        if not (prefix / "bin/mpicc").exists():
            sys.exit(f"{prefix} holds no MPI; run `./dev bench`, or give --peers-dir")
        newest = max(path.stat().st_mtime for path in HERE.glob("*.[ch]"))
        if program.exists() and program.stat().st_mtime > newest:
            return
        subprocess.run(
            [prefix / "bin/mpicc", "-O2", *SOURCES, f"-Wl,-rpath,{prefix}/lib", "-o", program],
            env={**os.environ, "OMPI_CC": "gcc", "MPICH_CC": "gcc"},
            check=True,
        )

    def launcher(self, library: str, setup: Setup) -> tuple[list[str], dict[str, str]]:
        if library in (OURS, BASELINE):
            build = self.build if library == OURS else self.baseline
            prterun = str(self.peers_dir / "openmpi/bin/prterun")
            settings = {"BULKHEAD_PRTERUN": prterun, "BULKHEAD_WAIT": "auto"}
            return [f"{build}/cli/bulkhead", "run"], settings if setup.across_hosts else {}
        peer = PEERS[library]
        command = [str(self.prefix(library) / "bin/mpiexec"), *peer.options.split()]
        if peer.package == "openmpi":
            command.append("--allow-run-as-root")
            if setup.ranks > len(os.sched_getaffinity(0)):
                command.append("--oversubscribe")
            command += [word for name in peer.settings for word in ("-x", name)]
        return command, peer.settings

    def start(self, library: str, setup: Setup, rows: list[Row], takes_turns: bool) -> Job:
        command, settings = self.launcher(library, setup)
        command += ["-n", str(setup.ranks)]
        if setup.across_hosts:
            command = [str(CLUSTER), "run", "2", *command]
            command += ["--host", "node1,node2", "--bind-to", "none", *OWN_CORE]
        elif not setup.is_bound:
            command += ["--bind-to", "none"]
        command += [str(self.program(library)), str(self.milliseconds)]
        command += [row.argument for row in rows if row.work != "startup"]
        limit = (20 + 10 * len(rows)) * (1 + len(setup.peers) * takes_turns)
        return Job(command, settings | setup.settings, limit, setup.ranks * takes_turns)

    def measure(self, libraries: list[str], setup: Setup) -> dict[str, dict[Row, float]]:
        """Rows that a library failed to finish are missing."""
        values: dict[str, dict[Row, float]] = {library: {} for library in libraries}
        for row, library in product([row for row in setup.rows if row.work in OWN_JOB], libraries):
            with self.start(library, setup, [row], takes_turns=False) as job:
                values[library] |= collect(job, [row], f"{library} on {setup.name}")
        if rows := [row for row in setup.rows if row.work not in OWN_JOB]:
            with ExitStack() as stack:
                jobs = [
                    stack.enter_context(self.start(library, setup, rows, takes_turns=True))
                    for library in libraries
                ]
                for _, job in product(rows, jobs):
                    job.give_turn()
                for library, job in zip(libraries, jobs):
                    values[library] |= collect(job, rows, f"{library} on {setup.name}")
        return values

    def floors(self, rows: list[Row]) -> dict[Row, float]:
        """A cache line's crossing, or a copy of the data that must arrive if that takes longer."""
        crossings = {"pingpong", "barrier", "allreduce", "bcast", "allgather", "alltoall", "halo"}
        sizes = {0} | {row.size for row in rows if row.work in crossings}
        output = subprocess.check_output([self.build / "test/bench/floor", *map(str, sizes)])
        times = {int(size): float(value) for size, value in map(bytes.split, output.splitlines())}
        return {row: max(times[0], times[row.size]) for row in rows if row.work in crossings}


def collect(job: Job, rows: list[Row], name: str) -> dict[Row, float]:
    status, seconds, output = job.finish()
    printed = dict(line.split() for line in output.splitlines() if len(line.split()) == 2)
    if status == 0:
        printed[Row("startup").argument] = str(seconds * 1e6)
    values = {row: float(printed[row.argument]) for row in rows if row.argument in printed}
    if len(values) < len(rows):
        print(f"{name}: status {status}\n{output[-1000:]}", file=sys.stderr)
    return values

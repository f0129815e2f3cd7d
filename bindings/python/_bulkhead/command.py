"""The commands. Each becomes the program of its name."""

import os
import signal
import sys

from . import PREFIX

# For mpi4py's wheel. A later --abi wins.
RUN = ["run", "--abi", "mpich"]


def execute(name: str, arguments: list[str]) -> None:
    # The interpreter ignores these, and the ranks would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = str(PREFIX / "bin" / name)
    os.execv(program, [program, *arguments])


def bulkhead() -> None:
    execute("bulkhead", RUN + sys.argv[2:] if sys.argv[1:2] == ["run"] else sys.argv[1:])


def mpiexec() -> None:
    execute("bulkhead", RUN + sys.argv[1:])

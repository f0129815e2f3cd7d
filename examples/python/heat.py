"""Heat flows along a rod that the ranks share out. The result is the same whichever of them die.

bulkhead run -n 4 python heat.py --kill 2@450               # rank 2 dies; three go on
bulkhead run -n 5 python heat.py --kill 2@450 --spares 1    # the fifth process takes its place
"""

import argparse
import os
import signal
import zlib

import bulkhead
import numpy as np
from mpi4py import MPI

CELLS = 10_000


class Rod:
    """This rank's cells, between two that mirror its neighbors'."""

    def __init__(self, team: bulkhead.Team) -> None:
        self.team = team
        team.prepare(self.divide)

    def divide(self) -> None:
        """Runs at the start and after each repair. A restore follows, if there has been a save."""
        rank, size = self.team.rank, self.team.size
        first, end = CELLS * rank // size, CELLS * (rank + 1) // size
        self.cells = np.zeros(end - first + 2)
        self.cells[1:-1] = np.arange(first, end) % 1000
        self.team.protect("rod", self.cells[1:-1], offset=first)

    def advance(self) -> None:
        comm, cells = self.team.comm, self.cells
        left = comm.rank - 1 if comm.rank > 0 else MPI.PROC_NULL
        right = comm.rank + 1 if comm.rank + 1 < comm.size else MPI.PROC_NULL
        comm.Sendrecv(cells[1:2], left, recvbuf=cells[-1:], source=right)
        comm.Sendrecv(cells[-2:-1], right, recvbuf=cells[:1], source=left)
        cells[1:-1] += 0.25 * (cells[:-2] - 2 * cells[1:-1] + cells[2:])

    def checksum(self) -> int:
        return zlib.crc32(np.concatenate(self.team.comm.allgather(self.cells[1:-1])).tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--spares", type=int, default=0)
    parser.add_argument("--kill", metavar="RANK@STEP", help="that rank dies at that step")
    arguments = parser.parse_args()

    with bulkhead.Team(spares=arguments.spares) as team:
        rod = Rod(team)
        for step in team.steps(arguments.steps, save_every=100):
            with step:
                if arguments.kill == f"{team.rank}@{step.number}" and team.repairs == 0:
                    os.kill(os.getpid(), signal.SIGKILL)
                rod.advance()
        checksum = team.run(rod.checksum)
        if team.rank == 0:
            print(f"checksum {checksum:08x}, on {team.size} ranks after {team.repairs} repairs")


if __name__ == "__main__":
    main()

"""A resilient mpi4py application: it computes pi in rounds, and repeats a round in which a rank
died, with the ranks that are left.

    bulkhead run -n 4 python shrink.py 2     # rank 2 dies in round 5
"""

import os
import signal
import sys

from mpi4py import MPI

ROUNDS = 10
POINTS = 10_000  # in each round
SURVIVABLE = (MPI.ERR_PROC_FAILED, MPI.ERR_REVOKED)


def integrate(number: int, comm: MPI.Intracomm) -> float:
    """This rank's share of one round of the integral of 4 / (1 + x^2) from 0 to 1."""
    width = 1 / ROUNDS / POINTS
    points = range(number * POINTS + comm.rank, (number + 1) * POINTS, comm.size)
    return sum(4 / (1 + ((point + 0.5) * width) ** 2) * width for point in points)


def try_round(number: int, comm: MPI.Intracomm) -> float | None:
    """The round's sum, or None at every survivor if it must be repeated."""
    total: float | None = None
    try:
        total = comm.allreduce(integrate(number, comm))
    except MPI.Exception as error:
        if error.Get_error_class() not in SURVIVABLE:
            raise
        comm.Revoke()  # releases whoever still waits for this rank
    # A call can succeed at one rank and fail at another. This makes all decide alike.
    try:
        return total if comm.Agree(total is not None) else None
    except MPI.Exception as error:
        if error.Get_error_class() not in SURVIVABLE:
            raise
        return None


def main() -> None:
    failing = int(sys.argv[1]) if len(sys.argv) > 1 else -1
    comm = MPI.COMM_WORLD.Dup()
    pi, number = 0.0, 0
    while number < ROUNDS:
        if MPI.COMM_WORLD.rank == failing and number == ROUNDS // 2:
            os.kill(os.getpid(), signal.SIGKILL)
        total = try_round(number, comm)
        if total is None:
            survivors = MPI.Intracomm(comm.Shrink())
            comm.Free()
            comm = survivors
        else:
            pi += total
            number += 1
    if comm.rank == 0:
        print(f"pi is {pi:.9f}, finished on {comm.size} ranks")


if __name__ == "__main__":
    main()

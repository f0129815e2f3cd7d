"""As faults.c, after the path of the library. It calls that directly, so as to need no package."""

import ctypes
import itertools
import sys
import time

mpi = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
WORLD, BYTE, IGNORE = ctypes.c_void_p(257), ctypes.c_void_p(583), ctypes.c_void_p(0)
THREAD_MULTIPLE = 4096
cell = ctypes.c_int()
output = ctypes.byref(cell)


def größte_abweichung() -> None:
    while True: time.process_time()  # spin  # fmt: skip # noqa: E701


def advance(fault: str, rank: int, victim: int, size: int) -> None:
    strikes = fault if rank == victim else ""
    partner = {victim: (victim + 1) % size, (victim + 1) % size: victim}.get(rank)
    if strikes == "spin":
        größte_abweichung()
    if strikes == "sleep":
        time.sleep(1000)  # sleep
    time.sleep(0.06 if strikes == "slow" else 0.02)
    if fault == "deadlock" and partner is not None:
        mpi.MPI_Recv(output, 1, BYTE, partner, 1, WORLD, IGNORE)  # deadlock
    while fault == "probe-loop" and partner is not None:
        mpi.MPI_Iprobe(partner, 1, WORLD, output, IGNORE)
        time.sleep(0.005)  # probe-loop
    if strikes != "skipped-barrier":
        mpi.MPI_Barrier(WORLD)
    mpi.MPI_Bcast(output, 1, BYTE, 0, WORLD)  # bcast


def solve(fault: str, victim: int, first: int) -> None:
    mpi.MPI_Init_thread(None, None, THREAD_MULTIPLE, output)
    mpi.MPI_Comm_size(WORLD, output)
    size = cell.value
    mpi.MPI_Comm_rank(WORLD, output)
    rank = cell.value
    for step in itertools.count():
        advance(fault if step >= first else "", rank, victim, size)


solve(sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))

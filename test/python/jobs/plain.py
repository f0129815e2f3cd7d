"""Cases for mpi4py alone. The first argument names one."""

import json
import os
import signal
import subprocess
import sys

import mpi4py

mpi4py.rc.initialize = sys.argv[1] != "child_after_late_init"
mpi4py.rc.finalize = True
from mpi4py import MPI  # noqa: E402

world = MPI.COMM_WORLD


def revoke():
    comm = world.Dup()
    comm.allreduce(1)
    world.Barrier()
    if comm.rank == 0:
        return comm.Revoke()
    try:
        comm.allreduce(1)
    except MPI.Exception as error:
        assert error.Get_error_class() == MPI.ERR_REVOKED
        print("released")


def child():
    code = "from mpi4py import MPI; print('child of', MPI.COMM_WORLD.size)"
    subprocess.run([sys.executable, "-c", code], env=dict(os.environ), check=True)


def child_after_late_init():
    MPI.Init()
    child()


def run():
    subprocess.run(sys.argv[2:], env=os.environ, check=True)


def unprepared():
    world.Barrier()
    if world.rank == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    world.recv(source=world.rank - 1)


def caught():
    try:
        raise ValueError
    except ValueError:
        sys.last_type, sys.last_value, sys.last_traceback = sys.exc_info()  # as pytest does


def libraries():
    with open("/proc/self/maps") as file:
        print(json.dumps(sorted({line.split()[-1] for line in file if ".so" in line})))


globals()[sys.argv[1]]()

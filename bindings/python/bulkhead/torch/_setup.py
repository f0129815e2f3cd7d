"""Makes the groups for init_process_group and new_group."""

from __future__ import annotations

import os
import zlib
from ctypes import byref, c_int
from typing import Any, NoReturn

import torch.distributed as dist

from .._errors import Error
from .._library import call, from_mpi4py, make
from ._group import Group


class NoStore(dist.Store):
    """Bulkhead needs none. Another back end would wait in a local one for half an hour."""

    def refuse(self, *arguments: Any) -> NoReturn:
        raise Error('this needs a store; give init_process_group("bulkhead") an init_method')

    set = get = add = wait = check = compare_set = refuse


NO_STORE = NoStore()


def complete_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """The arguments of init_process_group. `pg_options` may be a communicator of mpi4py."""
    from mpi4py import MPI

    comm = MPI.COMM_WORLD if options.get("pg_options") is None else options["pg_options"]
    if not isinstance(comm, MPI.Intracomm):
        raise TypeError(f"pg_options is {comm!r}, not an Intracomm of mpi4py")
    if MPI.Query_thread() != MPI.THREAD_MULTIPLE:
        raise Error("the back end needs MPI.THREAD_MULTIPLE; leave mpi4py.rc.thread_level alone")
    known = {"rank": comm.rank, "world_size": comm.size}
    for name, value in known.items():
        if options.get(name, -1) not in (-1, value):
            raise ValueError(
                f"{name} is {options[name]}, but MPI says {value}; start the job with `bulkhead run`"
            )
    if comm.size == 1 and "TORCHELASTIC_RUN_ID" in os.environ:
        raise Error("under torchrun each rank would train alone; start the job with `bulkhead run`")
    unusable = (None,) if "MASTER_ADDR" in os.environ else (None, "env://")
    if options.get("init_method") in unusable and options.get("store") is None:
        options |= {"init_method": None, "store": NO_STORE}
    return options | known | {"pg_options": comm}


def create(common: Any, comm: Any) -> Group:
    """Collective over the members."""
    if not common.global_ranks_in_group:
        if comm is None:
            raise Error('choose the back end with init_process_group("bulkhead"), and no other')
        return Group(make("MPI_Comm_dup", from_mpi4py(comm)), common.group_id)
    if not isinstance(world := dist.group.WORLD, Group):
        raise Error("a group of the back end bulkhead needs a default group of that back end")
    ranks = common.global_ranks_in_group
    everyone = make("MPI_Comm_group", world.comm)
    members = make("MPI_Group_incl", everyone, len(ranks), (c_int * len(ranks))(*ranks))
    try:
        tag = zlib.crc32(common.group_id.encode()) >> 1
        return Group(make("MPI_Comm_create_group", world.comm, members, tag), common.group_id)
    finally:
        call("MPI_Group_free", byref(members))
        call("MPI_Group_free", byref(everyone))

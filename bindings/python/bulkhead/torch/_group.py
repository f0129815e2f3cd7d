"""A process group of torch.distributed. Each of its calls is one non-blocking MPI call."""

from __future__ import annotations


import itertools
from ctypes import byref, c_int64, c_void_p
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed import ReduceOp

from .._errors import Error, StepFailed
from .._library import ANY_SOURCE, IN_PLACE, ask, call, make, native
from ._stream import ENQUEUED, Stream
from ._work import Operation, Progress, Work

# From include/mpi-abi/constants.h and mpi.h.
BYTE, LAND, LOR, LXOR = c_void_p(583), 48, 49, 50
DATATYPES = {
    torch.float32: 528,
    torch.complex64: 530,
    torch.float64: 532,
    torch.complex128: 534,
    torch.bool: 568,
    torch.int8: 576,
    torch.uint8: 577,
    torch.int16: 584,
    torch.uint16: 585,
    torch.int32: 592,
    torch.uint32: 593,
    torch.int64: 600,
    torch.uint64: 601,
    torch.float16: 766,
    torch.bfloat16: 767,
}
# For numbers, and for truth values.
OPERATORS = {
    ReduceOp.SUM: (33, LOR),
    ReduceOp.AVG: (33, None),
    ReduceOp.MIN: (34, LAND),
    ReduceOp.MAX: (35, LOR),
    ReduceOp.PRODUCT: (36, LAND),
    ReduceOp.BAND: (40, LAND),
    ReduceOp.BOR: (41, LOR),
    ReduceOp.BXOR: (42, LXOR),
}

groups: list[Group] = []  # those that are open, the default one first


def as_bytes(tensor: Tensor) -> tuple[c_int64, c_void_p]:
    return c_int64(tensor.nbytes), BYTE


def only(tensors: list[Any]) -> Any:
    if len(tensors) != 1:
        raise ValueError(f"Bulkhead takes one tensor for each rank, not {len(tensors)}")
    return tensors[0]


def require_alike(tensors: list[Tensor]) -> None:
    if len({(each.dtype, each.device) for each in tensors}) > 1:
        raise ValueError("the tensors of one call must have the same dtype and device")


class Group(dist.ProcessGroup):
    def __init__(self, comm: c_void_p, name: str) -> None:
        """It takes over `comm`."""
        super().__init__(ask("MPI_Comm_rank", comm), ask("MPI_Comm_size", comm))
        call("MPI_Comm_set_name", comm, f"torch process group {name}"[:100].encode())
        self.comm, self.label, self.description = comm, name, "undefined"
        self.progress = Progress(comm)
        self.streams: dict[torch.device, Stream] = {}
        groups.append(self)

    def start(self, name: str, operation: Operation, opts: Any, *arguments: Any) -> dist.Work:
        if self not in groups:
            raise Error("the process group has been destroyed; a repair does that to all of them")
        device = operation.cuda_device()
        self.progress.prune()
        request = c_void_p()
        try:
            if device is not None and name in ENQUEUED:
                if device not in self.streams:
                    self.streams[device] = Stream(self.comm, device)
                return self.streams[device].enqueue(name, operation, *arguments)
            if device is not None:
                torch.cuda.current_stream(device).synchronize()
                # The group's thread copies on the default stream.
                operation.epilogue.append(torch.cuda.default_stream(device).synchronize)
            function = "MPI_Ibarrier" if name == "Barrier" else f"MPI_I{name.lower()}_c"
            call(function, *arguments, self.comm, byref(request))
        except StepFailed:
            self.abort()
            raise
        work = Work(self.progress, request, operation)
        work.is_receive = name == "Recv"
        self.progress.track(work)
        if getattr(opts, "asyncOp", False):
            self.progress.executor.submit(work.advance, blocking=True)
        return work

    def reduction(self, operation: Operation, tensor: Tensor, opts: Any) -> tuple[c_void_p, ...]:
        """The datatype and the operator. Call it once `operation` writes `tensor`."""
        kind = ReduceOp.SUM if opts is None else opts.reduceOp.op
        operator = OPERATORS.get(kind, (None, None))[tensor.dtype == torch.bool]
        is_whole = not (tensor.is_floating_point() or tensor.is_complex())
        if operator is None or tensor.dtype not in DATATYPES:
            raise ValueError(f"Bulkhead cannot reduce {tensor.dtype} with {kind}")
        if kind == ReduceOp.AVG and operation.results:
            mode = "trunc" if is_whole else None
            operation.epilogue.append(lambda: tensor.div_(self.size(), rounding_mode=mode))
        return c_void_p(DATATYPES[tensor.dtype]), c_void_p(operator)

    def layout(self, operation: Operation, sizes: list[int]) -> tuple[Any, Any]:
        """Counts and displacements."""
        self.require_count(sizes)
        return operation.array(sizes), operation.array([0, *itertools.accumulate(sizes)])

    def require_count(self, parts: list[Any]) -> None:
        if len(parts) != self.size():
            raise ValueError(f"there are {len(parts)} parts for {self.size()} ranks")

    def require_parts(self, parts: list[Tensor], own: Tensor) -> bool:
        """Returns whether all have the same size."""
        self.require_count(parts)
        require_alike([*parts, own])
        if parts[self.rank()].numel() != own.numel():
            raise ValueError(
                f"this rank's part has {parts[self.rank()].numel()} elements, not {own.numel()}"
            )
        return all(part.numel() == own.numel() for part in parts)

    def require_whole(self, whole: Tensor, part: Tensor) -> None:
        require_alike([whole, part])
        if whole.numel() != part.numel() * self.size():
            raise ValueError(
                f"{whole.numel()} elements are not {self.size()} parts of {part.numel()}"
            )

    def barrier(self, opts: Any = None) -> dist.Work:
        self.synchronize()
        return self.start("Barrier", Operation([]), opts)

    def broadcast(self, tensors: list[Tensor], opts: Any) -> dist.Work:
        tensor, op = only(tensors), Operation(tensors)
        buffer = op.reads(tensor) if opts.rootRank == self.rank() else op.writes(tensor)
        return self.start("Bcast", op, opts, buffer, *as_bytes(tensor), opts.rootRank)

    def allreduce(self, tensors: list[Tensor], opts: Any = None) -> dist.Work:
        given, op = only(tensors), Operation(tensors)
        tensor = given.to_dense() if given.is_sparse else given
        buffer, count = op.writes(tensor), c_int64(tensor.numel())
        reduction = self.reduction(op, tensor, opts)
        if given.is_sparse:
            op.epilogue.append(lambda: given.copy_(tensor.to_sparse(given.sparse_dim())))
        return self.start("Allreduce", op, opts, IN_PLACE, buffer, count, *reduction)

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Any = None) -> dist.Work:
        require_alike(tensors)
        op = Operation(tensors)
        source, target = op.reads_parts(tensors), op.writes_parts(tensors)
        whole, unpack = op.buffers[-1], op.epilogue.pop()
        reduction = self.reduction(op, whole, opts)
        op.epilogue.append(unpack)
        return self.start("Allreduce", op, opts, source, target, c_int64(whole.numel()), *reduction)

    def reduce(self, tensors: list[Tensor], opts: Any) -> dist.Work:
        tensor, is_root = only(tensors), opts.rootRank == self.rank()
        op = Operation(tensors if is_root else [])
        buffers = (IN_PLACE, op.writes(tensor)) if is_root else (op.reads(tensor), None)
        what = c_int64(tensor.numel()), *self.reduction(op, tensor, opts)
        return self.start("Reduce", op, opts, *buffers, *what, opts.rootRank)

    def allgather(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None
    ) -> dist.Work:
        parts, own = only(outputs), only(inputs)
        is_even, op = self.require_parts(parts, own), Operation(parts)
        buffers = op.reads(own), *as_bytes(own), op.writes_parts(parts)
        # Of an uneven list every rank knows all sizes, so all choose alike.
        if is_even:
            return self.start("Allgather", op, opts, *buffers, *as_bytes(own))
        layout = self.layout(op, [part.nbytes for part in parts])
        return self.start("Allgatherv", op, opts, *buffers, *layout, BYTE)

    def all_gather_single(self, output: Tensor, own: Tensor, opts: Any = None) -> dist.Work:
        self.require_whole(output, own)
        op = Operation([output])
        source, target = op.reads(apart(own, output)), op.writes(output)
        return self.start("Allgather", op, opts, source, *as_bytes(own), target, *as_bytes(own))

    def rooted_parts(self, lists: list[list[Tensor]], own: Tensor, opts: Any) -> list[Tensor]:
        if opts.rootRank != self.rank():
            return []
        if not self.require_parts(only(lists), own):
            raise ValueError("the parts must have the same size")
        return lists[0]

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any) -> dist.Work:
        own = only(inputs)
        op, size = Operation(self.rooted_parts(outputs, own, opts)), as_bytes(own)
        target = op.writes_parts(op.results) if op.results else None
        return self.start("Gather", op, opts, op.reads(own), *size, target, *size, opts.rootRank)

    def gather_single(self, output: Tensor, own: Tensor, opts: Any) -> dist.Work:
        op, size, target = Operation([output]), as_bytes(own), None
        if opts.rootRank == self.rank():
            self.require_whole(output, own)
            target = op.writes(output)
        source = op.reads(apart(own, output))
        return self.start("Gather", op, opts, source, *size, target, *size, opts.rootRank)

    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> dist.Work:
        own, op = only(outputs), Operation(outputs)
        parts, size = self.rooted_parts(inputs, own, opts), as_bytes(own)
        source = op.reads_parts(parts) if parts else None
        return self.start("Scatter", op, opts, source, *size, op.writes(own), *size, opts.rootRank)

    def reduce_scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None
    ) -> dist.Work:
        own, parts, op = only(outputs), only(inputs), Operation(outputs)
        is_even = self.require_parts(parts, own)
        name = "Reduce_scatter_block" if is_even else "Reduce_scatter"
        counts = c_int64(own.numel()) if is_even else op.array([part.numel() for part in parts])
        buffers = op.reads_parts(parts), op.writes(own)
        return self.start(name, op, opts, *buffers, counts, *self.reduction(op, own, opts))

    def reduce_scatter_single(self, own: Tensor, whole: Tensor, opts: Any = None) -> dist.Work:
        self.require_whole(whole, own)
        op = Operation([own])
        buffers = op.reads(apart(whole, own)), op.writes(own), c_int64(own.numel())
        return self.start(
            "Reduce_scatter_block", op, opts, *buffers, *self.reduction(op, own, opts)
        )

    def allgather_coalesced(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None
    ) -> dist.Work:
        by_input = [[list(parts)] for parts in zip(*outputs, strict=True)]
        return in_turn(self.allgather, by_input, [[each] for each in inputs], opts)

    def all_gather_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> dist.Work:
        return in_turn(self.all_gather_single, outputs, inputs, opts)

    def reduce_scatter_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> dist.Work:
        return in_turn(self.reduce_scatter_single, outputs, inputs, opts)

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> dist.Work:
        require_alike(outputs + inputs)
        op = Operation(outputs)
        sent, received = (self.layout(op, [t.nbytes for t in each]) for each in (inputs, outputs))
        source, target = op.reads_parts(inputs), op.writes_parts(outputs)
        return self.start("Alltoallv", op, opts, source, *sent, BYTE, target, *received, BYTE)

    def split_sizes(self, tensor: Tensor, rows: list[int]) -> list[int]:
        rows = rows or [len(tensor) // self.size()] * self.size()
        if sum(rows) != len(tensor) or min(rows) < 0:
            raise ValueError(f"{len(tensor)} rows cannot be split into {rows}")
        return [count * tensor.nbytes // max(len(tensor), 1) for count in rows]

    def all_to_all_single(
        self,
        output: Tensor,
        given: Tensor,
        rows_in: list[int],
        rows_out: list[int],
        opts: Any = None,
    ) -> dist.Work:
        require_alike([output, given])
        op = Operation([output])
        sizes = self.split_sizes(given, rows_out), self.split_sizes(output, rows_in)
        source, target = op.reads(apart(given, output)), op.writes(output)
        # Only the stream-ordered call needs all ranks to leave out the splits, or none.
        if output.is_cuda and not rows_in and not rows_out:
            size_out, size_in = (c_int64(each[0]) for each in sizes)
            return self.start("Alltoall", op, opts, source, size_out, BYTE, target, size_in, BYTE)
        sent, received = (self.layout(op, each) for each in sizes)
        return self.start("Alltoallv", op, opts, source, *sent, BYTE, target, *received, BYTE)

    def send(self, tensors: list[Tensor], rank: int, tag: int) -> dist.Work:
        tensor, op = only(tensors), Operation(tensors)
        return self.start("Send", op, None, op.reads(tensor), *as_bytes(tensor), rank, tag)

    def recv(self, tensors: list[Tensor], rank: int, tag: int) -> dist.Work:
        tensor, op = only(tensors), Operation(tensors)
        return self.start("Recv", op, None, op.writes(tensor), *as_bytes(tensor), rank, tag)

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> dist.Work:
        return self.recv(tensors, ANY_SOURCE, tag)

    # Their names in earlier releases of PyTorch.
    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    alltoall_base = all_to_all_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced

    def set_hints(self, hints: dict[str, str]) -> None:
        info = make("MPI_Info_create")
        for key, value in hints.items():
            call("MPI_Info_set", info, key.encode(), value.encode())
        call("MPI_Comm_set_info", self.comm, info)
        call("MPI_Info_free", byref(info))

    def synchronize(self) -> None:
        for stream in self.streams.values():
            stream.synchronize()

    def abort(self) -> None:
        if self in groups:
            for comm in [self.comm, *(stream.comm for stream in self.streams.values())]:
                native.MPIX_Comm_revoke(comm)

    def shutdown(self) -> None:
        if self in groups:
            self.progress.drain()
            groups.remove(self)
            while self.streams:
                self.streams.popitem()[1].free()
            call("MPI_Comm_free", byref(self.comm))

    # PyTorch would look these up in a back end of C++ inside the group.

    def _get_backend(self, device: torch.device) -> Any:
        return SimpleNamespace(supports_splitting=False, supports_coalescing=False)

    def getBackendName(self) -> str:
        return "bulkhead"

    def getGroupName(self) -> str:
        return self.label

    def setGroupName(self, name: str) -> None:
        self.label = name

    def getGroupDesc(self) -> str:
        return self.description

    def setGroupDesc(self, description: str) -> None:
        self.description = description


def apart(source: Tensor, target: Tensor) -> Tensor:
    """MPI forbids buffers that overlap, and PyTorch does not."""
    is_shared = source.untyped_storage().data_ptr() == target.untyped_storage().data_ptr()
    return source.detach().clone() if is_shared else source


def in_turn(function: Any, outputs: list[Any], inputs: list[Any], opts: Any) -> dist.Work:
    works: list[dist.Work] = [function(*pair, opts) for pair in zip(outputs, inputs, strict=True)]
    for work in works[:-1]:
        work.wait()
    return works[-1]

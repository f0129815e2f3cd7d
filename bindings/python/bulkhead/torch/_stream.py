"""Collectives on CUDA tensors, in the order of a stream of the group's own."""

from __future__ import annotations

from ctypes import byref, c_void_p, sizeof
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .._errors import StepFailed
from .._library import call, has_failed, make, native
from ._work import Operation

ENQUEUED = ("Allreduce", "Bcast", "Allgather", "Reduce_scatter_block", "Alltoall")


class StreamWork(dist.Work):
    """Waiting for it holds up the current stream, not the caller."""

    def __init__(self, stream: Any, results: list[Tensor]) -> None:
        super().__init__()
        self.device, self.results = stream.device, results
        self.event = stream.record_event()
        self.future: torch.futures.Future[list[Tensor]] = torch.futures.Future(
            devices=[each.device for each in results[:1] if each.is_cuda]
        )
        self.future.set_result(results)

    def is_completed(self) -> bool:
        return bool(self.event.query())

    def wait(self, timeout: timedelta | None = None) -> bool:
        torch.cuda.current_stream(self.device).wait_event(self.event)
        return True

    def result(self) -> list[Tensor]:
        return self.results

    def get_future(self) -> torch.futures.Future[list[Tensor]]:
        return self.future


class Stream:
    def __init__(self, comm: c_void_p, device: torch.device) -> None:
        """Collective over `comm`."""
        self.stream: Any = torch.cuda.Stream(device)
        value, info = c_void_p(self.stream.cuda_stream), make("MPI_Info_create")
        call("MPI_Info_set", info, b"type", b"cudaStream_t")
        call("MPIX_Info_set_hex", info, b"value", byref(value), sizeof(value))
        with torch.cuda.stream(self.stream):
            self.handle = make("MPIX_Stream_create", info)
        call("MPI_Info_free", byref(info))
        try:
            self.comm = make("MPIX_Stream_comm_create", comm, self.handle)
        except StepFailed:
            call("MPIX_Stream_free", byref(self.handle))
            raise

    def enqueue(self, name: str, operation: Operation, *arguments: Any) -> StreamWork:
        # An operation cannot report its own failure, so the next one does.
        if has_failed(self.comm):
            native.MPIX_Comm_revoke(self.comm)
            self.synchronize()
            raise StepFailed("a rank of the process group has died, or has given up its step")
        self.stream.wait_stream(torch.cuda.current_stream(self.stream.device))
        with torch.cuda.stream(self.stream):
            call(f"MPIX_{name}_enqueue_c", *arguments, self.comm)
            operation.finish()
            for tensor in operation.buffers + operation.results:
                tensor.record_stream(self.stream)
            return StreamWork(self.stream, operation.results)

    def synchronize(self) -> None:
        """Raises the first error of what has been enqueued."""
        call("MPIX_Stream_comm_synchronize", self.comm)

    def free(self) -> None:
        native.MPIX_Stream_comm_synchronize(self.comm)
        call("MPI_Comm_free", byref(self.comm))
        call("MPIX_Stream_free", byref(self.handle))

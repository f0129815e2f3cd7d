"""An operation in progress, as torch.distributed sees it. Any thread."""

from __future__ import annotations

import ctypes
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int, c_void_p
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .._errors import Error, StepFailed
from .._library import REQUEST_NULL, error_of, native


class Operation:
    """What must live until the library is done with an operation, and what is then left to do."""

    def __init__(self, results: list[Tensor]) -> None:
        self.results = results
        self.buffers: list[Any] = []
        self.epilogue: list[Callable[[], object]] = []

    def reads(self, tensor: Tensor) -> c_void_p:
        if tensor.device.type not in ("cpu", "cuda") or tensor.layout != torch.strided:
            raise ValueError(
                f"Bulkhead takes dense CPU and CUDA tensors, not {tensor.layout} on {tensor.device}"
            )
        self.buffers.append(tensor.detach().resolve_conj().resolve_neg().contiguous())
        return c_void_p(self.buffers[-1].data_ptr())

    def writes(self, tensor: Tensor) -> c_void_p:
        address = self.reads(tensor)
        buffer = self.buffers[-1]
        if buffer.data_ptr() != tensor.data_ptr():
            self.epilogue.append(lambda: tensor.copy_(buffer))
        return address

    def writes_parts(self, parts: list[Tensor]) -> c_void_p:
        whole = parts[0].new_empty(sum(part.numel() for part in parts))

        def unpack() -> None:
            for part, piece in zip(parts, whole.split([part.numel() for part in parts])):
                part.copy_(piece.view(part.shape))

        self.epilogue.append(unpack)
        return self.reads(whole)

    def reads_parts(self, parts: list[Tensor]) -> c_void_p:
        return self.reads(torch.cat([part.detach().reshape(-1) for part in parts]))

    def array(self, values: list[int]) -> Any:
        self.buffers.append((ctypes.c_int64 * len(values))(*values))
        return self.buffers[-1]

    def cuda_device(self) -> torch.device | None:
        return next((each.device for each in self.buffers if getattr(each, "is_cuda", False)), None)

    def finish(self) -> None:
        # It also permits writing to tensors that were made in that mode.
        with torch.inference_mode():
            for action in self.epilogue:
                action()


class Progress:
    """A group's unfinished work, and the thread that waits for what is asynchronous."""

    def __init__(self, comm: c_void_p) -> None:
        self.comm = comm
        self.unfinished: deque[Work] = deque()
        self.lock = threading.Lock()
        self.own_thread: int | None = None
        self.executor = ThreadPoolExecutor(1, "bulkhead", self.note_thread)

    def note_thread(self) -> None:
        self.own_thread = threading.get_ident()

    def track(self, work: Work) -> None:
        """The caller may drop its work, but the library still uses the tensors."""
        with self.lock:
            self.unfinished.append(work)

    def prune(self) -> None:
        with self.lock:
            for _ in range(min(len(self.unfinished), 2)):
                if not (work := self.unfinished.popleft()).is_completed():
                    self.unfinished.append(work)

    def submit(self, function: Callable[[], object]) -> None:
        # A future's callback runs on that thread, and may wait for another future.
        if threading.get_ident() == self.own_thread:
            function()
        else:
            self.executor.submit(function)

    def drain(self) -> None:
        self.executor.shutdown()
        while self.unfinished:
            work = self.unfinished.popleft()
            if work.is_receive and not work.is_completed():
                native.MPI_Cancel(byref(work.request))
                work.error = Error("the process group was destroyed before a message came")
            work.advance(blocking=True)


class Work(dist.Work):
    def __init__(self, progress: Progress, request: c_void_p, operation: Operation) -> None:
        super().__init__()
        self.progress, self.request, self.operation = progress, request, operation
        self.status = (c_int * 8)()
        self.lock = threading.Lock()
        self.is_done = self.is_receive = False
        self.error: Exception | None = None
        self.future: torch.futures.Future[list[Tensor]] | None = None

    def advance(self, *, blocking: bool) -> bool:
        if self.is_done or not self.lock.acquire(blocking):
            return self.is_done
        try:
            while self.request.value != REQUEST_NULL:
                if blocking:
                    code = native.MPI_Wait(byref(self.request), self.status)
                else:
                    code = native.MPI_Test(byref(self.request), byref(c_int()), self.status)
                if code != 0:
                    self.fail(error_of(code))
                elif not blocking and self.request.value != REQUEST_NULL:
                    return False
            if not self.is_done:
                self.conclude()
            return True
        finally:
            self.lock.release()

    def fail(self, error: Exception) -> None:
        self.error = self.error or error
        # This releases the other ranks, and ends a receive from any source.
        if isinstance(error, StepFailed):
            native.MPIX_Comm_revoke(self.progress.comm)

    def conclude(self) -> None:
        try:
            if self.error is None:
                self.operation.finish()
        except Exception as error:
            self.error = error
        self.operation = Operation(self.operation.results)
        self.is_done = True

    def is_completed(self) -> bool:
        return self.advance(blocking=False)

    def wait(self, timeout: timedelta | None = None) -> bool:
        deadline = time.monotonic() + timeout.total_seconds() if timeout else None
        while not self.advance(blocking=deadline is None):
            if deadline is not None and time.monotonic() > deadline:
                raise dist.DistBackendError(f"the operation has not ended within {timeout}")
            time.sleep(50e-6)
        if self.error is not None:
            raise self.error
        return True

    def result(self) -> list[Tensor]:
        self.wait()
        return self.operation.results

    def get_future(self) -> torch.futures.Future[list[Tensor]]:
        if self.future is None:
            devices = {each.device for each in self.operation.results if each.is_cuda}
            ended: torch.futures.Future[None] = torch.futures.Future(devices=list(devices))
            # PyTorch's C++ code sees an error only if a callback has raised it.
            self.future = ended.then(lambda _: self.result())

            def complete() -> None:
                self.advance(blocking=True)
                ended.set_result(None)

            self.progress.submit(complete)
        return self.future

    def is_success(self) -> bool:
        return self.error is None

    def exception(self) -> Exception | None:
        return self.error

    def source_rank(self) -> int:
        return int(self.status[0])

    _source_rank = source_rank

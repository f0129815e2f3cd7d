"""The path of CUDA tensors, on two ranks: with streams of the mock driver, and host tensors."""

import contextlib
import ctypes
import os
import signal
from ctypes import byref, c_void_p
from types import SimpleNamespace

import bulkhead
import torch
import torch.distributed as dist
from bulkhead.torch._work import Operation
from support import raises

driver = ctypes.CDLL("libcuda.so.1")


def cuda(name, *arguments):
    assert getattr(driver, name)(*arguments) == 0, name


class Stream:
    def __init__(self, device):
        self.device, self.handle = device, c_void_p()
        cuda("cuStreamCreate", byref(self.handle), 1)
        self.cuda_stream = self.handle.value

    def record_event(self):
        event = c_void_p()
        cuda("cuEventCreate", byref(event), 2)
        cuda("cuEventRecord", event, self.handle)
        return SimpleNamespace(handle=event, query=lambda: driver.cuEventQuery(event) == 0)

    def wait_stream(self, other):
        assert other is current


class CurrentStream(list):
    """It has no work of its own, only events to wait for."""

    wait_event = list.append

    def synchronize(self):
        while self:
            cuda("cuEventSynchronize", self.pop().handle)


context = c_void_p()
cuda("cuInit", 0)
cuda("cuDevicePrimaryCtxRetain", byref(context), 0)
cuda("cuCtxSetCurrent", context)
current = CurrentStream()
torch.cuda.Stream, torch.cuda.stream = Stream, lambda stream: contextlib.nullcontext()
torch.cuda.current_stream = torch.cuda.default_stream = lambda device: current
torch.Tensor.record_stream = lambda tensor, stream: None
Operation.cuda_device = lambda operation: "cuda" if operation.buffers else None

dist.init_process_group("bulkhead")
rank = dist.get_rank()
own = torch.tensor([1.0, 2.0]) + 10 * rank
total, copy, gathered, part, received = (
    own.clone(),
    own.clone(),
    torch.empty(4),
    own[:1] * 0,
    own * 0,
)
dist.broadcast(copy, 1)
current.synchronize()

# The call does not hold up its caller: rank 1 joins only after it has returned.
if rank == 1:
    dist.recv(received, 0)
work = dist.all_reduce(total, async_op=True)
if rank == 0:
    assert not work.is_completed()
    dist.send(own, 1)
work.wait()
dist.all_gather_into_tensor(gathered, own)
dist.reduce_scatter_tensor(part, own)
current.synchronize()
assert work.is_completed() and work.get_future().wait()[0].tolist() == total.tolist() == [12, 14]
assert (copy.tolist(), gathered.tolist()) == ([11, 12], [1, 2, 11, 12])
assert part.item() == 12 + 2 * rank and received.tolist() == [rank, 2 * rank]

# After a death the stream runs on, and the next call reports the failure.
dist.barrier()
if rank == 1:
    dist.recv(received, 0)
    os.kill(os.getpid(), signal.SIGKILL)
work = dist.all_reduce(total, async_op=True)
dist.send(own, 1)
work.wait()
current.synchronize()
raises(bulkhead.StepFailed, "", dist.all_reduce, total)
dist.destroy_process_group()
print("ok")

"""The state of a training job, in a form that reaches another rank or the disk."""

from __future__ import annotations

import io
import pickle
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import torch
from torch import Tensor

from .._team import Position

if TYPE_CHECKING:
    from mpi4py import MPI


class Stateful(Protocol):
    def state_dict(self) -> Any: ...

    def load_state_dict(self, state: Any, /) -> Any: ...


class Packer(pickle.Pickler):
    """Leaves the tensors out of the pickle, and on no device: the reader has its own."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.tensors: list[Tensor] = []

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, Tensor) or value.layout != torch.strided:
            return None
        self.tensors.append(value.detach().cpu().contiguous())
        return len(self.tensors) - 1


class Unpacker(pickle.Unpickler):
    def __init__(self, data: bytes, tensors: list[Tensor]) -> None:
        super().__init__(io.BytesIO(data))
        self.tensors = tensors

    def persistent_load(self, index: int) -> Tensor:
        return self.tensors[index]


class State:
    def __init__(self, parts: Sequence[Stateful]) -> None:
        self.parts = parts
        self.position = Position()

    def state_dict(self) -> tuple[bytes, list[Tensor]]:
        file = io.BytesIO()
        packer = Packer(file)
        states = [part.state_dict() for part in self.parts]
        packer.dump((self.position.step, self.position.loop, states))
        return file.getvalue(), packer.tensors

    def load_state_dict(self, packed: tuple[bytes, list[Tensor]]) -> None:
        self.position.step, self.position.loop, states = Unpacker(*packed).load()
        for part, state in zip(self.parts, states, strict=True):
            part.load_state_dict(state)

    def broadcast(self, comm: MPI.Intracomm) -> None:
        """From rank 0. A rank that does not get all of it is left as it was."""
        from mpi4py import MPI

        data, tensors = self.state_dict() if comm.rank == 0 else (b"", [])
        data, forms = comm.bcast((data, [(tuple(each.shape), each.dtype) for each in tensors]))
        if comm.rank != 0:
            tensors = [torch.empty(shape, dtype=dtype) for shape, dtype in forms]
        for tensor in tensors:
            comm.Bcast([MPI.buffer.fromaddress(tensor.data_ptr(), tensor.nbytes), MPI.BYTE])
        if comm.rank != 0:
            self.load_state_dict((data, tensors))

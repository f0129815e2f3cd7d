"""Finds where an array lies, through whichever protocol it has."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any


@dataclass
class Memory:
    owner: object  # keeps it allocated
    address: int
    item_size: int
    shape: Sequence[int]
    strides: Sequence[int] | None  # in bytes; None stands for C's order
    is_read_only: bool = False
    is_device: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.item_size

    def is_contiguous(self, *, in_any_order: bool) -> bool:
        if self.strides is None or self.size == 0:
            return True
        axes = [axis for axis in zip(self.strides, self.shape) if axis[1] > 1]
        expected = self.item_size
        for stride, length in sorted(axes) if in_any_order else reversed(axes):
            if stride != expected:
                return False
            expected *= length
        return True


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


DL_CPU, DL_CUDA, DL_CUDA_HOST, DL_CUDA_MANAGED = 1, 2, 3, 13

capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def from_dlpack(array: Any) -> Memory:
    # PyTorch exports no tensor that requires a gradient.
    capsule = (array.detach() if hasattr(array, "detach") else array).__dlpack__()
    tensor = DLTensor.from_address(capsule_pointer(capsule, b"dltensor"))
    if tensor.device_type not in (DL_CPU, DL_CUDA, DL_CUDA_HOST, DL_CUDA_MANAGED):
        raise ValueError(f"its DLPack device type is {tensor.device_type}, not the CPU or CUDA")
    item_size = (tensor.bits * tensor.lanes + 7) // 8
    return Memory(
        capsule,
        (tensor.data or 0) + tensor.byte_offset,
        item_size,
        tensor.shape[: tensor.ndim],
        [each * item_size for each in tensor.strides[: tensor.ndim]] if tensor.strides else None,
        is_device=tensor.device_type != DL_CPU,
    )


def from_cuda_interface(array: Any) -> Memory:
    found = array.__cuda_array_interface__
    address, is_read_only = found["data"]
    item_size = int(found["typestr"][2:].partition("[")[0])
    return Memory(
        array, address, item_size, found["shape"], found.get("strides"), is_read_only, True
    )


def from_numpy(array: Any) -> Memory:
    if array.dtype.hasobject:
        raise ValueError("its elements are objects; put it in a dict, which is pickled")
    address = array.__array_interface__["data"][0]
    return Memory(
        array, address, array.itemsize, array.shape, array.strides, not array.flags.writeable
    )


def from_buffer(view: memoryview) -> Memory:
    if not view.c_contiguous:
        raise ValueError("it is not contiguous")
    is_usable = not view.readonly and view.nbytes > 0
    address = ctypes.addressof(ctypes.c_char.from_buffer(view)) if is_usable else 0
    return Memory(view, address, view.itemsize, view.shape or (), view.strides, view.readonly)


def memory_of(value: Any) -> Memory | None:
    """None unless `value` is an array."""
    if hasattr(value, "__array_interface__") and hasattr(value, "flags"):
        return from_numpy(value)
    if hasattr(value, "__dlpack__"):
        return from_dlpack(value)
    if hasattr(value, "__cuda_array_interface__"):
        return from_cuda_interface(value)
    try:
        return from_buffer(memoryview(value))
    except TypeError:
        return None

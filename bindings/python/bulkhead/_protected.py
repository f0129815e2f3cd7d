"""What a team's checkpoint holds: arrays as they lie, and other objects as pickles."""

from __future__ import annotations

import ctypes
import os
import pickle
import zlib
from collections.abc import MutableMapping, MutableSequence, MutableSet
from contextlib import suppress
from ctypes import c_size_t, c_void_p
from dataclasses import dataclass, field
from types import MemberDescriptorType
from typing import Any

from ._library import ask, call
from ._memory import Memory, memory_of

# A pickle's length is saved too, under the pickle's id with this bit.
LENGTH_BIT = 1 << 30


def state_of(value: Any) -> Any:
    return value.state_dict() if hasattr(value, "load_state_dict") else value


def refill(value: Any, state: Any) -> None:
    """Gives `value` the content of its unpickled copy, so that references to it stay good."""
    if hasattr(value, "load_state_dict"):
        value.load_state_dict(state)
    elif hasattr(value, "bit_generator"):
        value.bit_generator.state = state.bit_generator.state
    elif isinstance(value, (MutableMapping, MutableSet, MutableSequence)):
        container: Any = value
        container.clear()
        (container.extend if isinstance(value, MutableSequence) else container.update)(state)
    elif hasattr(value, "__setstate__"):
        value.__setstate__(state.__reduce_ex__(pickle.HIGHEST_PROTOCOL)[2])
    else:
        if hasattr(value, "__dict__"):
            vars(value).clear()
            vars(value).update(vars(state))
        for name in slots_of(value):
            if hasattr(state, name):
                object.__setattr__(value, name, getattr(state, name))


def slots_of(value: Any) -> list[str]:
    members = (each for kind in type(value).__mro__ for each in vars(kind).values())
    return [each.__name__ for each in members if isinstance(each, MemberDescriptorType)]


def can_refill(value: Any) -> bool:
    return (
        isinstance(value, (MutableMapping, MutableSet, MutableSequence))
        or any(hasattr(value, name) for name in ("__dict__", "__slots__", "__setstate__"))
        or hasattr(value, "bit_generator")
    ) and not isinstance(value, tuple)


@dataclass
class Pickled:
    value: Any
    is_replicated: bool
    length: ctypes.c_uint64 = field(default_factory=ctypes.c_uint64)


class Protected:
    def __init__(self, team: c_void_p) -> None:
        self.team = team
        self.names: dict[int, str | int] = {}
        self.arrays: dict[int, Memory] = {}
        self.objects: dict[int, Pickled] = {}

    def register(self, number: int, buffer: Any, size: int, offset: int | None = None) -> None:
        if offset is None:
            call("bulkhead_protect", self.team, number, buffer, c_size_t(size))
        else:
            call(
                "bulkhead_protect_slice",
                self.team,
                number,
                buffer,
                c_size_t(size),
                c_size_t(offset),
            )

    def number_of(self, name: str | int) -> int:
        number = zlib.crc32(name.encode()) % LENGTH_BIT if isinstance(name, str) else name
        if not 0 <= number < LENGTH_BIT:
            raise ValueError(f"the id {name} is not in the range from 0 to {LENGTH_BIT - 1}")
        if self.names.setdefault(number, name) != name:
            raise ValueError(f"{name!r} and {self.names[number]!r} get the same id; rename one")
        return number

    def remove(self, name: str | int) -> None:
        number = self.number_of(name)
        self.register(number, None, 0)
        self.register(number | LENGTH_BIT, None, 0)
        self.arrays.pop(number, None)
        self.objects.pop(number, None)

    def add(self, name: str | int, value: Any, offset: int | None, is_replicated: bool) -> None:
        try:
            memory = checked_memory(value, offset, is_replicated)
        except (TypeError, ValueError) as error:
            raise type(error)(f"cannot protect {name!r}: {error}") from None
        self.remove(name)
        number = self.number_of(name)
        if memory is None:
            self.objects[number] = Pickled(value, is_replicated)
            return
        start = 0 if is_replicated else None if offset is None else offset * memory.item_size
        self.register(number, c_void_p(memory.address), memory.size, start)
        self.arrays[number] = memory

    def register_pickle(self, number: int, data: Any, *, is_held: bool = True) -> None:
        entry = self.objects[number]
        offset = 0 if entry.is_replicated else None
        self.register(number | LENGTH_BIT, ctypes.byref(entry.length), 8 * is_held, offset)
        self.register(number, data, len(data), offset)

    def await_device(self) -> None:
        """Kernels may still be using the arrays."""
        if any(each.is_device for each in self.arrays.values()):
            with suppress(OSError):
                ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD).cuCtxSynchronize()

    def save(self, function: str, rank: int) -> None:
        pickles = []
        for number, entry in self.objects.items():
            # Equal objects need not have equal pickles, so one rank speaks for all.
            is_held = rank == 0 or not entry.is_replicated
            data = pickle.dumps(state_of(entry.value), pickle.HIGHEST_PROTOCOL) if is_held else b""
            entry.length.value = len(data)
            pickles.append(data)
            self.register_pickle(number, data, is_held=is_held)
        self.await_device()
        call(function, self.team)

    def restore(self, any_rank_has_objects: bool) -> bool:
        """The first pass finds how long the pickles are, and the second reads them."""
        for number in self.objects:
            self.register_pickle(number, b"")
        self.await_device()
        found = bool(ask("bulkhead_restore", self.team))
        if found and any_rank_has_objects:
            pickles = {
                number: ctypes.create_string_buffer(entry.length.value)
                for number, entry in self.objects.items()
            }
            for number, data in pickles.items():
                self.register_pickle(number, data)
            ask("bulkhead_restore", self.team)
            for number, data in pickles.items():
                refill(self.objects[number].value, pickle.loads(data))
        return found


def checked_memory(value: Any, offset: int | None, is_replicated: bool) -> Memory | None:
    memory = memory_of(value)
    if offset is not None and (offset < 0 or is_replicated or memory is None):
        raise ValueError("an offset is 0 or more, and only for an array that is not replicated")
    if memory is None and not can_refill(value):
        raise TypeError(f"a {type(value).__name__} cannot be restored in place; put it in a dict")
    if memory is not None and memory.is_read_only:
        raise ValueError("it is read-only, so a restore could not fill it")
    if memory is not None and not memory.is_contiguous(in_any_order=offset is None):
        raise ValueError("it is not contiguous" + ("" if offset is None else " in C's order"))
    return memory

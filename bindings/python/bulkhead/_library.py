"""Loads the library, ties mpi4py to it, and calls it through the standard ABI. Any thread."""

from __future__ import annotations

import ctypes
import importlib.util
import runpy
import sys
from ctypes import byref, c_int, c_void_p
from typing import TYPE_CHECKING, Any

from _bulkhead import PREFIX

from ._errors import DataLost, Error, NoReplacement, StepFailed

if TYPE_CHECKING:
    from mpi4py import MPI

ADAPTER = PREFIX / "lib/bulkhead/mpich"

# From include/mpi-abi/.
COMM_WORLD, COMM_SELF, REQUEST_NULL = 257, 258, 384
ERRORS_RETURN, IN_PLACE, ANY_SOURCE, MAX_ERROR_STRING = c_void_p(323), c_void_p(1), -1, 512
ERRORS = {75: StepFailed, 76: StepFailed, 77: StepFailed, 78: DataLost, 79: NoReplacement}

native = ctypes.CDLL(str(PREFIX / "lib/libmpi_abi.so.1"))
native.MPI_Comm_fromint.restype = c_void_p

# In MPICH's ABI a handle is the library's integer form with these bits; see mpich/convert.h.
MADE_BITS = 0xC0000000


def address_of(library: ctypes.CDLL, name: str) -> int | None:
    return ctypes.cast(library[name], c_void_p).value if hasattr(library, name) else None


def attach_mpi4py() -> bool:
    """Returns whether mpi4py runs through the adapter. Raises unless its ULFM calls are real."""
    # mpi4py takes a library that is already loaded before any that it could find.
    adapter = ctypes.CDLL(str(ADAPTER / "libmpi.so.12"))
    import mpi4py

    if hasattr(mpi4py, "_mpiabi"):
        vars(mpi4py._mpiabi)["LIBMPI"] = adapter._name
    spec = importlib.util.find_spec("mpi4py.MPI")
    if spec is None or spec.origin is None:
        raise ImportError("mpi4py has no build that Bulkhead can use; install its wheel from PyPI")
    extension = ctypes.CDLL(spec.origin)
    used = address_of(extension, "MPI_Init")
    is_adapted = used == address_of(adapter, "MPI_Init")
    if not is_adapted:
        with open(spec.origin, "rb") as file:
            calls_shrink = b"MPI_Comm_shrink\0" in file.read()
        if used != address_of(native, "MPI_Init"):
            refuse(spec.origin, "runs on another MPI library")
        elif not calls_shrink:
            refuse(spec.origin, "only pretends to have ULFM: its Shrink is a Dup")
    return is_adapted


def amend_mpi4py() -> None:
    """Does what `bulkhead run` has done, under another launcher or none."""
    folder = ADAPTER / "python"
    if any(getattr(each, "is_bulkheads", False) for each in sys.meta_path):
        return
    sys.path.append(str(folder))
    runpy.run_path(str(folder / "sitecustomize.py"))
    if "mpi4py.MPI" in sys.modules:
        importlib.import_module("bulkhead_mpi4py").amend(sys.modules["mpi4py.MPI"])


def refuse(path: str, reason: str) -> None:
    raise ImportError(
        f"mpi4py ({path}) {reason}. Import bulkhead before mpi4py.MPI, and use mpi4py's ordinary "
        "wheel: pip install --force-reinstall --only-binary mpi4py mpi4py"
    )


IS_ADAPTED = attach_mpi4py()
amend_mpi4py()


def error_of(code: int) -> Error:
    """Call it on the thread that got the code, which alone knows the cause."""
    kind, length, text = c_int(), c_int(), ctypes.create_string_buffer(MAX_ERROR_STRING)
    native.MPI_Error_string(code, text, byref(length))
    native.MPI_Error_class(code, byref(kind))
    return ERRORS.get(kind.value, Error)(text.value.decode(errors="replace"))


def call(name: str, *arguments: Any) -> None:
    if code := getattr(native, name)(*arguments):
        raise error_of(code)


def ask(name: str, *arguments: Any) -> int:
    """For a call whose last argument is an int that it sets."""
    result = c_int()
    call(name, *arguments, byref(result))
    return result.value


def make(name: str, *arguments: Any) -> c_void_p:
    """For a call whose last argument is a handle that it sets."""
    result = c_void_p()
    call(name, *arguments, byref(result))
    return result


def has_failed(comm: c_void_p) -> bool:
    """Whether it is revoked, or has a member that is known to be dead."""
    group = make("MPIX_Comm_get_failed", comm)
    count = ask("MPI_Group_size", group)
    call("MPI_Group_free", byref(group))
    return count > 0 or bool(ask("MPIX_Comm_is_revoked", comm))


def from_mpi4py(comm: MPI.Intracomm) -> c_void_p:
    from mpi4py import MPI

    if comm == MPI.COMM_NULL:
        raise ValueError("comm is MPI.COMM_NULL")
    if comm in (MPI.COMM_WORLD, MPI.COMM_SELF):
        return c_void_p(COMM_WORLD if comm == MPI.COMM_WORLD else COMM_SELF)
    if IS_ADAPTED:
        return c_void_p(native.MPI_Comm_fromint(comm.handle & 0xFFFFFFFF & ~MADE_BITS))
    return c_void_p(comm.handle)


def to_mpi4py(comm: int) -> MPI.Intracomm:
    from mpi4py import MPI

    return MPI.Intracomm(MPI.Comm.fromhandle(MADE_BITS | comm & 0xFFFFFFFF if IS_ADAPTED else comm))

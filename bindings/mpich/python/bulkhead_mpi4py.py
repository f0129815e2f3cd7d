"""Makes mpi4py fit for failures.

A build for MPICH never calls the ULFM functions: it has a dup compiled in for Shrink, and an
allreduce for Agree. This replaces those methods by ones that call the adapter.
"""

from __future__ import annotations

import ctypes
import functools
import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

ERRORS = {"ERR_PROC_FAILED": 101, "ERR_PROC_FAILED_PENDING": 102, "ERR_REVOKED": 103}
# What MPI_Init sets or removes, so that a child does not take itself for the rank.
VARIABLES = ("_BULKHEAD_JOINED", "BULKHEAD_LAUNCHER", "BULKHEAD_PARENT", "BULKHEAD_RAS_ADDR")


def make_methods(MPI: Any, library: ctypes.CDLL) -> dict[str, Any]:
    def handle_of(item: Any) -> Any:
        return ctypes.byref(ctypes.c_int.from_address(MPI._addressof(item)))

    def call(name: str, comm: Any, *arguments: Any) -> None:
        handle = ctypes.c_int.from_address(MPI._addressof(comm))
        code = getattr(library, f"MPIX_Comm_{name}")(handle, *arguments)
        if code != MPI.SUCCESS:
            raise MPI.Exception(code)

    def ask(name: str, comm: Any, *arguments: Any, first: int = 0) -> int:
        result = ctypes.c_int(first)
        call(name, comm, *arguments, ctypes.byref(result))
        return result.value

    def make(name: str, comm: Any, kind: Any) -> Any:
        made = kind.__new__(kind)
        call(name, comm, handle_of(made))
        return made

    class Request(MPI.Request):  # type: ignore[misc]
        """Keeps alive what the operation will write."""

    def start(name: str, comm: Any, output: Any, address: Any) -> Any:
        request = Request()
        request.output = output
        call(name, comm, address, handle_of(request))
        return request

    def ack_failed(self: Any, num_to_ack: int | None = None) -> int:
        return ask("ack_failed", self, 2**31 - 1 if num_to_ack is None else num_to_ack)

    def iagree(self: Any, flag: Any) -> Any:
        view = memoryview(flag)
        if view.format.lstrip("@=<") != "i" or view.nbytes != ctypes.sizeof(ctypes.c_int):
            raise ValueError("flag must be a buffer of one int")
        value = ctypes.c_int.from_buffer(flag)
        return start("iagree", self, value, ctypes.byref(value))

    def ishrink(self: Any) -> Any:
        kind: Any = type(self)
        comm = kind.__new__(kind)
        return comm, start("ishrink", self, comm, handle_of(comm))

    return {
        "Is_revoked": lambda self: bool(ask("is_revoked", self)),
        "Revoke": lambda self: call("revoke", self),
        "Get_failed": lambda self: make("get_failed", self, MPI.Group),
        "Ack_failed": ack_failed,
        "Agree": lambda self, flag: ask("agree", self, first=flag),
        "Iagree": iagree,
        "Shrink": lambda self: make("shrink", self, type(self)),
        "Ishrink": ishrink,
    }


def add_ulfm(MPI: Any, library: ctypes.CDLL) -> None:
    if not hasattr(library, "MPIR_Dup_fn") or not hasattr(library, "MPIX_Comm_ishrink"):
        return  # built for another ABI, or running on MPICH itself
    vars(MPI).update(ERRORS)
    # An extension type refuses setattr, but its dictionary is an ordinary one.
    gc.get_referents(vars(MPI.Comm))[0].update(make_methods(MPI, library))
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(MPI.Comm))


def refresh_environment() -> None:
    """os.environ is a copy, from before MPI_Init."""
    getenv = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_char_p)(("getenv", ctypes.CDLL(None)))
    for name in VARIABLES:
        if (value := getenv(name.encode())) is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = os.fsdecode(value)


def then_refresh(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        result = function(*arguments, **options)
        refresh_environment()
        return result

    return wrapper


def uncaught_exception() -> BaseException | None:
    """Consoles and test runners set sys.last_value too, for exceptions that they have caught."""
    trace = getattr(sys, "last_traceback", None)
    if trace is None or trace.tb_frame.f_back is not None or hasattr(sys, "ps1"):
        return None
    return sys.last_value


def die_of(error: BaseException, native: ctypes.CDLL) -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    if isinstance(error, KeyboardInterrupt):
        os._exit(128 + signal.SIGINT)
    summary = f"{type(error).__name__}: {error}".partition("\n")[0]
    details = "".join(traceback.format_exception(type(error), error, sys.last_traceback))
    native.bulkhead_report_crash(*(s.encode(errors="backslashreplace") for s in (summary, details)))


def die_when_uncaught(MPI: Any, native: ctypes.CDLL) -> None:
    """The interpreter would go on to MPI_Finalize, and leave the other ranks waiting.

    Libraries replace sys.excepthook, and atexit's turn comes only after the threads have been
    joined. So this takes the place of that join.
    """
    join_threads, rank = vars(threading)["_shutdown"], os.getpid()

    def shut_down() -> None:
        error = uncaught_exception()
        # With `python -m mpi4py` the user has asked for MPI_Abort.
        is_ours = os.getpid() == rank and "mpi4py.run" not in sys.modules
        if error is not None and is_ours and MPI.Is_initialized() and not MPI.Is_finalized():
            try:
                die_of(error, native)
            finally:
                os._exit(1)
        join_threads()

    vars(threading)["_shutdown"] = shut_down


def amend(MPI: Any, run: Callable[[Any], None] | None = None) -> None:
    """`run` executes the module, unless it has been imported already."""
    try:
        native = ctypes.CDLL("libmpi_abi.so.1", os.RTLD_NOLOAD)
    except OSError:
        native = None
    if native is None or not hasattr(native, "bulkhead_start"):
        return run(MPI) if run else None  # on another MPI
    if run:
        # Otherwise reductions of objects use a hidden communicator, which Revoke does not reach.
        sys.modules["mpi4py"].rc.fast_reduce = False
        run(MPI)
    # This finds the symbols of the MPI library that the extension has loaded.
    add_ulfm(MPI, ctypes.CDLL(MPI.__file__))
    refresh_environment()
    MPI.Init, MPI.Init_thread = then_refresh(MPI.Init), then_refresh(MPI.Init_thread)
    die_when_uncaught(MPI, native)

"""Fortran's view of the table of calls: which procedures exist, and what their buffers are for."""

from dataclasses import replace
from typing import Optional

from checks import shape_of
from interface import HANDLES, is_conversion, read_calls
from table import Call, Parameter

# The buffers of these are addresses, or single elements.
ADDRESS_ONLY = "MPI_Get_address MPI_Free_mem MPI_Win_detach MPI_Fetch_and_op MPI_Compare_and_swap"
# MPI keeps using these as plain memory.
MEMORY = "MPI_Win_create MPI_Win_attach MPI_Buffer_attach MPI_Comm_attach_buffer"
MEMORY += " MPI_Session_attach_buffer"


def base_name(call: Call) -> str:
    return call.name.removesuffix("_c")


def is_in_fortran(call: Call) -> bool:
    if call.name.startswith("MPI_T_"):
        return False
    if call.name.startswith("MPIX_") and any(
        each.kind_name == "pointer" for each in call.parameters
    ):
        return False
    return not is_conversion(call) or call.name in ("MPI_Status_f2f08", "MPI_Status_f082f")


def without_c_arguments(call: Call) -> Call:
    dropped = {"..."} | ({"argc", "argv"} if "spawn" not in call.name else set())
    return replace(call, parameters=[each for each in call.parameters if each.name not in dropped])


def read_procedures() -> list[Call]:
    return [without_c_arguments(call) for call in read_calls() if is_in_fortran(call)]


def is_function(call: Call) -> bool:
    return call.result != "int" or call.name.startswith("MPIX_Query_")


def has_ierror(call: Call) -> bool:
    return not is_function(call) and call.name != "MPI_Pcontrol"


def is_handle(parameter: Parameter) -> bool:
    return parameter.kind.c_type in HANDLES


def is_text(parameter: Parameter) -> bool:
    return parameter.kind.c_type == "char"


def is_callback(parameter: Parameter) -> bool:
    return parameter.kind_name.endswith("_function")


def buffers(call: Call) -> list[Parameter]:
    return [each for each in call.parameters if each.kind_name == "buffer"]


def returns_early(call: Call) -> bool:
    """Whether the buffers are still in use when it returns."""
    kinds = {(each.kind_name, each.direction) for each in call.parameters}
    return bool(kinds & {("request", "out"), ("win", "in")}) or base_name(call).endswith(
        ("_begin", "_enqueue")
    )


def single_block(call: Call, buffer: Parameter) -> Optional[tuple[str, str]]:
    """The count and datatype that describe all of the buffer, and no other."""
    names = {each.kind_name for each in call.parameters}
    if ("collective" in call.clauses and "cast" not in call.name) or {"op", "comm"} <= names:
        return None
    return shape_of(call, buffer)


def section_handling(call: Call, buffer: Parameter) -> list[str]:
    """What may be done about an array section with gaps; see section.h."""
    name = base_name(call)
    if name in ADDRESS_ONLY.split() or name.endswith("_end"):
        return ["ADDRESS"]
    if name in MEMORY.split():
        return []
    copy = ["COPY"] if buffer.direction == "in" else ["COPY", "COPY_BACK"]
    if not returns_early(call):
        return copy
    completes_once = call.parameters[-1].kind_name == "request" and not name.endswith("_init")
    return (["TYPE"] if single_block(call, buffer) else []) + (copy if completes_once else [])


def takes_descriptors(call: Call, mpich: bool) -> bool:
    """In mpi_f08. A procedure with a string cannot be BIND(C) at no cost, and all those block."""
    return bool(buffers(call)) and (mpich or not any(map(is_text, call.parameters)))

"""Writes the interface blocks of the modules mpi and mpi_f08."""

import re
from collections import defaultdict

import procedures
from table import Call, Parameter
from wrapper import is_late

TYPES = {
    "int": "integer",
    "const int": "integer",
    "MPI_Fint": "integer",
    "MPI_Aint": "integer(MPI_ADDRESS_KIND)",
    "MPI_Count": "integer(MPI_COUNT_KIND)",
    "MPI_Offset": "integer(MPI_OFFSET_KIND)",
    "double": "double precision",
    "MPI_F08_status": "type(MPI_Status)",
}
# MPI-2 deprecated these. They take default integers, and mpi_f08 lacks them.
DEPRECATED = "MPI_Keyval_create MPI_Keyval_free MPI_Attr_get MPI_Attr_put MPI_Attr_delete".split()
UNCHECKED = "type(*), dimension(*)"


def fortran_type(call: Call, parameter: Parameter, f08: bool) -> str:
    c_type, name = parameter.c_type(call.large), parameter.name
    if procedures.is_callback(parameter):
        return f"procedure({c_type.removesuffix(' *')})" if f08 else "external"
    if parameter.kind_name == "buffer":
        described = f08 and procedures.takes_descriptors(call, mpich=False)
        return "type(*), dimension(..)" if described else UNCHECKED
    if name in ("baseptr", "buffer_addr"):
        return "type(c_ptr)" if f08 else UNCHECKED
    # MPICH has a LOGICAL for the flag of an agreement, and Open MPI an INTEGER.
    if name == "flag" and "agree" in call.name:
        return UNCHECKED
    if parameter.kind_name == "logical" or name in ("logical_true", "logical_false"):
        return "logical"
    if parameter.kind_name == "pointer":
        return "integer" if call.name in DEPRECATED else TYPES["MPI_Aint"]
    if procedures.is_handle(parameter) or c_type == "MPI_Status":
        return f"type({c_type})" if f08 else "integer"
    return "character(*)" if procedures.is_text(parameter) else TYPES[c_type]


def dimensions(parameter: Parameter, f08: bool) -> str:
    kind = parameter.kind_name
    shape = {"ranges": ["3"], "string_lists": ["count"]}.get(kind, [])
    if kind == "status" and not f08:
        shape = ["MPI_STATUS_SIZE"]
    if parameter.length is not None and kind not in ("string", "MPI_F08_status"):
        shape = [*shape, "*"]
    return f"({', '.join(shape)})" if shape else ""


def declare(call: Call, parameter: Parameter, f08: bool) -> list[str]:
    name, kind = parameter.name, parameter.kind_name
    attributes = [fortran_type(call, parameter, f08)]
    if attributes == [UNCHECKED]:
        return [f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}", f"{UNCHECKED} :: {name}"]
    # What may be a sentinel, or left alone, is never intent(out).
    if parameter.direction == "in" and not procedures.is_callback(parameter):
        attributes.append("intent(in)")
    elif parameter.direction != "in" and kind not in ("buffer", "status", "string"):
        if f08 and parameter.length is None and name not in ("attribute_val", "valuelen"):
            attributes.append(f"intent({parameter.direction})")
    starts = procedures.returns_early(call) or call.name in procedures.ADDRESS_ONLY
    if f08 and starts and (kind == "buffer" or is_late(call, parameter)):
        attributes.append("asynchronous")
    return [f"{', '.join(attributes)} :: {name}{dimensions(parameter, f08)}"]


def unit(head: str, names: list[str], suffix: str, lines: list[str]) -> list[str]:
    needed = set(re.findall(r"\((MPIX?_\w+|c_ptr)", " ".join(lines)))
    imports = [f"import :: {', '.join(sorted(needed))}"] if needed else []
    opening = f"{head}({', '.join(names)}){suffix}"
    return [opening, *(f"  {line}" for line in imports + lines), "end"]


def interface_body(call: Call, name: str, f08: bool) -> list[str]:
    names = [each.name for each in call.parameters]
    # A bound of an array is declared before it.
    ordered = sorted(call.parameters, key=lambda each: each.length is not None)
    lines = [line for each in ordered for line in declare(call, each, f08)]
    if procedures.has_ierror(call):
        names.append("ierror")
        lines.append("integer, optional, intent(out) :: ierror" if f08 else "integer :: ierror")
    described = f08 and procedures.takes_descriptors(call, mpich=False)
    if f08:
        name += "_f08ts" if described else "_f08"
    if procedures.is_function(call):
        return unit(f"function {name}", names, "", [*lines, f"{TYPES[call.result]} :: {name}"])
    return unit(f"subroutine {name}", names, f' bind(c, name="{name}")' if described else "", lines)


def names_of(call: Call) -> list[str]:
    return [prefix + name for name in (call.name, *call.aliases()) for prefix in ("", "P")]


def block(opening: str, lines: list[str]) -> list[str]:
    return [opening, *(f"  {line}" for line in lines), "end interface"]


def mpi_interfaces(calls: list[Call]) -> list[str]:
    calls = [call for call in calls if not call.large]
    bodies = (interface_body(call, name, f08=False) for call in calls for name in names_of(call))
    return block("interface", [line for body in bodies for line in body])


def distinctions(call: Call) -> list[str]:
    """What a generic call can tell apart. Addresses, counts and offsets are of one kind."""
    types = (fortran_type(call, each, f08=True) for each in call.parameters)
    return [re.sub(r"MPI_\w+_KIND", "8", each) for each in types]


def f08_interfaces(calls: list[Call]) -> list[str]:
    generics: dict[str, list[str]] = defaultdict(list)
    by_name = {call.name: call for call in calls}
    for call in calls:
        small = by_name[procedures.base_name(call)]
        if call.name in DEPRECATED or (call.large and distinctions(call) == distinctions(small)):
            continue
        # A generic call cannot choose by the interface of a callback.
        merged = call.large and not any(map(procedures.is_callback, call.parameters))
        for name in names_of(call):
            generic = name.removesuffix("_c") if merged else name
            generics[generic] += interface_body(call, name, f08=True)
    return [line for name, lines in generics.items() for line in block(f"interface {name}", lines)]


def callback_interfaces(callbacks: list[Call]) -> list[str]:
    lines = []
    for call in callbacks:
        declarations = [
            f"type(c_ptr), value :: {each.name}"
            if each.kind_name == "pointer"
            else f"{fortran_type(call, each, f08=True)} :: {each.name}"
            for each in call.parameters
        ]
        names = [each.name for each in call.parameters]
        lines += unit(f"subroutine {call.name}", names, "", declarations)
    return block("abstract interface", lines)

"""adapter.py BUILD: writes the MPICH ABI's entry points, and their headers, to the folder BUILD."""

import sys
from pathlib import Path
from typing import Optional

import values
from interface import HANDLES, is_conversion, read_calls, write_if_changed
from table import Call, Parameter
from wrapper import Conversion, Wrapper, function, note_caller, read_overrides, short_name

HERE = Path(__file__).parent
OVERRIDES = read_overrides(HERE / "adapter.h", "bh_mpich_")
CONVERTED = [*values.converted_kinds(), "file"]

# Kinds and names of parameters that take the constants of another kind.
KIND_OF_KIND = {"dest": "rank", "source": "rank", "any_tag": "tag", "hints": "info"}
KIND_OF_KIND |= {"MPI_T_cb_safety": "cb_safety", "MPI_T_source_order": "ordering"}
KIND_OF_NAME = {name: name for name in ("verbosity", "bind", "scope", "var_class")}
KIND_OF_NAME |= {"array_of_dargs": "darg"}

STATUS = Conversion(
    "MPI_Status", "to_status(&{})", "", "UNSET_STATUS", "store_status(&{outer}, &{inner})"
)


def find_conversion(call: Call, parameter: Parameter) -> Optional[Conversion]:
    kind = KIND_OF_KIND.get(parameter.kind_name, parameter.kind_name)
    kind = KIND_OF_NAME.get(parameter.name, kind)
    c_type = parameter.c_type(call.large)
    if kind == "status":
        return STATUS
    # The ranks of a graph's edges are never special, and the code of MPI_Abort is an exit status.
    if parameter.length == "" or (call.name, kind) == ("MPI_Abort", "error"):
        return None
    if kind not in CONVERTED or parameter.name == "array_of_errcodes":
        return None
    unset = "NULL" if c_type in HANDLES else f"({c_type})UNSET"
    return Conversion(c_type, f"to_{kind}({{}})", f"from_{kind}({{}})", unset)


def outer_type(text: str) -> str:
    """A declaration with the standard's types, as MPICH's."""
    words = text.split(" ")
    for index, word in enumerate(words):
        if word in HANDLES and word != "MPI_File":
            words[index] = "int"
        elif word == "MPI_Status":
            words[index] = "struct mpich_status"
    return " ".join(words)


def add_argument(wrapper: Wrapper, parameter: Parameter) -> None:
    call, name = wrapper.call, parameter.name
    conversion = find_conversion(call, parameter)
    if conversion is STATUS and "_enqueue" in call.name:  # see stream.c
        wrapper.arguments.append(f"is_given({name}) ? (MPI_Status *){name} : NULL")
    elif conversion is not None:
        wrapper.convert(parameter, conversion)
    elif parameter.kind_name == "buffer":
        wrapper.arguments.append(f"to_buffer({name})")
    elif name == "buffer_addr":
        wrapper.arguments.append(name)
        wrapper.after.append(f"if (rc == MPI_SUCCESS) convert_detached({name});")
    elif (call.name, name) == ("MPI_File_set_view", "disp"):
        wrapper.arguments.append("to_displacement(disp)")
    elif name == "array_of_errcodes":
        counts = "count, array_of_maxprocs" if "multiple" in call.name else "1, &maxprocs"
        wrapper.arguments.append(name)
        wrapper.after.append(f"if (rc && bh_is_root(comm, root)) convert_errors({counts}, {name});")
    elif name != "...":
        wrapper.arguments.append(name)


def conversion_body(call: Call) -> list[str]:
    """Only a file's handle is not its own integer form, and all forms of a status are alike."""
    first, last = call.parameters[0].name, call.parameters[-1].name
    if "Status" in call.name:
        return [f"memcpy({last}, {first}, sizeof(struct mpich_status));", "return MPI_SUCCESS;"]
    if "File" not in call.name:
        return [f"return {first};"]
    if call.result == "MPI_File":
        return [f"return {first} == 0 ? NULL : bh_abi.MPI_File_fromint({first});"]
    return [f"return {first} == NULL ? 0 : bh_abi.MPI_File_toint({first});"]


def body(call: Call) -> list[str]:
    if is_conversion(call):
        return conversion_body(call)
    wrapper = Wrapper(call, by_reference=False)
    for each in call.parameters:
        add_argument(wrapper, each)
    callee = f"bh_mpich_{short_name(call)}"
    callee = callee if callee in OVERRIDES else f"bh_abi.{call.name}"
    invocation = f"{callee}({', '.join(wrapper.arguments)})"
    if call.result != "int" or "_Query_" in call.name and not call.parameters:
        return [f"return {invocation};"]
    return [*wrapper.before, f"int rc = {invocation};", *wrapper.finish(), "return from_error(rc);"]


def entry_point(call: Call) -> str:
    """The C names differ from the symbols, since mpi.h declares those with other types."""
    declarations = [outer_type(each.declare(call.large, each.name)) for each in call.parameters]
    defined = f"mpich_P{call.name}"
    signature = f"{outer_type(call.result)} {defined}({', '.join(declarations) or 'void'})"
    lines = [f'BULKHEAD_PUBLIC {signature} __asm__("P{call.name}");']
    lines.append(function(signature, [*note_caller(call, "note_caller"), *body(call)]))
    names = [call.name, *call.aliases(), *(f"P{name}" for name in call.aliases())]
    return "\n".join(lines + [f"EXPORT(P{call.name}, {name});" for name in names])


def missing(calls: list[Call]) -> str:
    known = {name for call in calls for name in (call.name, *call.aliases())}
    lines = (line.partition("#")[0] for line in (HERE / "missing.txt").read_text().splitlines())
    return "".join(
        f"MISSING({name})\n" for line in lines for name in line.split() if name not in known
    )


def main() -> None:
    build, calls = Path(sys.argv[1]), read_calls()
    for name, text in {
        "calls.c": "\n\n".join(['#include "bindings/mpich/convert.h"', *map(entry_point, calls)]),
        "calls.inc": "".join(f"CALL({call.name})\n" for call in calls),
        "constants.inc": values.definitions(),
        "convert.inc": values.conversions(),
        "missing.inc": missing(calls),
        "include/mpi.h": values.mpich_header(calls),
    }.items():
        write_if_changed(build / name, f"/* Generated by bindings/mpich/adapter.py. */\n{text}\n")


if __name__ == "__main__":
    main()

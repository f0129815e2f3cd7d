"""Writes the C functions behind the Fortran procedures.

pmpi_send_ serves mpif.h and the mpi module. It also serves mpi_f08, whose handles are integers in a
derived type, unless the procedure has a buffer: then another function first unpacks the descriptor.
"""

from pathlib import Path

import procedures
from interface import HANDLES
from table import Call, Parameter
from wrapper import Conversion, Wrapper, function, note_caller, read_overrides, short_name

OVERRIDES = read_overrides(Path(__file__).parent / "fortran.h", "bh_fortran_")
INDEX = Conversion("int", "{}", "from_index({})", "INT_MIN")
SENTINELS = {"buffer": "to_buffer", "status": "to_status", "weight": "to_weights"}


def c_declaration(call: Call, parameter: Parameter) -> str:
    c_type = "int" if procedures.is_handle(parameter) else parameter.c_type(call.large)
    if procedures.is_callback(parameter) or parameter.kind_name == "ranges":
        c_type = "void"
    return f"{c_type} *{parameter.name}"


def add_text(wrapper: Wrapper, parameter: Parameter) -> None:
    name, call = parameter.name, wrapper.call
    text = f"{name}, {name}_length"
    if parameter.direction != "in":
        room = wrapper.value(parameter.length) if parameter.length else "0"
        wrapper.before.append(f"char *{name}_ = bh_text_room({name}_length, {room});")
        wrapper.after.append(f"bh_text_store({text}, {name}_);")
    elif parameter.kind_name == "string":
        convert = "bh_text_stripped"
        if call.name.endswith(("_set_name", "_error_string")):
            convert = "bh_text_trimmed"
        wrapper.before.append(f"char *{name}_ = {convert}({text});")
        wrapper.after.append(f"free({name}_);")
    else:
        count = wrapper.at_root("*count" if "multiple" in call.name else "1")
        convert = {"argv": "argv", "array_of_argv": "argvs"}.get(name, "list")
        wrapper.before.append(f"void *{name}_ = bh_text_{convert}({text}, {count});")
        wrapper.after.append(f"free({name}_);")
    wrapper.arguments.append(f"{name}_")


def add_argument(wrapper: Wrapper, parameter: Parameter) -> None:
    name, kind, c_type = parameter.name, parameter.kind_name, parameter.kind.c_type
    if procedures.is_handle(parameter):
        into, back = (f"P{HANDLES[c_type]}_{each}({{}})" for each in ("fromint", "toint"))
        if c_type == "MPIX_Stream":
            into, back = "(MPIX_Stream)PMPI_Comm_fromint({})", "PMPI_Comm_toint((MPI_Comm){})"
        wrapper.convert(parameter, Conversion(c_type, into, back, f"({c_type})-1"))
    elif kind == "index":
        wrapper.convert(parameter, INDEX)
    elif procedures.is_text(parameter):
        add_text(wrapper, parameter)
    elif kind in SENTINELS:
        wrapper.arguments.append(f"{SENTINELS[kind]}({name})")
    elif name == "array_of_errcodes":
        wrapper.arguments.append(f"to_errcodes({name})")
    elif (
        parameter.direction != "in"
        or parameter.length is not None
        or "void *" in c_declaration(wrapper.call, parameter)
    ):
        wrapper.arguments.append(name)
    else:
        wrapper.arguments.append(f"*{name}")


def body(call: Call, f08: bool) -> list[str]:
    wrapper = Wrapper(call, by_reference=True)
    for each in call.parameters:
        add_argument(wrapper, each)
    if "buffer_addr" in wrapper.arguments and not f08:
        # Only mpi_f08 has a variable for the address.
        wrapper.arguments[wrapper.arguments.index("buffer_addr")] = "&(void *){NULL}"
        wrapper.before.append("(void)buffer_addr;")
    if call.name in ("MPI_Init", "MPI_Init_thread", "MPI_Info_create_env"):
        wrapper.arguments[:0] = ["0", "NULL"]
    callee = f"bh_fortran_{short_name(call)}"
    invocation = f"{callee if callee in OVERRIDES else call.name}({', '.join(wrapper.arguments)})"
    if not procedures.has_ierror(call):
        return [f"return {invocation};" if procedures.is_function(call) else f"{invocation};"]
    ending = "if (ierror != NULL) *ierror = rc;"
    return [*wrapper.before, f"int rc = {invocation};", *wrapper.finish(), ending]


def trailing(call: Call) -> dict[str, str]:
    """The C type of each argument that follows those of the C function."""
    lengths = {
        f"{each.name}_length": "size_t " for each in call.parameters if procedures.is_text(each)
    }
    return ({"ierror": "int *"} if procedures.has_ierror(call) else {}) | lengths


def define(call: Call, symbol: str, lines: list[str], public: bool = True) -> str:
    declarations = [c_declaration(call, each) for each in call.parameters]
    declarations += [c_type + name for name, c_type in trailing(call).items()]
    result = call.result if procedures.is_function(call) else "void"
    prefix = "BULKHEAD_PUBLIC" if public else "static"
    signature = f"{prefix} {result} {symbol}({', '.join(declarations) or 'void'})"
    return function(signature, [*note_caller(call), *lines])


def raise_error(call: Call) -> str:
    for each in call.parameters:
        if each.kind_name in ("comm", "win", "file", "session") and each.direction == "in":
            prefix = HANDLES[each.kind.c_type]
            return f"P{prefix}_call_errhandler(P{prefix}_fromint(*{each.name}), rc);"
    return "bh_binding_raise(rc);"


def unpacking_body(call: Call, inner: str) -> list[str]:
    arguments = {each.name: each.name for each in call.parameters}
    before, after = ["int rc = MPI_SUCCESS;"], []
    for each in procedures.buffers(call):
        name, handling = each.name, procedures.section_handling(call, each)
        shape = procedures.single_block(call, each) if "TYPE" in handling else None
        flags = " | ".join(f"BH_SECTION_{flag}" for flag in handling) or "0"
        first = f"NULL, *{shape[0]}, *{shape[1]}" if shape else "NULL"
        before.append(f"struct bh_section {name}_ = {{{first}}};")
        before.append(f'bh_section_open(&{name}_, {name}, {flags}, "{name}", &rc);')
        arguments[name] = f"{name}_.base"
        if shape:
            count = f"&{name}_.count" if call.large else f"&(int){{(int){name}_.count}}"
            arguments |= {shape[0]: count, shape[1]: f"&{name}_.datatype"}
        request = "request" if procedures.returns_early(call) and "COPY" in handling else "NULL"
        after.append(f"bh_section_close(&{name}_, rc == MPI_SUCCESS ? {request} : NULL);")
    rest = ["&rc" if name == "ierror" else name for name in trailing(call)]
    before.append(f"if (rc == MPI_SUCCESS) {inner}({', '.join([*arguments.values(), *rest])});")
    return [*before, f"else {raise_error(call)}", *after, "if (ierror != NULL) *ierror = rc;"]


def aliases(defined: str, names: list[str]) -> list[str]:
    return [f"ALIAS({defined}, {name});" for name in names if name != defined]


def f08_symbols(call: Call, mpich: bool) -> list[str]:
    """Those of the profiling name come first."""
    names = [call.name, *call.aliases()]
    suffix = "_f08ts" if procedures.takes_descriptors(call, mpich) else "_f08"
    profiling = [f"P{name}".replace("_", "R_", 1) if mpich else f"P{name}" for name in names]
    if suffix == "_f08ts" and not mpich:
        return [name + suffix for name in profiling + names]
    return [f"{name.lower()}{suffix}_" for name in profiling + names]


def entry_points(call: Call, mpich: bool) -> str:
    plain, f08 = f"p{call.name.lower()}_", f08_symbols(call, mpich)
    names = [f"{p}{name.lower()}_" for name in (call.name, *call.aliases()) for p in ("p", "")]
    detaches = any(each.name == "buffer_addr" for each in call.parameters)
    if call.large and not procedures.takes_descriptors(call, mpich):
        return "\n".join([define(call, f08[0], body(call, f08=True)), *aliases(f08[0], f08)])
    # Large counts are in mpi_f08 alone.
    parts = [define(call, plain, body(call, f08=False), public=not call.large)]
    parts += [] if call.large else aliases(plain, names)
    if procedures.takes_descriptors(call, mpich):
        parts += [define(call, f08[0], unpacking_body(call, plain)), *aliases(f08[0], f08)]
    elif detaches:
        parts += [define(call, f08[0], body(call, f08=True)), *aliases(f08[0], f08)]
    else:
        parts += aliases(plain, f08)
    if any(each.name == "baseptr" for each in call.parameters) and not call.large:
        parts += aliases(plain, [f"{name}cptr_" for name in names])
    return "\n".join(parts)


def source(calls: list[Call], mpich: bool) -> str:
    parts = [entry_points(call, mpich) for call in calls]
    return "\n\n".join(['#include "bindings/fortran/fortran.h"', *parts]) + "\n"

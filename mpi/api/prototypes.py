"""Writes the prototypes that mpi.h includes."""

import textwrap

from table import Call


def signature(prefix: str, name: str, declarations: list[str]) -> str:
    # Lines break only between parameters.
    text = ", ".join(each.replace(" ", "\0") for each in declarations) or "void"
    opening = f"{prefix} {name}(".replace(" ", "\0")
    return textwrap.fill(
        f"{opening}{text})", 99, subsequent_indent=" " * 8, break_long_words=False
    ).replace("\0", " ")


def header(calls: list[Call]) -> str:
    lines = [
        "/* Part of mpi.h: each call, under its own name and under its profiling name.",
        " * Generated from mpi/api/calls/ in Bulkhead's sources. */",
        "#ifndef BULKHEAD_MPI_ABI_CALLS_H",
        "#define BULKHEAD_MPI_ABI_CALLS_H",
        "",
    ]
    for call in calls:
        declarations = [each.declare(call.large, each.name) for each in call.parameters]
        lines += [
            signature(f"BULKHEAD_PUBLIC {call.result}", prefix + name, declarations) + ";"
            for name in (call.name, *call.aliases())
            for prefix in ("", "P")
        ]
    return "\n".join([*lines, "", "#endif", ""])

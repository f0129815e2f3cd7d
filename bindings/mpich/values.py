"""MPICH's constants: an mpi.h that has them, and the functions that convert them."""

import re
from pathlib import Path

from interface import HANDLES, ROOT, Constant, read_constants
from prototypes import header
from table import Call
from wrapper import function

BIT_SETS = ("amode", "assertion")
STATUS = "int count_low, count_high_and_cancelled, MPI_SOURCE, MPI_TAG, MPI_ERROR;"
STATUS_VARIABLES = """BULKHEAD_PUBLIC extern MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
BULKHEAD_PUBLIC extern MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;"""


def read_kinds() -> dict[str, dict[str, int]]:
    text = re.sub(r"#.*", "", (Path(__file__).parent / "constants.txt").read_text())
    return {
        kind: {name: int(value, 0) for name, value in re.findall(r"(\w+)=(\S+)", body)}
        for kind, body in re.findall(r"\[(\w+)\]([^[]*)", text)
    }


STANDARD = read_constants()
KINDS = read_kinds()
MPICH = {name: value for values in KINDS.values() for name, value in values.items()}


def mpich_constants() -> dict[str, Constant]:
    return {
        name: Constant(MPICH.get(name, each.value), each.c_type) for name, each in STANDARD.items()
    }


def handle_type(kind: str) -> str:
    """Empty unless `kind` is a handle."""
    return next((name for name in HANDLES if name.lower().endswith(f"_{kind}")), "")


def mpich_header(calls: list[Call]) -> str:
    """For the parts of the adapter that are ordinary clients of the MPICH ABI."""
    types = (ROOT / "include/mpi-abi/types.h").read_text()
    types = re.sub(r"typedef struct \w+ \*(?!MPI_T_|MPI_File)", "typedef int ", types)
    types = re.sub(r"int MPI_SOURCE;.*?MPI_internal\[5\];", STATUS, types, flags=re.DOTALL)
    lines = ["#define BH_MPICH 1", "#include <stddef.h>", "#include <stdint.h>", types]
    lines.append('#define BULKHEAD_PUBLIC __attribute__((visibility("default")))')
    for name, each in mpich_constants().items():
        cast = "" if each.c_type == "int" else f"({each.c_type})"
        lines.append(f"#define {name} ({cast}{each.value})")
    lines += [header(calls), STATUS_VARIABLES]
    lines += [
        f"#define P{prefix}_{direction}(handle) (handle)"
        for prefix in HANDLES.values()
        for direction in ("toint", "fromint")
        if prefix != "MPI_File"
    ]
    return "\n".join(["#pragma once", *lines, ""])


def switch(value: str, cases: dict[int, str], default: str) -> list[str]:
    lines = [f"case {key}: return {result};" for key, result in sorted(cases.items())]
    return [f"switch ({value}) {{", *lines, f"default: return {default};", "}"]


def datatype_lookup() -> list[str]:
    """The low byte tells MPICH's basic datatypes apart, so one load replaces a search."""
    basic = {name: value for name, value in KINDS["datatype"].items() if value >> 24 == 0x4C}
    rows = {value & 255: f"{{{value}, {STANDARD[name].value}}}" for name, value in basic.items()}
    return [
        "static const struct { int mpich; unsigned standard; } table[256] = {",
        *(f"    [{index}] = {row}," for index, row in rows.items()),
        "};",
        "if (LIKELY(table[h & 255].mpich == h))",
        "    return (MPI_Datatype)(uintptr_t)table[h & 255].standard;",
        "return to_rare_type(h);",
    ]


def handle_functions(kind: str, c_type: str) -> list[str]:
    names = KINDS[kind]
    into = ["if (is_made(h)) return to_made(h);"]
    into += switch("(unsigned)h", {value: name for name, value in names.items()}, "NULL")
    helpers = []
    if kind == "datatype":
        into[-2] = "default: return to_marker(h);"
        helpers = [function(f"static RARE {c_type} to_rare_type(int h)", into)]
        into = datatype_lookup()
    if kind == "comm":
        into.insert(0, "if (LIKELY(h == MPICH_MPI_COMM_WORLD)) return MPI_COMM_WORLD;")
    back = ["if ((uintptr_t)h >= FIRST_MADE) return from_made(h);"]
    back += switch("(uintptr_t)h", {STANDARD[name].value: f"MPICH_{name}" for name in names}, "0")
    return [
        *helpers,
        function(f"static inline {c_type} to_{kind}(int h)", into),
        function(f"static inline int from_{kind}({c_type} h)", back),
    ]


def permutation(kind: str) -> dict[int, int]:
    """From MPICH's values to the standard's. What is invalid on one side stays so on the other."""
    pairs = {value: STANDARD[name].value for name, value in KINDS[kind].items()}
    sources, targets = set(pairs), set(pairs.values())
    pairs |= zip(sorted(targets - sources), sorted(sources - targets))
    return {key: value for key, value in pairs.items() if key != value}


def number_functions(kind: str) -> list[str]:
    pairs = permutation(kind)
    functions = []
    for name, cases in (("to", pairs), ("from", {value: key for key, value in pairs.items()})):
        if kind in BIT_SETS:
            bits = " | ".join(f"(n & {key} ? {value} : 0)" for key, value in cases.items())
            body = [f"return (n & ~{sum(cases)}) | {bits};"]
        else:
            default = f"{name}_added_error(n)" if kind == "error" else "n"
            body = switch("n", {key: str(value) for key, value in cases.items()}, default)
        if kind in ("rank", "tag", "error"):
            body.insert(0, f"if (LIKELY(n {'==' if kind == 'error' else '>='} 0)) return n;")
        functions.append(function(f"static inline int {name}_{kind}(int n)", body))
    return functions


def converted_kinds() -> list[str]:
    return [
        kind for kind, names in KINDS.items() if kind != "other" and names.keys() <= STANDARD.keys()
    ]


def conversions() -> str:
    parts = []
    for kind in converted_kinds():
        c_type = handle_type(kind)
        parts += handle_functions(kind, c_type) if c_type else number_functions(kind)
    return "\n\n".join(parts) + "\n"


def definitions() -> str:
    return "".join(f"#define MPICH_{name} ((int){value})\n" for name, value in MPICH.items())

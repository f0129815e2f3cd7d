"""The C interface: the library's symbols, and the types and values in the public headers.

It leaves out the constants of the standard ABI and MPI_Status, which abi.sh checks.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from sandbox import HERE, Build, Sandbox, read_table

PROLOGUE = """#define Py_PYTHON_H
#include <bulkhead.h>
#include <mpi-ext.h>
#include <stdio.h>
#define MEMBER(type, name) ((type *)0)->name
"""
PUBLIC = re.compile(r"(MPIX?|bulkhead|BULKHEAD|OMPI|PyMPI)_")


def with_profiling_name(name: str) -> list[str]:
    return [name, "P" + name] if name.startswith("MPI") else [name]


def read_soname(box: Sandbox) -> str:
    dynamic = box.output('LC_ALL=C readelf -d "$BUILD/libmpi_abi.so"')
    return "".join(re.findall(r"soname: \[(.*)\]", dynamic))


def read_symbols(box: Sandbox) -> dict[str, str]:
    """The letter by which nm classifies each."""
    lines = box.output('nm -D --defined-only "$BUILD/libmpi_abi.so"').splitlines()
    return {name.split("@")[0]: kind for _, kind, name in map(str.split, lines)}


def evaluate(box: Sandbox, expressions: list[str]) -> list[str]:
    body = "".join(f'printf("%ld\\n", (long)({each}));\n' for each in expressions)
    (box.directory / "values.c").write_text(f"{PROLOGUE}int main(void) {{\n{body}}}\n")
    return box.output("mpicc values.c -o values && ./values").split()


def read_declarations(box: Sandbox) -> tuple[dict[str, str], list[str]]:
    """Returns the type of each function, typedef and member, and the constant expressions."""
    types, constants = {}, []
    tree = box.output("BULKHEAD_CC=clang mpicc -fsyntax-only -Xclang -ast-dump=json headers.c")
    for node in json.loads(tree)["inner"]:
        name, children = node.get("name", ""), node.get("inner", [])
        if not PUBLIC.match(name) or name == "MPI_Status":
            continue
        if node["kind"] == "EnumDecl":
            constants += [child["name"] for child in children]
        elif node["kind"] == "RecordDecl":
            for field in children:
                # The application allocates a struct with reserved space, so its size is fixed.
                if field["name"] == "reserved":
                    constants.append(f"sizeof(struct {name})")
                    continue
                types[f"MEMBER(struct {name}, {field['name']})"] = field["type"]["qualType"]
                constants.append(f"offsetof(struct {name}, {field['name']})")
        else:
            types[name] = node["type"]["qualType"]
    return types, constants


def write_types(path: Path, heading: str, types: dict[str, str]) -> None:
    by_type = defaultdict(list)
    for name, type_name in sorted(types.items()):
        by_type[type_name].append(name)
    rows = ["  ".join([*names, type_name]) for type_name, names in by_type.items()]
    path.write_text("\n".join([f"# {heading}", *rows, ""]))


def record(build: Build, release: Path) -> None:
    with Sandbox(build) as box:
        (box.directory / "headers.c").write_text(PROLOGUE)
        types, constants = read_declarations(box)
        for name, body in re.findall(r"#define (\w+) (.+)", box.output("mpicc -dM -E headers.c")):
            if body in types:
                types[name] = types[body]
            elif name == "MPIX_CUDA_AWARE_SUPPORT":  # depends on the build
                constants.append(f"{name} >= 0")
            elif PUBLIC.match(name) and "__attribute__" not in body:
                constants.append(name)
        standard = next(HERE.parent.rglob("mpi-abi-constants.tsv")).read_text().split()
        constants = sorted(set(constants) - set(standard))
        rows = [f"{name}  {value}\n" for name, value in zip(constants, evaluate(box, constants))]
        (release / "constants.txt").write_text("".join(rows))
        (release / "soname.txt").write_text(read_soname(box) + "\n")
        functions = {name: types.pop(name) for name in read_symbols(box) if name[0] != "P"}
    heading = "Exported functions, then their type. Each MPI name has a PMPI one too."
    write_types(release / "functions.txt", heading, functions)
    write_types(release / "types.txt", "Typedefs, members and aliases, then their type.", types)


def check_symbols(box: Sandbox, release: Path, functions: list[list[str]]) -> Iterator[str]:
    symbols, soname = read_symbols(box), (release / "soname.txt").read_text().strip()
    if read_soname(box) != soname:
        yield f"the soname is no longer {soname}"
    for name in (name for row in functions for name in row[:-1]):
        if name not in symbols:
            yield f"{name} is not exported"
        elif name.startswith("MPI") and symbols[name] != "W":
            yield f"{name} is not weak, so a profiler cannot replace it"


def check(build: Build, release: Path) -> Iterator[str]:
    functions = [
        [*(each for name in names for each in with_profiling_name(name)), type_name]
        for *names, type_name in read_table(release / "functions.txt")
    ]
    # Each expression, its value, and the complaint.
    cases = [
        (f"__builtin_types_compatible_p(__typeof__({name}), {kind})", "1", f"{name} is not {kind}")
        for *names, kind in functions + read_table(release / "types.txt")
        for name in names
    ]
    for name, value in read_table(release / "constants.txt"):
        cases.append((name, value, f"{name} is not {value}"))
    with Sandbox(build) as box:
        yield from check_symbols(box, release, functions)
        values = evaluate(box, [case[0] for case in cases])
    for (_, expected, complaint), value in zip(cases, values, strict=True):
        if value != expected:
            yield complaint

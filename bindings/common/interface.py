"""The C interface that the bindings wrap: its calls and its constants."""

import re
from dataclasses import dataclass
from pathlib import Path

from generate import CHAPTERS
from table import Call, read_c_functions

ROOT = Path(__file__).parents[2]
HEADERS = [ROOT / "include/mpi.h", *sorted(ROOT.glob("include/mpi-abi/*.h"))]

# For the C type of each handle: the prefix of its calls.
HANDLES = {
    f"MPI_{name}": f"MPI_{name}"
    for name in "Comm Errhandler File Group Info Message Op Request Session Win".split()
} | {"MPI_Datatype": "MPI_Type", "MPIX_Stream": "MPIX_Stream"}


@dataclass(frozen=True)
class Constant:
    value: int
    c_type: str


def read_calls() -> list[Call]:
    return read_c_functions(CHAPTERS)


def read_constants() -> dict[str, Constant]:
    text = "".join(path.read_text() for path in HEADERS)
    constants = {}
    for name, c_type, value in re.findall(
        r"^(?:#define|   ) ((?:MPIX?|BULKHEAD)_[A-Z0-9_]+)(?: =)? \(?(?:\((.*?)\))?(-?\d+)\)?,?$",
        text,
        re.MULTILINE,
    ):
        constants[name] = Constant(int(value), c_type or "int")
    for name, other in re.findall(r"^#define (\w+) (\w+)$", text, re.MULTILINE):
        if other in constants:
            constants[name] = constants[other]
    return constants


def is_conversion(call: Call) -> bool:
    """Whether it converts a handle or a status between its forms."""
    return re.search(r"_(toint|fromint|(c|f|f08)2(c|f|f08))$", call.name) is not None


def write_if_changed(path: Path, text: str) -> None:
    """An untouched file is not compiled again."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

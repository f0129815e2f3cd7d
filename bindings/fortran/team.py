"""The parts of the module `bulkhead` that follow from the types of bulkhead.h."""

import re
import sys
from dataclasses import dataclass

from interface import ROOT

HEADER = re.sub(r"/\*.*?\*/", "", (ROOT / "include/bulkhead.h").read_text(), flags=re.DOTALL)
NUMBERS = {"int": "integer(c_int)", "size_t": "integer(c_size_t)", "double": "real(c_double)"}
TEXT = "const char *"


@dataclass(frozen=True)
class Member:
    c_type: str
    name: str
    length: str  # empty unless it is an array

    def in_c(self) -> str:
        if self.c_type.endswith("*") or self.c_type == "MPI_Comm":
            return f"type(c_ptr) :: {self.name} = c_null_ptr"
        if self.c_type not in NUMBERS:
            sys.exit(f"{__file__}: Fortran has no type for `{self.c_type} {self.name}`")
        return f"{NUMBERS[self.c_type]} :: {self.name}{self.length} = 0"

    def in_fortran(self) -> str:
        return f"character(:), allocatable :: {self.name}" if self.c_type == TEXT else self.in_c()

    def conversion(self) -> str:
        value = f"terminated%{self.name}"
        return f"  c%{self.name} = " + (f"terminate({value})" if self.c_type == TEXT else value)


def body(name: str) -> str:
    return HEADER.split(f"{name} {{")[1].split("}")[0]


def members(name: str) -> list[Member]:
    text = re.sub(r"enum \w+", "int", body(f"struct {name}"))
    return [
        Member(c_type.strip(), member, f"({length})" if length else "")
        for c_type, names in re.findall(r"\s*((?:const )?\w+ \**)([^;]+);", text)
        for member, length in re.findall(r"(\w+)(?:\[(\d+)\])?", names)
    ]


def derived_type(head: str, lines: list[str]) -> list[str]:
    return [f"type, {head}", *(f"  {line}" for line in lines), "end type"]


def declarations() -> dict[str, list[str]]:
    options, team = members("bulkhead_options"), members("bulkhead_team")
    public = [each for each in options if not each.name.startswith("reserved")]
    policies = [each.strip() for each in body("enum bulkhead_policy").split(",") if each.strip()]
    return {
        "policies": [
            "enum, bind(c)",
            *(f"  enumerator :: {each}" for each in policies),
            "end enum",
            *(f"public :: {each.split()[0]}" for each in policies),
        ],
        "options": derived_type("public :: bulkhead_options", list(map(Member.in_fortran, public))),
        "c_options": derived_type("bind(c) :: c_options", list(map(Member.in_c, options))),
        "c_team": derived_type("bind(c) :: c_team", list(map(Member.in_c, team))),
        "conversion": list(map(Member.conversion, public)),
    }

"""Writes a C function that converts its arguments, calls another, and converts the outputs back.

An output is stored only if the call has changed it. That also holds after an error, since a failed
MPI_Waitany still has an index and a freed request.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from table import Call, Parameter

NEIGHBORS = ("size", "peers", "indegree", "outdegree")


@dataclass(frozen=True)
class Conversion:
    c_type: str  # as the callee takes it
    into: str  # C expressions, of {}
    back: str
    unset: str  # a value that the callee never stores
    store: Optional[str] = None  # of {outer} and {inner}, for a value that != cannot compare


def read_overrides(header: Path, prefix: str) -> set[str]:
    """The functions in `header` that stand in for the MPI call of the same name."""
    return set(re.findall(rf"\b({prefix}\w+)\(", header.read_text()))


def short_name(call: Call) -> str:
    return call.name.partition("_")[2].lower()


def is_late(call: Call, parameter: Parameter) -> bool:
    """Whether a converted scalar is an output whose address the library keeps until completion."""
    outputs = [each for each in call.parameters if each.direction == "out"]
    starts = any(each.kind_name == "request" for each in outputs)
    return starts and parameter in outputs and parameter.kind_name != "request"


@dataclass
class Wrapper:
    """Handles are integers outside. The converted value of a parameter is NAME_."""

    call: Call
    by_reference: bool  # whether every argument is an address, and never NULL
    before: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)

    def find(self, kind: str, direction: str) -> Optional[Parameter]:
        for each in self.call.parameters:
            if (each.kind_name, each.direction) == (kind, direction):
                return each
        return None

    def value(self, name: str) -> str:
        """The C expression of a constant, or of a parameter before its conversion."""
        parameter = next((each for each in self.call.parameters if each.name == name), None)
        if parameter is None or (parameter.direction == "in" and not self.by_reference):
            return name
        return f"*{name}" if self.by_reference else f"({name} != NULL ? *{name} : 0)"

    def given(self, name: str, value: str, default: str) -> str:
        return value if self.by_reference else f"(is_given({name}) ? {value} : {default})"

    def at_root(self, count: str) -> str:
        return f"(bh_is_root({self.value('comm')}, {self.value('root')}) ? {count} : 0)"

    def length(self, parameter: Parameter) -> str:
        names = [each.name for each in self.call.parameters]
        if parameter.length not in NEIGHBORS or parameter.length in names:
            length = self.value(str(parameter.length))
            return self.at_root(length) if "spawn" in self.call.name else length
        length = f"bh_count_ranks({self.value('comm')}, BH_{str(parameter.length).upper()})"
        if parameter.name == "sendtypes":
            return f"(to_buffer(sendbuf) == MPI_IN_PLACE ? 0 : {length})"
        return length

    def convert(self, parameter: Parameter, conversion: Conversion) -> None:
        if parameter.length is not None:
            self.convert_array(parameter, conversion)
        elif is_late(self.call, parameter):
            self.convert_at_completion(parameter)
        elif parameter.direction == "in" and conversion.store is None:
            self.arguments.append(conversion.into.format(self.value(parameter.name)))
        else:
            self.convert_by_address(parameter, conversion)

    def convert_by_address(self, parameter: Parameter, conversion: Conversion) -> None:
        name, first = parameter.name, conversion.unset
        if parameter.direction != "out":
            first = self.given(name, conversion.into.format(f"*{name}"), first)
        self.arguments.append(self.given(name, f"&{name}_", "NULL"))
        if conversion.store is None:
            self.before.append(f"{conversion.c_type} {name}_was = {first}, {name}_ = {name}_was;")
            store = self.store(parameter, conversion, f"*{name}", f"{name}_")
            self.after.append(f"if ({name}_ != {name}_was) {store}")
            return
        self.before.append(f"{conversion.c_type} {name}_ = {first};")
        if parameter.direction != "in":
            store = conversion.store.format(outer=f"*{name}", inner=f"{name}_")
            self.after.append(f"if (is_given({name})) {store};")

    def convert_array(self, parameter: Parameter, conversion: Conversion) -> None:
        name, c_type = parameter.name, conversion.c_type
        outer, inner = f"{name}[i]", f"{name}_[i]"
        loop = f"for (MPI_Count i = 0; i < {name}_count; i++)"
        first = conversion.unset if parameter.direction == "out" else conversion.into.format(outer)
        self.before += [
            f"struct bh_scratch {name}_room;",
            f"MPI_Count {name}_count = {self.given(name, self.length(parameter), '0')};",
            f"{c_type} *{name}_ = bh_scratch_get(&{name}_room, {name}_count, sizeof({c_type}));",
            f"{loop} {inner} = {first};",
        ]
        self.arguments.append(self.given(name, f"{name}_", "NULL"))
        if conversion.store is not None:
            self.after.append(f"{loop} {conversion.store.format(outer=outer, inner=inner)};")
        elif parameter.direction != "in":
            freed = (parameter.kind_name, parameter.direction) == ("request", "inout")
            changed = "== MPI_REQUEST_NULL" if freed else f"!= {conversion.unset}"
            store = self.store(parameter, conversion, outer, inner)
            self.after.append(f"{loop} if ({inner} {changed}) {store}")
        self.after.append(f"bh_scratch_free(&{name}_room);")

    def store(self, parameter: Parameter, conversion: Conversion, outer: str, inner: str) -> str:
        text = f"{outer} = {conversion.back.format(inner)};"
        if (parameter.kind_name, parameter.direction) != ("request", "inout"):
            return text
        event = "BH_FREED" if self.call.name == "MPI_Request_free" else "BH_COMPLETED"
        self.before.append("uint64_t mark = bh_deferred_mark();")
        return f"{{ if (mark != 0) bh_deferred_run(mark, {outer}, {event}); {text} }}"

    def convert_at_completion(self, parameter: Parameter) -> None:
        name, read = parameter.name, f"read_{parameter.kind_name}"
        self.before.append(f"struct bh_late_handle *{name}_ = bh_late_handle({name}, {read});")
        self.arguments.append(self.given(name, f"(void *){name}_->cell", "NULL"))
        self.after.append(f"bh_late_handle_store({name}_);")

    def finish(self) -> list[str]:
        """What follows the call, whose result is `rc`."""
        lines = list(self.after)
        for each in self.call.parameters:
            if f"bh_late_handle_store({each.name}_);" in lines:
                lines.append(f"bh_defer(&{each.name}_->deferred, rc == 0 ? request : NULL);")
        if self.call.name == "MPI_Request_get_status":
            request = self.value("request")
            lines.append(f"if (flag && *flag) bh_deferred_run(UINT64_MAX, {request}, BH_SEEN);")
        return lines


def note_caller(call: Call, note: str = "bulkhead_note_caller") -> list[str]:
    """Else the flight recorder would take the binding for the call site."""
    return [f"{note}(__builtin_return_address(0));"] if call.is_recorded() else []


def function(signature: str, lines: list[str]) -> str:
    return "\n".join([signature, "{", *(f"    {line}" for line in lines), "}"])

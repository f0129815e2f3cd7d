"""The standard checks of an entry point's arguments, and the checked values that they yield."""

import re
from dataclasses import dataclass, field
from typing import Optional

from kinds import NOT_NULL
from table import Call, Parameter, TableError, split_list

# A send or a receive is checked inside its struct bh_envelope. Values that stayed in registers
# would have to be saved around the calls of the slow paths, which costs the fast path too.
ENVELOPE_MEMBERS = {
    "comm": "envelope.comm",
    "buffer": "envelope.buffer",
    "dest": "envelope.member",
    "source": "envelope.member",
    "tag": "envelope.tag",
    "any_tag": "envelope.tag",
}


@dataclass
class Checks:
    """A checked value takes its parameter's name, and the argument is renamed."""

    call: Call
    comm: str = "NULL"  # whose error handler gets the error
    renamed: dict[str, str] = field(default_factory=dict)
    variables: list[str] = field(default_factory=list)  # C declarations
    tests: list[str] = field(default_factory=list)  # C expressions that yield an error class
    before: list[str] = field(default_factory=list)  # C statements around the implementation
    after: list[str] = field(default_factory=list)

    def argument(self, parameter: Parameter) -> str:
        return self.renamed.get(parameter.name, parameter.name)

    def place(self, parameter: Parameter) -> str:
        """Where the checked value is."""
        if "envelope" in self.call.clauses:
            return ENVELOPE_MEMBERS.get(parameter.kind_name, parameter.name)
        return parameter.name

    def declare(self, parameter: Parameter, c_type: str, value: str) -> None:
        if self.place(parameter) == parameter.name:
            self.variables.append(f"{c_type}{parameter.name} = {value}")

    def add(self, parameter: Parameter, label: str) -> None:
        if parameter.kind_name == "buffer":
            self.add_buffer(parameter, label)
        elif parameter.kind.object_type and parameter.direction != "out":
            self.add_handle(parameter, label)
        elif parameter.direction != "in" and parameter.c_type(self.call.large) == "int":
            if parameter.kind.large_type:
                self.widen(parameter)
            self.add_test(NOT_NULL, self.argument(parameter), label)
        else:
            template = parameter.kind.check if parameter.direction == "in" else None
            self.add_test(template or NOT_NULL, self.place(parameter), label)

    def add_test(self, template: str, argument: str, label: str, name: str = "") -> None:
        self.tests.append(
            template.format(argument=argument, label=label, object=name, comm=self.comm)
        )

    def add_handle(self, parameter: Parameter, label: str) -> None:
        argument = self.renamed[parameter.name] = f"{parameter.name}_handle"
        self.declare(parameter, str(parameter.kind.object_type), "NULL")
        if parameter.direction == "inout":
            self.add_test(NOT_NULL, argument, label)
            argument = f"*{argument}"
        self.add_test(str(parameter.kind.check), argument, label, self.place(parameter))

    def add_buffer(self, parameter: Parameter, label: str) -> None:
        name, shape = parameter.name, shape_of(self.call, parameter)
        if shape is None:
            raise TableError(f"no count and datatype follow the buffer {name}")
        self.renamed[name] = f"{name}_base"
        self.declare(parameter, "struct bh_buffer ", "{0}")
        self.tests.append(
            f"bh_check_buffer({name}_base, {', '.join(shape)}, {label}, &{self.place(parameter)})"
        )

    def widen(self, parameter: Parameter) -> None:
        """Lets one implementation serve the int form and the _c form of an output."""
        name = parameter.name
        self.renamed[name] = f"{name}_int"
        self.variables.append(f"MPI_Count {name}[1] = {{0}}")
        if parameter.direction == "inout":
            self.before.append(f"*{name} = *{name}_int")
        self.after.append(f"*{name}_int = bh_narrow_count(*{name})")


def shape_of(call: Call, buffer: Parameter) -> Optional[tuple[str, str]]:
    """The names of the next count, and of the datatype right after it."""
    rest = call.parameters[call.parameters.index(buffer) + 1 :]
    for count, datatype in zip(rest, rest[1:]):
        if count.kind_name == "count":
            return (count.name, datatype.name) if datatype.kind_name == "datatype" else None
    return None


def default_items(call: Call) -> list[str]:
    shapes = {
        each.name: shape_of(call, each) for each in call.parameters if each.kind_name == "buffer"
    }
    in_buffers = {name for shape in shapes.values() for name in shape or ()}

    def has_check(each: Parameter) -> bool:
        if each.name in shapes:
            return shapes[each.name] is not None
        if each.name in in_buffers or (each.length is not None and each.kind_name != "string"):
            return False
        if each.direction == "in":
            return each.kind.check is not None
        return (each.kind_name, each.direction) != ("status", "out")  # MPI_STATUS_IGNORE

    return [each.name for each in call.parameters if has_check(each)]


def plan_checks(call: Call) -> Checks:
    checks = Checks(call)
    parameters = {each.name: each for each in call.parameters}
    if "envelope" in call.clauses:
        rank = "dest" if "dest" in parameters else "source"
        members = f".member = {rank}, .tag = tag, .mode = {call.clauses['envelope']}"
        checks.variables.append(f"struct bh_envelope envelope = {{{members}}}")
    for each in call.parameters:
        if each.kind.error_comm and each.direction != "out":
            checks.add(each, f'"{each.name}"')
            checks.comm = each.kind.error_comm.format(object=checks.place(each))
            break
    checks.comm = call.clauses.get("raise", checks.comm)
    items = split_list(call.clauses["check"]) if "check" in call.clauses else default_items(call)
    for item in items:
        name, _, label = item.partition(" as ")
        if re.match(r"\w+\(", item):
            checks.tests.append(item)
        elif name == "none" or name in checks.renamed:
            continue
        elif name in parameters:
            checks.add(parameters[name], label or f'"{name}"')
        else:
            raise TableError(f"{name} is not a parameter of {call.name}")
    return checks

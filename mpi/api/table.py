"""Reads the table of calls into one Call for each C function.

The table is the files in calls/, one for each chapter. It has every procedure of MPI 5.0, of ULFM
and of Bulkhead's own. The names, kinds, directions and lengths of the standard's parameters come
from the MPI Forum's pympistandard 0.2.0 (MIT license).

[FILE] starts the procedures that FILE implements. It ends by including its generated .inc, so
that an implementation is a static function which the compiler can inline.

A procedure is NAME(PARAMETERS) [-> KIND], or "NAME like OTHER" to copy an earlier one.
A line goes on after a comma. A parameter is

    [large] [out | inout] NAME[: KIND][[LENGTH]]

kinds.py has the kinds; without one, it is the kind called NAME, or else int. A procedure also has
a _c form if a kind widens there, and only that form has the `large` parameters. In a LENGTH,
`size` and `peers` are the sizes of the local and the remote group, and `indegree` and `outdegree`
those of the topology; it is empty where no argument gives it.

Indented clauses follow a procedure, or a [FILE] as defaults. KEYWORD_c is for the _c form alone.

entry       how it enters and leaves (mpi/entry.h):
                instance     (default) under the library lock, between MPI_Init and MPI_Finalize
                locked       under the library lock, at any time
                anytime      from any thread at any time, without a lock
                info         from any thread at any time, under the lock of info objects
                tool         of the tool information interface (mpi/tool/tool.h)
                constructor  like instance; the implementation sets `made`, a new communicator
                leaves       like instance, but the implementation leaves
                own          no enter, check or leave; the implementation's result is returned
check       the checks in order, or `none`. Each is a parameter, NAME as "its name in a message",
            or a call of a C function. The first communicator, window, file or session is always
            checked first, and its error handler gets the error. The default is each parameter
            whose kind has a check, and each output for NULL, but no array. A buffer is checked
            with the count and datatype that follow it. Once checked, a buffer's name stands for a
            struct bh_buffer, an output count's for a pointer to an MPI_Count, and a handle's for
            its object; the argument is then NAME_handle.
raise       the struct bh_comm whose error handler gets the error, if not that of the first object
call        the implementation, which returns an error class. The default is the procedure's
            name in lower case, as comm_free($all). $all is all parameters, with NAME_handle after
            an inout object; $name is the procedure's name, and $comm its first communicator.
do          in place of `call`: a statement that cannot fail
fast        a test on the unchecked arguments, which is true if it has done the whole call. It is
            tried first, in a small function of its own, unless the lock is in use.
alias       another name of the same function
envelope    of a send or a receive: its mode. `envelope` then holds the checked arguments.
collective  the names of its nonblocking and its persistent form
enqueue     of a collective: the name of its stream-ordered form, if it has one
describe    of a collective: the function that checks the arguments and fills a struct bh_call,
            which it gets before the communicator and these arguments
contents    of a datatype constructor: its combiner. `contents` then holds its numbers.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Optional

from kinds import KINDS, Kind, find_kind

CLAUSES = (
    "entry check raise call do fast alias envelope collective describe enqueue contents".split()
)
SIGNATURE = re.compile(r"(\w+)(?: like (\w+)|\((.*)\)(?: -> (\w+))?)")
PARAMETER = re.compile(r"(large )?(?:(out|inout) )?(\w+|\.\.\.)(?:: (\w+))?(?:\[(.*)\])?")
NO_C_FUNCTION = "none"

# With the sends, receives, collectives and constructors, what the flight recorder keeps. Polls are
# left out, since a loop of them would push out all else.
RECORDED = re.compile(
    r"MPIX?_(Finalize$|I?[sS]endrecv|Wait|M?[pP]robe|(M|Im)recv|Start|Pready"
    r"|R?([pP]ut|[gG]et|[aA]ccumulate|[gG]et_accumulate)(_c)?$|Fetch_and_op|Compare_and_swap"
    r"|Win_(create(_c|_dynamic)?$|allocate|free$|fence|post|start|complete|wait|lock|unlock|flush)"
    r"|File_(open|close|sync|preallocate|seek_shared|i?read|i?write|set_(?!errhandler))"
    r"|Comm_(idup|i?agree|i?shrink|revoke|spawn|accept|connect|disconnect|join)|Intercomm_)"
)


class TableError(Exception):
    pass


@dataclass(frozen=True)
class Parameter:
    name: str
    kind_name: str
    kind: Kind
    direction: str  # in, out or inout
    length: Optional[str]  # None unless it is an array; empty if the call does not tell
    large_only: bool

    def c_type(self, large: bool) -> str:
        return (large and self.kind.large_type) or self.kind.c_type

    def declare(self, large: bool, name: str) -> str:
        if self.kind.declarator:
            return self.kind.declarator.format(name)
        c_type = self.c_type(large)
        const = "const " if self.direction == "in" else ""
        if self.length is not None and self.kind_name != "string" and not self.kind.has_sentinels:
            return f"{const}{c_type} {name}[]"
        by_address = self.kind_name in ("buffer", "string", "status") or self.length is not None
        if by_address or self.direction != "in":
            return f"{const}{c_type} *{name}"
        return f"{c_type} {name}".replace("* ", "*")


@dataclass
class Call:
    name: str
    section: str  # the file that implements it
    line: int
    parameters: list[Parameter]
    result: str  # a C type
    clauses: dict[str, str] = field(default_factory=dict)
    large: bool = False

    def aliases(self) -> list[str]:
        return self.clauses.get("alias", "").split()

    def is_recorded(self) -> bool:
        return (
            bool({"envelope", "describe"} & self.clauses.keys())
            or self.clauses.get("entry") == "constructor"
            or RECORDED.match(self.name) is not None
        )


def split_list(text: str) -> list[str]:
    """Splits at the commas outside brackets."""
    items, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items if item.strip()]


def parse_kind(name: str) -> Kind:
    kind = find_kind(name)
    if kind is None:
        raise TableError(f"{name} is not a kind; see kinds.py")
    return kind


def parse_parameters(text: str) -> list[Parameter]:
    parameters = []
    for item in split_list(text):
        match = PARAMETER.fullmatch(item)
        if match is None:
            raise TableError(f"'{item}' is not a parameter")
        large, direction, name, kind, length = match.groups()
        kind = kind or (name if name in KINDS else "int")
        parameters.append(
            Parameter(name, kind, parse_kind(kind), direction or "in", length, bool(large))
        )
    return parameters


def add_clause(clauses: dict[str, str], text: str) -> None:
    keyword, _, value = text.strip().partition(" ")
    if keyword.removesuffix("_c") not in CLAUSES or not value:
        raise TableError(f"a clause is one of {', '.join(CLAUSES)}, and then its value")
    if keyword in ("call", "do"):
        clauses.pop("do" if keyword == "call" else "call", None)
    clauses[keyword] = value


def logical_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Without comments. A line goes on after a comma."""
    start, pending = 0, ""
    for number, line in enumerate(path.read_text().splitlines(), 1):
        line = line.partition("#")[0].rstrip()
        start, pending = (start, f"{pending} {line.strip()}") if pending else (number, line)
        if pending and not pending.endswith(","):
            yield start, pending
            pending = ""


def parse_call(text: str, section: str, line: int, earlier: dict[str, Call]) -> Call:
    match = SIGNATURE.fullmatch(text)
    if match is None:
        raise TableError("expected NAME(PARAMETERS), NAME like OTHER, or [FILE]")
    name, model, parameters, result = match.groups()
    if name in earlier:
        raise TableError(f"{name} is also on line {earlier[name].line}")
    if model is None:
        c_type = parse_kind(result or "int").c_type
        return Call(name, section, line, parse_parameters(parameters), c_type)
    if model not in earlier:
        raise TableError(f"{model} is not an earlier procedure")
    clauses = {key: value for key, value in earlier[model].clauses.items() if key != "enqueue"}
    return replace(earlier[model], name=name, line=line, clauses=clauses)


def parse(path: Path) -> list[Call]:
    calls: dict[str, Call] = {}
    defaults: dict[str, str] = {}
    section, clauses = NO_C_FUNCTION, defaults
    for number, text in logical_lines(path):
        try:
            if text.startswith("["):
                section, defaults = text.strip("[]"), {}
                clauses = defaults
            elif text.startswith(" "):
                add_clause(clauses, text)
            else:
                call = parse_call(text, section, number, calls)
                clauses = call.clauses = call.clauses or dict(defaults)
                calls[call.name] = call
        except TableError as error:
            raise TableError(f"{path}:{number}: {error}") from None
    return list(calls.values())


def collective_forms(call: Call) -> Iterator[Call]:
    if "collective" not in call.clauses:
        yield call
        return
    nonblocking, persistent = call.clauses["collective"].split()
    function, _, arguments = call.clauses["describe"].partition("(")
    describe = f"{function}(&call, comm{'' if arguments == ')' else ', '}{arguments}"
    yield replace(
        call, clauses=call.clauses | {"check": describe, "call": "bh_call_run(comm, &call)"}
    )
    if "enqueue" in call.clauses:
        ordered = {"check": describe, "call": "bh_enqueue_collective(comm, &call)"}
        yield replace(call, name=call.clauses["enqueue"], clauses=call.clauses | ordered)
    for name, parameters, checks, start in (
        (nonblocking, "out request", "request", "bh_call_start"),
        (persistent, "info: hints, out request", "info, request", "bh_call_init_persistent"),
    ):
        clauses = {
            "check": f"{describe}, {checks}",
            "do": f"*request = bh_request_to_handle({start}(comm, &call))",
        }
        extended = call.parameters + parse_parameters(parameters)
        yield replace(call, name=name, parameters=extended, clauses=call.clauses | clauses)


def count_forms(call: Call) -> Iterator[Call]:
    yield replace(call, parameters=[each for each in call.parameters if not each.large_only])
    if any(each.kind.large_type for each in call.parameters):
        own = {key[:-2]: value for key, value in call.clauses.items() if key.endswith("_c")}
        yield replace(call, name=f"{call.name}_c", clauses=call.clauses | own, large=True)


def read_c_functions(chapters: list[Path]) -> list[Call]:
    return [
        function
        for chapter in chapters
        for call in parse(chapter)
        if call.section != NO_C_FUNCTION
        for form in collective_forms(call)
        for function in count_forms(form)
    ]

"""Writes the entry points: enter, check, run the implementation, leave. See mpi/entry.h."""

import re
from string import Template

from checks import Checks, plan_checks
from prototypes import signature
from table import Call, TableError

# For each value of the clause `entry`: the C code that enters, and that which leaves.
ENTRIES = {
    "instance": ("bh_enter({name})", "bh_leave({comm}, rc)"),
    "locked": ("bh_enter_locked({name})", "bh_leave({comm}, rc)"),
    "anytime": ("MPI_SUCCESS", "bh_leave_anytime({name}, rc)"),
    "info": ("bh_enter_info()", "bh_leave_info({name}, rc)"),
    "tool": ("bh_tool_enter()", "bh_tool_leave(rc)"),
    "constructor": ("bh_enter({name})", "bh_leave_constructor({comm}, rc, made, {info}, {result})"),
    "leaves": ("bh_enter({name})", "bh_leave({comm}, rc)"),
}


def find_argument(checks: Checks, kind: str, direction: str, default: str) -> str:
    for each in checks.call.parameters:
        if (each.kind_name, each.direction) == (kind, direction):
            return checks.argument(each)
    return default


def implementation(call: Call, checks: Checks) -> str:
    function = call.name.removesuffix("_c").partition("_")[2].lower()
    text = call.clauses.get("do") or call.clauses.get("call") or f"{function}($all)"
    arguments = []
    for each in call.parameters:
        arguments.append(each.name)
        if each.kind.object_type and each.direction == "inout" and each.name in checks.renamed:
            arguments.append(checks.argument(each))
    return Template(text).substitute(
        all=", ".join(arguments),
        name=f'"{call.name}"',
        comm=find_argument(checks, "comm", "in", "MPI_COMM_NULL"),
    )


def type_contents(call: Call) -> str:
    """A datatype constructor's numbers, sorted as MPI_Type_get_contents returns them."""
    classes = {"int": "BH_INTEGERS", "MPI_Aint": "BH_ADDRESSES", "MPI_Count": "BH_LARGE_COUNTS"}
    numbers = [
        f'{{"{each.name.removeprefix("array_of_")}", {classes[each.c_type(call.large)]}, '
        + (f"{each.name}, {each.length}}}" if each.length else f"&{each.name}, 1}}")
        for each in call.parameters
        if each.c_type(call.large) in classes
    ]
    members = f"{call.clauses['contents']}, {{{', '.join(numbers) or '{NULL}'}}}"
    return f"const struct bh_type_contents contents = {{{members}}}"


def recording(call: Call) -> list[str]:
    """Of a call that sends and receives, the source: that is whom it waits for."""
    names = {each.name for each in call.parameters}
    pairs = (("source", "recvtag"), ("source", "tag"), ("dest", "tag"))
    peer, tag = next((pair for pair in pairs if names >= set(pair)), ("BH_RECORDED_PLAIN", "0"))
    return [f'bh_record_call("{call.name}", {peer}, {tag})'] if call.is_recorded() else []


def checked_body(call: Call, entry: str, checks: Checks) -> list[str]:
    enter, leave = (
        template.format(
            name=f'"{call.name}"',
            comm=checks.comm,
            info=find_argument(checks, "hints", "in", "MPI_INFO_NULL"),
            result=find_argument(checks, "comm", "out", "NULL"),
        )
        for template in ENTRIES[entry]
    )
    variables = list(checks.variables)
    if entry == "constructor":
        variables.append("struct bh_comm *made = NULL")
    if "describe" in call.clauses:
        variables.append("struct bh_call call")
    if "contents" in call.clauses:
        variables.append(type_contents(call))
    prefix = "" if "do" in call.clauses else "return " if entry == "leaves" else "rc = "
    steps = [] if "fast" in call.clauses else recording(call)
    steps += [f"rc = {test}" for test in checks.tests]
    steps += [*checks.before, prefix + implementation(call, checks), *checks.after]
    lines = [f"{each};" for each in (*variables, f"int rc = {enter}")] + [""]
    for step in steps:
        lines += ["if (bh_likely(rc == MPI_SUCCESS))", f"    {step};"]
    return [*lines, f"return {leave};"]


def fast_body(call: Call, checks: Checks, checked: str) -> list[str]:
    arguments = {each.name: checks.argument(each) for each in call.parameters}
    test = re.sub(r"\w+", lambda word: arguments.get(word[0], word[0]), call.clauses["fast"])
    return [
        *(f"{each};" for each in recording(call)),
        f"if (bh_likely(!bh_locking && {test}))",
        "    return MPI_SUCCESS;",
        f"return {checked}({', '.join(arguments.values())});",
    ]


def definition(head: str, body: list[str]) -> list[str]:
    return [head, "{", *(f"    {line}".rstrip() for line in body), "}"]


def entry_point(call: Call) -> str:
    entry = call.clauses.get("entry", "instance")
    if entry == "own":
        checks = Checks(call)
        body = [f"{each};" for each in (*recording(call), f"return {implementation(call, checks)}")]
    elif entry in ENTRIES:
        checks = plan_checks(call)
        body = checked_body(call, entry, checks)
    else:
        raise TableError(f"entry is own or one of {', '.join(ENTRIES)}")
    used = set(re.findall(r"\w+", re.sub(r'".*?"|->\w+', "", "\n".join(body)))) | {"..."}
    declarations = [
        each.declare(call.large, checks.argument(each))
        + ("" if checks.argument(each) in used else " BH_UNUSED")
        for each in call.parameters
    ]
    defined = f"P{call.name}"
    lines = []
    if "fast" in call.clauses:
        checked = f"{defined}_slowly"
        head = signature(call.result, checked, declarations)
        lines = [*definition(f"static __attribute__((noinline)) {head}", body), ""]
        body = fast_body(call, checks, checked)
    lines += definition(signature(call.result, defined, declarations), body)
    # A profiler replaces the weak names.
    aliases = [(name, "weak, ") for name in (call.name, *call.aliases())]
    aliases += [(f"P{name}", "") for name in call.aliases()]
    for name, weak in aliases:
        lines.append(
            f'extern __typeof__({defined}) {name} __attribute__(({weak}alias("{defined}")));'
        )
    return "\n".join(lines)


def section_file(section: str, calls: list[Call]) -> str:
    parts = [f"/* The entry points of {section}. Generated from mpi/api/calls/. */"]
    for call in calls:
        try:
            parts.append(entry_point(call))
        except TableError as error:
            raise TableError(f"{call.line}: {error}") from None
    return "\n\n".join(parts) + "\n"

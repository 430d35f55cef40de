#!/usr/bin/env python3
"""usage: generate.py TABLE OUTPUT...

Writes plain C from the table of MPI calls, whose head describes its format. The name of each
OUTPUT says what goes there; see WRITERS at the end."""

from __future__ import annotations

import re
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

# For each type that differs between a call's two forms: the plain one's, the _c one's, and wrap_'s.
WIDTHS = {
    "COUNT": ("int", "MPI_Count", "MPI_Count"),
    "UNIT": ("int", "MPI_Aint", "MPI_Aint"),
    "COUNTS": ("const int *", "const MPI_Count *", "struct numbers"),
    "PLACES": ("const int *", "const MPI_Aint *", "struct numbers"),
}
PLAIN, LARGE, WRAPPED = range(3)
COUNTING_OPTIONS = {"counted", "bytes", "reason"}
OPTIONS = COUNTING_OPTIONS | {"service", "fallback", "then", "returns", "unexported", "unwrapped"}


@dataclass
class Parameter:
    type: str
    name: str
    length: str | None  # of COUNTS and PLACES

    def declared(self, width: int) -> str:
        c_type = WIDTHS[self.type][width] if self.type in WIDTHS else self.type
        return c_type + ("" if c_type.endswith("*") else " ") + self.name


@dataclass
class Call:
    names: list[str]  # indexed by PLAIN and LARGE
    parameters: list[Parameter] | None  # None if mpi.h declares them for us
    options: dict[str, str]

    @property
    def each(self) -> list[Parameter]:
        return self.parameters or []

    @property
    def exported(self) -> bool:
        return self.parameters is not None and "unexported" not in self.options

    @property
    def is_ours(self) -> bool:
        """Whether it is a function of shmlane.h."""
        return self.names[0].startswith("shmlane_")

    @property
    def returns(self) -> str:
        return self.options.get("returns", "int")

    @property
    def counted(self) -> bool:
        return bool(self.options.keys() & COUNTING_OPTIONS)

    @property
    def wrapped(self) -> bool:
        return self.exported and "unwrapped" not in self.options

    @property
    def label(self) -> str:
        """The enum call_name, which both forms share."""
        return "CALL_" + field(plain_name(self.names[0]))

    def signature(self, width: int) -> str:
        return ", ".join(each.declared(width) for each in self.each) or "void"

    def words(self) -> str:
        return ", ".join("word " + each.name for each in self.each) or "void"

    def arguments(self, of_array: str = "{}", of_number: str = "{}") -> str:
        return ", ".join(
            (of_array if each.length else of_number if each.type in WIDTHS else "{}").format(
                each.name
            )
            for each in self.each
        )


def field(name: str) -> str:
    return re.sub(r"^MPIX?_", "", name)


def plain_name(name: str) -> str:
    return re.sub(r"_c$", "", name)


def symbols(name: str) -> list[str]:
    return [name, "P" + name] if re.match("MPIX?_", name) else [name]


def of_host(calls: list[Call]) -> list[Call]:
    return [call for call in calls if not call.is_ours]


def parse_parameter(text: str) -> Parameter:
    match = re.fullmatch(r"(.+?) ?(\w+)(?:\[(.+)\])?", text.strip())
    if not match or (match[1] in ("COUNTS", "PLACES")) != bool(match[3]):
        raise ValueError(f"cannot read the parameter '{text.strip()}'")
    return Parameter(match[1], match[2], match[3])


def parse_row(text: str) -> Iterator[Call]:
    if "(" not in text:
        yield from (Call([name], None, {}) for name in text.split())
        return
    match = re.fullmatch(r"(\w+(?: \w+_c)?) \(((?:\[.*?\]|[^()\[])*)\)(.*)", text)
    if not match:
        raise ValueError("expected NAMES (PARAMETERS) OPTIONS")
    options = dict(re.findall(r"(\w+)=?(\w*(?:\(.*?\))?)", match[3]))
    unknown = options.keys() - OPTIONS
    if unknown:
        raise ValueError(f"unknown option '{unknown.pop()}'")
    parameters = re.findall(r"(?:\[.*?\]|[^,])+", match[2])
    yield Call(match[1].split(), [parse_parameter(each) for each in parameters], options)


def parse(path: Path) -> list[Call]:
    text = re.sub(r"#.*", "", path.read_text(encoding="utf-8-sig"))
    calls: list[Call] = []
    for row in re.finditer(r"^\S.*(?:\n[ \t]+\S.*)*", text, re.MULTILINE):
        try:
            calls += parse_row(" ".join(row[0].split()))
        except ValueError as problem:
            line = text.count("\n", 0, row.start()) + 1
            sys.exit(f"{path}:{line}: {problem}")
    return calls


def function(head: str, *statements: str) -> str:
    return head + "\n{\n" + "".join(f"    {each}\n" for each in statements) + "}\n"


def braces(head: str, rows: list[str], end: str = ",") -> str:
    return head + " {\n" + "".join(f"    {row}{end}\n" for row in rows) + "};\n"


def includes(*headers: str) -> str:
    return "".join(f'#include "pmpi/{header}.h"\n' for header in headers)


def write_names(calls: list[Call]) -> Iterator[str]:
    """What code that knows no ABI may use."""
    yield "#pragma once\n"
    labels = list(dict.fromkeys(call.label for call in of_host(calls) if call.exported))
    yield braces("enum call_name", [*labels, "CALL_COUNT"])
    hosts = ["HOST_" + name for call in of_host(calls) for name in call.names]
    yield braces("enum host_function", [*hosts, "HOST_FUNCTIONS"])
    yield f"enum {{ EXPORT_COUNT = {len(exports(calls))} }};\n"
    yield f'#define TABLE_DIGEST "{zlib.crc32(repr(calls).encode()):08x}"\n'


def forwarder(call: Call) -> str:
    statements = []
    plain = call.arguments("{}.values", "(int){}")
    if len(call.names) > 1:
        wide = [
            f"{each.name}.wide" if each.length else f"{each.name} != (int){each.name}"
            for each in call.each
            if each.type in WIDTHS
        ]
        statements += [
            f"if (unlikely({' || '.join(wide)}))",
            f"    return host.{field(call.names[LARGE])}({call.arguments('{}.values')});",
        ]
    head = f"static inline int forward_{call.names[0]}({call.signature(WRAPPED)})"
    return function(head, *statements, f"return host.{field(call.names[0])}({plain});")


def write_declarations(calls: list[Call]) -> Iterator[str]:
    """The host's table, the forwarders and the prototypes of the wrap_ functions."""
    yield "#pragma once\n"
    yield includes("abi/abi", "abi/call_names")
    fields = [
        f"__typeof__(P{name}) *{field(name)}"
        if call.parameters is None
        else f"int (*{field(name)})({call.signature(width)})"
        for call in of_host(calls)
        for width, name in enumerate(call.names)
    ]
    yield braces("struct host", fields, ";")
    yield "extern HIDDEN struct host host;\n"
    yield from (forwarder(call) for call in of_host(calls) if call.parameters is not None)
    yield "".join(
        f"{call.returns} wrap_{call.names[0]}({call.signature(WRAPPED)});\n"
        for call in calls
        if call.wrapped
    )
    # The compiler refuses a row that contradicts the public header.
    yield "".join(
        f"__typeof__({call.names[0]}) wrap_{call.names[0]};\n" for call in calls if call.is_ours
    )


def narrower(call: Call) -> str:
    """Stands in for a _c form on a host that has only the plain one."""
    names = [each.name for each in call.each]
    owner = next((name for name in ("comm", "win") if name in names), None)
    fields = f'.call = "{call.names[LARGE]}"' + (f", .{owner} = &{owner}" if owner else "")
    statements = [f"struct narrowing narrowing = {{{fields}}};"]
    for each, following in zip(call.each, [*call.each[1:], None]):
        if each.length:
            statements.append(f"narrow_array(&narrowing, &{each.name}, {each.length});")
        elif each.type in WIDTHS:
            moves = following and following.type == "MPI_Datatype" and "op" not in names
            datatype = f"&{following.name}" if following and moves else "NULL"
            statements.append(f"narrow_count(&narrowing, &{each.name}, {datatype});")
    arguments = f"(struct words){{{{{call.arguments()}}}}}"
    ending = f"return narrow_call(&narrowing, HOST_{call.names[PLAIN]}, {arguments});"
    return function(f"static int narrow_{call.names[LARGE]}({call.words()})", *statements, ending)


def write_host_rows(calls: list[Call]) -> Iterator[str]:
    """The names to look up in the host, and what stands in for those that it lacks."""
    yield includes("abi/fallbacks")
    yield from (narrower(call) for call in calls if len(call.names) > 1)
    rows = [
        f'{{"{name}", (function *){fallback}}}'
        for call in of_host(calls)
        for name, fallback in zip(
            call.names, [call.options.get("fallback", "NULL"), "narrow_" + call.names[-1]]
        )
    ]
    yield braces("const struct host_row host_rows[HOST_FUNCTIONS] =", rows)


def exports(calls: list[Call]) -> list[tuple[Call, str, str]]:
    """Each exported symbol in the order of the slots, with its call and its name without the P."""
    return [
        (call, name, symbol)
        for call in calls
        if call.exported
        for name in call.names
        for symbol in symbols(name)
    ]


def write_exports(calls: list[Call]) -> Iterator[str]:
    """The symbols, which pass their arguments on as machine words and so fit any ABI."""
    yield includes("entry/entry")
    for slot, (call, _, symbol) in enumerate(exports(calls)):
        result = "int" if call.returns == "int" else "word"
        cast, head = f"({result} (*)({call.words()}))", f"{symbol}({call.words()})"
        first = f"return ({cast}entry_resolve({slot}))({call.arguments()});"
        yield function(f"static {result} first_{head}", first)
        jump = f"return ({cast}entry_slots[{slot}])({call.arguments()});"
        yield f"EXPORTED {result} {head};\n" + function(f"{result} {head}", jump)
    firsts = [f"(function *)first_{symbol}" for _, _, symbol in exports(calls)]
    yield braces("function *entry_slots[] =", firsts)
    rows = [
        f'{{"{symbol}", HOST_{"FUNCTIONS" if call.is_ours else name}}}'
        for call, name, symbol in exports(calls)
    ]
    yield braces("const struct export_row export_rows[] =", rows)


def tallied(call: Call, wrapped: str, numbers: str) -> Iterator[str]:
    """The statements that count and time the expression `wrapped`."""
    size = call.options.get("bytes", "0")
    for array in (each.name for each in call.each if each.length):
        size = re.sub(rf"\b{array}\b", numbers.format(array), size)
    yield "struct tally tally;"
    yield f"tally_begin(&tally, {call.label});"
    if "reason" in call.options:
        yield f"report_forwarded({call.options['reason']});"
    yield f"const int code = {wrapped};"
    if any(each.name == "request" for each in call.each):
        yield "note_request(code == MPI_SUCCESS ? request : NULL);"
    yield f"tally_end(&tally, {call.label}, code == MPI_SUCCESS ? (size_t){size} : 0);"
    yield "return code;"


def write_dispatch(calls: list[Call]) -> Iterator[str]:
    """What the slots lead to under our ABI: wrap_ itself, or wrap_ with counting around it."""
    yield includes("entry/back_end", "entry/requests", "entry/sizes", "core/tally")
    targets = {}
    for call in (call for call in calls if call.exported):
        for width, name in enumerate(call.names):
            head = f"{name}({call.signature(width)})"
            numbers = "(struct numbers){{{}, " + ("true" if width == LARGE else "false") + "}}"
            wrapped = f"wrap_{call.names[0]}({call.arguments(numbers)})"
            plain = counting = "wrap_" + name
            if not call.wrapped:
                plain, wrapped = "NULL", f"host.{field(name)}({call.arguments()})"
            elif "then" in call.options:
                plain = counting = "enter_" + name
                after = f"{call.options['then']}();"
                body = [f"const int code = {wrapped};", after, "return code;"]
                yield function(f"static int enter_{head}", *body)
            elif len(call.names) > 1:
                plain = counting = "enter_" + name
                yield function(f"static int enter_{head}", f"return {wrapped};")
            if call.counted:
                counting = "count_" + name
                yield function(f"static int count_{head}", *tallied(call, wrapped, numbers))
            targets[name] = f"{{(function *){plain}, (function *){counting}}}"
    rows = [targets[name] for _, name, _ in exports(calls)]
    yield braces("const struct dispatch_row dispatch_rows[] =", rows)


def write_facts(calls: list[Call]) -> Iterator[str]:
    """What the report and the queries know about each call."""
    yield includes("core/route")
    rows = {
        call.label: f'[{call.label}] = {{"{plain_name(call.names[0])}", '
        f"SERVICE_{call.options.get('service', 'NONE')}, {str(call.counted).lower()}}}"
        for call in of_host(calls)
        if call.exported
    }
    yield braces("const struct call_facts call_facts[CALL_COUNT] =", list(rows.values()))


def write_mpi_4(calls: list[Call]) -> Iterator[str]:
    """For our own programs: the newer calls, which the library exports even if mpi.h is older."""
    yield "#pragma once\n#include <mpi.h>\n#if MPI_VERSION < 4"
    for call in (call for call in of_host(calls) if call.exported):
        is_new = "fallback" in call.options or (
            call.names[0].endswith("_init") and "info" in (each.name for each in call.each)
        )
        for width, name in enumerate(call.names):
            if is_new or width == LARGE:
                yield f"int {name}({call.signature(width)});"
    yield "#endif\n"


def write_version_script(calls: list[Call]) -> Iterator[str]:
    yield braces("", ["global: shmlane_*", *(each[2] for each in exports(calls)), "local: *"], ";")


WRITERS: dict[str, Callable[[list[Call]], Iterator[str]]] = {
    "call_names.h": write_names,
    "calls.h": write_declarations,
    "host_rows.c": write_host_rows,
    "call_facts.c": write_facts,
    "exports.c": write_exports,
    "dispatch.c": write_dispatch,
    "mpi_4.h": write_mpi_4,
    "exports.map": write_version_script,
}


def main(table: str, *outputs: str) -> None:
    calls = parse(Path(table))
    notice = "/* Generated from pmpi/entry/calls.txt by generate.py. Do not edit. */\n"
    for output in map(Path, outputs):
        output.write_text(notice + "\n".join(WRITERS[output.name](calls)), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])

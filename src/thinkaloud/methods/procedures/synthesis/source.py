"""A syntax tree as Python. What comes from data is written only as a literal or a cleaned name."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from thinkaloud.acting.machine import Machine
from thinkaloud.acting.vocabulary import BUCKETS
from thinkaloud.core.spaces import MISSING, Field, Kind
from thinkaloud.methods.procedures import syntax
from thinkaloud.methods.procedures.syntax import (
    COUNT,
    Above,
    Act,
    And,
    Block,
    Call,
    Constant,
    Element,
    Equal,
    For,
    Function,
    Functions,
    If,
    Jump,
    Local,
    Not,
    Reading,
    SetState,
    Sum,
    While,
    walk,
)
from thinkaloud.methods.procedures.synthesis import readings
from thinkaloud.methods.procedures.synthesis.tidying import idle_procedures, may_idle

_TEMPLATE_NAMES = (
    "Agent Observation Path argument ask cache choice count held network np one_of pairwise plain "
    "re seen self state unicodedata words zlib"
)
_FIXED = {each: each.name for each in (syntax.ARGUMENT, syntax.COUNT, syntax.STATE)}
_KEYWORDS = {each: each.keyword for each in (syntax.RETURN, syntax.BREAK, syntax.CONTINUE)}
_FEWEST_CASES = 4  # of a `match`


class _Names:
    """Distinct identifiers, as near to the user's names as Python allows."""

    def __init__(self, *taken: str) -> None:
        self._taken = {*keyword.kwlist, *taken}

    def new(self, name: str, blank: str) -> str:
        letters = (
            c if f"a{c}".isidentifier() else " " for c in unicodedata.normalize("NFKC", name)
        )
        name = unicodedata.normalize("NFKC", "_".join("".join(letters).split())).strip("_")[:60]
        name = name if name.isidentifier() else f"{blank}_{name}".rstrip("_")
        free = (name + suffix for suffix in _suffixes() if name + suffix not in self._taken)
        self._taken.add(name := next(free))
        return name


def _suffixes() -> Iterator[str]:
    yield from ("", "_")
    yield from (f"_{number}" for number in range(2, 1 << 30))


def literal(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and not {*"'\""} & {*value} else text


class Source:
    def __init__(self, machine: Machine, functions: Functions) -> None:
        self._machine, self._functions, self._spaces = machine, functions, machine.spaces
        nodes, fields = list(dict.fromkeys(walk(functions))), machine.spaces.observation
        names = _Names(*dir(builtins), *_TEMPLATE_NAMES.split())
        self._names = {
            each.procedure: names.new(machine.names[each.procedure] or "main", "procedure")
            for each in functions
        }
        self.readings: dict[Reading, str] = {}
        self._inputs: dict[Reading, list[int]] = {}
        for reading in (each for each in nodes if isinstance(each, Reading)):
            inputs = self._inputs[reading] = readings.encoded_fields(machine, reading.procedure)
            name = f"read {' '.join(fields[at].name for at in inputs)}"
            self.readings[reading] = names.new(name, "read")
        # Words are clear as they are. Numbers get their names, where they have any.
        self._constants: dict[str, Any] = {}
        self._actions = {}
        for symbol in sorted(each.symbol for each in nodes if isinstance(each, Act)):
            self._actions[symbol] = literal(value := self.action(symbol))
            if self._spaces.action_names and not isinstance(value, str):
                name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", machine.symbols[symbol]).upper()
                self._actions[symbol] = name = names.new(name, "ACTION")
                self._constants[name] = value
        used: list[Element | int] = [each for each in nodes if isinstance(each, Element)]
        used += dict.fromkeys(at for inputs in self._inputs.values() for at in inputs)
        members = _Names("update", "lap", "laps")
        self._members = {each: members.new(self._member_name(each), "field") for each in used}
        self._idle = idle_procedures(functions)
        self.functions = {self._names[each.procedure]: self._function(each) for each in functions}

    def action(self, symbol: int) -> Any:
        return self._spaces.action.decode(symbol) if self._machine.names_actions else "act"

    def module(self) -> str:
        used = [self._field(each) for each in self._members]
        texts = {type(each) for each in self._members if self._field(each).kind is Kind.TEXT}
        return _template().render(
            constants={name: literal(value) for name, value in self._constants.items()},
            functions=self.functions,
            readings=[self._reading(each) for each in self.readings],
            members={name: self._read_member(each) for each, name in self._members.items()},
            fills={
                name: literal(field.fill[each.index % len(field.fill)])
                for each, name in self._members.items()
                if isinstance(each, Element) and (field := self._field(each)).fill
            },
            has_labels=any(each.labels for each in used),
            missing=literal(("", *MISSING)),
            names_text=Element in texts,
            buckets=BUCKETS * (int in texts),
            counts_laps=any(map(self._may_spin, walk(self._functions))),
        )

    def _field(self, member: Element | int) -> Field:
        return self._spaces.observation[member.field if isinstance(member, Element) else member]

    def _member_name(self, member: Element | int) -> str:
        field = self._field(member)
        if not (isinstance(member, Element) and field.shape):
            return field.name
        return (field.columns or field.parts or field.element_names)[member.index]

    def _read_member(self, member: Element | int) -> str:
        field = self._field(member)
        keys: list[Any] = list(field.path)
        if isinstance(member, Element) and field.parts:
            keys.append(field.parts[member.index])
        elif isinstance(member, Element) and field.shape:
            keys += map(int, np.unravel_index(member.index, field.shape))
        value = "observation" + "".join(f"[{literal(key)}]" for key in keys)
        if field.kind is Kind.TEXT:
            return f"{'plain' if isinstance(member, Element) else 'words'}({value})"
        if not isinstance(member, Element):
            return f"np.asarray({value}, {literal(readings.input_type(field))})"
        if field.labels:
            return f"one_of({value}, {literal(field.labels[member.index])})"
        if field.fill:
            return f"held({value}, self.{self._members[member]})"
        return f"{'int' if field.sizes else 'float'}({value})"

    def _reading(self, reading: Reading) -> dict[str, Any]:
        arguments = readings.argument_values(self._machine, reading.procedure)
        answers = [*readings.answers(self._machine, reading).values()]
        row = "argument" if _is_range(arguments) else f"{literal(arguments)}.index(argument)"
        return {
            "name": self.readings[reading],
            "call": self._expression(reading),
            "procedure": self._names[reading.procedure],
            "passes": reading.callee is not None,
            "inputs": [self._members[at] for at in self._inputs[reading]],
            "row": row if arguments else 0,
            "answer": "int(choice)" if _is_range(answers) else f"{literal(answers)}[choice]",
        }

    def _function(self, function: Function) -> str:
        calls = (each for each in walk(self._functions) if isinstance(each, Call) and each.argument)
        argument = ", argument" * any(each.procedure == function.procedure for each in calls)
        counts = COUNT in walk(function)
        lines = ["count = 0"] * counts + [*self._block(function.body, counts)]
        if not any(isinstance(each, Act | Call) for each in walk(function)):
            lines = ["yield from ()"]
        return "\n    ".join([f"def {self._names[function.procedure]}(seen{argument}):", *lines])

    def _may_spin(self, node: Any) -> bool:
        """Whether it is a loop whose text lets it go round, on one observation, for ever."""
        calls = (each.procedure for each in walk(node) if isinstance(each, Call))
        spins = isinstance(node, While) and may_idle(node.body, self._idle)
        return spins and not self._idle.isdisjoint(calls)

    def _block(self, block: Block, counts: bool) -> Iterator[str]:
        def indented(inner: Block) -> list[str]:
            return [f"    {line}" for line in [*self._block(inner, counts)] or ["pass"]]

        for statement in block:
            match statement:
                case Act(symbol):
                    yield f"yield {self._actions[symbol]}"
                case Call(callee, argument):
                    passed = "" if argument is None else f", {self._expression(argument)}"
                    yield f"yield from {self._names[callee]}(seen{passed})"
                case Jump():
                    yield _KEYWORDS[statement]
                case SetState(state):
                    yield f"state = {literal(state)}"
                case While(condition, body):
                    yield f"while {self._expression(condition or Constant(True))}:"
                    yield from ["    seen.lap()"] * self._may_spin(statement) + indented(body)
                case For(times, body, plus):
                    bound = literal(times)
                    if plus is not None:
                        bound = f"int({self._expression(plus)}){_signed(times)}"
                    yield from (f"for _ in range({bound}):", *indented(body))
                case If():
                    arms, otherwise = _arms(statement)
                    if subject := _subject(arms):
                        yield f"match {self._expression(subject)}:"
                        for option, body in _cases(arms, otherwise, subject):
                            yield from (f"    {x}" for x in (f"case {option}:", *indented(body)))
                        continue
                    for number, (condition, body) in enumerate(arms):
                        yield f"{'elif' if number else 'if'} {self._expression(condition)}:"
                        yield from indented(body)
                    yield from ["else:", *indented(otherwise)] if otherwise else ()
            if counts and isinstance(statement, Act | Call):
                yield "count += 1"

    def _expression(self, node: Any) -> str:
        text = self._expression
        match node:
            case Constant(value):
                return literal(value)
            case Element():
                return f"seen.{self._members[node]}"
            case Local():
                return _FIXED[node]
            case Sum(terms, modulus):
                total = " + ".join(map(text, terms))
                return f"({total}) % {literal(modulus)}" if modulus else total
            case Reading(procedure):
                passes = bool(self._machine.procedures[procedure].arguments)
                return f"{self.readings[node]}(seen{', argument' * passes})"
            case Not(Not(condition)) | Equal(condition, Constant(True)):
                return text(condition)
            case Not(Equal(flag, Constant(True))):
                return f"not {text(flag)}"
            case Equal(left, right) | Not(Equal(left, right)):
                return f"{text(left)} {'!=' if isinstance(node, Not) else '=='} {text(right)}"
            case Above(left, right, times, plus) | Not(Above(left, right, times, plus)):
                bound = f"{plus:.15g}"
                if right is not None:
                    bound = f"{literal(times)} * " * (times != 1) + text(right) + _signed(plus)
                return f"{text(left)} {'<=' if isinstance(node, Not) else '>'} {bound}"
            case And(first, second):
                parts = (f"({text(x)})" if _is_either(x) else text(x) for x in (first, second))
                return " and ".join(parts)
            case Not(And(first, second)) if _is_either(node):
                return f"{text(syntax.negated(first))} or {text(syntax.negated(second))}"
            case Not(condition):
                return f"not ({text(condition)})"
        raise ValueError(f"{node!r:.40} isn't an expression")


@cache
def _template() -> jinja2.Template:
    text = (files(__package__) / "module.py.jinja").read_text("utf-8")
    return jinja2.Template(text, trim_blocks=True, keep_trailing_newline=True)


def _is_range(values: list[Any]) -> bool:
    return values == [*range(len(values))]


def _signed(number: float) -> str:
    return f" {'+' if number > 0 else '-'} {abs(number):.15g}" if number else ""


def _is_either(node: Any) -> bool:
    """Whether it reads best with `or`."""
    match node:
        case Not(Not(inner)):
            return _is_either(inner)
        case Not(And(first, second)):
            return isinstance(first, Not) or isinstance(second, Not)
    return False


def _arms(statement: If) -> tuple[list[tuple[Any, Block]], Block]:
    """An `if` with its `elif`s, and its `else`."""
    arms, rest = [], (statement,)
    while len(rest) == 1 and isinstance(branch := rest[0], If):
        arms.append((branch.condition, branch.then))
        rest = branch.otherwise  # type: ignore[assignment]
    return arms, rest


def _subject(arms: list[tuple[Any, Block]]) -> Any:
    """The value that many arms each compare with a constant."""
    tests = [test for test, _ in arms]
    plain = all(isinstance(each, Equal) and isinstance(each.right, Constant) for each in tests)
    alike = plain and len({each.left for each in tests}) == 1
    return tests[0].left if alike and len(tests) >= _FEWEST_CASES else None


def _cases(
    arms: list[tuple[Any, Block]], otherwise: Block, subject: Any
) -> Iterator[tuple[str, Block]]:
    cases = {test.right.value: body for test, body in reversed(arms)}
    if isinstance(subject, Sum) and len(cases) + 1 == subject.modulus and otherwise:
        cases, otherwise = dict.fromkeys(range(subject.modulus), otherwise) | cases, ()
    for option in sorted(cases, key=lambda each: (len(str(each)), str(each))):
        yield literal(option), cases[option]
    yield from [("_", otherwise)] * bool(otherwise)

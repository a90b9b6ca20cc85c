"""Rewrites that leave a program's behaviour as it is, and make it read as a person's would."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from thinkaloud.methods.procedures.syntax import (
    ARGUMENT,
    BREAK,
    CONTINUE,
    COUNT,
    RETURN,
    Above,
    Act,
    And,
    Block,
    Call,
    For,
    Function,
    Functions,
    If,
    Jump,
    Local,
    Not,
    Reading,
    Statement,
    While,
    negated,
    size,
    walk,
)


def tidy(body: Block) -> Block:
    return _counted_loops(_tidied(body, RETURN))


def _tidied(block: Block, implied: Jump | None) -> Block:
    """`implied` is the jump that the block's end makes anyway."""
    code: list[Statement] = []
    block = block[:-1] if block and block[-1] == implied else block
    for at, statement in enumerate(block, 1):
        if isinstance(statement, If):
            sides = statement.then, statement.otherwise
            then, otherwise = (
                _tidied(each, implied if at == len(block) else None) for each in sides
            )
            code += _tidied_if(If(statement.condition, then, otherwise))
        elif isinstance(statement, While):
            match _tidied(statement.body, CONTINUE):
                case (If(condition, (Jump("break"),), ()), *rest) if rest:
                    code.append(While(negated(condition), tuple(rest)))
                case body:
                    code.append(While(None, body))
        else:
            code.append(statement)
    return _rolled(tuple(code))


def _tidied_if(statement: If) -> Block:
    condition, then, otherwise = statement.condition, statement.then, statement.otherwise
    if then == otherwise:
        return then
    if then and otherwise and then[-1] == otherwise[-1]:
        return *_tidied_if(If(condition, then[:-1], otherwise[:-1])), then[-1]

    def rank(side: Block) -> tuple[bool, ...]:
        """A way out comes first, and a further `if` last, where it is an `elif`."""
        leaves = bool(side) and isinstance(side[-1], Jump)
        chains = len(side) == 1 and isinstance(side[0], If)
        return not side, side != (BREAK,), not (leaves and len(side) == 1), not leaves, chains

    if rank(otherwise) < rank(then):
        condition, then, otherwise = negated(condition), otherwise, then
    if isinstance(then[-1], Jump):
        return If(condition, then), *otherwise
    match then, otherwise:
        case (If(further, inner, ()),), ():
            return (If(And(condition, further), inner),)
        case _, (If(further, inner, rest),) if inner == then:
            return (If(Not(And(negated(condition), negated(further))), then, rest),)
    return (If(condition, then, otherwise),)


def _rolled(block: Block) -> Block:
    """With the repetition that saves most made a `for`, and so on."""
    best, saving = None, 0.0
    for period in range(1, len(block) // 2 + 1):
        for start in range(len(block) - 2 * period + 1):
            body, times = block[start : start + period], 1
            while block[start + times * period : start + (times + 1) * period] == body:
                times += 1
            saved = times > 1 and size(body) * (times - 1) - 1
            if saved > saving and {BREAK, CONTINUE}.isdisjoint(walk(body)):
                best, saving = (start, body, times), saved
    if best is None:
        return block
    start, body, times = best
    return _rolled((*block[:start], For(times, _rolled(body)), *block[start + times * len(body) :]))


def _counted_loops(body: Block) -> Block:
    """A function's first loop as a `for`, if it only waits for the count to pass a bound."""
    before = next((at for at, each in enumerate(body) if not isinstance(each, Act | Call)), 0)
    match body[before : before + 1]:
        case (While(Not(Above(Local("count"), bound, factor, offset)), steps),):
            plain = all(isinstance(each, Act | Call) for each in steps)
            if plain and (bound is None or factor == len(steps)):
                loop = For(int(offset - before) // len(steps) + 1, steps, bound)
                rest = body[before + 1 :]
                return body if COUNT in walk(rest) else (*body[:before], loop, *rest)
    return body


def tidy_calls(functions: Functions) -> Functions:
    """A caller needn't pass what its callee ignores, nor ask what it starts by asking."""
    ignoring = {each.procedure for each in functions if not _reads_argument(each)}
    asked, repeats = {}, set()
    for function in functions:
        match function.body:
            case (While(condition, body) | If(condition, body, ()) as only,) if condition:
                if not any(isinstance(each, Local | Reading) for each in walk(condition)):
                    asked[function.procedure] = condition
                if isinstance(only, While) and {BREAK, RETURN}.isdisjoint(walk(body)):
                    repeats.add(function.procedure)

    def rewritten(block: Block, counts: bool) -> Iterator[Statement]:
        for statement in block:
            match statement:
                case Call(callee) if callee in ignoring:
                    yield Call(callee)
                case If(test, (Call(callee) as call,), ()) | While(
                    test, (Call(callee) as call,)
                ) if (
                    asked.get(callee, False) == test
                    and not counts
                    and (isinstance(statement, If) or callee in repeats)
                ):
                    yield from rewritten((call,), counts)
                case If(test, then, otherwise):
                    sides = (tuple(rewritten(each, counts)) for each in (then, otherwise))
                    yield from _tidied_if(If(test, *sides))
                case While(_, body) | For(_, body):
                    yield replace(statement, body=tuple(rewritten(body, counts)))
                case _:
                    yield statement

    return tuple(
        replace(each, body=tuple(rewritten(each.body, COUNT in walk(each)))) for each in functions
    )


def _reads_argument(function: Function) -> bool:
    return any(each == ARGUMENT or isinstance(each, Reading) for each in walk(function))


def idle_procedures(functions: Functions) -> set[int]:
    """Those that, for all that their text shows, may return before any action."""
    idle: set[int] = set()
    while more := {each.procedure for each in functions if may_idle(each.body, idle)} - idle:
        idle |= more
    return idle


def may_idle(block: Block, idle: Collection[int]) -> bool:
    """Whether a block may end, or jump, before any action."""
    for statement in block:
        match statement:
            case Act():
                return False
            case Call(callee) if callee not in idle:
                return False
            case If(_, then, otherwise) if not (may_idle(then, idle) or may_idle(otherwise, idle)):
                return False
            case While(None, body) if not may_idle(body, idle):
                return False
            case If() | While() | For() if any(isinstance(each, Jump) for each in walk(statement)):
                return True
    return True

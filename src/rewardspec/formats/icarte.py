"""The text format of Toro Icarte et al., in its 2019 and 2022 dialects, and with events.

The first line is the initial state, and in 2022 the second lists the terminal states. Each
further line is an edge: `(0,1,'f&!n',ConstantRewardFunction(0))`. Multi-agent code has the same
lines with one event for a guard, and waits on any event that is not listed.
"""

import math
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Token, UnexpectedInput

from rewardspec.arguments import one_of
from rewardspec.edges import EdgeTable
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.files import StrPath, read_text
from rewardspec.formats.functions import Functions, as_call, bind, written
from rewardspec.formats.guard_text import Notation, exact_edges, readable_text
from rewardspec.languages.syntax.lexicons import PROPOSITIONAL
from rewardspec.languages.syntax.parsing import span
from rewardspec.languages.syntax.scanner import as_atom, spell_atom
from rewardspec.languages.syntax.source import PlacedError, Source
from rewardspec.machine import Fired, RewardMachine

_GRAMMAR = r"""
    start: _NEWLINE? STATE _NEWLINE [terminal _NEWLINE] (edge _NEWLINE)*
    terminal: "[" (STATE ("," STATE)* ","?)? "]"
    edge: "(" STATE "," STATE "," GUARD "," reward ")"
    ?reward: NUMBER | "ConstantRewardFunction" "(" NUMBER ")" | NAME "(" ")" | CALL

    STATE: /-?[0-9]{1,18}/
    GUARD: /'(\\.|[^'\\\n])*+'|"(\\.|[^"\\\n])*+"/
    NUMBER: /[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
    NAME: /[^\W\d]\w*/
    // With arguments, it reaches up to the line's last bracket.
    CALL.2: /(?!ConstantRewardFunction\b)[^\W\d_]\w*+ *\((?! *\))/ (GUARD | /[^'"#\n]/)* /(?=\))/
    _NEWLINE: /\n(\s|#.*)*+/
    %ignore /[^\S\n]+|#.*/
"""
_EXPECTED = {
    "STATE": "a state's number",
    "GUARD": "a guard in straight quotes",
    "NUMBER": "a reward",
    "_NEWLINE": "the end of the line",
    "COMMA": "a comma",
    "RPAR": "a closing bracket",
    "LPAR": "an opening bracket",
}
_LAYOUT = (
    "The file gives the initial state, then any terminal states as in [2], and then one edge a "
    "line, as in (0,1,'key&!hole',ConstantRewardFunction(1))."
)
_ENDED = "ended"
# Between operators, a whole number is a name in the authors' code.
_NUMERAL = re.compile(r"""("[^"]*"|'[^']*')|(?<![^&|!~(])(?<!\w\()\s*+([0-9]++)\s*+(?![^&|)])""")
_NEGATION = re.compile(r"[!~¬]|\bnot\b|\belse\b", re.IGNORECASE)


class _EdgeLine(NamedTuple):
    source: Token
    target: Token
    guard: Token
    reward: Token


def read(path: StrPath, functions: Functions | None, wait: bool = False) -> RewardMachine:
    """The first matching edge wins. A label that matches none ends the task or waits, unpaid."""
    source = Source(read_text(path) + "\n", name=str(path))
    initial, terminal, edges = _parse(source)
    ending = {_state(state) for state in terminal or ()}
    table = EdgeTable(PROPOSITIONAL)
    live = [edge for edge in edges if _state(edge.source) not in ending]
    texts = [re.sub(r"""\\(['"\\])""", r"\1", edge.guard[1:-1]) for edge in live]
    guards = _respelt(texts)
    for edge, text, guard in zip(live, texts, guards, strict=True):
        try:
            fired = _fired(table, edge.reward, functions)
        except SpecError as fault:
            raise source.error(str(fault), *span(edge.reward)) from None
        try:
            table.add(_state(edge.source), _state(edge.target), guard, fired)
        except PlacedError as fault:
            inside = span(edge.guard)[0] + 1
            place = (inside + fault.start, inside + fault.end)
            is_moved = len(guard) != len(text)
            raise source.error(fault.message, *(span(edge.guard) if is_moved else place)) from None
        except SpecError as fault:
            raise source.error(str(fault), *span(edge.guard)) from None

    has_events = terminal is None and _are_events(set(guards))
    # The code that has events marks no terminal states.
    for state in (initial, *(() if has_events else (edge.target for edge in edges))):
        if _state(state) not in table.leaving and _state(state) not in ending:
            remedy = f"({state},{state},'True',0)" if terminal is None else "it to the second line"
            problem = f"No edge leaves state {state}. If the task is over there, add {remedy}."
            raise source.error(problem, *span(state))
    table.restrict(has_events and wait)
    doubts = [*_doubts(table, live, is_2019=terminal is None)]
    if not wait and not any(map(_NEGATION.search, guards)):
        doubts[:0] = _idle_ending(table, live)
    if doubts:
        message = "\n".join(f"{path}, {doubt}" for doubt in doubts)
        warnings.warn(message, RewardWarning, stacklevel=3)
    return table.machine(_state(initial), unmatched=None if wait else _ENDED)


def to_text(machine: RewardMachine, dialect: int = 2022) -> str:
    """Text that pays the same here and in the authors' code. Rewards lose their names."""
    one_of(dialect, "The dialect", (2019, 2022))
    for reward in (reward for reward in machine.rewards if reward.pay == "end"):
        raise SpecError(
            f"Reward {reward.name!r} is paid at the end of an episode, which a .txt file cannot "
            "say. Save as .json or .hoa."
        )
    if machine.guesses or any(reward.cost for reward in machine.rewards):
        lacking = "guess for the agent" if machine.guesses else "cost apart from the reward"
        raise SpecError(f"A .txt file has no {lacking}. Save as .json or .hoa.")
    names = [_spelt(name) for name in machine.automaton.variables]
    notation = Notation(
        lambda level, on: f"{'' if on else '!'}{names[level]}", "&", "|", "True", has_brackets=False
    )
    rows: dict[int, dict[tuple[int, str], list[str]]] = {}
    endings: dict[int, list[tuple[bool, float, str]]] = {}
    for state, (target, fired), guard in exact_edges(machine, notation):
        payment = _payment(machine, fired)
        rows.setdefault(state, {}).setdefault((target, payment), []).append(guard)
        if target == machine.terminal:
            total = sum(machine.rewards[index].constant for index in fired)
            endings.setdefault(state, []).append((bool(fired), total, payment))

    # The authors' code keeps one edge for each source and target, so a second one to the same
    # target goes to a copy of it. The 2022 code takes all terminal states for one, so only one edge
    # of a state can end the task at once: the best paid.
    ends_at_once = {state: (machine.terminal, max(ways)[-1]) for state, ways in endings.items()}
    numbers = {(state, 0): state for state in rows}
    bodies: dict[int, list[str]] = {}
    for state, row in rows.items():
        uses = Counter([machine.terminal])
        bodies[state] = []
        for (target, payment), guards in row.items():
            copy = 0 if (target, payment) == ends_at_once.get(state) else uses[target]
            number = numbers.setdefault((target, copy), len(numbers))
            uses[target] += copy == uses[target]
            guard = "|".join(guards)
            if guard == "True" and dialect == 2019 and state != machine.terminal:
                guard = "True|True"  # The 2019 code takes a lone 'True' to mark a terminal state.
            escaped = re.sub(r"['\\]", r"\\\g<0>", guard)
            bodies[state].append(f"{number},'{escaped}',{payment})")

    lines = [f"{machine.initial} # initial state"]
    if dialect == 2022:
        lines.append(f"[{'' if machine.terminal is None else machine.terminal}] # terminal state")
    for (state, _), number in numbers.items():
        if dialect == 2019 or number != machine.terminal:
            lines += [f"({number},{body}" for body in bodies[state]]
    return readable_text(lines)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def _parse(source: Source) -> tuple[Token, list[Token] | None, list[_EdgeLine]]:
    try:
        tree: Any = _parser().parse(source.text)
    except UnexpectedInput as error:
        expected = getattr(error, "expected", None) or getattr(error, "allowed", ())
        wanted = next((words for kind, words in _EXPECTED.items() if kind in expected), "more")
        raise source.error(f"Expected {wanted}. {_LAYOUT}", error.pos_in_stream or 0) from None
    initial, terminal, *edges = tree.children
    return initial, terminal and terminal.children, [_EdgeLine(*edge.children) for edge in edges]


def _state(token: Token) -> str:
    return str(int(token))


def _respelt(guards: list[str]) -> list[str]:
    """The guards as formulas. The authors' code takes nothing for true, and digits for a name."""
    numerals = {guard for guard in guards if any(digits for _, digits in _NUMERAL.findall(guard))}
    if {guard.strip() for guard in numerals} == {"1"}:
        numerals.clear()  # as other tools write true

    def respelt(guard: str) -> str:
        if guard in numerals:
            guard = _NUMERAL.sub(lambda match: match[1] or f'"{match[2]}"', guard)
        return re.sub(r"^&(?!&)", " ", guard) if guard.strip() else "true"

    return list(map(respelt, guards))


def _are_events(guards: set[str]) -> bool:
    names = {guard for guard in guards if guard.strip().lower() != "true"}
    return bool(names) and all(
        as_atom(name, PROPOSITIONAL) and name.strip().lower() != "else" for name in names
    )


def _fired(table: EdgeTable, reward: Token, functions: Functions | None) -> Fired:
    if reward.type == "NUMBER":
        return table.reward(float(reward))
    name = reward.strip()
    if reward.type == "CALL" and not as_call(name):
        raise SpecError(
            "Expected a call with plain values, as in Pace(0.5) or Noisy({'a': (1, 0.2)}), and "
            "then the edge's closing bracket."
        )
    return table.reward(bind(name, functions), function=name)


def _idle_ending(table: EdgeTable, edges: list[_EdgeLine]) -> Iterator[str]:
    """The first state that has no edge for a step on which nothing happens."""
    for state, entries in table.leaving.items():
        if table.gap(state) == "{}":
            yield (
                f"line {edges[entries[0].number].guard.line}: no edge leaves state {state} on an "
                "idle step, so such a step ends the task. To wait for the events that are listed, "
                "as multi-agent code does, give wait=True or --wait."
            )
            return


def _doubts(table: EdgeTable, edges: list[_EdgeLine], is_2019: bool) -> Iterator[str]:
    """The first overlap, and the first state that the 2019 code would read differently."""
    if overlap := next(filter(None, map(table.overlap, table.leaving)), None):
        first, second, label = overlap
        yield (
            f"lines {edges[first.number].guard.line} and {edges[second.number].guard.line}: both "
            f"edges match the label {label}, and the first one wins."
        )
    lone = {
        state: row
        for state, (row, *rest) in table.leaving.items()
        if row.guard == "True" and not rest
    }
    for state, row in lone.items() if is_2019 else ():
        if row.fired or row.target not in lone:
            yield (
                f"line {edges[row.number].guard.line}: this edge is followed as it is written. The "
                f"authors' 2019 code ends the task in state {state}, whose only guard is 'True'."
            )
            break


def _spelt(name: str) -> str:
    if name.isascii() and name.isdigit():
        return name
    spelling = spell_atom(name, PROPOSITIONAL)
    if not (atom := as_atom(spelling, PROPOSITIONAL)) or atom.name() != name:
        raise SpecError(f"No guard can spell the proposition {name!r}. Save as .json or .hoa.")
    return spelling


def _payment(machine: RewardMachine, fired: Fired) -> str:
    rewards = [machine.rewards[index] for index in sorted(fired)]
    if not any(callable(reward.value) for reward in rewards):
        total = math.fsum(reward.constant for reward in rewards)
        return f"ConstantRewardFunction({repr(total).removesuffix('.0')})"
    function = rewards[0].function
    if len(rewards) > 1 or not (
        function.isidentifier() or (function.isprintable() and as_call(function))
    ):
        raise SpecError(
            f"One edge pays {', '.join(repr(reward.name) for reward in rewards)}, but an edge of a "
            ".txt file pays a number, or one function with a plain name. Save as .json or .hoa."
        )
    return written(function)

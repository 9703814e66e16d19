"""The text format of Toro Icarte et al., in its 2019 and 2022 dialects.

The first line is the initial state, and in 2022 the second lists the terminal states. Each
further line is an edge: `(0,1,'f&!n',ConstantRewardFunction(0))`.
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
from rewardspec.formats.functions import Functions, bind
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
    ?reward: NUMBER | "ConstantRewardFunction" "(" NUMBER ")" | NAME "(" ")"

    STATE: /-?[0-9]{1,18}/
    GUARD: /'(\\.|[^'\\\n])*+'|"(\\.|[^"\\\n])*+"/
    NUMBER: /[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
    NAME: /[^\W\d]\w*/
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


class _EdgeLine(NamedTuple):
    source: Token
    target: Token
    guard: Token
    reward: Token


def read(path: StrPath, functions: Functions | None) -> RewardMachine:
    """The first matching edge wins. A label that matches none ends the task, and pays 0."""
    source = Source(read_text(path) + "\n", name=str(path))
    initial, terminal, edges = _parse(source)
    ending = {_state(state) for state in terminal or ()}
    table = EdgeTable(PROPOSITIONAL)
    live = [edge for edge in edges if _state(edge.source) not in ending]
    for edge in live:
        try:
            fired = _fired(table, edge.reward, functions)
        except SpecError as fault:
            raise source.error(str(fault), *span(edge.reward)) from None
        guard = re.sub(r"""\\(['"\\])""", r"\1", edge.guard[1:-1])
        try:
            table.add(_state(edge.source), _state(edge.target), guard, fired)
        except PlacedError as fault:
            inside = span(edge.guard)[0] + 1
            raise source.error(fault.message, inside + fault.start, inside + fault.end) from None
        except SpecError as fault:
            raise source.error(str(fault), *span(edge.guard)) from None

    for state in (initial, *(edge.target for edge in edges)):
        if _state(state) not in table.leaving and _state(state) not in ending:
            remedy = f"({state},{state},'True',0)" if terminal is None else "it to the second line"
            problem = f"No edge leaves state {state}. If the task is over there, add {remedy}."
            raise source.error(problem, *span(state))
    table.restrict(())
    for message in _doubts(table, live, is_2019=terminal is None):
        warnings.warn(f"{path}, {message}", RewardWarning, stacklevel=3)
    return table.machine(_state(initial), unmatched=_ENDED)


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
    for state, (target, fired), guard in exact_edges(machine, notation):
        rows.setdefault(state, {}).setdefault((target, _payment(machine, fired)), []).append(guard)

    # The authors' code keeps one edge for each source and target, so a second one to the same
    # target goes to a copy of it.
    numbers = {(state, 0): state for state in rows}
    bodies: dict[int, list[str]] = {}
    for state, row in rows.items():
        uses: Counter[int] = Counter()
        bodies[state] = []
        for (target, payment), guards in row.items():
            number = numbers.setdefault((target, uses[target]), len(numbers))
            uses[target] += 1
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


def _fired(table: EdgeTable, reward: Token, functions: Functions | None) -> Fired:
    if reward.type == "NUMBER":
        return table.reward(float(reward))
    return table.reward(bind(str(reward), functions), function=str(reward))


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
    spelling = spell_atom(name, PROPOSITIONAL)
    if not (atom := as_atom(spelling, PROPOSITIONAL)) or atom.name() != name:
        raise SpecError(f"No guard can spell the proposition {name!r}. Save as .json or .hoa.")
    return spelling


def _payment(machine: RewardMachine, fired: Fired) -> str:
    rewards = [machine.rewards[index] for index in sorted(fired)]
    if not any(callable(reward.value) for reward in rewards):
        total = math.fsum(reward.constant for reward in rewards)
        return f"ConstantRewardFunction({repr(total).removesuffix('.0')})"
    if len(rewards) > 1 or not rewards[0].function.isidentifier():
        raise SpecError(
            f"One edge pays {', '.join(repr(reward.name) for reward in rewards)}, but an edge of a "
            ".txt file pays a number, or one function with a plain name. Save as .json or .hoa."
        )
    return f"{rewards[0].function}()"

"""What a drawing of a machine shows: which states and edges, and the words on them."""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from rewardspec.automata import LEAF
from rewardspec.edges import default_name
from rewardspec.errors import LimitError, printable
from rewardspec.formats.drawing.outcomes import FAILURE, OVER, SUCCESS, Outcomes
from rewardspec.formats.functions import written
from rewardspec.formats.guard_text import Guards, Move
from rewardspec.formats.names import names_of
from rewardspec.machine import Fired, RewardMachine
from rewardspec.rewards import Reward

MAX_STATES = 100
MAX_EDGES = 300

_EDGES_AROUND = 24
_SOURCES_AROUND = 4
_MOST_NAMED = 30
_NAME_WIDTH = 20
_LINE_WIDTH = 24
_LONGEST_PAYMENT = 60
_LONGEST_GUARD = 240


class Payment(NamedTuple):
    """One reward on an arrow: its index, its words, and its value (0 for a function)."""

    reward: int
    lines: tuple[str, ...]
    value: float


class Arrow(NamedTuple):
    """Edges with one target and one `outcome`. `note` marks a failure that ends nothing."""

    source: int
    target: int
    guard: list[str]
    payments: list[Payment]
    outcome: str
    note: list[str]

    @property
    def lines(self) -> list[str]:
        paid = (line for payment in self.payments for line in payment.lines)
        return [*self.guard, *paid, *self.note]

    @property
    def sign(self) -> int | None:
        """The sign of the largest payment, if there is one."""
        values = [payment.value for payment in self.payments]
        return int(np.sign(max(values, key=abs))) if values else None


class Node(NamedTuple):
    """A state; or the terminal state as reached with one `outcome`."""

    state: int
    outcome: str = ""


@dataclass
class Sketch:
    """Nodes with their words, and arrows. A `complete` state has all its edges drawn."""

    initial: int
    terminal: int | None
    nodes: dict[Node, list[str]] = field(default_factory=dict)
    highlight: Node | None = None
    complete: set[int] = field(default_factory=set)
    arrows: list[Arrow] = field(default_factory=list)
    caption: list[str] = field(default_factory=list)

    def head(self, arrow: Arrow) -> Node:
        return Node(arrow.target, arrow.outcome if arrow.target == self.terminal else "")

    def node(self, state: int | None, outcome: str = "") -> Node | None:
        """The node of a state, if it is drawn: of several, the one that fits an outcome best."""
        fitting = (Node(state or 0, each) for each in (outcome, "", OVER, SUCCESS, FAILURE))
        return None if state is None else next(filter(self.nodes.__contains__, fitting), None)


def sketch(
    machine: RewardMachine,
    highlight: int | None,
    around: int | None,
    outcome: str = "",
    named: bool = True,
) -> Sketch:
    """The whole machine, refused if it is too large to read; or the part `around` a state."""
    for state in (highlight, around):
        if state is not None:
            machine.is_terminal(state)  # Refuses what is not a state.
    guards = Guards(machine)
    shown = _whole(guards) if around is None else _near(guards, int(around))
    states = {*shown, *(target for moves in shown.values() for target, _ in moves)}
    result = Sketch(machine.initial, machine.terminal)
    result.complete = {
        state
        for state in states
        if state == machine.terminal or len(shown.get(state, [])) == len(guards.moves(state))
    }

    shown = {
        state: moves
        for state, moves in sorted(shown.items())
        if moves and state != machine.terminal
    }
    running = _running_costs(guards, shown)
    result.caption = [f"On every arrow: {' '.join(payment.lines)}" for payment in running]
    said = Fired(payment.reward for payment in running)
    names = names_of(machine)
    outcomes = Outcomes(machine, names.prospects)
    for state, moves in shown.items():
        result.arrows += _arrows(guards, outcomes, state, moves, said)

    live = sorted(states - {machine.terminal}) if named and len(states) <= _MOST_NAMED else []
    words = {state: names[state] for state in live}
    if any(len(payment.lines) > 1 for payment in running):
        words = _without_common_warning(words)
    for state in sorted(states):
        if state == machine.terminal:
            endings = {arrow.outcome for arrow in result.arrows if arrow.target == state}
            for ending in sorted(endings or [OVER], reverse=True):
                result.nodes[Node(state, ending)] = [str(state), ending]
        else:
            result.nodes[Node(state)] = [str(state), *_wrapped_name(words.get(state, ""))]
    result.highlight = result.node(around if highlight is None else highlight, outcome)
    if result.complete != states:
        result.caption.append(
            f"{len(states):,} of {machine.num_states:,} states. A dashed state has more edges."
        )
    return result


def _outward(guards: Guards, start: int) -> Iterator[tuple[int, list[Move]]]:
    """The states that possible labels lead to from `start`, nearest first, with their edges."""
    order, seen = [start], {start}
    for state in order:
        moves = guards.moves(state)
        yield state, moves
        for target, _ in moves:
            if target not in seen:
                seen.add(target)
                order.append(target)


def _whole(guards: Guards) -> dict[int, list[Move]]:
    machine, shown, edges = guards.machine, {}, 0
    for state, moves in _outward(guards, machine.initial):
        shown[state] = moves
        edges += len({target for target, _ in moves})
        if len(shown) > MAX_STATES or edges > MAX_EDGES:
            raise LimitError(
                f"This machine of {machine.num_states:,} states is too large to read as a drawing: "
                f"the limit is {MAX_STATES} states and {MAX_EDGES} edges.\n"
                "Draw the part around one state: rs.save(machine, path, around=0), or --around 0 "
                "on the command line. Declaring `exclusive` propositions also removes edges."
            )
    return shown


def _near(guards: Guards, centre: int) -> dict[int, list[Move]]:
    shown: dict[int, list[Move]] = {}
    room = _EDGES_AROUND
    for state, moves in _outward(guards, centre):
        targets = list(dict.fromkeys(target for target, _ in moves))
        if shown and len(targets) > room:
            break
        shown[state] = [move for move in moves if move[0] <= targets[:room][-1]]
        room -= len(targets)
    sources = [state for state in _sources(guards, centre) if state not in shown]
    for state in sources[:_SOURCES_AROUND]:
        shown[state] = [move for move in guards.moves(state) if move[0] == centre]
    return shown


def _sources(guards: Guards, target: int) -> list[int]:
    """The states with an edge to `target`, in one pass up the diagrams."""
    automaton = guards.automaton
    possible = np.array([fired is not None for fired in automaton.outputs])[automaton.leaf_outputs]
    reaches = np.zeros(automaton.num_nodes, dtype=bool)
    reaches[automaton.leaves] = (automaton.leaf_targets == target) & possible
    inner = np.flatnonzero(automaton.level != LEAF)
    inner = inner[np.argsort(-automaton.level[inner], kind="stable")]
    for nodes in np.split(inner, np.flatnonzero(np.diff(automaton.level[inner])) + 1):
        reaches[nodes] = reaches[automaton.low[nodes]] | reaches[automaton.high[nodes]]
    return [int(state) for state in np.flatnonzero(reaches[automaton.roots])]


def _running_costs(guards: Guards, shown: dict[int, list[Move]]) -> list[Payment]:
    """The payments that would be written on every arrow, and are better said once."""
    payments = [
        _payments(guards, state, group)
        for state, moves in shown.items()
        for group in _grouped(moves, lambda move: move[0])
    ]
    candidates = payments[0] if len(payments) > 2 else []
    return [payment for payment in candidates if all(payment in each for each in payments)]


def _arrows(
    guards: Guards, outcomes: Outcomes, state: int, moves: list[Move], said: Fired
) -> Iterator[Arrow]:
    """One arrow for each target and outcome; or two, if they pay in just two ways."""
    groups: list[list[Move]] = []
    for group in _grouped(moves, lambda move: (move[0], outcomes.of(state, move))):
        ways = _grouped(group, lambda move: move[1] - said)
        groups += ways if len(ways) == 2 and group[0][0] != state else [group]
    targets = [group[0][0] for group in groups]
    texts = [guards.text(state, group) for group in groups]
    lengths = [len(text) if text else math.inf for text in texts]
    longest = lengths.index(max(lengths))
    room = _LINE_WIDTH * (1 if targets[longest] == state else 2)
    if lengths[longest] > room and len(moves) == len(guards.moves(state)):
        texts[longest] = "else"
    for target, group, text in zip(targets, groups, texts, strict=True):
        payments = [p for p in _payments(guards, state, group) if p.reward not in said]
        outcome = outcomes.of(state, group[0])
        note = ["(loses a goal)"] if outcome and target != guards.machine.terminal else []
        yield Arrow(state, target, _wrapped(text), payments, outcome, note)


def _payments(guards: Guards, state: int, group: list[Move]) -> list[Payment]:
    """What an arrow pays. A reward that only some of its labels pay has its own condition."""
    machine, payments = guards.machine, []
    for index in sorted(Fired().union(*(fired for _, fired in group))):
        lines = [_amount(machine, machine.rewards[index])]
        paying = [move for move in group if index in move[1]]
        if paying != group:
            lines += _wrapped(guards.text(state, paying, among=group), "if ")
        payments.append(Payment(index, tuple(lines), machine.rewards[index].constant))
    return payments


def _grouped(moves: list[Move], key: Callable[[Move], Hashable]) -> list[list[Move]]:
    groups = defaultdict(list)
    for move in moves:
        groups[key(move)].append(move)
    return list(groups.values())


def _wrapped(guard: str | None, lead: str = "") -> list[str]:
    """Lines that break only after `&` and `|`, so that a comparison stays whole."""
    if guard is None or len(guard) > _LONGEST_GUARD:
        return [f"{lead}(a long guard)"]
    glued = re.sub(r"(?<! [&|]) ", "\0", lead + printable(guard))
    lines = textwrap.wrap(glued, _LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def _without_common_warning(names: dict[int, str]) -> dict[int, str]:
    """A penalty that the caption states once need not be warned of in every state."""
    parts = {state: name.rpartition("; ") for state, name in names.items()}
    if len({warning for _, _, warning in parts.values()}) > 1:
        return names
    return {state: parts[state][0] or name for state, name in names.items()}


def _wrapped_name(name: str) -> list[str]:
    """Each clause starts a line, and a comparison stays whole."""
    glued = re.sub(r" [<>=!]?[<>=] ", lambda match: match[0].replace(" ", "\0"), name)
    wrap = partial(textwrap.wrap, width=_NAME_WIDTH, break_long_words=False, break_on_hyphens=False)
    clauses = re.split(r"(?<=;) ", glued)
    return [line.replace("\0", " ") for clause in clauses for line in wrap(clause)]


def _amount(machine: RewardMachine, reward: Reward) -> str:
    line = f"+{written(reward.function)}" if callable(reward.value) else f"{reward.value:+g}"
    line = f"cost {line.removeprefix('+')}" if reward.cost else line
    if len(machine.rewards) > 1 and reward.name != default_name(reward):
        line += f" {reward.name}"
    line = line if len(line) <= _LONGEST_PAYMENT else f"{line[:_LONGEST_PAYMENT]}…"
    return printable(line) + " at the end" * (reward.pay == "end") + " a lap" * reward.laps

"""Machines built by hand, from edges with guards (Camacho et al. 2019, Definition 4)."""

import json
import re
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from itertools import count, filterfalse
from typing import Any, NamedTuple

from lark import Token

from rewardspec.arguments import instance_of
from rewardspec.atoms import as_comparison, possible_labels
from rewardspec.automata import FALSE, TRUE, Diagrams, explore
from rewardspec.budget import check_limit
from rewardspec.errors import RewardWarning, SpecError, did_you_mean
from rewardspec.exclusive import exclusive_groups, refuse_misspelt
from rewardspec.languages.logic.formulas import BOTTOM, TOP, Formula
from rewardspec.languages.logic.progression import boolean_diagrams
from rewardspec.languages.logic.temporal import (
    NOT_IN_GUARDS,
    TemporalReader,
)
from rewardspec.languages.names import Declared, check_atoms
from rewardspec.languages.names.reading import plain_text
from rewardspec.languages.syntax.lexicons import LTL
from rewardspec.languages.syntax.parsing import parse
from rewardspec.languages.syntax.scanner import Lexicon, as_atom, spell_atom
from rewardspec.languages.syntax.source import PlacedError, Source
from rewardspec.machine import Fired, RewardMachine, assemble
from rewardspec.rewards import Pay, Reward, RewardFunction, finding_codes

Blame = Callable[..., AbstractContextManager[None]]
"""Given a place such as `("edge", 2, "guard")`, makes the errors of a `with` block point there."""

_QUOTED_OR_ESCAPED = re.compile(r"""\be("(?:[^"\\]|\\.)*")|"[^"\n\r]*"|'[^'\n\r]*'|(?:#|//).*""")


class Edge(NamedTuple):
    """One transition of a reward machine, for `rs.from_edges`.

    Attributes:
        source: The state that it leaves: a name or a number.
        target: The state that it enters.
        guard: A propositional formula, or `"else"` for the labels that the other edges leave.
            One that needs `last`, as in `"home & last"`, makes an extra payment with `pay="end"`.
        value: What it pays: a finite number, or a function of an `Experience`.
        name: The name of that reward. Edges with one name, or none and one value, share a reward.
        ends: Whether the whole machine stops after it, with any rewards that are added to it.

    Example:
        >>> rs.Edge("has key", "done", "door & !lava", value=1.0).guard
        'door & !lava'
    """

    source: Hashable
    target: Hashable
    guard: str
    value: float | RewardFunction = 0.0
    name: str | None = None
    ends: bool = False


def from_edges(
    edges: Iterable[Edge | tuple[Any, ...]],
    initial: Hashable = None,
    *,
    terminal: Iterable[Hashable] = (),
    exclusive: bool | Iterable[Iterable[str]] = (),
    ignore: Iterable[str] = (),
    propositions: Iterable[str] | None = None,
    constants: Mapping[str, float | str] | None = None,
) -> RewardMachine:
    """Build a reward machine by hand, from a list of its transitions.

    Every possible label must take exactly one edge out of each state that is not terminal. An edge
    whose guard needs `last` is not counted: it pays on top of that one, on an episode's last step.

    Args:
        edges: Each an `Edge`, or a tuple of its fields.
        initial: The first state. The default is the source of the first edge.
        terminal: The states where the task is over. They have no edges, or only an unpaid loop.
        exclusive: As in `rs.compile`. Edges may overlap or leave a gap on the labels that it rules
            out: there the first matching edge wins, and with none the machine stays, unpaid.
        ignore: As in `rs.compile`, and so are the other two.

    Returns:
        The minimal `RewardMachine` that pays as the edges say. Its states are numbered afresh.

    Raises:
        SpecError: Edges overlap or leave a gap, with an example label; or one of them is wrong.

    Example:
        >>> edges = [rs.Edge("search", "done", "goal", 1.0), rs.Edge("search", "search", "else")]
        >>> rs.from_edges(edges, terminal=["done"]).run([set(), {"goal"}])
        [0.0, 1.0]
    """
    if isinstance(edges, str | Edge) or not isinstance(edges, Iterable):
        raise SpecError(f"from_edges takes a list of rs.Edge, not {edges!r}.")
    checked = [_as_edge(index, edge) for index, edge in enumerate(edges)]
    declared = Declared.of(propositions, constants)
    return build(checked, initial, terminal, exclusive, ignore, _naming, declared)


class Entry(NamedTuple):
    """One edge. `number` is its place among all the edges; `diagram` is `None` for `else`."""

    number: int
    target: str
    guard: str
    diagram: int | None
    fired: Fired


class EdgeTable:
    """Collects the edges `leaving` each state. The first that matches wins, and `else` is last.

    The edges `at_end` of each state only add their rewards. Guards that users wrote for us come
    with the names that they `declared`, and their atoms are checked.
    """

    def __init__(self, lexicon: Lexicon = LTL, declared: Declared | None = None) -> None:
        self._declared = declared
        self.leaving: dict[str, list[Entry]] = {}
        self.at_end: dict[str, list[Entry]] = {}
        self._lexicon = lexicon
        self._diagrams = Diagrams()
        self._levels: dict[str, int] = {}
        self._guards: dict[str, tuple[int, Pay]] = {}
        self._rewards: dict[str, tuple[Reward, Fired]] = {}
        self._functions: dict[str, RewardFunction] = {}
        self._exclusive: tuple[tuple[str, ...], ...] = ()
        self._possible = TRUE
        self._count = 0

    def reward(
        self,
        value: float | RewardFunction,
        name: str | None = None,
        ends: bool = False,
        function: str = "",
        pay: Pay = "every",
    ) -> Fired:
        """What an edge with these settings fires. A nameless 0 is no reward at all."""
        reward = Reward("reward" if name is None else name, value, pay, ends, function=function)
        if callable(value):
            # A file binds functions by name, so two of them must not share one.
            spellings = _numbered(reward.function, "{}_{}")
            function = next(f for f in spellings if self._functions.setdefault(f, value) == value)
            reward = replace(reward, function=function)
        if name is None:
            if reward.value == 0 and not ends:
                return Fired()
            names = _numbered(default_name(reward), "{} ({})")
            reward = next(filterfalse(self._is_taken, (replace(reward, name=n) for n in names)))
        elif self._is_taken(reward):
            raise SpecError(
                f"An earlier edge gives the reward {name!r} another value or `ends`, or differs "
                "in needing `last`. Rename one."
            )
        return self._rewards.setdefault(reward.name, (reward, Fired([len(self._rewards)])))[1]

    def read(self, guard: str) -> tuple[int | None, Pay]:
        """A guard's diagram, `None` for `else`; and when the reward of its edge is paid."""
        instance_of(guard, str, "A guard is text, such as 'key & !hole' or 'true'")
        if guard.strip().lower() == "else":
            return None, "every"
        if guard not in self._guards:
            self._guards[guard] = self._translate(guard)
        return self._guards[guard]

    def add(self, source: str, target: str, guard: str, fired: Fired) -> None:
        diagram, pay = self.read(guard)
        entries = (self.at_end if pay == "end" else self.leaving).setdefault(source, [])
        if diagram is None and any(entry.diagram is None for entry in entries):
            raise SpecError(f"{source!r} already has an 'else' edge. Give this one a guard.")
        entries.append(Entry(self._count, target, guard, diagram, fired))
        self._count += 1

    def restrict(self, exclusive: bool | Iterable[Iterable[str]]) -> None:
        """Once all edges are in: look for overlaps and gaps only on the labels that can occur."""
        self._exclusive = exclusive_groups(exclusive, self._levels)
        refuse_misspelt(self._exclusive, self._levels)
        self._possible = possible_labels(self._diagrams, list(self._levels), self._exclusive)

    def overlap(self, state: str) -> tuple[Entry, Entry, str] | None:
        """Two edges out of a state that do different things on one label, and that label."""
        diagrams, covered = self._diagrams, FALSE
        alike: dict[tuple[str, Fired], int] = {}
        guarded = [
            (entry, entry.diagram) for entry in self.leaving[state] if entry.diagram is not None
        ]
        for second, labels in guarded:
            agreeing = alike.get((second.target, second.fired), FALSE)
            contested = diagrams.all_of([labels, covered, diagrams.not_(agreeing), self._possible])
            for first, earlier in guarded if contested != FALSE else []:
                if (both := diagrams.and_(contested, earlier)) != FALSE:
                    return first, second, self._example(both)
            alike[second.target, second.fired] = diagrams.or_(agreeing, labels)
            covered = diagrams.or_(covered, labels)
        return None

    def gap(self, state: str) -> str | None:
        """A label that no edge out of a state takes."""
        guards = (TRUE if entry.diagram is None else entry.diagram for entry in self.leaving[state])
        missed = self._diagrams.ite(self._diagrams.any_of(guards), FALSE, self._possible)
        return None if missed == FALSE else self._example(missed)

    def unreachable(self, start: str) -> list[str]:
        """The states with edges to which no path leads."""
        seen, pending = {start}, [start]
        while pending:
            targets = {entry.target for entry in self.leaving.get(pending.pop(), [])} - seen
            seen |= targets
            pending += targets
        return [state for state in self.leaving if state not in seen]

    def machine(
        self, start: str, ignore: Iterable[str] = (), unmatched: str | None = None
    ) -> RewardMachine:
        """The machine. A label with no edge leads, unpaid, to `unmatched`, or else nowhere new."""
        diagrams = self._diagrams

        def successors(state: str) -> int:
            result = diagrams.leaf((state if unmatched is None else unmatched, Fired()))
            by_priority = sorted(
                self.leaving.get(state, []), key=lambda entry: entry.diagram is None
            )
            for entry in reversed(by_priority):
                guard = TRUE if entry.diagram is None else entry.diagram
                result = diagrams.ite(guard, diagrams.leaf((entry.target, entry.fired)), result)
            for entry in self.at_end.get(state, []):
                result = diagrams.ite(entry.diagram or FALSE, paying(entry.fired, result), result)
            return result

        def paying(extra: Fired, transitions: int) -> int:
            def at_leaf(leaf: int) -> int:
                target, fired = diagrams.value(leaf)
                return diagrams.leaf((target, fired | extra))

            return diagrams.fold(transitions, at_leaf, diagrams.node)

        codes = finding_codes(ignore)
        rewards = [replace(reward, ignore=codes) for reward, _ in self._rewards.values()]
        automaton = explore(diagrams, list(self._levels), start, successors)
        return assemble(automaton, rewards, self._exclusive)

    def _is_taken(self, reward: Reward) -> bool:
        return reward.name in self._rewards and self._rewards[reward.name][0] != reward

    def _translate(self, text: str) -> tuple[int, Pay]:
        check_limit("max_length", len(text))
        declared = self._declared and self._declared.for_text(text)
        with plain_text(text, "guard", declared.constants if declared else ()) as plain:
            reader = _GuardReader(plain, self._lexicon)
            earlier = reader.read_as(BOTTOM)
            at_end = reader.read_as(TOP) if reader.has_last else None
        if declared:
            check_atoms(reader.formulas.atoms, text, "guard", declared)
        for atom in reader.formulas.atoms:
            self._levels.setdefault(atom, len(self._levels))
        diagram_of = boolean_diagrams(reader.formulas, self._diagrams, self._variable)
        if at_end is None:
            return diagram_of(earlier), "every"
        if diagram_of(earlier) != FALSE:
            raise reader.source.error(
                "A guard with `last` must need it, as 'home & last' does: that edge pays on top "
                'of the others when the episode ends. For a proposition, write "last" in quotes.',
                0,
                len(text),
            )
        return diagram_of(at_end), "end"

    def _variable(self, atom: str) -> int:
        return self._diagrams.variable(self._levels[atom])

    def _example(self, diagram: int) -> str:
        """One of a diagram's labels, with few true propositions, as `{key, door}`."""
        diagrams, names, true = self._diagrams, list(self._levels), []
        while diagram != TRUE:
            if diagrams.low[diagram] == FALSE:
                true.append(names[diagrams.level[diagram]])
                diagram = diagrams.high[diagram]
            else:
                diagram = diagrams.low[diagram]
        return f"{{{', '.join(true)}}}"


class _GuardReader(TemporalReader):
    """Reads a propositional formula that may have `last`, and names with escapes: `e"a\\nb"`."""

    def __init__(self, text: str, lexicon: Lexicon) -> None:
        self._escaped: dict[int, str] = {}
        source = Source(_QUOTED_OR_ESCAPED.sub(self._plainly_quoted, text))
        super().__init__(source, NOT_IN_GUARDS)
        self._syntax = parse(source, "logic/temporal", lexicon)
        self._last, self.has_last = BOTTOM, False

    def read_as(self, last: Formula) -> Formula:
        self._last = last
        return self.read(self._syntax)

    def constant(self, token: Token) -> Formula:
        if token.type == "FINAL":
            self.has_last = True
            return self._last
        if name := self._escaped.get(token.start_pos or 0):
            token.value = token.value._replace(head=name)
        return super().constant(token)

    def _plainly_quoted(self, match: re.Match[str]) -> str:
        """Something as long in the place of an escaped name, so that errors point right."""
        with suppress(ValueError):
            if name := json.loads(match[1] or '""'):
                self._escaped[match.start()] = name
                return f'"{"…" * (len(match[0]) - 2)}"'
        return match[0]


@lru_cache(maxsize=1024)
def spell_in_guard(name: str, value: bool = True) -> str:
    """Any proposition, or its negation, as a guard must have it."""
    text = f'"{name}"' if name.lower() == "else" else spell_atom(name, LTL)
    atom = as_atom(text, LTL)
    # LaTeX's commands are read before quotes are, and one could reach into the next name.
    if not atom or atom.name() != name or re.search(r"\\.*\{", name):
        text = f"e{json.dumps(name, ensure_ascii=False)}"
    if value:
        return text
    return f"!({text})" if text == name and as_comparison(name) else f"!{text}"


def build(
    edges: Sequence[Edge],
    initial: Hashable,
    terminal: Iterable[Hashable],
    exclusive: bool | Iterable[Iterable[str]],
    ignore: Iterable[str],
    blame: Blame,
    declared: Declared,
) -> RewardMachine:
    """`from_edges`, for a caller that knows where each part was written."""
    if not edges:
        raise SpecError("A machine needs at least one edge.")
    table = EdgeTable(declared=declared)
    for index, edge in enumerate(edges):
        with blame("edge", index, "guard"):
            _, pay = table.read(edge.guard)
        with blame("edge", index, "value"):
            fired = table.reward(edge.value, edge.name, edge.ends, pay=pay)
        with blame("edge", index, "guard"):
            table.add(str(edge.source), str(edge.target), edge.guard, fired)

    start = str(edges[0].source if initial is None else initial)
    if isinstance(terminal, str) or not isinstance(terminal, Iterable):
        terminal = [terminal]
    ends = [str(state) for state in terminal]
    _check_states(table, start, ends, blame)
    with blame("exclusive"):
        table.restrict(exclusive)
    _check_guards(table, blame)
    if lost := table.unreachable(start):
        message = f"No edges lead from {start!r} to {', '.join(map(repr, lost[:10]))}."
        warnings.warn(f"{message} The machine leaves that out.", RewardWarning, stacklevel=3)
    with blame("ignore"):
        return table.machine(start, ignore)


def _check_states(table: EdgeTable, start: str, ends: list[str], blame: Blame) -> None:
    terminal = set(ends)
    known = {*table.leaving, *terminal}
    every = [*table.leaving.items(), *table.at_end.items()]
    targets = {entry.target: entry for _, entries in every for entry in entries}
    for state, entries in every:
        if state not in known:
            with blame("edge", entries[0].number, "source"):
                raise SpecError(
                    f"Every edge out of {state!r} needs `last`.{did_you_mean(state, known)} Add "
                    "edges for the other steps, such as a loop with the guard 'true'."
                )
        for entry in entries if state in terminal else []:
            if entry.target != state or entry.fired:
                with blame("edge", entry.number, "source"):
                    raise SpecError(f"{state!r} is terminal, so no edge may leave it or pay there.")
    if start not in table.leaving:
        with blame("initial"):
            hint = did_you_mean(start, table.leaving)
            raise SpecError(f"No edge leaves the initial state {start!r}.{hint}")
    for state, entry in targets.items():
        if state not in known:
            with blame("edge", entry.number, "target"):
                raise SpecError(
                    f"No edge leaves {state!r}.{did_you_mean(state, known)} "
                    f"If the task is over there, say so: terminal = [{state!r}]."
                )


def _check_guards(table: EdgeTable, blame: Blame) -> None:
    for state, entries in table.leaving.items():
        if overlap := table.overlap(state):
            first, second, label = overlap
            with blame("edge", second.number, "guard"):
                raise SpecError(
                    f"Two edges leave {state!r} on the label {label}: {first.guard!r} to "
                    f"{first.target!r}, and {second.guard!r} to {second.target!r}. Narrow one "
                    "guard or, if that label cannot occur, declare its propositions `exclusive`."
                )
        if missed := table.gap(state):
            with blame("edge", entries[0].number, "source"):
                raise SpecError(
                    f"No edge leaves {state!r} on the label {missed}. Add one; the guard 'else' "
                    "takes every label that is left."
                )


def _as_edge(index: int, edge: object) -> Edge:
    if not isinstance(edge, tuple | list) or not 3 <= len(edge) <= len(Edge._fields):
        raise SpecError(
            f"edges[{index}] must be rs.Edge(source, target, guard, value), not {edge!r}."
        )
    return Edge(*edge)


@contextmanager
def _naming(argument: str, index: int | None = None, field: str = "") -> Iterator[None]:
    try:
        yield
    except PlacedError as error:
        raise replace(error, where=f"edges[{index}].{field}") from None
    except SpecError as error:
        if argument != "edge":
            raise
        raise SpecError(f"edges[{index}]: {error}") from None


def default_name(reward: Reward) -> str:
    """What an edge's reward is called if its author gives no name."""
    return reward.function if callable(reward.value) else f"pays {reward.value:.15g}"


def _numbered(stem: str, pattern: str) -> Iterator[str]:
    yield stem
    yield from (pattern.format(stem, number) for number in count(2))

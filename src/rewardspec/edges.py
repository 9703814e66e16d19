"""Machines built by hand, from edges with guards (Camacho et al. 2019, Definition 4)."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import count, filterfalse
from typing import Any, NamedTuple

from rewardspec.arguments import instance_of
from rewardspec.atoms import possible_labels
from rewardspec.automata import FALSE, TRUE, Diagrams, explore
from rewardspec.budget import check_limit
from rewardspec.errors import RewardWarning, SpecError, did_you_mean
from rewardspec.exclusive import exclusive_groups, refuse_misspelt
from rewardspec.languages.logic.progression import boolean_diagrams
from rewardspec.languages.logic.temporal import read_guard
from rewardspec.languages.syntax.lexicons import LTL
from rewardspec.languages.syntax.scanner import Lexicon
from rewardspec.languages.syntax.source import PlacedError, Source
from rewardspec.machine import Fired, RewardMachine, assemble
from rewardspec.rewards import Reward, RewardFunction, finding_codes

Blame = Callable[..., AbstractContextManager[None]]
"""Given a place such as `("edge", 2, "guard")`, makes the errors of a `with` block point there."""


class Edge(NamedTuple):
    """One transition of a reward machine, for `rs.from_edges`.

    Attributes:
        source: The state that it leaves: a name or a number.
        target: The state that it enters.
        guard: A propositional formula, or `"else"` for the labels that the other edges leave.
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
) -> RewardMachine:
    """Build a reward machine by hand, from a list of its transitions.

    Every possible label must take exactly one edge out of each state that is not terminal.

    Args:
        edges: Each an `Edge`, or a tuple of its fields.
        initial: The first state. The default is the source of the first edge.
        terminal: The states that have no edges, where the task is over.
        exclusive: As in `rs.compile`. Edges may overlap or leave a gap on the labels that it rules
            out: there the first matching edge wins, and with none the machine stays, unpaid.
        ignore: As in `rs.compile`.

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
    return build(checked, initial, terminal, exclusive, ignore, _naming)


class Entry(NamedTuple):
    """One edge. `number` is its place among all the edges; `diagram` is `None` for `else`."""

    number: int
    target: str
    guard: str
    diagram: int | None
    fired: Fired


class EdgeTable:
    """Collects the edges `leaving` each state. The first that matches wins, and `else` is last."""

    def __init__(self, lexicon: Lexicon = LTL) -> None:
        self.leaving: dict[str, list[Entry]] = {}
        self._lexicon = lexicon
        self._diagrams = Diagrams()
        self._levels: dict[str, int] = {}
        self._guards: dict[str, int] = {}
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
    ) -> Fired:
        """What an edge with these settings fires. A nameless 0 is no reward at all."""
        reward = Reward("reward" if name is None else name, value, ends=ends, function=function)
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
                f"An earlier edge gives the reward {name!r} another value or `ends`. Rename one."
            )
        return self._rewards.setdefault(reward.name, (reward, Fired([len(self._rewards)])))[1]

    def add(self, source: str, target: str, guard: str, fired: Fired) -> None:
        instance_of(guard, str, "A guard is text, such as 'key & !hole' or 'true'")
        entries = self.leaving.setdefault(source, [])
        diagram = None if guard.strip().lower() == "else" else self._diagram(guard)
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
            return result

        codes = finding_codes(ignore)
        rewards = [replace(reward, ignore=codes) for reward, _ in self._rewards.values()]
        automaton = explore(diagrams, list(self._levels), start, successors)
        return assemble(automaton, rewards, self._exclusive)

    def _is_taken(self, reward: Reward) -> bool:
        return reward.name in self._rewards and self._rewards[reward.name][0] != reward

    def _diagram(self, text: str) -> int:
        if text not in self._guards:
            check_limit("max_length", len(text))
            formulas, guard = read_guard(Source(text), self._lexicon)
            for atom in formulas.atoms:
                self._levels.setdefault(atom, len(self._levels))
            self._guards[text] = boolean_diagrams(formulas, self._diagrams, self._variable)(guard)
        return self._guards[text]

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


def build(
    edges: Sequence[Edge],
    initial: Hashable,
    terminal: Iterable[Hashable],
    exclusive: bool | Iterable[Iterable[str]],
    ignore: Iterable[str],
    blame: Blame,
) -> RewardMachine:
    """`from_edges`, for a caller that knows where each part was written."""
    if not edges:
        raise SpecError("A machine needs at least one edge.")
    table = EdgeTable()
    for index, edge in enumerate(edges):
        with blame("edge", index, "value"):
            fired = table.reward(edge.value, edge.name, edge.ends)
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


def _check_states(table: EdgeTable, start: str, terminal: list[str], blame: Blame) -> None:
    known = {*table.leaving, *terminal}
    targets = {entry.target: entry for entries in table.leaving.values() for entry in entries}
    if start not in table.leaving:
        with blame("initial"):
            hint = did_you_mean(start, table.leaving)
            raise SpecError(f"No edge leaves the initial state {start!r}.{hint}")
    for state in terminal:
        if state in table.leaving:
            with blame("edge", table.leaving[state][0].number, "source"):
                raise SpecError(f"{state!r} is terminal, so no edge may leave it.")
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

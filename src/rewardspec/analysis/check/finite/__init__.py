"""Formulas that ask much less of a finite trace than they seem to: `G F`, `F G` and holds."""

import warnings
from collections.abc import Container, Iterator
from contextlib import suppress

from rewardspec.analysis.check.finite.advice import Adviser, Collapse
from rewardspec.analysis.check.report import Finding, called, finding
from rewardspec.automata import Automaton, product
from rewardspec.automata.graph import Graph, Truths
from rewardspec.budget import limits
from rewardspec.errors import LimitError, RewardWarning, SpecError
from rewardspec.languages import LANGUAGES, front_end
from rewardspec.languages.logic.formulas import Formula, Formulas
from rewardspec.languages.logic.temporal import TemporalReader
from rewardspec.machine import Fired, RewardMachine, feasible
from rewardspec.rewards import Reward
from rewardspec.spec import source_of

_MOST_CHARACTERS = 50_000
_MOST_STATES = 5_000
_MOST_NODES = 1_000_000


def finite_traces(machine: RewardMachine, skipped: Fired, idlers: Fired) -> Iterator[Finding]:
    """At most one finding for each reward. The `idlers` have been reported as paid for idling."""
    for index in sorted(set(range(len(machine.rewards))) - skipped):
        collapse = None
        small = limits(max_length=_MOST_CHARACTERS, max_states=_MOST_STATES, max_nodes=_MOST_NODES)
        with suppress(LimitError), small:
            collapse = _collapse(machine, index, bare=index not in idlers)
        if collapse:
            example = earned_without(machine, index, collapse.meant)
            remedy = " ".join(collapse.remedies)
            yield finding(machine, "finite-trace", [index], collapse.message, remedy, example)


def _collapse(machine: RewardMachine, index: int, *, bare: bool) -> Collapse | None:
    reward = machine.rewards[index]
    if not (read := _as_ltlf(reward)):
        return None
    return Adviser(*read, called(machine, [index]), reward).collapse(bare=bare)


def _as_ltlf(reward: Reward) -> tuple[Formulas, Formula, Container[Formula]] | None:
    """A reward's formula, and the parts of it that are known to stand in the text."""
    reader = getattr(reward.language in LANGUAGES and front_end(reward.language), "as_ltlf", None)
    if reader and len(reward.text) <= _MOST_CHARACTERS:
        # Compiling gave the text's warnings already. An old file may have lost its objects.
        with warnings.catch_warnings(action="ignore", category=RewardWarning), suppress(SpecError):
            if reward.language == "ltlf":
                temporal = TemporalReader(source_of(reward))
                return temporal.formulas, temporal.read(), temporal.syntax
            if read := reader(source_of(reward)):
                return read[0], read[1], ()
    return None


def earned_without(
    machine: RewardMachine, index: int, meant: Automaton[bool] | None
) -> list[Truths] | None:
    """A shortest trace that earns the reward without doing what was `meant`; or else any."""

    def unmeant(fired: Fired | None, is_meant: bool) -> Fired | None:
        return Fired() if fired and is_meant else fired

    automata = [feasible(machine)]
    with suppress(LimitError), limits(max_nodes=_MOST_NODES):
        automata += [product(automata[0], meant, unmeant)] if meant else []
    for graph in map(Graph, reversed(automata)):
        if (leaf := graph.nearest(graph.leaves_where({index}.intersection))) is not None:
            return graph.trace_to(leaf)
    return None

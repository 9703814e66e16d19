"""What a task needs that training never saw."""

import heapq
from collections.abc import Iterator, Sequence

from rewardspec.analysis.traces import spell_label
from rewardspec.automata.graph import Graph
from rewardspec.errors import did_you_mean
from rewardspec.lazy import LazyMachine
from rewardspec.machine import RewardMachine, essentials, feasible
from rewardspec.product.guess import labelled
from rewardspec.success import prizes


def unseen_needs(
    machine: RewardMachine, propositions: Sequence[str], labels: Sequence[frozenset[str]]
) -> Iterator[str]:
    """Warnings, for an agent that was trained over these propositions and met these labels."""
    never = [name for name in machine.propositions if not any(name in own for own in labels)]
    for name in never:
        remedy = (
            "Check its label, or train for longer."
            if name in propositions
            else f"It was not among the propositions of rs.train.{did_you_mean(name, propositions)}"
        )
        yield f"The task uses {name!r}, which never became true in training. {remedy}"
    labels = [labelled(label, guess) for label in labels for guess in {False, machine.guesses}]
    parts = machine.goals if isinstance(machine, LazyMachine) else [essentials(machine)]
    lacking = (each for part in parts for each in _missing_labels(part, labels))
    if not never and (missing := list(dict.fromkeys(lacking))):
        yield (
            f"The task needs a step with the label {' and one with '.join(missing)}, as far as its "
            "own propositions go, and training saw none. Check that there can be such a step, or "
            "train for longer."
        )


def _missing_labels(machine: RewardMachine, labels: Sequence[frozenset[str]]) -> list[str]:
    """The least that has to be added to the labels for every prize to be within reach."""
    wanted, waiting, met = set(prizes(machine)), [machine.initial], {machine.initial}
    while waiting and wanted:
        state = waiting.pop()
        for target, fired in {machine.advance(state, label) for label in labels}:
            wanted -= fired
            waiting += {target} - met
            met.add(target)
    if not wanted:
        return []
    automaton = feasible(machine)
    graph, done = Graph(automaton), set[int]()
    routes: list[tuple[int, int, list[str]]] = [(0, machine.initial, [])]
    while routes:
        cost, state, missing = heapq.heappop(routes)
        if state < 0:
            return list(dict.fromkeys(missing))
        if state not in done:
            done.add(state)
            seen = {machine.advance(state, label) for label in labels}
            for leaf, label in graph.steps_from(state)[0].items():
                target, paid = edge = automaton.edge(leaf)
                if paid is not None:
                    more = [] if edge in seen else [spell_label(label)]
                    step = cost + len(more) * (1 + len(label)), -1 if paid & wanted else target
                    heapq.heappush(routes, (*step, missing + more))
    return []

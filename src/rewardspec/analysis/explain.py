"""What a machine does on a trace, step by step."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from rewardspec.analysis.traces import (
    amounts,
    check_arguments,
    prizes,
    read_trace,
    spell_label,
    spell_payments,
)
from rewardspec.atoms import as_comparison
from rewardspec.automata.graph import FAR, NOWHERE, Graph, Truths
from rewardspec.errors import RewardWarning, SpecError, did_you_mean, printable
from rewardspec.machine import Fired, Label, RewardMachine, feasible, truths
from rewardspec.shaping import Shaping

_MOST_HINTS = 4


@dataclass(frozen=True)
class ExplainedStep:
    """One step of an `Explanation`.

    Attributes:
        label: As the trace gave it.
        state: The machine's state before the step.
        next_state: Its state after it.
        paid: The amount of each reward paid, by name. For a function value, the function's name.
        reward: The sum of those amounts that are numbers.
        shaping: The shaping term from the machine's potentials, if shaping was given.
        terminal: Whether nothing can be paid after this step.
        progress: The smallest few labels that would bring a payment nearer on the next step.
    """

    label: Label
    state: int
    next_state: int
    paid: dict[str, float | str]
    reward: float
    shaping: float | None
    terminal: bool
    progress: list[set[str]]


class Explanation(list[ExplainedStep]):
    """A list of steps that prints as a table.

    Attributes:
        progress: The labels that would make progress from the initial state.
    """

    def __init__(self, steps: Iterable[ExplainedStep], progress: list[set[str]]) -> None:
        super().__init__(steps)
        self.progress = progress

    def __str__(self) -> str:
        rows = [
            ["step", "label", "state", "paid", "shaping", "progress next"],
            ["", "", "0", "", "", _hints(self.progress)],
            *(_row(number, step) for number, step in enumerate(self, 1)),
        ]
        if all(step.shaping is None for step in self):
            rows = [row[:4] + row[5:] for row in rows]
        rows = [[printable(cell) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    __repr__ = __str__


def explain(
    machine: RewardMachine, trace: Iterable[Label] | str, shaping: Shaping | None = None
) -> Explanation:
    """Show what a reward machine does on a sequence of labels, step by step.

    A name that the machine lacks gives a warning, and so does a label that cannot occur.

    Args:
        machine: The task.
        trace: Labels as for `machine.run`, or text such as `"{key}{}{door, x=0.5}"`.
        shaping: Adds the shaping term. Its `extra` needs observations, and is left out.

    Returns:
        A list that prints as a table. Each step has its `label`, `state`, `next_state`, `paid` (by
        name), `reward`, `shaping`, `terminal` and `progress` (the labels that would help next).

    Example:
        >>> steps = rs.explain(rs.compile("F(key & F door)", pay="once"), "{key}{door}")
        >>> steps[0].progress, steps[1].reward
        ([{'door'}], 1.0)
    """
    check_arguments("rs.explain", machine, shaping)
    if isinstance(trace, Mapping) or not isinstance(trace, Iterable):
        raise SpecError(f"A trace is a list of labels, such as [{{'key'}}, set()]; not {trace!r}.")
    labels = read_trace(trace) if isinstance(trace, str) else list(trace)
    compared = {c.variable for c in map(as_comparison, machine.propositions) if c}
    graph = Graph(feasible(machine))
    progress = _progress_in(graph, prizes(machine))
    potential = shaping.machine_potentials(machine).tolist() if shaping else []

    state, steps, impossible = machine.initial, [], []
    for number, label in enumerate(labels, 1):
        try:
            next_state, paid = machine.fire(state, label)
        except SpecError as error:
            hint = (
                "\nIn text, give each compared variable on every step: {x=0.5}{x=1}."
                if compared
                else ""
            )
            raise SpecError(f"Step {number} of the trace: {error}{hint}") from None
        if graph.automaton.step(state, truths(machine, label))[1] is None:
            impossible.append(number)
        terminal = machine.is_terminal(next_state)
        term = shaping.term(potential[state], potential[next_state], terminal) if shaping else None
        reward = math.fsum(reward.constant for reward in paid)
        hints = progress(next_state)
        steps.append(
            ExplainedStep(label, state, next_state, amounts(paid), reward, term, terminal, hints)
        )
        state = next_state

    doubts = _unknown_names(labels, {*machine.propositions, *compared}) + [
        f"Step {number} of the trace, {spell_label(labels[number - 1])}, cannot occur: exclusive "
        "or the comparisons rule it out."
        for number in impossible[:1]
    ]
    for doubt in doubts:
        warnings.warn(doubt, RewardWarning, stacklevel=2)
    return Explanation(steps, progress(machine.initial))


def _progress_in(graph: Graph, wanted: Fired) -> Callable[[int], list[set[str]]]:
    """Progress wins a prize, or lowers the steps plus true propositions that the next one takes."""
    automaton, wins = graph.automaton, graph.leaves_where(wanted.intersection)
    effort = graph.distances(wins, effort=True)

    @cache
    def smallest(state: int) -> list[Truths]:
        root = automaton.roots.item(state)
        below: dict[int, list[Truths]] = {NOWHERE: []}
        pending = [root]
        while pending:
            node = pending.pop()
            low, high = graph.moves[node].tolist()
            if node in below:
                continue
            if graph.is_leaf[node]:
                nearer = effort[graph.target[node]] < effort[state]
                below[node] = [Truths()] if nearer or wins[node] else []
            elif low in below and high in below:
                name, without = automaton.variables[automaton.level[node]], below[low]
                needing = [t | {name} for t in below[high] if not any(map(t.issuperset, without))]
                below[node] = sorted(needing + without, key=len)[:_MOST_HINTS]
            else:
                pending += node, high, low
        return below[root]

    return lambda state: [] if effort[state] == FAR else list(map(set, smallest(state)))


def _unknown_names(labels: list[Label], known: set[str]) -> list[str]:
    unknown = sorted({str(name) for label in labels for name in label} - known)
    return [
        f"The trace has {name!r}, which the machine lacks, so it changes nothing."
        + did_you_mean(name, known)
        for name in unknown[:20]
    ]


def _row(number: int, step: ExplainedStep) -> list[str]:
    return [
        str(number),
        spell_label(step.label),
        str(step.next_state),
        spell_payments(step.paid),
        f"{round(step.shaping or 0, 12) + 0.0:+.4g}",
        "(terminal)" if step.terminal else _hints(step.progress),
    ]


def _hints(labels: list[set[str]]) -> str:
    return " or ".join(map(spell_label, labels)) or "(nothing left to gain)"

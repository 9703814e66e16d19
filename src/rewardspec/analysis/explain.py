"""What a machine does on a trace, step by step."""

import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from rewardspec.analysis.traces import (
    amounts,
    check_arguments,
    read_trace,
    spell_label,
    spell_payments,
)
from rewardspec.atoms import variables_in
from rewardspec.budget import within_memory
from rewardspec.errors import RewardWarning, SpecError, did_you_mean, printable
from rewardspec.formats.names import names_of
from rewardspec.formats.names.routes import Progress
from rewardspec.lazy import LazyMachine
from rewardspec.machine import Fired, Label, RewardMachine, end_rewards, inputs
from rewardspec.shaping import Shaping
from rewardspec.shaping.factors import SummedPotentials
from rewardspec.success import Success, prizes
from rewardspec.truths import truths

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
        description: What is left to do after the step: `machine.describe(next_state)`.
        outcome: `"success"` or `"failure"`, once the task is over. It is empty before that, and
            where the machine alone cannot tell.
    """

    label: Label
    state: int
    next_state: int
    paid: dict[str, float | str]
    reward: float
    shaping: float | None
    terminal: bool
    progress: list[set[str]]
    description: str = ""
    outcome: str = ""


class Explanation(list[ExplainedStep]):
    """A list of steps that prints as a table.

    Attributes:
        progress: The labels that would make progress from the initial state.
        description: What is left to do there.
    """

    def __init__(
        self, steps: Iterable[ExplainedStep], progress: list[set[str]], description: str = ""
    ) -> None:
        super().__init__(steps)
        self.progress, self.description = progress, description

    def __str__(self) -> str:
        rows = [
            ["step", "label", "state", "paid", "shaping", "progress next", "left to do"],
            [
                "",
                "",
                str(self[0].state) if self else "0",
                "",
                "",
                _hints(self.progress),
                self.description,
            ],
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
    As in `machine.run`, the trace is a whole episode: its last step pays the end rewards.

    Args:
        machine: The task.
        trace: Labels as for `machine.run`, or text such as `"{key}{}{door, x=0.5}"`.
        shaping: Adds the shaping term. Its `extra` needs observations, and is left out.

    Returns:
        A list that prints as a table. Each step has its `label`, `state`, `next_state`, `paid` (by
        name), `reward`, `shaping`, `terminal`, `progress` (the labels that would help next),
        `description` (what is left to do) and `outcome` (`"success"` or `"failure"`, at the end).

    Example:
        >>> steps = rs.explain(rs.compile("F(key & F door)", pay="once"), "{key}{door}")
        >>> steps[0].progress, steps[1].reward
        ([{'door'}], 1.0)
    """
    check_arguments("rs.explain", machine, shaping)
    if isinstance(trace, Mapping) or not isinstance(trace, Iterable):
        raise SpecError(f"A trace is a list of labels, such as [{{'key'}}, set()]; not {trace!r}.")
    labels = read_trace(trace) if isinstance(trace, str) else list(trace)
    compared = variables_in(machine.propositions)
    with within_memory("rs.explain"):
        guide, judge = _Guide(machine), _Judge(machine)
        potential: Any = shaping.machine_potentials(machine) if shaping else None
        potential = SummedPotentials(potential) if isinstance(potential, list) else potential

    state, steps, impossible = machine.initial, [], []
    for number, label in enumerate(labels, 1):
        is_last = number == len(labels) and bool(end_rewards(machine))
        try:
            next_state, paid = machine.fire(state, label, last=is_last)
        except SpecError as error:
            hint = (
                "\nIn text, give each compared variable on every step: {x=0.5}{x=1}."
                if compared
                else ""
            )
            raise SpecError(f"Step {number} of the trace: {error}{hint}") from None
        true = truths(machine, label, with_guess=True)
        if guide.rules_out(state, true):
            impossible.append(number)
        terminal = machine.is_terminal(next_state)
        ends = terminal or is_last
        term = (
            shaping.term(potential.item(state), potential.item(next_state), ends)
            if shaping
            else None
        )
        steps.append(
            ExplainedStep(
                *(label, state, next_state, amounts(paid)),
                reward=math.fsum(reward.constant for reward in paid),
                shaping=term,
                terminal=terminal,
                progress=guide.hints(next_state),
                description=machine.describe(next_state),
                outcome=judge.after(state, machine.advance(state, true)[1], ends),
            )
        )
        state = next_state

    doubts = _unknown_names(labels, {*inputs(machine), *compared}) + [
        f"Step {number} of the trace, {spell_label(labels[number - 1])}, cannot occur: exclusive "
        "or the comparisons rule it out."
        for number in impossible[:1]
    ]
    for doubt in doubts:
        warnings.warn(doubt, RewardWarning, stacklevel=2)
    return Explanation(steps, guide.hints(machine.initial), machine.describe(machine.initial))


class _Guide:
    """Which labels can occur, and which would help. Of a lazy machine it asks each factor."""

    def __init__(self, machine: RewardMachine) -> None:
        self._lazy = machine if isinstance(machine, LazyMachine) else None
        parts = self._lazy.goals if self._lazy else [machine]
        self._graphs = [names_of(part).prospects.graph for part in parts]
        self._progress = [
            Progress(graph, names_of(part).prospects.firing(prizes(part)))
            for graph, part in zip(self._graphs, parts, strict=True)
        ]

    def rules_out(self, state: Any, true: frozenset[str]) -> bool:
        each = zip(self._graphs, state if self._lazy else [state], strict=True)
        return any(graph.automaton.step(q, true)[1] is None for graph, q in each)

    def hints(self, state: Any) -> list[set[str]]:
        states = list(enumerate(state if self._lazy else [state]))
        if self._lazy:
            states = [(n, q) for n, q in states if not self._lazy.stepper.met[n][q]]
        labels = (label for n, q in states for label in self._progress[n].labels(q))
        return [set(label) for label in dict.fromkeys(islice(labels, _MOST_HINTS))]


class _Judge:
    """Follows a trace, and gives the verdict of `info["is_success"]` when the task is over."""

    def __init__(self, machine: RewardMachine) -> None:
        self._rewards, self._at_end = machine.rewards, end_rewards(machine)
        self._success, self._collected = Success(machine), Fired()
        self._terminal: Any = machine.terminal
        self._has_function = False
        self._outcome: str | None = None

    def after(self, state: int, due: Fired, ends: bool) -> str:
        if self._outcome is None:
            paid = due if ends else due - self._at_end
            amounts = {self._rewards[index].name: self._rewards[index].constant for index in paid}
            self._collected = self._success.collect(self._collected, state, paid, amounts)
            self._has_function |= any(callable(self._rewards[index].payment) for index in paid)
            self._outcome = self._verdict(amounts) if ends else None
        return self._outcome or ""

    def _verdict(self, amounts: dict[str, float]) -> str:
        success = self._success
        if success.holds(self._collected, self._terminal, amounts):
            return "success"
        # A function's amount is unknown here, and costs alone may have no success to miss.
        is_unknown = (self._has_function and not success.goals) or not success.is_possible
        return "" if is_unknown else "failure"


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
        _left_to_do(step),
    ]


def _left_to_do(step: ExplainedStep) -> str:
    if step.outcome == "failure" and not step.terminal:
        return f"failure, ending before: {step.description}"
    return step.outcome or step.description


def _hints(labels: list[set[str]]) -> str:
    return " or ".join(map(spell_label, labels)) or "(nothing left to gain)"

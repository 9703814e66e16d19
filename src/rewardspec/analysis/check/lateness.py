"""Where a lazy machine may go on after the whole one would have stopped."""

import operator
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from itertools import islice

import numpy as np

from rewardspec.analysis.check.report import FACTORS_ONLY, Finding, called, finding, listed, quoted
from rewardspec.arrays import Mask
from rewardspec.automata import Automaton, map_outputs, product
from rewardspec.automata.graph import FAR, Graph, Truths, shortest_difference
from rewardspec.budget import limits
from rewardspec.errors import LimitError
from rewardspec.lazy import LazyMachine
from rewardspec.lazy.stepping import SILENT
from rewardspec.machine import Fired, RewardMachine, assemble
from rewardspec.rewards import Reward

_MOST_TOLD, _MOST_PAIRS, _MOST_ROUNDS, _MOST_NODES = 3, 100, 100, 100_000
_CLOCK = RewardMachine(replace(SILENT, outputs=(Fired([0]),)), (Reward("each step"),))


class _Kind(Enum):
    """Of a conjunct."""

    SURE = auto()  # No labels make it fail, and some make it hold for good, as in `F a`.
    FRAIL = auto()  # It can fail or be undone, but some labels keep it satisfied, as in `G !a`.
    PASSING = auto()  # No labels do, so the episode has to end at the right time.


def late_failures(machine: LazyMachine, env_pays: bool) -> Iterator[Finding]:
    """Those that change what is paid; and last, the note that says what was examined."""
    places = {
        index: place
        for index, owners in enumerate(machine.stepper.owners)
        if len(owners) > 1 and (place := _conflict(machine, owners))
    }
    if env_pays or len(machine.rewards) > 1:
        yield from _late_losses(machine, places)
    late = [f" In {called(machine, [index])}, {place}." for index, place in places.items()]
    count = len(machine.parts)
    message = (
        f"This machine is lazy, so its {count} factor{'s were' if count != 1 else ' was'} examined "
        "one at a time, and no more. Mistakes that take several, such as a contradiction or a "
        "failure that pays better than success, were not looked for. "
    )
    if late:
        message += "A failure is noticed only when one factor fails, which may be late, or never."
        message += "".join(late[:_MOST_TOLD])
        message += f" Likewise in {len(late) - _MOST_TOLD} more." * (len(late) > _MOST_TOLD)
    else:
        message += "No conjunction can fail before one of its parts does."
    remedy = "To check the whole, compile a smaller version of the task without lazy=True."
    yield finding(machine, FACTORS_ONLY, range(len(machine.rewards)), message, remedy)


def part_called(machine: LazyMachine, number: int) -> str:
    text, names = machine.parts[number].text, machine.factors[number].propositions
    over = listed(list(map(repr, names))) or "time"
    return f"the part {quoted(text)}" if text else f"the part over {over}"


def _late_losses(machine: LazyMachine, places: dict[int, str]) -> Iterator[Finding]:
    for index in (index for index, reward in enumerate(machine.rewards) if reward.required):
        place, trace = (places[index], None) if index in places else _cut_off(machine, index)
        if place:
            message = (
                f"The required reward {called(machine, [index])} may be out of reach before any "
                f"one factor shows it: {place}. Until one does, the rest is still paid."
            )
            remedy = "Add a part that forbids the step which loses it, or leave out lazy=True."
            yield finding(machine, "late-failure", [index], message, remedy, trace)


def _cut_off(machine: LazyMachine, index: int) -> tuple[str, list[Truths] | None]:
    """Another factor that will stop the task before this reward can be earned, and an example."""
    stepper, own = machine.stepper, machine.stepper.owners[index]
    stoppers = [
        number
        for number, alone in enumerate(stepper.machines)
        if number not in own and any(reward.ends or reward.required for reward in alone.rewards)
        # A conjunct ends nothing by holding.
        if stepper.conjunction_of[number] < 0 or alone.rewards[0].required
    ]
    for mine, other in islice(((a, b) for b in stoppers for a in own), _MOST_PAIRS):
        pair = [_stopping(machine, number) for number in (mine, other)]
        with suppress(LimitError), limits(max_nodes=_MOST_NODES):
            apart = product(_goes_on(pair[0]), _goes_on(pair[1]), operator.and_)
            if trace := shortest_difference(_goes_on(pair[0] + pair[1]), apart):
                rival = called(machine, machine.parts[other].rewards)
                return f"{rival} may stop the task before it can be earned", trace
    return "", None


def _stopping(machine: LazyMachine, number: int) -> RewardMachine:
    return assemble(machine.parts[number].automaton, machine.factors[number].rewards)


def _goes_on(machine: RewardMachine) -> Automaton[bool]:
    """Whether nothing has stopped it yet."""
    return map_outputs((machine + _CLOCK).automaton, lambda fired: len(machine.rewards) in fired)


def _conflict(machine: LazyMachine, owners: list[int]) -> str:
    """Why conjuncts that can each still be met may not be able to hold together; or else ""."""
    kinds = {number: _kind(machine.stepper.machines[number]) for number in owners}
    readers = defaultdict(list)
    for number in owners:
        if kinds[number] is _Kind.PASSING:
            part = part_called(machine, number)
            return f"{part} holds only if the episode ends at the right time"
        for name in machine.parts[number].automaton.variables:
            readers[name].append(number)
    for name, numbers in readers.items():
        if len(numbers) > 1 and (frail := [n for n in numbers if kinds[n] is _Kind.FRAIL]):
            other = next(number for number in numbers if number != frail[0])
            parts = (part_called(machine, number) for number in sorted([frail[0], other]))
            return f"{' and '.join(parts)} both speak of {name!r}"
    return ""


def _kind(conjunct: RewardMachine) -> _Kind:
    graph, states = Graph(conjunct.core), np.arange(conjunct.num_states)
    is_live, holds = (graph.depth != FAR) & (states != conjunct.terminal), graph.leaves_where(bool)

    def all_reach(targets: Mask) -> bool:
        return bool((graph.distances(holds & graph.leaves_into(targets)) != FAR)[is_live].all())

    holds_for_good = graph.distances(graph.leaves_where(operator.not_)) == FAR
    if graph.depth[conjunct.terminal] == FAR and all_reach(holds_for_good):
        return _Kind.SURE
    # Each round keeps the states from which it can hold for one step more.
    lasting, before = np.ones(len(states), bool), np.zeros(len(states), bool)
    for _ in range(_MOST_ROUNDS):
        if (lasting == before).all():
            return _Kind.FRAIL if all_reach(lasting) else _Kind.PASSING
        before, lasting = lasting, graph.distances(holds & graph.leaves_into(lasting)) == 1
    return _Kind.PASSING

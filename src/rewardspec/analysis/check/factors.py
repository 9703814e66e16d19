"""The checks of a lazy machine: each factor alone, and what follows from theirs for the whole."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from rewardspec import memoryless
from rewardspec.analysis.check.report import FACTORS_ONLY, Finding, called, finding, listed, quoted
from rewardspec.automata import minimise, stop_after
from rewardspec.automata.graph import FAR, Graph
from rewardspec.lazy import LazyMachine
from rewardspec.machine import Fired, RewardMachine, assemble
from rewardspec.success import prizes

Check = Callable[[RewardMachine], list[Finding]]

_MOST_COMPANIONS, _MOST_ALIKE = 2, 3
_MOST_IDLE_STEPS = 10_000
_OF_THE_WHOLE = ("paid-for-idling", "paid-forever", "reward-cycle")


def factor_findings(machine: LazyMachine, check: Check, env_reward: float) -> Iterator[Finding]:
    """`check` examines a whole machine. Many findings of one kind are told as one."""
    by_kind = defaultdict(list)
    for each in _mistakes(machine, check):
        by_kind[each.code, each.remedy].append(each)
    for first, *others in by_kind.values():
        if len(others) < _MOST_ALIKE:
            yield from (first, *others)
        else:
            names = dict.fromkeys(name for each in (first, *others) for name in each.rewards)
            message = f"{first.message} There are {len(others):,} more findings like this."
            yield replace(first, message=message, rewards=tuple(names))
    yield from _late_failures(machine, matters=len(machine.rewards) > 1 or bool(env_reward))


def _mistakes(machine: LazyMachine, check: Check) -> Iterator[Finding]:
    stepper, idling = machine.stepper, _earned_by_idling(machine)
    alone = [_alone(machine, number) for number in range(len(machine.parts))]
    companions = _companions(machine, alone)
    codes: list[set[str]] = []
    for number, factor in enumerate(alone):
        own, conjunction = {r.name for r in factor.rewards}, stepper.conjunction_of[number]
        beside = [] if memoryless.is_memoryless(factor.core) else companions
        found = [each for each in check(sum(beside, factor)) if own.intersection(each.rewards)]
        codes.append({each.code for each in found})
        for each in found:
            if conjunction < 0 and each.code != "paid-for-idling":
                yield each
            elif conjunction >= 0 and each.code not in _OF_THE_WHOLE:
                yield replace(each, message=f"In {_part(machine, number)}: {each.message}")

    for index, reward in enumerate(machine.rewards):
        parts = [codes[number] for number in stepper.owners[index]]
        # A rule that is judged at the end is sound beside a goal that takes some doing.
        is_beside_a_goal = reward.pay == "end" and not prizes(machine) <= idling.keys()
        if index in idling and reward.constant > 0 and not is_beside_a_goal:
            yield _paid_for_idling(machine, index, idling[index])
        elif len(parts) > 1 and index not in idling and _is_paid_forever(machine, index, parts):
            yield finding(
                *(machine, "paid-forever", [index]),
                f"Once the reward {called(machine, [index])} is earned, each of its parts stays "
                "satisfied, so it is paid again on every step.",
                'Set pay="once" to pay it the first time only.',
            )
    if not any("unsatisfiable" in each for each in codes):
        yield from _unused_propositions(machine)


def _alone(machine: LazyMachine, number: int) -> RewardMachine:
    """A minimal machine for a factor. A conjunct is paid as its whole conjunction is."""
    factor, core = machine.factors[number], machine.parts[number].automaton
    if (conjunction := machine.stepper.conjunction_of[number]) < 0:
        return replace(factor, core=core)
    whole = machine.rewards[conjunction]
    core = stop_after(core, bool, Fired()) if whole.pay == "once" else minimise(core)
    part = replace(factor.rewards[0], pay=whole.pay, ends=whole.ends)
    return assemble(core, [part], factor.exclusive)


def _companions(machine: LazyMachine, alone: list[RewardMachine]) -> list[RewardMachine]:
    """A few rewards that need no memory, running costs first. They keep a lost episode going."""
    pairs = zip(alone, machine.stepper.conjunction_of, strict=True)
    found = [each for each, joined in pairs if joined < 0 and memoryless.is_memoryless(each.core)]
    found.sort(key=lambda each: not each.advance(0, frozenset())[1])
    return found[:_MOST_COMPANIONS]


def _earned_by_idling(machine: LazyMachine) -> dict[int, int]:
    """For each reward that is paid while nothing happens, the number of the step that does it."""
    first, visited, state = dict[int, int](), set[int](), machine.initial
    while state not in visited and len(visited) < _MOST_IDLE_STEPS:
        visited.add(state)
        state, due = machine.advance(state, frozenset())
        first |= dict.fromkeys(due - first.keys(), len(visited))
    return first


def _paid_for_idling(machine: LazyMachine, index: int, steps: int) -> Finding:
    return finding(
        *(machine, "paid-for-idling", [index]),
        f"The reward {called(machine, [index])} is paid although nothing has happened.",
        "Make it need an event, as in `F goal & G !hole`, or pay a penalty for the violation "
        "instead. `G !hole` and `a -> F b` hold until something happens.",
        [frozenset()] * steps,
    )


def _is_paid_forever(machine: LazyMachine, index: int, parts: list[set[str]]) -> bool:
    is_kept_up = all(codes & {"paid-forever", "paid-for-idling"} for codes in parts)
    return (
        is_kept_up
        and machine.rewards[index].pay == "every"
        and "paid-forever" in set().union(*parts)
    )


def _unused_propositions(machine: LazyMachine) -> Iterator[Finding]:
    tested = {name for part in machine.parts for name in part.automaton.variables}
    for name in sorted(set(machine.propositions) - tested):
        yield finding(
            *(machine, "unused-proposition"),
            [index for index, reward in enumerate(machine.rewards) if name in reward.text],
            f"The proposition {name!r} never matters: the same is paid whether it is true or "
            "false.",
            "Check the brackets and operators around it, or take it out.",
        )


def _late_failures(machine: LazyMachine, matters: bool) -> Iterator[Finding]:
    """Where the episode goes on after the whole machine would have stopped; and what was done."""
    places = {
        index: place
        for index, owners in enumerate(machine.stepper.owners)
        if len(owners) > 1 and (place := _conflict(machine, owners))
    }
    for index, place in places.items():
        if matters and machine.rewards[index].required:
            yield finding(
                *(machine, "late-failure", [index]),
                f"The required reward {called(machine, [index])} may be out of reach before any "
                f"one of its parts has failed: {place}. Until one does, the rest is still paid.",
                "If those parts can rule each other out, add a part that forbids the step which "
                "does it, or leave out lazy=True.",
            )
    late = [f" In {called(machine, [index])}, {place}." for index, place in places.items()]
    count = len(machine.parts)
    yield finding(
        *(machine, FACTORS_ONLY, range(len(machine.rewards))),
        f"This machine is lazy, so its {count} factor{'s were' if count != 1 else ' was'} examined "
        "one at a time, and no more. A contradiction or a loop that takes several factors has not "
        "been looked for. "
        + (
            "A failure is noticed only when one factor fails, which may be late, or never."
            + "".join(late[:3])
            + f" So it is in {len(late) - 3} more rewards." * (len(late) > 3)
            if late
            else "No conjunction can fail before one of its parts does."
        ),
        "To check the whole, compile a smaller version of the task without lazy=True.",
    )


def _conflict(machine: LazyMachine, owners: list[int]) -> str:
    """Why conjuncts that can each still be met may not be able to hold together; or else ""."""
    kinds = {number: _kind(machine.stepper.machines[number]) for number in owners}
    readers = defaultdict(list)
    for number in owners:
        if kinds[number] == "passing":
            return f"{_part(machine, number)} holds only if the episode ends at the right time"
        for name in machine.parts[number].automaton.variables:
            readers[name].append(number)
    for name, numbers in readers.items():
        if len(numbers) > 1 and (frail := [n for n in numbers if kinds[n] == "frail"]):
            other = next(number for number in numbers if number != frail[0])
            parts = (_part(machine, number) for number in sorted([frail[0], other]))
            return f"{' and '.join(parts)} both speak of {name!r}"
    return ""


def _kind(conjunct: RewardMachine) -> str:
    """Whether no labels can spoil it for good, or some can; or it cannot be kept up at all."""
    graph, core = Graph(conjunct.core), conjunct.core
    is_live = (graph.depth != FAR) & (np.arange(core.num_states) != conjunct.terminal)
    holds = graph.leaves_where(bool)
    is_safe = graph.distances(graph.leaves_where(lambda fired: not fired)) == FAR
    if (
        graph.depth[conjunct.terminal] == FAR
        and (graph.distances(holds & graph.leaves_into(is_safe)) != FAR)[is_live].all()
    ):
        return "sure"
    can_hold = np.ones(core.num_states, bool)
    while (
        still := graph.distances(holds & graph.leaves_into(can_hold)) == 1
    ).sum() < can_hold.sum():
        can_hold = still
    can_settle = graph.distances(holds & graph.leaves_into(can_hold)) != FAR
    return "frail" if can_settle[is_live].all() else "passing"


def _part(machine: LazyMachine, number: int) -> str:
    text, names = machine.parts[number].text, machine.factors[number].propositions
    return (
        f"the part {quoted(text)}"
        if text
        else f"the part over {listed(list(map(repr, names))) or 'time'}"
    )

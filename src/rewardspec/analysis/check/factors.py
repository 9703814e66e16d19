"""The checks of a lazy machine: each factor alone, and what follows from theirs for the whole."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from rewardspec import memoryless
from rewardspec.analysis.check.lateness import late_failures, part_called
from rewardspec.analysis.check.report import (
    CHECK_THE_BRACKETS,
    NEED_AN_EVENT,
    PAY_ONCE,
    Finding,
    called,
    finding,
)
from rewardspec.automata import stop_after
from rewardspec.lazy import LazyMachine
from rewardspec.machine import Fired, RewardMachine, assemble
from rewardspec.rewards import Pay
from rewardspec.success import goals, prizes
from rewardspec.truths import truths

Check = Callable[[RewardMachine], list[Finding]]

_MOST_COMPANIONS, _MOST_ALIKE = 2, 3
_MOST_IDLE_STEPS, _LAPS = 10_000, 3
_OF_A_FORMULA = ("unsatisfiable", "finite-trace", "unused-proposition")
_OF_A_GOAL = ("failure-goes-on", "early-failure", "flat-potentials")


def factor_findings(machine: LazyMachine, check: Check, env_reward: float) -> Iterator[Finding]:
    """`check` examines a whole machine. Many findings of one kind are told as one."""
    by_kind = defaultdict(list)
    for each in _Factors(machine, check, bool(env_reward)).mistakes():
        by_kind[each.code, each.remedy].append(each)
    for first, *others in by_kind.values():
        if len(others) < _MOST_ALIKE:
            yield from (first, *others)
        else:
            names = dict.fromkeys(name for each in (first, *others) for name in each.rewards)
            message = f"{first.message} There are {len(others):,} more findings like this."
            yield replace(first, message=message, rewards=tuple(names))
    yield from late_failures(machine, env_pays=bool(env_reward))


class _Factors:
    """A factor is examined beside a few rewards that need no memory, running costs first.

    What that shows of episodes counts only if the lazy machine does the same on the example.
    """

    def __init__(self, machine: LazyMachine, check: Check, env_pays: bool) -> None:
        self._machine, self._check, self._env_pays = machine, check, env_pays
        pairs = zip(machine.factors, machine.parts, strict=True)
        self._alone = [replace(factor, core=part.automaton) for factor, part in pairs]
        companions = [
            factor
            for factor, conjunction in zip(self._alone, machine.stepper.conjunction_of, strict=True)
            if conjunction < 0 and memoryless.is_memoryless(factor.core)
        ]
        companions.sort(key=lambda each: not each.advance(0, frozenset())[1])
        self._companions = companions[:_MOST_COMPANIONS]

    def mistakes(self) -> Iterator[Finding]:
        machine, codes = self._machine, list[set[str]]()
        for number, factor in enumerate(self._alone):
            if (conjunction := machine.stepper.conjunction_of[number]) < 0:
                found = self._in_episodes(factor)
                yield from (each for each in found if each.code != "paid-for-idling")
            else:
                # A conjunct is not paid as soon as it holds, but has to hold with the others.
                is_at_end = machine.rewards[conjunction].pay == "end"
                found = self._check(_paid(factor, "end") if is_at_end else factor)
                own = [each for each in found if each.code in _OF_A_FORMULA]
                own += self._as_a_goal(factor, conjunction)
                part = part_called(machine, number)
                yield from (replace(each, message=f"In {part}: {each.message}") for each in own)
            codes.append({each.code for each in found})
        yield from self._paid_for_nothing(codes)
        if not any("unsatisfiable" in each for each in codes):
            yield from self._unused_propositions()

    def _as_a_goal(self, conjunct: RewardMachine, conjunction: int) -> list[Finding]:
        whole = self._machine.rewards[conjunction]
        goal = _paid(conjunct, whole.pay, ends=whole.ends)
        return [each for each in self._in_episodes(goal) if each.code in _OF_A_GOAL]

    def _in_episodes(self, factor: RewardMachine) -> list[Finding]:
        own = {reward.name for reward in factor.rewards}
        beside = [each for each in self._companions if own.isdisjoint(r.name for r in each.rewards)]
        examined = sum(beside, factor)
        found = (each for each in self._check(examined) if own.intersection(each.rewards))
        return [each for each in found if self._is_confirmed(each, examined)]

    def _is_confirmed(self, found: Finding, examined: RewardMachine) -> bool:
        machine = self._machine
        if found.code == "early-failure":
            return len(examined.rewards) == len(machine.rewards)
        if found.code != "failure-goes-on" and not found.loop:
            return True
        trace = [truths(examined, label) for label in found.trace or ()]
        state, paid = machine.initial, list[Fired]()
        for true in trace + trace[len(trace) - found.loop :] * _LAPS:
            state, due = machine.advance(state, true)
            paid.append(due)
        if found.loop:
            lap = [machine.rewards[index] for due in paid[-found.loop :] for index in due]
            gains = sum(reward.constant for reward in lap if reward.pay != "end") > 0
            is_paid = any(reward.name in found.rewards for reward in lap)
            return is_paid and (gains or found.code != "reward-cycle")
        is_open = machine.stepper.payable(state.array)
        if any(is_open[index] for index in goals(machine) | prizes(machine)):
            return False
        stops = any(r.required for r in machine.rewards) or any(
            machine.rewards[index].ends for due in paid for index in due
        )
        return state != machine.terminal or (self._env_pays and not stops)

    def _paid_for_nothing(self, codes: list[set[str]]) -> Iterator[Finding]:
        machine, idling = self._machine, _earned_by_idling(self._machine)
        takes_doing = not prizes(machine) <= idling.keys()
        for index, reward in enumerate(machine.rewards):
            parts = [codes[number] for number in machine.stepper.owners[index]]
            # A rule that is judged at the end is sound beside a goal that takes some doing.
            if (
                index in idling
                and reward.constant > 0
                and not (reward.pay == "end" and takes_doing)
            ):
                message = (
                    f"The reward {called(machine, [index])} is paid although nothing has happened."
                )
                trace = [frozenset[str]()] * idling[index]
                yield finding(machine, "paid-for-idling", [index], message, NEED_AN_EVENT, trace)
            elif len(parts) > 1 and index not in idling and reward.pay == "every":
                is_kept_up = all(own & {"paid-forever", "paid-for-idling"} for own in parts)
                if is_kept_up and any("paid-forever" in own for own in parts):
                    message = (
                        f"Once the reward {called(machine, [index])} is earned, each of its parts "
                        "stays satisfied, so it is paid again on every step."
                    )
                    yield finding(machine, "paid-forever", [index], message, PAY_ONCE)

    def _unused_propositions(self) -> Iterator[Finding]:
        machine = self._machine
        tested = {name for part in machine.parts for name in part.automaton.variables}
        for name in sorted(set(machine.propositions) - tested):
            yield finding(
                machine,
                "unused-proposition",
                [index for index, reward in enumerate(machine.rewards) if name in reward.text],
                f"The proposition {name!r} never matters: the same is paid whether it is true or "
                "false.",
                CHECK_THE_BRACKETS,
            )


def _paid(conjunct: RewardMachine, pay: Pay, ends: bool = False) -> RewardMachine:
    core = stop_after(conjunct.core, bool, Fired()) if pay == "once" else conjunct.core
    reward = replace(conjunct.rewards[0], pay=pay, ends=ends)
    return assemble(core, [reward], conjunct.exclusive)


def _earned_by_idling(machine: LazyMachine) -> dict[int, int]:
    """For each reward that is paid while nothing happens, the number of the step that does it."""
    first, visited, state = dict[int, int](), set[int](), machine.initial
    while state not in visited and len(visited) < _MOST_IDLE_STEPS:
        visited.add(state)
        state, due = machine.advance(state, frozenset())
        first |= dict.fromkeys(due - first.keys(), len(visited))
    return first

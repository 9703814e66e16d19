"""Whether an episode succeeded, failed or is unfinished; and if it did not succeed, why."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, Literal

import numpy as np

from rewardspec.analysis.traces import spell_label
from rewardspec.arrays import Floats
from rewardspec.automata import Automaton
from rewardspec.automata.graph import FAR, Graph
from rewardspec.automata.outputs import can_output
from rewardspec.errors import Error
from rewardspec.evaluation.rollouts import Rollout
from rewardspec.languages.syntax.lexicons import LTL
from rewardspec.languages.syntax.parsing import is_rule, parse, span, ungrouped
from rewardspec.languages.syntax.source import Source
from rewardspec.lazy import LazyMachine
from rewardspec.machine import Fired, Machine, RewardMachine, essentials, feasible, payable
from rewardspec.rewards import Reward
from rewardspec.spec import verdicts
from rewardspec.success import Success, prizes

Outcome = Literal["success", "failure", "unfinished"]

_MOST_BLAMED = 20


def judge_of(machine: Machine) -> "Judge":
    return (_LazyJudge if isinstance(machine, LazyMachine) else Judge)(machine)


class Judge:
    """Judges the episodes of one task."""

    _most_remembered: int | None = None

    def __init__(self, machine: Machine) -> None:
        self._machine: Any = machine
        self.success, self._is_whole = Success(machine), isinstance(machine, RewardMachine)
        by_state = lru_cache(self._most_remembered)
        self._out_of_reach = by_state(self._rewards_out_of_reach)
        self._left_to_do, self._ways = by_state(self._count_left), cache(self._ways_to)
        self._parts = cache(self._parts_of)
        self._describe = by_state(getattr(machine, "describe", "state {}".format))

    def needed_of(self, names: set[str]) -> list[str]:
        """If no prize can be won without these propositions, the ones to blame."""
        if not (names and self._is_whole) or self._can_succeed_without(names):
            return []
        singly = [
            name for name in sorted(names)[:_MOST_BLAMED] if not self._can_succeed_without({name})
        ]
        return singly or sorted(names)

    def outcome(self, rollout: Rollout) -> Outcome:
        """An episode is unfinished if time ran out while it could still have succeeded."""
        if rollout.succeeds(self._machine, self.success):
            return "success"
        is_lost = rollout.is_terminated or rollout.steps[-1].terminated or self._loss(rollout)
        return "failure" if is_lost else "unfinished"

    def progress(self, rollout: Rollout) -> float:
        """How much of the way to success an episode covered, at its best.

        The way is counted in the propositions that have to be made true.
        """
        success, collected, left = self.success, Fired(), self._left_to_do
        least = whole = left(self._machine.initial, collected)
        for step in rollout.steps:
            if step.paid:
                collected = success.collect(
                    collected, self._machine.initial, step.paid, step.amounts
                )
            least = min(least, left(step.state, collected))
        return 1 - least / whole if 0 < whole < math.inf else 0.0

    def explain(self, rollout: Rollout) -> tuple[str, int, str]:
        """For an episode that did not succeed: what stopped it, in which state, and its name."""
        states = [self._machine.initial, *(step.state for step in rollout.steps)]
        if loss := self._loss(rollout):
            time, lost = loss
            return self._cause(rollout, time, lost), states[time], self._describe(states[time])
        reason = f"out of time at step {len(rollout.steps):,}"
        if rollout.is_terminated:
            reason = f"the environment ended it{_on(rollout.labels[-1])}"
        return reason, states[-1], self._describe(states[-1])

    def _count_left(self, state: int, collected: Fired) -> float:
        success = self.success
        aims = [Fired([goal]) for goal in (success.goals | success.laps) - collected]
        if success.needs_payment or (success.choices and success.choices.isdisjoint(collected)):
            aims.append(success.choices or prizes(self._machine))
        return sum(self._ways(aim).item(state) for aim in aims)

    def _ways_to(self, rewards: Fired) -> Any:
        return _efforts(essentials(self._machine), rewards)

    def _can_succeed_without(self, names: set[str]) -> bool:
        success, earned = self.success, self._earned_without(names)
        one_of = prizes(self._machine) if success.needs_payment else success.choices
        needed = success.goals | success.standing | success.laps
        return needed <= earned and (not one_of or not one_of.isdisjoint(earned))

    def _earned_without(self, names: set[str]) -> Fired:
        return _paid_without(essentials(self._machine), names)

    def _parts_of(self, index: int) -> "list[_Part]":
        return list(_parts_of(self._machine.rewards[index], self._machine))

    def _broken(self, index: int, trace: list[frozenset[str]]) -> "list[_Part]":
        broken = [part for part in self._parts(index) if part.is_broken_by(trace)]
        # The whole formula comes last, for when no part is broken on its own.
        return broken[:-1] or broken

    def _loss(self, rollout: Rollout) -> tuple[int, Fired] | None:
        """The index of the step that put success out of reach, and the rewards that it lost."""
        machine, success, collected, state = self._machine, self.success, Fired(), None
        hopes = prizes(machine) if success.needs_payment else success.choices
        for time, step in enumerate(rollout.steps):
            if step.paid:
                collected = success.collect(collected, machine.initial, step.paid, step.amounts)
                hopes = hopes if success.choices.isdisjoint(collected) else Fired()
            if step.state != state:
                state, gone = step.state, self._out_of_reach(step.state)
                lost = ((success.goals - collected) | success.standing | success.laps) & gone
                if lost or (hopes and hopes <= gone) or state == machine.terminal:
                    return time, lost or hopes & self._within_reach_before(rollout, time)
        return None

    def _within_reach_before(self, rollout: Rollout, time: int) -> Fired:
        before = rollout.steps[time - 1].state if time else self._machine.initial
        return Fired(range(len(self._machine.rewards))) - self._out_of_reach(before)

    def _rewards_out_of_reach(self, q: int) -> Fired:
        machine = self._machine
        if not self._is_whole:
            return Fired(range(len(machine.rewards) * (q == machine.terminal)))
        return Fired(i for i, can in enumerate(payable(machine)[q].tolist()) if not can)

    def _cause(self, rollout: Rollout, time: int, lost: Fired) -> str:
        rewards, true = self._machine.rewards, rollout.labels[time]
        paid = [rewards[index] for index in sorted(rollout.steps[time].paid)]
        trace = rollout.labels[: time + 1]
        for index in sorted(lost, key=lambda index: (not rewards[index].required, index)):
            if broken := self._broken(index, trace):
                names = " and ".join(dict.fromkeys(f"`{part.text}`" for part in broken))
                return f"broke {names}{_on(true & {a for part in broken for a in part.atoms})}"
        for reward in (reward for reward in paid if reward.ends):
            return f"{reward.name!r} ended the task{_on(true)}"
        names = " and ".join(repr(rewards[index].name) for index in sorted(lost)[:3])
        return f"lost {names}{_on(true)}" if lost else f"the task ended{_on(true)}"


class _LazyJudge(Judge):
    """It goes by each factor alone, so an episode that is lost only jointly is unfinished."""

    _most_remembered = 256

    def _count_left(self, state: Any, collected: Fired) -> float:
        success, owners = self.success, self._machine.stepper.owners

        def left(index: int) -> float:
            return sum(self._ways((n, index)).item(state[n]) for n in owners[index])

        total = sum(map(left, success.goals - collected))
        if success.needs_payment or (success.choices and success.choices.isdisjoint(collected)):
            total += min(map(left, success.choices or prizes(self._machine)), default=math.inf)
        return total

    def _ways_to(self, aim: Any) -> Any:
        number, index = aim
        place = self._machine.parts[number].rewards.index(index)
        return _efforts(self._machine.factors[number], Fired([place]))

    def _earned_without(self, names: set[str]) -> Fired:
        machine = self._machine
        claims = [_paid_without(factor, names) for factor in machine.factors]
        return machine.stepper.claimed_by_all(claims)  # type: ignore[no-any-return]

    def _rewards_out_of_reach(self, q: Any) -> Fired:
        return Fired(np.flatnonzero(~self._machine.stepper.payable(np.asarray(q))).tolist())

    def _parts_of(self, index: int) -> "list[_Part]":
        machine, owners = self._machine, self._machine.stepper.owners[index]
        if len(owners) == 1:
            return list(_parts_of(machine.rewards[index], machine.factors[owners[0]]))
        parts, whole = (machine.parts[number] for number in owners), machine.rewards[index].text
        return [_Part(part.text or whole, part.automaton) for part in parts]

    def _broken(self, index: int, trace: list[frozenset[str]]) -> "list[_Part]":
        if len(self._machine.stepper.owners[index]) == 1:
            return super()._broken(index, trace)
        return [part for part in self._parts(index) if part.is_broken_by(trace)]


def _efforts(machine: RewardMachine, rewards: Fired) -> Floats:
    """For each state, the true propositions on a short way to one of these rewards."""
    graph = Graph(feasible(machine))
    wins = graph.leaves_where(rewards.intersection)
    steps = graph.distances(wins)
    return np.where(steps == FAR, np.inf, graph.distances(wins, effort=True) - steps)


def _paid_without(machine: RewardMachine, names: set[str]) -> Fired:
    """The rewards that can be earned while these propositions stay false."""
    automaton = machine.automaton
    levels = [level for level, name in enumerate(automaton.variables) if name in names]
    high = np.where(np.isin(automaton.level, levels), automaton.low, automaton.high)
    graph = Graph(replace(automaton, high=high))
    return Fired().union(*(automaton.outputs[at] for at in np.unique(graph.output[graph.reached])))


class _Part:
    """A formula, or one of its conjuncts."""

    def __init__(self, text: str, automaton: Automaton[Any]) -> None:
        self.text, self._automaton = Source(text).excerpt(0, len(text)), automaton
        self.atoms = automaton.tested
        (self._can_hold,) = can_output(automaton, [bool])

    def is_broken_by(self, trace: list[frozenset[str]]) -> bool:
        *_, (state, holds) = self._automaton.run(trace)
        return not holds and not self._can_hold[state]


def _parts_of(reward: Reward, machine: RewardMachine) -> Iterator[_Part]:
    """The conjuncts, where the formula is written as one of temporal logic; then all of it."""
    language = "ltl" if reward.laps else "ltlf"
    logic = (
        replace(reward, language=language, text=reward.understood) if reward.understood else reward
    )
    for each in (*(replace(logic, text=text) for text in _conjuncts(logic.text)), reward):
        if automaton := verdicts(each, machine):
            yield _Part(each.text, automaton)


def _conjuncts(text: str) -> list[str]:
    try:
        pending: list[Any] = [parse(Source(text), "logic/temporal", LTL)]
    except Error:
        return []
    found = []
    while pending:
        written = pending.pop()
        if is_rule(syntax := ungrouped(written, "group"), "conjunction"):
            pending += syntax.children[::-2]  # type: ignore[union-attr]
        else:
            found.append(text[slice(*span(syntax))])
    return found if len(found) > 1 else []


def _on(true: frozenset[str]) -> str:
    return f" on {spell_label(true)}" if true else ""

"""Whether the whole trace so far satisfies each formula of a machine, whatever has been paid."""

from typing import Any

import numpy as np

from rewardspec.lazy import LazyMachine
from rewardspec.lazy.stepping import Factor, Stepper
from rewardspec.machine import Fired, RewardMachine, paying
from rewardspec.rewards import Reward
from rewardspec.spec import verdicts

Position = tuple[int, ...]
"""The state of each formula's own automaton."""

_MOST_REMEMBERED = 2**16


def verdicts_of(machine: RewardMachine) -> "Verdicts | LazyVerdicts":
    return LazyVerdicts(machine) if isinstance(machine, LazyMachine) else Verdicts(machine)


class Verdicts:
    """Runs the formulas side by side. The caller holds the position, as for a machine."""

    def __init__(self, machine: RewardMachine) -> None:
        found = {
            reward.name: verdicts(reward, machine) for reward in machine.rewards if not reward.laps
        }
        self._automata = {name: automaton for name, automaton in found.items() if automaton}
        self.start: Position = (0,) * len(self._automata)
        self._remembered: dict[tuple[Position, frozenset[str]], tuple[Position, dict[str, bool]]]
        self._remembered = {}

    def step(self, position: Position, true: frozenset[str]) -> tuple[Position, dict[str, bool]]:
        """The next position, and each verdict by its reward's name. Copy that before sharing it."""
        if known := self._remembered.get((position, true)):
            return known
        pairs = zip(self._automata.items(), position, strict=True)
        moves = {name: automaton.step(state, true) for (name, automaton), state in pairs}
        after = tuple(state for state, _ in moves.values())
        satisfied = {name: bool(verdict) for name, (_, verdict) in moves.items()}
        if len(self._remembered) == _MOST_REMEMBERED:
            self._remembered.clear()
        return self._remembered.setdefault((position, true), (after, satisfied))


class LazyVerdicts:
    """The same for a lazy machine, with the formulas as the factors of one that pays every step."""

    def __init__(self, machine: LazyMachine) -> None:
        parts, self._names = list[Factor](), list[str]()
        for reward, owners in zip(machine.rewards, machine.stepper.owners, strict=True):
            automata = [machine.parts[number].automaton for number in owners]
            if len(owners) == 1:
                own = verdicts(reward, machine.stepper.machines[owners[0]])
                automata = [paying(own)] if own else []
            if automata:
                parts += [Factor(automaton, (len(self._names),)) for automaton in automata]
                self._names.append(reward.name)
        self._stepper = Stepper(parts, list(map(Reward, self._names))) if parts else None
        self.start: Position = self._stepper.initial if self._stepper else ()
        self._due, self._satisfied = Fired(), dict.fromkeys(self._names, False)

    def step(self, position: Any, true: frozenset[str]) -> tuple[Position, dict[str, bool]]:
        if self._stepper:
            if not self._stepper.owns(position):
                position = self._stepper.state(np.array(position))
            position, due = self._stepper.step(position, true)
            if due is not self._due:
                changes = {self._names[index]: index in due for index in due ^ self._due}
                self._due, self._satisfied = due, self._satisfied | changes
        return position, self._satisfied

"""Whether the whole trace so far satisfies each formula of a machine, whatever has been paid."""

from rewardspec.machine import RewardMachine
from rewardspec.spec import verdicts

Position = tuple[int, ...]
"""The state of each formula's own automaton."""

_MOST_REMEMBERED = 2**16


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

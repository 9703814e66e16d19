"""What is left to do in a machine's state, as an array that means the same for every machine."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rewardspec.automata import LEAF, Diagrams
from rewardspec.machine import RewardMachine
from rewardspec.product.merits import Merits

Description = NDArray[np.float32]

_STAGES = 3
_PROGRESS, _AVOID, _CHANGES, _ENDS, _PAYS = _FEATURES = range(5)
_LONGEST_ROUTE, _FADING = 100, 0.9
_DETOUR = 0.5
"""The weight of the stages after a change that is neither for the better nor for the worse."""
_MOST_REMEMBERED = 4096


def description_size(propositions: Sequence[str]) -> int:
    return (_STAGES + 1) * len(_FEATURES) * len(propositions)


class _Stage(NamedTuple):
    """One state's `[feature, proposition]`, and the states that follow it, with their weights."""

    features: Description
    onward: dict[int, float]


class Outlook:
    """Describes the states of one machine as they are asked for.

    A description is `[stage, feature, proposition]`, flattened. The first stage is the state
    itself, and each of the next two merges all the states that progress leads to. The last sums
    the stages of one whole route, which fade with their distance.

    A label is an integer here: a bit for each true proposition and, above those, their count. So
    labels join by addition, and the least is the smallest, with ties broken alike in any machine.
    """

    def __init__(self, machine: RewardMachine, propositions: Sequence[str]) -> None:
        self._machine, self._merits, self._names = machine, Merits(machine), propositions
        column = {name: place for place, name in enumerate(propositions)}
        self._columns = [column[name] for name in machine.automaton.variables]
        self._alone = [(1 << len(propositions)) + (1 << column) for column in self._columns]
        self._stages: dict[int, _Stage] = {}
        self._described: dict[int, Description] = {}

    def __call__(self, state: int) -> Description:
        """A new array each time, since learners keep observations and some change them."""
        if state not in self._described:
            if len(self._stages) >= _MOST_REMEMBERED:
                self._stages, self._described = {}, {}
            self._described[state] = np.stack([*self._near(state), self._route(state)]).ravel()
        return self._described[state].copy()

    def _near(self, state: int) -> list[Description]:
        """Where states merge, each feature is its largest value plus its most negative one."""
        stages, weights = [], {state: 1.0}
        for _ in range(_STAGES):
            features, following = [self._blank()], dict[int, float]()
            for each, weight in weights.items():
                stage = self._stage(each)
                features.append(weight * stage.features)
                for target, share in stage.onward.items():
                    following[target] = max(following.get(target, 0.0), weight * share)
            stages.append(np.max(features, axis=0) + np.min(features, axis=0))
            weights = following
        return stages

    def _route(self, state: int) -> Description:
        total, stage = self._blank(), self._stage(state)
        for distance in range(_LONGEST_ROUTE):
            if not stage.onward:
                break
            stage = self._stage(next(iter(stage.onward)))
            total += (1 - _FADING) * _FADING**distance * stage.features
        return total

    def _blank(self) -> Description:
        return np.zeros((len(_FEATURES), len(self._names)), np.float32)

    def _stage(self, state: int) -> _Stage:
        if state not in self._stages:
            is_over = state == self._machine.terminal
            self._stages[state] = _Stage(self._blank(), {}) if is_over else self._work_out(state)
        return self._stages[state]

    def _work_out(self, state: int) -> _Stage:
        automaton, merits, features = self._machine.automaton, self._merits, self._blank()
        idle = self._leaf(state, 0)
        features[_CHANGES:] = np.array(self._effects(state, idle))[:, None]
        helps, harms = self._witnesses(state, idle)
        detours = []
        for level in sorted(range(len(self._columns)), key=self._columns.__getitem__):
            column, labels = self._columns[level], []
            for feature, witnesses in (_PROGRESS, helps), (_AVOID, harms):
                if level in witnesses:
                    labels.append(witnesses[level])
                    features[feature, column] = 1 / (witnesses[level] >> len(self._names))
            leaf = self._leaf(state, min(labels, default=self._alone[level]))
            features[_CHANGES:, column] = self._effects(state, leaf)
            if not labels and features[_CHANGES, column]:
                detours.append(automaton.low.item(leaf))

        # A label that holds a smaller one takes several stages at once.
        names, smallest = (1 << len(self._names)) - 1, list[int]()
        for label in sorted(helps.values()):
            if all(other & ~label & names for other in smallest):
                smallest.append(label)
        onward = {automaton.low.item(self._leaf(state, label)): 1.0 for label in smallest}
        if not onward and merits.kinds[waiting := automaton.low.item(idle)] != merits.kinds[state]:
            onward[waiting] = 1.0
        for target in detours:
            onward.setdefault(target, _DETOUR)
        return _Stage(features, onward)

    def _effects(self, state: int, leaf: int) -> tuple[bool, bool, float]:
        """Whether a transition changes what is left to do, whether it ends the task, its pay."""
        automaton, kinds = self._machine.automaton, self._merits.kinds
        target, paid = automaton.low.item(leaf), self._merits.pays.item(automaton.high.item(leaf))
        changes, ends = kinds[target] != kinds[state], target == self._machine.terminal
        return changes, ends, paid / (1 + abs(paid))

    def _leaf(self, state: int, label: int) -> int:
        automaton = self._machine.automaton
        node = automaton.roots.item(state)
        while (level := automaton.level.item(node)) != LEAF:
            is_true = label >> self._columns[level] & 1
            node = (automaton.high if is_true else automaton.low).item(node)
        return int(node)

    def _witnesses(self, state: int, idle: int) -> tuple[dict[int, int], dict[int, int]]:
        """By level: the least label that needs the proposition to be better than the empty label,
        and the least that would be better without it."""
        diagrams = Diagrams()
        root = self._ranks(diagrams, state, idle)

        def turn(pair: tuple[int, ...]) -> str:
            (without,), (along,) = map(diagrams.value, pair)
            return "helps" if along > without and along > 0 else "harms" if along < without else ""

        def least(level: int, low: dict[str, int], high: dict[str, int]) -> dict[str, int]:
            joined = {key: label + self._alone[level] for key, label in high.items()}
            return joined | {key: min(label, joined.get(key, label)) for key, label in low.items()}

        found: dict[str, dict[int, int]] = {"helps": {}, "harms": {}, "": {}}
        pairs: dict[tuple[int, ...], int] = {}
        endings: dict[int, dict[str, int]] = {}
        beginnings = {root: 0}
        for node in range(root, -1, -1):  # Parents were made after their children.
            if node not in beginnings or (level := diagrams.level[node]) == LEAF:
                continue
            children = diagrams.low[node], diagrams.high[node]
            labels = beginnings[node], beginnings[node] + self._alone[level]
            for child, label in zip(children, labels, strict=True):
                beginnings[child] = min(label, beginnings.get(child, label))
            turns = diagrams.combine(turn, children, memo=pairs)
            rests = diagrams.fold(turns, lambda leaf: {diagrams.value(leaf): 0}, least, endings)
            for key, rest in rests.items():
                found[key][level] = min(labels[1] + rest, found[key].get(level, labels[1] + rest))
        return found["helps"], found["harms"]

    def _ranks(self, diagrams: Diagrams, state: int, idle: int) -> int:
        """The diagram of how each label compares with the empty one."""
        automaton, copies = self._machine.automaton, dict[int, int]()
        pending = [root := automaton.roots.item(state)]
        while pending:
            if (node := pending.pop()) in copies:
                continue
            low, high = automaton.low.item(node), automaton.high.item(node)
            if (level := automaton.level.item(node)) == LEAF:
                # In a tuple, since 0 and 1 would be taken for the Boolean leaves.
                copies[node] = diagrams.leaf((self._merits.compare(node, idle),))
            elif low in copies and high in copies:
                copies[node] = diagrams.node(level, copies[low], copies[high])
            else:
                pending += node, high, low
        return copies[root]

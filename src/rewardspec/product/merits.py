"""How good each transition of a machine is, judged by nothing but the amounts that it pays.

The measures are those of an agent that may choose every label. None depends on how states are
numbered, in which order variables are tested, or how an amount is divided among rewards.
"""

import math
from dataclasses import replace

import numpy as np

from rewardspec.arrays import Floats, Mask
from rewardspec.automata.partition import equivalent_states
from rewardspec.machine import RewardMachine
from rewardspec.rewards import Reward
from rewardspec.shaping.values import best_values

_GAMMA = 0.99
_STEPS_FOR_A_COINCIDENCE = 1000
"""What each true proposition after a step's first adds to a distance. Most worlds offer one at a
time, and a label that met a whole chain of goals at once would hide their order."""


class Merits:
    """Compares the leaves of one machine's diagrams.

    Attributes:
        pays: What each output pays.
        kinds: A number for each state, equal for the states that pay alike.
    """

    def __init__(self, machine: RewardMachine) -> None:
        automaton = self._automaton = machine.automaton
        amounts = list(map(_amount, machine.rewards))
        totals = (math.fsum(amounts[index] for index in fired) for fired in automaton.outputs)
        self.pays = np.array([float(f"{total:.12g}") for total in totals])
        self.kinds = self._kinds()
        self._slack = 1e-12 * float(np.abs(self.pays).max())
        by_level = (np.flatnonzero(automaton.level == at) for at in range(len(automaton.variables)))
        self._layers = [(nodes, automaton.low[nodes], automaton.high[nodes]) for nodes in by_level]
        self._layers.reverse()

        paid, targets = self.pays[automaton.leaf_outputs], automaton.leaf_targets
        values = best_values(automaton, paid, np.full(len(paid), _GAMMA))
        returns = paid + _GAMMA * values[targets]
        scores = returns, self._distances(paid > 0)[targets], self._efforts(returns)[targets]
        self._scores = np.zeros((automaton.num_nodes, 3))
        self._scores[automaton.leaves] = np.stack(scores, axis=1)

    def compare(self, leaf: int, other: int) -> int:
        """1 if the first leaf is better, −1 if it is worse, else 0.

        The better has the higher return; then the shorter way to a payment; then the fewer
        propositions in the best label that follows.
        """
        (value, *work), (other_value, *other_work) = self._scores[[leaf, other]].tolist()
        if not math.isclose(value, other_value, rel_tol=1e-9, abs_tol=self._slack):
            return 1 if value > other_value else -1
        return int(work < other_work) - int(work > other_work)

    def _kinds(self) -> list[int]:
        automaton = self._automaton
        amounts, numbers = np.unique(self.pays, return_inverse=True)
        if len(amounts) == len(self.pays):
            return list(range(automaton.num_states))
        high = automaton.high.copy()
        high[automaton.leaves] = numbers[automaton.leaf_outputs]
        return list(equivalent_states(replace(automaton, high=high)).tolist())

    def _distances(self, wins: Mask) -> Floats:
        """For each state, the fewest steps that end on one of these leaves."""
        automaton = self._automaton
        distances = np.full(automaton.num_states, np.inf)
        # From each node, before and after the step's first true proposition.
        before, after = np.zeros((2, automaton.num_nodes))
        while True:
            onward = 1 + np.where(wins, 0, distances[automaton.leaf_targets])
            before[automaton.leaves] = after[automaton.leaves] = onward
            for nodes, low, high in self._layers:
                before[nodes] = np.minimum(before[low], after[high])
                after[nodes] = np.minimum(after[low], after[high] + _STEPS_FOR_A_COINCIDENCE)
            if np.array_equal(distances, distances := before[automaton.roots]):
                return distances

    def _efforts(self, returns: Floats) -> Floats:
        """For each state, the fewest true propositions in a label with the highest return."""
        automaton = self._automaton
        best, effort = np.zeros((2, automaton.num_nodes))
        best[automaton.leaves] = returns
        for nodes, low, high in self._layers:
            top = best[nodes] = np.maximum(best[low], best[high])
            enough = top - 1e-9 * np.abs(top) - self._slack
            effort[nodes] = np.minimum(
                np.where(best[low] >= enough, effort[low], np.inf),
                np.where(best[high] >= enough, effort[high] + 1, np.inf),
            )
        return np.asarray(effort[automaton.roots])


def _amount(reward: Reward) -> float:
    """A function that is paid once is taken for a goal, and one paid on every step for nothing.

    A reward at the end counts on each step that it is due, by the chance that this is the last.
    """
    amount = reward.constant
    if callable(reward.payment):
        amount = float(reward.pay != "every" or reward.ends)
    return amount * (1 - _GAMMA) if reward.pay == "end" else amount

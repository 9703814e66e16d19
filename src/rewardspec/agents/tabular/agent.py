"""The agent that the tabular learners return."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rewardspec.agents.actions import joint_action_at, note_tuples, restored_actions
from rewardspec.agents.agent import Agent, Arrays
from rewardspec.agents.tabular.observations import ObservationNumbers
from rewardspec.arrays import Floats
from rewardspec.automata import Ints
from rewardspec.machine import RewardMachine, guesses


class Policy(NamedTuple):
    """For one task, `[observation, q]`: the number of the greedy action, and its value."""

    actions: Ints
    values: Floats


class TableAgent(Agent):
    """Looks its actions up. On an observation that training never showed, it takes the first."""

    kind = "table"

    def __init__(
        self,
        tasks: Sequence[RewardMachine],
        observations: ObservationNumbers,
        actions: NDArray[Any],
        policies: Sequence[Policy],
    ) -> None:
        super().__init__(tasks)
        self._observations, self._actions, self._policies = observations, actions, list(policies)

    def _value(self, obs: Any, q: int, task: int) -> float:
        number = self._observations.find(obs)
        return np.nan if number is None else self._policies[task].values.item(number, q)

    def _act(self, obs: Any, q: int, task: int) -> Any:
        number = self._observations.find(obs)
        action = 0 if number is None else self._policies[task].actions.item(number, q)
        return joint_action_at(self._actions, action, self.tasks[task])

    def _stored(self) -> tuple[dict[str, Any], Arrays]:
        observations = self._observations
        arrays = {"actions": self._actions}
        for task, policy in enumerate(self._policies):
            arrays[f"policy_{task}"], arrays[f"values_{task}"] = policy
        own = {"bounds": observations.bounds, "observations": list(observations.numbers)}
        return own | note_tuples(self._actions), arrays

    @classmethod
    def _restored(cls, tasks: Sequence[RewardMachine], own: dict[str, Any], arrays: Arrays) -> Self:
        bounds = [None if pair is None else _two_numbers(*pair) for pair in own["bounds"]]
        observations = ObservationNumbers(bounds, own["observations"])
        actions = restored_actions(own, arrays["actions"])
        policies = [Policy(arrays[f"policy_{n}"], arrays[f"values_{n}"]) for n in range(len(tasks))]
        for task, policy in zip(tasks, policies, strict=True):
            shape = len(observations), task.num_states
            if not policy.actions.shape == policy.values.shape == shape:
                raise ValueError("a table does not fit its task")
            if policy.actions.dtype.kind not in "iu" or policy.values.dtype.kind != "f":
                raise ValueError("a table holds the wrong kind of number")
            if not np.isin(policy.actions, np.arange(len(actions) * (1 + guesses(*tasks)))).all():
                raise ValueError("a table holds an unknown action")
        return cls(tasks, observations, actions, policies)


def _two_numbers(low: Any, high: Any) -> tuple[float, float]:
    if not (isinstance(low, int | float) and isinstance(high, int | float)):
        raise ValueError("an observation's bounds are not numbers")
    return low, high


def by_task(actions: Ints, values: Floats, states_of_task: Sequence[Ints]) -> list[Policy]:
    """Split `[obs, state]` tables into the policy of each task."""
    return [Policy(actions[:, own], values[:, own]) for own in states_of_task]

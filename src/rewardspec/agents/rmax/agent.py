"""The agent that R-max returns. It keeps its model of the world, so it can plan a new task."""

import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import numpy as np

from rewardspec.agents.agent import Arrays
from rewardspec.agents.rmax.model import OUTCOME, WorldModel
from rewardspec.agents.rmax.planning import plan
from rewardspec.agents.tabular.agent import TableAgent, by_task
from rewardspec.agents.tabular.greedy import greedy_policy
from rewardspec.agents.tabular.world import below_one
from rewardspec.analysis.check import warn_once
from rewardspec.arguments import instance_of, whole_number
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.labels import Labeller, Labels
from rewardspec.machine import RewardMachine
from rewardspec.product.task_states import TaskStates


class ModelAgent(TableAgent):
    """A table of actions for each task, planned in a model that serves any task."""

    kind = "model"
    _model: WorldModel
    _env_rewards: Any = None
    """For each outcome, the mean of the environment's own reward, if that counts; weighted."""

    def add_task(self, machine: RewardMachine, labels: Labels = None) -> int:
        instance_of(machine, RewardMachine, "A task is a machine, such as rs.compile('F a')")
        model, labeller = self._model, Labeller(labels, [machine])
        states = TaskStates([machine], env_reward=self.env_reward)
        has_functions = any(callable(reward.payment) for reward in machine.rewards)
        if (labels is not None or has_functions) and not model.samples:
            raise SpecError(
                "New labels and function values need the experiences, which a saved agent does "
                "not keep. Add this task before saving, or give those labels to rs.train."
            )
        if labeller.has_memory:
            raise SpecError(
                "A label with a reset() remembers its episode, so it cannot be called on single "
                "stored steps. Give it to rs.train, or let the formula do the remembering."
            )
        warn_once(machine, env_reward=self.env_reward)
        if labels is None:
            true_in = cache(lambda reading: labeller.true_in(dict(reading)))
            truths = [true_in(reading) for reading in model.readings]
        else:
            truths = [labeller(sample) for sample in model.samples]
        if never_true := sorted(set(machine.propositions).difference(*truths)):
            warnings.warn(
                f"These propositions never became true in training: {never_true}. "
                "Check their spelling, or say when they hold: add_task(machine, labels={...}).",
                RewardWarning,
                stacklevel=2,
            )
        amounts = np.zeros((len(truths), len(states.functions)))
        for outcome, sample in enumerate(model.samples if has_functions else ()):
            amounts[outcome] = states.amounts(states.marked(truths[outcome], True), sample)
        if self.env_reward:
            amounts[:, -1] = self._env_rewards

        shape = len(self._observations), len(self._actions)
        q = plan(model.outcomes, truths, amounts, states, shape, below_one(self.gamma), model.limit)
        self._policies += by_task(*greedy_policy(q, None, states), states.of_task)
        self.tasks += (machine,)
        return len(self.tasks) - 1

    def _stored(self) -> tuple[dict[str, Any], Arrays]:
        own, arrays = super()._stored()
        readings = [dict(sorted(reading)) for reading in self._model.readings]
        own |= {"readings": readings, "limit": self._model.limit}
        paid = {} if self._env_rewards is None else {"env_rewards": self._env_rewards}
        return own, {**arrays, **paid, "outcomes": self._model.outcomes}

    @classmethod
    def _restored(cls, tasks: Sequence[RewardMachine], own: dict[str, Any], arrays: Arrays) -> Self:
        agent = super()._restored(tasks, own, arrays)
        outcomes: Any = arrays["outcomes"].astype(OUTCOME, casting="no")
        readings = [frozenset(dict(reading).items()) for reading in own["readings"]]
        known, actions = np.arange(len(agent._observations)), np.arange(len(agent._actions))
        # The compiled planner does not check its indices.
        if not (
            outcomes.shape == (len(readings),)
            and np.isin([outcomes["state"], outcomes["next_state"]], known).all()
            and np.isin(outcomes["action"], actions).all()
            and outcomes["count"].min() > 0
        ):
            raise ValueError("its model does not fit its tables")
        limit = whole_number(own.get("limit", WorldModel.limit), "limit")
        agent._env_rewards = arrays.get("env_rewards")
        agent._model = WorldModel(outcomes, readings, limit)
        return agent

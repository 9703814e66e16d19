"""One environment, with a task for each episode."""

from collections.abc import Iterable
from typing import Any

import gymnasium as gym
from gymnasium.vector.utils import CloudpickleWrapper

from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine
from rewardspec.shaping import Shaping
from rewardspec.tasks import Tasks
from rewardspec.wrappers.many.supply import TaskSupply, task_generator, without_task
from rewardspec.wrappers.observations import DescribedObservations
from rewardspec.wrappers.single import MachineReward
from rewardspec.wrappers.tracker import Tracker


class MultiTaskReward(MachineReward):
    """What `rs.wrap` makes of one environment and many tasks.

    Attributes:
        machine: The current episode's task; `None` before the first reset.
        propositions: The names that the observation describes, in its order.
    """

    _rewardspec_has_many_tasks = True
    _observations: DescribedObservations

    def __init__(
        self,
        env: gym.Env[Any, Any],
        tasks: Tasks | RewardMachine,
        labels: Labels = None,
        *,
        shaping: Shaping | None = None,
        env_reward: float = 0.0,
        terminate: bool = True,
        propositions: Iterable[str] | None = None,
    ) -> None:
        supply = TaskSupply(env, tasks, labels, propositions, shaping, env_reward, terminate)
        self._supply, self.propositions = supply, supply.vocabulary.propositions
        settings: Any = {"shaping": shaping, "env_reward": env_reward, "terminate": terminate}
        given = {"tasks": tasks, "labels": labels, "propositions": self.propositions, **settings}
        gym.utils.RecordConstructorArgs.__init__(self, **given, _disable_deepcopy=True)
        super().__init__(env, supply.blank.machine, **settings)
        self._machine, self._random, self._earlier = None, task_generator(None), self._rules
        self._tracker = Tracker(labels, self._rules, supply.vocabulary)
        self._observe_with(DescribedObservations(env.observation_space, self.propositions))
        self._observations.outlook = supply.blank.outlook

    @property
    def _rewardspec_settings(self) -> Any:
        """Those of the latest step. A `VecEnv` has reset by the time that it reports the last."""
        rules = self._earlier if self._tracker.latest is None else self._rules
        return CloudpickleWrapper(rules.settings)  # type: ignore[arg-type]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        given, options = without_task(options)
        if seed is not None:
            self._random = task_generator(seed)
        task = self._supply.task(self._supply.draw(self._random) if given is None else given)
        if self._tracker.latest is not None:
            self._earlier = self._rules
        self._machine, self._rules, self._observations.outlook = task
        return super().reset(seed=seed, options=options)

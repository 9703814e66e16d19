"""A vector environment, with a task for each episode of each row."""

from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from rewardspec.arrays import Floats, Mask
from rewardspec.errors import SpecError
from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine
from rewardspec.rewards import Experience
from rewardspec.shaping import Shaping
from rewardspec.shaping.margins import variables_of
from rewardspec.tasks import Tasks
from rewardspec.wrappers.many.supply import Task, TaskSupply, task_generator, without_task
from rewardspec.wrappers.observations import DescribedObservations
from rewardspec.wrappers.tracker import Follower
from rewardspec.wrappers.vector import VectorReward
from rewardspec.wrappers.vector.infos import marked
from rewardspec.wrappers.vector.labels import BatchLabeller

_UNSEEN = Experience(None, None, None, {})


class VectorMultiTaskReward(VectorReward):
    """What `rs.wrap` makes of a vector environment and many tasks.

    Each row acts as if wrapped on its own. The labels are worked out for the whole batch, and the
    machines step one at a time.

    Attributes:
        machine: Each environment's current task, in a tuple; `None` before the first reset.
        machine_state: The state of each. It cannot be assigned.
        propositions: The names that the observation describes, in its order.
    """

    def __init__(
        self,
        env: VectorEnv[Any, Any, Any],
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
        vocabulary: Any = supply.vocabulary
        is_measured = shaping and shaping.kind == "margin"
        self._variables = list(variables_of(vocabulary)) if is_measured else []
        super().__init__(
            env,
            BatchLabeller(labels, [vocabulary], env, self._variables),
            DescribedObservations(env.single_observation_space, self.propositions),
            supply.blank.rules.env_reward,
            can_end=terminate,
            reads_obs=True,
        )
        self._machine, self._tasks = None, [supply.blank] * env.num_envs
        self._followers = [Follower(supply.blank.rules) for _ in self._tasks]
        self._randoms = [task_generator(None) for _ in self._tasks]
        self._given: list[Task | None] = [None] * env.num_envs

    @property
    def machine_state(self) -> Any:
        return np.array([follower.progress.state for follower in self._followers])

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        given, options = without_task(options)
        count = self.num_envs
        machines = given if isinstance(given, list | tuple) else [given] * count
        if len(machines) != count:
            raise SpecError(
                f"options['task'] is one machine, or a list with one for each of the {count} "
                f"environments, where None draws one; but this list has {len(machines)}."
            )
        tasks = [None if machine is None else self._supply.task(machine) for machine in machines]
        rows = (options or {}).get("reset_mask", np.ones(count, bool))
        seeds = range(seed, seed + count) if isinstance(seed, int | np.integer) else seed
        for row, own in compress(enumerate(() if seed is None else seeds), rows):
            if own is not None:
                self._randoms[row] = task_generator(own)
        self._given = tasks
        try:
            return super().reset(seed=seed, options=options)
        finally:
            self._given = [None] * count

    def _pay(
        self,
        experience: Experience,
        env_reward: Floats,
        env_terminated: Mask,
        truncated: Mask,
        rows: Mask,
    ) -> tuple[Floats, Mask, Mask, dict[str, Any]]:
        count, state, truths = self.num_envs, self.machine_state, self._labeller(experience, rows)
        labels = [frozenset(compress(self.propositions, row)) for row in truths.T.tolist()]
        experiences: Any = [_UNSEEN] * count
        if any(task.rules.reads_experience for task in self._tasks):
            experiences = self._unbatch(experience, rows)
        reward, (terminated, done, success) = np.zeros(count), np.zeros((3, count), bool)
        own_labels, is_cut = np.full(count, frozenset()), truncated.copy()
        by_name: dict[str, dict[str, Any]] = {"rewards": {}, "satisfied": {}}
        for row in np.flatnonzero(rows).tolist():
            follower, ending = self._followers[row], (bool(env_terminated[row]), bool(is_cut[row]))
            values = self._own_values(self._labeller.values, row)
            step, own = follower.read(labels[row], values, experiences[row], *ending)
            reward[row], terminated[row], done[row] = step.reward, step.terminated, step.done
            success[row], own_labels[row] = follower.progress.is_success, own["label"]
            is_cut[row] &= not follower.rules.pays_at_end
            for key in own.keys() & {"rewards", "satisfied", "costs"}:
                _put_row(by_name.setdefault(key, {}), own[key], row, count)
        if self._weight:
            reward += self._weight * np.where(rows, env_reward, 0.0)
        self._labeller.note(labels, int(done.sum()))
        details = {
            "task": np.array(self._machine, object),
            "label": own_labels,
            "state": state,
            "next_state": self.machine_state,
            **by_name,
        }
        from_env = env_reward, env_terminated, truncated
        added = self._close_step(experience, from_env, rows, done, success, details)
        return reward, terminated, is_cut, added

    def _begin(self, rows: Mask, obs: Any, info: dict[str, Any]) -> None:
        values = self._labeller.values
        if self._variables:
            values = self._labeller.measure_start(obs, info, rows)
        has_extra = self._supply.blank.rules.has_extra_potential
        own_obs = self._resets.rows_of(obs) if has_extra else [None] * self.num_envs
        for row in np.flatnonzero(rows).tolist():
            task = self._given[row] or self._supply.task(self._supply.draw(self._randoms[row]))
            self._tasks[row] = task
            self._followers[row].begin(task.rules, own_obs[row], self._own_values(values, row))
        self._machine = tuple(task.machine for task in self._tasks)

    def _own_values(self, values: Floats, row: int) -> Floats | None:
        if not (names := self._tasks[row].rules.variables):
            return None
        return values[row, list(map(self._variables.index, names))]

    def _shown(self, row: int) -> Any:
        return self._tasks[row].outlook(self._followers[row].progress.state)

    def _all_shown(self) -> Any:
        return np.stack(list(map(self._shown, range(self.num_envs))))


def _put_row(columns: dict[str, Any], entries: dict[str, Any], row: int, count: int) -> None:
    for name, value in entries.items():
        if name not in columns:
            columns |= marked({name: np.zeros(count, type(value))}, np.zeros(count, bool))
        columns[name][row], columns[f"_{name}"][row] = value, True

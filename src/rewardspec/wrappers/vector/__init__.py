"""`rs.wrap` for a vector environment, in each of Gymnasium's three autoreset modes."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, iterate
from gymnasium.wrappers import RecordEpisodeStatistics

from rewardspec.arrays import Floats, Mask
from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine, guesses, inputs
from rewardspec.product.environments import explaining_steps, snapshot, wrappers_of
from rewardspec.product.factored import rules_for
from rewardspec.product.guess import masked_with_guess, split, with_guess
from rewardspec.product.verdicts import verdicts_of
from rewardspec.rewards import Experience
from rewardspec.shaping import Shaping
from rewardspec.success import Success
from rewardspec.wrappers.neighbours import several_objectives, warn_of_statistics
from rewardspec.wrappers.observations import Observations
from rewardspec.wrappers.single import HasMachine
from rewardspec.wrappers.vector.gathering import gathering_exactly
from rewardspec.wrappers.vector.infos import info_row, marked, merge_infos
from rewardspec.wrappers.vector.labels import BatchLabeller
from rewardspec.wrappers.vector.resets import Resets

_StepResult = tuple[dict[str, Any], Floats, Mask, Mask, dict[str, Any]]


# VectorWrapper takes no type arguments before Gymnasium 1.4.
class VectorReward(HasMachine, VectorWrapper):
    """Starts and ends the rows' episodes. A subclass says what their steps pay."""

    def __init__(
        self,
        env: VectorEnv[Any, Any, Any],
        labeller: BatchLabeller,
        observations: Observations,
        env_reward: float,
        *,
        can_end: bool,
        reads_obs: bool,
    ) -> None:
        super().__init__(env)
        warn_of_statistics(_inner_wrappers(env), depth=5)
        self._labeller, self._observations, self._weight = labeller, observations, env_reward
        self._resets = Resets(env, needed=can_end, reads_obs=reads_obs)
        self.single_observation_space = observations.space
        self.observation_space = observations.space_with(
            env.observation_space, batch_space(observations.space["machine"], env.num_envs)
        )
        self._obs: Any = None
        self._ended_by_env = self._ended_by_machine = np.zeros(env.num_envs, dtype=bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        # Gymnasium's own vector environments remove the mask from the options.
        mask = (options or {}).get("reset_mask")
        obs, info = self.env.reset(seed=seed, options=options)
        self._restart(np.ones(self.num_envs, dtype=bool) if mask is None else mask, obs, info)
        return self._observe(obs), info

    def step(self, actions: Any) -> _StepResult:
        if self._resets.mode == AutoresetMode.SAME_STEP:
            return self._step_and_reset(actions)
        obs, reward, terminated, truncated, info = self._step_inside(actions)
        restarting = np.zeros(self.num_envs, dtype=bool)
        if self._resets.mode == AutoresetMode.NEXT_STEP:
            restarting = self._ended_by_env | self._ended_by_machine
            if (late := self._ended_by_machine).any():
                # One environment cannot sit out a step, so its step is taken and thrown away.
                self._resets.cancel_autoreset(late & (terminated | truncated))
                obs, info = self._resets.reset(late, obs, info)
        truncated = truncated & ~restarting
        experience = Experience(self._obs, actions, obs, info)
        reward, terminated, truncated, added = self._pay(
            experience, reward, terminated, truncated, ~restarting
        )
        self._restart(restarting, obs, info)
        return self._observe(obs), reward, terminated, truncated, {**info, **added}

    def _step_and_reset(self, actions: Any) -> _StepResult:
        obs, reward, terminated, truncated, info = self._step_inside(actions)
        last_obs, last_info, info = self._resets.before_autoreset(terminated | truncated, obs, info)
        experience = Experience(self._obs, actions, last_obs, last_info)
        everywhere = np.ones(self.num_envs, dtype=bool)
        reward, terminated, truncated, added = self._pay(
            experience, reward, terminated, truncated, everywhere
        )
        last_info = {**last_info, **added}
        if not (ended := terminated | truncated).any():
            return self._observe(obs), reward, terminated, truncated, last_info

        final_obs = np.full(self.num_envs, None)
        rows = self._resets.rows_of(last_obs)
        for row in np.flatnonzero(ended).tolist():
            final_obs[row] = self._observations.join(rows[row], self._shown(row))
        if self._ended_by_machine.any():
            obs, info = self._resets.reset(self._ended_by_machine, obs, info)
        final = {"final_obs": final_obs, "final_info": merge_infos(ended, last_info, {})}
        info = {**merge_infos(ended, info, last_info), **marked(final, ended)}
        self._restart(ended, obs, info)
        return self._observe(obs), reward, terminated, truncated, info

    def _step_inside(self, actions: Any) -> Any:
        with explaining_steps(), gathering_exactly(self.env):
            obs, reward, terminated, truncated, info = self.env.step(actions)
        if np.ndim(reward) > 1 and self._weight:
            raise several_objectives(reward.shape[1:])
        return obs, reward, terminated, truncated, info

    def _pay(
        self,
        experience: Experience,
        env_reward: Floats,
        env_terminated: Mask,
        truncated: Mask,
        rows: Mask,
    ) -> tuple[Floats, Mask, Mask, dict[str, Any]]:
        """Move the machine in these rows: their rewards, their flags and additions to the info."""
        raise NotImplementedError

    def _begin(self, rows: Mask, obs: Any, info: dict[str, Any]) -> None:
        """Start the machine in these rows, of which there is at least one."""
        raise NotImplementedError

    def _shown(self, row: int) -> Any:
        """The observation's `"machine"` in one row."""
        raise NotImplementedError

    def _all_shown(self) -> Any:
        raise NotImplementedError

    def _close_step(
        self,
        experience: Experience,
        from_env: tuple[Floats, Mask, Mask],
        rows: Mask,
        done: Mask,
        success: Mask,
        details: dict[str, Any],
    ) -> dict[str, Any]:
        """Note who ended which episodes. Returns the additions to the info."""
        env_reward, terminated, truncated = from_env
        self._ended_by_env = (terminated | truncated) & rows
        self._ended_by_machine = done & rows & ~self._ended_by_env
        details.update(env_reward=env_reward, env_terminated=terminated, env_truncated=truncated)
        own, ours = experience.info, {"is_success": success & rows}
        if "costs" in details:
            costs = (amounts for amounts in details["costs"].values() if amounts.dtype != bool)
            ours["cost"] = rows * sum(costs, own.get("cost", np.zeros(self.num_envs)))
        added = marked({**ours, "rewardspec": marked(details, rows)}, rows)
        if "is_success" in own:
            added["env_is_success"] = own["is_success"]
            added["_env_is_success"] = own.get("_is_success", rows)
        return added

    def _unbatch(self, batch: Experience, rows: Mask) -> list[Experience | None]:
        obs, next_obs = self._resets.rows_of(batch.obs), self._resets.rows_of(batch.next_obs)
        return [
            Experience(obs[row], action, next_obs[row], info_row(batch.info, row))
            if rows[row]
            else None
            for row, action in enumerate(iterate(self.env.action_space, batch.action))
        ]

    def _restart(self, rows: Mask, obs: Any, info: dict[str, Any]) -> None:
        if not rows.any():
            return
        self._labeller.reset(rows)
        self._begin(rows, obs, info)
        self._ended_by_env = self._ended_by_env & ~rows
        self._ended_by_machine = self._ended_by_machine & ~rows

    def _observe(self, obs: Any) -> dict[str, Any]:
        self._obs = snapshot(obs)
        return self._observations.join(obs, self._all_shown())


class VectorMachineReward(VectorReward):
    """What `rs.wrap` makes of a vector environment: each row acts as if wrapped on its own.

    Attributes:
        machine: The task.
        machine_state: Its current state in each environment.
    """

    def __init__(
        self,
        env: VectorEnv[Any, Any, Any],
        machine: RewardMachine,
        labels: Labels = None,
        *,
        shaping: Shaping | None = None,
        env_reward: float = 0.0,
        terminate: bool = True,
    ) -> None:
        rules = self._rules = rules_for(machine, shaping, env_reward, terminate)
        super().__init__(
            env,
            BatchLabeller(labels, [machine], env, rules.variables),
            Observations(env.single_observation_space, rules.state_space),
            rules.env_reward,
            can_end=rules.can_end,
            reads_obs=labels is not None or rules.reads_experience,
        )
        self._values = self._labeller.values.copy()
        self._success, self._verdicts = Success(machine), verdicts_of(machine)
        self._positions = [self._verdicts.start] * env.num_envs
        self._machine, self.machine_state = machine, np.array([machine.initial] * env.num_envs)
        self._collected = np.zeros((env.num_envs, len(machine.rewards)), dtype=bool)
        self._is_function = np.array([callable(reward.value) for reward in machine.rewards], bool)
        self._guesses, self._guessed = guesses(machine), np.zeros(env.num_envs, bool)
        if self._guesses:
            self.single_action_space = with_guess(env.single_action_space)
            self.action_space = batch_space(self.single_action_space, env.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        obs, info = super().reset(seed=seed, options=options)
        return obs, masked_with_guess(info) if self._guesses else info

    def step(self, actions: Any) -> _StepResult:
        if not self._guesses:
            return super().step(actions)
        actions, self._guessed = split(self.env.single_action_space, actions)
        obs, reward, terminated, truncated, info = super().step(actions)
        return obs, reward, terminated, truncated, masked_with_guess(info)

    def _pay(
        self,
        experience: Experience,
        env_reward: Floats,
        env_terminated: Mask,
        truncated: Mask,
        rows: Mask,
    ) -> tuple[Floats, Mask, Mask, dict[str, Any]]:
        rules, state = self._rules, self.machine_state
        truths, names = self._labeller(experience, rows), inputs(self.machine)
        if self._guesses:
            truths = np.vstack([truths, self._guessed])
        is_last = env_terminated | truncated
        moves = rules.moves(state, dict(zip(names, truths, strict=True)), is_last)
        paid, experiences = moves.paid & rows[:, None], []
        if rules.has_extra_potential or (paid & self._is_function).any():
            experiences = self._unbatch(experience, rows)
        from_env = env_reward, env_terminated, truncated
        values = self._values, self._labeller.values
        self._values = self._labeller.values.copy()
        step = rules.step_batch(
            state, moves._replace(paid=paid), *from_env, experiences=experiences, values=values
        )
        reward, terminated = np.where(rows, step.reward, 0.0), step.terminated & rows
        amounts = paid * rules.constants
        amounts[:, rules.functions] = step.amounts if rules.functions else 0

        self.machine_state = step.state.astype(state.dtype)
        self._collected = self._success.collect_batch(self._collected, state, paid, amounts)

        by_name: dict[str, Any] = {}
        for index in sorted({*np.flatnonzero(paid.any(axis=0)).tolist()} - rules.costs):
            by_name |= marked({self.machine.rewards[index].name: amounts[:, index]}, paid[:, index])
        labels = [frozenset(compress(names, row)) for row in truths.T.tolist()]
        self._labeller.note(labels, int((step.done & rows).sum()))
        details = {
            "label": np.array(labels),
            "state": state,
            "next_state": self.machine_state.copy(),
            "rewards": by_name,
            "satisfied": marked(self._satisfied(labels), rows),
        }
        if rules.costs:
            details["costs"] = self._costs(paid, experiences)
        finals = {row: labels[row] for row in np.flatnonzero(env_terminated).tolist()}
        success = self._success.holds_batch(self._collected, self.machine_state, amounts, finals)
        added = self._close_step(experience, from_env, rows, step.done, success, details)
        return reward, terminated, truncated & (not rules.pays_at_end), added

    def _costs(self, paid: Mask, experiences: list[Experience | None]) -> dict[str, Any]:
        by_name: dict[str, Any] = {}
        for index in sorted(self._rules.costs):
            if (rows := paid[:, index]).any():
                reward, amounts = self.machine.rewards[index], np.zeros(len(rows))
                own = compress(experiences or [None] * len(rows), rows)
                amounts[rows] = list(map(reward.amount, own))
                by_name |= marked({reward.name: amounts}, rows)
        return by_name

    def _satisfied(self, labels: list[frozenset[str]]) -> dict[str, Mask]:
        positions, verdicts = zip(*map(self._verdicts.step, self._positions, labels), strict=True)
        self._positions = list(positions)
        return {name: np.array([each[name] for each in verdicts]) for name in verdicts[0]}

    def _begin(self, rows: Mask, obs: Any, info: dict[str, Any]) -> None:
        self.machine_state = self.machine_state.copy()
        self.machine_state[rows] = self.machine.initial
        self._collected[rows] = False
        for row in np.flatnonzero(rows).tolist():
            self._positions[row] = self._verdicts.start
        if self._rules.margins:
            self._values[rows] = self._labeller.measure_start(obs, info, rows)[rows]

    def _shown(self, row: int) -> Any:
        return self._rules.shown(self._rules.one_state(self.machine_state[row]))

    def _all_shown(self) -> Any:
        return self.machine_state.copy()


def _inner_wrappers(env: VectorEnv[Any, Any, Any]) -> Iterator[type]:
    """Those of the whole batch, and those of each environment in it."""
    while isinstance(env, VectorWrapper):
        yield type(env)
        env = env.env
    for each in getattr(env, "envs", ()):
        yield from map(type, wrappers_of(each))
    # A worker's wrappers can be known only by their attributes.
    if isinstance(env, AsyncVectorEnv) and any(env.call("has_wrapper_attr", "episode_returns")):
        yield RecordEpisodeStatistics

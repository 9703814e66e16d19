"""Logging how a Stable-Baselines3 model does at its task, and keeping the best one."""

import math
import re
import reprlib
from collections import deque
from pathlib import Path
from statistics import fmean
from typing import Any, get_args

import gymnasium as gym
from stable_baselines3.common.callbacks import BaseCallback

from rewardspec.arguments import whole_number
from rewardspec.errors import SpecError
from rewardspec.evaluation.evaluate import Evaluation, evaluate
from rewardspec.evaluation.outcomes import Outcome, judge_of
from rewardspec.evaluation.policies import wrapper_of
from rewardspec.evaluation.rollouts import Rollout
from rewardspec.files import StrPath, replacing, require_writable
from rewardspec.machine import Fired, RewardMachine
from rewardspec.product.step import Transition
from rewardspec.sb3.settings import details_of, warn_of_other_discount, wrapped_settings


class SuccessCallback(BaseCallback):
    """Logs success, failure and progress without shaping, and keeps the best model by success.

    The latest training episodes are logged under `task/`, and evaluations under `eval/`.

    Args:
        eval_env: One more environment from `rs.wrap`, for `rs.evaluate`. It may be shaped.
        evaluate_every: The steps between evaluations, over all training environments. The final
            model is evaluated too.
        episodes: The episodes in an evaluation.
        best_model: The `.zip` file in which to keep the model that succeeds most often. Ties go to
            the higher return, then to the fewer steps.
        seed: For the evaluations, which all meet the same episodes.

    Attributes:
        best: The `rs.Evaluation` of the best model so far.

    Example:
        >>> from stable_baselines3 import PPO
        >>> from rewardspec.sb3 import SuccessCallback
        >>> task = rs.compile("F coffee", pay="once")
        >>> office = lambda: rs.wrap(gym.make("rewardspec/Office-v0", max_episode_steps=20), task)
        >>> callback = SuccessCallback(office(), episodes=2, best_model="best.zip")
        >>> model = PPO("MultiInputPolicy", office(), n_steps=64).learn(64, callback)
        >>> callback.best.episodes
        2
    """

    def __init__(
        self,
        eval_env: gym.Env[Any, Any] | None = None,
        *,
        evaluate_every: int = 10_000,
        episodes: int = 20,
        best_model: StrPath | None = None,
        seed: int = 1,
    ) -> None:
        super().__init__()
        if eval_env is None and best_model is not None:
            raise SpecError("To choose the best model, give the callback an eval_env.")
        if eval_env is not None and not wrapper_of(eval_env, None):
            raise SpecError(
                "eval_env is one Gymnasium environment from rs.wrap, and no VecEnv; not "
                f"{reprlib.repr(eval_env)}."
            )
        self._eval_env, self._every = eval_env, whole_number(evaluate_every, "evaluate_every")
        self._episodes, self._seed = (
            whole_number(episodes, "episodes"),
            whole_number(seed, "seed", 0),
        )
        self._path = None if best_model is None else _zip_file(best_model)
        self.best: Evaluation | None = None
        self._logs: list[_EpisodeLog] = []
        self._latest: deque[dict[str, float]] = deque()
        self._means: dict[str, float] = {}
        self._evaluated_at = self._updates = 0
        self._has_many_tasks = False

    def _on_training_start(self) -> None:
        self._logs, self._evaluated_at = [], self.num_timesteps
        self._latest = deque(
            self._latest if self.num_timesteps else (), self.model._stats_window_size
        )
        if self._eval_env is not None:
            trained_on = getattr(self.training_env.unwrapped, "envs", ())
            if any(env.unwrapped is self._eval_env.unwrapped for env in trained_on):
                raise SpecError(
                    "eval_env is being trained on, and each evaluation would cut a training "
                    "episode short. Make another."
                )
            # What would fail should do so now, and not after hours of training.
            evaluate(self._eval_env, self.model, episodes=1, max_episode_steps=1)
        if self._path:
            require_writable(self._path.parent)

    def _on_step(self) -> bool:
        infos, dones = self.locals["infos"], self.locals["dones"]
        if not self._logs:
            details_of(infos[0])
            self._has_many_tasks = any(self.training_env.get_attr("_rewardspec_has_many_tasks"))
            for settings in wrapped_settings(self.model):
                warn_of_other_discount(settings["shaping"], self.model)
                self._logs.append(_EpisodeLog(settings["machine"], settings["env_reward"]))
        for row, (log, info, done) in enumerate(zip(self._logs, infos, dones, strict=True)):
            log.add(info, bool(done))
            if done:
                if self._has_many_tasks:
                    log.follow(wrapped_settings(self.model, row)[0]["machine"])
                self._latest.append(log.finish(info["is_success"]))
        if any(dones):
            self._means = {
                key: fmean(episode[key] for episode in self._latest if key in episode)
                for key in self._latest[-1]
            }
            self._record("task", self._means)
        if self.num_timesteps // self._every > self._evaluated_at // self._every:
            self._evaluate()
        return True

    def _on_rollout_end(self) -> None:
        self._record("task", self._means)

    def _on_training_end(self) -> None:
        if (self._evaluated_at, self._updates) != (self.num_timesteps, self.model._n_updates):
            self._evaluate()

    def _evaluate(self) -> None:
        if self._eval_env is None:
            return
        self._evaluated_at, self._updates = self.num_timesteps, self.model._n_updates
        result = evaluate(self._eval_env, self.model, episodes=self._episodes, seed=self._seed)
        figures = {outcome: getattr(result, outcome) for outcome in get_args(Outcome)}
        figures |= {"return": result.mean_return, **_by_reward(result.rewards)}
        figures |= {"cost": result.mean_cost} if result.costs else {}
        self._record("eval", figures | ({"steps": result.steps} if result.success else {}))
        self.logger.record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        self.logger.dump(self.num_timesteps)
        if self.best is None or _rank(result) >= _rank(self.best):
            self.best = result
            self._save()

    def _save(self) -> None:
        if self._path:
            with replacing(self._path) as scratch, scratch.open("wb") as file:
                self.model.save(file)
            if normaliser := self.model.get_vec_normalize_env():
                with replacing(self._path.with_suffix(".vecnormalize.pkl")) as scratch:
                    normaliser.save(str(scratch))

    def _record(self, group: str, figures: dict[str, float]) -> None:
        for key, value in figures.items():
            # The printed table cuts long names short, and fails if two then look alike.
            hidden = ("stdout", "log") if key.startswith("reward_") else None
            self.logger.record(f"{group}/{key}", value, exclude=hidden)


class _EpisodeLog:
    """The episode under way in one training environment, as its infos tell it."""

    def __init__(self, machine: RewardMachine, env_reward: float) -> None:
        self._weight, self._rollout = env_reward, Rollout(None)
        self.follow(machine)

    def follow(self, machine: RewardMachine) -> None:
        """Judge by this task, the episode under way too."""
        self._judge, self._has_costs = judge_of(machine), any(r.cost for r in machine.rewards)
        self._indices = {r.name: index for index, r in enumerate(machine.rewards) if not r.cost}

    def add(self, info: dict[str, Any], done: bool) -> None:
        details, terminated = details_of(info), done and not info.get("TimeLimit.truncated")
        amounts = details["rewards"]
        step = Transition(details["next_state"], None, terminated, done, None, amounts, None)
        self._rollout.steps.append(step)
        self._rollout.labels[:] = [details["label"]]  # Only the last one can matter.
        self._rollout.costs.update(details.get("costs", ()))
        self._rollout.env_terminated = details["env_terminated"]
        if self._weight:
            self._rollout.env_reward += self._weight * details["env_reward"]

    def finish(self, is_success: bool) -> dict[str, float]:
        rollout, self._rollout = self._rollout, Rollout(None)
        rollout.steps = [
            step._replace(paid=Fired(self._indices[name] for name in step.amounts))
            for step in rollout.steps
        ]
        outcome = "success" if is_success else self._judge.outcome(rollout)
        totals = dict.fromkeys(self._indices, 0.0)
        for step in rollout.steps:
            for name, amount in step.amounts.items():
                totals[name] += amount
        return {
            **{name: float(name == outcome) for name in get_args(Outcome)},
            "progress": 1.0 if outcome == "success" else self._judge.progress(rollout),
            "return": math.fsum([*totals.values(), rollout.env_reward]),
            **({"cost": math.fsum(rollout.costs.values())} if self._has_costs else {}),
            **_by_reward(totals),
        }


def _by_reward(totals: dict[str, float]) -> dict[str, float]:
    """Keys that are safe in a CSV header. A lone reward is the return, and needs none."""
    figures: dict[str, float] = {}
    for number, (name, total) in enumerate(totals.items() if len(totals) > 1 else ()):
        key = "reward_" + re.sub(r"\W+", "_", name).strip("_")
        figures[f"{key}_{number}" if key in figures else key] = total
    return figures


def _rank(result: Evaluation) -> tuple[float, ...]:
    return result.success, result.mean_return, -result.steps if result.success else 0


def _zip_file(path: StrPath) -> Path:
    """As `model.save` names it, so that `load` finds it under the same name."""
    if Path(path).is_dir():
        raise SpecError(
            f"best_model names a file, such as {Path(path) / 'best.zip'}; not a folder."
        )
    return Path(path) if Path(path).suffix else Path(f"{Path(path)}.zip")

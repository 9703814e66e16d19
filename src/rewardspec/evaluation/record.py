"""One episode as a GIF: the world beside the machine, whose current state is lit."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from rewardspec.arguments import finite, whole_number
from rewardspec.errors import SpecError
from rewardspec.evaluation.frames import Moment, write_gif
from rewardspec.evaluation.outcomes import Judge
from rewardspec.evaluation.policies import Actor, task_of, under_own_shield, wrapper_of
from rewardspec.evaluation.rollouts import Rollout, wrapped_rollout
from rewardspec.files import StrPath, replacing
from rewardspec.formats.drawing import require_graphviz
from rewardspec.labels import Labels
from rewardspec.lazy import require_whole
from rewardspec.machine import RewardMachine
from rewardspec.wrappers import wrap

_FASTEST = 50
"""Frames a second. Viewers slow down a GIF that asks for more."""


class Episode(NamedTuple):
    """What `rs.record` saw. `reward` is the sum of the machine's rewards, without shaping."""

    steps: int
    reward: float
    is_success: bool


def record(
    env: gym.Env[Any, Any],
    policy: Any,
    path: StrPath,
    labels: Labels = None,
    *,
    task: int = 0,
    seed: int | None = 0,
    max_episode_steps: int = 300,
    fps: float | None = None,
) -> Episode:
    """Run one episode, and save it as a GIF of the world beside the machine.

    Args:
        env: An environment made with `render_mode="rgb_array"`: one from `rs.wrap`, or a bare one
            if the policy is an agent.
        policy: As for `rs.evaluate`.
        path: The `.gif` file to write.
        labels: For a bare environment, as in `rs.wrap`.
        task: Which of an agent's tasks to show.
        seed: For the environment's `reset`. One from `rs.evaluate` replays that episode.
        max_episode_steps: Where to cut an episode that has not ended.
        fps: Steps shown each second; by default the environment's own rate.

    Returns:
        The episode's `steps`, its total `reward` without shaping, and `is_success`.

    Example:
        >>> office = gym.make("rewardspec/Office-v0", render_mode="rgb_array")
        >>> agent = rs.train(office, rs.compile("F a", pay="once"), steps=2_000)
        >>> rs.record(office, agent, "episode.gif")
        Episode(steps=1, reward=1.0, is_success=True)
    """
    if Path(path).suffix.lower() != ".gif":
        raise SpecError(f"rs.record writes a GIF, so the path must end in .gif; not {str(path)!r}.")
    if not isinstance(env, gym.Env) or env.render_mode != "rgb_array":
        raise SpecError(
            "rs.record takes one environment that renders pictures: "
            f"gymnasium.make(..., render_mode='rgb_array'); not {env!r}."
        )
    max_episode_steps = whole_number(max_episode_steps, "max_episode_steps")
    fps = finite(env.metadata.get("render_fps") or 4 if fps is None else fps, "fps")
    if fps < 0.01:
        raise SpecError(f"fps must be at least 0.01, not {fps:g}.")

    if (wrapper := wrapper_of(env, labels)) is None:
        weight = getattr(policy, "env_reward", 0.0)
        machine, env = task_of(policy, task), under_own_shield(env, policy, labels)
        env = wrapper = wrap(env, machine, labels, env_reward=weight)
    actor = Actor(policy, env, wrapper, task)
    require_graphviz("Recording a GIF")
    growing = wrapped_rollout(env, wrapper, actor, seed, max_episode_steps)
    with replacing(path) as scratch, scratch.open("wb") as file, closing(growing):
        next(growing)  # The reset, which may draw the task.
        require_whole(wrapper.machine, "rs.record draws the task, and so")
        moments = _moments(env, wrapper.machine, growing)
        last = write_gif(file, wrapper.machine, moments, min(fps, _FASTEST))
    return Episode(last.step, last.reward, last.outcome == "success")


def _moments(
    env: gym.Env[Any, Any], machine: RewardMachine, growing: Iterator[Rollout]
) -> Iterator[Moment]:
    yield Moment(env.render(), machine.initial, 0, 0.0, frozenset(), "")
    for number, rollout in enumerate(growing, 1):
        reward = sum((sum(step.amounts.values()) for step in rollout.steps), 0.0)
        outcome = Judge(machine).outcome(rollout) if rollout.is_over else ""
        state, label = rollout.steps[-1].state, rollout.labels[-1]
        yield Moment(
            env.render(), state, number, reward, label, outcome.replace("unfinished", "out of time")
        )

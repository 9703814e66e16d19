"""One episode as a GIF: the world beside the machine, whose current state is lit."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from rewardspec.arguments import finite, index, whole_number
from rewardspec.errors import SpecError
from rewardspec.evaluation.frames import Moment, write_gif
from rewardspec.files import StrPath, replacing
from rewardspec.formats.drawing import require_graphviz
from rewardspec.labels import Labels
from rewardspec.product.environments import wrappers_of
from rewardspec.wrappers import wrap
from rewardspec.wrappers.single import MachineReward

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
        policy: An agent from `rs.train`, a Stable-Baselines3 model, or a function from the
            wrapped observation to an action.
        path: The `.gif` file to write.
        labels: For a bare environment, as in `rs.wrap`.
        task: Which of an agent's tasks to show.
        seed: For the environment's `reset`.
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

    wrapper = next((layer for layer in wrappers_of(env) if isinstance(layer, MachineReward)), None)
    if wrapper is None:
        env = wrapper = wrap(env, _task_of(policy, task), labels)
    elif labels is not None:
        raise SpecError("This environment is already wrapped with its labels. Leave `labels` out.")
    act = _actor(policy, wrapper, task)
    require_graphviz("Recording a GIF")
    with replacing(path) as scratch, scratch.open("wb") as file:
        moments = _moments(env, wrapper, act, seed, max_episode_steps)
        last = write_gif(file, wrapper.machine, moments, min(fps, _FASTEST))
    return Episode(last.step, last.reward, last.outcome == "success")


def _moments(
    env: gym.Env[Any, Any],
    wrapper: MachineReward,
    act: Callable[[Any], Any],
    seed: int | None,
    max_episode_steps: int,
) -> Iterator[Moment]:
    obs, _ = env.reset(seed=seed)
    reward = 0.0
    yield Moment(env.render(), wrapper.machine_state, 0, reward, frozenset(), "")
    for step in range(1, max_episode_steps + 1):
        obs, _, terminated, truncated, info = env.step(act(obs))
        details = info["rewardspec"]
        reward += sum(details["rewards"].values())
        outcome = ""
        if terminated or truncated or step == max_episode_steps:
            failure = "no success" if terminated else "out of time"
            outcome = "success" if info["is_success"] else failure
        yield Moment(env.render(), details["next_state"], step, reward, details["label"], outcome)
        if outcome:
            return


def _is_agent(policy: Any) -> bool:
    return hasattr(policy, "tasks") and hasattr(policy, "act")


def _task_of(agent: Any, task: int) -> Any:
    if not _is_agent(agent):
        raise SpecError(
            "Only an agent from rs.train knows its task. For another policy, pass the wrapped "
            "environment: rs.record(rs.wrap(env, machine, labels), policy, path)."
        )
    return agent.tasks[index(task, "This agent's tasks", len(agent.tasks))]


def _actor(policy: Any, wrapper: MachineReward, task: int) -> Callable[[Any], Any]:
    """The policy as a function of the wrapped observation."""
    if _is_agent(policy):
        learnt, shown = _task_of(policy, task), wrapper.machine
        if (learnt.propositions, learnt.num_states) != (shown.propositions, shown.num_states):
            raise SpecError(
                f"The environment is wrapped with {shown!r}, but the agent's task {task} is "
                f"{learnt!r}. Choose the right one with task=."
            )
        return lambda _: policy.act(wrapper.bare_obs, wrapper.machine_state, task)
    if hasattr(policy, "predict"):
        # A model gives a discrete action as an array without axes, which cannot be a key.
        return lambda obs: policy.predict(obs, deterministic=True)[0][()]
    if not callable(policy):
        raise SpecError(
            "The policy is an agent from rs.train, a Stable-Baselines3 model, or a function from "
            f"observation to action; not {policy!r}."
        )
    return policy  # type: ignore[no-any-return]

"""Gymnasium environments that pay a machine's rewards."""

from typing import Any, overload

from gymnasium import Env
from gymnasium.vector import VectorEnv

from rewardspec.analysis.check import warn_once
from rewardspec.errors import SpecError
from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine
from rewardspec.shaping import Shaping
from rewardspec.wrappers.single import MachineReward
from rewardspec.wrappers.vector import VectorMachineReward


@overload
def wrap(
    env: Env[Any, Any],
    machine: RewardMachine,
    labels: Labels = None,
    *,
    shaping: Shaping | None = None,
    env_reward: float = 0.0,
    terminate: bool = True,
) -> MachineReward: ...


@overload
def wrap(
    env: VectorEnv[Any, Any, Any],
    machine: RewardMachine,
    labels: Labels = None,
    *,
    shaping: Shaping | None = None,
    env_reward: float = 0.0,
    terminate: bool = True,
) -> VectorMachineReward: ...


def wrap(
    env: Env[Any, Any] | VectorEnv[Any, Any, Any],
    machine: RewardMachine,
    labels: Labels = None,
    *,
    shaping: Shaping | None = None,
    env_reward: float = 0.0,
    terminate: bool = True,
) -> MachineReward | VectorMachineReward:
    """Put a task on a Gymnasium environment, for any RL library to learn.

    Args:
        env: A Gymnasium environment, or a `VectorEnv`.
        machine: The task.
        labels: Which propositions hold on a step: a mapping from name to function of an
            `Experience`, or one function that returns the true names. By default they are read
            from `info["labels"]`. In a `VectorEnv` the functions take and return batches.
        shaping: `rs.Shaping(gamma)`, with the learner's discount.
        env_reward: The weight of the environment's own reward.
        terminate: Whether to end the episode when nothing more can be paid. With a non-zero
            `env_reward`, only a reward with `ends=True` ends it.

    Returns:
        An environment that pays the machine's rewards. Its observation is a `Dict` that holds the
        machine's state under `"machine"`, and `info["is_success"]` says if the task is done.

    Example:
        >>> lake = gym.make("FrozenLake-v1", is_slippery=False)
        >>> env = rs.wrap(lake, rs.compile("F key", pay="once"), {"key": lambda e: e.next_obs == 1})
        >>> obs, info = env.reset(seed=0)
        >>> env.step(2)[:3]
        ({'observation': 1, 'machine': 1}, 1.0, True)
    """
    if not isinstance(env, Env | VectorEnv):
        remedy = (
            "For a Stable-Baselines3 VecEnv, wrap each environment in it: "
            "make_vec_env(lambda: rs.wrap(gym.make(...), machine, labels), n_envs)."
            if hasattr(env, "step_wait")
            else "Make one with gymnasium.make."
        )
        raise SpecError(f"rs.wrap takes a Gymnasium environment first, not {env!r}. {remedy}")
    wrapper: Any = MachineReward if isinstance(env, Env) else VectorMachineReward
    wrapped: MachineReward | VectorMachineReward = wrapper(
        env, machine, labels, shaping=shaping, env_reward=env_reward, terminate=terminate
    )
    if isinstance(machine, RewardMachine):
        warn_once(machine, shaping, env_reward, terminate)
    return wrapped

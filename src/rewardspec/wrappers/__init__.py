"""Gymnasium environments that pay a machine's rewards."""

import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, overload

from gymnasium import Env
from gymnasium.vector import VectorEnv

from rewardspec.analysis.check import warn_once
from rewardspec.errors import SpecError
from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine
from rewardspec.shaping import Shaping
from rewardspec.tasks import Tasks, is_many
from rewardspec.wrappers.many.single import MultiTaskReward
from rewardspec.wrappers.many.vector import VectorMultiTaskReward
from rewardspec.wrappers.shield import shielded
from rewardspec.wrappers.shield.guards import Predict
from rewardspec.wrappers.single import MachineReward
from rewardspec.wrappers.vector import VectorMachineReward

if TYPE_CHECKING:
    from pettingzoo import ParallelEnv

    from rewardspec.wrappers.parallel import ParallelMachineReward


@overload
def wrap(
    env: Env[Any, Any],
    machine: RewardMachine,
    labels: Labels = None,
    *,
    shaping: Shaping | None = None,
    env_reward: float = 0.0,
    terminate: bool = True,
    shield: RewardMachine | None = None,
    predict: Predict | None = None,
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


@overload
def wrap(
    env: Env[Any, Any],
    machine: Tasks,
    labels: Labels = None,
    *,
    shaping: Shaping | None = None,
    env_reward: float = 0.0,
    terminate: bool = True,
    propositions: Iterable[str] | None = None,
    shield: RewardMachine | None = None,
    predict: Predict | None = None,
) -> MultiTaskReward: ...


@overload
def wrap(
    env: VectorEnv[Any, Any, Any],
    machine: Tasks,
    labels: Labels = None,
    *,
    shaping: Shaping | None = None,
    env_reward: float = 0.0,
    terminate: bool = True,
    propositions: Iterable[str] | None = None,
) -> VectorMultiTaskReward: ...


@overload
def wrap(
    env: "ParallelEnv",
    machine: RewardMachine | Mapping[Any, RewardMachine | None],
    labels: Labels | Mapping[Any, Labels] = None,
    *,
    shaping: Shaping | None = None,
    env_reward: float = 0.0,
    terminate: bool = True,
) -> "ParallelMachineReward": ...


def wrap(
    env: Any,
    machine: Any,
    labels: Any = None,
    *,
    shaping: Shaping | None = None,
    env_reward: float = 0.0,
    terminate: bool = True,
    propositions: Iterable[str] | None = None,
    shield: RewardMachine | None = None,
    predict: Predict | None = None,
) -> Any:
    """Put a task on a Gymnasium environment, for any RL library to learn.

    Args:
        env: A Gymnasium environment, a `VectorEnv`, or a PettingZoo `ParallelEnv`.
        machine: The task. For a task in each episode, a list of machines or a function from a
            NumPy generator to one; `reset` draws it, or takes `options={"task": machine}`. For
            several agents, one for the team, or a mapping from each agent to its own.
        labels: Which propositions hold on a step: a mapping from name to function of an
            `Experience`, or one function that returns the true names. By default they are read
            from `info["labels"]`. In a `VectorEnv` the functions take and return batches.
        shaping: `rs.Shaping(gamma)`, with the learner's discount.
        env_reward: The weight of the environment's own reward.
        terminate: Whether to end the episode when nothing more can be paid. With a non-zero
            `env_reward`, only a reward with `ends=True` ends it.
        propositions: With many tasks, all the names that they may use. By default, a sampler's
            own; or else those of the tasks, with the keys of `labels` or the environment's
            `propositions`. Given these, one machine counts as a list of one.
        shield: A machine for a safety formula. An action is masked if, by the environment's model,
            no policy could then keep that rule for certain. The mask is in `info["action_mask"]`
            and `action_masks()`, and a masked action is replaced by the first allowed one.
        predict: For a shield with no model: a function from an observation and an action to the
            label of that step, or to a list of all that it may have. It looks one step ahead.

    Returns:
        An environment that pays the machine's rewards. Its observation is a `Dict` that holds the
        machine's state under `"machine"`, and `info["is_success"]` says if the task is done.
        With many tasks, `"machine"` holds a vector that describes what is left to do. If the task
        `guesses`, each action has one more part, for the guess.

    Example:
        >>> lake = gym.make("FrozenLake-v1", is_slippery=False)
        >>> env = rs.wrap(lake, rs.compile("F key", pay="once"), {"key": lambda e: e.next_obs == 1})
        >>> obs, info = env.reset(seed=0)
        >>> env.step(2)[:3]
        ({'observation': 1, 'machine': 1}, 1.0, True)

        >>> office = gym.make("rewardspec/Office-v0")
        >>> env = rs.wrap(office, rs.samplers.chains(["coffee", "mail", "office"]))
        >>> env.reset(seed=0)[0]["machine"].shape
        (60,)
    """
    wrapper = _wrapper_for(env)
    env = shielded(env, shield, labels, predict)
    settings: Any = {"shaping": shaping, "env_reward": env_reward, "terminate": terminate}
    own = machine.values() if isinstance(machine, Mapping) else [machine]
    if propositions is not None or any(map(is_many, own)):
        if not isinstance(env, Env | VectorEnv):
            raise SpecError(
                "A PettingZoo environment takes one machine for the team, or a mapping from each "
                "agent to one machine. It cannot draw a task for each episode, and so takes no "
                "list, sampler or `propositions`."
            )
        many: Any = MultiTaskReward if isinstance(env, Env) else VectorMultiTaskReward
        return many(env, machine, labels, propositions=propositions, **settings)
    wrapped = wrapper(env, machine, labels, **settings)
    for each in own:
        if isinstance(each, RewardMachine):
            warn_once(each, shaping, env_reward, terminate)
    return wrapped


def _wrapper_for(env: Any) -> Any:
    if isinstance(env, Env | VectorEnv):
        return MachineReward if isinstance(env, Env) else VectorMachineReward
    zoo = sys.modules.get("pettingzoo")
    if zoo and isinstance(env, zoo.ParallelEnv):
        from rewardspec.wrappers.parallel import ParallelMachineReward

        return ParallelMachineReward
    remedy = "Make one with gymnasium.make."
    if zoo and isinstance(env, zoo.AECEnv):
        remedy = (
            "A PettingZoo environment must be a parallel one, in which the agents act together: "
            "make it with parallel_env(), or pettingzoo.utils.aec_to_parallel."
        )
    elif hasattr(env, "step_wait"):
        remedy = (
            "For a Stable-Baselines3 VecEnv, wrap each environment in it: "
            "make_vec_env(lambda: rs.wrap(gym.make(...), machine, labels), n_envs)."
        )
    raise SpecError(f"rs.wrap takes a Gymnasium environment first, not {env!r}. {remedy}")

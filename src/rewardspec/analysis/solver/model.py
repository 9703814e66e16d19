"""Reading the model of a tabular environment, and its product with a machine."""

import copy
import math
import reprlib
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rewardspec.analysis.solver.mdp import MDP
from rewardspec.arguments import finite
from rewardspec.arrays import Floats
from rewardspec.budget import check_limit, working_on
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.labels import Labeller, Labels
from rewardspec.machine import RewardMachine
from rewardspec.product.step import Rules
from rewardspec.product.tables import WorldTables
from rewardspec.rewards import Experience

TransitionTable = Mapping[Any, Any] | Sequence[Any]
"""Gymnasium's `P`: `P[state][action]` lists `(probability, next_state, reward, terminated)`."""

_TRANSFORMING = (gym.ObservationWrapper, gym.ActionWrapper, gym.RewardWrapper)
_HARMLESS = {
    "HumanRendering", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics",
    "RecordVideo", "RenderCollection", "TimeLimit",
}  # fmt: skip


class Outcome(NamedTuple):
    """One thing that can happen, with states and actions under the user's names."""

    experience: Experience
    probability: float = 1.0
    reward: float = 0.0
    terminated: bool = False


@dataclass(frozen=True, eq=False)
class Model:
    """A process, with its start distribution and the user's names for its states and actions."""

    mdp: MDP
    start: Floats
    states: Sequence[Any]
    actions: Sequence[Any]

    def from_start(self, values: Floats) -> float:
        """The expectation at the start of a number that is given for each state."""
        possible = self.start > 0
        return float(self.start[possible] @ values[possible])

    def transitions(self) -> list[tuple[Any, Any, Any]]:
        """The state, the action and the next state of each transition, by name."""
        mdp, states, actions = self.mdp, self.states, self.actions
        triples = zip(mdp.state, mdp.action, mdp.next_state, strict=True)
        return [(states[state], actions[action], states[after]) for state, action, after in triples]


def read_model(
    env: gym.Env[Any, Any] | TransitionTable,
    machine: RewardMachine | None = None,
    labels: Labels = None,
    env_reward: float | None = None,
) -> Model:
    """The process that `rs.wrap(env, machine, labels)` would run. Its states are `(obs, q)`."""
    if machine is None and (labels is not None or env_reward is not None):
        raise SpecError("labels and env_reward apply to a machine, but none was given.")
    if not isinstance(machine, RewardMachine | None):
        raise SpecError(
            f"The task must be one machine, such as rs.compile('F a'); not {machine!r}."
        )
    outcomes, start = _dynamics(env)
    world = tabulate(outcomes, start)
    if machine is None:
        return world
    experiences = [outcome.experience for outcome in outcomes]
    return _product(world, experiences, machine, labels, env_reward or 0.0)


def tabulate(outcomes: Sequence[Outcome], start: Mapping[Any, float]) -> Model:
    """Number the states and actions: integers in their own order, other names as they come."""
    if not outcomes:
        raise SpecError("The problem has no transitions.")
    experiences, probability, reward, terminated = zip(*outcomes, strict=True)
    sources, moves, targets, _ = zip(*experiences, strict=True)
    states, actions = _numbered([*sources, *targets, *start]), _numbered(moves)
    mdp = MDP(
        len(states),
        len(actions),
        state=np.array([states[name] for name in sources]),
        action=np.array([actions[name] for name in moves]),
        next_state=np.array([states[name] for name in targets]),
        probability=np.array(probability, dtype=float),
        reward=np.array(reward, dtype=float),
        terminated=np.array(terminated, dtype=bool),
    )
    # Rounding in the table must not let probability grow from step to step.
    totals = mdp.expected(np.ones(len(outcomes)))[mdp.state, mdp.action]
    mdp = replace(mdp, probability=mdp.probability / totals)
    return Model(mdp, np.array([start.get(name, 0.0) for name in states]), [*states], [*actions])


def _numbered(names: Iterable[Any]) -> dict[Any, int]:
    try:
        distinct = list(dict.fromkeys(names))
    except TypeError as error:
        raise SpecError(f"States and actions must be hashable, as tuples are: {error}.") from None
    if all(isinstance(name, int | np.integer) for name in distinct):
        distinct = sorted(map(int, distinct))
    return {name: index for index, name in enumerate(distinct)}


def _dynamics(env: gym.Env[Any, Any] | TransitionTable) -> tuple[list[Outcome], dict[Any, float]]:
    """Everything that can happen, and the probability of each start."""
    if isinstance(env, Mapping | list):
        outcomes = _read_table(env)
        return outcomes, {outcome.experience.obs: 1.0 for outcome in outcomes[:1]}
    world: Any = _without_wrappers(env)
    if isinstance(tables := getattr(world, "tables", None), WorldTables):
        return _read_tables(tables, world)
    if not hasattr(world, "P") or getattr(world, "fickle_passenger", False):
        raise SpecError(
            f"{reprlib.repr(env)} offers no complete model. An exact solution needs a Gymnasium "
            "environment with a table `P`, as FrozenLake has, or with `.tables`, as Office has."
        )
    return _read_table(world.P), _start(world)


def _read_tables(tables: WorldTables, env: Any) -> tuple[list[Outcome], dict[Any, float]]:
    start, *columns = tables.outcomes(env)
    infos, possible = [{"labels": label} for label in tables.labels], np.nonzero(columns[2])
    rows = zip(*(a.tolist() for a in (*possible[:2], *(c[possible] for c in columns))), strict=True)
    return [
        Outcome(Experience(obs, action, next_obs, infos[label]), probability, 0.0, terminated)
        for obs, action, next_obs, label, probability, terminated in rows
    ], dict(enumerate(start.tolist()))


def _without_wrappers(env: Any) -> Any:
    while isinstance(env, gym.Wrapper):
        name = type(env).__name__
        spaces = (env.observation_space, env.action_space)
        if isinstance(env, _TRANSFORMING) or spaces != (
            env.env.observation_space,
            env.env.action_space,
        ):
            raise SpecError(
                f"The wrapper {name} changes the environment, so its model no longer describes "
                "it. Pass env.unwrapped, with any machine and labels as separate arguments."
            )
        if name not in _HARMLESS and type(env).step is not gym.Wrapper.step:
            message = f"The model is that of env.unwrapped: whatever {name} changes is left out."
            warnings.warn(message, RewardWarning, stacklevel=5)
        env = env.env
    return env


def _start(world: Any) -> dict[Any, float]:
    if hasattr(world, "initial_state_distrib"):
        return dict(enumerate(map(float, world.initial_state_distrib)))
    trial = copy.deepcopy(world)
    starts = {trial.reset(seed=seed)[0] for seed in range(32)}
    if len(starts) > 1:
        raise SpecError(
            "The environment starts in different states. Give it `initial_state_distrib`, the "
            "probability of each, as Gymnasium's toy-text environments have."
        )
    return dict.fromkeys(starts, 1.0)


def _read_table(table: TransitionTable) -> list[Outcome]:
    outcomes, place = [], "P"
    try:
        for obs, row in _items(table):
            place = f"P[{obs!r}]"
            for action, entries in _items(row):
                place, total = f"P[{obs!r}][{action!r}]", 0.0
                for chance, next_obs, reward, terminated in entries:
                    if not chance >= 0:
                        raise ValueError(f"{chance} is no probability")
                    if chance > 0:
                        experience = Experience(obs, action, next_obs, {"prob": chance})
                        reward = finite(reward, "a reward")
                        outcomes.append(Outcome(experience, chance, reward, terminated))
                        total += chance
                if entries and not math.isclose(total, 1, rel_tol=1e-6):
                    raise ValueError(f"its probabilities add up to {total:g}, not 1")
    except (TypeError, ValueError) as error:
        raise SpecError(
            f"Cannot read {place}: {str(error).rstrip('.')}. P[state][action] is a list of "
            "(probability, next_state, reward, terminated)."
        ) from None
    sources = [outcome.experience.obs for outcome in outcomes]
    listed = _numbered([*sources, *(obs for obs, _ in _items(table))])
    for (obs, action, next_obs, _), _, _, terminated in outcomes:
        if not terminated and not (isinstance(next_obs, Hashable) and next_obs in listed):
            raise SpecError(f"P[{obs!r}][{action!r}] goes on to {next_obs!r}, which is not in P.")
    return outcomes


def _items(table: TransitionTable) -> Iterable[tuple[Any, Any]]:
    return table.items() if isinstance(table, Mapping) else enumerate(table)


def _product(
    world: Model,
    experiences: Sequence[Experience],
    machine: RewardMachine,
    labels: Labels,
    env_reward: float,
) -> Model:
    """Each transition of the world from each machine state. `(obs, q)` has the number obs·Q + q."""
    size, base = machine.num_states, world.mdp
    with working_on("the product of the environment and the machine"):
        check_limit("max_states", base.num_states * size)
    seen = list(map(Labeller(labels, [machine]), experiences))
    rules = Rules(machine, env_reward=env_reward)
    step = rules.step_all(seen, experiences, base.reward, base.terminated)
    mdp = MDP(
        base.num_states * size,
        base.num_actions,
        state=(base.state[:, None] * size + np.arange(size)).ravel(),
        action=base.action.repeat(size),
        next_state=(base.next_state[:, None] * size + step.state).ravel(),
        probability=base.probability.repeat(size),
        reward=step.reward.ravel(),
        terminated=step.terminated.ravel(),
    )
    start = np.outer(world.start, np.arange(size) == machine.initial).ravel()
    return Model(mdp, start, [(obs, q) for obs in world.states for q in range(size)], world.actions)

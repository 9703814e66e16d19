"""What a tabular environment says that it does: its `P` or its `tables`, and where it starts."""

import math
import reprlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rewardspec.arguments import finite
from rewardspec.errors import SpecError
from rewardspec.product.tables import WorldTables
from rewardspec.rewards import Experience

TransitionTable = Mapping[Any, Any] | Sequence[Any]
"""Gymnasium's `P`: `P[state][action]` lists `(probability, next_state, reward, terminated)`."""


class Outcome(NamedTuple):
    """One thing that can happen, with states and actions under the user's names."""

    experience: Experience
    probability: float = 1.0
    reward: float = 0.0
    terminated: bool = False


def read_dynamics(world: Any) -> tuple[list[Outcome], dict[Any, float] | None]:
    """Everything that can happen, and the probability of each start if that is stated."""
    if isinstance(world, Mapping | list):
        outcomes = _read_table(world)
        return outcomes, {outcome.experience.obs: 1.0 for outcome in outcomes[:1]}
    if has_tables(world):
        return _read_tables(world.tables, world)
    if not hasattr(world, "P") or getattr(world, "fickle_passenger", False):
        name = type(world).__name__ if isinstance(world, gym.Env) else reprlib.repr(world)
        raise SpecError(
            f"{name} offers no complete model. An exact solution needs a Gymnasium "
            "environment with a table `P`, as FrozenLake has, or with `.tables`, as Office has."
        )
    outcomes = _read_table(world.P)
    return outcomes, _read_start(world) if hasattr(world, "initial_state_distrib") else None


def has_tables(world: Any) -> bool:
    return isinstance(getattr(world, "tables", None), WorldTables)


def count_transitions(world: Any) -> int:
    """How many outcomes the model lists, without reading them. 0 if that cannot be told."""
    if has_tables(world):
        tables = world.tables
        if tables.probability is None:
            return np.size(tables.next_state)
        return int(np.count_nonzero(tables.probability))
    try:
        return sum(len(entries) for _, row in _items(world.P) for _, entries in _items(row))
    except (AttributeError, TypeError):
        return 0


def numbered(names: Iterable[Any]) -> dict[Any, int]:
    try:
        distinct = list(dict.fromkeys(names))
    except TypeError as error:
        raise SpecError(f"States and actions must be hashable, as tuples are: {error}.") from None
    if all(isinstance(name, int | np.integer) for name in distinct):
        distinct = sorted(map(int, distinct))
    return {name: index for index, name in enumerate(distinct)}


def _read_tables(tables: WorldTables, env: Any) -> tuple[list[Outcome], dict[Any, float]]:
    start, *columns = tables.outcomes(env)
    infos, possible = [{"labels": label} for label in tables.labels], np.nonzero(columns[2])
    rows = zip(*(a.tolist() for a in (*possible[:2], *(c[possible] for c in columns))), strict=True)
    return [
        Outcome(Experience(obs, action, next_obs, infos[label]), probability, 0.0, terminated)
        for obs, action, next_obs, label, probability, terminated in rows
    ], dict(enumerate(start.tolist()))


def _read_start(world: Any) -> dict[Any, float]:
    """`initial_state_distrib`: a mapping by state, or an array in the order of the states."""
    given, states = world.initial_state_distrib, numbered(obs for obs, _ in _items(world.P))
    space = getattr(world, "observation_space", None)
    try:
        names: Iterable[Any] = range(len(given))
        if isinstance(given, Mapping):
            names, given = given.keys(), given.values()
        elif len(given) == len(states):
            names = states
        elif isinstance(space, gym.spaces.Discrete) and len(given) == space.n:
            names = range(space.start, space.start + space.n)
        start = dict(zip(names, map(float, given), strict=True))
        for name, chance in start.items():
            if not chance >= 0:
                raise ValueError(f"{chance} is no probability")
            if chance and name not in states:
                raise ValueError(f"it starts in {name!r}, which is not in P")
        if not math.isclose(total := sum(start.values()), 1, rel_tol=1e-6):
            raise ValueError(f"its probabilities add up to {total:g}, not 1")
    except (TypeError, ValueError) as error:
        raise SpecError(
            f"Cannot read initial_state_distrib: {str(error).rstrip('.')}. It gives the "
            "probability of starting in each state, as an array or as a dict."
        ) from None
    return start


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
    listed = numbered([*sources, *(obs for obs, _ in _items(table))])
    for (obs, action, next_obs, _), _, _, terminated in outcomes:
        if not terminated and not (isinstance(next_obs, Hashable) and next_obs in listed):
            raise SpecError(f"P[{obs!r}][{action!r}] goes on to {next_obs!r}, which is not in P.")
    return outcomes


def _items(table: TransitionTable) -> Iterable[tuple[Any, Any]]:
    return table.items() if isinstance(table, Mapping) else enumerate(table)

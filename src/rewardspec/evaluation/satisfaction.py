"""`rs.satisfaction`: the exact probability of meeting a task, at best or under a given policy."""

import reprlib
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import cache
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np

from rewardspec.analysis.check import check
from rewardspec.analysis.solver.dynamics import TransitionTable
from rewardspec.analysis.solver.mdp import MDP
from rewardspec.analysis.solver.model import Model, joint_actions, read_world
from rewardspec.analysis.solver.readings import Readings
from rewardspec.analysis.solver.real_world import name_of
from rewardspec.analysis.solver.sparse import best_chances
from rewardspec.arguments import instance_of
from rewardspec.budget import check_limit, working_on
from rewardspec.errors import LimitError, RewardWarning, SpecError
from rewardspec.evaluation.followers import Follower, follower_of
from rewardspec.evaluation.policies import wrapper_of
from rewardspec.labels import Labels
from rewardspec.lazy import require_whole
from rewardspec.machine import Fired, RewardMachine, guesses, lap_rewards
from rewardspec.product.guess import labelled
from rewardspec.product.step import Rules
from rewardspec.success import Success


def satisfaction(
    env: gym.Env[Any, Any] | TransitionTable,
    machine: RewardMachine,
    labels: Labels = None,
    *,
    policy: Any = None,
) -> float:
    """Work out the exact probability of meeting a task in a tabular environment.

    There is no time limit and no discount. A goal that never ends is met if its formula holds on
    the infinite trace, where an environment that terminates repeats its last label. Any other task
    is met if the episode ends as a success or, never ending, is a success from some step on.

    Args:
        env: An environment with a model, as for `rs.solve`, which is checked in the same way.
        machine: The task.
        labels: As for `rs.wrap`.
        policy: An agent or a solution from `rs.solve`, which follows its own task; an array
            `[obs, q]` or a function of `(obs, q)`; or a model or a function for the wrapped
            observation. It must be deterministic, and have no memory.

    Returns:
        The highest probability that any policy has; or that of `policy`.

    Example:
        >>> task, labels = rs.compile("F goal", pay="once"), {"goal": lambda e: e.next_obs == 15}
        >>> round(17 * rs.satisfaction(gym.make("FrozenLake-v1"), task, labels), 9)
        14.0
    """
    instance_of(machine, RewardMachine, "The task must be one machine, such as rs.compile('F a')")
    require_whole(machine, "rs.satisfaction")
    if isinstance(env, gym.Env) and wrapper_of(env, None):
        raise SpecError("Give rs.satisfaction the bare environment, with the task and the labels.")
    judged = _Judged(machine)
    if not judged.success.is_possible:
        raise SpecError(
            "This task pays nothing positive, so no episode counts as a success. State what is to "
            'hold as a formula with a positive value, such as rs.compile("G !hole").'
        )
    with suppress(LimitError):
        for finding in (each for each in check(machine) if each.code == "finite-trace"):
            warnings.warn(str(finding), RewardWarning, stacklevel=2)
    follower = None if policy is None else follower_of(policy, machine, env)
    tasks = [judged.rules, *([follower.rules] if follower else [])]
    with working_on("the product of the environment and the machine"):
        world, readings, doubts = read_world(env, tasks, labels, is_timed=True)
        for doubt in doubts:
            warnings.warn(doubt, RewardWarning, stacklevel=2)
        assert readings
        return _Product(world, readings, judged, follower).chance()


class _Judged:
    """The task that is to be met. Its state is that of the machine, and what has been collected."""

    def __init__(self, machine: RewardMachine) -> None:
        self.rules, self.success = Rules(machine), Success(machine)
        self.start = machine.initial, Fired()
        success = self.success
        self._matters = success.goals | success.choices | success.standing

    def step(
        self, state: tuple[int, Fired], true: frozenset[str], experience: Any, is_over: bool
    ) -> tuple[Hashable, bool, bool, Fired]:
        """The next state, whether the episode ends, whether it is a success so far, and laps."""
        (q, collected), success = state, self.success
        step = self.rules.step(q, true, experience, env_terminated=is_over)
        last = self.rules.step(q, true, experience, env_terminated=is_over, truncated=True)
        so_far = success.collect(collected, q, last.paid, last.amounts) | success.laps
        holds = success.holds(so_far, step.state, last.amounts, true if is_over else None)
        collected = success.collect(collected, q, step.paid, step.amounts) & self._matters
        return (step.state, collected), step.terminated, holds, step.paid & success.laps


class _Product:
    """All that can follow the starts. A state is the world's, the task's and the policy's.

    The task's own guess stays free under a policy, so that it is the trace that is judged.
    """

    def __init__(
        self, world: Model, readings: Readings, judged: _Judged, follower: Follower | None
    ) -> None:
        self._world, self._readings, self._judged, self._follower = (
            world,
            readings,
            judged,
            follower,
        )
        self._guesses = range(1 + guesses(judged.rules.machine))
        self._step, self._choices = cache(self._step_of), cache(self._choices_at)
        joint = joint_actions(world.actions, bool(follower and guesses(follower.rules.machine)))
        # An action with a name of its own is that action without the guess.
        self._numbers = {name: n for each in (world.actions, joint) for n, name in enumerate(each)}

        mdp, kinds = (
            world.mdp,
            dict[Hashable, int](),
        )  # Those that read alike, by the first of them.
        self._leaving = defaultdict[int, dict[int, list[Any]]](dict)
        columns = mdp.state, mdp.action, mdp.next_state, mdp.probability, mdp.terminated
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for number, (obs, action, next_obs, chance, ended) in enumerate(rows):
            kind = kinds.setdefault((readings.expected[number], ended), number)
            self._leaving[obs].setdefault(action, []).append((next_obs, chance, kind))

    def chance(self) -> float:
        starts = np.flatnonzero(self._world.start)
        states = [(obs, self._judged.start, 0) for obs in starts.tolist()]
        *parts, laps = zip(*self._transitions(states), strict=True)
        state, action, target, chance, holds, ends = map(np.array, parts)
        sizes = len(states), len(self._guesses) * self._world.mdp.num_actions
        mdp = MDP(*sizes, state, action, target, chance, (holds & ends).astype(float), ends)
        recurring = [np.array([lap in own for own in laps]) for lap in self._judged.success.laps]
        chances = best_chances(mdp, holds, recurring)[: len(starts)]
        return float((self._world.start[starts] @ chances).clip(0, 1))

    def _transitions(self, states: list[Any]) -> Iterator[tuple[Any, ...]]:
        """The `states` grow to all that can be reached."""
        known = {state: number for number, state in enumerate(states)}
        for source, (obs, state, q) in enumerate(states):
            check_limit("max_states", len(states))
            for (action, own_guess), guess in product(self._choices(obs, q), self._guesses):
                choice = action + guess * self._world.mdp.num_actions
                for next_obs, chance, kind in self._leaving[obs][action]:
                    *after, ends, holds, laps = self._step(state, q, kind, guess, own_guess)
                    target = source if ends else known.setdefault((next_obs, *after), len(states))
                    if target == len(states):
                        states.append((next_obs, *after))
                    yield source, choice, target, chance, holds, ends, laps

    def _step_of(
        self, state: Any, q: int, kind: int, guess: int, own_guess: int
    ) -> tuple[Any, ...]:
        true, step = self._readings.expected[kind].true, self._readings.experiences[kind]
        is_over, is_lost = bool(self._world.mdp.terminated[kind]), False
        if follower := self._follower:
            own = follower.rules.step(q, labelled(true, own_guess), step)
            is_lost = own.terminated and not is_over and bool(lap_rewards(follower.rules.machine))
            q, is_over = own.state, is_over or own.terminated
        after, ends, holds, laps = self._judged.step(state, labelled(true, guess), step, is_over)
        # A policy that has lost its laps has no last label to repeat. It just stops.
        is_cut_off = is_lost and bool(self._judged.success.laps)
        return after, q, ends, holds and not is_cut_off, laps

    def _choices_at(self, obs: int, q: int) -> list[tuple[int, int]]:
        """Each action that may be taken, with the policy's own guess."""
        actions, name = self._leaving[obs], self._world.states[obs]
        if not (self._follower and actions):
            return [(action, 0) for action in actions]
        chosen = name_of(self._follower.act(name, q))
        own_guess, action = divmod(self._numbers.get(chosen, -1), self._world.mdp.num_actions)
        if own_guess < 0 or action not in actions:
            raise SpecError(
                f"At {name!r} in state {q}, the policy gives {reprlib.repr(chosen)}, which is not "
                "an action there."
            )
        return [(action, own_guess)]

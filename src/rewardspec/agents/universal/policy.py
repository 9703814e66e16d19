"""The policy for one machine, made from the skills alone."""

import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rewardspec.agents.tabular.world import below_one
from rewardspec.agents.universal.counts import keys_of
from rewardspec.agents.universal.guesses import guessing_states, with_guesses_made
from rewardspec.agents.universal.loops import RecentSteps
from rewardspec.agents.universal.network import OptionNetwork, Weights, value_from
from rewardspec.agents.universal.options import Option, joined
from rewardspec.agents.universal.planning import MOST_OPTIONS, Planner, Stage
from rewardspec.agents.universal.skills import Skills
from rewardspec.agents.universal.windows import Windows
from rewardspec.lazy import LazyMachine
from rewardspec.machine import RewardMachine
from rewardspec.product.task_states import TaskStates

_QUIET_SECONDS, _QUIET_VALUES = 1.0, 4 * 10**6
_BATCHES = np.array([1, 4, MOST_OPTIONS])  # Each size is compiled once.
_TEMPERATURE = 0.15
_MOST_WINDOWS = 32


def policy_for(skills: Skills, machine: RewardMachine) -> "TaskPolicy | LazyPolicy":
    return (LazyPolicy if isinstance(machine, LazyMachine) else TaskPolicy)(skills, machine)


def windows_of(skills: Skills, machine: Any) -> Windows:
    gamma = below_one(skills.task_gamma) if skills.counts else skills.gamma
    return Windows(machine, skills.labels_for(machine.propositions), gamma)


class LazyPolicy:
    """Plans anew whenever the machine's state changes."""

    def __init__(self, skills: Skills, machine: Any) -> None:
        self._skills, self._windows = skills, windows_of(skills, machine)
        self._policies: dict[Any, TaskPolicy] = {}

    def act(self, obs: list[Any], q: Any) -> Any:
        return self._policy(q).act(obs, 0)

    def value(self, obs: list[Any], q: Any) -> float:
        return self._policy(q).value(obs, 0)

    def forget(self) -> None:
        for policy in self._policies.values():
            policy.forget()

    def _policy(self, q: Any) -> "TaskPolicy":
        policy = self._policies.pop(q, None) or TaskPolicy(self._skills, self._windows.around(q))
        if len(self._policies) == _MOST_WINDOWS:
            del self._policies[next(iter(self._policies))]
        return self._policies.setdefault(q, policy)


class TaskPolicy:
    """Follows the plan over the counts where there is one, and otherwise the network."""

    def __init__(self, skills: Skills, machine: Any) -> None:
        labels = skills.labels_for(machine.propositions)
        self._guessing = guessing_states(machine, labels)
        states = TaskStates([with_guesses_made(machine, self._guessing)])
        self._skills, self._state_of = skills, states.of_task[0].tolist()
        self.recent = RecentSteps(skills.network.controls)
        self._stages = stages_of(skills, states, shows_progress=True)
        following = states.moves_of(labels).next
        # To go round and round is right where the aim is to stay safe, or to be paid again.
        self._to_leave = {
            state
            for state, stage in self._stages.items()
            if any(stage.worths)
            and all(following[r.first.goal, state] != state for r in stage.routes)
        }
        self._arrays: dict[int, tuple[Option, Any]] = {}
        self._counted: tuple[Any, Any] | None = None
        if self._stages and (counts := skills.counts):
            size = counts.size_for(states)
            with _bar(states.end, None) if size > _QUIET_VALUES else nullcontext():
                self._counted = counts.plan(
                    states, labels, below_one(skills.task_gamma), skills.limit
                )

    def act(self, obs: list[Any], q: int) -> Any:
        """The choices that make the best action, unless that has led round and round."""
        state, key = self._state_of[q], zlib.crc32(keys_of([part[None] for part in obs]))
        choices, _ = self._best(obs, state, self._noise(key), self.recent.penalties(state, key))
        if state in self._to_leave:
            self.recent.add(state, key, choices)
        return choices

    def forget(self) -> None:
        self.recent.clear()

    def guesses_in(self, q: int) -> bool:
        return bool(self._guessing[q])

    def value(self, obs: list[Any], q: int) -> float:
        return self._best(obs, self._state_of[q], self._noise(0), None)[1]

    def _best(self, obs: list[Any], state: int, noise: Any, penalties: Any) -> tuple[Any, float]:
        skills, counts = self._skills, self._skills.counts
        if state not in self._stages:
            return np.zeros(skills.network.controls[0], np.int32), 0.0
        if self._counted and counts and (number := counts.number_of(obs)) is not None:
            choices, value = (table[number, state] for table in self._counted)
            # Where the counts are exact, to come back is bad luck and no error.
            if np.isfinite(value) and (penalties is None or counts.are_exact):
                return choices, float(value)
        bonus = np.float32(noise if penalties is None else noise - penalties)
        choices, share = _best_of(skills.network, skills.weights, obs, *self._options(state), bonus)
        idle, _, worths = self._stages[state]
        return np.asarray(choices), float(idle + max(worths) * np.asarray(share).item())

    def _options(self, state: int) -> tuple[Option, Any]:
        """With their worths as shares of the largest, which may be too small for 32 bits."""
        if state not in self._arrays:
            _, routes, worths = self._stages[state]
            rows = np.arange(_BATCHES[_BATCHES.searchsorted(len(routes))]) % len(routes)
            options = joined([r.option(self._skills.network.slots) for r in routes], np.stack)
            shares = np.divide(worths, max(worths) or 1).astype(np.float32)
            self._arrays[state] = options.take(rows), shares[rows]
        return self._arrays[state]

    def _noise(self, seed: int) -> Any:
        """Values are learned for a held action. One that is chosen anew on each step can circle a
        goal for ever, unless near ties are broken at random."""
        shape = self._skills.network.controls
        if self._skills.stride == 1:
            return np.zeros(shape)
        return np.random.default_rng(seed).gumbel(scale=_TEMPERATURE, size=shape)


def stages_of(skills: Skills, states: TaskStates, shows_progress: bool = False) -> dict[int, Stage]:
    labels = skills.labels_for(states.propositions)
    moves = states.moves_of(labels)
    reward = moves.reward
    if states.pays_at_end:
        # The agent does not see the clock, so any step may be the last.
        last = states.moves_of([states.marked(label, True) for label in labels])
        reward = reward + (1 - skills.gamma) * (last.reward - reward)
    model = skills.goes_on, skills.value_of, skills.gamma, skills.commonness, skills.error
    planner = Planner(moves.next.astype(np.intp), reward, *model)
    work, begun = planner.work(), time.monotonic()
    for _ in work:
        if shows_progress and time.monotonic() - begun > _QUIET_SECONDS:
            with _bar(states.end, states.end) as show:
                for _ in work:
                    show(completed=len(planner.stages))
    return planner.stages


@contextmanager
def _bar(states: int, total: int | None) -> Iterator[Any]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True)) as progress:
        bar = progress.add_task(f"Planning {states:,} states", total=total)
        yield partial(progress.update, bar)
        progress.update(bar, total=1, completed=1)


@partial(jax.jit, static_argnums=0)
def _best_of(
    network: OptionNetwork, weights: Weights, obs: Any, options: Option, worths: Any, bonus: Any
) -> Any:
    rows = [jnp.broadcast_to(part, (len(worths), len(part))) for part in obs]
    level, advantages = network.outputs(weights, rows, options)
    values = worths * value_from(level, advantages)
    return (advantages[values.argmax()] + bonus).argmax(axis=-1), values.max()

"""The rules of several machines in one set of arrays, so that each row can follow its own."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from rewardspec.automata.align import side_by_side
from rewardspec.machine import RewardMachine
from rewardspec.product.step import Rules, Transition
from rewardspec.rewards import Experience

_BY_REWARD = ("constants", "_final_rewards", "_at_end", "_once")


class Stack:
    """Steps rows of tasks with no loop over the tasks, so what JAX traces does not grow with them.

    The states of all machines are numbered in turn, and a task's rewards take the first places
    along an axis that is as long as the most that any has. `Rules` then does the step, once its
    arrays for the rewards have been looked up for each row.

    Attributes:
        sizes: Each task's number of states.
        functions: The distinct values that are functions.
    """

    def __init__(self, rules: Sequence[Rules], propositions: Sequence[str]) -> None:
        machines: list[Any] = [each.machine for each in rules]
        self.sizes = np.array([machine.num_states for machine in machines])
        self._first = np.cumsum(self.sizes) - self.sizes
        self._terminal = np.array([-1 if m.terminal is None else m.terminal for m in machines])
        self._pays_at_end = np.array([each.pays_at_end for each in rules])

        # Each machine keeps its order of variables: a level is a column that depends on the task.
        variables = [machine.automaton.variables for machine in machines]
        self._levels = tuple(map(str, range(max(map(len, variables)))))
        column = {name: place for place, name in enumerate(propositions)}
        self._columns = _padded([[column[name] for name in own] for own in variables], int)
        automata = [replace(machine.automaton, variables=self._levels) for machine in machines]
        longest = max((machine.rewards for machine in machines), key=len)
        self._machine = RewardMachine(side_by_side(automata), longest)

        values = [[reward.payment for reward in machine.rewards] for machine in machines]
        functions = {id(value): value for own in values for value in own if callable(value)}
        self.functions = list(functions.values())
        number = {key: place for place, key in enumerate(functions, 1)}
        self._function = _padded([[number.get(id(v), 0) for v in own] for own in values], int)

        self._by_reward = {
            name: _padded([getattr(each, name) for each in rules], getattr(rules[0], name).dtype)
            for name in _BY_REWARD
        }
        shared = self._rules = copy(rules[0])
        shared.functions = list(range(len(longest))) if self.functions else []
        shared.potentials = np.concatenate([each.potentials for each in rules])
        shared.pays_at_end = bool(self._pays_at_end.any())
        shared._may_lose = any(each._may_lose for each in rules)
        stakes = [each._at_stake for each in rules]
        shared._at_stake = np.concatenate(
            [np.pad(own, [(0, 0), (0, len(longest) - own.shape[1])]) for own in stakes]
        )

    def step(
        self,
        task: Any,
        state: Any,
        truths: Sequence[Any],
        env_reward: Any,
        env_terminated: Any,
        truncated: Any,
        experience: Experience | None,
        xp: Any,
    ) -> Transition:
        """As `Rules.step_batch`, given an array for each proposition. States are the task's own."""
        task, state, *truths = xp.broadcast_arrays(*map(xp.asarray, (task, state, *truths)))
        first, terminal = xp.asarray(self._first)[task], xp.asarray(self._terminal)[task]
        rules: Any = copy(self._rules)
        rules.machine = SimpleNamespace(terminal=xp.where(terminal < 0, -1, first + terminal))
        vars(rules).update({name: xp.asarray(rows)[task] for name, rows in self._by_reward.items()})

        by_level = {}
        if self._levels:
            columns = xp.asarray(self._columns)[task]
            own = xp.take_along_axis(xp.stack(truths, axis=-1), columns, axis=-1)
            by_level = {level: own[..., place] for place, level in enumerate(self._levels)}
        amounts, function_of = 0.0, xp.asarray(self._function)[task]
        for number, function in enumerate(self.functions, 1):
            value = xp.asarray(function(experience))[..., None]
            amounts = xp.where(function_of == number, value, amounts)

        is_last = xp.asarray(self._pays_at_end)[task] & xp.logical_or(env_terminated, truncated)
        advanced = self._machine.advance_batch(first + state, by_level, xp)
        moves = rules.moves_to(first + state, *advanced, is_last, xp)
        step: Transition = rules.step_batch(
            first + state, moves, env_reward, env_terminated, amounts=amounts, xp=xp
        )
        return step._replace(state=step.state - first)


def _padded(rows: Sequence[Any], dtype: Any) -> Any:
    table = np.zeros((len(rows), max(map(len, rows))), dtype)
    for padded, row in zip(table, rows, strict=True):
        padded[: len(row)] = row
    return table

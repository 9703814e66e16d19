"""The live states of several tasks under one numbering, and the step's tables over them.

In the learners, a *state* is one of these numbers, `q` is a machine's own number for it, and the
environment's state is `obs`. The number after the last state, `end`, means that a task is over.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rewardspec.arguments import finite
from rewardspec.arrays import Floats
from rewardspec.automata.buchi import GUESS
from rewardspec.kernels import kernel
from rewardspec.machine import LAST, Fired, Machine, guesses, inputs, stacked
from rewardspec.product.step import MachineMoves, Rules, ending, settle
from rewardspec.rewards import Experience, Reward
from rewardspec.shaping import Shaping
from rewardspec.success import Success

_IDLE_DOUBLINGS = 10
_FROM_ENV = Reward("env_reward")


class Moves(NamedTuple):
    """What a label does in each state. With more axes in front, what each of many labels does.

    Attributes:
        next: The state that follows.
        reward: The sum of the constant rewards that are paid.
        pays: `[state, function]`, how many times each function value is paid.
    """

    next: Any
    reward: Any
    pays: Any


class Credits(NamedTuple):
    """What a label does for success in each state. That needs all `TaskStates.goals`.

    Attributes:
        goals: How many goals are paid.
        chosen: Whether one of the choices is, or the task has none.
        holds: Whether the rest of `Success` is met, if this step is the last.
    """

    goals: Any
    chosen: Any
    holds: Any


class TaskStates:
    """Numbers the states in which an episode can go on, task after task.

    Two are equal if they step alike, so that JAX can reuse the code that it compiled for one.

    Attributes:
        of_task: For each task, the state that each `q` is.
        task: For each state, its task.
        q: For each state, its number in that task's machine.
        starts: The state in which each task begins.
        goals: How many goals each task has.
        judged_at_end: For each state and `end`, whether its task has a reward at the end.
        propositions: Those of all the tasks, and any guess. Where one has a reward at the end,
            `LAST` is among them, and a label that holds it is that of an episode's last step.
        functions: One reward for each distinct function value. If the environment's own reward
            counts, it is the last, and every state pays it.
        variables: Those on whose values the potential depends.
        potential: For each state and `end`, the machine's part of Φ.
        extra_at: The values of `q` at which the user's potential is needed.
        frame_size: How many numbers `extra` gives; 0 if Φ depends on the state alone.
    """

    def __init__(
        self,
        tasks: Sequence[Machine],
        shaping: Shaping | None = None,
        alike: Any = None,
        env_reward: float = 0.0,
    ) -> None:
        """`alike` has a number for each `q` of each task in turn. Equal ones become one state."""
        self.tasks, self.shaping, self.env_reward = tuple(tasks), shaping, env_reward
        self._rules = [Rules(task, shaping, env_reward) for task in tasks]
        self.variables = sorted({name for rules in self._rules for name in rules.variables})
        self.pays_at_end = any(rules.pays_at_end for rules in self._rules)
        self.propositions = sorted({name for task in tasks for name in inputs(task)})
        self.guesses = guesses(*tasks)
        self.propositions += [LAST] * self.pays_at_end
        functions = {id(r.value): r for task in tasks for r in task.rewards if callable(r.payment)}
        self.functions: list[Reward] = [*functions.values(), *[_FROM_ENV] * bool(env_reward)]
        self._always = np.array([float(reward is _FROM_ENV) for reward in self.functions])
        number = {identity: n for n, identity in enumerate(functions)}
        called = [[number.get(id(r.payment), -1) for r in task.rewards] for task in tasks]
        self._uses = [1.0 * np.equal.outer(own, range(len(self.functions))) for own in called]

        offsets = np.cumsum([0, *(task.num_states for task in tasks)])
        live = np.concatenate([offsets[n] + r.live_states for n, r in enumerate(self._rules)])
        kinds = live if alike is None else alike[live]
        _, first, state = np.unique(kinds, return_index=True, return_inverse=True)
        self.end, self._kept = len(first), live[first]
        states = np.full(offsets[-1], self.end, np.int32)
        states[live] = state
        self.of_task = np.split(states, offsets[1:-1])
        self.task = offsets.searchsorted(self._kept, side="right") - 1
        self.q = self._kept - offsets[self.task]
        self.starts = np.array([own[t.initial] for own, t in zip(self.of_task, tasks, strict=True)])
        self.judged_at_end = np.append(
            np.array([r.pays_at_end for r in self._rules])[self.task], False
        )
        self._judges = [(Success(task), task) for task in tasks]
        self.goals = np.array([len(success.goals) for success, _ in self._judges])

        self.potential = self.gather([rules.potentials for rules in self._rules])
        self.discount = self._rules[0].discount
        self.extra_at: list[int] = sorted(set(self.q.tolist())) if shaping and shaping.extra else []
        self.moves: Callable[[frozenset[str]], Moves] = lru_cache(256)(self._moves_on)
        self.frame_size = len(self.extra_at) + len(self.variables)
        potential = self.potential.tobytes(), bool(self.extra_at), self.variables and shaping.gamma  # type: ignore[union-attr]
        self._identity = self.tasks, repr(potential), self.discount, env_reward

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TaskStates) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def gather(self, by_task: Sequence[NDArray[Any]], at_end: Any = 0) -> NDArray[Any]:
        """From a value for each `q` of each task, the value for each state and `end`."""
        live = np.concatenate(by_task)[self._kept]
        return np.concatenate([live, np.full((1, *live.shape[1:]), at_end, live.dtype)])

    def marked(self, true: frozenset[str], is_last: bool) -> frozenset[str]:
        """A step's label, given whether the environment or a time limit ends the episode there."""
        return true | {LAST} if is_last and self.pays_at_end else true

    def moves_of(self, labels: Sequence[frozenset[str]]) -> Moves:
        """The `moves` of several labels, along a new first axis: the tables that kernels read."""
        return Moves(*map(np.stack, zip(*map(self.moves, labels), strict=True)))

    def moves_batch(self, truths: Any, xp: Any) -> Moves:
        """`[..., state]` without `end`, from `[..., proposition]`. No label is ever listed."""
        return self._renumbered(slice(None), self._machine_moves(truths, xp), xp)

    def credits_of(self, labels: Sequence[frozenset[str]]) -> Credits:
        """`[label, state]` without `end`, for tasks that have no function values."""
        truths = np.array([[name in true for name in self.propositions] for true in labels], bool)
        return self.credits_batch(truths, np.zeros((len(labels), 0)), np)

    def credits_batch(self, truths: Any, amounts: Any, xp: Any) -> Credits:
        """`[..., state]` without `end`, from `[..., proposition]` and `[..., function]`."""
        moves, rules = self._machine_moves(truths, xp), self._stack[0]

        def of_rewards(part: str) -> Any:
            members = ((getattr(s, part), len(task.rewards)) for s, task in self._judges)
            return np.array(
                [index in own for own, count in members for index in range(count)], bool
            )

        def of_states(part: Callable[[Success], Any]) -> Any:
            return np.array([part(success) for success, _ in self._judges])[self.task]

        def count(part: str) -> Any:
            return (moves.paid & of_rewards(part)).sum(axis=-1)

        each = rules.constants + amounts @ np.concatenate(self._uses).T
        gains = moves.paid & (each[..., None, :] > 0)
        is_constant = ~np.isin(np.arange(len(rules.constants)), rules.functions)
        chosen = ((gains | (moves.paid & is_constant)) & of_rewards("choices")).any(axis=-1)
        holds = count("standing") == of_states(lambda success: len(success.standing))
        holds &= gains.any(axis=-1) | ~of_states(attrgetter("needs_payment"))
        holds &= moves.ends | ~of_states(attrgetter("needs_finish"))
        return Credits(count("goals"), chosen | of_states(lambda s: not s.choices), holds)

    def edge(self, task: int, q: int, next_q: int, fired: Fired) -> Moves:
        """The move along one edge of a task's machine, if the episode need not end there."""
        due = np.isin(np.arange(len(self.tasks[task].rewards)), list(fired))
        moves = self._rules[task].moves_to(q, next_q, due)
        return self._renumbered(slice(task, task + 1), moves, np)

    def step_all(
        self, moves: Moves, amounts: Any, env_terminated: Any, extras: Sequence[Any], xp: Any
    ) -> tuple[Any, Any, Any]:
        """`[..., state]`: what follows or `end`, what is earned, and that with shaping.

        Args:
            moves: From `moves_batch`.
            amounts: `[..., function]`, what each function value comes to if it is paid.
            extras: What `extra` gives before the step, and after it.
        """
        terminated, _ = ending(moves.next == self.end, env_terminated[..., None], False)
        paid = xp.where(moves.pays > 0, moves.pays * amounts[..., None, :], 0)
        earned = moves.reward + paid.sum(axis=-1)
        before, after = self.potential[:-1], xp.asarray(self.potential)[moves.next]
        if self.frame_size:
            before, after = (self.potential_with(extra, xp) for extra in extras)
            before = before[..., :-1]
            after = xp.where(terminated, 0, xp.take_along_axis(after, moves.next, axis=-1))
        reward = settle(earned, terminated, self.discount, before, after)
        return xp.where(terminated, self.end, moves.next), earned, reward

    def follow(
        self, state: int, true: frozenset[str], env_terminated: bool, truncated: bool
    ) -> tuple[int, bool]:
        """The next state of one episode, and whether that is over."""
        next_state = self.moves(true).next.item(state)
        return next_state, ending(next_state == self.end, env_terminated, truncated)[1]

    def amounts(
        self,
        true: frozenset[str],
        experience: Experience,
        state: int | None = None,
        env_reward: Any = 0.0,
    ) -> list[float]:
        """Each function value on a step. It is called only if some state, or this one, pays it."""
        if not self.functions:
            return []
        pays = self.moves(true).pays
        if self.guesses:
            pays = pays + self.moves(true ^ {GUESS}).pays
        are_paid = pays.any(axis=0) if state is None else pays[state]
        amounts = [
            reward.amount(experience) if is_paid else 0.0
            for reward, is_paid in zip(self.functions, are_paid, strict=True)
        ]
        if self.env_reward:
            amounts[-1] = self.env_reward * finite(env_reward, "The environment's reward")
        return amounts

    def extra(self, obs: Any, values: Any = ()) -> Floats:
        """All that Φ needs of an observation: the user's potential at each of `extra_at`, and then
        the `values` of the `variables`."""
        shaping: Any = self.shaping
        return np.array([*(shaping.extra_potential(obs, q) for q in self.extra_at), *values])

    def potential_with(self, extra: Any, xp: Any = np) -> Any:
        """`[..., state]` with `end`: all of Φ, given what `extra` returns."""
        potential, is_live = self.potential, np.arange(self.end + 1) < self.end
        if self.extra_at:
            places = np.append(np.searchsorted(self.extra_at, self.q), 0)
            potential = potential + xp.where(is_live, extra[..., places], 0)
        if self.variables:
            by_task = [self._margins(rules, extra, xp) for rules in self._rules]
            margins = xp.concatenate(by_task, axis=-1)[..., np.append(self._kept, 0)]
            potential = potential + xp.where(is_live, margins, 0)
        return potential

    def _margins(self, rules: Rules, extra: Any, xp: Any) -> Any:
        if rules.margins is None:
            return xp.zeros((*extra.shape[:-1], rules.machine.num_states))
        places = len(self.extra_at) + np.searchsorted(self.variables, rules.variables)
        return rules.margins.of_all(extra[..., places], xp)

    def idle_values(self, gamma: float) -> Floats:
        """The return from each state if nothing is ever true again.

        Measured from here, a task with running costs looks like one with a prize at its end, and
        the scale of the rewards makes no difference. So it is where values start.
        """
        next_state, values, _ = self.moves(frozenset())
        for _ in range(_IDLE_DOUBLINGS):
            values, next_state = values + gamma * values[next_state], next_state[next_state]
            gamma *= gamma
        return np.asarray(values)

    def _moves_on(self, true: frozenset[str]) -> Moves:
        by_task = enumerate(rules.moves_from_all(true, LAST in true) for rules in self._rules)
        parts = [self._renumbered(slice(task, task + 1), moves, np) for task, moves in by_task]
        next_state, reward, pays = zip(*parts, strict=True)
        # Unsigned indices spare compiled code a test for negative ones.
        unsigned = self.gather(next_state, self.end).astype(np.uint32)
        return Moves(unsigned, self.gather(reward), self.gather(pays))

    def _machine_moves(self, truths: Any, xp: Any) -> MachineMoves:
        rules, tested = self._stack
        states = xp.broadcast_to(self._kept, (*truths.shape[:-1], self.end))
        by_name = {name: truths[..., at] for name, at in tested.items()}
        next_q, due = rules.machine.advance_batch(states, by_name, xp)
        ends = xp.asarray(np.concatenate(self.of_task))[next_q] == self.end
        if self.env_reward:
            ends = self._stops(next_q, due, xp)
        if self.pays_at_end:
            ends = ends | (self.judged_at_end[:-1] & (truths[..., -1:] != 0))
        return rules.settled(next_q, due, ends, xp)

    def _stops(self, next_q: Any, due: Any, xp: Any) -> Any:
        """Where the environment pays too, a terminal state does not tell that an episode ends."""
        ends, first_q, first_reward = [], 0, 0
        for task, rules in enumerate(self._rules):
            own, machine = np.flatnonzero(self.task == task), rules.machine
            paid = due[..., own, first_reward : first_reward + len(machine.rewards)]
            ends.append(rules.moves_to(self.q[own], next_q[..., own] - first_q, paid, xp=xp).ends)
            first_q, first_reward = (
                first_q + machine.num_states,
                first_reward + len(machine.rewards),
            )
        return xp.concatenate(ends, axis=-1)

    @cached_property
    def _stack(self) -> tuple[Rules, dict[str, Any]]:
        """The tasks as one machine, and which proposition each of its names means in each state.

        One walk through its diagrams then serves all tasks, where JAX would compile one for each.
        """
        names = [name for name in self.propositions if name != LAST]
        if len(self.tasks) == 1:
            return self._rules[0], {name: np.array([n]) for n, name in enumerate(names)}
        machine, meanings = stacked(self.tasks)
        places = np.searchsorted(names, meanings)[self.task]
        return Rules(machine), {str(level): column for level, column in enumerate(places.T)}

    def _renumbered(self, tasks: slice, moves: MachineMoves, xp: Any) -> Moves:
        state_of, uses = (xp.asarray(np.concatenate(t[tasks])) for t in (self.of_task, self._uses))
        next_state = xp.where(moves.ends, self.end, state_of[moves.state])
        return Moves(next_state, moves.constant, moves.paid @ uses + self._always)


@kernel
def earnings(moves: Moves, label: int, state: int, amounts: Floats | None, step: int) -> float:
    """By the tables: what a label earns in a state. The function values are `amounts[step]`."""
    earned: float = moves.reward[label, state]
    if amounts is not None:
        for function in range(amounts.shape[1]):
            earned += moves.pays[label, state, function] * amounts[step, function]
    return earned


@kernel
def successor(
    moves: Moves, label: int, state: int, env_terminated: bool, truncated: bool
) -> tuple[int, bool, bool]:
    """By the tables: the next state, and whether the step is terminated, and done."""
    next_state = moves.next[label, state]
    terminated, done = ending(next_state == moves.next.shape[1] - 1, env_terminated, truncated)
    return next_state, terminated, done

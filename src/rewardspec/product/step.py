"""What a step pays, and whether it ends the episode. Everything else calls this, or its tables.

`ending` and `settle` are the rule itself, in arithmetic that serves numbers, NumPy, JAX and numba.
`Rules` applies it to one machine: for one step, for an array of steps, or from all states at once.
"""

import math
import zlib
from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rewardspec.arguments import finite, instance_of
from rewardspec.arrays import Indices
from rewardspec.errors import SpecError
from rewardspec.kernels import kernel
from rewardspec.lazy import are_terminal
from rewardspec.machine import Fired, Machine, RewardMachine, at_stake, end_rewards, essentials
from rewardspec.rewards import Experience
from rewardspec.shaping import Shaping, shaping_term
from rewardspec.shaping.margins import Margins

SETTINGS = ("machine", "shaping", "env_reward", "terminate")
_MOST_REMEMBERED = 2**16


@kernel
def ending(machine_ends: Any, env_terminated: Any, truncated: Any) -> tuple[Any, Any]:
    """Whether nothing can be earned after a step, and whether the episode is over.

    A truncation only stops the episode: values still bootstrap, and the potential is kept. But a
    machine with a reward at the end judges the episode there, and so ends it.
    """
    terminated = machine_ends | env_terminated
    return terminated, terminated | truncated


@kernel
def settle(earned: Any, terminated: Any, discount: Any, potential: Any, next_potential: Any) -> Any:
    """The reward that a learner gets: what the step earned, and the shaping term."""
    return earned + shaping_term(discount, potential, next_potential, terminated)


class Transition(NamedTuple):
    """One step of the environment and the machine together, or arrays of them.

    Attributes:
        state: The next machine state.
        reward: All that the step pays, shaping included.
        terminated: Whether nothing can be earned after it.
        done: Whether it is terminated or truncated.
        paid: The rewards paid: their indices, or for arrays a mask along one more axis.
        amounts: What they came to, without the costs: by name, or for arrays the function values
            along one more axis.
        potential: Φ after the step, which the caller of `Rules.step` hands to the next one.
    """

    state: Any
    reward: Any
    terminated: Any
    done: Any
    paid: Any
    amounts: Any
    potential: Any


class MachineMoves(NamedTuple):
    """The machine's part of some steps: `paid` is a mask, and `constant` sums what is a number."""

    state: Any
    paid: Any
    constant: Any
    ends: Any


class Rules:
    """A machine with the settings of `rs.wrap`.

    Attributes:
        functions: The indices of the rewards whose values are functions.
        costs: The indices of those that are costs.
        pays_at_end: Whether a reward has `pay="end"`, so that it matters which step is the last.
        potentials: The machine's part of Φ, for each state; 0 if there are `margins`.
        margins: That part, where it depends on the values of the machine's variables.
        summary: A few plain values by which a replay buffer tells that it has the same settings.
    """

    remembers = True

    def __init__(
        self,
        machine: Machine,
        shaping: Shaping | None = None,
        env_reward: float = 0.0,
        terminate: bool = True,
    ) -> None:
        if not isinstance(machine, RewardMachine | Machine):
            raise SpecError(
                f"The task must be one machine, not {machine!r}. Make it with rs.compile(formula) "
                "or rs.load(path); a + b is the machine that pays both."
            )
        instance_of(shaping, Shaping | None, "shaping is rs.Shaping(gamma), or None")
        instance_of(terminate, bool, "terminate is True or False")
        self.machine, self.shaping, self.terminate = machine, shaping, terminate
        self.env_reward = finite(env_reward, "env_reward, the weight of the environment's reward,")
        self.functions = [i for i, reward in enumerate(machine.rewards) if callable(reward.payment)]
        self.costs = Fired(index for index, reward in enumerate(machine.rewards) if reward.cost)
        self.constants = np.array([reward.constant for reward in machine.rewards])
        self.discount = shaping.discount if shaping else 1.0
        self.has_extra_potential = shaping is not None and shaping.extra is not None
        has_function = any(callable(reward.value) for reward in machine.rewards)
        self.reads_experience = has_function or self.has_extra_potential
        self._read_states()
        identity = self._sizes, machine.propositions, self.constants.tolist()
        checksum = zlib.crc32(repr(identity).encode())
        self.summary = (checksum, shaping and shaping.gamma, self.env_reward, terminate)
        self._final_rewards = np.array([reward.ends for reward in machine.rewards], bool)
        self._at_end = np.array([reward.pay == "end" for reward in machine.rewards], bool)
        self._once = np.array([reward.pay == "once" for reward in machine.rewards], bool)
        self._may_lose = any(reward.required for reward in machine.rewards)
        self.pays_at_end = bool(end_rewards(machine))
        self._remembered: dict[tuple[int, frozenset[str]], tuple[int, Fired, Any, bool]] = {}

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that make these rules again."""
        return {name: getattr(self, name) for name in SETTINGS}

    @property
    def can_end(self) -> bool:
        """Whether the machine may end an episode."""
        may_stop = self._final_rewards.any() or self._may_lose
        return bool(self._ends(self.machine.terminal is not None, may_stop))

    @property
    def live_states(self) -> Indices:
        """The states in which an episode can go on."""
        is_terminal = np.arange(self.machine.num_states) == self.machine.terminal
        return np.flatnonzero(~self._ends(is_terminal, np.zeros_like(is_terminal)))

    @property
    def state_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(self.machine.num_states)

    @property
    def variables(self) -> tuple[str, ...]:
        """Those whose values the potential needs, in the order in which it takes them."""
        return self.margins.variables if self.margins else ()

    def one_state(self, entry: Any) -> Any:
        """The state that an entry in an array of states, or an observation, stands for."""
        return int(entry)

    def shown(self, state: Any) -> Any:
        """A state as a member of `state_space`."""
        return state

    def potentials_of(self, states: Any, xp: Any = np) -> Any:
        return xp.asarray(self.potentials)[states]

    def potential(self, obs: Any, state: int, values: Any = None) -> float:
        """Φ(obs, state), for an episode that goes on."""
        if self.shaping is None:
            return 0.0
        own = self.margins.of(values, state) if self.margins else self.potentials.item(state)
        return own + self.shaping.extra_potential(obs, state)

    def step(
        self,
        state: int,
        true: frozenset[str],
        experience: Experience,
        env_reward: Any = 0.0,
        env_terminated: bool = False,
        truncated: bool = False,
        potential: float = 0.0,
        amounts: dict[str, float] | None = None,
        values: Any = None,
    ) -> Transition:
        """The scalar form. Given `amounts`, as from a recorded step, it calls no function value."""
        if self.pays_at_end and (env_terminated or truncated):
            move = self._move(state, true, is_last=True)
        else:
            move = self._remembered.get((state, true)) or self._remember(state, true)
        next_state, fired, constants, ends = move
        if amounts is None and (amounts := constants) is None:
            paid = [self.machine.rewards[index] for index in sorted(fired - self.costs)]
            amounts = {reward.name: reward.amount(experience) for reward in paid}
        terminated, done = ending(ends, env_terminated, truncated)
        reward, next_potential = math.fsum(amounts.values()), 0.0
        if self.env_reward:
            reward += self.env_reward * float(env_reward)
        if self.shaping:
            if not terminated:
                next_potential = self.potential(experience.next_obs, next_state, values)
            reward = settle(reward, terminated, self.discount, potential, next_potential)
        # Calling the class itself would add a thirtieth to the time of an evaluated step.
        fields = next_state, reward, terminated, done, fired, amounts, next_potential
        return tuple.__new__(Transition, fields)

    def charges(self, paid: Fired, experience: Experience | None) -> dict[str, float]:
        """What the costs among the rewards that a step has paid come to, by name."""
        due = (self.machine.rewards[index] for index in sorted(paid & self.costs))
        return {reward.name: reward.amount(experience) for reward in due}

    def step_batch(
        self,
        state: Any,
        moves: MachineMoves,
        env_reward: Any = 0.0,
        env_terminated: Any = False,
        truncated: Any = False,
        *,
        amounts: Any = None,
        experiences: Sequence[Experience | None] = (),
        values: Any = None,
        xp: Any = np,
    ) -> Transition:
        """The array form, in the library `xp`.

        Args:
            state: The machine states, in any shape.
            moves: `self.moves(state, truths, env_terminated | truncated)`.
            amounts: `[..., function]`, what each function value comes to if it is paid.
            experiences: One for each index of the first axis, or `None` where no step was taken.
                They serve the user's potential, and the function values if there are no `amounts`.
            values: For `margins`, two arrays `[row, variable]`: before and after the steps.
        """
        terminated, done = ending(moves.ends, xp.asarray(env_terminated, bool), truncated)
        earned = moves.constant
        if self.functions:
            paid = moves.paid[..., np.array(self.functions)]
            amounts = self._amounts(paid, experiences) if amounts is None else amounts
            amounts = xp.where(paid, amounts, 0)
            earned = earned + amounts.sum(axis=-1)
        if self.env_reward:
            earned = earned + self.env_reward * env_reward
        before, after = (self.potentials_of(each, xp) for each in (state, moves.state))
        if self.margins:
            before, after = map(self.margins.of_each, values, (state, moves.state))
        for row, experience in enumerate(experiences if self.has_extra_potential else ()):
            if experience is not None and (shaping := self.shaping):
                q, next_q = self.one_state(state[row]), self.one_state(moves.state[row])
                before[row] += shaping.extra_potential(experience.obs, q)
                if not terminated[row]:
                    after[row] += shaping.extra_potential(experience.next_obs, next_q)
        reward = settle(earned, terminated, self.discount, before, after)
        return Transition(moves.state, reward, terminated, done, moves.paid, amounts, after)

    def step_all(
        self,
        labels: Sequence[frozenset[str]],
        experiences: Sequence[Experience],
        env_reward: Any,
        env_terminated: Any,
        truncated: Any = False,
    ) -> Transition:
        """The all-states form: `[step, state]`. Φ has only the machine's part."""
        truncated = np.broadcast_to(truncated, len(labels))
        is_last = self.pays_at_end & (env_terminated | truncated)
        keys = list(zip(labels, is_last.tolist(), strict=True))
        numbers = {key: number for number, key in enumerate(set(keys))}
        by_label = map(np.stack, zip(*starmap(self.moves_from_all, numbers), strict=True))
        rows = np.array([numbers[key] for key in keys])
        moves = MachineMoves(*(part[rows] for part in by_label))
        amounts = self._amounts(moves.paid[..., self.functions].any(axis=1), experiences)
        states, from_env = (
            np.arange(self.machine.num_states),
            (env_reward, env_terminated, truncated),
        )
        columns = (part[:, None] for part in from_env)
        return self.step_batch(states, moves, *columns, amounts=amounts[:, None])

    def moves(
        self, state: Any, truths: Mapping[str, Any], is_last: Any = False, xp: Any = np
    ) -> MachineMoves:
        """What the machine does in arrays of states, on an array for each proposition.

        `is_last` says where the environment or a time limit ends the episode.
        """
        return self.moves_to(state, *self.machine.advance_batch(state, truths, xp), is_last, xp)

    def moves_from_all(self, true: frozenset[str], is_last: bool = False) -> MachineMoves:
        """What the machine does on one label, in each of its states."""
        return self.moves_to(slice(None), *self.machine.advance_all(true), is_last)

    def moves_to(
        self, state: Any, next_state: Any, due: Any, is_last: Any = False, xp: Any = np
    ) -> MachineMoves:
        """The moves from and to these states, on which these rewards are due."""
        is_terminal = are_terminal(self.machine, next_state)
        stops = (due & self._final_rewards).any(axis=-1)
        if self._may_lose:
            unearned = self._stakes(state, xp) & ~(due & self._once)
            stops = stops | (is_terminal & unearned.any(axis=-1))
        ends = self._ends(is_terminal, stops)
        if self.pays_at_end:
            ends = ends | xp.asarray(is_last, bool)
        return self.settled(next_state, due, ends, xp)

    def settled(self, next_state: Any, due: Any, ends: Any, xp: Any = np) -> MachineMoves:
        """The moves, once it is known which end the episode. Only those pay an end reward."""
        paid = due & (~self._at_end | xp.asarray(ends)[..., None]) if self.pays_at_end else due
        return MachineMoves(next_state, paid, (paid * xp.asarray(self.constants)).sum(-1), ends)

    def _read_states(self) -> None:
        """All that takes a table over the states."""
        machine: Any = self.machine
        self._sizes: Any = machine.num_states
        self._at_stake = at_stake(machine)
        self.potentials: Any = np.zeros(machine.num_states)
        self.margins: Margins | None = None
        if shaping := self.shaping:
            self.potentials = shaping.machine_potentials(machine)
        if shaping and shaping.kind == "margin":
            margins = Margins(essentials(machine), shaping.gamma)
            if margins.variables:
                self.margins, self.potentials = margins, np.zeros(machine.num_states)

    def _stakes(self, state: Any, xp: Any) -> Any:
        return xp.asarray(self._at_stake)[state]

    def _ends(self, is_terminal: Any, stops: Any) -> Any:
        """Where the environment's reward counts, a terminal state leaves something to earn.

        Then only a reward that `ends`, or the loss of one that is `required`, `stops` the episode.
        """
        return self.terminate & (stops if self.env_reward else is_terminal)

    def _amounts(self, paid: Any, experiences: Sequence[Experience | None]) -> Any:
        """`[step, function]`. A function is called only where it is paid."""
        amounts = np.zeros(paid.shape)
        for row, function in zip(*paid.nonzero(), strict=True):
            if (experience := experiences[row]) is not None:
                reward = self.machine.rewards[self.functions[function]]
                amounts[row, function] = reward.amount(experience)
        return amounts

    def _move(
        self, state: int, true: frozenset[str], is_last: bool = False
    ) -> tuple[int, Fired, Any, bool]:
        """The next state, the rewards paid, their amounts if all are numbers, and if it ends."""
        next_state, fired = self.machine.advance(state, true)
        due = np.zeros(len(self.constants), bool)
        due[list(fired)] = True
        move = self.moves_to(state, next_state, due, is_last)
        return self._outcome(next_state, Fired(np.flatnonzero(move.paid).tolist()), bool(move.ends))

    def _outcome(self, next_state: int, fired: Fired, ends: bool) -> tuple[int, Fired, Any, bool]:
        paid = [self.machine.rewards[index] for index in sorted(fired - self.costs)]
        amounts = {r.name: r.constant for r in paid} if fired.isdisjoint(self.functions) else None
        return next_state, fired, amounts, ends

    def _remember(self, state: int, true: frozenset[str]) -> tuple[int, Fired, Any, bool]:
        if len(self._remembered) == _MOST_REMEMBERED:
            self._remembered.clear()
        return self._remembered.setdefault((state, true), self._move(state, true))

"""What a wrapped step pays, and when it ends the episode."""

import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rewardspec.arguments import finite
from rewardspec.errors import SpecError
from rewardspec.machine import Fired, RewardMachine
from rewardspec.rewards import Experience
from rewardspec.shaping import Shaping

_MOST_REMEMBERED = 2**16


class Move(NamedTuple):
    """What the machine does on one label in one state.

    Attributes:
        amounts: The rewards paid, by name; `None` if one of them is a function.
    """

    next_state: int
    fired: Fired
    amounts: dict[str, float] | None
    ends_episode: bool


class Rules:
    """A machine with the settings of `rs.wrap`.

    The wrappers, the step over arrays and the replay buffer share it, so they cannot disagree.

    Attributes:
        potentials: The machine's part of the potential, for each state.
        ending: For each leaf of the machine's diagrams, whether reaching it ends the episode.
        summary: A few plain values by which a replay buffer tells that it has the same settings.
    """

    def __init__(
        self, machine: RewardMachine, shaping: Shaping | None, env_reward: float, terminate: bool
    ) -> None:
        if not isinstance(machine, RewardMachine):
            raise SpecError(
                f"The task must be one machine, not {machine!r}. Make it with rs.compile(formula) "
                "or rs.load(path); a + b is the machine that pays both."
            )
        if not isinstance(shaping, Shaping | None):
            raise SpecError(
                f"shaping is rs.Shaping(gamma), with the learner's discount; not {shaping!r}."
            )
        if not isinstance(terminate, bool):
            raise SpecError(f"terminate is True or False, not {terminate!r}.")
        self.machine, self.shaping, self.terminate = machine, shaping, terminate
        self.env_reward = finite(env_reward, "env_reward, the weight of the environment's reward,")
        self.functions = [i for i, reward in enumerate(machine.rewards) if callable(reward.value)]
        self.potentials = (
            shaping.machine_potentials(machine) if shaping else np.zeros(machine.num_states)
        )
        self.ending = self._ending_leaves()
        constants = [reward.constant for reward in machine.rewards]
        checksum = zlib.crc32(repr((machine.num_states, machine.propositions, constants)).encode())
        self.summary = (checksum, shaping and shaping.gamma, self.env_reward, terminate)
        self._moves: dict[tuple[int, frozenset[str]], Move] = {}

    @property
    def has_extra_potential(self) -> bool:
        return self.shaping is not None and self.shaping.extra is not None

    def move(self, state: int, true: frozenset[str]) -> Move:
        """The machine's step, remembered for the states and labels that really occur."""
        try:
            return self._moves[state, true]
        except KeyError:
            next_state, fired = self.machine.automaton.step(state, true)
        paid = [self.machine.rewards[index] for index in sorted(fired)]
        amounts = {reward.name: reward.constant for reward in paid}
        ends = self._ends(next_state == self.machine.terminal, any(r.ends for r in paid))
        if len(self._moves) == _MOST_REMEMBERED:
            self._moves.clear()
        constant = fired.isdisjoint(self.functions)
        move = self._moves[state, true] = Move(
            next_state, fired, amounts if constant else None, ends
        )
        return move

    def potential(self, obs: Any, state: int) -> float:
        """Φ(obs, state), for an episode that goes on."""
        assert self.shaping is not None
        return self.potentials.item(state) + self.shaping.extra_potential(obs, state)

    def extra_term(
        self, experience: Experience, state: int, next_state: int, terminated: bool
    ) -> float:
        """The part of a step's shaping that comes from the user's own potential."""
        if self.shaping is None:
            return 0.0
        extra = self.shaping.extra_potential
        after = 0.0 if terminated else extra(experience.next_obs, int(next_state))
        return float(self.shaping.term(extra(experience.obs, int(state)), after, terminated))

    def _ends(self, is_terminal: Any, pays_an_end: Any) -> Any:
        """Where the environment's reward counts, a terminal state leaves something to earn."""
        return self.terminate & (pays_an_end if self.env_reward else is_terminal)

    def _ending_leaves(self) -> NDArray[np.bool_]:
        automaton, rewards = self.machine.automaton, self.machine.rewards
        pays_an_end = np.array([any(rewards[i].ends for i in out) for out in automaton.outputs])
        targets, outputs = automaton.low[automaton.leaves], automaton.high[automaton.leaves]
        return np.asarray(self._ends(targets == self.machine.terminal, pays_an_end[outputs]))

"""The step for a lazy machine. A state is a tuple, and arrays of states have one more axis."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rewardspec.lazy import LazyMachine
from rewardspec.machine import Fired, Machine, end_rewards
from rewardspec.product.step import Rules
from rewardspec.shaping import Shaping
from rewardspec.shaping.factors import SummedMargins, SummedPotentials
from rewardspec.shaping.margins import variables_of


def rules_for(
    machine: Machine,
    shaping: Shaping | None = None,
    env_reward: float = 0.0,
    terminate: bool = True,
) -> Rules:
    """`Rules` for whatever follows episodes, and so has no need to list the machine's states."""
    kind = FactoredRules if isinstance(machine, LazyMachine) else Rules
    return kind(machine, shaping, env_reward, terminate)


class FactoredRules(Rules):
    """It remembers no step: few come twice, and memory must not grow over a long run."""

    machine: LazyMachine
    remembers = False

    @property
    def state_space(self) -> spaces.Space[Any]:
        return spaces.MultiDiscrete(self.machine.stepper.sizes)

    def one_state(self, entry: Any) -> Any:
        return self.machine._checked(entry)

    def shown(self, state: Any) -> Any:
        return np.array(self.one_state(state).array, np.int64)

    def potentials_of(self, states: Any, xp: Any = np) -> Any:
        return self.potentials[states]

    def _read_states(self) -> None:
        machine, shaping = self.machine, self.shaping
        self._end_rewards = end_rewards(machine)
        self._sizes = machine.stepper.sizes.tolist()
        zeros, self.margins = list(map(np.zeros, self._sizes)), None
        parts: Any = shaping.machine_potentials(machine) if shaping else zeros
        if shaping and shaping.kind == "margin" and variables_of(machine):
            self.margins, parts = SummedMargins(machine, shaping.gamma), zeros  # type: ignore[assignment]
        self.potentials = SummedPotentials(parts)

    def _stakes(self, state: Any, xp: Any) -> Any:
        return self.machine.stepper.at_stake(np.asarray(state))

    def _remember(self, state: Any, true: frozenset[str]) -> tuple[Any, Fired, Any, bool]:
        next_state, due = self.machine.advance(state, true)
        if next_state == self.machine.terminal:
            return self._move(state, true)
        # Short of that, no step ends the episode. This spares a look at every reward.
        return self._outcome(next_state, due - self._end_rewards, ends=False)

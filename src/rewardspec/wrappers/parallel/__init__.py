"""`rs.wrap` for a PettingZoo parallel environment: one machine for the team, or one for each."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils.wrappers import BaseParallelWrapper

from rewardspec.errors import SpecError
from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine
from rewardspec.product.environments import snapshot
from rewardspec.product.factored import rules_for
from rewardspec.rewards import Experience
from rewardspec.shaping import Shaping
from rewardspec.wrappers.neighbours import own_reward
from rewardspec.wrappers.observations import Observations
from rewardspec.wrappers.parallel.parties import TEAM, ByAgent, Party, parties_of
from rewardspec.wrappers.single import HasMachine, with_details

_Returned = tuple[ByAgent, ByAgent, ByAgent, ByAgent]
"""The rewards, terminations, truncations and infos."""


class ParallelMachineReward(HasMachine, BaseParallelWrapper):  # type: ignore[misc]
    """What `rs.wrap` makes of a parallel environment.

    Attributes:
        machine: The team's task, or a mapping from each agent to its own.
        machine_state: Its current state, or such a mapping of states.
    """

    def __init__(
        self,
        env: ParallelEnv,
        machine: RewardMachine | Mapping[Any, RewardMachine | None],
        labels: Labels | Mapping[Any, Labels] = None,
        *,
        shaping: Shaping | None = None,
        env_reward: float = 0.0,
        terminate: bool = True,
    ) -> None:
        super().__init__(env)
        rules_of = partial(rules_for, shaping=shaping, env_reward=env_reward, terminate=terminate)
        self._machine, self._parties = machine, parties_of(env, machine, labels, rules_of)
        self._observations: dict[Any, Observations] = {}
        self._bare_obs: ByAgent = {}
        self._is_over = False
        if hasattr(env, "state_space"):
            own: Any = (party.tracker.rules.state_space for party in self._parties.values())
            sizes = np.hstack([space.nvec if space.shape else space.n for space in own])
            self.state_space = spaces.Dict(
                observation=env.state_space, machine=spaces.MultiDiscrete(sizes)
            )

    @property
    def agents(self) -> list[Any]:
        return [] if self._is_over else list(self.env.agents)

    @property
    def machine_state(self) -> Any:
        states = {agent: party.tracker.progress.state for agent, party in self._parties.items()}
        return states.get(TEAM, states)

    @property
    def observation_spaces(self) -> ByAgent:
        return {agent: self.observation_space(agent) for agent in self.possible_agents}

    def observation_space(self, agent: Any) -> Any:
        if self._party_of(agent) is None:
            return self.env.observation_space(agent)
        return self._observations_of(agent).space

    def state(self) -> dict[str, Any]:
        """The global state, with that of each machine: a central critic needs both."""
        states = [party.tracker.progress.state for party in self._parties.values()]
        return {"observation": self.env.state(), "machine": np.hstack(states)}

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        obs, infos = self.env.reset(seed=seed, options=options)
        self._is_over = False
        for party in self._parties.values():
            party.forget()
        return self._observe(obs, infos, self.env.agents), infos

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if self._is_over:
            raise SpecError("The task has ended this episode. Call reset() before step().")
        acted = list(self.env.agents)
        obs, *own = self.env.step(actions)
        returned: _Returned = tuple(map(dict, own))  # type: ignore[assignment]
        rewards, terminations, truncations, _ = returned
        staying = [a for a in self.env.agents if not (terminations.get(a) or truncations.get(a))]
        joint = Experience(self._bare_obs, actions, snapshot(dict(obs)), own[-1])
        for party in self._parties.values():
            if members := party.members(acted):
                self._pay(party, members, not party.members(staying), joint, returned)
        # An agent that has only just come has earned nothing.
        rewards.update((a, 0.0) for a in staying if a not in acted and self._party_of(a))
        observed = self._observe(obs, joint.info, [*acted, *staying])
        if self._is_finished(staying):
            self._is_over = True
            terminations.update(dict.fromkeys(staying, True))
        return observed, *returned

    def _pay(
        self, party: Party, members: list[Any], is_last: bool, joint: Experience, into: _Returned
    ) -> None:
        """Move a machine, and put its rewards, flags and details in place of the environment's."""
        rewards, terminations, truncations, infos = into
        rules = party.tracker.rules
        weight = 0.0 if party.is_finished else rules.env_reward
        all_terminated = is_last and all(terminations[agent] for agent in members)
        step, shared = party.step(joint, all_terminated, is_last and not all_terminated)
        for agent in members:
            details = {
                **snapshot(shared),
                "env_reward": own_reward(rewards.get(agent, 0.0), weight),
                "env_terminated": bool(terminations[agent]),
                "env_truncated": bool(truncations[agent]),
            }
            rewards[agent] = step.reward + (weight and weight * details["env_reward"])
            if terminations[agent]:
                # Its team may go on, but its own potential is 0 from here.
                rewards[agent] -= rules.discount * step.potential
            if truncations[agent] and step.terminated:
                terminations[agent], truncations[agent] = True, not rules.pays_at_end
            infos[agent] = with_details(infos.get(agent, {}), party.is_success, details)

    def _is_finished(self, staying: Collection[Any]) -> bool:
        """An agent cannot be taken out of its world, so one that is done waits for the others."""
        parties = self._parties.values()
        present = [party for party in parties if party.members(staying)]
        are_done = bool(present) and all(party.is_finished for party in present)
        return are_done and all(party.has_begun for party in parties)

    def _observe(self, obs: ByAgent, infos: ByAgent, present: Collection[Any]) -> ByAgent:
        """Also starts the machines of agents that have come."""
        self._bare_obs = snapshot(dict(obs))
        for party in self._parties.values():
            if not party.has_begun and party.members(present):
                party.begin(self._bare_obs, infos)
        joined = dict(obs)
        for agent in obs.keys() & {*present, *self._observations}:
            if own := self._party_of(agent):
                state = own.tracker.rules.shown(own.tracker.progress.state)
                joined[agent] = self._observations_of(agent).join(obs[agent], state)
        return joined

    def _party_of(self, agent: Any) -> Party | None:
        return self._parties.get(TEAM) or self._parties.get(agent)

    def _observations_of(self, agent: Any) -> Observations:
        if agent not in self._observations and (party := self._party_of(agent)):
            states = party.tracker.rules.state_space
            self._observations[agent] = Observations(self.env.observation_space(agent), states)
        return self._observations[agent]

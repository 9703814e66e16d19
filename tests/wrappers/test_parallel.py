import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from support.line_world import ERRAND, LABELS, LEFT, PLACES, RIGHT, Line

import rewardspec as rs

pettingzoo = pytest.importorskip("pettingzoo")

from pettingzoo.test import parallel_api_test  # noqa: E402
from pettingzoo.test.example_envs import generated_agents_parallel_v0  # noqa: E402
from pettingzoo.utils import parallel_to_aec  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

AGENTS = ["ann", "bob", "cy"]


class Lines(pettingzoo.ParallelEnv):
    """Each agent on a `Line` of its own. It leaves at the cliff, or at its own time limit."""

    metadata, render_mode, possible_agents = {}, None, AGENTS
    state_space = spaces.MultiDiscrete([8] * 3)

    def __init__(self, limits=(12, 12, 5), arrivals=(0, 0, 0)):
        self.lines = {agent: Line() for agent in AGENTS}
        self.limits, self.arrivals = (dict(zip(AGENTS, x, strict=True)) for x in (limits, arrivals))

    def observation_space(self, agent):
        return self.lines[agent].observation_space

    def action_space(self, agent):
        return self.lines[agent].action_space

    def state(self):
        return np.array([line.cell for line in self.lines.values()])

    def reset(self, seed=None, options=None):
        obs = {agent: line.reset()[0] for agent, line in self.lines.items()}
        self.agents, self.time = [a for a in AGENTS if not self.arrivals[a]], 0
        return {agent: obs[agent] for agent in self.agents}, {agent: {} for agent in self.agents}

    def step(self, actions):
        self.time, steps = self.time + 1, {}
        for agent in self.agents:
            obs, reward, terminated, _, info = self.lines[agent].step(actions[agent])
            steps[agent] = obs, reward, terminated, self.time == self.limits[agent], info
        steps |= {a: (3, 0, False, False, {}) for a in AGENTS if self.arrivals[a] == self.time}
        self.agents = [agent for agent, step in steps.items() if not (step[2] or step[3])]
        return tuple({agent: step[part] for agent, step in steps.items()} for part in range(5))


def random_episode(env, random):
    first, steps = env.reset()[0], []
    while env.agents:
        actions = {agent: int(random.integers(2)) for agent in env.agents}
        steps.append((actions, *env.step(actions)))
    return first, steps


def potential(obs, q):
    return q + 0.1 * (sum(obs.values()) if isinstance(obs, dict) else obs)


SETTINGS = [
    {},
    {"terminate": False},
    {"env_reward": 2.0},
    {"shaping": rs.Shaping(0.9, extra=potential)},
    {"shaping": rs.Shaping(0.9), "env_reward": 0.5},
]


@pytest.mark.parametrize("pay", ["once", "end"])
@pytest.mark.parametrize("settings", SETTINGS)
def test_an_agent_with_its_own_machine_earns_what_it_would_alone(settings, pay):
    tasks = {
        "ann": rs.compile(ERRAND, pay=pay, ends=True),
        "bob": rs.compile("F door", pay=pay, value=lambda e: e.info["cell"] + e.action),
        "cy": rs.compile("F key", pay=pay),
    }
    env, random = rs.wrap(Lines(), tasks, LABELS, **settings), np.random.default_rng(0)
    for _ in range(40):
        _, steps = random_episode(env, random)
        for agent, task in tasks.items():
            limited = gym.wrappers.TimeLimit(Line(), env.limits[agent])
            alone, is_done = rs.wrap(limited, task, LABELS, **settings), False
            alone.reset()
            own = [[part[agent] for part in step] for step in steps if agent in step[0]]
            for action, obs, reward, terminated, truncated, info in own:
                if is_done:
                    assert reward == 0
                else:
                    expected = alone.step(action)
                    assert (obs, reward) == (expected[0], pytest.approx(expected[1]))
                    assert (terminated, truncated) in [expected[2:4], (False, False)]
                    is_done = expected[2] or expected[3]
                assert info["is_success"] == expected[4]["is_success"]
            assert is_done
            assert (terminated, truncated) == expected[2:4] or terminated


@pytest.mark.parametrize("pay", ["once", "end"])
def test_a_team_shares_one_machine_that_goes_on_when_an_agent_leaves(pay):
    task, random = rs.compile(ERRAND, pay=pay), np.random.default_rng(1)
    env, outcomes = rs.wrap(Lines(), task), set()
    for _ in range(60):
        _, steps = random_episode(env, random)
        cells = [{own["observation"] for own in obs.values()} for _, obs, *_ in steps]
        expected = task.run([{n for n, cell in PLACES.items() if cell in at} for at in cells])
        assert [set(step[2].values()) for step in steps] == [{amount} for amount in expected]
        *_, terminations, truncations, infos = steps[-1]
        assert all(terminations[agent] or truncations[agent] for agent in infos)
        assert pay == "once" or (all(terminations.values()) and not any(truncations.values()))
        assert {info["is_success"] for info in infos.values()} == {sum(expected) == 1}
        outcomes.add((sum(expected), len(infos)))
    assert {(1, 2), (0, 3)} <= outcomes  # One success came after an agent had left.


def test_each_members_shaping_cancels_whenever_it_comes_or_goes():
    task, random = rs.compile("F(key & F door)", pay="once"), np.random.default_rng(2)
    shaping = rs.Shaping(0.9, extra=potential)
    env, own = rs.wrap(Lines(arrivals=(0, 2, 0)), task, shaping=shaping), rs.potentials(task, 0.9)

    def phi(obs):
        q = next(iter(obs.values()))["machine"]
        return own[q] + potential({agent: o["observation"] for agent, o in obs.items()}, q)

    for _ in range(40):
        first, steps = random_episode(env, random)
        seen = [first, *(step[1] for step in steps)]
        for agent in AGENTS:
            times = [time for time, step in enumerate(steps) if agent in step[0]]
            added = sum(
                0.9**k
                * (steps[t][2][agent] - sum(steps[t][5][agent]["rewardspec"]["rewards"].values()))
                for k, t in enumerate(times)
            )
            if times:
                left = 0 if steps[times[-1]][3][agent] else phi(seen[times[-1] + 1])
                assert added == pytest.approx(0.9 ** len(times) * left - phi(seen[times[0]]))


def test_an_agent_that_is_done_waits_for_the_others_and_one_without_a_machine_is_left_alone():
    key, door = rs.compile("F key", pay="once"), rs.compile("F door", pay="once")
    env = rs.wrap(Lines(), {"ann": key, "bob": door, "cy": None}, {"ann": LABELS, "bob": None})
    env.reset()
    obs, rewards, terminations, *_ = env.step({"ann": LEFT, "bob": RIGHT, "cy": RIGHT})
    assert (rewards, obs["cy"]) == ({"ann": 1, "bob": 0, "cy": 0.4}, 4)
    assert env.agents == AGENTS and not any(terminations.values())
    assert env.machine_state == {"ann": key.terminal, "bob": door.initial}
    assert env.state() in env.state_space
    assert env.state()["machine"].tolist() == [key.terminal, door.initial]
    _, rewards, terminations, *_ = env.step(dict.fromkeys(AGENTS, RIGHT))
    assert rewards == {"ann": 0, "bob": 1, "cy": 0.5}
    assert env.agents == [] and all(terminations.values())
    with pytest.raises(rs.SpecError, match="reset"):
        env.step({})


@pytest.mark.filterwarnings("error::UserWarning", "ignore::rewardspec.RewardWarning")
@pytest.mark.parametrize("terminate", [True, False])
@pytest.mark.parametrize("is_team", [True, False])
def test_pettingzoos_own_test_passes(is_team, terminate):
    task = rs.compile(ERRAND, pay="once")
    for seed in range(10):
        env = rs.wrap(
            Lines(), task if is_team else dict.fromkeys(AGENTS, task), terminate=terminate
        )
        for agent in AGENTS:
            env.action_space(agent).seed(seed + len(agent))
        parallel_api_test(env)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_agents_that_are_made_as_the_episode_goes():
    task = rs.compile("G crowd", pay="end")
    labels = {"crowd": lambda e: len(e.next_obs) > 1}
    parallel_api_test(rs.wrap(generated_agents_parallel_v0.parallel_env(), task, labels), 60)


def test_mistakes_are_named():
    class Remembers:
        def reset(self):
            pass

        def __call__(self, e):
            return False

    key = rs.compile("F key", pay="once")
    everyone = dict.fromkeys(AGENTS, key)
    for env, machine, labels, message in [
        (parallel_to_aec(Lines()), key, None, "parallel_env"),
        (Lines(), {**everyone, "bobb": key}, None, "Did you mean 'bob'"),
        (Lines(), {"ann": key}, None, "'bob' has no machine"),
        (Lines(), everyone, {"ann": LABELS}, "none for 'bob'"),
        (Lines(), everyone, {"key": Remembers()}, "share a label object"),
    ]:
        with pytest.raises(rs.SpecError, match=message):
            rs.wrap(env, machine, labels)


def test_the_example_learns(capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples" / "two_agents.py")
    assert "success 100%" in capsys.readouterr().out


def test_several_agents_cannot_draw_tasks():
    task = rs.compile("F key", pay="once")
    for tasks in [task], dict.fromkeys(AGENTS, rs.samplers.chains(PLACES)):
        with pytest.raises(rs.SpecError, match="cannot draw a task"):
            rs.wrap(Lines(), tasks)


def test_a_lazy_machine_shows_each_factor():
    tasks = {
        "ann": rs.compile(ERRAND, pay="once", lazy=True),
        "bob": rs.compile("F key"),
        "cy": None,
    }
    env = rs.wrap(Lines(), tasks, LABELS)
    env.reset()
    obs = env.step(dict.fromkeys(AGENTS, LEFT))[0]
    assert obs["ann"] in env.observation_space("ann")
    assert obs["ann"]["machine"].tolist() == [1, 0]
    assert env.state() in env.state_space
    assert env.state()["machine"].tolist() == [1, 0, 1]

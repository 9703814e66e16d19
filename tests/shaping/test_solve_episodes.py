"""`pay="end"` and `required=True` in the solver, against every episode of `rs.wrap`."""

import gymnasium as gym
import numpy as np
import pytest
from support.mdps import TableEnv, optima

import rewardspec as rs

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.errors.RewardWarning")

LABELS = {"a": lambda e: e.next_obs == 1, "b": lambda e: e.next_obs == 2}
LAKE = {"door": lambda e: e.next_obs == 15}
COST = rs.compile("true", value=-0.05, name="cost")
TASKS = [
    rs.compile("F a & G !b", pay="end"),
    rs.compile("F(a & last)", pay="end", value=lambda e: e.obs + 1.0) + COST,
    rs.compile("G !b", pay="end", required=True) + rs.compile("F(a & last)", name="tip"),
    rs.compile("G !a", pay="end", value=2) + rs.compile("F b", pay="once", ends=True, name="exit"),
    rs.compile("!b U a", pay="once", required=True) + COST,
]


class Scripted(TableEnv):
    """Takes the outcome numbered `forced`, if there is one."""

    forced = None

    def step(self, action):
        outcomes, drawn = self.P[self.state][action], self.forced
        if drawn is None:
            drawn = int(self.np_random.random() > outcomes[0][0])
        _, self.state, reward, terminated = outcomes[drawn]
        return self.state, reward, terminated, False, {}


def random_world(seed, acyclic):
    """Two actions with two outcomes each. An acyclic world ends within four steps."""
    rng = np.random.default_rng(seed)

    def outcomes(state):
        chance, targets = rng.uniform(0.2, 0.8), rng.integers(acyclic * (state + 1), 5, size=2)
        pairs = zip([chance, 1 - chance], targets.tolist(), strict=True)
        return [(p, to, rng.normal(), to == 4) for p, to in pairs]

    return Scripted({s: {a: outcomes(min(s, 3)) for a in range(2)} for s in range(5)})


def brute_force(env, gamma, act=None, history=()):
    """The best expected return after a history, or that of `act`, by replaying every future."""

    def replay(steps):
        result = env.reset()[0], 0, False, False
        for action, env.unwrapped.forced in steps:
            result = env.step(action)[:4]
        return result

    obs, values = replay(history)[0], []
    for action in [act(obs["observation"], obs["machine"])] if act else range(2):
        values.append(0)
        for outcome, (chance, *_) in enumerate(env.unwrapped.P[obs["observation"]][action]):
            _, reward, *ends = replay(longer := (*history, (action, outcome)))
            onward = 0 if any(ends) else brute_force(env, gamma, act, longer)
            values[-1] += chance * (reward + gamma * onward)
    return max(values)


@pytest.mark.parametrize("limit", [1, 4, None])
@pytest.mark.parametrize("number", range(len(TASKS)))
def test_agrees_with_playing_every_episode(number, limit):
    task, seed = TASKS[number], 10 * number + (limit or 0)
    gamma, env_reward = [1, 0.9][seed % 2], [0, 0.5, 0][seed % 3]
    # Without an end reward the solver has no time limit, so only an episode that ends will do.
    is_timed = limit and any(reward.pay == "end" for reward in task.rewards)
    env = random_world(seed, acyclic=not is_timed)
    env = gym.wrappers.TimeLimit(env, limit) if limit else env
    solution = rs.solve(env, task, LABELS, gamma=gamma, env_reward=env_reward)
    wrapped = rs.wrap(env if is_timed else env.unwrapped, task, LABELS, env_reward=env_reward)
    assert solution.value == pytest.approx(brute_force(wrapped, gamma))
    assert solution.q_values[0, 0, solution.act(0)] == pytest.approx(solution.value)
    for act in (solution.act, lambda obs, q: (obs + q) % 2):
        assert solution.evaluate(act) == pytest.approx(brute_force(wrapped, gamma, act))


def test_the_policy_does_not_dither_although_there_is_time():
    lake, task = gym.make("FrozenLake-v1", is_slippery=False), rs.compile("F door", pay="end")
    solution = rs.solve(lake, task, LAKE, gamma=1)
    assert (solution.q_values[0, 0] == 1).all()
    hurried = rs.solve(gym.wrappers.TimeLimit(lake, 6), task, LAKE, gamma=1)
    assert solution.evaluate(solution.policy) == hurried.evaluate(solution.policy) == 1


def test_the_lowest_time_limit_counts():
    lake, task = gym.make("FrozenLake-v1", is_slippery=False), rs.compile("G !door", pay="end")
    tasks = [rs.compile("F door", pay="end"), rs.compile("F door", pay="once"), task + COST]
    assert optima(lake, tasks, LAKE, 1, 10**6, 5) == pytest.approx([0, 1, 0.9])
    assert optima(lake, tasks, LAKE, 1, 10**6, 500) == pytest.approx([1, 1, 0.9])
    assert optima(lake.unwrapped, tasks, LAKE, 1, 10**6, 10**9) is None


def test_a_time_limit_that_the_model_cannot_know_is_refused():
    class Hurried(gym.Wrapper):
        def step(self, action):
            obs, reward, terminated, _, info = self.env.step(action)
            return obs, reward, terminated, self.env._elapsed_steps >= 60, info

    env = Hurried(gym.make("FrozenLake-v1", is_slippery=False))
    assert rs.solve(env, rs.compile("F door", pay="once"), LAKE, gamma=1).value == pytest.approx(1)
    with pytest.raises(rs.SpecError, match="lacks a time limit: on step 60"):
        rs.solve(env, rs.compile("F door", pay="end"), LAKE, gamma=1)


def test_the_audit_refuses_a_time_limit_that_pays():
    lake, task = gym.make("FrozenLake-v1", is_slippery=False), rs.compile("F door", pay="end")
    with pytest.raises(rs.SpecError, match=r'pay="end".*100 steps.*env\.unwrapped'):
        rs.audit_shaping(lambda *_: 0, lake, task, LAKE, gamma=0.9)
    audit = rs.audit_shaping(lambda *_: 0.2, lake.unwrapped, task, LAKE, gamma=0.9)
    assert audit.regret == pytest.approx(0.9**5)


def test_the_audit_knows_that_losing_a_required_reward_ends_the_episode():
    lake, labels = gym.make("FrozenLake-v1", is_slippery=False), LAKE | LABELS
    for required in (False, True):
        task = rs.compile("!a U door", pay="once", required=required) + COST
        audit = rs.audit_shaping(lambda *_: 0, lake, task, labels, gamma=0.9)
        assert ((2, task.step(0, {"a"})[0]) in audit.potential) != required

"""Every form of the step against the rule written out, and a machine that is only its interface."""

import random

import gymnasium as gym
import numpy as np
import pytest
from support.line_world import Line, play

import rewardspec as rs
from rewardspec.product.step import Rules
from rewardspec.product.task_states import TaskStates
from rewardspec.success import Success

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

FORMULAS = ["F(a & F b)", "!c U b", "G !c", "F(c & X a)", "true", "F(b & a)"]
SHAPINGS = [None, rs.Shaping(0.9), rs.Shaping(0.9, extra=lambda obs, q: obs - q / 2)]


def bonus(experience):
    return experience.next_obs / 4


def random_task(rng):
    def reward():
        settings = {"pay": rng.choice(["once", "every", "end"]), "ends": rng.random() < 0.3}
        return rs.compile(rng.choice(FORMULAS), value=rng.choice([1, -0.5, bonus]), **settings)

    return sum(reward() for _ in range(rng.randint(1, 3)))


def random_step(rng):
    true = frozenset(name for name in "abc" if rng.random() < 0.4)
    experience = rs.Experience(rng.randrange(9), 0, rng.randrange(9), {})
    return true, experience, rng.random(), rng.random() < 0.2, rng.random() < 0.2


def by_the_manual(task, shaping, weight, terminate, q, step):
    """The next state, the reward, and whether the step terminates, and ends the episode."""
    true, experience, env_reward, env_terminated, truncated = step
    next_q, paid = task.fire(q, true)
    ends = any(reward.ends for reward in paid) if weight else task.is_terminal(next_q)
    terminated = env_terminated or (terminate and ends)
    terminated |= truncated and any(reward.pay == "end" for reward in task.rewards)
    reward = task.step(q, true, experience, last=terminated)[1] + weight * env_reward
    if shaping:
        potentials, extra = rs.potentials(task, 0.9), shaping.extra or (lambda obs, q: 0)
        reward -= potentials[q] + extra(experience.obs, q)
        if not terminated:
            reward += 0.9 * (potentials[next_q] + extra(experience.next_obs, next_q))
    return next_q, pytest.approx(reward), terminated, terminated or truncated


@pytest.mark.parametrize("seed", range(60))
def test_the_three_forms_agree_with_the_rule(seed):
    rng = random.Random(seed)
    settings = random_task(rng), rng.choice(SHAPINGS), rng.choice([0, 2]), rng.random() < 0.8
    task, rules, steps = settings[0], Rules(*settings), [random_step(rng) for _ in range(12)]
    states = np.array([rng.randrange(task.num_states) for _ in steps])
    labels, experiences, *from_env = zip(*steps, strict=True)
    from_env = list(map(np.array, from_env))
    truths = {name: np.array([name in true for true in labels]) for name in task.propositions}
    moves = rules.moves(states, truths, from_env[1] | from_env[2])
    batch = rules.step_batch(states, moves, *from_env, experiences=experiences)
    unshaped = task, None, *settings[2:]
    from_all = Rules(*unshaped).step_all(labels, experiences, *from_env)

    for row, (q, step) in enumerate(zip(states.tolist(), steps, strict=True)):
        expected = by_the_manual(*settings, q, step)
        assert rules.step(q, *step, rules.potential(step[1].obs, q))[:4] == expected
        assert tuple(part[row] for part in batch[:4]) == expected
        for other in range(task.num_states):
            found = tuple(part[row, other] for part in from_all[:3])
            assert found == by_the_manual(*unshaped, other, step)[:3]


@pytest.mark.parametrize("seed", range(40))
def test_the_learners_tables_agree_with_the_rule(seed):
    rng = random.Random(seed)
    tasks, shaping = [random_task(rng) for _ in range(rng.randint(1, 3))], rng.choice(SHAPINGS)
    states = TaskStates(tasks, shaping)
    for step in [random_step(rng) for _ in range(8)]:
        true, experience, _, env_terminated, truncated = step
        true = states.marked(true, env_terminated or truncated)
        moves = states.moves_batch(np.array([name in true for name in states.propositions]), np)
        np.testing.assert_equal(tuple(moves), tuple(part[:-1] for part in states.moves(true)))
        amounts = np.array(states.amounts(true, experience))
        extras = [states.extra(obs) for obs in (experience.obs, experience.next_obs)]
        after, _, rewards = states.step_all(moves, amounts, np.array(env_terminated), extras, np)
        for state, (task, q) in enumerate(zip(states.task, states.q.tolist(), strict=True)):
            next_q, reward, terminated, done = by_the_manual(tasks[task], shaping, 0, True, q, step)
            assert rewards[state] == reward
            assert after[state] == (states.end if terminated else states.of_task[task][next_q])
            assert states.follow(state, true, env_terminated, truncated)[1] == done


class TwoKeys:
    """Pays on the second `key`. It has no automaton."""

    initial, terminal, num_states, propositions = 0, 2, 3, ("key",)
    rewards = (rs.Reward("keys", pay="once"),)

    def advance(self, q, true):
        next_q, paid = self.advance_batch(np.array(q), {"key": "key" in true}, np)
        return int(next_q), frozenset(np.flatnonzero(paid).tolist())

    def advance_all(self, true):
        return self.advance_batch(np.arange(3), {"key": "key" in true}, np)

    def advance_batch(self, q, truths, xp):
        next_q = xp.minimum(q + truths["key"], 2)
        return next_q, ((q == 1) & (next_q == 2))[..., None]


def test_wrappers_need_only_the_interface_of_a_machine():
    steps = play(rs.wrap(Line(), TwoKeys()), [0, 1, 0])
    assert [step[1:3] for step in steps] == [(0, False), (0, False), (1, True)]
    both = rs.wrap(gym.vector.SyncVectorEnv([Line] * 2), TwoKeys())
    assert play(both, map(np.array, [[0, 0], [1, 1], [0, 1]]))[-1][1].tolist() == [1, 0]


@pytest.mark.parametrize("method", ["ql", "qrm", "crm", "rmax", "deep-qrm"])
def test_learners_and_evaluation_need_only_the_interface_of_a_machine(method):
    deep = {"hidden": (32,), "warm_up": 50, "learning_rate": 5e-3} if "deep" in method else {}
    settings = {"steps": 1500, "evaluate_every": 1500, "max_episode_steps": 10, **deep}
    agent = rs.train(Line(), TwoKeys(), method=method, **settings)
    assert agent.curve.returns.tolist() == [[pytest.approx(0.81)]]


@pytest.mark.parametrize("seed", range(60))
def test_every_form_of_success_agrees(seed):
    rng = random.Random(seed)

    def reward():
        settings = {"pay": rng.choice(["once", "every", "end"]), "required": rng.random() < 0.2}
        value = rng.choice([1, 1, 0, -0.5, lambda e: e.next_obs - 4])
        return rs.compile(rng.choice(FORMULAS), value=value, ends=rng.random() < 0.3, **settings)

    stages = [(0, 1, "a", 0.5), (0, 0, "else"), (1, 2, "b", 1), (1, 1, "else")]
    tasks = [rs.from_edges(stages, terminal=[2]), reward(), reward() + reward() + reward()]
    states = TaskStates(tasks)
    for number, task in enumerate(tasks):
        rules, success, q = Rules(task), Success(task), 0
        collected, rows = frozenset(), np.zeros((1, len(task.rewards)), bool)
        missing, chosen, done = states.goals[number], False, task.terminal == 0
        while not done:
            true, experience, _, terminated, truncated = step = random_step(rng)
            next_q, _, _, done, paid, amounts, _ = rules.step(q, *step)
            collected = success.collect(collected, q, paid, amounts)
            expected = success.holds(collected, next_q, amounts)

            each = np.array([[amounts.get(r.name, 0) for r in task.rewards]])
            mask = np.isin([range(len(task.rewards))], list(paid))
            rows = success.collect_batch(rows, np.array([q]), mask, each)
            assert success.holds_batch(rows, np.array([next_q]), each, {}).tolist() == [expected]

            true = states.marked(true, terminated or truncated)
            truths = np.array([name in true for name in states.propositions])
            credits = states.credits_batch(truths, np.array(states.amounts(true, experience)), np)
            goals, chooses, holds = (part[states.of_task[number][q]] for part in credits)
            missing, chosen, q = missing - goals, chosen or chooses, next_q
            assert (holds and chosen and not missing) == expected

"""The compiled loop against QRM written out in plain Python, and against itself around `step`."""

from collections import defaultdict

import gymnasium as gym
import numpy as np
import pytest
from support.mazes import at, goal, maze

import rewardspec as rs
from rewardspec.agents.tabular.methods import lpopl_states
from rewardspec.product.task_states import TaskStates
from rewardspec.worlds import craft_tasks, office_tasks
from rewardspec.worlds.office import OfficeWorld

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.errors.RewardWarning")


class Recorder(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.experiences, self.lengths = [], []

    def reset(self, **options):
        self.obs, info = self.env.reset(**options)
        self.lengths.append(0)
        return self.obs, info

    def step(self, action):
        result = self.env.step(action)
        self.experiences.append((rs.Experience(self.obs, action, result[0], result[4]), result[2]))
        self.obs = result[0]
        self.lengths[-1] += 1
        return result


@pytest.mark.parametrize(
    "shaping",
    [
        None,
        rs.Shaping(0.9),
        rs.Shaping(0.9, extra=lambda obs, q: obs / 7 - q),
        pytest.param("undiscounted"),
    ],
)
def test_the_updates_are_those_of_the_paper(shaping):
    shaping = rs.Shaping(0.9, undiscounted=True) if shaping == "undiscounted" else shaping
    env, labels = Recorder(gym.make("FrozenLake-v1", max_episode_steps=9)), at(a=4, b=2, c=1)
    tasks = [goal("F(a & F b) & G !c", exclusive=True), rs.compile("c & O a", "pltl", value=-2)]
    agent = rs.train(env, tasks, labels, steps=1500, shaping=shaping, preset="paper", step_size=0.5)

    for number, task in enumerate(tasks):
        machine_part = shaping.machine_potentials(task) if shaping else np.zeros(task.num_states)

        def potential(obs, q, machine_part=machine_part):
            return machine_part[q] + (shaping.extra_potential(obs, q) if shaping else 0)

        table = defaultdict(lambda: [1.0] * 4)
        live = [q for q in range(task.num_states) if not task.is_terminal(q)]
        for e, terminated in env.experiences:
            targets = {}
            for q in live:
                next_q, reward = task.step(q, {name: f(e) for name, f in labels.items()})
                targets[q] = reward - potential(e.obs, q)
                if not terminated and not task.is_terminal(next_q):
                    targets[q] += (shaping.discount if shaping else 0) * potential(
                        e.next_obs, next_q
                    )
                    targets[q] += 0.9 * max(table[e.next_obs, next_q])
            for q, target in targets.items():
                table[e.obs, q][e.action] += 0.5 * (target - table[e.obs, q][e.action])
        for (obs, q), values in table.items():
            assert agent.value(obs, q, number) == pytest.approx(max(values) + potential(obs, q))


@pytest.mark.parametrize("method", ["ql", "qrm", "lpopl", "crm", "hrm", "rmax"])
@pytest.mark.parametrize("shaped_as_in_the_paper", [False, True])
def test_a_world_in_the_kernel_trains_and_tests_as_it_does_through_step(
    method, shaped_as_in_the_paper
):
    settings = {"method": method, "steps": 2500, "evaluate_every": 1000, "evaluate_episodes": 1}
    if shaped_as_in_the_paper and method != "rmax":
        settings |= {"preset": "paper", "shaping": rs.Shaping(0.9)}
    inside, outside = (
        rs.train(
            wrap(gym.make("rewardspec/Office-v0", max_episode_steps=150)),
            office_tasks(),
            **settings,
        )
        for wrap in (lambda env: env, Recorder)
    )
    assert inside.curve.steps.tolist() == [1000, 2000, 2500]
    np.testing.assert_allclose(inside.curve.returns, outside.curve.returns)
    assert inside.never_true == outside.never_true
    values = [[agent.value(obs, 0, 2) for obs in range(108)] for agent in (inside, outside)]
    assert np.isfinite(values[0]).sum() > 10
    np.testing.assert_equal(*values)


def test_the_kernel_is_not_used_where_a_step_would_do_more():
    calls = []

    class Counting(OfficeWorld):
        def step(self, action):
            calls.append(action)
            return super().step(action)

    patched = OfficeWorld()
    patched.step = lambda action: calls.append(action) or OfficeWorld.step(patched, action)
    labelled = (OfficeWorld(), lambda e: calls.append(e.action) or e.info["labels"])
    for env, labels in [(Counting(), None), (patched, None), labelled]:
        calls.clear()
        rs.train(env, office_tasks(), labels, steps=50)
        assert len(calls) == 50


def test_the_papers_settings_give_its_curve_on_office():
    env, tasks = gym.make("rewardspec/Office-v0"), office_tasks()
    optimal = [0.9 ** (steps - 1) for steps in (15, 29, 29, 30)]

    def steps_to_optimal(**settings):
        runs = [
            rs.train(env, tasks, steps=30_000, evaluate_every=500, seed=seed, **settings).curve
            for seed in range(9)
        ]
        return np.median([c.steps[((c.returns / optimal).mean(1) >= 0.99).argmax()] for c in runs])

    assert steps_to_optimal(preset="paper") == pytest.approx(15_500, rel=0.1)
    assert steps_to_optimal(preset="paper", shaping=rs.Shaping(0.9)) == pytest.approx(8500, rel=0.2)


@pytest.mark.parametrize("method", ["qrm", "rmax"])
def test_a_seed_fixes_the_result_and_tests_do_not_disturb_it(method):
    def values(seed, **settings):
        env = gym.make("FrozenLake-v1")
        agent = rs.train(env, goal("F a"), at(a=2), method=method, steps=800, seed=seed, **settings)
        return [agent.value(obs, 0) for obs in (0, 1, 4)]

    assert values(1) == values(1, evaluate_every=70) != values(2)


def test_each_task_has_its_turn_and_its_end_ends_the_episode():
    env, labels = maze(0, side=3)
    env = Recorder(env)
    rs.train(env, [goal("X true"), goal("X X true")], labels, steps=10, preset="paper")
    assert env.lengths == [2, 3, 2, 3]


def test_lpopl_shares_exactly_the_equivalent_remainders():
    # The tasks name their rewards and order their propositions differently.
    first, second = (
        goal("F(a & X F(b & X F c))", name="one"),
        goal("F((c | !c) & d & X F(b & X F c))"),
    )
    dearer = goal("F(b & X F c)", value=2)
    tasks, craft = [first, second, dearer], craft_tasks()
    states = TaskStates(tasks, alike=lpopl_states(tasks))
    after_a, after_d = first.step(0, {"a"})[0], second.step(0, {"d"})[0]
    assert states.of_task[0][after_a] == states.of_task[1][after_d] != states.of_task[2][0]
    assert states.end == 3 + 1 + 2
    assert TaskStates(craft, alike=lpopl_states(craft)).end < TaskStates(craft).end == 40

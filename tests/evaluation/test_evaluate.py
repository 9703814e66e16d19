"""`rs.evaluate`, against routes that can be followed by hand and probabilities that are exact."""

import math

import gymnasium as gym
import numpy as np
import pytest
from support.lake import BY_THE_KEY, DOWN, LABELS, PAST_THE_KEY, RIGHT, errand, following, lake

import rewardspec as rs

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

COST = rs.compile("true", value=-0.01, name="time")
INTO_A_HOLE = {0: RIGHT, 1: RIGHT, 2: RIGHT, 3: DOWN}


def run(task, route, env=None, wrap=None, **settings):
    env = rs.wrap(env or lake(), task, LABELS, **wrap or {})
    return rs.evaluate(env, following(route), episodes=3, **settings)


def shares(result):
    return result.success, result.failure, result.unfinished


def test_a_success_has_its_steps_and_each_reward_without_shaping():
    task = errand(ends=True) + COST + rs.compile("F hole", value=-1, pay="once", name="fall")
    result = run(task, BY_THE_KEY, wrap={"shaping": rs.Shaping(0.9), "env_reward": 2})
    assert (shares(result), result.steps, result.stops) == ((1, 0, 0), 6, [])
    expected = {"errand": 1, "time": -0.06, "fall": 0, "env_reward": 2}
    assert result.rewards == pytest.approx(expected)
    assert result.mean_return == pytest.approx(2.94)


@pytest.mark.parametrize("pay", ["once", "every", "end"])
@pytest.mark.parametrize(
    ("route", "reason", "left"),
    [
        (INTO_A_HOLE, "broke `G !hole` on {hole}", "door"),
        (PAST_THE_KEY, "the environment ended it on {door}", "key"),
        ({}, "out of time at step 9", "key"),
    ],
)
def test_it_says_where_the_other_episodes_stopped(route, reason, left, pay):
    result = run(errand(pay=pay), route, max_episode_steps=9)
    is_open = not route and pay != "end"
    assert shares(result) == (0, not is_open, is_open)
    assert math.isnan(result.steps)
    (stop,) = result.stops
    assert (stop.episodes, stop.reason) == (3, reason)
    assert stop.left.startswith(left)
    assert reason in str(result)


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        (rs.compile("!key U door", pay="once"), "broke `!key U door` on {key}"),
        (rs.compile("(G !hole & (F[<=2] door))", pay="once"), "broke `F[<=2] door`"),
        (rs.compile("reach door and never reach key", "english", pay="once"), "broke `G !key`"),
        (rs.compile("(!key)* ; door", "regex", pay="once"), "broke `(!key)* ; door` on {key}"),
        (errand() + rs.compile("F key", value=-1, ends=True, name="trap"), "'trap' ended the task"),
        (
            rs.from_edges([(0, 1, "door", 1), (0, 1, "key & !door"), (0, 0, "else")], terminal=[1]),
            "lost 'pays 1' on {key}",
        ),
    ],
)
def test_the_broken_part_is_named_however_the_task_was_written(task, reason):
    assert run(task, BY_THE_KEY).stops[0].reason.startswith(reason)


def test_an_episode_that_goes_on_with_its_goal_lost_is_a_failure():
    task = rs.compile("!key U door", pay="once") + COST
    result = run(task, {0: RIGHT, 1: RIGHT}, max_episode_steps=20)
    assert (shares(result), result.rewards["time"]) == ((0, 1, 0), pytest.approx(-0.2))


def test_a_success_stands_after_the_machine_has_stopped():
    task = rs.from_edges([(0, 1, "key", 1), (0, 0, "else")], terminal=[1])
    assert run(task, BY_THE_KEY, wrap={"terminate": False}).success == 1


def test_any_cut_is_the_end_that_an_end_reward_waits_for():
    task = rs.compile("G !hole", pay="end")
    assert run(task, {}, max_episode_steps=7).mean_return == 1
    env = gym.wrappers.TimeLimit(rs.wrap(lake(), task, LABELS), 5)
    result = rs.evaluate(env, following({}), episodes=2)
    assert result.steps == 5
    assert "outside rs.wrap" in result.notes[0]


def test_wrappers_outside_the_machine_change_no_figure():
    env = rs.wrap(lake(), errand(), LABELS)
    inner, outer = env.env, gym.wrappers.TransformReward(env, lambda reward: 100 * reward)
    assert rs.evaluate(outer, following(BY_THE_KEY), episodes=2).mean_return == 1
    assert env.env is inner


def test_the_interval_covers_the_exact_probability_and_seeds_replay():
    env, task = lake(slippery=True, max_episode_steps=2000), errand()
    best = rs.solve(env, task, LABELS, gamma=0.9)
    chance = rs.solve(env, task, LABELS, gamma=1).evaluate(best.policy)
    wrapped = rs.wrap(env, task, LABELS)

    def policy(obs):
        return best.act(obs["observation"], obs["machine"])

    result = rs.evaluate(wrapped, policy, episodes=300)
    low, high = result.intervals["success"]
    assert low < chance < high < low + 0.12
    assert sum(shares(result)) == pytest.approx(1)
    assert sum(stop.episodes for stop in result.stops) == round(300 * (1 - result.success))
    for stop in result.stops:
        again = rs.evaluate(wrapped, policy, episodes=1, seed=stop.seed)
        assert again.stops == [stop._replace(episodes=1)]


def test_the_interval_is_wilsons():
    outcomes = iter([BY_THE_KEY] * 8 + [INTO_A_HOLE] * 2)

    class Policy:
        def reset(self):
            self.route = next(outcomes)

        def __call__(self, obs):
            return self.route[obs["observation"]]

    result = rs.evaluate(rs.wrap(lake(), errand(), LABELS), Policy(), episodes=10)
    assert result.intervals["success"] == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert result.intervals["unfinished"] == pytest.approx((0, 0.2775), abs=1e-4)


def test_a_policy_that_samples_the_action_space_is_seeded():
    env = rs.wrap(lake(slippery=True), errand(), LABELS)
    one, same, other = (
        rs.evaluate(env, lambda _: env.action_space.sample(), episodes=30, seed=seed)
        for seed in (0, 0, 1)
    )
    assert one.stops == same.stops != other.stops


def test_an_agent_gets_the_same_figures_bare_and_wrapped():
    env, tasks = lake(slippery=True), [rs.compile("F key", pay="once"), errand() + COST]
    agent = rs.train(env, tasks, LABELS, method="rmax", steps=3000)
    bare = rs.evaluate(env, agent, LABELS, task=1, episodes=40)
    assert bare == rs.evaluate(rs.wrap(env, tasks[1], LABELS), agent, task=1, episodes=40)
    assert 0 < bare.success < 1


def test_notes_explain_why_nothing_succeeds():
    labels = {**LABELS, "key": lambda e: e.next_obs == 22}
    agent = rs.train(lake(), errand(), labels, steps=500)
    assert "training ever see key" in str(rs.evaluate(lake(), agent, labels, episodes=1))
    assert run(errand(), PAST_THE_KEY).notes == [
        "Success needs key, which no step of these episodes made true."
    ]
    assert "required=True" in str(run(COST, BY_THE_KEY))
    assert "go by the return" in str(run(rs.compile("key", "pltl"), BY_THE_KEY))


def once(text, **settings):
    return rs.compile(text, pay="once", **settings)


STAGES = [(0, 1, "key", 0.5), (0, 0, "else"), (1, 2, "door", 1), (1, 1, "else")]


@pytest.mark.parametrize(
    ("task", "verdicts"),
    [
        (rs.compile("F door", ends=True) + rs.compile("true", value=0.01), [1, 1, 0, 0]),
        (once("F door", value=lambda e: 1) + rs.compile("true", value=0.01), [1, 1, 0, 0]),
        (once("F key", value=lambda e: 1) + COST, [1, 0, 1, 1]),
        (once("F hole", value=lambda e: -1) + COST, [0, 0, 0, 0]),
        (once("F door", ends=True) + once("F key", ends=True), [1, 1, 1, 1]),
        (once("F door", ends=True) + once("F key"), [1, 0, 0, 0]),
        (once("F door", ends=True, required=True) + once("F key"), [1, 1, 0, 0]),
        (once("F door", value=0, ends=True) + COST, [1, 1, 0, 0]),
        (rs.from_edges(STAGES, terminal=[2]), [1, 0, 0, 0]),
    ],
)
def test_success_is_what_the_author_meant(task, verdicts):
    """By the key to the door; past the key; by the key into a hole; and cut short at the key."""
    routes = [(BY_THE_KEY, 9), (PAST_THE_KEY, 9), (INTO_A_HOLE, 9), (BY_THE_KEY, 2)]
    assert [run(task, route, max_episode_steps=n).success for route, n in routes] == verdicts


def test_an_agent_and_a_solution_see_what_outer_wrappers_make_of_the_observation():
    env = rs.wrap(lake(), errand(), LABELS)
    blind = gym.wrappers.TransformObservation(env, lambda obs: obs | {"observation": 0}, None)
    agent = rs.train(lake(), errand(), LABELS, steps=2000)
    for policy in (agent, rs.solve(lake(), errand(), LABELS, gamma=0.9)):
        envs = env, gym.wrappers.FlattenObservation(env), blind
        assert [rs.evaluate(each, policy, episodes=1).success for each in envs] == [1, 1, 0]


def test_names_stay_text():
    assert "\x1b" not in str(run(errand(name="\x1b[2J") + COST, BY_THE_KEY))


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ((lake(), following({}), LABELS), {}, "pass the wrapped"),
        ((gym.make_vec("FrozenLake-v1"), following({})), {}, "one Gymnasium environment"),
        ((rs.wrap(lake(), errand(), LABELS), following({}), LABELS), {}, "already wrapped"),
        ((rs.wrap(lake(), errand(), LABELS), np.zeros(16)), {}, "or a function"),
        ((rs.wrap(lake(), errand(), LABELS), lambda obs: 7), {}, "gave 7, which is not"),
        ((rs.wrap(lake(), errand(), LABELS), lambda obs, q: 0), {}, "lambda obs"),
        ((rs.wrap(lake(), errand(), LABELS), following({})), {"episodes": 0}, "at least 1"),
    ],
)
def test_a_mistake_gets_a_message(arguments, settings, message):
    with pytest.raises(rs.SpecError, match=message):
        rs.evaluate(*arguments, **settings)

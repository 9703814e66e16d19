"""`pay="end"`, `required=True` and the verdicts in `info`, against a direct evaluator."""

import random

import gymnasium as gym
import numpy as np
import pytest
from support import temporal
from support.line_world import ERRAND, LEFT, RIGHT, SOLUTION, Line, play

import rewardspec as rs
import rewardspec.spec

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

ATOMS = ("a", "b")
OPERATORS = ("!", "&", "|", "X", "WX", "F", "G", "U")


class Script(gym.Env):
    """Gives the labels of a trace, whatever the actions, and then terminates or truncates."""

    def __init__(self, trace, terminates=False):
        self.observation_space, self.action_space = gym.spaces.Discrete(9), gym.spaces.Discrete(1)
        self.trace, self.terminates = trace, terminates

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        over, info = self.time == len(self.trace), {"labels": self.trace[self.time - 1]}
        return self.time, 0.5, over and self.terminates, over and not self.terminates, info


def episode(env):
    env.reset(seed=0)
    steps = [env.step(0)]
    while not any(steps[-1][2:4]):
        steps.append(env.step(0))
    return steps


def formula_from(rng):
    while True:
        formula = temporal.random_formula(rng, OPERATORS, 2, ATOMS)
        if "[" not in temporal.text(formula):  # With no bounds, three more steps decide it.
            return formula


def can_still_hold(formula, trace):
    more = (rest for length in (1, 2, 3) for rest in temporal.all_traces(ATOMS, length))
    return any(temporal.holds(formula, trace + rest) for rest in more)


@pytest.mark.parametrize("seed", range(40))
def test_an_end_reward_is_paid_on_the_last_step_of_a_trace_that_satisfies_it(seed):
    rng = random.Random(seed)
    formula = formula_from(rng)
    task = rs.compile(temporal.text(formula), pay="end", value=2) + rs.compile("true", value=-1)
    for _ in range(5):
        trace = temporal.random_trace(rng, 5, ATOMS)
        expected = [-1] * (len(trace) - 1) + [2 * temporal.holds(formula, trace) - 1]
        assert task.run(iter(trace)) == expected
        steps = episode(rs.wrap(Script(trace, terminates=rng.random() < 0.5), task))
        assert [step[1] for step in steps] == expected
        assert steps[-1][2:4] == (True, False)
        assert [step[4]["is_success"] for step in steps] == [paid > 0 for paid in expected]


@pytest.mark.parametrize("pay", ["once", "every", "end"])
@pytest.mark.parametrize("seed", range(25))
def test_the_episode_ends_when_a_required_reward_is_lost(seed, pay):
    rng = random.Random(seed)
    formula, cost = formula_from(rng), rs.compile("true", value=-1)
    goal = rs.compile(temporal.text(formula), pay=pay, required=True, name="goal")
    for task, weight in [(goal + cost, 0), (cost + goal + cost, 1), (goal, 1)]:
        trace = temporal.random_trace(rng, 5, ATOMS)
        verdicts = [temporal.holds(formula, prefix) for prefix in temporal.prefixes(trace)]
        lost = [
            not can_still_hold(formula, trace[:length])
            and not (pay == "once" and any(verdicts[:length]))
            for length in range(1, len(trace) + 1)
        ]
        steps = episode(rs.wrap(Script(trace), task, env_reward=weight))
        assert len(steps) == [*lost[:-1], True].index(True) + 1
        assert steps[-1][2] == (lost[len(steps) - 1] or pay == "end")
        assert [step[4]["rewardspec"]["satisfied"]["goal"] for step in steps] == verdicts[
            : len(steps)
        ]


def test_one_required_goal_that_is_paid_leaves_the_other_to_be_earned():
    task = sum(rs.compile(f"!c U {goal}", pay="once", required=True) for goal in "ab")
    task += rs.compile("true", value=-0.25)
    assert task.run([{"a"}, set(), {"b"}, {"c"}, set()]) == [0.75, -0.25, 0.75, -0.25, -0.25]
    assert task.run([{"a"}, {"c"}, {"b"}]) == [0.75, -0.25, 0]


def test_stopping_may_leave_parts_of_a_diagram_unreachable():
    task = rs.compile("X b & !c", pay="end", required=True) + rs.compile("X X a", value=-1)
    assert task.run([set(), {"b"}, {"a"}, set()]) == [0, 0, -1, 0]


def test_a_standing_rule_must_be_kept_for_success():
    rule = rs.compile("G !pit", value=0, required=True)
    env = rs.wrap(Line(), rs.compile("F key", pay="once") + rule)
    steps = play(env, [LEFT, LEFT, LEFT])
    assert [(step[2], step[4]["is_success"]) for step in steps] == [
        *[(False, True)] * 2,
        (True, False),
    ]


def test_info_shows_that_the_whole_trace_fails_after_the_reward_was_paid():
    task = rs.compile("F key & G !pit", pay="once", name="errand")
    infos = [step[4] for step in play(rs.wrap(Line(), task, terminate=False), [LEFT] * 3)]
    assert [info["is_success"] for info in infos] == [True, True, True]
    assert [info["rewardspec"]["satisfied"]["errand"] for info in infos] == [True, True, False]


def test_an_end_reward_is_paid_when_another_reward_ends_the_episode():
    task = rs.compile("F door", pay="once", ends=True) + rs.compile("G !key", pay="end", value=5)
    assert play(rs.wrap(Line(), task), [RIGHT] * 2)[-1][1:3] == (6, True)
    assert play(rs.wrap(Line(), task), SOLUTION)[-1][1:3] == (1, True)


@pytest.mark.parametrize("kind", ["-value", "+value", "distance"])
def test_shaping_telescopes_to_the_time_limit(kind):
    task, shaping = rs.compile(ERRAND, pay="end", exclusive=True), rs.Shaping(0.9, kind=kind)
    env = rs.wrap(gym.wrappers.TimeLimit(Line(), 6), task, shaping=shaping)
    rewards = [step[1] for step in play(env, [*SOLUTION, LEFT, LEFT])]
    start = shaping.machine_potentials(task)[0]
    assert start != 0
    assert np.polyval(rewards[::-1], 0.9) == pytest.approx(0.9**5 - start)


def test_potentials_count_an_end_reward_once():
    task = rs.compile("F(key & F door)", pay="end", exclusive=True)
    assert rs.potentials(task, 0.9).tolist() == pytest.approx([-0.9, -1, -1])
    assert rs.potentials(task, 1).tolist() == [-1, -1, -1]


def test_a_time_limit_outside_the_machine_is_warned_of():
    env = gym.wrappers.TimeLimit(rs.wrap(Line(), rs.compile("F key", pay="end")), 1)
    with pytest.warns(rs.RewardWarning, match="time limit inside"):
        for _ in range(12):
            play(env, [LEFT])


def test_ends_is_pointless_at_the_end():
    with pytest.warns(rs.RewardWarning, match="does nothing"):
        task = rs.compile("F a", pay="end", ends=True)
    assert task.run([{"a"}, set()]) == [0, 1]


def test_the_step_function_pays_where_it_is_told_of_the_end():
    step = rs.step_function(rs.compile("F a", pay="end"))
    flags = np.array([False, True, False])
    result = step(
        np.zeros(3, int), {"a": np.ones(3, bool)}, 0.0, flags, truncated=np.roll(flags, 1)
    )
    assert (result.reward.tolist(), result.terminated.tolist()) == ([0, 1, 1], [False, True, True])


@pytest.mark.parametrize("extension", ["json", "hoa"])
def test_files_keep_the_settings_and_the_verdicts(tmp_path, extension):
    objects = {"place": ["key", "door"]}
    task = rs.compile("forall x in place: F x", pay="end", objects=objects, name="tour")
    task += rs.compile("G !pit", value=0, required=True, name="safe")
    rs.save(task, tmp_path / f"task.{extension}")
    rewardspec.spec._at_hand.clear()  # as in another process
    loaded = rs.load(tmp_path / f"task.{extension}")
    assert loaded == task
    info = play(rs.wrap(Line(), loaded), SOLUTION)[-1][4]
    assert info["rewardspec"]["satisfied"] == {"tour": True, "safe": True}


def test_toml_takes_the_settings_and_text_refuses_what_it_cannot_say(tmp_path):
    (tmp_path / "task.toml").write_text('[[reward]]\nltlf = "G !a"\npay = "end"\nrequired = true')
    task = rs.load(tmp_path / "task.toml")
    assert task == rs.compile("G !a", pay="end", required=True)
    with pytest.raises(rs.SpecError, match="end of an episode"):
        rs.save(task, tmp_path / "task.txt")

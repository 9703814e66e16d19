"""With a task for each episode, every episode must go as under the wrapper of that one task."""

import copy
import gc
import pickle
import warnings
import weakref

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from support.line_world import ERRAND, LABELS, LEFT, PLACES, Line

import rewardspec as rs
from rewardspec.wrappers.vector.infos import info_row

# Many of these tasks are chosen to be easy to follow, and would fail `rs.check`.
pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

TASKS = [
    rs.compile(ERRAND, pay="once", exclusive=True, required=True, ends=True),
    rs.compile("F key & G !pit", pay="end", value=2, name="judged"),
    rs.compile("F door", pay="once") + rs.compile("!key", "pltl", value=lambda e: -e.info["cell"]),
    rs.compile("!door U key", pay="once"),
]
CHAINS = rs.samplers.chains(PLACES, length=(1, 3), exclusive=True)
SETTINGS = [
    {"shaping": rs.Shaping(0.9), "env_reward": 0.5},
    {"shaping": rs.Shaping(0.9, extra=lambda obs, q: obs * (q + 1))},
    {"terminate": False},
]
COMPARISONS = [rs.compile(text, pay="once") for text in ("F x > 4", "F(y > 0.7 & F x > 3)")]


def line():
    return gym.wrappers.TimeLimit(Line(cliff=6, starts=(1, 3, 4)), 7)


def numbers(e):
    return {"x": e.next_obs, "y": 1 - e.next_obs / 10}


def plain(info):
    """Without what only the single wrapper gives, or only the vector one."""
    return {
        key: plain(value) if isinstance(value, dict) else np.asarray(value).tolist()
        for key, value in info.items()
        if key not in ("settings", "experience", "values", "task") and np.any(value != {})
    }


def assert_acts_as_one_task(tasks, labels, **settings):
    env, random, met = rs.wrap(line(), tasks, labels, **settings), np.random.default_rng(0), set()
    for seed in range(16):
        env.reset(seed=seed)
        single = rs.wrap(line(), env.machine, labels, **settings)
        single.reset(seed=seed)
        met.add(env.machine)
        is_over = False
        while not is_over:
            action = random.integers(2)
            (obs, *got, info), (own, *expected, own_info) = env.step(action), single.step(action)
            assert (got, plain(info)) == (expected, plain(own_info))
            assert (obs["observation"], env.machine_state) == (own["observation"], own["machine"])
            assert obs in env.observation_space
            is_over = any(got[1:])
    assert met == set(tasks)


def assert_acts_as_single_wrappers(mode, tasks, labels, **settings):
    ours = rs.wrap(SyncVectorEnv([line] * 3, autoreset_mode=mode), tasks, labels, **settings)
    singles = [lambda: rs.wrap(line(), tasks, labels, **settings)] * 3
    theirs = SyncVectorEnv(singles, autoreset_mode=mode)
    assert ours.observation_space == theirs.observation_space
    assert data_equivalence(ours.reset(seed=1), theirs.reset(seed=1))
    for actions in np.random.default_rng(0).integers(2, size=(24, 3)):
        before = ours.machine
        (*got, info), (*expected, own_info) = ours.step(actions), theirs.step(actions)
        assert data_equivalence(got, expected)
        assert ours.machine == theirs.get_attr("machine")
        for row in range(3):
            own = info_row(info, row)
            assert plain(own) == plain(info_row(own_info, row))
            if details := own.get("final_info", own).get("rewardspec"):
                assert details["task"] is before[row]
        if mode == AutoresetMode.DISABLED and (ended := got[2] | got[3]).any():
            resets = [env.reset(options={"reset_mask": ended}) for env in (ours, theirs)]
            assert data_equivalence(*resets)


@pytest.mark.parametrize("settings", SETTINGS)
def test_each_episode_goes_as_under_its_own_wrapper(settings):
    assert_acts_as_one_task(TASKS, None, **settings)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_row_goes_as_under_a_single_wrapper(mode):
    for settings in SETTINGS:
        assert_acts_as_single_wrappers(mode, TASKS, LABELS, **settings)
    assert_acts_as_single_wrappers(mode, CHAINS, None)


def test_margins_follow_each_tasks_own_variables():
    shaping = rs.Shaping(0.9, kind="margin")
    assert_acts_as_one_task(COMPARISONS, numbers, shaping=shaping)
    assert_acts_as_single_wrappers(AutoresetMode.SAME_STEP, COMPARISONS, numbers, shaping=shaping)


def test_a_seed_fixes_the_tasks_that_follow():
    def drawn(seed):
        env.reset(seed=seed)
        return [env.reset() and env.machine for _ in range(6)]

    env = rs.wrap(line(), CHAINS)
    assert drawn(0) == drawn(0) != drawn(1)


def test_a_reset_takes_a_task_and_passes_the_other_options_on():
    class Recording(Line):
        def reset(self, *, seed=None, options=None):
            self.options = options
            return super().reset(seed=seed)

    env, task = rs.wrap(Recording(), TASKS[3:], LABELS), rs.compile("F pit", pay="once", value=3)
    env.reset(options={"task": task, "weather": "rain"})
    assert (env.machine, env.unwrapped.options) == (task, {"weather": "rain"})
    assert [env.step(LEFT)[1] for _ in range(3)] == [0, 0, 3]
    env.reset()
    assert env.machine is TASKS[3]

    rows = rs.wrap(SyncVectorEnv([line] * 2), TASKS[3:], LABELS)
    rows.reset(options={"task": [None, task]})
    assert rows.machine == (TASKS[3], task)
    rows.reset(options={"task": TASKS[0], "reset_mask": np.array([True, False])})
    assert rows.machine == (TASKS[0], task)
    with pytest.raises(rs.SpecError, match="one for each of the 2"):
        rows.reset(options={"task": [task]})


def test_where_the_propositions_come_from():
    def names(env, *args, **kwargs):
        return "".join(rs.wrap(env, *args, **kwargs).propositions)

    task, letters = rs.compile("F b", pay="once"), gym.make("rewardspec/Letters-v0")
    assert names(letters, [task]) == "abcdefghijkl"
    assert names(gym.make_vec("rewardspec/Letters-v0", 2), [task]) == "abcdefghijkl"
    assert names(letters, rs.samplers.chains(list("cab"))) == "abc"
    assert names(letters, task, propositions=["c", "b"]) == "bc"
    assert names(Line(), [task], {"a": bool, "b": bool}) == "ab"
    assert names(Line(), lambda random: COMPARISONS[random.integers(2)], numbers).count(">") == 3


@pytest.mark.parametrize(
    ("tasks", "given", "message"),
    [
        ([], None, "empty"),
        (["F key"], None, "holds machines"),
        (lambda: TASKS[0], None, "rng"),
        (lambda random: "F key", None, "must return a machine"),
        (TASKS, "F key", "is a machine"),
        (TASKS, rs.compile("F kye"), r"'kye'.*'key'.*propositions="),
    ],
)
def test_mistakes(tasks, given, message):
    with pytest.raises(rs.SpecError, match=message):
        rs.wrap(line(), tasks).reset(options={"task": given})


def test_a_fault_of_the_whole_family_is_reported_once():
    env = rs.wrap(line(), rs.samplers.chains(PLACES, length=3), shaping=rs.Shaping(0.9))
    with warnings.catch_warnings(record=True, action="always") as caught:
        for seed in range(6):
            env.reset(seed=seed)
    assert [str(each.message).split(":")[0] for each in caught] == ["flat-potentials"]


def test_old_tasks_are_forgotten(monkeypatch):
    monkeypatch.setattr("rewardspec.wrappers.many.supply._KEPT", 3)
    alive = weakref.WeakSet()

    def draw(random):
        alive.add(task := rs.compile("F key", pay="once", value=random.random()))
        return task

    env = rs.wrap(line(), draw, shaping=rs.Shaping(0.9), propositions=PLACES)
    for _ in range(20):
        env.reset()
        env.step(LEFT)
    gc.collect()
    assert len(alive) == 3


@pytest.mark.filterwarnings("ignore:.*unwrapped")
def test_it_is_an_ordinary_environment():
    env = rs.wrap(gym.make("rewardspec/Letters-v0"), rs.samplers.avoidance(list("abcd")))
    check_env(env, skip_render_check=True)
    assert data_equivalence(gym.make(env.spec).reset(seed=4), env.reset(seed=4))
    results = [
        (each.step(0)[:4], each.reset())
        for each in (copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env)
    ]
    assert all(data_equivalence(result, results[0]) for result in results)

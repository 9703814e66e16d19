import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env, data_equivalence
from support.line_world import ERRAND, LABELS, LEFT, RIGHT, SOLUTION, Line, play

import rewardspec as rs

# Many of these tasks are chosen to be easy to follow, and would fail `rs.check`.
pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")


@pytest.fixture(scope="module")
def errand():
    return rs.compile(ERRAND, pay="once", name="errand")


def column(results, index):
    return [result[index] for result in results]


def successes(results):
    return [info["is_success"] for info in column(results, 4)]


@pytest.mark.parametrize("labels", [LABELS, None])
def test_the_machine_pays_and_ends_the_episode(errand, labels):
    results = play(rs.wrap(Line(), errand, labels), SOLUTION)
    assert [obs["observation"] for obs in column(results, 0)] == [2, 3, 4, 5]
    assert column(results, 1) == [0, 0, 0, 1]
    assert column(results, 2) == successes(results) == [False, False, False, True]


def test_failure_and_success_share_a_state_but_not_is_success(errand):
    env = rs.wrap(Line(), errand)
    won, lost = play(env, SOLUTION)[-1], play(env, [LEFT] * 3)[-1]
    assert won[0]["machine"] == lost[0]["machine"] == errand.terminal
    assert (lost[1], lost[2], lost[4]["is_success"]) == (0, True, False)


def test_success_needs_every_positive_once_reward_and_then_lasts():
    task = rs.compile("F key", pay="once") + rs.compile("F door", pay="once")
    task += rs.compile("F pit", pay="once", value=-1)
    results = play(rs.wrap(Line(), task), [*SOLUTION, LEFT])
    assert successes(results) == [False, False, False, True, True]


def test_without_once_rewards_success_is_the_latest_positive_payment():
    task = rs.compile("key", "pltl") + rs.compile("true", "pltl", value=-5)
    assert successes(play(rs.wrap(Line(), task), [LEFT, RIGHT, LEFT])) == [True, False, True]


def test_reset_makes_no_label_and_restarts_the_machine(errand):
    env = rs.wrap(Line(starts=(2,)), errand, LABELS)
    assert column(play(env, [RIGHT] * 3), 1) == [0, 0, 0]
    play(env, [RIGHT, LEFT])
    assert env.reset() == ({"observation": 2, "machine": errand.initial}, {"fresh": True})


def test_info_keeps_the_environments_and_adds_two_entries(errand):
    *_, before, (obs, _, _, _, info) = play(rs.wrap(Line(), errand), SOLUTION)
    assert info.keys() == {"labels", "cell", "is_success", "rewardspec"}
    del info["rewardspec"]["settings"]
    assert info["rewardspec"] == {
        "label": {"door"},
        "state": before[0]["machine"],
        "next_state": obs["machine"],
        "rewards": {"errand": 1.0},
        "satisfied": {"errand": True},
        "env_reward": 0.5,
        "env_terminated": False,
        "env_truncated": False,
    }


def test_the_environments_termination_and_truncation_are_kept(errand):
    assert play(rs.wrap(Line(), errand), [RIGHT] * 4)[-1][2:4] == (True, False)
    limited = rs.wrap(gym.wrappers.TimeLimit(Line(), 2), errand)
    assert play(limited, [RIGHT] * 2)[-1][2:4] == (False, True)


@pytest.mark.parametrize(
    ("ends", "settings", "terminated"),
    [
        (False, {"terminate": False}, False),
        (True, {"terminate": False}, False),
        (False, {"env_reward": 2}, False),
        (True, {"env_reward": 2}, True),
        (True, {"env_reward": 2, "terminate": False}, False),
    ],
)
def test_when_the_machine_ends_the_episode(ends, settings, terminated):
    env = rs.wrap(Line(), rs.compile(ERRAND, pay="once", ends=ends), **settings)
    assert play(env, SOLUTION)[-1][1:3] == (1 + settings.get("env_reward", 0) / 2, terminated)


def test_with_the_environments_reward_failure_does_not_end_the_episode():
    env = rs.wrap(Line(), rs.compile(ERRAND, pay="once", ends=True), env_reward=1)
    assert not any(column(play(env, [LEFT] * 4), 2))


def test_a_function_value_sees_the_step_that_pays_it_and_no_other():
    seen = []
    task = rs.compile("key", "pltl", value=lambda e: seen.append(e[:3]) or e.info["cell"] * 10)
    assert column(play(rs.wrap(Line(), task), [LEFT, RIGHT]), 1) == [20, 0]
    assert seen == [(3, LEFT, 2)]


def test_shaping_by_hand():
    task = rs.compile(ERRAND, pay="once", exclusive=True)
    env = rs.wrap(gym.wrappers.TimeLimit(Line(), 4), task, shaping=rs.Shaping(0.9))
    # Φ is -0.9 at the start and -1 with the key. The last step is truncated too.
    assert column(play(env, SOLUTION), 1) == pytest.approx([0, 0.1, 0.1, 2])
    assert play(env, [RIGHT] * 4)[-1][1] == pytest.approx(0.9)
    assert play(env, [LEFT, RIGHT] * 2)[-1][1:4] == (pytest.approx(0.1), False, True)


def test_shaping_changes_each_finished_return_by_the_same_amount(errand):
    shaping = rs.Shaping(0.8, extra=lambda obs, q: obs**2 + q)
    plain, shaped = rs.wrap(Line(), errand), rs.wrap(Line(), errand, shaping=shaping)
    start = rs.potentials(errand, 0.8)[0] + 3**2
    for actions in np.random.default_rng(0).integers(2, size=(20, 200)):
        actions = actions[: column(play(plain, actions), 2).index(True) + 1]
        extra = np.subtract(column(play(shaped, actions), 1), column(play(plain, actions), 1))
        assert extra @ 0.8 ** np.arange(len(actions)) == pytest.approx(-start)


class Sampler(gym.Env):
    action_space = spaces.Discrete(1)

    def __init__(self, space):
        self.observation_space = space

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        self.latest = self.observation_space.sample()
        return self.latest, 0, False, False, {}


BIT, BOX = spaces.Discrete(2), spaces.Box(0, 1, (2,))


@pytest.mark.parametrize(
    ("space", "keys"),
    [
        (BOX, ["observation"]),
        (spaces.Text(5), ["observation"]),
        (spaces.Sequence(BIT), ["observation"]),
        (spaces.Graph(BOX, BIT), ["observation"]),
        (spaces.OneOf([BIT, BOX]), ["observation"]),
        (spaces.Dict(a=BIT, b=BOX), ["a", "b"]),
        (spaces.Tuple([BIT, BOX]), ["observation_0", "observation_1"]),
        (spaces.Dict(a=spaces.Tuple([BIT]), b=spaces.Dict(c=BOX)), ["a_0", "b_c"]),
        (spaces.Tuple([spaces.Dict(a=BIT), BOX]), ["observation_0_a", "observation_1"]),
    ],
)
def test_any_space_becomes_a_flat_dict_and_labels_see_it_bare(space, keys):
    bare = Sampler(space)
    labels = {"same": lambda e: data_equivalence(e.next_obs, bare.latest)}
    env = rs.wrap(bare, rs.compile("same", "pltl"), labels)
    [(obs, reward, *_)] = play(env, [0])
    assert list(obs) == list(env.observation_space) == [*keys, "machine"]
    assert obs in env.observation_space
    assert reward == 1


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Dict(machine=BIT), "already have the key 'machine'"),
        (spaces.Dict(a_b=BIT, a=spaces.Dict(b=BIT)), "both be named 'a_b'"),
    ],
)
def test_a_clash_of_keys_is_refused(errand, space, message):
    with pytest.raises(rs.SpecError, match=message):
        rs.wrap(Sampler(space), errand)


def test_labels_see_the_old_observation_of_an_environment_that_reuses_its_array():
    buffer = np.zeros(1)

    def reuse(cell):
        buffer[0] = cell
        return {"x": buffer}

    bare = gym.wrappers.TransformObservation(Line(), reuse, spaces.Dict(x=spaces.Box(0, 7, (1,))))
    labels = {"gain": lambda e: e.next_obs["x"][0] - e.obs["x"][0]}
    env = rs.wrap(bare, rs.compile("gain > 0", "pltl"), labels)
    assert column(play(env, [RIGHT, LEFT, RIGHT]), 1) == [1, 0, 1]


def lake(task, **kwargs):
    return rs.wrap(gym.make("FrozenLake-v1", **kwargs), task, LABELS, shaping=rs.Shaping(0.9))


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_gymnasiums_checker_passes(errand):
    pytest.importorskip("minigrid")
    check_env(lake(errand), skip_render_check=True)
    minigrid = rs.wrap(gym.make("MiniGrid-Empty-5x5-v0"), errand, lambda e: ())
    check_env(minigrid, skip_render_check=True)
    assert minigrid.reset()[0]["mission"] == "get to the green goal square"


@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))],
    ids=["deepcopy", "pickle"],
)
def test_a_copy_goes_on_from_the_middle_of_an_episode(errand, duplicate):
    env = rs.wrap(Line(), errand, LABELS, shaping=rs.Shaping(0.9))
    play(env, SOLUTION[:2])
    twin = duplicate(env)
    assert [twin.step(a) for a in SOLUTION[2:]] == [env.step(a) for a in SOLUTION[2:]]


def test_the_spec_remakes_the_environment_and_seeding_and_rendering_are_kept(errand):
    env, bare = lake(errand, render_mode="ansi"), gym.make("FrozenLake-v1", render_mode="ansi")
    results = play(env, [2] * 6, seed=5)
    assert play(gym.make(env.spec), [2] * 6, seed=5) == results
    assert [obs["observation"] for obs in column(results, 0)] == column(play(bare, [2] * 6, 5), 0)
    assert env.render() == bare.render()


def test_wrapping_never_lists_the_labels():
    names = [f"p{index}" for index in range(60)]
    task = rs.compile(f"F({' & '.join(names)})", pay="once")
    env = rs.wrap(Line(), task, lambda e: names[: 15 * e.next_obs - 15], shaping=rs.Shaping(0.5))
    assert successes(play(env, [RIGHT] * 2)) == [False, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"env": "FrozenLake-v1"}, "gymnasium.make"),
        ({"env": gym.wrappers.Autoreset(Line())}, "Put it outside"),
        ({"machine": "F key"}, "rs.compile"),
        ({"shaping": 0.9}, r"rs.Shaping\(gamma\)"),
        ({"env_reward": float("nan")}, "env_reward"),
        ({"terminate": "no"}, "True or False"),
        ({"labels": {"Key": LABELS["key"]}}, "Did you mean 'Key'"),
    ],
)
def test_mistakes_are_refused_at_once(errand, arguments, message):
    with pytest.raises(rs.SpecError, match=message):
        rs.wrap(**{"env": Line(), "machine": errand} | arguments)


def test_shaping_inside_the_machine_is_pointed_out(errand):
    with pytest.warns(rs.RewardWarning, match="extra="):
        rs.wrap(rs.shape(Line(), float, gamma=0.9), errand)


def test_the_checks_findings_are_raised_where_the_task_is_wrapped():
    with pytest.warns(rs.RewardWarning, match="once") as caught:
        rs.wrap(Line(), rs.compile("F key"))
    assert caught[0].filename == __file__

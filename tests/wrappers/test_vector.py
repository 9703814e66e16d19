"""A wrapped vector environment must act as Gymnasium's own vector of wrapped environments."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space
from support.line_world import ERRAND, LABELS, LEFT, RIGHT, Line

import rewardspec as rs
from rewardspec.wrappers.vector.infos import info_row

# Many of these tasks are chosen to be easy to follow, and would fail `rs.check`.
pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

SIZE = 3


def line():
    # The cliff is next to the door, so a step that is thrown away can end an episode too.
    return gym.wrappers.TimeLimit(Line(cliff=6, starts=(1, 3, 4)), 9)


def pairs():
    space = spaces.Tuple([spaces.Discrete(8), spaces.Box(0, 7, (2,))])
    return gym.wrappers.TransformObservation(line(), lambda x: (x, np.float32([x, 7 - x])), space)


def errand(**settings):
    return rs.compile(ERRAND, pay="once", exclusive=True, **settings)


def plain(info):
    """Gymnasium's vector keeps whatever each wrapper gave, so leave out what only one gives."""
    return {
        key: plain(value) if isinstance(value, dict) else np.asarray(value).tolist()
        for key, value in info.items()
        if key not in ("settings", "experience")
    }


def assert_acts_as_single_wrappers(make, task, labels, mode, vector=SyncVectorEnv, **settings):
    ours = rs.wrap(vector([make] * SIZE, autoreset_mode=mode), task, labels, **settings)
    singles = [lambda: rs.wrap(make(), task, labels, **settings)] * SIZE
    theirs = SyncVectorEnv(singles, autoreset_mode=mode)
    assert ours.observation_space == theirs.observation_space
    assert data_equivalence(ours.reset(seed=1), theirs.reset(seed=1))
    endings = set()
    for actions in (np.random.default_rng(0).random((200, SIZE)) < 0.55).astype(int):
        *got, got_info = ours.step(actions)
        *expected, info = theirs.step(actions)
        assert data_equivalence(got, expected)
        for row in range(SIZE):
            own = plain(info_row(info, row))
            assert plain(info_row(got_info, row)) == own
            if expected[2][row] or expected[3][row]:
                details = own.get("final_info", own)["rewardspec"]
                endings.add((details["env_terminated"], details["env_truncated"]))
        if mode == AutoresetMode.DISABLED and (ended := expected[2] | expected[3]).any():
            resets = [env.reset(options={"reset_mask": ended}) for env in (ours, theirs)]
            assert data_equivalence(*resets)
    ours.close()
    assert {(True, False), (False, True)} <= endings
    assert ((False, False) in endings) == settings.get("terminate", True)


@pytest.mark.parametrize("mode", AutoresetMode)
class TestEachAutoresetMode:
    @pytest.mark.parametrize("labels", [LABELS, None], ids=["functions", "info"])
    @pytest.mark.parametrize("terminate", [True, False])
    def test_rewards_and_resets(self, mode, labels, terminate):
        settings = {"shaping": rs.Shaping(0.9), "terminate": terminate}
        assert_acts_as_single_wrappers(line, errand(), labels, mode, **settings)

    def test_functions_of_the_experience(self, mode):
        task = errand(ends=True) + rs.compile(
            "!key", "pltl", value=lambda e: e.obs[1][1] * e.action - e.info["cell"]
        )
        shaping = rs.Shaping(0.9, kind=None, extra=lambda obs, q: obs[1][0] * (q + 1))
        assert_acts_as_single_wrappers(pairs, task, None, mode, shaping=shaping, env_reward=0.5)

    def test_comparisons(self, mode):
        task = rs.compile("F(x <= 2 & F x > 4)", pay="once")
        assert_acts_as_single_wrappers(line, task, lambda e: {"x": e.info["cell"]}, mode)

    @pytest.mark.filterwarnings("ignore:.*fork")
    @pytest.mark.parametrize("shared_memory", [True, False])
    def test_environments_in_other_processes(self, mode, shared_memory):
        def vector(makers, **kwargs):
            return AsyncVectorEnv(makers, shared_memory=shared_memory, **kwargs)

        def make():
            return gym.wrappers.TimeLimit(Line(cliff=6), 9)

        assert_acts_as_single_wrappers(make, errand(), LABELS, mode, vector)


def test_an_environment_that_ignores_the_mask_needs_terminate_false():
    task, labels = rs.compile("F x > 0", pay="once"), {"x": lambda e: e.next_obs[:, 0]}
    native = gym.make_vec("CartPole-v1", 8, vectorization_mode="vector_entry_point")
    with pytest.raises(rs.SpecError, match=r"reset_mask.*terminate=False"):
        rs.wrap(native, task, labels)
    env = rs.wrap(native, task, labels, terminate=False)
    env.reset(seed=0)
    obs, reward, terminated, *_ = env.step(np.ones(8, dtype=int))
    assert 0 < reward.sum() < 8
    assert reward.tolist() == (obs["observation"][:, 0] > 0).tolist()
    assert not terminated.any()


class Counters(VectorEnv):
    """Not one of Gymnasium's, but it honours the mask."""

    num_envs = 2
    single_observation_space, single_action_space = spaces.Discrete(99), spaces.Discrete(2, start=1)
    observation_space = batch_space(single_observation_space, 2)
    action_space = batch_space(single_action_space, 2)
    counts = np.zeros(2, dtype=int)

    def reset(self, *, seed=None, options=None):
        self.counts = np.where((options or {}).get("reset_mask", True), 0, self.counts)
        return self.counts, {}

    def step(self, actions):
        self.counts = self.counts + actions
        return self.counts, np.zeros(2), np.zeros(2, bool), np.zeros(2, bool), {"n": self.counts}


def test_any_environment_that_honours_the_mask_will_do():
    env = rs.wrap(Counters(), rs.compile("F n >= 4", pay="once"), {"n": lambda e: e.info["n"]})
    env.reset()
    seen = [env.step(np.array([1, 2]))[0]["observation"].tolist() for _ in range(5)]
    assert seen == [[1, 2], [2, 4], [3, 0], [4, 2], [0, 4]]


def test_a_wrapper_that_refuses_the_mask_is_named():
    inner = gym.wrappers.vector.NormalizeObservation(gym.make_vec("MountainCar-v0", 2))
    env = rs.wrap(inner, rs.compile("F go", pay="once"), {"go": lambda e: e.action == 1})
    env.reset(seed=0)
    env.step(np.array([0, 1]))
    with pytest.raises(rs.SpecError, match=r"NormalizeObservation.*terminate=False"):
        env.step(np.array([0, 0]))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"key": lambda e: e.next_obs[0] == 2}, "one value for each of 3"),
        ({"key": lambda e: e.next_obs in (2, 5)}, "'key' raised ValueError"),
        ({"key": lambda e: e.next_obs}, "must be true or false"),
        (lambda e: {"key"}, "a label for each of its 3"),
        (lambda e: ["key"] * 3, "collection of the true names"),
    ],
)
def test_labels_that_are_not_batches_are_refused(labels, message):
    env = rs.wrap(SyncVectorEnv([Line] * SIZE), rs.compile("F key", pay="once"), labels)
    env.reset(seed=0)
    with pytest.raises(rs.SpecError, match=message):
        env.step(np.array([LEFT, RIGHT, LEFT]))


def test_an_index_meant_for_one_environment_is_caught_even_where_its_shape_fits():
    labels = {"wrong": lambda e: e.next_obs[0], "right": lambda e: e.next_obs[:, 0]}
    labels["pushed"] = lambda e: e.action > 0
    task = rs.compile("F(wrong > 0 & right > 0 & pushed)", pay="once")
    env = rs.wrap(gym.make_vec("MountainCar-v0", 2), task, labels)
    env.reset(seed=0)
    with pytest.warns(rs.RewardWarning) as caught:
        env.step(np.array([0, 1]))
    assert ["'wrong'" in str(warning.message) for warning in caught] == [True]

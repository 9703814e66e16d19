"""`rs.wrap` among the habits of Gymnasium, MO-Gymnasium, Safety-Gymnasium and Minari."""

import pickle
import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from support import lake
from support.line_world import LEFT, RIGHT, Line, play

import rewardspec as rs

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

KEY = rs.compile("F key", pay="once")
BATCHES = [SyncVectorEnv, AsyncVectorEnv]


class Counter(gym.Env):
    """Counts to `end` in one array, which it hands out again and again."""

    observation_space, action_space = spaces.Box(0, 9, (1,)), spaces.Discrete(1)

    def __init__(self, end=3, gives=lambda count: {"x": 0.7}, copies=False):
        self.count, self.end, self.gives, self.copies = np.zeros(1, np.float32), end, gives, copies

    def reset(self, *, seed=None, options=None):
        self.count[0] = 0
        return self.count, {"x": 0}

    def step(self, action):
        self.count[0] += 1
        obs = self.count * 0 if self.copies else self.count
        return obs, 0.0, bool(self.count[0] == self.end), False, self.gives(self.count[0])


def rewards_of(envs, steps):
    envs.reset(seed=0)
    try:
        return np.array(
            [envs.step(np.zeros(envs.num_envs, int))[1] for _ in range(steps)]
        ).T.tolist()
    finally:
        envs.close()


def test_the_task_of_a_wrapper_cannot_be_replaced():
    for env in rs.wrap(Line(), KEY), rs.wrap(SyncVectorEnv([Line]), KEY):
        with pytest.raises(rs.SpecError, match="wrap the bare environment again"):
            env.machine = rs.compile("F door")
        assert env.machine is KEY


def test_an_episode_can_be_put_in_a_later_state_and_is_shaped_from_there():
    task = rs.compile("F(key & F door)", pay="once", exclusive=True)
    env = rs.wrap(Line(starts=(4,)), task, shaping=rs.Shaping(0.9))
    env.reset()
    env.machine_state = later = task.step(task.initial, {"key"})[0]
    assert env.step(RIGHT)[1] == 1 - rs.potentials(task, 0.9)[later]


def test_changing_one_info_changes_no_later_one():
    env = rs.wrap(Line(), KEY)
    first = play(env, [LEFT])[0][4]["rewardspec"]
    first["rewards"].clear(), first["satisfied"].clear(), first.clear()
    _, reward, *_, info = play(env, [LEFT])[0]
    assert reward == info["rewardspec"]["rewards"]["reward"] == 1
    assert info["rewardspec"]["satisfied"] == {"reward": True}


def test_the_environments_own_success_is_kept():
    def make():
        return Counter(gives=lambda count: {"is_success": bool(count == 1), "labels": set()})

    info = play(rs.wrap(make(), KEY), [0])[0][4]
    assert (info["is_success"], info["env_is_success"]) == (False, True)
    info = play(rs.wrap(SyncVectorEnv([make]), KEY), [[0]])[0][4]
    assert (info["is_success"].tolist(), info["env_is_success"].tolist()) == ([False], [True])


@pytest.mark.parametrize("batch", BATCHES)
def test_episode_statistics_inside_are_pointed_out(batch):
    def counted():
        return gym.wrappers.RecordEpisodeStatistics(Line())

    outer = gym.wrappers.vector.RecordEpisodeStatistics
    for env in counted(), batch([counted]), outer(batch([Line])):
        with pytest.warns(rs.RewardWarning, match="RecordEpisodeStatistics inside"):
            rs.wrap(env, KEY).close()
    with warnings.catch_warnings(action="error", category=rs.RewardWarning):
        outer(rs.wrap(batch([Line]), KEY)).close()


def test_a_reused_observation_array_is_labelled_before_the_reset_overwrites_it():
    task, labels = rs.compile("F x > 2.5", pay="once"), {"x": lambda e: e.next_obs[:, 0]}
    same_step = {"autoreset_mode": AutoresetMode.SAME_STEP}
    assert rewards_of(rs.wrap(SyncVectorEnv([Counter], **same_step), task, labels), 3) == [
        [0, 0, 1]
    ]
    with pytest.raises(rs.SpecError, match="reuses its observation array"):
        rewards_of(rs.wrap(AsyncVectorEnv([Counter], **same_step), task, labels), 3)
    # This one really does end where it began.
    honest = AsyncVectorEnv([lambda: Counter(copies=True)], **same_step)
    assert rewards_of(rs.wrap(honest, task, labels), 3) == [[0, 0, 0]]


@pytest.mark.parametrize("mode", [AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP])
@pytest.mark.parametrize("batch", BATCHES)
def test_a_whole_number_in_one_rows_info_does_not_cut_anothers(batch, mode):
    envs = batch([partial(Counter, end, copies=True) for end in (1, 9)], autoreset_mode=mode)
    wrapped = rs.wrap(envs, rs.compile("x > 0.5"), {"x": lambda e: e.info["x"]})
    assert rewards_of(wrapped, 4)[1] == [1, 1, 1, 1]


def test_an_entry_that_a_row_lacks_is_not_taken_for_zero():
    def run(label):
        makers = [Counter, lambda: Counter(gives=lambda count: {})]
        return rewards_of(rs.wrap(SyncVectorEnv(makers), rs.compile("x < 1"), {"x": label}), 1)

    with pytest.warns(rs.RewardWarning, match=r"reads info\['x'\]"):
        run(lambda e: e.info["x"])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert run(lambda e: e.info.get("x", 5)) == [[1], [0]]
        assert run(lambda e: e.info.get("y", 5)) == [[0], [0]]
        assert run(lambda e: np.where(e.info["_x"], e.info["x"], 5)) == [[1], [0]]
    assert not [warning for warning in caught if "reads info" in str(warning.message)]


def test_a_step_with_a_cost_names_its_adapter():
    class WithCost(Line):
        def step(self, action):
            obs, reward, *rest = super().step(action)
            return obs, reward, 0.0, *rest

    for run in [
        lambda: play(rs.wrap(WithCost(), KEY), [LEFT]),
        lambda: play(rs.wrap(gym.wrappers.TimeLimit(WithCost(), 5), KEY), [LEFT]),
        lambda: play(rs.wrap(SyncVectorEnv([WithCost]), KEY), [[LEFT]]),
        lambda: play(rs.shape(WithCost(), lambda obs: 0, gamma=0.9), [LEFT]),
        lambda: rs.train(WithCost(), KEY, steps=10),
        lambda: rs.evaluate(WithCost(), rs.train(Line(), KEY, steps=100)),
    ]:
        with pytest.raises(rs.SpecError, match="SafetyGymnasium2Gymnasium"):
            run()


def test_a_vector_reward_is_passed_on_or_names_its_adapter():
    mo_gym = pytest.importorskip("mo_gymnasium")

    def make():
        return mo_gym.make("deep-sea-treasure-v0")

    task, labels = rs.compile("F deep", pay="once"), {"deep": lambda e: e.next_obs[..., 0] == 1}
    _, reward, *_, info = play(rs.wrap(make(), task, labels), [1])[0]
    assert (reward, info["rewardspec"]["env_reward"].shape) == (1, (2,))
    assert rs.evaluate(rs.wrap(make(), task, labels), lambda obs: 1, episodes=2).success == 1
    batch = mo_gym.wrappers.vector.MOSyncVectorEnv([make, make])
    assert play(rs.wrap(batch, task, labels), [[1, 0]])[0][1].tolist() == [1, 0]
    for env, action in (make(), 1), (batch, [1, 0]):
        with pytest.raises(rs.SpecError, match="LinearReward"):
            play(rs.wrap(env, task, labels, env_reward=1), [action])
    linear = mo_gym.wrappers.LinearReward(make(), np.array([0, 1]))
    assert play(rs.wrap(linear, task, labels, env_reward=1), [1])[0][1] == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_minari_records_the_infos(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    task = lake.errand() + rs.compile("true", value=lambda e: -0.1, name="time")
    env = minari.DataCollector(rs.wrap(lake.lake(), task, lake.LABELS), record_infos=True)
    for actions in [2, 2, 1, 1, 1, 2], [1, 2]:
        *_, info = play(env, actions)[-1]
    assert info["rewardspec"]["label"] == {"hole"}
    assert type(pickle.loads(pickle.dumps(info))) is dict
    won, lost = (episode.infos for episode in env.create_dataset("lake-v0"))
    assert won["is_success"].tolist() == [False] * 6 + [True]
    assert won["rewardspec"]["rewards"]["errand"].tolist() == [0] * 6 + [1]
    assert lost["rewardspec"]["label"]["hole"].tolist() == [False, False, True]
    assert len(lost["prob"]) == 3

    office = rs.wrap(gym.make("rewardspec/Office-v0"), rs.compile("F a", pay="once"))
    env = minari.DataCollector(office, record_infos=True)
    play(env, [3])
    assert env.create_dataset("office-v0")[0].infos["is_success"].tolist() == [False, True]

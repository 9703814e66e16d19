"""What the buffer takes from its algorithm and environment: the task, and n-step returns."""

import warnings

import gymnasium as gym
import pytest
from support.line_world import ERRAND, PLACES, Line

import rewardspec as rs

sb3 = pytest.importorskip("stable_baselines3")

from stable_baselines3.common.type_aliases import DictReplayBufferSamples  # noqa: E402
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv  # noqa: E402

from rewardspec.sb3 import CounterfactualReplayBuffer  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")


def model_for(env, **settings):
    small = {"buffer_size": 500, "learning_starts": 10**6, "policy_kwargs": {"net_arch": [8]}}
    given = {**small, "seed": 0, "gamma": 0.9, "train_freq": 1, **settings}
    return sb3.DQN("MultiInputPolicy", env, replay_buffer_class=CounterfactualReplayBuffer, **given)


def samples(model, count=2000):
    batch = model.replay_buffer.sample(count)
    before, after = batch.observations, batch.next_observations
    columns = [before["observation"], before["machine"], after["observation"], after["machine"]]
    columns += [batch.rewards, batch.dones]
    columns += [batch.discounts] if model.replay_buffer.n_steps > 1 else []
    return set(zip(*(column[:, 0].tolist() for column in columns), strict=True))


def label_at(cell):
    return {name for name, place in PLACES.items() if place == cell}


def shaped_line():
    task = rs.compile(ERRAND, pay="once", exclusive=True, value=lambda e: 10 + e.obs)
    shaping = rs.Shaping(0.9, kind=None, extra=lambda obs, q: obs + q)
    return rs.wrap(gym.wrappers.TimeLimit(Line(), 9), task, shaping=shaping, env_reward=2)


def assert_true_steps(model):
    task, sampled = shaped_line().machine, samples(model)
    for cell, q, next_cell, next_q, reward, done in sampled:
        step = task.step(q, label_at(next_cell), rs.Experience(cell, None, next_cell, {}))
        shaped = 0.9 * (next_cell + next_q) * (not done) - (cell + q)
        assert (next_q, reward) == (step[0], pytest.approx(step[1] + next_cell / 5 + shaped, 1e-4))
    assert max(row[4] for row in sampled) > 10


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("batch", [DummyVecEnv, lambda makers: SubprocVecEnv(makers, "fork")])
def test_nothing_is_given_twice_and_lambdas_are_saved(batch, tmp_path):
    env = batch([shaped_line, shaped_line])
    model = model_for(env).learn(200)
    assert_true_steps(model)
    model.save(tmp_path / "model")
    model.save_replay_buffer(tmp_path / "buffer")

    loaded = sb3.DQN.load(tmp_path / "model")
    loaded.save_replay_buffer(tmp_path / "empty")
    loaded.load_replay_buffer(tmp_path / "empty")
    loaded.set_env(env)
    assert_true_steps(loaded.learn(200))
    loaded.load_replay_buffer(tmp_path / "buffer")
    assert_true_steps(loaded)
    env.close()


def test_each_environment_pays_with_its_own_function():
    def make(start, amount):
        task = rs.compile("true & O absent", "pltl", value=lambda e: amount)
        return lambda: rs.wrap(gym.wrappers.TimeLimit(Line(starts=(start,)), 1), task)

    sampled = samples(model_for(DummyVecEnv([make(1, 10), make(4, 20)])).learn(20))
    assert {(row[0], row[4]) for row in sampled if row[4]} == {(1, 10), (4, 20)}


def test_a_discount_that_differs_from_the_shapings_is_pointed_out():
    with pytest.warns(rs.RewardWarning, match="gamma=0.99, but the shaping assumes 0.9"):
        model_for(shaped_line(), gamma=0.99).learn(1)


def test_outside_an_algorithm_it_asks_for_the_task():
    env = DummyVecEnv([shaped_line])
    buffer = CounterfactualReplayBuffer(10, env.observation_space, env.action_space)
    obs = env.reset()
    next_obs, *rest = env.step([0])
    with pytest.raises(rs.SpecError, match="needs the task"):
        buffer.add(obs, next_obs, [0], *rest)


@pytest.mark.skipif("discounts" not in DictReplayBufferSamples._fields, reason="SB3 is too old")
@pytest.mark.parametrize("given", [{"n_steps": 3}, {"replay_buffer_kwargs": {"n_steps": 3}}])
def test_n_step_returns_follow_the_machine_and_stay_within_an_episode(given):
    episodes = []

    class Recorded(gym.Wrapper):
        def reset(self, **keywords):
            obs, info = super().reset(**keywords)
            episodes.append([obs])
            return obs, info

        def step(self, action):
            result = super().step(action)
            episodes[-1].append(result[0])
            return result

    task, shaping = rs.compile(ERRAND, pay="once", exclusive=True), rs.Shaping(0.9)
    env = rs.wrap(Recorded(gym.wrappers.TimeLimit(Line(), 7)), task, shaping=shaping)
    with warnings.catch_warnings(action="ignore"):
        model = model_for(env, buffer_size=40, **given).learn(50).learn(17)

    phi, expected = rs.potentials(task, 0.9), set()
    starts = [cells[time : time + 4] for cells in episodes for time in range(len(cells) - 1)]
    for cells in starts[-40:]:
        for first in set(range(task.num_states)) - {task.terminal}:
            q, total, discount = first, -phi[first], 1
            for cell in cells[1:]:
                q, paid = task.step(q, label_at(cell))
                total, discount = total + discount * paid, discount * 0.9
                if done := task.is_terminal(q) or cell == 7:
                    break
            expected.add(
                (cells[0], first, cell, q, total + discount * phi[q] * (not done), done, discount)
            )

    def rounded(rows):
        return {tuple(round(float(value), 4) for value in row) for row in rows}

    assert rounded(samples(model, 5000)) == rounded(expected)
    model.learning_starts = 0
    assert model.learn(5, reset_num_timesteps=False)._n_updates > 0

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from support.line_world import ERRAND, LABELS, PLACES, RIGHT, Line

import rewardspec as rs

sb3 = pytest.importorskip("stable_baselines3")

from stable_baselines3.common.env_checker import check_env  # noqa: E402
from stable_baselines3.common.env_util import make_vec_env  # noqa: E402
from stable_baselines3.common.monitor import Monitor  # noqa: E402
from stable_baselines3.common.vec_env import VecNormalize  # noqa: E402

from rewardspec.sb3 import CounterfactualReplayBuffer  # noqa: E402

# Many of these tasks are chosen to be easy to follow, and would fail `rs.check`.
pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")


def small():
    return {"policy_kwargs": {"net_arch": [16]}, "seed": 0, "device": "cpu"}


@pytest.fixture(scope="module")
def errand():
    return rs.compile(ERRAND, pay="once", exclusive=True)


def line(task, limit=6, **settings):
    return rs.wrap(gym.wrappers.TimeLimit(Line(starts=(1, 3, 4)), limit), task, **settings)


def model_for(env, task, algorithm=sb3.DQN, settings=None, **kwargs):
    return algorithm(
        "MultiInputPolicy",
        env,
        replay_buffer_class=CounterfactualReplayBuffer,
        replay_buffer_kwargs={"machine": task, **(settings or {})},
        **{"buffer_size": 3000, "learning_starts": 10**6, **small(), **kwargs},
    )


def rows(model, count=3000):
    """Sampled (obs, state, action, next_obs, next_state, reward, done)."""
    batch = model.replay_buffer.sample(count, model.get_vec_normalize_env())
    before, after = batch.observations, batch.next_observations
    columns = [before["observation"], before["machine"], batch.actions]
    columns += [after["observation"], after["machine"], batch.rewards, batch.dones]
    return list(zip(*(column[:, 0].tolist() for column in columns), strict=True))


def label_at(cell):
    return {name for name, place in PLACES.items() if place == cell}


@pytest.mark.parametrize("name", ["PPO", "A2C", "DQN", "SAC", "TD3"])
def test_stock_algorithms_train_and_log_the_episodes_that_the_machine_ends(name):
    bare = gym.make("Pendulum-v1" if name in ("SAC", "TD3") else "Blackjack-v1")
    task = rs.compile("X X true" if name in ("SAC", "TD3") else "true", pay="once")
    settings = {"PPO": {"n_steps": 64}, "A2C": {}}.get(name, {"learning_starts": 50})
    model = getattr(sb3, name)("MultiInputPolicy", rs.wrap(bare, task), **small(), **settings)
    model.learn(64)
    assert model._n_updates > 0
    length = 3 if name in ("SAC", "TD3") else 1
    assert {(episode["r"], episode["l"]) for episode in model.ep_info_buffer} == {(1, length)}
    assert set(model.ep_success_buffer) == {True}


def test_its_checker_passes_and_a_monitor_inside_is_pointed_out(errand):
    check_env(line(errand))
    with pytest.warns(rs.RewardWarning, match="Put it outside"):
        make_vec_env(Line, wrapper_class=lambda env: rs.wrap(env, errand))
    with pytest.raises(rs.SpecError, match="make_vec_env"):
        rs.wrap(make_vec_env(Line), errand)


@pytest.mark.parametrize("shaping", [None, rs.Shaping(0.9), rs.Shaping(0.9, extra=max)])
def test_each_row_is_a_true_step_from_some_live_state(errand, shaping):
    """Time limits bootstrap, no row crosses a reset, and shaping follows the relabelled state."""
    env = make_vec_env(lambda: line(errand, shaping=shaping), 3, seed=0)
    model = model_for(env, errand, settings={"shaping": shaping}).learn(600)
    assert model.replay_buffer.timeouts.any()

    def potential(cell, state):
        if shaping is None:
            return 0
        return [-0.9, -1][state != errand.initial] + (max(cell, state) if shaping.extra else 0)

    sampled = rows(model)
    for cell, state, action, next_cell, next_state, reward, done in sampled:
        assert next_cell == cell + (1 if action == RIGHT else -1)
        expected_state, paid = errand.step(state, label_at(next_cell))
        assert next_state == expected_state
        assert done == (errand.is_terminal(next_state) or next_cell == 7)
        after = 0 if done else potential(next_cell, next_state)
        assert reward == pytest.approx(paid + 0.9 * after - potential(cell, state), abs=1e-5)
    assert {row[1] for row in sampled} == set(range(errand.num_states)) - {errand.terminal}


def test_every_environment_is_kept(errand):
    starts = iter([1, 3, 5])
    env = make_vec_env(lambda: rs.wrap(Line(starts=(next(starts),)), errand), 3)
    assert {row[0] for row in rows(model_for(env, errand, train_freq=1).learn(3))} == {1, 3, 5}


def test_labels_see_neither_rescaled_actions_nor_normalised_observations():
    # Actions run from -2 to 2, and are stored from -1 to 1. The first observation is a cosine.
    task = rs.compile("torque > 1.5 | Y start | cosine < -0.9", "pltl")
    labels = {"torque": lambda e: e.action[0], "cosine": lambda e: e.next_obs[0]}
    env = make_vec_env(lambda: rs.wrap(gym.make("Pendulum-v1"), task, labels), 2, seed=0)
    env = VecNormalize(env, norm_obs_keys=["observation"], norm_reward=False)
    model = model_for(env, task, sb3.SAC).learn(300)
    normalisation = env.obs_rms["observation"]
    sampled = rows(model, 500)
    for _, state, action, cosine, _, reward, _ in sampled:
        cosine = cosine * np.sqrt(normalisation.var[0]) + normalisation.mean[0]
        assert reward == task.step(state, {"torque": 2 * action, "cosine": cosine})[1]
    assert {row[5] for row in sampled} == {0, 1}


def test_function_values_are_paid_from_states_that_the_episode_was_not_in():
    def bonus(e):
        assert e.next_obs == PLACES["door"]
        return 10 * e.obs + e.info["cell"]

    task = rs.compile("door & O absent", "pltl", value=bonus)
    sampled = rows(model_for(line(task), task).learn(300))
    paid = {(cell, next_cell, reward) for cell, _, _, next_cell, _, reward, _ in sampled if reward}
    assert paid == {(4, 5, 45), (6, 5, 65)}


@pytest.mark.parametrize("settings", [{"env_reward": 2}, {"terminate": False}])
def test_a_terminal_state_is_replayed_where_the_episode_goes_on_in_it(errand, settings):
    weight = settings.get("env_reward", 0)
    model = model_for(line(errand, **settings), errand, settings={"env_reward": weight}).learn(300)
    sampled = rows(model)
    assert {row[1] for row in sampled} == set(range(errand.num_states))
    for _, state, _, cell, _, reward, done in sampled:
        assert reward == pytest.approx(errand.step(state, label_at(cell))[1] + weight * cell / 10)
        assert done == (cell == 7)


def test_a_time_limit_outside_the_machine_bootstraps_too(errand):
    env = gym.wrappers.TimeLimit(rs.wrap(Line(), errand), 1)
    assert not any(row[6] for row in rows(model_for(env, errand).learn(20)))
    unhandled = model_for(env, errand, settings={"handle_timeout_termination": False})
    assert all(row[6] for row in rows(unhandled.learn(20)))


def test_memory_for_a_step_does_not_grow_with_the_machine(errand):
    def stored(task):
        buffer = model_for(line(task), task).learn(40).replay_buffer
        arrays = [value for value in vars(buffer).values() if np.ndim(value) > 1]
        return buffer.size(), sum(array.nbytes for array in arrays)

    assert stored(errand) == stored(rs.compile("F[<=500] key & F door", pay="once"))


@pytest.mark.parametrize(
    ("wrapped", "buffered", "message"),
    [
        ({"shaping": rs.Shaping(0.9)}, {}, "mismatch in shaping"),
        ({"shaping": rs.Shaping(0.9)}, {"shaping": rs.Shaping(0.8)}, "mismatch in shaping"),
        ({"shaping": rs.Shaping(0.9)}, {"shaping": rs.Shaping(0.9, kind="+value")}, "mismatch"),
        ({"shaping": rs.Shaping(0.9)}, {"shaping": rs.Shaping(0.9, extra=max)}, "mismatch"),
        ({}, {"env_reward": 1}, "mismatch in env_reward"),
        ({"shaping": rs.Shaping(0.9)}, {"machine": None, "env_reward": 1}, "in env_reward"),
    ],
)
def test_settings_that_differ_from_the_wrappers_are_reported(errand, wrapped, buffered, message):
    with pytest.raises(rs.SpecError, match=message):
        model_for(line(errand, **wrapped), errand, settings=buffered).learn(4)


def test_a_wrong_machine_or_environment_is_reported(errand):
    for env, task, message in [
        (line(errand), rs.compile("F key", pay="once"), "mismatch in machine"),
        (line(errand), rs.compile(ERRAND, pay="once", value=2), "mismatch in machine"),
        (line(errand), rs.compile("F(door & F key) & G !pit", pay="once"), "mismatch in machine"),
        (gym.wrappers.TransformReward(line(errand), lambda r: r - 1), errand, "paid -1"),
        (Line(), errand, "Train on rs.wrap"),
    ]:
        with pytest.raises(rs.SpecError, match=message):
            model_for(env, task).learn(100)


def test_it_learns_a_stage_that_it_never_reached_and_survives_saving(tmp_path):
    task = rs.compile("F(absent & F door)", pay="once", exclusive=True)
    labels = {**LABELS, "absent": lambda e: False}
    settings = {"learning_starts": 200, "learning_rate": 0.01, "target_update_interval": 40}
    model = model_for(Monitor(line(task, labels=labels)), task, gamma=0.8, **settings)
    model.learn(1200).save(tmp_path / "model")
    assert not any(model.ep_success_buffer)

    loaded = sb3.DQN.load(tmp_path / "model", line(task, labels=labels))
    later = task.step(task.initial, {"absent"})[0]
    observations = {"observation": np.array([2, 3, 4, 6]), "machine": np.full(4, later)}
    assert loaded.predict(observations, deterministic=True)[0].tolist() == [1, 1, 1, 0]
    loaded.learn(40).save_replay_buffer(tmp_path / "buffer")
    model.load_replay_buffer(tmp_path / "buffer")
    assert model.learn(40, reset_num_timesteps=False).replay_buffer.size() == 80


def test_images_that_the_algorithm_transposes_are_replayed(errand):
    space = spaces.Box(0, 255, (36, 40, 1), np.uint8)
    bare = gym.wrappers.TransformObservation(Line(), lambda x: space.low + np.uint8(x), space)
    model = model_for(rs.wrap(bare, errand), errand, learning_starts=20).learn(28)
    assert model.replay_buffer.sample(5).observations["observation"].shape == (5, 1, 36, 40)


@pytest.mark.parametrize("value", [1, lambda e: 1])
def test_a_time_limit_pays_an_end_reward_from_every_state_and_does_not_bootstrap(value):
    task = rs.compile(ERRAND, pay="end", value=value)
    # Every step of the second environment is its last, and only it starts right of the key.
    starts, limits = iter([1, 4]), iter([10**6, 1])

    def make():
        world = gym.wrappers.TimeLimit(Line(starts=(next(starts),), cliff=3), next(limits))
        return rs.wrap(world, task)

    sampled = rows(model_for(make_vec_env(make, 2), task).learn(400))
    for cell, state, _, next_cell, next_state, reward, done in sampled:
        is_last = cell == 4 or next_cell == 3
        assert (next_state, reward) == task.step(
            state, label_at(next_cell), rs.Experience(0, 0, 0, {}), last=is_last
        )
        assert done == (is_last or task.is_terminal(next_state))
    assert {row[5] for row in sampled} == {0, 1}

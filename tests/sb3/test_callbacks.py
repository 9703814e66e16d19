"""Choosing and logging models: with Stable-Baselines3's own tools, and with our callback."""

import csv

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from support.line_world import ERRAND, LEFT, RIGHT, Line

import rewardspec as rs

sb3 = pytest.importorskip("stable_baselines3")

from stable_baselines3.common.callbacks import EvalCallback  # noqa: E402
from stable_baselines3.common.env_util import make_vec_env  # noqa: E402
from stable_baselines3.common.envs import BitFlippingEnv  # noqa: E402
from stable_baselines3.common.evaluation import evaluate_policy  # noqa: E402
from stable_baselines3.common.logger import configure  # noqa: E402
from stable_baselines3.common.monitor import Monitor  # noqa: E402
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize  # noqa: E402

from rewardspec.sb3 import CounterfactualReplayBuffer, SuccessCallback  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TASK = rs.compile(ERRAND, pay="once", exclusive=True, name="errand")
SMALL = {"policy_kwargs": {"net_arch": [8]}, "seed": 0, "gamma": 0.9}


def line(task=TASK, limit=30):
    return rs.wrap(gym.wrappers.TimeLimit(Line(), limit), task, shaping=rs.Shaping(0.9))


def solves(obs):
    return np.where(np.asarray(obs["machine"]) == TASK.initial, LEFT, RIGHT)


def dawdles(obs):
    return np.where(np.asarray(obs["observation"]) == 3, RIGHT, LEFT)


def falls(obs):
    return np.full(np.shape(obs["machine"]), LEFT)


class Scripted(sb3.DQN):
    """Follows the policy that `script` gives for each hundred steps, and learns nothing."""

    script = ()

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        stage = min(max(self.num_timesteps - 1, 0) // 100, len(self.script) - 1)
        return self.script[stage](observation), None

    def train(self, *_, **__):
        pass


def scripted(env, *script, **settings):
    model = Scripted(
        "MultiInputPolicy", env, learning_starts=0, buffer_size=50, **SMALL, **settings
    )
    model.script = script
    return model


@pytest.mark.parametrize("outer", [Monitor, lambda env: env])
def test_eval_callback_keeps_the_best_policy_although_the_environment_is_shaped(outer, tmp_path):
    callback = EvalCallback(outer(line()), eval_freq=100, best_model_save_path=tmp_path, verbose=0)
    with pytest.warns(rs.RewardWarning, match="paid without shaping"):
        scripted(line(), dawdles, solves, dawdles).learn(300, callback)
    assert callback.best_mean_reward == 1
    assert sb3.DQN.load(tmp_path / "best_model").num_timesteps == 200


def test_an_environment_that_was_scored_is_shaped_again_for_training():
    model = scripted(line(), dawdles, replay_buffer_class=CounterfactualReplayBuffer).learn(4)
    assert evaluate_policy(model, model.get_env(), 1)[0] == 0
    assert model.get_env().step([RIGHT])[1] == pytest.approx(0.09)


def test_nor_does_rs_shape_mislead_an_evaluation():
    env = rs.shape(gym.make("MountainCar-v0"), lambda obs: -50, gamma=0.9)
    assert evaluate_policy(sb3.DQN("MlpPolicy", env, buffer_size=9, **SMALL), env, 1)[0] == -200


def test_hindsight_replay_is_refused():
    task, labels = rs.compile("F lit", pay="once"), {"lit": lambda e: False}
    for env in [
        rs.wrap(BitFlippingEnv(4), task, labels),
        rs.shape(BitFlippingEnv(4), lambda obs: 1, gamma=0.9),
    ]:
        her = {"replay_buffer_class": sb3.HerReplayBuffer, "buffer_size": 99, "learning_starts": 20}
        with pytest.raises(rs.SpecError, match="HerReplayBuffer"):
            sb3.DQN("MultiInputPolicy", env, **her, **SMALL).learn(40)
    assert not rs.wrap(Line(), TASK).has_wrapper_attr("compute_reward")


def logged(folder):
    with (folder / "progress.csv").open() as file:
        return [{k: float(v) for k, v in row.items() if v} for row in csv.DictReader(file)]


def test_our_callback_logs_unshaped_outcomes_and_keeps_the_most_successful_model(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    model = scripted(line(limit=20), dawdles, solves, falls, stats_window_size=2)
    model.set_logger(configure(str(tmp_path), ["csv", "tensorboard", "log"]))
    callback = SuccessCallback(line(), evaluate_every=100, episodes=2, best_model=tmp_path / "best")
    model.learn(300, callback, log_interval=1)

    keys = [f"task/{key}" for key in ("success", "failure", "unfinished", "progress", "return")]
    rows = {row["time/total_timesteps"]: row for row in logged(tmp_path) if keys[0] in row}
    assert [rows[80][key] for key in keys] == [0, 0, 1, 0, 0]
    assert [rows[max(t for t in rows if t < 200)][key] for key in keys] == [1, 0, 0, 1, 1]
    assert [rows[max(rows)][key] for key in keys] == [0, 1, 0, 0.5, 0]

    board = events.EventAccumulator(str(tmp_path)).Reload()
    assert [(e.step, e.value) for e in board.Scalars("eval/success")] == [
        (100, 0),
        (200, 1),
        (300, 0),
    ]
    assert (callback.best.success, callback.best.steps) == (1, 4)
    assert sb3.DQN.load(tmp_path / "best").num_timesteps == 200


def test_it_serves_on_policy_models_with_normalised_observations_and_odd_names(tmp_path):
    names = ["a, b\n" + "x" * 40, "a; b " + "x" * 40]
    task = sum(rs.compile("F x > 9", pay="once", name=name) for name in names)
    task += rs.compile("true", value=-1, name="time")

    def car():
        short = gym.make("MountainCar-v0", max_episode_steps=8)
        return rs.wrap(short, task, {"x": lambda e: e.next_obs[0]}, env_reward=2)

    env = VecNormalize(make_vec_env(car, 2), norm_obs_keys=["observation"])
    model = sb3.PPO("MultiInputPolicy", env, n_steps=32, n_epochs=1, **SMALL)
    model.set_logger(configure(str(tmp_path), ["csv", "log"]))
    model.learn(64, SuccessCallback(car(), episodes=1, best_model=tmp_path / "best.zip"))
    training, evaluation = logged(tmp_path)
    assert (training["task/return"], training["task/reward_time"]) == (-24, -8)
    assert len([key for key in training if key.startswith("task/reward_")]) == 3
    assert evaluation["eval/return"] == -24
    statistics = VecNormalize.load(tmp_path / "best.vecnormalize.pkl", make_vec_env(car))
    assert statistics.obs_rms["observation"].count == env.obs_rms["observation"].count


def test_its_mistakes_show_before_training():
    env = line()
    wider = gym.wrappers.TransformObservation(Line(), int, spaces.Discrete(9))
    for run, message in [
        (lambda: SuccessCallback(best_model="best"), "give the callback an eval_env"),
        (lambda: SuccessCallback(DummyVecEnv([line])), "no VecEnv"),
        (lambda: scripted(env, falls).learn(1, SuccessCallback(env)), "being trained on"),
        (
            lambda: scripted(env, falls).learn(1, SuccessCallback(rs.wrap(wider, TASK))),
            "trained on the",
        ),
        (
            lambda: sb3.DQN("MlpPolicy", Line(), buffer_size=9).learn(1, SuccessCallback()),
            "rs.wrap",
        ),
    ]:
        with pytest.raises(rs.SpecError, match=message):
            run()


def test_with_many_tasks_each_episode_is_judged_by_its_own(tmp_path):
    def always_left(obs):
        return np.full(np.shape(obs["observation"]), LEFT)

    def in_turn(_):
        drawn.append(tasks[len(drawn) % 3])
        return drawn[-1]

    texts, drawn = ["F key", "!pit U door", "F(key & F door)"], []
    tasks = [rs.compile(text, pay="once", name=text, exclusive=True) for text in texts]
    env = rs.wrap(gym.wrappers.TimeLimit(Line(), 5), in_turn, propositions=["key", "door", "pit"])
    tests = rs.wrap(Line(), tasks[:1], propositions=env.propositions)
    model = scripted(env, always_left, stats_window_size=3, train_freq=1)
    model.set_logger(configure(str(tmp_path), ["csv"]))
    model.learn(1 + 3 + 5, SuccessCallback(tests, episodes=2), log_interval=None)
    model.logger.dump()
    row = logged(tmp_path)[0]
    keys = ["task/success", "task/failure", "task/unfinished", "task/progress", "eval/success"]
    assert [row[key] for key in keys] == pytest.approx([1 / 3, 1 / 3, 1 / 3, 0.5, 1])

    with pytest.raises(rs.SpecError, match="leave replay_buffer_class out"):
        scripted(env, always_left, replay_buffer_class=CounterfactualReplayBuffer)

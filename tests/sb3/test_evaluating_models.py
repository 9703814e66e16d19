"""`rs.evaluate` takes the actions that Stable-Baselines3's own evaluation takes."""

import json
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import rewardspec as rs
from rewardspec.cli import main

pytestmark = pytest.mark.filterwarnings("ignore")

TASK = rs.compile("F top", pay="once")


class Dial(gym.Env):
    """Twelve steps, whatever the actions, which it keeps."""

    observation_space = gym.spaces.Box(-100, 100, (2,))
    action_space = gym.spaces.Discrete(6)

    def __init__(self):
        self.actions = []

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self.observe(), {"action_mask": self.allowed()}

    def step(self, action):
        self.actions.append(int(action))
        self.time += 1
        info = {"labels": set(), "action_mask": self.allowed()}
        return self.observe(), 0.0, False, self.time == 12, info

    def observe(self):
        return np.array([3 + np.sin(self.time), 3 + np.cos(2 * self.time)], np.float32)

    def allowed(self):
        return np.arange(6) == self.time % 6


def scrambled(model):
    """Large random weights make the actions depend on all of the input, and on any memory."""
    for parameter in model.policy.parameters():
        torch.nn.init.normal_(parameter, std=0.7)
    return model


def actions_in(env, evaluate):
    env.unwrapped.actions.clear()
    evaluate()
    return list(env.unwrapped.actions)


def test_a_recurrent_model_keeps_its_memory_within_an_episode():
    env = rs.wrap(Dial(), TASK)
    small = {"lstm_hidden_size": 16, "net_arch": []}
    model = scrambled(RecurrentPPO("MultiInputLstmPolicy", env, seed=0, policy_kwargs=small))

    def forgetful(obs):
        return model.predict(obs, deterministic=True)[0]

    ours = actions_in(env, lambda: rs.evaluate(env, model, episodes=2))
    assert ours == actions_in(env, lambda: evaluate_policy(model, env, 2))
    assert ours != actions_in(env, lambda: rs.evaluate(env, forgetful, episodes=2))


def test_a_masked_model_obeys_the_mask_from_a_method_or_the_info():
    plain = rs.wrap(Dial(), TASK)
    masked = rs.wrap(ActionMasker(Dial(), lambda env: env.allowed()[::-1]), TASK)
    model = MaskablePPO("MultiInputPolicy", masked, seed=0)
    assert actions_in(plain, lambda: rs.evaluate(plain, model, episodes=1)) == [*range(6)] * 2
    assert actions_in(masked, lambda: rs.evaluate(masked, model, episodes=1))[:3] == [5, 4, 3]
    office = rs.wrap(gym.make("rewardspec/Office-v0"), TASK)
    with pytest.raises(rs.SpecError, match="was trained on the observations"):
        rs.evaluate(office, model)
    with pytest.raises(rs.SpecError, match="action_masks"):
        rs.evaluate(office, MaskablePPO("MultiInputPolicy", office))


def test_a_model_sees_observations_as_in_training():
    env = rs.wrap(Dial(), TASK)
    normalised = VecNormalize(DummyVecEnv([lambda: env]), norm_obs_keys=["observation"])
    model = scrambled(PPO("MultiInputPolicy", normalised, seed=0, n_steps=64, n_epochs=1).learn(64))
    normalised.training = False
    ours = actions_in(env, lambda: rs.evaluate(env, model, episodes=1))
    assert ours == actions_in(env, lambda: evaluate_policy(model, normalised, 1))
    assert len(set(ours)) > 1

    baseline = scrambled(PPO("MlpPolicy", Dial(), seed=0))
    ours = actions_in(env, lambda: rs.evaluate(env, baseline, episodes=1))
    assert ours == actions_in(env, lambda: evaluate_policy(baseline, env.unwrapped, 1))


def test_the_command_loads_a_saved_model(tmp_path, monkeypatch, capsys):
    office, task = "rewardspec/Office-v0", rs.compile("F !decoration", pay="once")
    PPO("MultiInputPolicy", rs.wrap(gym.make(office), task)).save(tmp_path / "model.zip")
    arguments = ["--env", office, "--spec", "F !decoration", "--pay", "once", "--episodes", "2"]
    command = ["rewardspec", "evaluate", str(tmp_path / "model.zip"), *arguments, "--json"]
    for more, code in [([], 2), (["--algorithm", "DQN"], 2), (["--algorithm", "ppo"], 0)]:
        monkeypatch.setattr(sys, "argv", [*command, *more])
        with pytest.raises(SystemExit) as stopped:
            main()
        assert stopped.value.code == code
    assert json.loads(capsys.readouterr().out)["success"] == 1

"""Local workers can make whatever `gym.make` can in the user's own process."""

import subprocess
import sys
import threading

import pytest
from support.corridor import GOAL, ONE_RUN, Corridor

import rewardspec as rs

SCRIPT = """
import threading, gymnasium as gym, minigrid, rewardspec as rs
from gymnasium.envs.toy_text import FrozenLakeEnv
from rewardspec.experiments.runner import plot

plot.save_plot = lambda *_: None
seen, lock = {}, threading.Lock()

class Lake(FrozenLakeEnv):
    def step(self, action):
        result = super().step(action)
        seen["cell"] = result[0]
        return result

class Noting(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    def observation(self, obs):
        seen["cell"] = obs = int(obs["direction"] if isinstance(obs, dict) else obs)
        return obs

def grid():
    env = Noting(gym.make("MiniGrid-Empty-5x5-v0"))
    env.observation_space = gym.spaces.Discrete(4)
    return env

dry = {"kwargs": {"is_slippery": False}}
gym.register("ByClass-v0", Lake, **dry)
gym.register("ByName-v0", "__main__:Lake", **dry)
gym.register("Wrapped-v0", "gymnasium.envs.toy_text:FrozenLakeEnv", **dry,
             additional_wrappers=(Noting.wrapper_spec(),))
gym.register("Unused-v0", lambda: lock and Lake(is_slippery=False))

names = "ByClass-v0", "ByName-v0", "Wrapped-v0"
envs = {name: lambda name=name: gym.make(name) for name in names} | {"grid": grid}
problem = rs.compile("F goal", pay="once"), {"goal": lambda e: seen["cell"] == 1}
settings = {"methods": "qrm", "steps": 300, "evaluate_every": 300, "workers": 2}
print([curve.y.item() for curve in rs.sweep(envs, *problem, runs=1, **settings).curves.values()])
try:
    rs.sweep(lambda: gym.make("Unused-v0"), *problem, runs=2, **settings)
except rs.Error as error:
    print(error)
"""


def test_a_packages_and_a_scripts_environments_reach_the_workers(tmp_path):
    pytest.importorskip("minigrid")
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "[1.0, 1.0, 1.0, 1.0]" in done.stdout, done.stderr
    assert "The registration of Unused-v0 does not reach a worker" in done.stdout
    assert "Overriding" not in done.stderr


def test_a_label_that_cannot_be_sent_is_explained(tmp_path):
    lock = threading.Lock()
    labels = {"goal": lambda e: lock.locked() or e.next_obs == 2}
    with pytest.raises(rs.SpecError, match=r"cannot be sent to a worker.*workers=1"):
        rs.sweep(Corridor(), GOAL, labels, **ONE_RUN | {"runs": 2, "workers": 2}, out=tmp_path)

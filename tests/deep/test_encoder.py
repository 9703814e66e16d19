import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium import spaces
from support.deep import parts_for

import rewardspec as rs
from rewardspec.agents.deep.encoder import Encoder
from rewardspec.agents.deep.features import Features

TOUR = rs.compile("F(left & F right)", pay="once")


class Camera(gym.Env):
    """A corridor of five cells, seen as a noisy image. A number says which action goes right."""

    observation_space = spaces.Dict(
        view=spaces.Box(0, 255, (20, 20, 3), np.uint8), rightwards=spaces.Discrete(2)
    )
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.rightwards = 2, int(self.np_random.integers(2))
        return self._observe(), {}

    def step(self, action):
        self.cell = int(np.clip(self.cell + (1 if action == self.rightwards else -1), 0, 4))
        labels = {"left": self.cell == 0, "right": self.cell == 4}
        return self._observe(), 0.0, False, False, {"labels": labels}

    def _observe(self):
        view = self.np_random.integers(40, size=(20, 20, 3), dtype=np.uint8)
        view[8:12, 4 * self.cell : 4 * self.cell + 4, 0] = 255
        return {"view": view, "rightwards": self.rightwards}


def test_it_learns_from_an_image_inside_a_dict_and_is_saved_whole(tmp_path):
    task, env = rs.compile("F right", pay="once"), gym.wrappers.TimeLimit(Camera(), 6)
    settings = {"steps": 1500, "hidden": (32,), "batch_size": 16, "warm_up": 100, "epsilon": 0.5}
    agent = rs.train(env, task, method="deep-qrm", **settings)
    agent.save(tmp_path / "agent")
    loaded, obs = rs.load_agent(tmp_path / "agent"), env.reset(seed=5)[0]
    assert loaded.value(obs, 0) == agent.value(obs, 0)
    assert rs.evaluate(env, loaded, episodes=10).steps == 2


def encoder_of(shape, dtype=np.uint8):
    space = spaces.Box(0, 255, shape, dtype)
    return Encoder.of(space, Features.of(space).parts)


@pytest.mark.parametrize(
    ("shape", "sides", "channels"),
    [
        ((56, 56, 3), (56, 56), 3),
        ((3, 64, 48), (64, 48), 3),
        ((210, 160, 3), (210, 160), 3),
        ((4, 84, 84), (84, 84), 4),
        ((4, 32, 32, 3), (32, 32), 12),
        ((7, 7, 3), (7, 7), 3),
        ((7, 7, 20), (7, 7), 20),
        ((6, 6, 60, 80), (60, 80), 36),
        ((96, 96), (96, 96), 1),
    ],
)
def test_an_image_is_found_in_each_usual_layout(shape, sides, channels):
    encoder = encoder_of(shape)
    ((image,), features) = encoder.images, np.zeros((2, np.prod(shape)), np.float32)
    assert (image.sides, image.channels) == (sides, channels)
    inputs = jax.eval_shape(lambda key: encoder(encoder.begin(key), features), jax.random.key(0))
    assert inputs.shape == (2, encoder.size) and encoder.size < 3000


@pytest.mark.parametrize("shape", [(100,), (5, 5), (4, 17)])
def test_a_table_of_numbers_is_no_image(shape):
    assert not encoder_of(shape, np.float32).images


@pytest.mark.parametrize("limit", [1, 1000, np.inf])
def test_a_placeholder_for_a_limit_does_not_shrink_the_inputs(limit):
    space, seen = spaces.Box(-limit, limit, (1,)), np.linspace(-0.2, 0.2, 9)[:, None]
    features = Features.of(space)
    encoder, rows = Encoder.of(space, features.parts), jax.vmap(features.encode)([seen])
    state = encoder.begin(jax.random.key(0))
    state = state._replace(moments=encoder.observe(state.moments, rows, np.zeros(1), 0))
    assert encoder(state, rows).std() == pytest.approx(1, abs=0.01)


def test_replay_takes_little_more_than_the_raw_frames():
    env = Camera()
    env.observation_space = spaces.Box(0, 255, (56, 56, 3), np.uint8)
    learner = parts_for(env, [TOUR], steps=50_000)[2]
    buffer = jax.eval_shape(learner.begin, jax.random.key(0)).buffer
    size = sum(array.size * array.dtype.itemsize for array in jax.tree.leaves(buffer))
    assert learner.replay.size == 50_000 and size < 1.2 * 50_000 * 56 * 56 * 3

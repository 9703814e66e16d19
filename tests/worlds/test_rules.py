"""A world that is written as `Rules` is the same in NumPy and on the compiled path."""

import gymnasium as gym
import jax
import numpy as np
import pytest
from support.deep import parts_for

import rewardspec as rs
from rewardspec.agents.deep.tracing import trace

pytestmark = pytest.mark.parametrize("name", ["Letters", "Flat", "Conveyor", "Zones"])


def test_the_func_env_steps_as_the_environment_does(name, monkeypatch):
    env = gym.make(f"rewardspec/{name}-v0").unwrapped
    functions, rows, steps = env.as_func_env(), 8, 60
    env.action_space.seed(0)
    actions = np.array([[env.action_space.sample() for _ in range(3)] for _ in range(rows)])
    actions = actions.repeat(steps // 3, axis=1)

    def episode(key, actions):
        def step(state, action):
            after = functions.transition(state, action, key)
            labels = functions.transition_info(state, action, after)["labels"]
            is_over = functions.terminal(after, key)
            return after, (functions.observation(after, key), is_over, labels)

        start = functions.initial(key)
        return start, jax.lax.scan(step, start, actions)[1]

    keys = np.arange(2 * rows, dtype=np.uint32).reshape(rows, 2)
    quickly = {"xla_backend_optimization_level": 0}
    starts, results = jax.device_get(
        jax.jit(jax.vmap(episode), compiler_options=quickly)(keys, actions)
    )
    observations, terminations, truths = results
    assert observations.dtype == env.observation_space.dtype
    assert name == "Conveyor" or len({obs.tobytes() for obs in observations[:, 0]}) == rows
    assert any(truth.any() for truth in truths.values())
    for row in range(rows):
        start = jax.tree.map(lambda part, row=row: part[row], starts)
        assert not env.rules.truths(start, np).any()
        monkeypatch.setattr(env.rules, "start", lambda *_, start=start: start)
        env.reset()
        for step, action in enumerate(actions[row]):
            obs, _, terminated, _, info = env.step(action)
            assert np.allclose(obs, observations[row, step], atol=1e-3)
            assert terminated == terminations[row, step]
            assert info["labels"] == {p for p in env.propositions if truths[p][row, step]}


@pytest.mark.filterwarnings("error::rewardspec.RewardWarning")
def test_the_deep_learners_compile_it(name):
    env = gym.make(f"rewardspec/{name}-v0")
    task = rs.compile(f"F {env.unwrapped.propositions[0]}", pay="once")
    run, _, learner = parts_for(env, [task], hidden=(4,))
    assert trace(run, learner, 10, ()) is not None

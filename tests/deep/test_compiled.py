"""The loop that runs WaterWorld in compiled code, against the Gymnasium world."""

import gymnasium as gym
import jax
import numpy as np
import pytest
from rewardspec.agents.deep.best import Best
from rewardspec.agents.evaluation import Rollouts
from support.deep import plan_of

import rewardspec as rs
from rewardspec.agents.deep.compiled import CompiledLoop
from rewardspec.worlds import water_tasks

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

SMALL = {"steps": 1200, "hidden": (16,), "warm_up": 100, "update_every": 4}
TASKS = [rs.compile("F(cyan | magenta | yellow | green)", pay="once"), *water_tasks()[3::5]]


def world(number=0):
    return gym.make("rewardspec/Water-v0", map=number, max_episode_steps=200)


def train(env=None, **more):
    return rs.train(env or world(), TASKS, method="deep-qrm", evaluate_every=300, **SMALL | more)


@pytest.fixture(scope="module")
def agent():
    return train()


def test_each_run_of_a_batch_remembers_what_its_gymnasium_world_would_give():
    envs, shaping = [world(0), world(1)], rs.Shaping(0.9)
    plan = plan_of(envs[0], TASKS, shaping=shaping, **SMALL)
    loop = CompiledLoop(plan, [env.unwrapped.dynamics for env in envs], [0, 1])
    loop.advance(0, 1200)
    potentials = [rs.potentials(task, 0.9) for task in TASKS]
    states = [(n, q) for n, t in enumerate(TASKS) for q in range(t.num_states) if q != t.terminal]
    stored = jax.device_get(loop.state.memory.replay.steps)
    for run, env in enumerate(envs):
        obs, task, q, episodes = env.reset()[0], 0, 0, 0
        for features, action, next_features, head, rewards, next_heads in zip(
            *(part[run, 0] for part in stored), strict=True
        ):
            assert np.allclose(features, obs, atol=1e-4) and states[head] == (task, q)
            obs, _, _, truncated, info = env.step(action)
            assert np.allclose(next_features, obs, atol=1e-4)
            for (n, state), reward, next_head in zip(states, rewards, next_heads, strict=True):
                after, paid = TASKS[n].step(state, info["labels"])
                assert abs(paid + 0.9 * potentials[n][after] - potentials[n][state] - reward) < 1e-6
                assert [*states, (n, TASKS[n].terminal)][next_head] == (n, after)
            q = TASKS[task].step(q, info["labels"])[0]
            if truncated or TASKS[task].is_terminal(q):
                obs, task, q, episodes = env.reset()[0], (task + 1) % len(TASKS), 0, episodes + 1
        assert episodes > len(TASKS)


def test_each_task_keeps_the_network_of_its_best_test():
    def layers(mark):
        return [(np.full((1, 1, 2, 2), mark), np.full((1, 1, 1, 2), mark))]

    best = Best.untested(layers(0), tasks=3)
    for mark, returns in enumerate([(0.5, 0, 0), (0.2, 0.1, 0), (0.3, 0, 0)], 1):
        best = best.after(returns, layers(mark))
    assert [part[0, :, 0, 0].tolist() for part in best.layers[0]] == [[1, 2, 3]] * 2


def test_the_curve_ends_at_what_the_agent_earns_in_the_gymnasium_world(agent):
    earned = Rollouts(plan_of(world(), TASKS).lesson, 1, 200).returns(agent.act)
    assert any(earned)
    assert agent.curve.returns[-1] == pytest.approx(earned, rel=1e-3, abs=0)


def test_an_interrupted_run_resumes_to_the_very_same_agent(agent, tmp_path):
    def interrupt(done, _):
        if done > 700:
            raise KeyboardInterrupt

    checkpoint = tmp_path / "run.safetensors"
    with pytest.raises(KeyboardInterrupt):
        train(checkpoint=checkpoint, progress=interrupt)
    with pytest.MonkeyPatch.context() as patch:
        advance, begun = CompiledLoop.advance, []
        patch.setattr(
            CompiledLoop, "advance", lambda *args: (begun.append(args[1]), advance(*args))
        )
        resumed = train(checkpoint=checkpoint)
    assert begun[0] == 600
    obs = world().reset()[0]
    assert resumed.value(obs, 0) == agent.value(obs, 0) != train(seed=1).value(obs, 0)
    assert (resumed.curve.returns == agent.curve.returns).all()

    kept = checkpoint.read_bytes()
    for other, difference in [({"seed": 1}, "seed"), ({"env": world(1)}, "map")]:
        with pytest.raises(rs.SpecError, match=f"another run:\n  {difference}"):
            train(checkpoint=checkpoint, **other)
    assert checkpoint.read_bytes() == kept


def test_a_file_that_is_no_checkpoint_is_left_alone(agent, tmp_path):
    agent.save(tmp_path / "agent")
    (tmp_path / "notes").write_text("mine")
    for name in ("agent", "notes", "."):
        with pytest.raises(rs.SpecError, match="is not a checkpoint"):
            train(checkpoint=tmp_path / name)
    assert (tmp_path / "notes").read_text() == "mine"
    with pytest.raises(rs.Error, match=r"Cannot write|is not a checkpoint"):
        train(checkpoint=tmp_path / "notes" / "run")


def test_a_wrapper_is_never_bypassed():
    env = gym.wrappers.RecordEpisodeStatistics(world())
    train(env, steps=3)
    assert env.episode_lengths == 3

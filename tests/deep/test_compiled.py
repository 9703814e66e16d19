"""The loop that runs WaterWorld in compiled code, against the Gymnasium world."""

from dataclasses import replace

import gymnasium as gym
import jax
import numpy as np
import pytest
from support.deep import parts_for

import rewardspec as rs
from rewardspec.agents.deep import settings
from rewardspec.agents.deep.compiled import CompiledLoop
from rewardspec.agents.deep.learn import Best
from rewardspec.agents.deep.tracing import trace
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
    run, own, learner = parts_for(envs[0], TASKS, shaping=shaping, **SMALL)
    maps = [env.unwrapped.dynamics.start for env in envs]
    traced, runs = trace(run, learner, 200, maps[:1]), [run, replace(run, seed=1)]
    loop = CompiledLoop(learner, traced, runs, own, [jax.tree.map(lambda *a: np.stack(a), *maps)])
    loop.advance(0, 1200)
    potentials = [rs.potentials(task, 0.9) for task in TASKS]
    states = [(n, q) for n, t in enumerate(TASKS) for q in range(t.num_states) if q != t.terminal]
    for number, env in enumerate(envs):
        buffer = jax.tree.map(lambda array, number=number: array[number], loop.memory.buffer)
        steps = buffer.steps.read(np.arange(1200))
        frames = [buffer.frames.read(steps.frame + ahead) for ahead in (0, 1)]
        batch = learner.replay.relabel(steps._replace(frame=frames[0], next_frame=frames[1]))
        obs, task, q, episodes = env.reset()[0], 0, 0, 0
        for features, action, next_features, state, rewards, next_states in zip(
            *jax.device_get(batch._replace(state=steps.state)[:6]), strict=True
        ):
            assert np.allclose(features, obs, atol=1e-4) and states[state] == (task, q)
            obs, _, _, truncated, info = env.step(action)
            assert np.allclose(next_features, obs, atol=1e-4)
            for (n, before), reward, next_state in zip(states, rewards, next_states, strict=True):
                after, paid = TASKS[n].step(before, info["labels"])
                assert (
                    abs(paid + 0.9 * potentials[n][after] - potentials[n][before] - reward) < 1e-6
                )
                assert [*states, (n, TASKS[n].terminal)][next_state] == (n, after)
            q = TASKS[task].step(q, info["labels"])[0]
            if truncated or TASKS[task].is_terminal(q):
                obs, task, q, episodes = env.reset()[0], (task + 1) % len(TASKS), 0, episodes + 1
        assert episodes > len(TASKS)


def test_each_task_keeps_the_network_of_its_best_evaluation():
    def layers(mark):
        return [(np.full((1, 1, 2, 2), mark), np.full((1, 1, 1, 2), mark))]

    best = Best.before_any(layers(0), tasks=3)
    for mark, returns in enumerate([(0.5, 0, 0), (0.2, 0.1, 0), (0.3, 0, 0)], 1):
        best = best.after([returns], layers(mark))
    assert [part[0, :, 0, 0].tolist() for part in best.parameters[0]] == [[1, 2, 3]] * 2


def test_the_curve_ends_at_what_the_agent_earns_in_the_gymnasium_world(agent):
    run, own, _ = parts_for(world(), TASKS, evaluate_episodes=1)
    earned, success = run.evaluate(agent.act, own)
    assert any(earned)
    assert agent.curve.returns[-1] == pytest.approx(earned, rel=1e-3, abs=0)
    assert agent.curve.success[-1].tolist() == success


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
    for place in (kept.index(b"done") + 8, len(kept) // 2):
        checkpoint.write_bytes(kept[:place] + bytes([kept[place] ^ 1]) + kept[place + 1 :])
        with pytest.raises(rs.SpecError, match="does not match its checksum"):
            train(checkpoint=checkpoint)


def test_the_last_network_is_the_default_and_the_best_is_kept_on_request(agent, tmp_path):
    obs, checkpoint = world().reset()[0], tmp_path / "run"
    assert agent.value(obs, 0) == train(keep_best=False).value(obs, 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rewardspec.agents.deep.learn._STEPS_BETWEEN_CANDIDATES", 300)
        best = train(keep_best=True, checkpoint=checkpoint)
    run, own, _ = parts_for(world(), TASKS, evaluate_episodes=1)
    earned = run.evaluate(best.act, own).returns
    assert earned == pytest.approx(agent.curve.returns.max(axis=0), rel=1e-3)
    assert train(keep_best=False, checkpoint=checkpoint).value(obs, 0) == agent.value(obs, 0)


def test_a_run_keeps_the_defaults_that_it_began_with(agent, tmp_path, monkeypatch):
    obs, checkpoint = world().reset()[0], tmp_path / "run"
    train(checkpoint=checkpoint)
    given = settings.settings_of
    monkeypatch.setattr(settings, "settings_of", lambda *a: given(*a[:2], {"clip": False} | a[2]))
    assert train(checkpoint=checkpoint).value(obs, 0) == agent.value(obs, 0)
    with pytest.raises(rs.SpecError, match="warm_up: 100 there, 1000 now"):
        unsaid = {name: value for name, value in SMALL.items() if name != "warm_up"}
        rs.train(
            world(), TASKS, method="deep-qrm", evaluate_every=300, checkpoint=checkpoint, **unsaid
        )


def test_labels_that_read_a_set_of_names_are_not_given_the_traced_mapping():
    labels = {"hit": lambda e: ("magenta" in e.info["labels"]) & (e.next_obs[0] > -9)}
    with pytest.warns(rs.RewardWarning, match="goes through env.step"):
        agent = rs.train(world(), rs.compile("F hit"), labels, method="dqn", **SMALL | {"steps": 1})
    assert agent.never_true == ("hit",)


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
    rs.train(env, TASKS, method="deep-qrm", **SMALL | {"steps": 3})
    assert env.episode_lengths == 3

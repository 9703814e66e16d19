import numpy as np
import pytest

import rewardspec as rs
from rewardspec.experiments.papers import plan, water
from rewardspec.experiments.papers.water import fewest_steps
from rewardspec.experiments.runner import run_experiment
from rewardspec.experiments.runner.jobs import Curve
from rewardspec.worlds import water_physics, water_tasks
from rewardspec.worlds.water import WaterWorld

# What folders of the first release hold.
RELEASED = {
    "max_episode_steps": None,
    "evaluate_episodes": 10,
    "max_memory": 4000000000,
    "network": "shared",
    "hidden": (256, 256, 256),
    "bounded": True,
    "learning_rate": 0.001,
    "anneal": True,
    "clip": True,
    "batch_size": 64,
    "buffer_size": 200000,
    "prioritised": False,
    "warm_up": 1000,
    "update_every": 12,
    "target_every": 1,
    "target_rate": 0.1,
    "epsilon": 0.1,
    "epsilon_fall": 0.1,
    "keep_best": None,
    "checkpoint": None,
    "checkpoint_every": None,
    "preset": None,
}
RELEASED_FOR_PAPER = {
    "network": "separate",
    "hidden": (64, 64, 64, 64, 64),
    "bounded": False,
    "learning_rate": 1e-05,
    "anneal": False,
    "clip": False,
    "batch_size": 32,
    "buffer_size": 50000,
    "prioritised": True,
    "update_every": 1,
    "target_every": 100,
    "target_rate": 1.0,
    "epsilon_fall": 0.0,
    "keep_best": False,
    "preset": "paper",
}


def brute_force(world, task, limit):
    """Try every action in every distinct state, with the world's own step."""
    frontier = [(world.start, task.initial)]
    for step in range(1, limit + 1):
        following = {}
        for bodies, q in frontier:
            for action in range(5):
                after, label = world.advance(bodies, action)
                next_q, reward = task.step(q, world.labels[label])
                if reward:
                    return step
                own = after.position[0], after.velocity[0], after.touched
                following[next_q, *(array.tobytes() for array in own)] = after, next_q
        frontier = following.values()
    return None


def test_the_search_agrees_with_brute_force():
    position, velocity, touched = water_physics.draw_map(0)
    position[:] = 300
    # The agent is beside a wall, with red, green and blue balls just out of its reach.
    position[[0, 1, 3, 5]] = (17, 100), (52, 100), (20, 139), (40, 128)
    world = WaterWorld().dynamics._replace(start=water_physics.Bodies(position, velocity, touched))
    texts = ["F red", "F green", "F(red & X F blue)", "!blue U green", "F(red & blue)", "F cyan"]
    tasks = [rs.compile(text, pay="once") for text in texts]
    expected = [brute_force(world, task, limit=6) for task in tasks]
    assert len(set(expected)) > 2
    # The ten tasks in front push these into the second word of the bit sets.
    assert fewest_steps(world, water_tasks() + tasks, limit=6)[10:] == expected


def test_the_experiment_scores_against_the_search_and_counts_solved_tasks(tmp_path, monkeypatch):
    monkeypatch.setattr(water, "water_tasks", lambda: [rs.compile("F magenta", pay="once")])
    water._optima.cache_clear()
    results = run_experiment(plan("water", methods="qrm", runs=1, steps=3000), tmp_path, workers=1)
    water._optima.cache_clear()
    (curve,) = results.curves.values()
    assert curve.x[-1] == 3000 and 0 < curve.y.max() <= 1 + 1e-5
    assert results.summary()["methods"]["qrm"]["tasks_solved"] == np.sign(curve.y[-1])
    assert (tmp_path / "figure.png").exists()


@pytest.fixture
def batches(monkeypatch, scratch_folder_without_plots):
    """The seeds and maps of each batch that would be trained, and the name of its folder."""
    batches = []

    def train(runs, maps, steps, every, settings, checkpoints):
        batches.append(([run.seed for run in runs], maps, checkpoints.name))
        return [Curve(np.array([steps]), np.ones(1)) for _ in runs]

    monkeypatch.setattr(water, "_train", train)
    return batches


@pytest.mark.parametrize(("backend", "sizes"), [("cpu", [1] * 90), ("gpu", [30] * 3)])
def test_a_worker_with_an_accelerator_takes_a_batch(backend, sizes, batches, monkeypatch):
    experiment = plan("water", paper=True)
    monkeypatch.setattr("jax.default_backend", lambda: backend)
    assert len(run_experiment(experiment, workers=1).curves) == 90
    assert [len(seeds) for seeds, _, _ in batches] == sizes
    assert all(maps == [seed % 10 + 1 for seed in seeds] for seeds, maps, _ in batches)
    assert experiment.settings["steps"] == 2_000_000
    assert experiment.settings["learner"]["network"] == "separate"


def test_runs_that_were_begun_apart_go_on_apart(batches, monkeypatch, tmp_path):
    monkeypatch.setattr("jax.default_backend", lambda: "gpu")
    (tmp_path / "runs/panel1-qrm-seed1.checkpoints").mkdir(parents=True)
    run_experiment(plan("water", methods="dqn,qrm", runs=2), tmp_path, workers=1)
    assert [(seeds, folder) for seeds, _, folder in batches] == [
        ([0, 1], "panel1-dqn-seed0.checkpoints"),
        ([0], "panel1-qrm-seed0.checkpoints"),
        ([1], "panel1-qrm-seed1.checkpoints"),
    ]


@pytest.mark.parametrize("paper", [False, True])
def test_a_folder_goes_on_with_the_defaults_that_it_began_with(paper, monkeypatch, batches):
    experiment, given = plan("water", methods="qrm", runs=2, paper=paper), []
    (earlier,), train = experiment.earlier, water._train
    assert earlier.settings["learner"] == RELEASED | (RELEASED_FOR_PAPER if paper else {})
    folder = run_experiment(earlier, workers=1).folder
    (folder / "runs/panel1-qrm-seed1.json").unlink()

    monkeypatch.setattr(water, "_train", lambda *a: given.append(a[4]) or train(*a))
    again = run_experiment(plan("water", methods="qrm", runs=2, paper=paper), workers=1)
    assert again.folder == folder and len(again.curves) == 2
    (settings,) = given
    assert settings == {"preset": "paper"} if paper else settings["encode"] is False

"""A real Dask scheduler and three workers, which this test starts, on 127.0.0.1 alone.

The scheduler cannot import rewardspec. Two tests each kill a worker, and the last the scheduler.
"""

import os
import random
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType

import cloudpickle
import gymnasium as gym
import psutil
import pytest
from support.corridor import GOAL, ONE_RUN, Corridor, at, final
from support.toy_experiment import Stalling, contents, stall_once, toy, wait_until

import rewardspec as rs
from rewardspec.experiments.papers import plan
from rewardspec.experiments.runner import cluster as on_dask
from rewardspec.experiments.runner import run_experiment
from rewardspec.files import replacing

distributed = pytest.importorskip("distributed")

HOST = "127.0.0.1"
PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
pytestmark = pytest.mark.usefixtures("scratch_folder_without_plots")


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's address, and the processes by id, the scheduler first."""
    folder, processes = tmp_path_factory.mktemp("cluster"), {}
    paths = os.pathsep.join(map(str, [Path(__file__).parents[1], Path(rs.__file__).parents[1]]))
    bare = tmp_path_factory.mktemp("bare")
    (bare / "rewardspec.py").write_text("raise ImportError('the scheduler has only Dask')")
    port = free_port()
    address = f"tcp://{HOST}:{port}"
    # Without a dashboard Dask still serves health checks, by default on every interface.
    local = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
    worker = ["worker", address, *local, "--nthreads=1", "--no-nanny", "--local-directory=."]
    with ExitStack() as stack:
        for arguments in (["scheduler", *local, f"--port={port}"], *[worker] * 3):
            environment = os.environ | {"PYTHONPATH": paths if processes else str(bare)}
            environment.pop(PREALLOCATE, None)
            environment["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
            command = [sys.executable, "-m", "dask", *arguments]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=environment))
            stack.callback(process.kill)
            processes[process.pid] = process
        with distributed.Client(address, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(3, timeout=90)
        yield address, processes


def test_the_cluster_listens_on_loopback_alone(cluster):
    sockets = [each for pid in cluster[1] for each in psutil.Process(pid).net_connections()]
    assert {each.laddr.ip for each in sockets} == {HOST}


def test_a_cluster_gives_the_results_of_one_process(cluster, tmp_path):
    office = plan("office", runs=2, steps=10_000, methods=["qrm-rs"])
    there = run_experiment(office, tmp_path / "there", cluster=cluster[0])
    here = run_experiment(office, tmp_path / "here", workers=1)
    assert contents(there.folder) == contents(here.folder)


def test_an_error_in_a_run_comes_back_as_itself(cluster, tmp_path):
    with pytest.raises(rs.SpecError, match="F"):
        run_experiment(toy(before=lambda *_: rs.compile("F")), tmp_path, cluster=cluster[0])


def test_a_worker_leaves_room_on_a_gpu_for_the_others(cluster, tmp_path, monkeypatch):
    monkeypatch.delenv(PREALLOCATE, raising=False)
    note = toy(1, lambda *_: (tmp_path / "seen").write_text(os.environ[PREALLOCATE]))
    run_experiment(note, tmp_path, cluster=cluster[0])
    assert (tmp_path / "seen").read_text() == "false" and PREALLOCATE not in os.environ


def test_a_module_that_a_worker_lacks_is_named_and_can_be_sent(cluster, monkeypatch, request):
    module = ModuleType("users_worlds")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    module.Hall = type("Hall", (Corridor,), {"__module__": module.__name__})
    spec = gym.envs.registration.EnvSpec("Hall-v0", "users_worlds:Hall")
    monkeypatch.setitem(gym.registry, spec.id, spec)
    sweep = partial(rs.sweep, **ONE_RUN | {"workers": None, "cluster": cluster[0]})
    for env in (module.Hall(), lambda: gym.make("Hall-v0")):
        with pytest.raises(rs.Error, match=r"'users_worlds'.*register_pickle_by_value"):
            sweep(env, GOAL, at(2))
    cloudpickle.register_pickle_by_value(module)
    request.addfinalizer(partial(cloudpickle.unregister_pickle_by_value, module))
    assert final(sweep(lambda: gym.make("Hall-v0"), GOAL, at(2))) == pytest.approx(0.9)


def test_a_job_goes_on_from_a_checkpoint_that_came_back_before_an_interruption(cluster, tmp_path):
    size = 20_000_000  # Three pieces.

    def save_and_fail_or_resume(_seed, checkpoints):
        assert not checkpoints.is_relative_to(tmp_path)
        if not (checkpoints / "state").exists():
            with replacing(checkpoints / "state") as scratch:
                scratch.write_bytes(random.Random(0).randbytes(size))
            raise rs.SpecError(f"Delete {checkpoints / 'state'}.")
        assert (checkpoints / "state").read_bytes() == random.Random(0).randbytes(size)

    experiment = with_checkpoints(toy(1, save_and_fail_or_resume))
    with pytest.raises(rs.SpecError) as caught:
        run_experiment(experiment, tmp_path, cluster=cluster[0])
    (kept,) = tmp_path.glob("runs/*/*")
    assert str(caught.value) == f"Delete {kept}."
    assert len(run_experiment(experiment, tmp_path, cluster=cluster[0]).curves) == 1
    assert not kept.parent.exists()


def test_a_worker_gives_up_a_job_whose_client_has_left(cluster, tmp_path):
    def fail_or_save_for_ever(seed, checkpoints):
        if seed == 1:
            wait_until(lambda: any(tmp_path.glob("runs/*/state")))
            raise rs.SpecError("The client leaves.")
        try:
            while True:
                with replacing(checkpoints / "state") as scratch:
                    scratch.touch()
        finally:
            (tmp_path / "freed").touch()

    experiment = with_checkpoints(toy(2, fail_or_save_for_ever))
    with pytest.raises(rs.SpecError, match="client leaves"):
        run_experiment(experiment, tmp_path, cluster=cluster[0])
    wait_until((tmp_path / "freed").exists)


def with_checkpoints(experiment):
    return replace(experiment, jobs=[job._replace(has_checkpoints=True) for job in experiment.jobs])


@contextmanager
def killing_the_stalled_worker(cluster, folder, **settings):
    """Yields the future results of a sweep, once it has stalled on step 1,000 of a run."""
    with ThreadPoolExecutor() as thread:
        running = thread.submit(
            rs.sweep, Stalling(folder), GOAL, at(2), out="there", cluster=cluster[0], **settings
        )
        wait_until(lambda: (folder / "stalled").exists() or (running.done() and running.result()))
        try:
            yield running
        finally:
            cluster[1][int((folder / "stalled").read_text())].kill()


def test_killing_a_worker_in_a_tabular_sweep_changes_nothing(cluster, tmp_path):
    settings = {"methods": "qrm", "runs": 2, "steps": 1500}
    with killing_the_stalled_worker(cluster, tmp_path, **settings) as there:
        pass
    here = rs.sweep(Stalling(tmp_path), GOAL, at(2), out="here", workers=1, **settings)
    assert contents(there.result().folder) == contents(here.folder)


def test_a_deep_run_goes_on_from_its_checkpoint_when_its_worker_is_killed(cluster, tmp_path):
    pytest.importorskip("jax")
    settings = {"methods": "dqn", "runs": 1, "steps": 1500, "evaluate_every": 500}
    settings |= {"hidden": (8,), "evaluate_episodes": 1}
    with killing_the_stalled_worker(cluster, tmp_path, **settings) as there:
        assert Path("there/runs/panel1-dqn-seed0.checkpoints/run.safetensors").exists()
    (curve,) = there.result().curves.values()
    assert curve.x.tolist() == [500, 1000, 1500]
    # A run that resumes after n steps seeds its environment with n more.
    assert any(tmp_path.glob("seed-9??"))
    assert [path.suffix for path in Path("there/runs").iterdir()] == [".json"]


def test_losing_the_scheduler_is_an_error_that_says_how_to_go_on(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(on_dask, "_SECONDS_TO_CONNECT", 3)
    address, processes = cluster
    stalling = toy(1, partial(stall_once, tmp_path, 0))
    with ThreadPoolExecutor() as thread:
        running = thread.submit(run_experiment, stalling, tmp_path, cluster=address)
        wait_until((tmp_path / "stalled").exists)
        next(iter(processes.values())).kill()
        with pytest.raises(rs.Error, match=r"went away.*resumes"):
            running.result(timeout=90)


def test_an_address_with_no_scheduler_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(on_dask, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as ours:
        ours.bind((HOST, 0))
        with pytest.raises(rs.Error, match="No Dask scheduler answers"):
            run_experiment(toy(), tmp_path, cluster=f"tcp://{HOST}:{ours.getsockname()[1]}")

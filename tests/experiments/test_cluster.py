"""A real Dask scheduler and two workers, which this test starts, on 127.0.0.1 alone."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil
import pytest
from support.toy_experiment import contents, stall_once, toy, wait_until

import rewardspec as rs
from rewardspec.experiments.papers import plan
from rewardspec.experiments.runner import run_experiment, workers

distributed = pytest.importorskip("distributed")

HOST = "127.0.0.1"


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's address, and the processes by id, the scheduler first."""
    folder, processes = tmp_path_factory.mktemp("cluster"), {}
    paths = map(str, [Path(__file__).parents[1], Path(rs.__file__).parents[1]])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    port = free_port()
    address = f"tcp://{HOST}:{port}"
    # Without a dashboard Dask still serves health checks, by default on every interface.
    local = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
    worker = ["worker", address, *local, "--nthreads=1", "--no-nanny", "--local-directory=."]
    with ExitStack() as stack:
        for arguments in (["scheduler", *local, f"--port={port}"], worker, worker):
            command = [sys.executable, "-m", "dask", *arguments]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=environment))
            stack.callback(process.kill)
            processes[process.pid] = process
        with distributed.Client(address, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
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


def test_killing_a_worker_in_the_middle_of_a_run_loses_nothing(cluster, tmp_path):
    address, processes = cluster
    stalling = toy(12, partial(stall_once, tmp_path, 5))
    with ThreadPoolExecutor() as thread:
        running = thread.submit(run_experiment, stalling, tmp_path / "there", cluster=address)
        wait_until((tmp_path / "stalled").exists)
        processes[int((tmp_path / "stalled").read_text())].kill()
        there = running.result(timeout=90)
    assert contents(there.folder) == contents(run_experiment(toy(12), tmp_path, workers=1).folder)


def test_losing_the_scheduler_is_an_error_that_says_how_to_go_on(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_SECONDS_TO_CONNECT", 3)
    address, processes = cluster
    stalling = toy(1, partial(stall_once, tmp_path, 0))
    with ThreadPoolExecutor() as thread:
        running = thread.submit(run_experiment, stalling, tmp_path, cluster=address)
        wait_until((tmp_path / "stalled").exists)
        next(iter(processes.values())).kill()
        with pytest.raises(rs.Error, match=r"went away.*resumes"):
            running.result(timeout=90)


def test_an_address_with_no_scheduler_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as ours:
        ours.bind((HOST, 0))
        with pytest.raises(rs.Error, match="No Dask scheduler answers"):
            run_experiment(toy(), tmp_path, cluster=f"tcp://{HOST}:{ours.getsockname()[1]}")

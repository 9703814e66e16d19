"""An allocation that fails is an error of ours, and never an answer."""

import sys

import gymnasium as gym
import numpy as np
import pytest
from support.corridor import GOAL, ONE_RUN, at

import rewardspec as rs
from rewardspec.budget import within_memory
from rewardspec.cli import main


def exhaust(*_, **__):
    np.empty(2**62, np.uint8)


def lake():
    return gym.make("FrozenLake-v1")


CALLS = {
    "spec.assemble": lambda: rs.compile("F a"),
    "analysis.check.early_failure": lambda: rs.check(GOAL),
    "analysis.diff.shortest_difference": lambda: rs.diff(GOAL, GOAL),
    "analysis.explain.Progress": lambda: rs.explain(GOAL, "{goal}"),
    "analysis.solver.solve.optimum": lambda: rs.solve(lake(), gamma=0.9),
    "analysis.audit.fit_potential": lambda: rs.audit_shaping(lambda *_: 0, [(0, 0, 1)], gamma=0.9),
    "experiments.training.optimum": lambda: rs.sweep(lake(), GOAL, at(1), **ONE_RUN),
}


@pytest.mark.parametrize("place", CALLS)
def test_a_function_raises_our_error(place, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(f"rewardspec.{place}", exhaust)
    with pytest.raises(rs.Error, match="Memory ran out") as caught:
        CALLS[place]()
    assert isinstance(caught.value, MemoryError)


def test_jax_running_out_counts_too_and_its_other_errors_do_not():
    jnp = pytest.importorskip("jax.numpy")
    with pytest.raises(rs.Error, match="Memory ran out"), within_memory("this"):
        jnp.zeros((2**30, 2**28), jnp.uint8).block_until_ready()
    with pytest.raises(RuntimeError, match="other"), within_memory("this"):
        raise RuntimeError("other")


def test_a_check_is_not_skipped_for_want_of_memory(monkeypatch):
    patrol = rs.compile("G F a & G F b")
    monkeypatch.setattr("rewardspec.spec._at_hand", {})
    monkeypatch.setattr("rewardspec.languages.logic.composition.progress", exhaust)
    with pytest.raises(rs.Error, match="Memory ran out, in the checks"):
        rs.check(patrol)


@pytest.mark.parametrize(
    ("place", "arguments"),
    [
        ("analysis.check.early_failure", ["check", "F a"]),
        ("cli.diff.differing_step", ["diff", "F a", "F b"]),
    ],
)
def test_a_command_exits_2(place, arguments, monkeypatch, capsys):
    monkeypatch.setattr(f"rewardspec.{place}", exhaust)
    monkeypatch.setattr(sys, "argv", ["rewardspec", *arguments])
    monkeypatch.setattr("gc.freeze", lambda: None)
    with pytest.raises(SystemExit, match="2"):
        main()
    assert capsys.readouterr().err.startswith("error: Memory ran out")

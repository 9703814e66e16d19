"""Nowhere to keep a cache. A folder's mode does not bind root, but a file in its place does."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from rewardspec.kernels import compiled


@pytest.fixture
def no_home(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "file" / "home"))
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")


@pytest.mark.usefixtures("no_home")
@pytest.mark.parametrize("is_read_only", [True, False])
def test_a_kernel_compiles_and_is_cached_only_where_it_can_be(is_read_only, tmp_path):
    (tmp_path / "module.py").write_text("def double(x):\n    return 2 * x\n")
    if is_read_only:
        (tmp_path / "__pycache__").touch()
    double = compiled(runpy.run_path(str(tmp_path / "module.py"), run_name=__name__)["double"])
    assert double(21) == 42 and double.signatures
    assert any(tmp_path.rglob("*.nbi")) != is_read_only


@pytest.mark.usefixtures("no_home")
def test_a_plot_needs_no_writable_place_but_the_results(tmp_path):
    script = (
        "import tempfile\n"
        "tempfile._candidate_tempdir_list = lambda: ['file']\n"
        "from support.toy_experiment import toy\n"
        "from rewardspec.experiments.runner import run_experiment\n"
        "run_experiment(toy(1), 'out', workers=1)"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    left = {path.name for path in (tmp_path / "out").glob("[!.]*")}
    assert left == {"figure.png", "curves.csv", "summary.json", "experiment.json", "runs"}

import pytest

from rewardspec.experiments.runner import plot


@pytest.fixture
def scratch_folder_without_plots(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plot, "save_plot", lambda results, path: None)

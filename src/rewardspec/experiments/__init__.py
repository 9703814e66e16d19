"""Experiments: the papers' protocols and users' own sweeps, run and stored in one way."""

from rewardspec.experiments.runner.results import Results
from rewardspec.experiments.runner.store import load_results
from rewardspec.experiments.sweeps import sweep

__all__ = ["Results", "load_results", "sweep"]

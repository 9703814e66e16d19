import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# The tests' networks are tiny, so JAX would spend far longer optimising code than running it.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of third-party data, which is not ours to ship."""
    folder = os.environ.get("REWARDSPEC_REFERENCE_DATA")
    if not folder:
        pytest.skip("REWARDSPEC_REFERENCE_DATA is not set")
    return Path(folder)

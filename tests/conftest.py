import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("OMP_NUM_THREADS", "1")

# The tests' networks are tiny, so JAX would spend far longer optimising code than running it.
# Level 0 is quicker still, but with these emitters it turns the actor-critic's numbers into NaN.
QUICK_COMPILING = "--xla_backend_optimization_level=1 --xla_cpu_use_fusion_emitters=false"
if "XLA_FLAGS" not in os.environ:
    os.environ["XLA_FLAGS"] = QUICK_COMPILING
    # A release of JAX that lacks one of these flags aborts its process.
    probe = [sys.executable, "-c", "import jax; jax.devices()"]
    if subprocess.run(probe, capture_output=True, check=False).returncode:
        os.environ["XLA_FLAGS"] = ""

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of third-party data, which is not ours to ship."""
    folder = os.environ.get("REWARDSPEC_REFERENCE_DATA")
    if not folder:
        pytest.skip("REWARDSPEC_REFERENCE_DATA is not set")
    return Path(folder)

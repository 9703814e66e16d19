"""Names that version 1 of a saved Stable-Baselines3 buffer looks up here. `sb3.py` migrates it."""

from collections import namedtuple
from types import SimpleNamespace

Rules = SimpleNamespace
Move = namedtuple("Move", "next_state fired amounts ends_episode")

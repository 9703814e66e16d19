import threading
from functools import partial

import gymnasium as gym
import numpy as np

import rewardspec as rs
from rewardspec.experiments.fingerprint import fingerprint
from rewardspec.worlds.craft import craft_map, read_map
from rewardspec.worlds.office import office_tasks


def test_machines_and_maps_keep_the_digests_that_stored_folders_hold():
    assert fingerprint(office_tasks()) == "a1483d00c1d2"
    assert fingerprint([read_map(craft_map(1))]) == "79e452bae720"


def test_settings_that_differ_have_different_fingerprints():
    cyclic = []
    cyclic.append(cyclic)
    shared = [1]
    settings = [
        *(rs.compile("F a", value=value) for value in (1, 2, lambda e: 1)),
        *(gym.make("FrozenLake-v1", is_slippery=slippery) for slippery in (True, False)),
        gym.make("FrozenLake-v1", max_episode_steps=7),
        *(partial(max, bound) for bound in (1, 2)),
        *(np.zeros(shape) for shape in ((2, 3), (3, 2))),
        *([[1], 2], [[1, 2]], ["1", 2], cyclic, threading.Lock(), None),
        *([shared, other := [2], shared], [shared, other, other]),
    ]
    assert len({fingerprint(setting) for setting in settings}) == len(settings)

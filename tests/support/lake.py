"""The tutorial's errand on FrozenLake: the key in cell 2, and then the door in cell 15."""

import gymnasium as gym

import rewardspec as rs

LEFT, DOWN, RIGHT, UP = range(4)
ERRAND = "F(key & F door) & G !hole"
LABELS = {
    "key": lambda e: e.next_obs == 2,
    "door": lambda e: e.next_obs == 15,
    "hole": lambda e: e.next_obs in (5, 7, 11, 12),
}
BY_THE_KEY = {0: RIGHT, 1: RIGHT, 2: DOWN, 6: DOWN, 10: DOWN, 14: RIGHT}
PAST_THE_KEY = {0: DOWN, 4: DOWN, 8: RIGHT, 9: DOWN, 13: RIGHT, 14: RIGHT}


def lake(slippery=False, **settings):
    return gym.make("FrozenLake-v1", is_slippery=slippery, **settings)


def errand(**settings):
    return rs.compile(ERRAND, **{"pay": "once", "name": "errand", **settings})


def following(route):
    return lambda obs: route.get(obs["observation"], LEFT)

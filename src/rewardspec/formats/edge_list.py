"""A machine's transitions as `Edge`s."""

from rewardspec.edges import Edge
from rewardspec.machine import RewardMachine


def edges(machine: RewardMachine, q: int) -> list[Edge]:
    raise NotImplementedError

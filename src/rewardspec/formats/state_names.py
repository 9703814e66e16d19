"""What is left to do in a state, as short text."""

from rewardspec.machine import RewardMachine


def describe(machine: RewardMachine, q: int) -> str:
    return f"state {q}"

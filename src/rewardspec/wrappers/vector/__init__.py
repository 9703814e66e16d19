"""`rs.wrap` for a vector environment."""

from rewardspec.wrappers.vector.wrapper import VectorMachineReward

__all__ = ["VectorMachineReward"]

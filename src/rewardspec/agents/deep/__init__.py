"""Deep QRM and its DQN baseline, in JAX: an algorithm, a network, a replay buffer and a loop."""

from rewardspec.errors import import_extra

for _module in ("jax", "optax", "safetensors"):
    import_extra(_module, "deep", "Learning or acting with a network")

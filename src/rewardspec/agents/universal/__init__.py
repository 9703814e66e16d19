"""One agent for any task: a network that reaches any label, and a planner that picks the label."""

from rewardspec.errors import import_extra

for _module in ("jax", "optax", "safetensors"):
    import_extra(_module, "deep", "The universal agent")

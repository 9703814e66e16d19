"""R-max for many tasks: learn the world once, through `env.step` alone, and plan each task."""

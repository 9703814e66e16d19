"""The exact solution of a tabular environment under a task."""

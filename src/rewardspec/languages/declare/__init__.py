"""Declare: a model is a list of constraints, each an instance of a template."""

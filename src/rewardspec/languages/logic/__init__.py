"""Temporal formulas, which most languages are read into, and their automata."""

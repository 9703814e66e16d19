"""Mealy machines on decision diagrams. This layer knows no language and no reward."""

from rewardspec.automata.automaton import LEAF, Automaton, Ints
from rewardspec.automata.diagrams import FALSE, TRUE, Diagrams
from rewardspec.automata.explore import explore
from rewardspec.automata.minimise import minimise
from rewardspec.automata.outputs import anticipate, map_outputs, stop_after
from rewardspec.automata.product import product, product_of, restrict

__all__ = [
    "FALSE",
    "LEAF",
    "TRUE",
    "Automaton",
    "Diagrams",
    "Ints",
    "anticipate",
    "explore",
    "map_outputs",
    "minimise",
    "product",
    "product_of",
    "restrict",
    "stop_after",
]

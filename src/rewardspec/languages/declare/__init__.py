"""Declare: a model is a list of constraints, each an instance of a template, and all must hold."""

from rewardspec.automata import Automaton
from rewardspec.languages.declare.model import Model
from rewardspec.languages.logic.composition import automaton_of
from rewardspec.languages.logic.formulas import Formula, Formulas
from rewardspec.languages.syntax.source import Source


def translate(source: Source) -> Automaton[bool]:
    model = Model(source)
    return automaton_of(model.formulas, model.read(), describe=model.describe)


def as_ltlf(source: Source) -> tuple[Formulas, Formula]:
    model = Model(source)
    return model.formulas, model.read()

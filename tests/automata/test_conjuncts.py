"""Conjuncts that are kept apart say together what the whole formula says."""

import random

import pytest
from support.temporal import BOOLEAN, FUTURE, random_formula, random_trace, text

from rewardspec.languages import front_end
from rewardspec.languages.logic.composition import keeping_conjuncts
from rewardspec.languages.syntax.source import Source


def kept_apart(formula, language):
    translate = front_end(language).translate
    with keeping_conjuncts() as kept:
        rest = translate(Source(formula))
    whole, rng = translate(Source(formula)), random.Random(0)
    assert rest.variables == whole.variables
    for _ in range(10):
        trace = random_trace(rng, atoms=whole.variables)
        runs = [automaton.run(trace) for automaton in (rest, *(part for part, _ in kept))]
        together = [all(holds for _, holds in step) for step in zip(*runs, strict=True)]
        assert together == [holds for _, holds in whole.run(trace)]
    return [(part.variables, written) for part, written in kept]


@pytest.mark.parametrize(
    ("formula", "language", "count"),
    [
        ("F a & (F b & !(G c | X d))", "ltlf", 4),
        ("G((a -> F b) & (c -> F d))", "ltlf", 2),
        ("forall x in {1, 2, 3}: F at(x)", "ltlf", 3),
        ("F a | F b", "ltlf", 0),
        ("F a <-> F b", "ltlf", 0),
        ("O a & H b", "pltl", 2),
        ("F a & X(b | !b)", "cosafe", 2),
        ("G a | G b", "safe", 0),
        ("G(a -> X b) & G(a -> X !b)", "safe", 0),
        ("G(a -> $) | G(a -> $ & X $)", "fltl", 0),
        ("<true*; a>tt & (<true*; b>tt & [true*; c]ff)", "ldlf", 3),
        ("<true*; a>tt | <true*; b>tt", "ldlf", 0),
        ("(and (sometime (a)) (always (b)))", "pddl3", 2),
    ],
)
def test_each_language_keeps_what_it_may(formula, language, count):
    assert len(kept_apart(formula, language)) == count


def test_a_conjunct_has_its_text_and_only_its_variables():
    assert kept_apart("F a & (b U c)", "ltlf") == [(("a",), "F a"), (("b", "c"), "b U c")]


def test_random_conjunctions():
    rng = random.Random(0)
    for _ in range(25):
        parts = [text(random_formula(rng, BOOLEAN + FUTURE, 2)) for _ in range(3)]
        kept_apart(" & ".join(parts), "ltlf")

"""LTL on finite traces, judged from the first step. Past operators may stand inside future ones."""

from typing import Any

from lark import Tree

from rewardspec.automata import Automaton
from rewardspec.languages.logic.composition import automaton_of
from rewardspec.languages.logic.formulas import Formula, Formulas
from rewardspec.languages.logic.temporal import FUTURE, PAST, TemporalReader
from rewardspec.languages.syntax.lexicons import LTL
from rewardspec.languages.syntax.parsing import Syntax, is_rule, parse, span
from rewardspec.languages.syntax.source import Source


def translate(source: Source) -> Automaton[bool]:
    syntax = parse(source, "logic/temporal", LTL)
    _refuse_bare_past(source, syntax)
    reader = TemporalReader(source)
    return automaton_of(reader.formulas, reader.read(syntax), describe=reader.describe)


def as_ltlf(source: Source) -> tuple[Formulas, Formula]:
    reader = TemporalReader(source)
    return reader.formulas, reader.read()


def _refuse_bare_past(source: Source, syntax: Syntax) -> None:
    """Outside every future operator there is only the first step, which has no past."""
    todo = [syntax]
    while todo:
        syntax = todo.pop()
        if isinstance(syntax, Tree):
            if not any(map(_is_future_operator, syntax.children)):
                todo += reversed(syntax.children)
        elif syntax.type in PAST:
            raise source.error(
                f"{syntax} looks at the past, but ltlf judges a formula from the first step. Use "
                "the language 'pltl', or put it inside a future operator such as F or G. "
                f'To use it as a name, write "{syntax}".',
                *span(syntax),
                names_language=True,
            )


def _is_future_operator(syntax: Any) -> bool:
    is_operator = is_rule(syntax, "prefix_operator", "binary_operator")
    return is_operator and syntax.children[0].type in FUTURE

"""From a TLA+ text to its units. What is wrong with one matters only if the task uses it."""

import re
from itertools import pairwise
from typing import Any, NamedTuple

from lark import Token, Tree

from rewardspec.languages.syntax.lexicons import LTL
from rewardspec.languages.syntax.parsing import (
    is_rule,
    needs_brackets,
    parse_tokens,
    refuse_beside,
    span,
)
from rewardspec.languages.syntax.source import PlacedError, Source
from rewardspec.languages.tla.comments import without_comments
from rewardspec.languages.tla.layout import Stretch, units_of
from rewardspec.languages.tla.outside import first_refusal
from rewardspec.languages.tla.tokens import (
    EXTENDS,
    LEXICON,
    STARTS_FORMULA,
    is_quoted,
    name_of,
    set_operator,
    tokens_of,
)

# These define no variable and no formula, so a name that they may define is a constant operator.
_STANDARD = {"Naturals", "Integers", "Reals", "Sequences", "FiniteSets", "Bags", "TLC", "TLAPS"}
_KINDS = {
    "DEFINED": "definition",
    "VARIABLES": "variables",
    "CONSTANTS": "constants",
    "ASSUME": "assumption",
    **dict.fromkeys(["RECURSIVE", "INFIX", "INSTANCE"], "skipped"),
}

# Which operator may follow which without brackets. TLA+ reads `a % b * c` as `a % (b * c)`.
_MAY_FOLLOW = {
    "+": ("+", "-"),
    "-": ("+", "-"),
    "*": ("+", "-", "*", "%"),
    r"\div": ("+", "-", "%"),
    "%": (),
    "^": ("+", "-", "*", "%", r"\div"),
}


class Unit(NamedTuple):
    """A declaration, a definition, an assumption or a formula.

    Attributes:
        syntax: Its tree, or `None` if it has an `error`.
        is_outside: Whether the error names something that the subset lacks.
    """

    kind: str
    tokens: list[Token]
    syntax: Any
    error: PlacedError | None = None
    is_outside: bool = False

    @property
    def name(self) -> str:
        return name_of(self.tokens[0]) if self.kind == "definition" else ""

    @property
    def mentions(self) -> set[str]:
        return {name_of(t) for t in self.tokens if t.type == "ATOM" and not is_quoted(t)}


class Module(NamedTuple):
    """A text's units in order, and the other modules from which it takes names."""

    units: list[Unit]
    imports: list[str]


def parse_module(source: Source) -> Module:
    text = without_comments(source)
    tokens = tokens_of(source, text)
    units = [_unit(source, stretch) for stretch in units_of(source.text, tokens)]
    if all(unit.name != "RandomElement" for unit in units):
        for unit in units:
            _read_random_choices(unit.syntax)
    extended = re.findall(rf'"[^"\n]*"|\b({EXTENDS})', text)
    names = [name for line in extended for name in re.findall(r"\w+", line)[1:]]
    names += [name for unit in units if unit.tokens[0] == "INSTANCE" for name in unit.tokens[1:2]]
    return Module(units, [str(name) for name in names if name not in _STANDARD])


def _unit(source: Source, stretch: Stretch) -> Unit:
    tokens = stretch.tokens
    kind = _KINDS.get(tokens[0].type, "formula") if tokens else ""
    if refusal := first_refusal(source, tokens):
        if not stretch.closed:
            raise refusal
        return Unit(kind, tokens, None, refusal, is_outside=True)
    try:
        _refuse_strays(source, tokens)
        tree: Any = parse_tokens(source, "tla/tla", LEXICON, tokens)
        _refuse_conflicts(source, tree)
    except PlacedError as error:
        if not stretch.closed or kind != "definition":
            raise
        return Unit(kind, tokens, None, error)
    return Unit(kind, tokens, tree.children[0])


def _read_random_choices(syntax: Any) -> None:
    r"""With TLC's `x' = RandomElement(S)`, the legal steps are those of `x' \in S`."""
    for tree in list(syntax.iter_subtrees()) if isinstance(syntax, Tree) else ():
        parts: list[Any] = tree.children
        is_equation = tree.data == "comparison" and parts[1] == "=" and is_rule(parts[2], "call")
        call = parts[2].children if is_equation else []
        if len(call) == 4 and call[0] == "RandomElement":
            tree.data, tree.children = "membership", [parts[0], parts[1].update("IN"), call[2]]


def _refuse_strays(source: Source, tokens: list[Token]) -> None:
    """Refuse the operators of LTL, and an action that lacks its subscript."""
    opened: list[str] = []  # the type of the token before each open square bracket
    previous = ""
    for token, following in pairwise([*tokens, Token("", "")]):
        word = token.value.head if token.type == "ATOM" and not is_quoted(token) else ""
        is_operator = word and (LTL.keyword(word) or not word.strip(LTL.operator_letters))
        gap = source.text[span(token)[1] : span(following)[0]]
        if is_operator and following.type in STARTS_FORMULA - {"OPEN"} and "\n" not in gap:
            problem = f"{token} is no operator of TLA+. Write [] <> ~ /\\ \\/ =>, or use 'ltlf'."
            raise source.error(problem, *span(token))
        if token.type in ("OPEN_SQUARE", "OPEN_FUNCTIONS"):
            opened.append(previous)
        closes = token.type.startswith("CLOSE_SQUARE") and opened
        if closes and opened.pop() == "ALWAYS" and token.type == "CLOSE_SQUARE":
            problem = "An action needs a subscript, the variables that it watches: [][A]_v."
            raise source.error(problem, *span(token))
        previous = token.type


def _refuse_conflicts(source: Source, unit: Tree[Token]) -> None:
    """Refuse operators in a row that need brackets, and show both places for them."""
    for tree in unit.iter_subtrees():
        parts: list[Any] = tree.children
        if tree.data == "arithmetic":
            _check_arithmetic(source, *parts)
        elif tree.data == "set_operation" and is_rule(parts[0], "set_operation"):
            if set_operator(parts[0].children[1]) != set_operator(parts[1]):
                raise needs_brackets(source, *parts[0].children, *parts[1:])
        elif tree.data == "disjunction":
            for left, operator, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
                refuse_beside(source, "conjunction", left, operator, right)


def _check_arithmetic(source: Source, left: Any, symbol: Token, right: Any) -> None:
    if is_rule(left, "arithmetic") and symbol not in _MAY_FOLLOW[left.children[1]]:
        raise needs_brackets(source, *left.children, symbol, right)
    if is_rule(right, "arithmetic") and right.children[1] == "%":
        raise needs_brackets(source, left, symbol, *right.children)
    if is_rule(left, "minus") and symbol == r"\div":
        a, b = (source.excerpt(*span(part)) for part in (left.children[1], right))
        problem = f"Write (-{a}) {symbol} {b} or -({a} {symbol} {b})."
        raise source.error(f"Tools disagree on how this groups. {problem}", *span(symbol))

"""From tokens to a syntax tree, with one style of error; and walking trees of any depth."""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from lark import Lark, Token, Tree, UnexpectedToken
from lark.lexer import Lexer

from rewardspec.budget import check_limit
from rewardspec.errors import SpecError
from rewardspec.languages.syntax.prefix import as_infix
from rewardspec.languages.syntax.scanner import Lexicon, scan, two_names_compared
from rewardspec.languages.syntax.shifting import Table
from rewardspec.languages.syntax.source import PlacedError, Source

Result = TypeVar("Result")
Syntax = Tree[Token] | Token
Walk = Generator["Walk[Any]", Any, Result]
"""A recursive function, written with `yield f(x)` for each call. `run` evaluates it."""

_PAIRS = {"(": ")", "[": "]", "{": "}"}


@dataclass(eq=False, repr=False)
class UnexpectedTokenError(PlacedError):
    """Something else was `wanted` in the place of a token or, `at_end`, after the last one."""

    wanted: str = ""
    at_end: bool = False

    def about(self, token: str) -> str:
        """What is wrong, for this spelling of the token."""
        if self.at_end:
            return f"The text ends after {token[:40]!r}. Add {self.wanted}."
        return f"Expected {self.wanted}, but found {token[:40]!r}."


def parse(source: Source, grammar: str, lexicon: Lexicon) -> Syntax:
    """Parse with `languages/<grammar>.lark`, whose declared terminals come from the lexicon."""
    return parse_tokens(source, grammar, lexicon, list(scan(source, lexicon)))


def parse_tokens(source: Source, grammar: str, lexicon: Lexicon, tokens: list[Token]) -> Syntax:
    """`parse`, for a language that reworks its tokens first."""
    if not tokens:
        raise source.error("The formula is empty. Write one, such as a proposition's name.", 0)
    try:
        # Only lark's own loop says where an error is, and what was expected.
        tree: Syntax = _table(grammar).parse(tokens) or _parser(grammar).parse(tokens)
    except UnexpectedToken as error:
        explained = _explain(source, lexicon, tokens, error.token, error.accepts)
    else:
        return tree
    # Raised out here, it has no context. Dask would pickle lark's error with it, and fail.
    raise explained


def is_rule(syntax: Syntax, *rules: str) -> bool:
    return isinstance(syntax, Tree) and syntax.data in rules


def ungrouped(syntax: Syntax, *rules: str) -> Syntax:
    while isinstance(syntax, Tree) and syntax.data in rules:
        syntax = syntax.children[1]
    return syntax


def run(walk: Walk[Result]) -> Result:
    """Evaluate a `Walk` on a stack of our own, as deep as `max_depth` allows."""
    stack: list[Walk[Any]] = [walk]
    result, deepest = None, 0
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
        if len(stack) > deepest:
            deepest = len(stack)
            check_limit("max_depth", deepest - 1)
    return result  # type: ignore[return-value]


def each(walks: Iterable[Walk[Result]]) -> Walk[list[Result]]:
    """The result of each walk. A comprehension cannot `yield`."""
    results = []
    for walk in walks:
        results.append((yield walk))
    return results


def span(syntax: Syntax) -> tuple[int, int]:
    """Where a piece of syntax starts and ends in its source."""
    first = last = syntax
    while isinstance(first, Tree):
        first = first.children[0]
    while isinstance(last, Tree):
        last = last.children[-1]
    return first.start_pos or 0, last.end_pos or 0


def refuse_chain(source: Source, chain: Sequence[Syntax], kinds: list[str], chains: str) -> None:
    """Refuse operators in a row without brackets, unless all are of the kind that `chains`.

    `chain` has operands and operators in turn, and `kinds` has the operators' token types.
    """
    for at in range(len(kinds) - 1):
        if {kinds[at], kinds[at + 1]} != {chains}:
            raise needs_brackets(source, *chain[2 * at : 2 * at + 5])


def refuse_beside(source: Source, rule: str, left: Any, operator: Token, right: Any) -> None:
    """Refuse an operator that has a chain of this rule for an operand, without brackets."""
    if is_rule(left, rule):
        raise needs_brackets(source, *left.children[-3:], operator, right)
    if is_rule(right, rule):
        raise needs_brackets(source, left, operator, *right.children[:3])


def needs_brackets(source: Source, *chain: Syntax) -> SpecError:
    """The error for two operators between three operands."""
    a, first, b, second, c = (source.excerpt(*span(part)) for part in chain)
    return source.error(
        f"Tools disagree on how this groups. Write ({a} {first} {b}) {second} {c} "
        f"or {a} {first} ({b} {second} {c}).",
        *span(chain[3]),
    )


class _Scanned(Lexer):
    """Hands lark the tokens that `scan` made."""

    def __init__(self, _settings: object) -> None:
        pass

    def lex(self, tokens: Iterable[Token]) -> Iterator[Token]:  # type: ignore[override]
        return iter(tokens)


@cache
def _parser(grammar: str) -> Any:
    folder = Path(__file__).parents[1]
    options: Any = {"parser": "lalr", "lexer": _Scanned, "maybe_placeholders": False}
    return Lark.open(str(folder / f"{grammar}.lark"), import_paths=[folder], **options)


@cache
def _table(grammar: str) -> Table:
    return Table(_parser(grammar))


def _explain(
    source: Source, lexicon: Lexicon, tokens: list[Token], found: Token, expected: set[str]
) -> SpecError:
    at = next((index for index, token in enumerate(tokens) if token is found), len(tokens))
    previous = tokens[at - 1] if at else None
    unclosed: list[Token] = []
    for token in tokens[:at]:
        if token in _PAIRS:
            unclosed.append(token)
        elif token in _PAIRS.values() and unclosed:
            unclosed.pop()

    wants_operand, at_end = "ATOM" in expected, at == len(tokens)
    nearby = tokens[max(at - 1, 0) : at + 2]
    if "U" in lexicon.words and (infix := as_infix(tokens)):
        problem = f"This is prefix notation. Put each operator between its operands: {infix}"
    elif [each.type if each not in ("<", ">") else "" for each in nearby] == ["ATOM", "", "ATOM"]:
        problem = two_names_compared(*nearby)
    elif at_end and unclosed and ("CLOSE" in expected or not wants_operand):
        found = unclosed[-1]
        problem = f"This bracket is never closed. Add {_PAIRS[found]!r}."
    elif found in _PAIRS.values() and not unclosed:
        problem = "This bracket closes nothing. Remove it, or add the one that opens."
    elif found == "{" and wants_operand:
        problem = "Only round brackets group. Write ( ) in place of { }."
    elif found == "(" and previous and previous.type == "ATOM" and not wants_operand:
        problem = (
            f"{previous[:40]!r} is a name, not an operator. Put an operator before this bracket; "
            "a predicate has no space and plain arguments, as in at(box,hall)."
        )
    else:
        hint = _keyword_hint(lexicon, [previous, found]) if wants_operand else ""
        token, wanted = tokens[-1] if at_end else found, _wanted(lexicon, expected)
        error = UnexpectedTokenError("", source.text, *span(token), wanted=wanted, at_end=at_end)
        return replace(error, message=error.about(token) + hint)
    return source.error(problem, *span(found))


def _wanted(lexicon: Lexicon, expected: set[str]) -> str:
    if "ATOM" in expected:
        return "a proposition or a subformula" if len(expected) > 2 else "a name"
    if "NUMBER" in expected:
        return "a number"
    first = {"IN": "in"} if "IN" in expected and "IN" in lexicon.patterns else {}
    for table in (lexicon.symbols, lexicon.words, lexicon.caseless_words):
        for spelling, kind in table.items():
            if kind in expected and (kind not in first or not _is_plain(first[kind])):
                first[kind] = spelling
    options = " ".join(first.values())
    if len(first) > 1:
        return f"an operator or a bracket (one of: {options})"
    return repr(options) if options else "the end of the text"


def _is_plain(spelling: str) -> bool:
    return spelling.isascii() and not re.match(r"\\\w|\[\]|<>", spelling)


def _keyword_hint(lexicon: Lexicon, tokens: list[Token | None]) -> str:
    words = [token for token in tokens if token and token.type != "ATOM" and lexicon.keyword(token)]
    return f' {words[-1]} is a keyword: to use it as a name, write "{words[-1]}".' if words else ""

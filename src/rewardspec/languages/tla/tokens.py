"""The tokens of TLA+. Those of what the subset lacks are scanned too, to be refused by name."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from lark import Token

from rewardspec.languages.syntax.lexicons import PROPOSITIONAL
from rewardspec.languages.syntax.parsing import is_rule, span
from rewardspec.languages.syntax.scanner import Lexicon, scan, spellings
from rewardspec.languages.syntax.source import PlacedError, Source

RELATIONS = spellings(
    **{"=": "=", "!=": "# /= != ≠", "<": "<", ">": ">", "<=": r"<= =< \leq ≤", ">=": r">= \geq ≥"}
)

_SYMBOLS = (
    spellings(AND="/\\", OR="\\/", IMPLIES="=>", IFF="<=>")  # first, for messages
    | dict(PROPOSITIONAL.symbols)
    | dict.fromkeys(RELATIONS, "RELATION")
    | spellings(
        LEADS_TO="~> ↝ ⇝",
        ALWAYS="[] □",
        EVENTUALLY="<> ◇ ◊",
        PRIME="' ′",
        FORALL=r"\A \forall ∀",
        EXISTS=r"\E \exists ∃",
        IN=r"\in ∈",
        NOT_IN=r"\notin ∉",
        DEFINES="== ≜",
        OPEN_SQUARE="[",
        CLOSE_SQUARE="]",
        CLOSE_SQUARE_SUB="]_",
        OPEN_TUPLE="<< ⟨",
        CLOSE_TUPLE=">> ⟩",
        CLOSE_TUPLE_SUB=">>_ ⟩_",
        OPEN_BRACE="{",
        CLOSE_BRACE="}",
        COLON=":",
        COMMA=",",
        DOTS="..",
        PLUS="+",
        MINUS="-",
        TIMES=r"* % \div",
        POWER="^",
        SET_OPERATOR=r"\cup \union ∪ \cap \intersect ∩",
        SUBSET_OF=r"\subseteq ⊆",
        BREAK=";",
        FUNCTION="|-> ↦ :> @@",
        OLD_VALUE="@",
        NESTED_SETS=r"\X \times ×",
        SEQUENCE=r"\o \circ",
        UNSUPPORTED="-+-> / ++ ** ^^ %% ## := <: ::",
    )
)
_COMMANDS = "|".join(symbol[1:] for symbol in _SYMBOLS if re.fullmatch(r"\\\w+", symbol))
EXTENDS = r"EXTENDS\s+\w+(?:\s*,\s*\w+)*"

LEXICON = Lexicon(
    symbols=_SYMBOLS,
    words=spellings(
        TRUE="TRUE True true",
        FALSE="FALSE False false",
        BOOLEAN="BOOLEAN",
        UNCHANGED="UNCHANGED",
        IF="IF",
        THEN="THEN",
        ELSE="ELSE",
        VARIABLES="VARIABLE VARIABLES",
        CONSTANTS="CONSTANT CONSTANTS",
        NUMBERS="Nat Int",
        LET="LET",
        CASE="CASE",
        CHOOSE="CHOOSE",
        ASSUME="ASSUME ASSUMPTION AXIOM",
        LOCAL="LOCAL",
        RECURSIVE="RECURSIVE",
        INSTANCE="INSTANCE",
        UNBOUNDED="Real STRING",
        SEQUENCE="Seq",
        FUNCTION="EXCEPT",
        DOMAIN="DOMAIN",
        NESTED_SETS="SUBSET UNION",
        UNSUPPORTED="ENABLED LAMBDA THEOREM",
    ),
    patterns={
        "FAIRNESS": r"[WS]F_",
        "SET_OPERATOR": r"\\(?=[\s{(])",
        "NUMBER": r"[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?",
        "FIELD": r"\.[^\W\d]\w*",
        "EMPTY": r'<<\s*>>|""',
        "UNSUPPORTED": rf"\\(?!(?:{_COMMANDS})(?![a-zA-Z]))[a-zA-Z]+",
    },
    own_comments=rf"-{{4,}}(?:\s*MODULE\s+\w+)?|{EXTENDS}",
)

OPENING = {"OPEN", "OPEN_SQUARE", "OPEN_FUNCTIONS", "OPEN_TUPLE", "OPEN_BRACE"}
_ENDING = {"CLOSE", "CLOSE_SQUARE", "CLOSE_TUPLE", "CLOSE_BRACE"}
CLOSING = _ENDING | {"CLOSE_SQUARE_SUB", "CLOSE_TUPLE_SUB"}
ENDS_OPERAND = _ENDING | {
    *("ATOM", "NUMBER", "TRUE", "FALSE", "BOOLEAN", "NUMBERS", "PRIME", "FAIRNESS"),
    *("UNBOUNDED", "OLD_VALUE", "NO_CONSTANT", "FIELD", "EMPTY"),
}
STARTS_FORMULA = {
    *("ATOM", "OPEN", "NOT", "ALWAYS", "EVENTUALLY", "FORALL", "EXISTS", "IF", "LET", "CASE"),
    "FAIRNESS",
}
_BEFORE_DEFINITION = ENDS_OPERAND | {"", "BREAK", "LET", "ASSUME"}


def tokens_of(source: Source, uncommented: str) -> list[Token]:
    """The tokens, with the types that only their neighbours reveal."""
    try:
        scanned = scan(replace(source, text=uncommented), LEXICON)
        tokens = _with_marks([token for token in scanned if token.type != "LOCAL"])
    except PlacedError as error:  # shown in the text that has its comments
        raise replace(error, text=source.text) from None
    if not tokens and source.text.strip():
        raise source.error(
            "Comments and theorems are skipped, and nothing is left. Define Spec.", 0
        )
    openings, lets = _openings(tokens), 0
    for index, token in enumerate(tokens):
        lets += token.type == "LET"
        if token == "IN" and lets:
            token.type, lets = "WITHIN", lets - 1
        elif token.type == "DEFINES":
            _mark_defined(source, tokens, index, openings)
        elif token.type == "CLOSE_SQUARE" and (opening := openings.get(index)) is not None:
            is_set = type_at(tokens, opening - 1) not in {*ENDS_OPERAND, "ALWAYS"}
            if is_set and tokens[opening].type == "OPEN_SQUARE":
                tokens[opening].type = "OPEN_FUNCTIONS"
    # Here | and & are "or" and "and", unless the text defines them, as TLA+ lets it.
    redefined = {str(after) for token, after in pairwise(tokens) if token.type == "INFIX"}
    for token in filter(redefined.__contains__, tokens):
        token.type = "UNSUPPORTED"
    return list(_abridged(tokens, {start: end for end, start in openings.items()}))


def set_operator(symbol: str) -> str:
    """One spelling for each: ∪, ∩, or a backslash for the difference."""
    return {r"\cup": "∪", r"\union": "∪", r"\cap": "∩", r"\intersect": "∩"}.get(symbol, symbol)


def type_at(tokens: list[Token], index: int) -> str:
    return tokens[index].type if 0 <= index < len(tokens) else ""


def is_quoted(syntax: Any) -> bool:
    return bool(name_of(syntax)) and syntax[0] in '"“'


def is_marked(syntax: Any) -> bool:
    """Whether this is `@name`, the value of a label, or an entry of one."""
    while is_rule(syntax, "indexed"):
        syntax = syntax.children[0]
    return bool(name_of(syntax)) and syntax[0] == "@"


def name_of(syntax: Any) -> str:
    is_name = isinstance(syntax, Token) and syntax.type in ("ATOM", "DEFINED")
    return syntax.value.head if is_name else ""


def _with_marks(tokens: list[Token]) -> list[Token]:
    """With each `@name` beside a comparison's sign as one token. In EXCEPT, no name follows `@`."""
    kept: list[Token] = []
    for index, token in enumerate(tokens):
        if token.type == "ATOM" and type_at(tokens, index - 1) == "OLD_VALUE":
            (start, gap), (after, end) = span(kept[-1]), span(token)
            if gap == after:
                is_compared = "RELATION" in (type_at(tokens, index - 2), type_at(tokens, index + 1))
                kind = "ATOM" if is_compared else "NO_CONSTANT"
                kept[-1] = Token(kind, f"@{token}", start_pos=start, end_pos=end)
                kept[-1].value = token.value
                continue
        kept.append(token)
    return kept


def _openings(tokens: list[Token]) -> dict[int, int]:
    """For each closing bracket, the one that it closes."""
    openings, unclosed = {}, []
    for index, token in enumerate(tokens):
        if token.type in OPENING:
            unclosed.append(index)
        elif token.type in CLOSING and unclosed:
            openings[index] = unclosed.pop()
    return openings


def _mark_defined(
    source: Source, tokens: list[Token], defines: int, openings: dict[int, int]
) -> None:
    """Before `==` stands a name, perhaps with parameters or an index, or an infix operator."""
    head = openings.get(defines - 1, defines) - 1
    is_infix = type_at(tokens, head - 1) in ("UNSUPPORTED", "SEQUENCE") or (
        head > 0 and tokens[head - 1] in ("|", "||", "&", "&&")
    )
    head -= 2 * is_infix
    if type_at(tokens, head) != "ATOM" or type_at(tokens, head - 1) not in _BEFORE_DEFINITION:
        raise source.error(
            "In TLA+, == defines a name. Write = to compare.", *span(tokens[defines])
        )
    tokens[head].type = "INFIX" if is_infix else "DEFINED"


def _abridged(tokens: list[Token], closings: dict[int, int]) -> Iterator[Token]:
    """Without the names of assumptions, and with each `WF_v(A)` as its first token alone."""
    index = 0
    while index < len(tokens):
        token, index = tokens[index], index + 1
        yield token
        if token.type == "ASSUME" and type_at(tokens, index + 1) == "DEFINES":
            index += 2
        elif token.type == "FAIRNESS":
            action = closings.get(index, index) + 1
            index = closings.get(action, index - 1) + 1

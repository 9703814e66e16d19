"""The tokens that ldlf, ltlre, regex and golog share."""

import re
from itertools import pairwise

from lark import Token

from rewardspec.languages.logic.temporal import FUTURE, PAST, refusing
from rewardspec.languages.syntax.lexicons import PROPOSITIONAL, QUANTIFIERS, TEMPORAL
from rewardspec.languages.syntax.parsing import Syntax, span
from rewardspec.languages.syntax.scanner import Lexicon, scan, spellings
from rewardspec.languages.syntax.source import Source

PATHS = (
    PROPOSITIONAL
    | QUANTIFIERS
    | Lexicon(TEMPORAL.symbols)
    | Lexicon(
        symbols=spellings(
            SEMICOLON=r"; · ⋅ \cdot",
            NIL=r"\epsilon \varepsilon",
            TRUE=r"\Sigma",
            FALSE=r"∅ \emptyset \varnothing",
            OR=r"∪ \cup",
            STAR=r"* ∗ ^* ^{*} ^\ast",
            PLUS="+ ^+ ^{+}",
            TEST="?",
            DIAMOND=r"< ⟨ 〈 \langle",
            END_DIAMOND=r"> ⟩ 〉 \rangle",
            BOX="[",
            END_BOX="]",
        ),
        words=spellings(TT="tt", FF="ff"),
        caseless_words=spellings(
            TRUE="any",
            NIL="nil",
            IF="if",
            THEN="then",
            ELSE="else",
            END_IF="endif",
            WHILE="while",
            DO="do",
            END_WHILE="endwhile",
        ),
    )
)

LDL_CONSTANTS = Lexicon({}, words=spellings(END="end", FINAL="last"))

NO_LTL = refusing(
    (FUTURE | PAST | {"LTL_WORD"}) - {"FINAL"},
    "{} is an operator of LTL. The language 'ltlre' mixes those of the future with paths.",
    names_language=True,
)
NO_FORMULAS = NO_LTL | refusing(
    ["DIAMOND", "END_DIAMOND", "BOX"],
    "{} belongs to <path>f or [path]f, which only 'ldlf' and 'ltlre' have. "
    "Group with ( ), choose with |, and compare with a constant, as in x > 2.",
)
"""The refusals of a language whose whole text is one path."""

_OPERANDS = FUTURE | {
    *("ATOM", "TRUE", "FALSE", "TT", "FF", "END", "NIL", "NOT", "OPEN", "DIAMOND", "BOX"),
    *("FORALL", "EXISTS", "PI", "IF", "WHILE", "REACH"),
}
ENDS_OPERAND = {
    *("ATOM", "TRUE", "FALSE", "TT", "FF", "NIL", "CLOSE", "CLOSE_BRACE"),
    *("STAR", "PLUS", "TEST", "OPTIONAL", "END_IF", "END_WHILE"),
}
_LETTERS = spellings(NIL="ε ϵ", TRUE="Σ")  # not keywords, so that `ε > 0.1` still compares
_DELAY = re.compile(r"[ \t]*(##)[0-9\[]")


def scan_paths(source: Source, lexicon: Lexicon) -> list[Token]:
    """The tokens, with two more types that only a token's neighbours reveal.

    `SUM` is a `+` between two operands. `LTL_WORD` is a word such as `F` or `release` that is
    used as an operator; anywhere else, it is free to be a name.
    """
    tokens = [token for token in scan(source, lexicon) if token.type != "COMMENT"]
    previous = ""
    for token, following in pairwise([*tokens, Token("", "")]):
        if token.type in ENDS_OPERAND and (delay := _DELAY.match(source.text, span(token)[1])):
            problem = "## is SystemVerilog's delay. Write ; between steps, or // for a comment."
            raise source.error(problem, *delay.span(1))
        if is_word(token) and token.value.name() in _LETTERS:
            token.type = _LETTERS[token.value.name()]
        elif token.type == "PLUS" and following.type in _OPERANDS | {"TEST", "OPEN_BRACE"}:
            token.type = "SUM"
        elif is_word(token) and previous != "PROC" and _is_ltl_operator(token, following):
            token.type = "LTL_WORD"
        previous = token.type
    return tokens


def is_word(token: Syntax) -> bool:
    """Whether a token is a name, perhaps with arguments, that is neither quoted nor compared."""
    if not isinstance(token, Token) or token.type != "ATOM":
        return False
    return token[0].isidentifier() and not token.value.relation


def _is_ltl_operator(token: Token, following: Token) -> bool:
    word = token.value.head
    kind = TEMPORAL.keyword(word) if word.strip(TEMPORAL.operator_letters) else "ALWAYS"
    if kind in (None, "START", "FINAL"):
        return False
    if token.value.arguments:
        return word.isupper() or kind in ("ALWAYS", "EVENTUALLY", "NEVER")
    return following.type in _OPERANDS

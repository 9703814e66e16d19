"""From a TLA+ text to its units: tokens, comments, layout and conflicts of precedence."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from lark import Token, Tree

from rewardspec.languages.syntax.lexicons import LTL, PROPOSITIONAL
from rewardspec.languages.syntax.parsing import (
    is_rule,
    needs_brackets,
    parse_tokens,
    refuse_beside,
    span,
)
from rewardspec.languages.syntax.scanner import Lexicon, scan, spellings
from rewardspec.languages.syntax.source import PlacedError, Source

RELATIONS = spellings(
    **{"=": "=", "!=": "# /= != ≠", "<": "<", ">": ">", "<=": r"<= =< \leq ≤", ">=": r">= \geq ≥"}
)

_LEXICON = Lexicon(
    symbols=spellings(AND="/\\", OR="\\/", IMPLIES="=>", IFF="<=>")  # first, for messages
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
        BREAK=";",
        FUNCTION="|-> ↦ :> @@ @",
        SETS=r"\cup \union ∪ \cap \intersect ∩ \subseteq \X \times",
        UNSUPPORTED=r"\o \AA \EE -+-> ^ /",
    ),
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
        UNBOUNDED="Nat Int Real STRING Seq",
        FUNCTION="EXCEPT",
        LET="LET",
        CASE="CASE",
        ASSUME="ASSUME ASSUMPTION AXIOM",
        UNSUPPORTED="ENABLED CHOOSE SUBSET UNION DOMAIN RECURSIVE INSTANCE LAMBDA THEOREM LOCAL",
    ),
    patterns={
        "FAIRNESS": r"[WS]F_",
        "SETS": r"\\(?=[\s{])",
        "NUMBER": r"[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?",
    },
    own_comments=r"-{4,}(?:\s*MODULE\s+\w+)?|EXTENDS\s+\w+(?:\s*,\s*\w+)*",
)
_REFUSALS = {
    "FAIRNESS": "Fairness ({}) says nothing of a finite trace. Drop it, or use <>.",
    "UNBOUNDED": "{} is an unbounded domain. Use an interval such as 0..10, or a finite set.",
    "FUNCTION": "{} builds a function or a record, which this subset lacks. Write each entry, as "
    "in pc'[1] = 2 /\\ UNCHANGED pc[2].",
    "SETS": "{} is an operation on sets, which this subset lacks. List the members, or join "
    "memberships with /\\ and \\/.",
    "LET": "{} is outside the supported subset of TLA+. Define the name above, as in Name == ...",
    "CASE": "{} is outside the supported subset of TLA+. Write IF ... THEN ... ELSE ...",
    "ASSUME": "{} is outside the supported subset of TLA+. Drop it, and define each constant, "
    "as in N == 3.",
    "UNSUPPORTED": "{} is outside the supported subset of TLA+. Use Booleans, intervals and finite "
    "sets of values, and write an action as [][A]_v.",
}
_OPENS = {"OPEN", "OPEN_SQUARE", "OPEN_TUPLE", "OPEN_BRACE", "IF", "THEN"}
_CLOSING = {"CLOSE", "CLOSE_SQUARE", "CLOSE_TUPLE", "CLOSE_BRACE"}
_CLOSES = _CLOSING | {"CLOSE_SQUARE_SUB", "CLOSE_TUPLE_SUB", "THEN", "ELSE"}
_ENDS_OPERAND = _CLOSING | {"ATOM", "NUMBER", "TRUE", "FALSE", "BOOLEAN", "PRIME"}
_DECLARES = {"DEFINED", "VARIABLES", "CONSTANTS"}
_STARTS_FORMULA = {"ATOM", "OPEN", "NOT", "ALWAYS", "EVENTUALLY", "FORALL", "EXISTS", "IF"}

_HEADER = re.compile(r"^[ \t\ufeff]*-{4,}[ \t]*MODULE\s+\w+", re.MULTILINE)
_MARK = re.compile(r'["“][^"”\n\r]*["”]|(?P<line>\\\*[^\n\r]*)|(?P<block>\(\*)|(?P<footer>={4})')
_CLAIMS = "THEOREM|LEMMA|COROLLARY|PROPOSITION"
_THEOREM = re.compile(rf"(?:{_CLAIMS})\b")
_PROOF = re.compile(r"<(?:[0-9]+|[*+])>|(?:PROOF|BY|OBVIOUS|OMITTED|QED|ASSUME|PROVE)\b")
_STARTS_UNIT = re.compile(r"[\w(□◇◊∀∃¬]|~(?!>)|\[\]|<>|\\[AE]\b")
_BULLET = re.compile(r"/\\|\\/|[∧∨]|-{4}")
_ENDS_CLAIM = re.compile(r"""(?:[\w)}'"]|>>|(?<!\[)\])$""")

# Which operator may follow which without brackets. TLA+ reads `a % b * c` as `a % (b * c)`.
_MAY_FOLLOW = {
    "+": ("+", "-"),
    "-": ("+", "-"),
    "*": ("+", "-", "*", "%"),
    r"\div": ("+", "-", "%"),
    "%": (),
}


def parse_module(source: Source) -> list[Any]:
    """The declarations, definitions and formulas of a text, in order."""
    tokens = _tokens(source)
    for index, token in enumerate(tokens):
        if token.type in _REFUSALS:
            raise source.error(_REFUSALS[token.type].format(token), *span(token))
        if token.type == "DEFINES":
            _mark_defined(source, tokens, index)
    _refuse_strays(source, tokens)
    module: Any = parse_tokens(source, "tla/tla", _LEXICON, list(_laid_out(source.text, tokens)))
    _refuse_conflicts(source, module)
    return list(module.children[::2])


def is_quoted(syntax: Any) -> bool:
    return bool(name_of(syntax)) and syntax[0] in '"“'


def name_of(syntax: Any) -> str:
    is_name = isinstance(syntax, Token) and syntax.type in ("ATOM", "DEFINED")
    return syntax.value.head if is_name else ""


def _tokens(source: Source) -> list[Token]:
    try:
        tokens = list(scan(replace(source, text=_without_comments(source)), _LEXICON))
    except PlacedError as error:  # shown in the text that has its comments
        raise replace(error, text=source.text) from None
    if not tokens and source.text.strip():
        raise source.error(
            "Comments and theorems are skipped, and nothing is left. Define Spec.", 0
        )
    return tokens[:-1] if tokens and tokens[-1].type == "BREAK" else tokens


def _refuse_strays(source: Source, tokens: list[Token]) -> None:
    """Refuse the operators of LTL, and an action that lacks its subscript."""
    opened: list[str] = []  # the type of the token before each open square bracket
    previous = ""
    for token, following in pairwise([*tokens, Token("", "")]):
        word = token.value.head if token.type == "ATOM" and not is_quoted(token) else ""
        is_operator = word and (LTL.keyword(word) or not word.strip(LTL.operator_letters))
        gap = source.text[span(token)[1] : span(following)[0]]
        if is_operator and following.type in _STARTS_FORMULA - {"OPEN"} and "\n" not in gap:
            problem = f"{token} is no operator of TLA+. Write [] <> ~ /\\ \\/ =>, or use 'ltlf'."
            raise source.error(problem, *span(token))
        if token.type == "OPEN_SQUARE":
            opened.append(previous)
        closes = token.type.startswith("CLOSE_SQUARE") and opened
        if closes and opened.pop() == "ALWAYS" and token.type == "CLOSE_SQUARE":
            problem = "An action needs a subscript, the variables that it watches: [][A]_v."
            raise source.error(problem, *span(token))
        previous = token.type


def _mark_defined(source: Source, tokens: list[Token], defines: int) -> None:
    head = defines - 1
    if head > 0 and tokens[head].type == "CLOSE":
        head -= 1
        while head > 0 and tokens[head].type in ("ATOM", "COMMA"):
            head -= 1
        head -= 1
    starts_unit = head == 0 or (head > 0 and tokens[head - 1].type in {*_ENDS_OPERAND, "BREAK"})
    if not starts_unit or tokens[head].type != "ATOM":
        raise source.error(
            "In TLA+, == defines a name. Write = to compare.", *span(tokens[defines])
        )
    tokens[head].type = "DEFINED"


def _laid_out(text: str, tokens: list[Token]) -> Iterator[Token]:
    """The tokens, with brackets round each list and its items, and a `BREAK` between units."""
    nesting: list[tuple[str, int] | None] = []  # a list's bullet and column, or a bracket
    previous, line_start, read = None, 0, 0
    for token in tokens:
        start = span(token)[0]
        newline = text.rfind("\n", read, start)
        line_start, read = (newline + 1 if newline >= 0 else line_start), start
        is_bullet = token.type in ("AND", "OR")
        indent = text[line_start:start] if is_bullet or newline >= 0 else None
        column = None if indent is None else len(indent.lstrip("\ufeff").expandtabs())

        follows_operand = previous in _ENDS_OPERAND
        breaks = (
            follows_operand
            and None not in nesting
            and (token.type in _DECLARES or (newline >= 0 and token.type in _STARTS_FORMULA))
        )
        ends_all = breaks or token.type in _CLOSES or token.type == "BREAK"
        while nesting and (bullets := nesting[-1]) and (token.type, column) != bullets:
            if not ends_all and (column is None or column > bullets[1]):
                break
            nesting.pop()
            yield from _inserted(token, "CLOSE", "CLOSE")
        if breaks:
            yield from _inserted(token, "BREAK")

        if is_bullet and column is not None and not follows_operand:
            nesting.append((token.type, column))
            yield from _inserted(token, "OPEN", "OPEN")
        elif nesting and nesting[-1] == (token.type, column):
            yield from _inserted(token, "CLOSE", token.type, "OPEN")
        else:
            if token.type in _CLOSES and nesting:
                nesting.pop()
            if token.type in _OPENS:
                nesting.append(None)
            yield token
        previous = token.type
    while nesting and nesting.pop():
        yield from _inserted(tokens[-1], "CLOSE", "CLOSE")


def _inserted(place: Token, *kinds: str) -> Iterator[Token]:
    start, end = span(place)
    for kind in kinds:
        text = {"OPEN": "(", "CLOSE": ")"}.get(kind, str(place))
        yield Token(kind, text, start_pos=start, end_pos=end)


def _without_comments(source: Source) -> str:
    """The text with comments, theorems and the module's frame in blanks, so that places stay."""
    text = _blanked(source.text, _comments(source))
    return _blanked(text, _theorems(text))


def _comments(source: Source) -> Iterator[tuple[int, int]]:
    text = source.text
    header = _HEADER.search(text)
    at = header.start() if header else 0
    yield 0, at
    while mark := _MARK.search(text, at):
        at = mark.end()
        if mark["footer"]:
            at = len(text)
        elif mark["block"]:
            remedy = "Comments nest: add one *) for each (*."
            at = source.end_of_comment(mark.start(), "(*", "*)", remedy)
        if mark.lastgroup:
            yield mark.start(), at


def _theorems(text: str) -> Iterator[tuple[int, int]]:
    """The lines of each theorem and its proof."""
    column: int | None = None  # of the theorem that is being read
    in_proof = is_complete = False
    for line in re.finditer(r"^([^\S\n]*+)(\S.*)", text, re.MULTILINE):
        indent, words = len(line[1].expandtabs()), line[2].rstrip()
        if _THEOREM.match(words):
            column, in_proof = indent, False
        elif column is None:
            continue
        in_proof = in_proof or bool(_PROOF.match(words))
        is_inside = _THEOREM.match(words) or _PROOF.match(words) or (in_proof and indent > column)
        starts_unit = _STARTS_UNIT.match(words) or (_BULLET.match(words) and indent <= column)
        if is_complete and starts_unit and not is_inside:
            column = None
            continue
        is_complete = bool(_ENDS_CLAIM.search(words)) and not _THEOREM.fullmatch(words)
        yield line.span()


def _blanked(text: str, stretches: Iterator[tuple[int, int]]) -> str:
    pieces: list[str] = []
    read = 0
    for start, end in stretches:
        pieces += text[read:start], re.sub(r"\S", " ", text[start:end])
        read = end
    return "".join([*pieces, text[read:]])


def _refuse_conflicts(source: Source, module: Tree[Token]) -> None:
    """Refuse operators in a row that need brackets, and show both places for them."""
    for tree in module.iter_subtrees():
        parts: list[Any] = tree.children
        if tree.data == "arithmetic":
            _check_arithmetic(source, *parts)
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

"""Text as people type and paste it, cut into tokens. Every language reads its atoms here."""

import math
import re
import unicodedata
from collections import deque
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

from lark import Token

from rewardspec.atoms import Comparison, Constant, Other, quoted
from rewardspec.budget import check_limit
from rewardspec.errors import Error
from rewardspec.languages.syntax.source import Source


def spellings(**by_type: str) -> dict[str, str]:
    """From each token type's spellings, separated by spaces, to each spelling's type."""
    return {spelling: kind for kind, text in by_type.items() for spelling in text.split()}


_SPACE = r"\s|(?:\#|//)[^\n\r]*|\\[,;:! ()\[\]\\]|\\(?:q?quad|left|right|[bB]igg?[lr]?)(?![a-zA-Z])"
_NAME = r"[^\W\d](?:\w|\\_|\.(?=\w))*+"
_QUOTED = r""""[^"\n\r]*"|'[^'\n\r]*'"""
_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.])"
_RELATIONS = {
    **spellings(**{"<=": r"<= ≤ ⩽ \leq \le", ">=": r">= ≥ ⩾ \geq \ge", "!=": r"!= ≠ \neq \ne"}),
    **spellings(**{"=": "== =", "<": "<", ">": ">"}),
}
_RELATION = f"(?:{'|'.join(map(re.escape, _RELATIONS))})"
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}
_INDEX = re.compile(r"(?:\[[0-9]+\])*")
_ARGUMENTS = re.compile(r"\(\s*([\w.-]++(?:\s*,\s*[\w.-]++)*)?\s*\)")
_COMPARED = re.compile(rf"\s*({_RELATION})\s*(?:({_NUMBER})|({_NAME})|({_QUOTED}))")
_AGAINST_OTHER = re.compile(rf"\s*({_RELATION})\s*@({_NAME}|{_QUOTED})")
_WORD = re.compile(_NAME)
_NAMED_BOUND = re.compile(rf"\[[^\[\]@]*@({_NAME})")
_ENDS_OPERAND = {
    *("ATOM", "TRUE", "FALSE", "TT", "FF", "END", "FINAL", "START", "PAY", "CLOSE", "CLOSE_BRACE")
}
_MAY_MISLEAD = {"ATOM", "TRUE", "FALSE", "NUMBER"}
_OPENING, _CLOSING = "([{", ")]}"

_LOOKALIKES = {
    **dict.fromkeys("“”„‟«»", '"'),
    **dict.fromkeys("‘’", "'"),
    **dict.fromkeys("−–", "-"),
    **dict.fromkeys("\ufeff\u200b\u2060\ufe0e\ufe0f", " "),
}
_FONT = re.compile(r"\\((?:math|text|operatorname|bm|boldsymbol)[a-z]*)\s*\{([^{}]*)\}")
_NESTED_FONTS = 3  # as in \mathbin{\mathbf{\mathcal{U}}}
_WORDS = re.compile(r"\s*\w+(?:\s+\w+)+\s*")
# After an operator's letter, a subscript is a bound.
_SUBSCRIPTED = re.compile(r"(?<![\\\w])(?![FGUX]_)([^\W\d]\w*+(?<=_))\{\s*(\w+)\s*\}")

_LOST_BACKSLASH = "A backslash was read as an escape. Use a raw string: r'...' or TOML's '...'."

_ESCAPES = dict(zip("\n\r\t\v\f", "nrtvf", strict=True))
_TYPESETTING = re.compile(r"\\(?:text[a-z]*\{|right[)\]]|neq?\s+[-0-9])")
_TEMPORAL_OPERATOR = re.compile("[FGX]+[0-9]*|[AE][FGXU]|W[NXY]|N|[Ww](?:eak)?_?[Nn]ext|[Pp]rev")
_CONNECTIVE = re.compile("x?n?or|nand", re.IGNORECASE)
_FORMULA_NAME = re.compile(r"(?:(?:var)?phi|psi|[φϕψ])_?[0-9]*", re.IGNORECASE)


class Atom(NamedTuple):
    """The `value` of an `ATOM` token: a name, perhaps with arguments, perhaps compared.

    In a comparison of two variables, the `constant` is the second one.
    """

    head: str
    arguments: tuple[str, ...] = ()
    relation: str = ""
    constant: "Constant | Atom" = ""

    def name(self, bound: Mapping[str, str] | None = None) -> str:
        """The proposition, once each quantified variable in `bound` stands for its object."""
        bound = bound or {}
        subject = bound.get(self.head, self.head)
        if self.arguments:
            subject += f"({','.join(bound.get(name, name) for name in self.arguments)})"
        if not self.relation:
            return subject
        constant = self.constant
        if isinstance(constant, Atom):
            return Comparison(subject, self.relation, Other(constant.name(bound))).name
        if isinstance(constant, str) and constant in bound:
            constant = as_constant(bound[constant])
        return Comparison(subject, self.relation, constant).name


@dataclass(frozen=True, eq=False)
class Lexicon:
    """A language's tokens, besides `ATOM`.

    Attributes:
        symbols: The type of each symbol and LaTeX command.
        words: The type of each keyword that has this case only.
        caseless_words: The type of each keyword that may have any case.
        patterns: The regular expression of each further type. These are tried first.
        infix_words: The type of each word that is a keyword after an operand, and else a name.
        operator_letters: Keywords of one letter that may be run together, as in `GF a`.
        own_comments: For a language with expressions and comments of its own, the regular
            expression of a comment. Its `ATOM`s are single names, and it is never LaTeX.
    """

    symbols: Mapping[str, str]
    words: Mapping[str, str] = field(default_factory=dict)
    caseless_words: Mapping[str, str] = field(default_factory=dict)
    patterns: Mapping[str, str] = field(default_factory=dict)
    operator_letters: str = ""
    own_comments: str = ""
    infix_words: Mapping[str, str] = field(default_factory=dict)

    def __or__(self, other: "Lexicon") -> "Lexicon":
        """Both lexicons. Where they disagree, the second one wins."""
        return Lexicon(
            {**self.symbols, **other.symbols},
            {**self.words, **other.words},
            {**self.caseless_words, **other.caseless_words},
            {**self.patterns, **other.patterns},
            self.operator_letters + other.operator_letters,
            other.own_comments or self.own_comments,
            {**self.infix_words, **other.infix_words},
        )

    def keyword(self, word: str) -> str | None:
        return self.words.get(word) or self.caseless_words.get(word.lower())

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        symbols = "|".join(
            re.escape(symbol) + ("(?![a-zA-Z])" if symbol[-1].isalpha() else "")
            for symbol in sorted(self.symbols, key=len, reverse=True)
        )
        extra = "".join(f"(?P<{kind}>{pattern})|" for kind, pattern in self.patterns.items())
        dollar = "" if "$" in self.symbols else r"|\$"
        space = rf"\s|{self.own_comments}" if self.own_comments else _SPACE + dollar
        return re.compile(
            rf"(?:{space})*+(?:{extra}(?P<reversed>{_NUMBER}\s*{_RELATION}\s*(?=[^\W\d]))"
            rf"|(?P<symbol>{symbols})|(?P<word>{_NAME})|(?P<quoted>{_QUOTED})|(?P<number>{_NUMBER})"
            r"|(?P<other>\\[a-zA-Z]+|.)|$)"
        )


def as_constant(text: str) -> Constant:
    """The number that `text` spells, or else the text."""
    if not re.fullmatch(_NUMBER, text) or not math.isfinite(float(text)):
        return text
    return int(text) if text.lstrip("+-").isdigit() and len(text) < 400 else float(text)


def scan(source: Source, lexicon: Lexicon) -> Iterator[Token]:
    """The tokens of a text. `1` and `0` are `TRUE` and `FALSE`; other numbers are `NUMBER`."""
    return _refusing_ambiguities(source, lexicon.symbols, _Scanner(source, lexicon).tokens())


def as_atom(text: str, lexicon: Lexicon) -> Atom | None:
    """The atom that a text spells, if that is all it holds."""
    with suppress(Error):
        tokens = list(scan(Source(text), lexicon))
        if [token.type for token in tokens] == ["ATOM"]:
            return cast(Atom, tokens[0].value)
    return None


@lru_cache(maxsize=1024)
def spell_atom(name: str, lexicon: Lexicon, *, may_compare: bool = True) -> str:
    """A proposition as a formula must have it: in quotes where it would be read as another."""
    atom = as_atom(name, lexicon)
    if atom and atom.name() == name and (may_compare or not atom.relation):
        return name
    return quoted(name)


def two_names_compared(left: str, relation: str, right: str) -> str:
    """What to say of `x <= limit`. It is refused, as `x = limit` would compare with a text."""
    return (
        f"Write {left[:80]} {relation} @{right[:80]} to compare with the value of {right[:80]}: "
        "that of a declared constant, or else that of a label."
    )


class _Scanner:
    def __init__(self, source: Source, lexicon: Lexicon) -> None:
        self.source, self.lexicon = source, lexicon
        self.plain = _plain_text(source, lexicon.keyword)
        marks = {ord(c): "_" for c in set(self.plain) if not c.isascii() and _is_in_word(c)}
        self.text = self.plain.translate(marks)
        unquoted = re.sub(f"{_QUOTED}|#.*", "", source.text)
        self.is_latex = re.search(r"(?<![/\\])\\[a-zA-Z]{2}", unquoted)

        self._previous = ""

    def tokens(self) -> Iterator[Token]:
        for token in self._tokens():
            self._previous = token.type
            yield token

    def _tokens(self) -> Iterator[Token]:
        end = depth = deepest = 0
        next_match = self.lexicon.pattern.match
        while (match := next_match(self.text, end)) and (kind := match.lastgroup):
            start, end = match.span(kind)
            text = match[kind]
            if kind == "symbol":
                if text == "~" and self.is_latex and not self.lexicon.own_comments:
                    problem = r"In LaTeX ~ is a space, elsewhere 'not'. Write \neg or a space."
                    raise self.source.error(problem, start)
                depth += (text in _OPENING) - (text in _CLOSING)
                if depth > deepest:
                    check_limit("max_depth", deepest := depth)
                yield _token(self.lexicon.symbols[text], text, start, end)
            elif kind == "word" and (keyword := self._keyword(text)):
                yield _token(keyword, text, start, end)
            elif kind == "word" and not text.strip(self.lexicon.operator_letters):
                for at, letter in enumerate(text, start):
                    yield _token(self.lexicon.words[letter], letter, at, at + 1)
            elif kind in ("word", "quoted", "reversed") or self._starts_comparison(start):
                read = {"reversed": self._reversed, "other": self._marked}.get(kind, self._atom)
                atom, end = read(start, end)
                token = _token("ATOM", self.source.text[start:end], start, end)
                token.value = atom
                yield token
            elif kind == "number":
                yield _token({"1": "TRUE", "0": "FALSE"}.get(text, "NUMBER"), text, start, end)
            elif kind == "other":
                raise self.source.error(self._why_unreadable(text, start), start, end)
            else:
                yield _token(kind, text, start, end)

    def _keyword(self, word: str) -> str | None:
        is_infix = word in self.lexicon.infix_words and self._previous in _ENDS_OPERAND
        return self.lexicon.infix_words[word] if is_infix else self.lexicon.keyword(word)

    def _starts_comparison(self, start: int) -> bool:
        """Whether both sides of a comparison of two variables are marked, as in `@a < @b`."""
        word = self.text[start] == "@" and _WORD.match(self.text, start + 1)
        if not word or self.lexicon.own_comments:
            return False
        _, end = self._subject(*word.span(), is_variable=True)
        return _AGAINST_OTHER.match(self.text, end) is not None

    def _marked(self, start: int, _end: int) -> tuple[Atom, int]:
        word = _WORD.match(self.text, start + 1)
        return self._atom(start + 1, word.end() if word else start + 1)

    def _atom(self, start: int, end: int) -> tuple[Atom, int]:
        if self.lexicon.own_comments:
            return Atom(self._name(start, end)), end
        atom, end = self._subject(start, end)
        if not (compared := _COMPARED.match(self.text, end)):
            if against := _AGAINST_OTHER.match(self.text, end):
                other, end = self._subject(*against.span(2), is_variable=True)
                atom = atom._replace(relation=_RELATIONS[against[1]], constant=other)
            return atom, end
        relation = _RELATIONS[compared[1]]
        constant: Constant
        if compared[2]:
            constant = self._number(*compared.span(2))
        elif relation in ("=", "!="):
            constant = self._name(*compared.span(3 if compared[3] else 4))
            if compared[3] and constant.lower() in ("true", "false"):
                problem = f"Write {atom.name()} or !{atom.name()} to test a Boolean."
                raise self.source.error(problem, start, compared.end())
        elif compared[3] and compared[1] not in self.lexicon.symbols:
            stop = self._subject(*compared.span(3), is_variable=True)[1]
            sides = self.source.text[start:end], self.source.text[compared.start(3) : stop]
            problem = two_names_compared(sides[0], relation, sides[1])
            raise self.source.error(problem, compared.start(3), stop)
        else:
            return atom, end
        return atom._replace(relation=relation, constant=constant), compared.end()

    def _reversed(self, start: int, end: int) -> tuple[Atom, int]:
        """A comparison that has its number first, as in `3 < x`."""
        _, number, relation, _ = re.split(rf"({_NUMBER})\s*({_RELATION})", self.text[start:end])
        constant = self._number(start, start + len(number))
        word = _WORD.match(self.text, end)
        atom, end = self._subject(end, word.end() if word else end)
        return atom._replace(relation=MIRRORED[_RELATIONS[relation]], constant=constant), end

    def _subject(self, start: int, end: int, *, is_variable: bool = False) -> tuple[Atom, int]:
        if self.text[start] in "\"'":
            return Atom(self._name(start, end)), end
        word, letters = self.text[start:end], "" if is_variable else self.lexicon.operator_letters
        arguments = _ARGUMENTS.match(self.text, end)
        if len(word) > 1 and word[-1].isalpha() and not word[:-1].strip(letters):
            raise self._ambiguous(f"{word[:-1]} {word[-1]}", start, end)
        if letters and arguments and all(letter in self.lexicon.words for letter in word):
            raise self._ambiguous(" ".join(word), start, end)
        if arguments:
            names = self._name(*arguments.span(1)).split(",") if arguments[1] else []
            return Atom(self._name(start, end), tuple(map(str.strip, names))), arguments.end()
        index = _INDEX.match(self.text, end)
        end = index.end() if index else end
        return Atom(self._name(start, end)), end

    def _name(self, start: int, end: int) -> str:
        if self.text[start] not in "\"'":
            return unicodedata.normalize("NFC", self.plain[start:end].replace("\\_", "_"))
        if not self.source.text[start + 1 : end - 1].strip():
            raise self.source.error("These quotes are empty. Put a name in them.", start, end)
        return unicodedata.normalize("NFC", self.source.text[start + 1 : end - 1])

    def _number(self, start: int, end: int) -> Constant:
        number = as_constant(self.text[start:end])
        if isinstance(number, str):
            raise self.source.error("This number is too large. Use a finite one.", start, end)
        return number

    def _ambiguous(self, spaced: str, start: int, end: int) -> Exception:
        word = self.text[start:end]
        problem = f'{word} is ambiguous. Write {spaced} for operators, or "{word}" for a name.'
        return self.source.error(problem, start, end)

    def _why_unreadable(self, text: str, start: int) -> str:
        if text in "\"'":
            return "This quote is never closed. Close it on the same line."
        if text == "-" and self.text[start + 1 : start + 2].isalnum():
            return 'A name with a hyphen needs quotes, as in "pick-up".'
        if text in "\a\b":
            return _LOST_BACKSLASH
        if text == "[" and (named := _NAMED_BOUND.match(self.text, start)):
            return _undeclared_constant(named[1])
        if text in "[{" and "[]" in self.lexicon.symbols and not self.lexicon.own_comments:
            return "Only round brackets group. A bound is written F[<=5], F[>=2] or F[2,5]."
        if text == "@" and (word := _WORD.match(self.text, start + 1)):
            return _undeclared_constant(word[0])
        if text in _RELATIONS:
            return (
                "A comparison sets one variable against a constant or another variable, as in "
                "x > 0.5, room = hall or left > @right. Join two with &, and compute anything else "
                "in a label function."
            )
        return (
            f"{text!r} is not part of this language. To use it in a name, put the name in quotes."
        )


def _undeclared_constant(name: str) -> str:
    return (
        f"No constant {name!r} is declared. Give constants={{{name!r}: ...}} (in TOML, constants; "
        "on the command line, --constant). The value of a label can only follow the sign of a "
        f"comparison, as in x <= @{name}."
    )


def _token(kind: str, text: str, start: int, end: int) -> Token:
    """`Token(...)`, whose two layers of Python take as long as all the rest of scanning."""
    token = str.__new__(Token, text)
    token.type, token.value, token.start_pos, token.end_pos = kind, text, start, end
    token.line = token.column = token.end_line = token.end_column = None
    return token


def _plain_text(source: Source, is_keyword: Callable[[str], object]) -> str:
    """The text without look-alike characters, LaTeX's fonts, or braces round subscripts.

    It has the same length, so that errors point into the original.
    """

    def without_font(font: re.Match[str]) -> str:
        command, content = font.groups()
        if not (command.startswith("text") and _WORDS.fullmatch(content)):
            return _in_place_of(font, content)
        if any(map(is_keyword, content.split())):
            words = " ".join(content.split())
            problem = f'This is ambiguous. Write ({words}) for a formula, or "{words}" for a name.'
            raise source.error(problem, *font.span())
        return f'"{content}"'.rjust(len(font[0]))

    text = source.text.translate({ord(c): _plain(c) for c in set(source.text) if not c.isascii()})
    for _ in range(_NESTED_FONTS):
        text = _FONT.sub(without_font, text)
    return _SUBSCRIPTED.sub(lambda name: _in_place_of(name, name[1] + name[2]), text)


def _is_in_word(char: str) -> bool:
    """Accents and vowel signs belong to their word, although `\\w` does not match them."""
    return unicodedata.category(char).startswith("M") or char in "\u200c\u200d"


def _in_place_of(match: re.Match[str], word: str) -> str:
    """The word, apart from its neighbours unless its subscript or its arguments follow."""
    goes_on = match.string.startswith(("_", "("), match.end())
    return (word if goes_on else f"{word} ").rjust(len(match[0]))


def _plain(char: str) -> str:
    """Mathematical italics and full-width forms, as typeset text has them, are plain letters."""
    if unicodedata.decomposition(char).startswith(("<font>", "<wide>")):
        return unicodedata.normalize("NFKC", char)[0]
    return _LOOKALIKES.get(char, char)


def _refusing_ambiguities(
    source: Source, commands: Container[str], tokens: Iterator[Token]
) -> Iterator[Token]:
    """The tokens, up to one that would parse but hardly as its author meant: that is refused.

    `commands` has the language's LaTeX commands.
    """
    before: deque[Token] = deque(maxlen=2)
    for token in tokens:
        if token.type in _MAY_MISLEAD and (
            problem := (
                _lost_backslash(source, commands, token, before)
                or _second_value(token, before)
                or _definition(token, before)
            )
        ):
            raise source.error(problem, token.start_pos or 0, token.end_pos)
        if token.type == "ATOM" and token.value.arguments:
            _refuse_foreign_operator(source, token)
        before.append(token)
        yield token


def _lost_backslash(
    source: Source, commands: Container[str], token: Token, before: deque[Token]
) -> str | None:
    r"""In an ordinary string, `\neg(a)` is a line break and the predicate `eg(a)`."""
    start = token.start_pos or 0
    letter = _ESCAPES.get(source.text[start - 1 : start])
    if token.type != "ATOM" or not letter:
        return None
    rest = token.value.head
    # A name of one letter is common enough to be believed wherever a name may stand.
    is_misplaced = len(rest) > 1 or (before and before[-1].type in ("ATOM", "CLOSE"))
    if (is_misplaced and f"\\{letter}{rest}" in commands) or _TYPESETTING.match(
        f"\\{letter}{source.text[start : start + 20]}"
    ):
        return f'Was this \\{letter}{rest}? {_LOST_BACKSLASH} For a name, write "{token}".'
    return None


def _refuse_foreign_operator(source: Source, token: Token) -> None:
    """`AG(safe)` and `xor(a,b)` have the form of a predicate."""
    head = token.value.head
    if is_temporal := bool(_TEMPORAL_OPERATOR.fullmatch(head)):
        remedy = "The language 'ltlf' has X, WX, F, G and F[<=5], and 'pltl' has Y"
    elif _CONNECTIVE.fullmatch(head):
        remedy = "Write it with & | ! and <->"
    else:
        return
    problem = f'{head} is no operator of this language. {remedy}. For a predicate, write "{token}".'
    raise source.error(problem, token.start_pos or 0, token.end_pos, names_language=is_temporal)


def _second_value(token: Token, before: deque[Token]) -> str | None:
    """In `x = 0 or 1` the 1 would be `true`, and in `room = pit or lava`, lava a proposition."""
    if len(before) < 2 or before[0].type != "ATOM" or before[1].type not in ("AND", "OR"):
        return None
    compared, connective = before[0].value, before[1]
    if not compared.relation:
        return None
    if isinstance(compared.constant, str):
        is_name = token.type == "ATOM" and not (token.value.relation or token.value.arguments)
        is_value = is_name and connective.lower() == "or"
    else:
        is_value = token in ("0", "1")
    if not is_value:
        return None
    both = f"{before[0]} {connective} {compared._replace(relation='').name()} {compared.relation}"
    return (
        f"This is ambiguous. Write {both} {token} for a second value, "
        f"or ({before[0]}) {connective} {token} for a formula of its own."
    )


def _definition(token: Token, before: deque[Token]) -> str | None:
    """`phi = a U b` would compare a variable phi with the text "a"."""
    if before or token.type != "ATOM":
        return None
    head, _, relation, constant = token.value
    if relation == "=" and isinstance(constant, str) and _FORMULA_NAME.fullmatch(head):
        return f"Leave out '{head} =', or write ({token}) to compare a variable of that name."
    return None

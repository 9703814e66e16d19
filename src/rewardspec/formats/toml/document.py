"""A TOML text, with the place of each key and value, so that every error can show its line."""

import re
import tomllib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from rewardspec.errors import SpecError
from rewardspec.languages.syntax.source import PlacedError, Source

KeyPath = tuple[str | int, ...]
"""Keys and list indices from the top of the document, such as `("reward", 0, "ltlf")`."""

# A quote that is never closed takes the rest of the text.
_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|"(?!"")(?:\\.|[^\\"\n])*+"'''
    r"""|'''.*?'{3,5}|'(?!'')[^'\n]*'|(?P<unclosed>["'].*)"""
    r"""|#[^\n]*|[\[\]{}=,\n]|[^\s\[\]{}=,#"']+""",
    re.DOTALL,
)
_ESCAPE_OR_CHARACTER = re.compile(r"(\\\s+)|\\u.{4}|\\U.{8}|\\x..|\\.|.", re.DOTALL)

_SINGLE_QUOTES = (
    "Between double quotes, TOML reads a backslash as an escape. Put LaTeX and TLA+ between single "
    "quotes, as in '\\neg a', or between '''three of them''' if there are primes or several lines."
)
# Escapes that are valid TOML, but were meant as operators: \bot, \forall, \rightarrow, \top, \neg,
# and a /\ at the end of a line. A doubled backslash is matched first, so that it is passed over.
_MISREAD_ESCAPE = re.compile(
    r"\\\\|(\\[bf]\w*|\\(?:r|t(?!rue\b))[a-z]{2,}|\\to\b"
    r"|\\n(?:e|eg|eq|ext|ot|otin|[lg]eq|exists)\b|(?<=/)\\(?=[ \t]*\n))"
)
_KEY = re.compile(r"[^\s=#]+")
_ODD_SPACE = re.compile(r"[^\S \t\r\n]")
# The memory that tomllib takes grows with the square of a key's length.
_KEY_PART = r"""(?:[\w-]++|"(?:\\.|[^\\"\n])*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"^[ \t\[]*+(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{101}}", re.MULTILINE)
_INVALID_ESCAPE = re.compile(r'\\(?:[btnfr"\\]|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[ \t]*\n)|(\\)')


class Place(NamedTuple):
    """Offsets of a key, and of the first token of its value. A table has only its header's."""

    key: int
    value: int
    token: str = ""

    def inside_string(self, index: int) -> int:
        """The offset in the file of a character of the decoded string value."""
        quotes = 3 if self.token[:3] in ('"""', "'''") else 1
        start = quotes + self.token.startswith("\n", quotes)
        if self.token.startswith("'"):
            return self.value + start + index
        end = len(self.token) - quotes
        pieces = _ESCAPE_OR_CHARACTER.finditer(self.token, start, end)
        offsets = [piece.start() for piece in pieces if not piece[1]]
        return self.value + (offsets[index] if index < len(offsets) else end)


def find_places(text: str) -> dict[KeyPath, Place]:
    """The place of every table, key and list item."""
    places: dict[KeyPath, Place] = {}
    sizes: Counter[KeyPath] = Counter()
    table: KeyPath = ()
    open_values: list[tuple[KeyPath, str]] = []
    key: KeyPath | None = None
    key_start: int | None = None
    for match in _TOKEN.finditer(text):
        token, offset = match[0], match.start()
        in_list = bool(open_values) and open_values[-1][1] == "["
        if token[0] == "#" or token == ",":
            continue
        if token == "\n":
            if not open_values:
                key_start = None
        elif open_values and token in "]}":
            open_values.pop()
            key_start = None
        elif key is not None or in_list:
            if key is None:
                key = (*open_values[-1][0], sizes[open_values[-1][0]])
                sizes[key[:-1]] += 1
            places[key] = Place(offset if key_start is None else key_start, offset, token)
            if token in "[{":
                open_values.append((key, token))
            key = key_start = None
        elif key_start is None:
            key_start = offset
        elif token == "=":
            key = (*(open_values[-1][0] if open_values else table), *_names(text[key_start:offset]))
        elif token == "]":
            header = text[key_start:offset]
            table = _table(_names(header.lstrip("[")), header.startswith("[["), sizes)
            places[table] = Place(key_start, key_start)
            places.setdefault(table[:1], places[table])
            key_start = None
    return places


def _table(names: list[str], is_list_item: bool, sizes: Counter[KeyPath]) -> KeyPath:
    """The path that a header opens. A list of tables on the way stands for its latest item."""
    path: KeyPath = ()
    for count, name in enumerate(names, 1):
        path = (*path, name)
        if is_list_item and count == len(names):
            sizes[path] += 1
        if sizes[path]:
            path = (*path, sizes[path] - 1)
    return path


def _names(dotted_key: str) -> list[str]:
    names, nested = [], tomllib.loads(f"{dotted_key} = 0")
    while isinstance(nested, dict):
        name, nested = nested.popitem()
        names.append(name)
    return names


class Document:
    """`data` is what the text holds."""

    def __init__(self, source: Source) -> None:
        self.source, self.text = source, source.text
        if deep := _DEEP_KEY.search(self.text):
            problem = "This key has over 100 dots. No key of a specification needs more than one."
            raise source.error(problem, *deep.span())
        try:
            self.data = tomllib.loads(self.text)
        except tomllib.TOMLDecodeError as error:
            remedy, start = _diagnose(self.text)
            raise source.error(f"This is not valid TOML: {error}. {remedy}", start) from None
        except (ValueError, RecursionError):
            problem = "a number is too long, or lists are nested too deeply"
            raise SpecError(f"{source.name} cannot be read as TOML: {problem}.") from None

    @contextmanager
    def blame(self, *path: str | int) -> Iterator[None]:
        """Point errors at the value that `path` leads to; one inside a formula, at its place."""
        try:
            yield
        except SpecError as error:
            place = self._place(path)
            message, start, end = str(error), place.value, place.value + len(place.token)
            if isinstance(error, PlacedError) and place.token.startswith(("'", '"')):
                message = error.message
                start, end = place.inside_string(error.start), place.inside_string(error.end)
            raise self.source.error(message, start, end) from None

    def key_error(self, message: str, *path: str | int) -> SpecError:
        """An error at the key, or the table's header, that `path` leads to."""
        start = self._place(path).key
        key = _KEY.match(self.text, start)
        return self.source.error(message, start, key.end() if key else start)

    def check_backslashes(self, *path: str | int) -> None:
        """Refuse a formula in which TOML has silently made `\\neg` a newline and `eg`."""
        if "\\" not in self.text or not (place := self._place(path)).token.startswith('"'):
            return
        for escape in _MISREAD_ESCAPE.finditer(place.token):
            if escape[1]:
                start, end = (place.value + offset for offset in escape.span())
                raise self.source.error(_SINGLE_QUOTES, start, end)

    @cached_property
    def _places(self) -> dict[KeyPath, Place]:
        return find_places(self.text)

    def _place(self, path: KeyPath) -> Place:
        """The place of `path`, or of the nearest thing around it that is written out."""
        around = (path[:length] for length in range(len(path), 0, -1))
        return next((self._places[key] for key in around if key in self._places), Place(0, 0))


def _diagnose(text: str) -> tuple[str, int]:
    """The remedy for invalid TOML, and the offset of the fault, which `tomllib` gives as text only.

    The fault is in the first statement after which the text so far is invalid.
    """
    ends, depth, in_value = [0], 0, False
    for token in _TOKEN.finditer(text):
        in_value = in_value or token[0] == "="
        depth += in_value * ((token[0] in "[{") - (token[0] in "]}"))
        if token[0] == "\n" and depth <= 0:
            ends.append(token.end())
            in_value = False
    count = bisect_left(ends, True, key=lambda end: not _is_valid(text[:end]))
    start, end = [*ends, len(text)][count - 1 : count + 1]
    tokens = [token for token in _TOKEN.finditer(text, start, end) if token[0][0] not in "#\n"]
    words, first = [token[0] for token in tokens], tokens[0].start() if tokens else start
    between = _TOKEN.sub(lambda token: " " * len(token[0]), text[start:end])
    if odd := _ODD_SPACE.search(between):
        remedy = f"U+{ord(odd[0]):04X} only looks like a space. Type a plain one in its place."
        return remedy, start + odd.start()
    if _is_valid(text[start:end]):
        if words[:1] == ["["]:
            return "Start each reward with [[reward]], in double brackets.", first
        return "A key is set once. Is a [[reward]] or [[edge]] line missing above?", first
    if "=" not in words:
        return 'Write key = "value" or [[reward]], and start a comment with #.', first
    for index in range(words.index("=") + 1, len(words)):
        word, at = words[index], tokens[index].start()
        if tokens[index]["unclosed"]:
            return "Close the quotes on this line, or use '''three''' for several lines.", at
        if word in "[]{}=," or "=" in words[index + 1 : index + 2] or _is_valid(f"v = {word}"):
            continue
        for escape in _INVALID_ESCAPE.finditer(word) if word[0] == '"' else ():
            if escape[1]:
                return _SINGLE_QUOTES, at + escape.start()
        return "Text goes in straight quotes, a number as in 0.5, and true in lower case.", at
    return 'Write one key = "value" a line, and a decimal point as in 0.5.', first


def _is_valid(text: str) -> bool:
    try:
        tomllib.loads(text)
    except (ValueError, RecursionError):
        return False
    return True

"""The syntax of the Hanoi Omega-Automata format: headers, states, edges and their labels."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rewardspec.budget import check_limit
from rewardspec.errors import SpecError
from rewardspec.languages.syntax.source import Source

_TOKEN = re.compile(
    r'\s*+(?:(?P<header>[a-zA-Z_][\w.-]*+:)|(?P<number>[0-9]+)|(?P<string>"(?:\\.|[^\\"])*+")'
    r"|(?P<word>[a-zA-Z_][\w.-]*)|(?P<alias>@[\w.-]+)|(?P<marker>--(?:BODY|END|ABORT)--)"
    r"|(?P<comment>/\*)|(?P<symbol>[][{}()!&|])|(?P<other>.)|(?P<end>))",
    re.DOTALL,
)
_BINDING = {"(": 0, "|": 1, "&": 2, "!": 3}


class Token(NamedTuple):
    kind: str
    text: str
    start: int

    @property
    def string(self) -> str:
        return re.sub(r"\\(.)", r"\1", self.text[1:-1], flags=re.DOTALL)


Postfix = list[Token]
"""A Boolean expression in postfix order."""


class Item(NamedTuple):
    """One header item. For an alias, `values` is its name and then its `Postfix`."""

    name: Token
    values: list[Token]


class HoaEdge(NamedTuple):
    label: Postfix | None
    target: Token
    marks: list[Token]


class HoaState(NamedTuple):
    label: Postfix | None
    number: Token
    marks: list[Token]
    edges: list[HoaEdge]


class HoaFile:
    """One automaton, parsed but not yet understood."""

    def __init__(self, source: Source) -> None:
        self.source, self.text = source, source.text
        self._tokens = self._scan()
        self._next = next(self._tokens)
        if self._next.text != "HOA:":
            raise self.error("An HOA file starts with the line 'HOA: v1'.", self._next)
        self.items = list(self._items())
        self._expect("--BODY--", "a header or --BODY--")
        self.states = list(self._states())
        self._expect("--END--", "an edge, 'State:' or --END--")
        if self._next.kind != "end":
            raise self.error("A file holds one automaton. Move the rest to another.", self._next)

    def error(self, message: str, token: Token) -> SpecError:
        return self.source.error(message, token.start, token.start + len(token.text))

    def _items(self) -> Iterator[Item]:
        while self._next.kind == "header" and self._next.text != "State:":
            name, values = self._take(), []
            if name.text == "Alias:":
                values = [self._expect("alias", "an alias such as @a"), *self._expression()]
            while name.text != "Alias:" and self._next.kind not in ("header", "marker", "end"):
                values.append(self._take())
            yield Item(name, values)

    def _states(self) -> Iterator[HoaState]:
        while self._accept("State:"):
            label, number = self._label(), self._expect("number", "the state's number")
            if self._next.kind == "string":
                self._take()
            yield HoaState(label, number, self._marks(), list(self._edges()))

    def _edges(self) -> Iterator[HoaEdge]:
        while self._next.text == "[" or self._next.kind == "number":
            label, target = self._label(), self._expect("number", "the number of the next state")
            if self._next.text == "&":
                problem = "Universal branching is not supported. Remove the alternation first."
                raise self.error(problem, self._next)
            yield HoaEdge(label, target, self._marks())

    def _label(self) -> Postfix | None:
        if not self._accept("["):
            return None
        label = self._expression()
        self._expect("]", "&, | or ]")
        return label

    def _marks(self) -> list[Token]:
        marks = []
        if self._accept("{"):
            while not self._accept("}"):
                marks.append(self._expect("number", "an acceptance set's number or }"))
        return marks

    def _expression(self) -> Postfix:
        """Operator precedence on a stack of our own, so that no nesting is too deep for Python."""
        postfix: Postfix = []
        pending: list[Token] = []

        def release(binding: int) -> None:
            while pending and _BINDING[pending[-1].text] >= binding:
                postfix.append(pending.pop())

        while True:
            while self._next.text in ("!", "("):
                pending.append(self._take())
                check_limit("max_depth", len(pending))
            if self._next.kind not in ("number", "alias") and self._next.text not in ("t", "f"):
                raise self._unexpected("a proposition's number, an alias, t or f")
            postfix.append(self._take())
            while self._next.text == ")":
                release(1)
                if not pending:
                    raise self.error("This bracket closes nothing. Remove it.", self._next)
                pending.pop()
                self._take()
            if self._next.text not in ("&", "|"):
                break
            release(_BINDING[self._next.text])
            pending.append(self._take())
        release(1)
        if pending:
            raise self.error("This bracket is never closed. Add ')'.", pending[-1])
        return postfix

    def _take(self) -> Token:
        token, self._next = self._next, next(self._tokens, self._next)
        return token

    def _accept(self, text: str) -> bool:
        return self._next.text == text and bool(self._take())

    def _expect(self, what: str, description: str) -> Token:
        """Take a token of the kind `what`, or the punctuation `what`."""
        if what != (self._next.kind if what.isalpha() else self._next.text):
            raise self._unexpected(description)
        return self._take()

    def _unexpected(self, description: str) -> SpecError:
        cut_short = " The file ends here: was it cut short?" if self._next.kind == "end" else ""
        return self.error(f"Expected {description}.{cut_short}", self._next)

    def _scan(self) -> Iterator[Token]:
        at = 0
        while (match := _TOKEN.match(self.text, at)) and (kind := match.lastgroup) != "end":
            token, at = Token(str(kind), match[str(kind)], match.start(str(kind))), match.end()
            if kind == "comment":
                at = self.source.end_of_comment(token.start, "/*", "*/", "Add */.")
            elif kind == "other":
                problem = "This quote is never closed." if token.text == '"' else "This is not HOA."
                raise self.error(f"{problem} Write the file again with its tool.", token)
            elif kind == "number" and len(token.text) > 10:
                raise self.error("This number is too large: HOA allows 31 bits.", token)
            elif token.text == "--ABORT--":
                raise self.error("The tool that wrote this file gave up. Run it again.", token)
            else:
                yield token
        yield Token("end", "", len(self.text.rstrip()))

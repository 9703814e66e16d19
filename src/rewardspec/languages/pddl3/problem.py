"""PDDL's nested lists, and the sections that they make: objects, initial facts and constraints."""

import unicodedata
from collections import defaultdict
from itertools import pairwise
from typing import Any

from lark import Token, Tree

from rewardspec.atoms import Constant
from rewardspec.errors import SpecError, did_you_mean
from rewardspec.languages.syntax.parsing import Syntax, parse, span
from rewardspec.languages.syntax.scanner import Lexicon, as_constant, spellings
from rewardspec.languages.syntax.source import Source

_LEXICON = Lexicon(
    symbols=spellings(OPEN="(", CLOSE=")"),
    # Other languages' symbols are words too, so that they are refused with PDDL's spelling.
    patterns={"WORD": r"<?[-=]>|[!=]=|[?:]?[\w.-]+|[<>]=?|[=+*/!~]|&&?|\|\|?"},
    own_comments=r"[;#][^\n\r]*",
)

_SKIPPED = ("problem", "domain", ":domain", ":requirements")
_UPDATES = ("assign", "increase", "decrease", "scale-up", "scale-down")


def word(syntax: Syntax) -> str:
    """A word in lower case. A list or quoted text is never a keyword, and gives nothing."""
    return syntax.lower() if isinstance(syntax, Token) and syntax.type != "ATOM" else ""


def is_variable(syntax: Syntax) -> bool:
    return word(syntax).startswith("?")


class Lists:
    """A text's lists. The parts of lark's trees are typed loosely, hence `Any`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        tree: Any = parse(source, "pddl3/pddl3", _LEXICON)
        self.top: list[Any] = tree.children

    def split(self, syntax: Any) -> tuple[Token, list[Any]]:
        """A list's first word, and its other items."""
        head, *items = syntax.children[1:] if isinstance(syntax, Tree) else [None]
        if not isinstance(head, Token) or not items:
            raise self.error("Expected a list that starts with a name, as in (at box).", syntax)
        return head, items[:-1]

    def typed(self, items: list[Any]) -> list[tuple[Token, list[str]]]:
        """Each name of `a b - t c`, with its type or, after `either`, its types."""
        typed, untyped, remaining = [], [], iter(items)
        for item in remaining:
            if isinstance(item, Tree):
                raise self.error("Expected a name, as in: a b - type.", item)
            if item == "-":
                kind = next(remaining, None)
                kinds = self.split(kind)[1] if isinstance(kind, Tree) else [kind]
            elif item.startswith("-") and item[1].isalpha():  # planners accept `a b -type`
                kinds = [item[1:]]
            elif item.endswith("-"):
                raise self.error("Put a space before the dash, as in: a b - type.", item)
            else:
                untyped.append(item)
                continue
            if not kinds or not all(isinstance(kind, str) for kind in kinds):
                raise self.error("A type must follow this dash, as in: a b - type.", item)
            typed += [(name, [str(kind).lower() for kind in kinds]) for name in untyped]
            untyped = []
        return typed + [(name, ["object"]) for name in untyped]

    def name(self, token: Token) -> str:
        written = (
            token.value.head if token.type == "ATOM" else self.source.text[slice(*span(token))]
        )
        return unicodedata.normalize("NFC", written)

    def text(self, syntax: Syntax) -> str:
        return self.source.excerpt(*span(syntax))

    def error(self, message: str, syntax: Syntax) -> SpecError:
        return self.source.error(message, *span(syntax))


class Problem:
    """Bare constraints, or sections in any order. Every key is in lower case.

    Attributes:
        declared: The predicates and functions that a section names.
        facts: For each predicate or function in `:init`, its value at each tuple of objects.
        changing: Those that an effect, or a timed initial literal, changes.
        static: Those that `(:static ...)` lists.
    """

    def __init__(self, lists: Lists) -> None:
        self.lists = lists
        self.constraints: list[Any] = []
        self.goals: list[Any] = []
        self.objects = defaultdict(
            list, {kind.lower(): [*names] for kind, names in lists.source.objects.items()}
        )
        self.subtypes: dict[str, list[str]] = defaultdict(list)
        self.declared: set[str] = set()
        self.facts: dict[str, dict[tuple[str, ...], Constant]] = {}
        self.changing: set[str] = set()
        self.static: dict[str, Token] = {}
        self.has_static = self.has_actions = False

        sections = [*lists.top]
        for section in sections:
            head, items = lists.split(section)
            if word(head) == "define":
                sections += items
            elif not self._read(word(head), items):
                self.constraints.append(section)
        if not self.constraints and not self.goals:
            raise lists.error("There is no constraint. Add (:constraints ...).", sections[0])
        for name, token in self.static.items():
            if name not in self.facts:
                hint = did_you_mean(name, self.facts) or " Add them, or remove it here."
                raise lists.error(f"(:init ...) has no facts about {name!r}.{hint}", token)
        self.declared |= self.facts.keys()
        self.known_objects = {name.lower() for names in self.objects.values() for name in names}
        self.known_objects |= {name for at in self.facts.values() for key in at for name in key}

    def is_object(self, token: Token) -> bool:
        return is_variable(token) or self.lists.name(token).lower() in self.known_objects

    def is_static(self, predicate: str) -> bool | None:
        """Whether a predicate keeps its initial facts for good; `None` if the text is silent."""
        if self.has_static:
            return predicate in self.static
        if predicate not in self.facts or predicate in self.changing:
            return False
        return True if self.has_actions else None

    def members(self, kinds: list[str], variable: Token) -> list[str]:
        found = list(self.objects) if "object" in kinds else [*kinds]
        for kind in found:
            found += [subtype for subtype in self.subtypes.get(kind, ()) if subtype not in found]
        members = [name for kind in found for name in self.objects.get(kind, ())]
        if not members:
            kind = kinds[0]
            is_type = kind in self.objects or kind in self.subtypes
            hint = "" if is_type else did_you_mean(kind, [*self.objects, *self.subtypes])
            raise self.lists.error(
                f"No objects of type {kind!r} are declared.{hint} Add (:objects a b - {kind}).",
                variable,
            )
        return list(dict.fromkeys(members))

    def _read(self, head: str, items: list[Any]) -> bool:
        """Take in a section, and say whether it was one."""
        lists = self.lists
        if head in (":objects", ":constants"):
            for name, kinds in lists.typed(items):
                for kind in kinds:
                    self.objects[kind].append(lists.name(name))
        elif head == ":types":
            for name, kinds in lists.typed(items):
                self.objects.setdefault(name.lower(), [])
                for kind in kinds:
                    self.subtypes[kind].append(name.lower())
        elif head in (":predicates", ":functions"):
            self.declared |= {self._head(item) for item in items if isinstance(item, Tree)}
        elif head == ":static":
            self.has_static = True
            self.static |= {self._key(item): item for item in items}
        elif head == ":init":
            for fact in items:
                self._fact(fact)
        elif head in (":action", ":durative-action", ":process", ":event"):
            self.has_actions = True
            pairs = pairwise(items)
            self._effects([effect for key, effect in pairs if word(key) == ":effect"])
        elif head == ":derived":
            self._effects(items[:1])
        elif head == ":constraints":
            self.constraints += items
        elif head == ":goal":
            self.goals += items
        else:
            return head in _SKIPPED
        return True

    def _fact(self, fact: Any) -> None:
        if isinstance(fact, Token):
            self.facts.setdefault(self._key(fact), {})[()] = True
            return
        head, items = self.lists.split(fact)
        value: Constant = True
        if word(head) == "at" and len(items) == 2 and isinstance(items[1], Tree):
            self._effects(items[1:])
            return
        if word(head) == "not":  # whatever is not listed is false already
            return
        if word(head) == "=" and len(items) == 2:
            value = as_constant(self._name(items[1]))
            head, items = (
                self.lists.split(items[0]) if isinstance(items[0], Tree) else (items[0], [])
            )
        self.facts.setdefault(self._key(head), {})[tuple(map(self._key, items))] = value

    def _effects(self, todo: list[Any]) -> None:
        while todo:
            effect = todo.pop()
            if isinstance(effect, Token):
                self.changing.add(self._key(effect))
            elif len(effect.children) > 2:
                head, items = self.lists.split(effect)
                nested = [item for item in items if isinstance(item, Tree)]
                if word(head) in (*_UPDATES, "="):
                    todo += items[:1]
                elif word(head) in ("when", "forall"):  # a condition changes nothing
                    todo += items[1:]
                elif word(head) in ("and", "not"):
                    todo += items
                elif nested:  # (at end EFFECT), and the like
                    todo += nested
                else:
                    self.changing.add(self._key(head))

    def _head(self, syntax: Any) -> str:
        return self._key(self.lists.split(syntax)[0])

    def _key(self, syntax: Any) -> str:
        return self._name(syntax).lower()

    def _name(self, syntax: Any) -> str:
        if isinstance(syntax, Tree):
            raise self.lists.error("Expected a name here, with no brackets.", syntax)
        return self.lists.name(syntax)

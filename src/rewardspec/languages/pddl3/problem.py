"""PDDL's nested lists, and the sections that they make: objects, initial facts and constraints."""

import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from lark import Token, Tree

from rewardspec.atoms import Constant
from rewardspec.errors import RewardWarning, SpecError, did_you_mean
from rewardspec.languages.syntax.parsing import Syntax, parse, span
from rewardspec.languages.syntax.scanner import Lexicon, as_constant, spellings
from rewardspec.languages.syntax.source import Source

_TIME = r"#[tT](?=\s*(?:[()]|[\w?.-]+\s*\)))"  # in a continuous effect, such as (* #t 2)
_LEXICON = Lexicon(
    symbols=spellings(OPEN="(", CLOSE=")"),
    # Other languages' symbols are words too, so that they are refused with PDDL's spelling.
    patterns={"WORD": _TIME + r"|<?[-=]>|[!=]=|[?:]?[\w.-]+|[<>]=?|[=+*/!~]|&&?|\|\|?"},
    own_comments=rf"(?!{_TIME})[;#][^\n\r]*",
)

_SKIPPED = (":domain", ":requirements", ":length")
ADD_THE_DOMAIN = (
    "put the domain's text with the problem's, or for rs.load in a domain.pddl beside its file."
)
_UPDATES = ("assign", "increase", "decrease", "scale-up", "scale-down")


def word(syntax: Syntax) -> str:
    """A word in lower case. A list or quoted text is never a keyword, and gives nothing."""
    return syntax.lower() if isinstance(syntax, Token) and syntax.type != "ATOM" else ""


def is_variable(syntax: Syntax) -> bool:
    return word(syntax).startswith("?")


def lists_in(items: list[Any], *heads: str) -> Iterator[list[Any]]:
    """The other items of each list, at any depth, that starts with one of these words."""
    todo = items[::-1]
    while todo:
        if isinstance(item := todo.pop(), Tree):
            todo += item.children[::-1]
            if word(item.children[1]) in heads:
                yield item.children[2:-1]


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

    def parts(self, syntax: Any) -> tuple[Token, list[Any]]:
        """`split`, where a word alone counts as a list of one."""
        return self.split(syntax) if isinstance(syntax, Tree) else (syntax, [])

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

    def warn(self, message: str, syntax: Syntax) -> None:
        warnings.warn(str(self.error(message, syntax)), RewardWarning, stacklevel=7)


class Problem:
    """Bare constraints, or sections in any order. Every key is in lower case.

    Attributes:
        declared: The predicates and functions that a section names.
        arities: For each that `:predicates` or `:functions` has, its number of arguments.
        facts: For each predicate or function in `:init`, its value at each tuple of objects.
        denied: Each predicate and its objects that `:init` has under `not`.
        listed: The name and the arguments of each entry of `:init`.
        derived: The predicates that `:derived` defines.
        changing: Those that an effect, or a timed initial literal, changes; and for each such
            effect, the types that each argument may have.
        static: Those that `(:static ...)` lists.
        spellings: Of each "object" and "predicate", as it is first declared.
        preferences: The spelling of each in the goals and constraints, with "" for no name.
        is_whole: Whether there is a `(define (problem ...) ...)`.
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
        self.arities: dict[str, int] = {}
        self.denied: set[tuple[str, ...]] = set()
        self.listed: list[tuple[Any, list[Any]]] = []
        self.derived: set[str] = set()
        self.facts: dict[str, dict[tuple[str, ...], Constant]] = {}
        self.changing: dict[str, list[list[list[str]]]] = defaultdict(list)
        self.static: dict[str, Token] = {}
        self.spellings: dict[tuple[str, str], str] = {}
        self.metric: Any = None
        self.has_static = self.has_actions = self.has_init = False
        self.is_whole = self.has_domain = False
        self._of_type: dict[tuple[str, ...], dict[str, str]] = {}

        sections = [*lists.top]
        for section in sections:
            head, items = lists.split(section)
            if word(head) == "define":
                sections += items
            elif word(head) == ":metric":
                if self.metric is not None:
                    raise lists.error("There is a metric already. Make the two one sum.", section)
                self.metric = section
            elif not self._read(word(head), items):
                self.constraints.append(section)
        if not self.constraints and not self.goals:
            raise lists.error("There is no constraint. Add (:constraints ...).", sections[0])
        for name, token in self.static.items():
            if name not in self.facts:
                hint = did_you_mean(name, self.facts) or " Add them, or remove it here."
                raise lists.error(f"(:init ...) has no facts about {name!r}.{hint}", token)
        self.declared |= self.facts.keys()
        self.declared_objects = set(self._members(["object"]))
        self.known_objects = {name for at in self.facts.values() for key in at for name in key}
        self.known_objects |= self.declared_objects
        self._typed = set(self._members([kind for own in self.subtypes.values() for kind in own]))
        self.preferences: dict[str, str] = {}
        for items in lists_in([*self.constraints, *self.goals], "preference"):
            name = lists.name(items[0]) if len(items) > 1 and isinstance(items[0], Token) else ""
            self.preferences.setdefault(name.lower(), name)

    def is_object(self, token: Token) -> bool:
        return is_variable(token) or self.lists.name(token).lower() in self.known_objects

    def is_known_at_first(self, predicate: str) -> bool:
        """Whether a fact that `:init` lacks is false at time 0.

        Beside bare constraints, an `:init` with static facts alone is a table and not a state.
        """
        is_table = bool(self.static) and self.facts.keys() <= self.static.keys() and not self.denied
        return predicate not in self.derived and (self.is_whole or self.has_actions or not is_table)

    def is_static(self, predicate: str) -> bool | None:
        """Whether a predicate keeps its initial facts for good; `None` if the text is silent."""
        if self.has_static:
            return predicate in self.static
        if predicate not in self.facts or predicate in self.changing:
            return False
        return True if self.has_actions else None

    def is_beyond_effects(self, predicate: str, objects: tuple[str, ...]) -> bool:
        """Whether effects change a predicate of `:init`, but only for objects of other types."""

        def rules_out(kinds: list[str], name: str) -> bool:
            members = self._members(kinds)
            return name in self._typed and bool(members) and name not in members

        effects = self.changing.get(predicate)
        if not effects or self.has_static or predicate not in self.facts:
            return False
        return all(any(map(rules_out, effect, objects)) for effect in effects)

    def members(self, kinds: list[str], variable: Token) -> list[str]:
        members, kind = self._members(kinds), kinds[0]
        is_type = kind in self.objects or kind in self.subtypes
        if not members and not (is_type and self.is_whole and self.has_domain):
            hint = "" if is_type else did_you_mean(kind, [*self.objects, *self.subtypes])
            remedy = f"Add (:objects a b - {kind})."
            if self.is_whole and not self.has_domain:
                remedy = f"If the domain declares the type or its constants: {ADD_THE_DOMAIN}"
            problem = f"No objects of type {kind!r} are declared.{hint} {remedy}"
            raise self.lists.error(problem, variable)
        return list(members.values())

    def _members(self, kinds: list[str]) -> dict[str, str]:
        """The objects of these types, each by its name in lower case."""
        if (key := tuple(kinds)) not in self._of_type:
            found = list(self.objects) if "object" in kinds else [*kinds]
            for kind in found:
                found += [each for each in self.subtypes.get(kind, ()) if each not in found]
            names = dict.fromkeys(name for kind in found for name in self.objects.get(kind, ()))
            members = self._of_type[key] = {}
            for name in names:  # One that differs only in case stays, and is dealt with in an atom.
                members[name if name.lower() in members else name.lower()] = name
        return self._of_type[key]

    def _read(self, head: str, items: list[Any]) -> bool:
        """Take in a section, and say whether it was one."""
        lists = self.lists
        if head in (":objects", ":constants"):
            for name, kinds in lists.typed(items):
                for kind in kinds:
                    self.objects[kind].append(lists.name(name))
                self.spellings.setdefault(("object", self._key(name)), lists.name(name))
        elif head == ":types":
            for name, kinds in lists.typed(items):
                self.objects.setdefault(name.lower(), [])
                for kind in kinds:
                    self.subtypes[kind].append(name.lower())
        elif head in (":predicates", ":functions"):
            for name, parameters in (lists.split(item) for item in items if isinstance(item, Tree)):
                self.arities[self._key(name)] = sum(map(is_variable, parameters))
                self.declared.add(self._key(name))
                self.spellings.setdefault(("predicate", self._key(name)), lists.name(name))
        elif head in ("problem", "domain"):
            self.is_whole |= head == "problem"
            self.has_domain |= head == "domain"
        elif head == ":static":
            self.has_static = True
            self.static |= {self._key(item): item for item in items}
        elif head == ":init":
            self.has_init = True
            for fact in items:
                self._fact(fact)
        elif head in (":action", ":durative-action", ":process", ":event"):
            self.has_actions = True
            effects = [effect for key, effect in pairwise(items) if word(key) == ":effect"]
            self._effects(effects, self._parameters(items))
        elif head == ":derived":
            self._effects(items[:1], {})
            self.derived |= {self._key(self.lists.parts(item)[0]) for item in items[:1]}
        elif head == ":constraints":
            self.constraints += items
        elif head == ":goal":
            self.goals += items
        else:
            return head in _SKIPPED
        return True

    def _fact(self, fact: Any) -> None:
        head, items = self.lists.parts(fact)
        value: Constant = True
        if word(head) == "at" and len(items) == 2 and isinstance(items[1], Tree):
            self._effects(items[1:], {})
            return
        if word(head) == "not":
            for name, objects in map(self.lists.parts, items):
                if not any(isinstance(each, Tree) for each in objects):
                    self.denied.add(tuple(map(self._key, (name, *objects))))
            return
        if word(head) == "=" and len(items) == 2:
            value = as_constant(self._name(items[1]))
            head, items = self.lists.parts(items[0])
        self.listed.append((head, items))
        self.facts.setdefault(self._key(head), {})[tuple(map(self._key, items))] = value

    def _parameters(self, action: list[Any]) -> dict[str, list[str]]:
        """The types of an action's variables. One that is missing may be any object."""
        declarations = [given for key, given in pairwise(action) if word(key) == ":parameters"]
        declarations += [items[0] for items in lists_in(action, "forall") if items]
        types = defaultdict[str, list[str]](list)
        with suppress(SpecError):
            for declaration in (each for each in declarations if isinstance(each, Tree)):
                for name, kinds in self.lists.typed(declaration.children[1:-1]):
                    types[word(name)] += kinds
            return types
        return {}

    def _effects(self, todo: list[Any], types: dict[str, list[str]]) -> None:
        while todo:
            effect = todo.pop()
            if isinstance(effect, Token):
                self.changing[self._key(effect)].append([])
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
                    self.changing[self._key(head)].append([types.get(word(i), []) for i in items])

    def _key(self, syntax: Any) -> str:
        return self._name(syntax).lower()

    def _name(self, syntax: Any) -> str:
        if isinstance(syntax, Tree):
            raise self.lists.error("Expected a name here, with no brackets.", syntax)
        return self.lists.name(syntax)

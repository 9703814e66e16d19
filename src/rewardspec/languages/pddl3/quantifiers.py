"""The instances of a quantifier that matter: those that no static fact makes trivial."""

import re
from collections.abc import Callable, Iterator
from itertools import product
from math import prod
from typing import Any, NamedTuple

from lark import Token, Tree

from rewardspec.budget import check_limit, working_on
from rewardspec.languages.pddl3.atoms import Atoms, FormulaContext
from rewardspec.languages.pddl3.problem import is_variable, word
from rewardspec.languages.syntax.parsing import span

Bound = dict[str, str]

_WORD = re.compile(r"[^\s()]+")
_CHARACTERS_FOR_A_TRIAL, _CHARACTERS_FOR_AN_INSTANCE = 3, 8
# For an operator with so many items to have a truth value: which items must have which.
_NEEDS: dict[tuple[str, int], Callable[[bool], dict[int, bool]]] = {
    ("not", 1): lambda value: {0: not value},
    ("imply", 2): lambda value: {} if value else {0: True, 1: False},
    ("always", 1): lambda value: {0: value},
    ("sometime", 1): lambda value: {0: value},
    ("at", 2): lambda value: {1: value},
    ("preference", 1): lambda value: {0: value},
    ("preference", 2): lambda value: {1: value},
    ("at-most-once", 1): lambda value: {} if value else {0: True},
    ("sometime-after", 2): lambda value: {} if value else {0: True},
    ("sometime-before", 2): lambda value: {} if value else {0: True},
    ("always-within", 3): lambda value: {} if value else {1: True},
}


class _Guard(NamedTuple):
    """A static atom. An instance in which it lacks this `value` makes no difference."""

    syntax: Any
    value: bool


class Quantifiers:
    def __init__(self, atoms: Atoms) -> None:
        self.atoms, self.problem, self.lists = atoms, atoms.problem, atoms.lists
        self._length = len(self.lists.source.text)

    def instances(self, syntax: Any, outer: Bound) -> Iterator[Bound]:
        """Variables that no guard links are tried apart, which makes a product into a sum."""
        head, items = self.lists.split(syntax)
        if len(items) != 2 or not isinstance(items[0], Tree):
            problem = f"A quantifier is written ({word(head)} (?x - type) FORMULA)."
            raise self.lists.error(problem, syntax)
        domains = {}
        for name, kinds in self.lists.typed(items[0].children[1:-1]):
            if not is_variable(name):
                raise self.lists.error(f"A variable starts with a question mark: ?{name}.", name)
            domains[word(name)] = self.problem.members(kinds, name)
        guards = list(self._guards(items[1], word(head) == "exists"))

        groups: list[tuple[set[str], list[_Guard]]] = [({name}, []) for name in domains]
        for guard in guards:
            names = domains.keys() & map(word, guard.syntax.children)
            linked = [group for group in groups if group[0] & names]
            groups = [group for group in groups if not group[0] & names]
            own = [guard, *(each for _, its in linked for each in its)]
            groups.append((names.union(*(its for its, _ in linked)), own))
        with working_on(lambda: f"the expansion of `{self.lists.text(syntax)}`"):
            choices = [
                self._allowed({n: domains[n] for n in domains if n in names}, own, outer)
                for names, own in groups
            ]
            # The work goes by words, however long they are.
            words = self._words(items[1]) - sum(self._words(guard.syntax) for guard in guards)
            start, end = span(items[1])
            size = min(end - start, _CHARACTERS_FOR_AN_INSTANCE + words)
            self._spend(prod(map(len, choices)) * size)
        # In the order of the declarations, whatever the groups are.
        places = [{name: at for at, name in enumerate(each)} for each in domains.values()]
        found = [{n: o for part in parts for n, o in part.items()} for parts in product(*choices)]
        found.sort(key=lambda own: [at[own[n]] for n, at in zip(domains, places, strict=True)])
        return (outer | {name: own[name] for name in domains} for own in found)

    def _allowed(
        self, domains: dict[str, list[str]], guards: list[_Guard], outer: Bound
    ) -> list[Bound]:
        self._spend(prod(map(len, domains.values())) * len(guards) * _CHARACTERS_FOR_A_TRIAL)
        allowed = []
        for objects in product(*domains.values()):
            own = dict(zip(domains, objects, strict=True))
            context = FormulaContext(outer | own, "always")
            if not any(self.atoms.read(each, context) is (not value) for each, value in guards):
                allowed.append(own)
        return allowed

    def _guards(self, body: Any, value: bool) -> Iterator[_Guard]:
        """The static atoms on which the body's having this value depends."""
        todo = [(body, value)]
        while todo:
            syntax, value = todo.pop()
            if not isinstance(syntax, Tree):
                continue
            head, items = self.lists.split(syntax)
            if word(head) == ("and" if value else "or"):
                todo += [(item, value) for item in items]
            elif any(isinstance(item, Tree) for item in items):
                if needs := _NEEDS.get((word(head), len(items))):
                    todo += [(items[at], needed) for at, needed in needs(value).items()]
            elif self._is_static(head, items):
                yield _Guard(syntax, value)

    def _is_static(self, head: Token, items: list[Token]) -> bool:
        if word(head) == "=":
            return all(map(self.problem.is_object, items))
        return bool(self.problem.is_static(self.lists.name(head).lower()))

    def _words(self, syntax: Any) -> int:
        return len(_WORD.findall(self.lists.source.text, *span(syntax)))

    def _spend(self, characters: int) -> None:
        self._length += characters
        check_limit("max_length", self._length)

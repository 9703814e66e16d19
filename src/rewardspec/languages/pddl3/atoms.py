"""Predicates and comparisons: a proposition of the labels, or a fact that `:init` settles."""

import operator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum, auto
from functools import reduce
from math import isfinite
from typing import Any, NamedTuple, TypeGuard

from lark import Token, Tree

from rewardspec.atoms import Comparison, Constant, Other, quoted
from rewardspec.budget import check_limit
from rewardspec.errors import did_you_mean
from rewardspec.languages.pddl3.conditions import Literal
from rewardspec.languages.pddl3.declarations import warn_of_undeclared
from rewardspec.languages.pddl3.operators import predicate_parts, written
from rewardspec.languages.pddl3.problem import ADD_THE_DOMAIN, Problem, is_variable, word
from rewardspec.languages.syntax.parsing import Walk, each, run
from rewardspec.languages.syntax.scanner import MIRRORED, Atom, as_constant

_RELATIONS = ("<", "<=", ">", ">=", "=")
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


@dataclass(frozen=True)
class FormulaContext:
    """Where a formula stands.

    Attributes:
        bound: The object that each variable stands for.
        operator: The nearest temporal operator around it, if any.
        is_whole: Whether it is all that this operator, or the text, asks for. A static fact
            would make that pointless, so a predicate here is one that changes.
        may_prefer: Whether only `and` and `forall` are around it, as they are around a preference.
    """

    bound: dict[str, str] = field(default_factory=dict)
    operator: str = ""
    is_whole: bool = False
    may_prefer: bool = False


class _Kind(IntEnum):
    """What a side of a comparison is. The lesser kind names the variable."""

    FUNCTION = auto()  # one that the labels give
    WORD = auto()  # as in (= room hall): a variable on the left, a value on the right
    VALUE = auto()


class _Term(NamedTuple):
    """A predicate or a function, with its objects.

    Attributes:
        name: As a label spells it.
        words: As a formula does.
        initially: Its value in `:init`, if it has one.
    """

    name: str
    words: tuple[str, ...]
    initially: Constant | None

    @property
    def text(self) -> str:
        return f"({' '.join(self.words)})"


class _Side(NamedTuple):
    value: Constant
    kind: _Kind
    term: _Term | None = None
    is_bare: bool = False  # a text without quotes


class Atoms:
    """Reads atoms.

    Attributes:
        clash: In a whole problem, two spellings of one name, and where the second is. It is then
            to be read again, with each name `as_declared`.
    """

    def __init__(self, problem: Problem, *, as_declared: bool = False) -> None:
        self.problem, self.lists, self._as_declared = problem, problem.lists, as_declared
        self.clash: tuple[str, str, Any] | None = None
        self._spellings = dict(problem.spellings) if as_declared else {}
        self._doubtful: dict[str, Any] = {}
        self._changing: set[str] = set()
        self._timeless: Any = None
        self._variables: dict[int, list[str]] = {}
        self._known: dict[tuple[Any, ...], Literal | bool] = {}
        self._quantifies, self._spent = False, 0
        self._computed: dict[str, Any] = {}
        self._used: dict[int, tuple[Token, list[Any]]] = {}
        self._namesake: Any = None

    def read(self, syntax: Any, context: FormulaContext) -> Literal | bool:
        """A predicate or a comparison. Many instances of a quantifier share each."""
        if (variables := self._variables.get(id(syntax))) is None:
            variables = self._variables[id(syntax)] = _variables_in(syntax)
            self._quantifies |= bool(context.bound)
        key = id(syntax), context.operator, *map(context.bound.get, variables)
        if key not in self._known:
            is_comparison = isinstance(syntax, Tree) and word(syntax.children[1]) in _RELATIONS
            read = self._comparison if is_comparison else self._predicate
            self._known[key] = read(syntax, context)
        return self._known[key]

    def finish(self) -> None:
        """Raise and warn about what only the whole text shows."""
        problem, lists = self.problem, self.lists
        if doubtful := [name for name in self._doubtful if name not in self._changing]:
            doubt = (
                f"(:init ...) has facts about {', '.join(doubtful[:20])}, and nothing says whether "
                "they change."
            )
            if not problem.is_whole:
                raise lists.error(
                    f"{doubt} Name those that never do, as in (:static {doubtful[0]}), or add "
                    "(:static) to read them all from the labels. Or put the domain, with its "
                    "actions, before the problem.",
                    self._doubtful[doubtful[0]],
                )
            lists.warn(
                f"{doubt} So the labels must give them on every step. To have those that never "
                f"change read from (:init ...), name them as in (:static {doubtful[0]}), or "
                f"{ADD_THE_DOMAIN}",
                self._doubtful[doubtful[0]],
            )
        warn_of_undeclared(problem, self._used.values())
        if self._namesake is not None:
            name = lists.text(self._namesake)
            lists.warn(
                f"This compares with the text {name!r}, although that is a declared name. Write "
                f'({name}) for its value, or "{name}" for the text.',
                self._namesake,
            )
        strangers = sorted(problem.known_objects - problem.declared_objects)
        if strangers and self._quantifies and problem.is_whole and not problem.has_domain:
            lists.warn(
                f"Quantifiers leave out {', '.join(strangers[:20])}, which (:init ...) names and "
                f"nothing declares. For the domain's constants, {ADD_THE_DOMAIN}",
                lists.top[0],
            )
        if self._computed:
            lists.warn(
                "An atom does no arithmetic, so the labels must give each result under its name: "
                f"{', '.join(repr(name[:200]) for name in list(self._computed)[:5])}"
                f"{', and the others in machine.propositions' * (len(self._computed) > 5)}.",
                next(iter(self._computed.values())),
            )
        if self._timeless is not None:
            lists.warn(
                "Outside every temporal operator, this is judged at the first step only. Write "
                "(sometime P), (always P), (at end P), or (within 1 P) if that is meant.",
                self._timeless,
            )

    def _predicate(self, syntax: Any, context: FormulaContext) -> Literal | bool:
        head, items = predicate_parts(self.problem, syntax)
        if word(head) in ("true", "false") and not items:
            return word(head) == "true"
        if word(head) and not isinstance(as_constant(head), str):
            raise self.lists.error("Expected a formula, such as (at box), not a number.", head)
        self._used[id(syntax)] = head, items
        if self._is_settled(head, context):
            return self._fact(head, items, context) is not None
        if items and not context.operator:
            raise self.lists.error(
                f"{self.lists.text(head)!r} is no operator of PDDL3, and a predicate needs one to "
                "say when it holds. Write (sometime P), (always P), (at end P), or (within 1 P) "
                "for the first step.",
                syntax,
            )
        name, *objects = (self._object(token, context).lower() for token in (head, *items))
        if self.problem.is_beyond_effects(name, tuple(objects)):
            return tuple(objects) in self.problem.facts[name]
        term = self._term(head, items, context)
        if term.initially is not None:
            literal = Literal(term.name, term.text, True, (term.text,))
        elif (name, *objects) in self.problem.denied:
            literal = Literal(term.name, term.text, False, (f"(not {term.text})",))
        elif self.problem.is_known_at_first(name):
            literal = Literal(term.name, term.text, False)
        else:
            literal = Literal(term.name, term.text, None, unknown=(term.words[0],))
        return self._placed(literal, syntax, context)

    def _comparison(self, syntax: Any, context: FormulaContext) -> Literal | bool:
        head, items = self.lists.split(syntax)
        relation = word(head)
        refusal = "Compare one function with a constant, as in (> (fuel) 3)."
        if len(items) != 2:
            raise self.lists.error(refusal, syntax)
        self._refuse_unknown_object(items)
        left, right = (self._side(item, context, relation) for item in items)
        if right.kind < left.kind:
            left, right, relation, items = right, left, MIRRORED[relation], items[::-1]
        if right.kind is _Kind.FUNCTION:
            heads = (predicate_parts(self.problem, i)[0] for i in items if not _is_arithmetic(i))
            if any(self.lists.name(head).lower() not in self.problem.declared for head in heads):
                refusal += " To compare two, declare both in (:functions ...)."
                raise self.lists.error(refusal, syntax)
            return self._placed(_compared(left, relation, right), syntax, context)
        is_known = left.kind is _Kind.VALUE
        has_text = isinstance(right.value, str) or (is_known and isinstance(left.value, str))
        if has_text and relation != "=":
            raise self.lists.error(refusal, syntax)
        if is_known:
            return _holds(left.value, relation, right.value)
        if left.kind is _Kind.WORD:
            left = left._replace(term=self._term(items[0], [], context))
        if isinstance(right.value, str):
            is_bare = right.kind is _Kind.WORD and bool(word(items[1]))
            if is_bare and word(items[1]) in self.problem.declared:
                self._namesake = items[1]
            right = _Side(self._spell("object", right.value, items[1]), _Kind.VALUE, None, is_bare)
        return self._placed(_compared(left, relation, right), syntax, context)

    def _side(self, syntax: Any, context: FormulaContext, relation: str) -> _Side:
        if self.problem.is_whole and _is_arithmetic(syntax):
            side = run(self._arithmetic(syntax, context))
            if side.term:
                self._computed.setdefault(side.term.name, syntax)
            return side
        if isinstance(syntax, Token):
            if word(syntax) in ("true", "false"):
                raise self.lists.error("To test a Boolean, write (p) or (not (p)).", syntax)
            value = as_constant(self._object(syntax, context))
            if not isinstance(value, str) or (relation == "=" and self.problem.is_object(syntax)):
                return _Side(value, _Kind.VALUE)
        head, items = predicate_parts(self.problem, syntax)
        self._used[id(syntax)] = head, items
        if not self._is_settled(head, context):
            if isinstance(syntax, Token) and relation == "=":
                return _Side(self._object(syntax, context), _Kind.WORD)
            term = self._term(head, items, context)
            return _Side(term.name, _Kind.FUNCTION, term)
        if (fact := self._fact(head, items, context)) is None:
            name = Atom(str(head), tuple(self._object(item, context) for item in items)).name()
            raise self.lists.error(f"(:init ...) gives no value for {name}. Add one.", syntax)
        return _Side(fact, _Kind.VALUE)

    def _arithmetic(self, syntax: Any, context: FormulaContext) -> Walk[_Side]:
        """A number if all its operands are; or else one more function, named as in `x+y`."""
        if not _is_arithmetic(syntax):
            return self._side(syntax, context, "<")
        sign, items = self.lists.split(syntax)
        sides = yield from each(self._arithmetic(item, context) for item in items)
        names = [
            f"({side.value})" if _is_arithmetic(item) else str(side.value)
            for item, side in zip(items, sides, strict=True)
        ]
        if sign == "-" and len(sides) == 1:
            sides, names = [_Side(0, _Kind.VALUE), *sides], ["", *names]
        values: list[Any] = [side.term.initially if side.term else side.value for side in sides]
        value = None
        with suppress(ZeroDivisionError, OverflowError):
            if values and all(type(each) in (int, float) for each in values):
                value = reduce(_ARITHMETIC[sign], map(float, values))
        value = value if value is not None and isfinite(value) else None
        if any(side.term for side in sides):
            self._spent += len(name := sign.join(names))
            check_limit("max_length", self._spent)
            return _Side(name, _Kind.FUNCTION, _Term(name, (quoted(name),), value))
        if value is None:
            raise self.lists.error("This comes to no finite number. Check its operands.", syntax)
        return _Side(value, _Kind.VALUE)

    def _refuse_unknown_object(self, items: list[Any]) -> None:
        """In `(= ?r room)`, `room` is an object or a variable of the labels."""
        for this, other in (items, items[::-1]):
            is_name = isinstance(other, Token) and isinstance(as_constant(other), str)
            if is_variable(this) and is_name and not self.problem.is_object(other):
                name = self.lists.text(other)
                raise self.lists.error(
                    f"{name!r} is not a declared object."
                    f"{did_you_mean(name, self.problem.known_objects)} Add it to (:objects ...), "
                    f"or write ({name}) for a value that the labels give.",
                    other,
                )

    def _is_settled(self, head: Token, context: FormulaContext) -> bool:
        """Whether `:init` gives this predicate's value here, rather than the labels."""
        name = self._object(head, context).lower()
        if not context.operator:  # a guard at the start, where `:init` is right either way
            return name in self.problem.facts and not context.is_whole
        is_static = self.problem.is_static(name)
        if is_static is not None:
            return is_static
        if context.is_whole:
            self._changing.add(name)
        self._doubtful.setdefault(name, head)
        return False

    def _fact(self, head: Token, items: list[Any], context: FormulaContext) -> Constant | None:
        facts = self.problem.facts[self._object(head, context).lower()]
        if len(items) != (count := len(next(iter(facts)))):
            problem = f"In (:init ...), {self.lists.text(head)!r} takes {count} of the objects."
            raise self.lists.error(f"{problem} Give it as many here.", head)
        for item in items:
            if not self.problem.is_object(item):
                hint = did_you_mean(item, self.problem.known_objects) or " Add it to :objects."
                raise self.lists.error(f"There is no object {self.lists.text(item)!r}.{hint}", item)
        return facts.get(tuple(self._object(item, context).lower() for item in items))

    def _term(self, head: Token, items: list[Any], context: FormulaContext) -> _Term:
        names = [self._spell("predicate", self._object(head, context), head)]
        names += [self._spell("object", self._object(item, context), item) for item in items]
        pairs = zip(names, (head, *items), strict=True)
        words = tuple(written(name) if word(token) else quoted(name) for name, token in pairs)
        predicate, *objects = map(str.lower, names)
        initially = self.problem.facts.get(predicate, {}).get(tuple(objects))
        return _Term(Atom(names[0], tuple(names[1:])).name(), words, initially)

    def _placed(self, literal: Literal, syntax: Any, context: FormulaContext) -> Literal:
        if context.operator:
            return literal
        self._timeless = syntax if self._timeless is None else self._timeless
        return literal._replace(facts=(), is_timeless=True)

    def _object(self, token: Token, context: FormulaContext) -> str:
        if not is_variable(token):
            return self.lists.name(token)
        if word(token) not in context.bound:
            hint = did_you_mean(token, context.bound) or " Bind it with forall or exists."
            raise self.lists.error(f"The variable {token} is not bound.{hint}", token)
        return context.bound[word(token)]

    def _spell(self, kind: str, name: str, syntax: Any) -> str:
        """PDDL ignores case and labels do not, so a name may have one spelling only."""
        known = self._spellings.setdefault((kind, name.lower()), name) if word(syntax) else name
        if known != name and not self.problem.is_whole:
            raise self.lists.error(
                f"In PDDL {known[:40]!r} and {name[:40]!r} are one name, but in a label they are "
                "two. Use the label's spelling throughout, or put quotes round names that differ.",
                syntax,
            )
        if known != name and not self._as_declared:
            self.clash = self.clash or (known, name, syntax)
        return known


def _variables_in(syntax: Any) -> list[str]:
    parts = [syntax]
    for part in parts:
        parts += part.children if isinstance(part, Tree) else ()
    return [word(part) for part in parts if is_variable(part)]


def _is_arithmetic(syntax: Any) -> bool:
    return isinstance(syntax, Tree) and word(syntax.children[1]) in _ARITHMETIC


def _compared(left: _Side, relation: str, right: _Side) -> Literal:
    """A function of the labels against a value, or against another such function."""
    assert left.term is not None
    terms = [left.term, right.term] if right.term else [left.term]
    first, second = left.term.initially, right.term.initially if right.term else right.value
    initially = None
    if _is_value(first) and _is_value(second):
        has_text = isinstance(first, str) or isinstance(second, str)
        initially = None if has_text and relation != "=" else _holds(first, relation, second)
    other = Other(right.term.name) if right.term else right.value
    # Left bare, it still draws the warning about a label of that name.
    value = written(str(right.value)) if right.is_bare else _value(right.value)
    return Literal(
        Comparison(left.term.name, relation, other).name,
        f"({relation} {left.term.text} {right.term.text if right.term else value})",
        initially,
        tuple(f"(= {t.text} {_value(t.initially)})" for t in terms if _is_value(t.initially)),
        tuple(term.words[0] for term in terms if right.term),
    )


def _is_value(fact: Constant | None) -> TypeGuard[Constant]:
    return fact is not None and fact is not True


def _holds(left: Constant, relation: str, right: Constant) -> bool:
    a, b = (each.lower() if isinstance(each, str) else each for each in (left, right))
    return bool(Comparison("", relation, b).compare(a))


def _value(value: Constant) -> str:
    return quoted(value) if isinstance(value, str) else repr(value).replace("e+", "e")

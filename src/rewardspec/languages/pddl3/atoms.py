"""Predicates and comparisons: a proposition of the labels, or a fact that `:init` settles."""

import warnings
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, NamedTuple

from lark import Token

from rewardspec.atoms import Comparison, Constant
from rewardspec.errors import RewardWarning, did_you_mean
from rewardspec.languages.logic.formulas import BOTTOM, TOP, Formula, Formulas
from rewardspec.languages.pddl3.operators import predicate_parts
from rewardspec.languages.pddl3.problem import Problem, is_variable, word
from rewardspec.languages.syntax.scanner import MIRRORED, Atom, as_constant

RELATIONS = ("<", "<=", ">", ">=", "=")


@dataclass(frozen=True)
class FormulaContext:
    """Where a formula stands.

    Attributes:
        bound: The object that each variable stands for.
        operator: The nearest temporal operator around it, if any.
        is_whole: Whether it is all that this operator, or the text, asks for. A static fact
            would make that pointless, so a predicate here is one that changes.
    """

    bound: dict[str, str] = field(default_factory=dict)
    operator: str = ""
    is_whole: bool = False


class _Kind(IntEnum):
    """What a side of a comparison is. The lesser kind names the variable."""

    FUNCTION = auto()  # one that the labels give
    WORD = auto()  # as in (= room hall): a variable on the left, a value on the right
    VALUE = auto()


class _Side(NamedTuple):
    value: Constant
    kind: _Kind


class Atoms:
    def __init__(self, problem: Problem, formulas: Formulas) -> None:
        self.problem, self.lists, self.formulas = problem, problem.lists, formulas
        self._spellings: dict[tuple[str, str], str] = {}
        self._doubtful: dict[str, Any] = {}
        self._changing: set[str] = set()
        self._timeless: Any = None

    def predicate(self, syntax: Any, context: FormulaContext) -> Formula:
        head, items = predicate_parts(self.problem, syntax)
        if word(head) in ("true", "false") and not items:
            return TOP if word(head) == "true" else BOTTOM
        if word(head) and not isinstance(as_constant(head), str):
            raise self.lists.error("Expected a formula, such as (at box), not a number.", head)
        if self._is_settled(head, context):
            return TOP if self._fact(head, items, context) is not None else BOTTOM
        if items and not context.operator:
            raise self.lists.error(
                f"{self.lists.text(head)!r} is no operator of PDDL3, and a predicate needs one to "
                "say when it holds. Write (sometime P), (always P), (at end P), or (within 0 P) "
                "for the first step.",
                syntax,
            )
        self._note_time(syntax, context)
        return self.formulas.atom(self._ground(head, items, context))

    def comparison(self, syntax: Any, context: FormulaContext) -> Formula:
        head, items = self.lists.split(syntax)
        relation = word(head)
        refusal = "Compare one function with a constant, as in (> (fuel) 3)."
        if len(items) != 2:
            raise self.lists.error(refusal, syntax)
        self._refuse_unknown_object(items)
        left, right = (self._side(item, context, relation) for item in items)
        if right.kind < left.kind:
            left, right, relation, items = right, left, MIRRORED[relation], items[::-1]
        is_known = left.kind is _Kind.VALUE
        has_text = isinstance(right.value, str) or (is_known and isinstance(left.value, str))
        if right.kind is _Kind.FUNCTION or (has_text and relation != "="):
            if left.kind is right.kind is _Kind.FUNCTION and self.problem.facts:
                refusal += " A function that (:static ...) names is a constant from (:init ...)."
            raise self.lists.error(refusal, syntax)
        if is_known:
            a, b = (v.lower() if isinstance(v, str) else v for v in (left.value, right.value))
            return TOP if Comparison("", relation, b).compare(a) else BOTTOM
        if left.kind is _Kind.WORD:
            self._spell("predicate", str(left.value), items[0])
        if isinstance(right.value, str):
            self._spell("object", right.value, items[1])
        self._note_time(syntax, context)
        return self.formulas.atom(Comparison(str(left.value), relation, right.value).name)

    def finish(self) -> None:
        """Raise and warn about what only the whole text shows."""
        if doubtful := [name for name in self._doubtful if name not in self._changing]:
            raise self.lists.error(
                f"(:init ...) has facts about {', '.join(doubtful[:20])}, and nothing says whether "
                f"they change. Name those that never do, as in (:static {doubtful[0]}), or add "
                "(:static) to read them all from the labels. Or put the domain, with its "
                "actions, before the problem.",
                self._doubtful[doubtful[0]],
            )
        if self._timeless is not None:
            problem = (
                "Outside every temporal operator, this is judged at the first step only. Write "
                "(sometime P), (always P), (at end P), or (within 0 P) if that is meant."
            )
            warnings.warn(
                str(self.lists.error(problem, self._timeless)), RewardWarning, stacklevel=5
            )

    def _side(self, syntax: Any, context: FormulaContext, relation: str) -> _Side:
        if isinstance(syntax, Token):
            if word(syntax) in ("true", "false"):
                raise self.lists.error("To test a Boolean, write (p) or (not (p)).", syntax)
            value = as_constant(self._object(syntax, context))
            if not isinstance(value, str) or (relation == "=" and self.problem.is_object(syntax)):
                return _Side(value, _Kind.VALUE)
        head, items = predicate_parts(self.problem, syntax)
        if not self._is_settled(head, context):
            if isinstance(syntax, Token) and relation == "=":
                return _Side(self._object(syntax, context), _Kind.WORD)
            return _Side(self._ground(head, items, context), _Kind.FUNCTION)
        if (fact := self._fact(head, items, context)) is None:
            name = Atom(str(head), tuple(self._object(item, context) for item in items)).name()
            raise self.lists.error(f"(:init ...) gives no value for {name}. Add one.", syntax)
        return _Side(fact, _Kind.VALUE)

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

    def _ground(self, head: Token, items: list[Any], context: FormulaContext) -> str:
        predicate = self._spell("predicate", self._object(head, context), head)
        names = (self._spell("object", self._object(item, context), item) for item in items)
        return Atom(predicate, tuple(names)).name()

    def _note_time(self, syntax: Any, context: FormulaContext) -> None:
        if not context.operator and self._timeless is None:
            self._timeless = syntax

    def _object(self, token: Token, context: FormulaContext) -> str:
        if not is_variable(token):
            return self.lists.name(token)
        if word(token) not in context.bound:
            hint = did_you_mean(token, context.bound) or " Bind it with forall or exists."
            raise self.lists.error(f"The variable {token} is not bound.{hint}", token)
        return context.bound[word(token)]

    def _spell(self, kind: str, name: str, syntax: Any) -> str:
        """PDDL ignores case and labels do not, so a name may have one spelling only."""
        if (
            word(syntax)
            and (known := self._spellings.setdefault((kind, name.lower()), name)) != name
        ):
            raise self.lists.error(
                f"In PDDL {known[:40]!r} and {name[:40]!r} are one name, but in a label they are "
                "two. Use the label's spelling throughout, or put quotes round names that differ.",
                syntax,
            )
        return name

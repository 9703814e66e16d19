"""PDDL3's operators, and the lists that look like predicates but were meant as operators."""

import difflib
from collections.abc import Callable
from typing import Any, NamedTuple

from lark import Token, Tree

from rewardspec.errors import did_you_mean
from rewardspec.languages.logic.formulas import TOP, Formula, Formulas, negated
from rewardspec.languages.pddl3.problem import Problem, word
from rewardspec.languages.syntax.parsing import span


class Operator(NamedTuple):
    """How many numbers and formulas an operator takes, and its meaning."""

    numbers: int
    formulas: int
    build: Callable[..., Formula]


def _at_most_once(f: Formulas, p: Formula) -> Formula:
    return f.always(f.implies(p, f.weak_until(p, f.always(negated(p)))))


def _sometime_before(f: Formulas, p: Formula, q: Formula) -> Formula:
    return f.weak_until(negated(p), f.and_(q, negated(p)))


def _hold_during(f: Formulas, first: int, end: int, p: Formula) -> Formula:
    during = f.weak_next(f.always(p, end - first - 1), first)
    return f.and_(during, f.or_(f.next(TOP, first + 1), f.at_end(p)))


def _hold_after(f: Formulas, time: int, p: Formula) -> Formula:
    return f.and_(f.weak_next(f.always(p), time + 1), f.at_end(p))


TEMPORAL = {
    "at end": Operator(0, 1, Formulas.at_end),
    "at-end": Operator(0, 1, Formulas.at_end),
    "always": Operator(0, 1, Formulas.always),
    "sometime": Operator(0, 1, Formulas.eventually),
    "within": Operator(1, 1, lambda f, t, p: f.eventually(p, t)),
    "at-most-once": Operator(0, 1, _at_most_once),
    "sometime-after": Operator(0, 2, lambda f, p, q: f.always(f.implies(p, f.eventually(q)))),
    "sometime-before": Operator(0, 2, _sometime_before),
    "always-within": Operator(1, 2, lambda f, t, p, q: f.always(f.implies(p, f.eventually(q, t)))),
    "hold-during": Operator(2, 1, _hold_during),
    "hold-after": Operator(1, 1, _hold_after),
}
OPERATORS = {
    "not": Operator(0, 1, lambda f, p: negated(p)),
    "imply": Operator(0, 2, Formulas.implies),
    **TEMPORAL,
}
KEYWORDS = frozenset([*OPERATORS, "and", "or", "forall", "exists"])


_UNSUPPORTED = {
    "preference": "Give each preference a reward of its own.",
    "is-violated": "Give each preference a reward of its own.",
    ":metric": "Remove it, and set the reward's value instead.",
    **dict.fromkeys("+-*/", "Compute it in a label function, and compare that with a number."),
}
_NO_SUCH = "PDDL3 has no such operator: use the language 'ltlf'."
# The words, the number of operands that makes each an operator (0 for any), and the remedy.
_OTHER_LANGUAGES = (
    ("eventually finally F", 1, "Write (sometime P)."),
    ("globally henceforth forever G", 1, "Write (always P)."),
    ("never", 1, "Write (always (not P))."),
    ("neg ! ~", 1, "Write (not P)."),
    ("implies if when -> =>", 2, "Write (imply P Q)."),
    ("iff equiv <-> <=>", 2, "Write (and (imply P Q) (imply Q P))."),
    ("xor", 2, "Write (or (and P (not Q)) (and Q (not P)))."),
    ("& &&", 0, "Write (and P Q)."),
    ("| ||", 0, "Write (or P Q)."),
    ("==", 0, "Write (= A B)."),
    ("!=", 0, "Write (not (= A B))."),
    ("at-least-once", 1, "Write (sometime P)."),
    ("then", 0, "Write (sometime (and P (sometime Q)))."),
    ("next weak-next once yesterday previously historically X WX Y O H", 1, _NO_SUCH),
    ("until weak-until unless release since U W R S", 2, _NO_SUCH),
)
_FOREIGN = {
    name: (count, remedy) for names, count, remedy in _OTHER_LANGUAGES for name in names.split()
}
_OF_ACTIONS = {"at start": "Write (within 0 P).", "over all": "Write (always P)."}
# Short keywords are a letter away from too many predicates, as `and` is from `hand`.
_LONG_KEYWORDS = sorted(keyword for keyword in KEYWORDS if len(keyword) > 4)


def predicate_parts(problem: Problem, syntax: Any) -> tuple[Token, list[Any]]:
    """A predicate and its arguments, once it is clear that this is no operator."""
    lists = problem.lists
    head, items = lists.split(syntax) if isinstance(syntax, Tree) else (syntax, [])
    name = lists.text(head)
    if word(head) in _UNSUPPORTED or word(head).startswith(":"):
        remedy = _UNSUPPORTED.get(word(head), "Keep (:objects ...) and (:constraints ...).")
        raise lists.error(f"{name} is not supported. {remedy}", head)
    for item in [*items, head]:
        if word(item) in KEYWORDS or (item is not head and _is_infix(word(item))):
            remedy = f'as in ({item} ...). For a name, write "{item}".'
            raise lists.error(f"An operator comes first in a formula's list, {remedy}", item)

    is_nested = any(isinstance(item, Tree) for item in items)
    is_operator = is_nested or _is_symbol(word(head))
    is_declared = word(head) in problem.declared or not word(head)
    if not is_operator and (is_declared or all(map(problem.is_object, items))):
        return head, items
    advice = _remedy(head, len(items))
    if len(items) == 2 and (phrase := f"{word(head)} {word(items[0])}") in _OF_ACTIONS:
        name, advice = phrase, _OF_ACTIONS[phrase]
    names_language = advice is _NO_SUCH
    if is_operator:
        advice = advice or did_you_mean(name, KEYWORDS).strip() or "A predicate takes objects only."
    elif advice:
        advice += f' For a predicate, declare it or its objects, or write "{head}".'
    else:
        return head, items
    message = f"There is no operator {name!r}. {advice}"
    raise lists.source.error(message, *span(head), names_language=names_language)


def _remedy(head: str, operands: int) -> str | None:
    """What to write instead, if a list's head looks like an operator that PDDL3 lacks."""
    count, remedy = _FOREIGN.get(head) or _FOREIGN.get(head.lower()) or (-1, "")
    if count in (0, operands):
        return remedy
    near = difflib.get_close_matches(head.lower()[:40], _LONG_KEYWORDS, 1, cutoff=0.81)
    return f"Did you mean {near[0]!r}?" if near else None


def _is_infix(text: str) -> bool:
    """Whether a word among a predicate's arguments is really an operator."""
    return text in ("implies", "iff", "xor", "until", "then") or _is_symbol(text)


def _is_symbol(text: str) -> bool:
    return bool(text) and not text.strip("<>=!~&|+-*/")

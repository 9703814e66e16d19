"""PDDL3's operators, and the lists that look like predicates but were meant as operators."""

import difflib
import re
from functools import lru_cache
from typing import Any

from lark import Token, Tree

from rewardspec.atoms import quoted
from rewardspec.errors import did_you_mean
from rewardspec.languages.pddl3.problem import Problem, word
from rewardspec.languages.syntax.parsing import span

# How many times, and how many formulas, each takes.
TEMPORAL = {
    **dict.fromkeys(("at end", "at-end", "always", "sometime", "at-most-once"), (0, 1)),
    **dict.fromkeys(("sometime-after", "sometime-before"), (0, 2)),
    **dict.fromkeys(("within", "hold-after"), (1, 1)),
    "always-within": (1, 2),
    "hold-during": (2, 1),
}
OPERATORS = {"not": (0, 1), "imply": (0, 2), **TEMPORAL}
KEYWORDS = frozenset([*OPERATORS, "and", "or", "forall", "exists"])


_UNSUPPORTED = {
    "preference": "Write (preference NAME (FORMULA)).",
    "is-violated": "Here it has no meaning: it belongs in (:metric ...).",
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


@lru_cache(maxsize=4096)
def written(name: str) -> str:
    """A name as a formula must have it: in quotes where it could be taken for something else."""
    lower = name.lower()
    is_special = lower in (*KEYWORDS, *_UNSUPPORTED, "define", "problem", "domain")
    is_special |= lower in ("end", "start", "over", "true", "false") or _is_infix(lower)
    is_plain = re.fullmatch(r"[\w.-]+", name) and not any(_remedy(name, n) for n in (1, 2))
    return name if is_plain and not is_special else quoted(name)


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

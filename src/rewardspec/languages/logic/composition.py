"""A formula as an automaton: split at its Boolean top, translate the pieces, multiply."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from rewardspec.automata import Automaton, Diagrams, map_outputs, product, product_of
from rewardspec.automata.align import without_unused
from rewardspec.budget import check_limit, setting, working_on
from rewardspec.languages.logic.formulas import (
    TOP,
    Formula,
    Formulas,
    Kind,
    is_negated,
    negated,
    positive,
)
from rewardspec.languages.logic.progression import progress
from rewardspec.languages.syntax.parsing import Walk, each, run

Conjunct = tuple[Automaton[bool], str]
"""A conjunct's minimal automaton, over the variables that it tests; and its text, or ""."""

_kept: ContextVar[list[Conjunct] | None] = ContextVar("kept", default=None)


@contextmanager
def keeping_conjuncts() -> Iterator[list[Conjunct]]:
    """Have a translation leave its top-level conjuncts in a list, and not multiply them.

    It then returns the automaton of `true`, over all the formula's variables. A formula that is no
    conjunction adds nothing to the list, nor does a language that pays for more than each conjunct
    can tell, as `safe` does. Either way, the text is satisfied where the returned automaton and
    all those in the list say so.
    """
    kept: list[Conjunct] = []
    with setting(_kept, kept):
        yield kept


def multiplying() -> AbstractContextManager[None]:
    """Undo `keeping_conjuncts`, for a translation that goes on to work with the whole automaton."""
    return setting(_kept, None)


def automaton_of(
    formulas: Formulas,
    formula: Formula,
    *,
    at_latest: bool = False,
    describe: Callable[[Formula], str | None] = lambda _: None,
    finish: Callable[[Automaton[bool]], Automaton[bool]] = lambda automaton: automaton,
) -> Automaton[bool]:
    """The minimal automaton that says whether the trace so far satisfies a formula.

    Args:
        formulas: The table. All its atoms become variables.
        formula: What to translate.
        at_latest: Judge it at the latest step, as past formulas are, and not at the first.
        describe: A subformula's text, for saying which part grew past a limit.
        finish: A last step that goes through `&`, so that conjuncts kept apart can each take it.
    """
    level_of = _variable_order(formulas, formula)
    spent = 0

    def gathered(part: Formula) -> list[Formula]:
        """The conjuncts, with the propositional ones kept together."""
        conjuncts = formulas.conjuncts(part)
        plain = [f for f in conjuncts if not formulas.is_temporal(f)]
        apart = [f for f in conjuncts if formulas.is_temporal(f)]
        return [*apart, formulas.all_of(plain)] if plain else apart

    def split(part: Formula) -> list[Formula]:
        if formulas[part].kind is Kind.IFF:
            return list(formulas[part].operands) if formulas.is_temporal(part) else []
        pieces: list[Formula] = []
        for conjunct in gathered(part):
            kind, operands, _ = formulas[conjunct]
            if kind is Kind.UNTIL and is_negated(conjunct) and operands[:-1] == (TOP,):
                # `G` goes through `&`.
                pieces += map(formulas.always, gathered(negated(operands[1])))
            else:
                pieces.append(conjunct)
        return pieces

    def translate(part: Formula, _: Diagrams) -> Automaton[bool]:
        nonlocal spent
        judged = formulas.at_end(part) if at_latest else part
        automaton, spent = progress(formulas, judged, level_of, spent)
        return automaton

    return compose(formulas, formula, split, translate, describe, finish)


def compose(
    formulas: Formulas,
    formula: Formula,
    split: Callable[[Formula], Sequence[Formula]],
    translate: Callable[[Formula, Diagrams], Automaton[bool]],
    describe: Callable[[Formula], str | None],
    finish: Callable[[Automaton[bool]], Automaton[bool]] = lambda automaton: automaton,
) -> Automaton[bool]:
    """`automaton_of`, for any way to `translate` a piece.

    `split` gives the sides of an `IFF`, or the conjuncts of anything else. A part that it does not
    split in two or more is translated whole. All the pieces share one budget.
    """
    composer, kept = _Composer(formulas, split, translate, describe), _kept.get()
    if kept is not None and len(conjuncts := _conjuncts(formulas, formula, split)) > 1:
        for part in conjuncts:
            own = without_unused(finish(run(composer.automaton(part))))
            kept.append((own, describe(part) or ""))
        formula = TOP
    return finish(run(composer.automaton(formula)))


@dataclass
class _Composer:
    formulas: Formulas
    split: Callable[[Formula], Sequence[Formula]]
    translate: Callable[[Formula, Diagrams], Automaton[bool]]
    describe: Callable[[Formula], str | None]
    known: dict[Formula, Automaton[bool]] = field(default_factory=dict)
    work: int = 0
    nodes_held: int = 0

    def automaton(self, given: Formula) -> Walk[Automaton[bool]]:
        kind, known = self.formulas[given].kind, self.known
        part = positive(given) if kind in (Kind.AND, Kind.IFF) else given
        if part not in known:
            pieces = self.split(part)
            automata = yield from each(map(self.automaton, pieces if len(pieces) > 1 else ()))
            with working_on(lambda: self.name(part)):
                if not automata:
                    diagrams = Diagrams(self.work)
                    known[part], self.work = self.translate(part, diagrams), diagrams.steps
                elif kind is Kind.IFF:
                    known[part] = product(automata[0], automata[1], operator.eq)
                else:
                    known[part] = product_of(automata, operator.and_)
                self.nodes_held += known[part].num_nodes
                check_limit("max_nodes", self.nodes_held)
        return known[part] if part == given else map_outputs(known[part], operator.not_)

    def name(self, part: Formula) -> str:
        if text := self.describe(part) or self.describe(negated(part)):
            return f"the part `{text}`"
        nodes = (self.formulas[inner] for inner in self.formulas.below(part))
        return f"the part over {', '.join([n.name for n in nodes if n.kind is Kind.ATOM][:8])}"


def _conjuncts(
    formulas: Formulas, formula: Formula, split: Callable[[Formula], Sequence[Formula]]
) -> list[Formula]:
    """The conjuncts, split as far as they go, each once and in the order of the text."""
    found, seen, todo = [], set(), [formula]
    while todo:
        if (part := todo.pop()) not in seen:
            seen.add(part)
            kind = formulas[part].kind
            is_other = kind is Kind.IFF or (kind is Kind.AND and is_negated(part))
            pieces = () if is_other else split(part)
            if len(pieces) > 1:
                todo += reversed(pieces)
            else:
                found.append(part)
    return found


def _variable_order(formulas: Formulas, formula: Formula) -> dict[str, int]:
    """Atoms as they are written, which keeps related ones together; but the past comes first.

    Diagrams are smallest when they test events in the order in which those must happen.
    """
    names, seen, todo = [], set(), [positive(formula)] if formulas.looks_back(formula) else []
    while todo:
        if (part := todo.pop()) not in seen:
            seen.add(part)
            names.append(formulas[part].name)
            parts = map(positive, formulas[part].operands)
            todo += sorted(parts, key=lambda operand: (formulas.looks_back(operand), -operand))
    ordered = dict.fromkeys([*filter(None, names), *formulas.atoms])
    return {name: level for level, name in enumerate(ordered)}

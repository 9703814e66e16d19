"""A formula as an automaton: split at its Boolean top, translate the pieces, multiply."""

import operator
from collections.abc import Callable, Sequence

from rewardspec.automata import Automaton, Diagrams, map_outputs, product, product_of
from rewardspec.budget import check_limit, working_on
from rewardspec.languages.logic.formulas import (
    TOP,
    Formula,
    Formulas,
    Kind,
    is_negated,
    negated,
    positive,
)
from rewardspec.languages.logic.progression import LOOKING_BACK, progress
from rewardspec.languages.syntax.parsing import Walk, each, run


def automaton_of(
    formulas: Formulas,
    formula: Formula,
    *,
    at_latest: bool = False,
    describe: Callable[[Formula], str | None] = lambda _: None,
) -> Automaton[bool]:
    """The minimal automaton that says whether the trace so far satisfies a formula.

    Args:
        formulas: The table. All its atoms become variables.
        formula: What to translate.
        at_latest: Judge it at the latest step, as past formulas are, and not at the first.
        describe: A subformula's text, for saying which part grew past a limit.
    """
    level_of = _variable_order(formulas, formula)
    temporal = formulas.containing(formula, (Kind.NEXT, Kind.UNTIL, *LOOKING_BACK))

    def gathered(part: Formula) -> list[Formula]:
        """The conjuncts, with the propositional ones kept together."""
        conjuncts = formulas.conjuncts(part)
        plain = [f for f in conjuncts if positive(f) not in temporal]
        apart = [f for f in conjuncts if positive(f) in temporal]
        return [*apart, formulas.all_of(plain)] if plain else apart

    def split(part: Formula) -> list[Formula]:
        if formulas[part].kind is Kind.IFF:
            return list(formulas[part].operands) if positive(part) in temporal else []
        pieces = []
        for conjunct in gathered(part):
            kind, operands, _ = formulas[conjunct]
            if kind is Kind.UNTIL and is_negated(conjunct) and operands[:-1] == (TOP,):
                # `G` goes through `&`.
                always = [formulas.always(piece) for piece in gathered(negated(operands[1]))]
                temporal.update(map(positive, always))
                pieces += always
            else:
                pieces.append(conjunct)
        return pieces

    def translate(part: Formula, diagrams: Diagrams) -> Automaton[bool]:
        return progress(formulas, formulas.at_end(part) if at_latest else part, level_of, diagrams)

    return compose(formulas, formula, split, translate, describe)


def compose(
    formulas: Formulas,
    formula: Formula,
    split: Callable[[Formula], Sequence[Formula]],
    translate: Callable[[Formula, Diagrams], Automaton[bool]],
    describe: Callable[[Formula], str | None],
) -> Automaton[bool]:
    """`automaton_of`, for any way to `translate` a piece.

    `split` gives the sides of an `IFF`, or the conjuncts of anything else. A part that it does not
    split in two or more is translated whole. All the pieces share one budget.
    """
    known: dict[Formula, Automaton[bool]] = {}
    work = nodes_held = 0

    def name(part: Formula) -> str:
        if text := describe(part) or describe(negated(part)):
            return f"the part `{text}`"
        nodes = (formulas[inner] for inner in formulas.below(part))
        return f"the part over {', '.join([n.name for n in nodes if n.kind is Kind.ATOM][:8])}"

    def automaton(given: Formula) -> Walk[Automaton[bool]]:
        nonlocal work, nodes_held
        kind = formulas[given].kind
        part = positive(given) if kind in (Kind.AND, Kind.IFF) else given
        if part not in known:
            pieces = split(part)
            automata = yield from each(map(automaton, pieces if len(pieces) > 1 else ()))
            with working_on(lambda: name(part)):
                if not automata:
                    diagrams = Diagrams(work)
                    known[part], work = translate(part, diagrams), diagrams.steps
                elif kind is Kind.IFF:
                    known[part] = product(automata[0], automata[1], operator.eq)
                else:
                    known[part] = product_of(automata, operator.and_)
                nodes_held += known[part].num_nodes
                check_limit("max_nodes", nodes_held)
        return known[part] if part == given else map_outputs(known[part], operator.not_)

    return run(automaton(formula))


def _variable_order(formulas: Formulas, formula: Formula) -> dict[str, int]:
    """Atoms as they are written, which keeps related ones together; but the past comes first.

    Diagrams are smallest when they test events in the order in which those must happen.
    """
    looking_back = formulas.containing(formula, LOOKING_BACK)
    names, seen, todo = [], set(), [positive(formula)] if looking_back else []
    while todo:
        if (part := todo.pop()) not in seen:
            seen.add(part)
            names.append(formulas[part].name)
            parts = map(positive, formulas[part].operands)
            todo += sorted(parts, key=lambda operand: (operand in looking_back, -operand))
    ordered = dict.fromkeys([*filter(None, names), *formulas.atoms])
    return {name: level for level, name in enumerate(ordered)}

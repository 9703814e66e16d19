"""A formula about paths as an automaton: split at its Boolean top, translate, multiply."""

import operator

from rewardspec.automata import Automaton, Diagrams, map_outputs, product_of
from rewardspec.budget import check_limit, working_on
from rewardspec.languages.logic.formulas import Formula, Kind, is_negated, negated, positive
from rewardspec.languages.paths.reader import PathReader
from rewardspec.languages.paths.stepping import step_through
from rewardspec.languages.syntax.parsing import Walk, run


def automaton_of_paths(reader: PathReader) -> Automaton[bool]:
    """The minimal automaton of the formula that is the reader's whole text."""
    formulas, formula = reader.formulas, reader.read(reader.tree)
    known: dict[Formula, Automaton[bool]] = {}
    work = nodes_held = 0

    def is_connective(part: Formula) -> bool:
        return formulas[part].kind is Kind.AND and positive(part) not in formulas.modalities

    def describe(part: Formula) -> str:
        text = reader.describe(part) or reader.describe(negated(part))
        return f"the part `{text}`" if text else "one of its parts"

    def automaton_of(part: Formula) -> Walk[Automaton[bool]]:
        nonlocal work, nodes_held
        if part in known:
            return known[part]
        pieces = []
        if is_connective(part) and not formulas.is_propositional(part):
            for operand in formulas[part].operands:
                pieces.append((yield automaton_of(operand)))
        with working_on(lambda: describe(part)):
            if pieces:
                both = product_of(pieces, operator.and_)
                known[part] = map_outputs(both, operator.not_) if is_negated(part) else both
            else:
                diagrams = Diagrams(work)
                known[part], work = step_through(formulas, part, diagrams), diagrams.steps
            nodes_held += known[part].num_nodes
            check_limit("max_nodes", nodes_held)
        return known[part]

    return run(automaton_of(formula))

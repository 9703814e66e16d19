"""$FLTL (Thiébaux et al. 2006): the formula says, with `$`, where a payment is due.

With `$` as one more proposition, the formula is a safety property of labels and payments. The
machine pays just when not paying would break it. That meets the formula, and with the fewest
payments, exactly when the formula is reward-normal.
"""

import operator
from collections.abc import Hashable

from lark import Token

from rewardspec.automata import Automaton, Diagrams, explore, map_outputs
from rewardspec.automata.explore import as_diagrams
from rewardspec.automata.graph import Graph, Truths
from rewardspec.errors import SpecError, printable
from rewardspec.languages.logic.formulas import Formula, negated
from rewardspec.languages.logic.prefixes import good_prefixes, outside_fragment, with_signs
from rewardspec.languages.logic.temporal import PAST, TemporalReader, refusing
from rewardspec.languages.syntax.lexicons import LTL
from rewardspec.languages.syntax.parsing import parse_tokens, span
from rewardspec.languages.syntax.scanner import Lexicon, scan, spellings
from rewardspec.languages.syntax.source import Source

_LEXICON = LTL | Lexicon(spellings(PAY=r"$ \$"))
_NO_PAST = "{} looks at the past, which fltl cannot. Use the language 'pltl'."
_NO_END = "{} speaks of a last step, but fltl reads infinite traces. Use the language 'ltlf'."
_REFUSALS = refusing(PAST, _NO_PAST, names_language=True)
_REFUSALS |= refusing(["FINAL"], _NO_END, names_language=True)
_PAID = ""  # the proposition that stands for `$`: no user's has an empty name
_UNDECIDED = "undecided"  # the output where not paying is allowed, but leaves a debt
_STEPS_SHOWN = 12


def translate(source: Source) -> Automaton[bool]:
    tokens = list(scan(source, _LEXICON))
    for token in tokens:
        if token.type == "UNTIL" and token != "M":
            token.type = "WEAK_UNTIL"
    syntax = parse_tokens(source, "logic/temporal", _LEXICON, tokens)
    reader = _FltlReader(source, _REFUSALS)
    formula = reader.read(syntax)
    for part, signs in with_signs(syntax):
        if isinstance(part, Token) and part.type == "PAY" and False in signs:
            problem = "$ is negated here, but a formula can only ask for a payment, not forbid one."
            raise source.error(f"{problem} Keep it out of !, <-> and the left of ->.", *span(part))
    if found := outside_fragment(reader, syntax, verdict=False):
        token, what = found
        raise source.error(
            f"{what} waits without a deadline for something that must happen, which fltl cannot "
            "say. To pay at the first p, write !p U (p & $); or give it a bound such as [<=20].",
            *span(token),
        )
    reader.formulas.atom(_PAID)
    unbroken = map_outputs(good_prefixes(reader, negated(formula)), operator.not_)
    return _Payments(source, unbroken).least()


class _FltlReader(TemporalReader):
    chaining = "WEAK_UNTIL"

    def constant(self, token: Token) -> Formula:
        return self.formulas.atom(_PAID) if token.type == "PAY" else super().constant(token)


class _Payments:
    """Decides the payments, from the automaton that says whether the formula can still be met."""

    def __init__(self, source: Source, unbroken: Automaton[bool]) -> None:
        self.source, self.unbroken, self.diagrams = source, unbroken, Diagrams()
        self.variables = [name for name in unbroken.variables if name != _PAID]
        self.unpaid, self.paid = self._transitions(pay=False), self._transitions(pay=True)
        self.decided: dict[tuple[int, ...], int] = {}

    def least(self) -> Automaton[bool]:
        if trace := self._breaks_though_paid(0):
            raise self._not_normal(
                f"the trace {self._shown(trace)} breaks it whatever is paid. It can ask for "
                "payments, not for what happens: make that a condition, as in G(p -> $)."
            )
        payments = explore(self.diagrams, self.variables, 0, self._decisions)
        if trace := _shortest_trace(payments, _UNDECIDED):
            raise self._undecided(trace)
        return payments

    def _transitions(self, pay: bool) -> list[int]:
        """Each state's diagram over the labels alone, if the step is paid or if it is not."""
        paid = self.unbroken.variables.index(_PAID)

        def at_node(level: int, low: int, high: int) -> int:
            if level == paid:
                return high if pay else low
            return self.diagrams.node(level - (level > paid), low, high)

        return as_diagrams(self.unbroken, self.diagrams, at_node)

    def _decisions(self, state: int) -> int:
        both = self.unpaid[state], self.paid[state]
        return self.diagrams.combine(self._decide, both, memo=self.decided)

    def _decide(self, leaves: tuple[int, ...]) -> tuple[int, bool | str]:
        """The next state, and whether to pay."""
        (if_unpaid, may_skip), (if_paid, _) = map(self.diagrams.value, leaves)
        return if_paid, _UNDECIDED if may_skip and if_unpaid != if_paid else not may_skip

    def _breaks_though_paid(self, state: int) -> list[Truths]:
        always_paid = explore(self.diagrams, self.variables, state, self.paid.__getitem__)
        return _shortest_trace(always_paid, False)

    def _undecided(self, trace: list[Truths]) -> SpecError:
        state, shown = 0, self._shown(trace)
        for label in trace[:-1]:
            state, _ = self.unbroken.step(state, [*label, _PAID])
        if future := self._breaks_though_paid(self.unbroken.step(state, trace[-1])[0]):
            return self._not_normal(
                f"a payment depends on the future. It is due after {shown} only if the trace goes "
                f"on as, say, {self._shown(future)}. Put each $ at or after what it is for."
            )
        return self._not_normal(
            f"it leaves a choice. After {shown} it can be met by paying now, or by other "
            "payments later. Say which: do not join two payments with |, or wait for one with U."
        )

    def _shown(self, trace: list[Truths]) -> str:
        names = (", ".join(sorted(true, key=self.variables.index)) for true in trace[:_STEPS_SHOWN])
        labels = printable("".join(f"{{{label}}}" for label in names))
        return labels if len(trace) <= _STEPS_SHOWN else f"{labels}... ({len(trace):,} steps)"

    def _not_normal(self, reason: str) -> SpecError:
        text = self.source.text
        start = len(text) - len(text.lstrip())
        return self.source.error(f"This formula is not reward-normal: {reason}", start, len(text))


def _shortest_trace(automaton: Automaton[Hashable], output: Hashable) -> list[Truths]:
    """A shortest trace whose last step gives `output`; empty if there is none."""
    if output not in automaton.outputs:
        return []
    graph = Graph(automaton)
    leaf = graph.nearest(graph.leaves_where(lambda given: given == output))
    return [] if leaf is None else graph.trace_to(leaf)

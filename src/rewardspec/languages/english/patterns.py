"""The specification patterns of Dwyer, Avrunin and Corbett, as LTLf text.

A pattern is written once, for a stretch of the trace. A scope says which stretches count.
"""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Stretch:
    """From now until just before `end` holds; to the end of the trace if there is no `end`."""

    end: str | None = None

    def always(self, p: str) -> str:
        return f"({p} W {self.end})" if self.end else f"G {p}"

    def keeps(self, p: str, lifted: Mapping[str, str]) -> str:
        """`always`; but the ban on a place in `lifted` ends with its event."""
        event = lifted.get(p.removeprefix("!")) if p.startswith("!") else None
        return self.unless(p, event) if event else self.always(p)

    def eventually(self, p: str) -> str:
        return self.until(None, p)

    def until(self, hold: str | None, p: str) -> str:
        if not self.end:
            return f"({hold} U {p})" if hold else f"F {p}"
        hold = f"({hold} & !{self.end})" if hold else f"!{self.end}"
        return f"({hold} U ({p} & !{self.end}))"

    def unless(self, hold: str, p: str) -> str:
        return f"({hold} W ({p} | {self.end}))" if self.end else f"({hold} W {p})"

    def at_most(self, times: int, p: str) -> str:
        """`p` holds in at most so many unbroken runs of steps."""
        opening, closing = self.unless("{}", "\0").split("\0")
        runs = (opening.replace("{}", f"!{p}", 1) + opening.replace("{}", p, 1)) * times
        return runs + self.always(f"!{p}") + closing * 2 * times

    def precedes(self, causes: list[str], effects: list[str]) -> str:
        """The effects, in order, do not happen unless the causes came first, in order."""
        if len(effects) == 2:
            chain = self.eventually(f"({effects[0]} & X {self.eventually(effects[1])})")
            return f"({chain} -> {self.precedes(causes, effects[:1])})"
        quiet, cause = f"!{effects[0]}", causes[0]
        if len(causes) == 2:
            cause = f"({cause} & {quiet} & WX {self.unless(quiet, causes[1])})"
        return self.unless(quiet, cause)

    def responds(self, responses: list[str], triggers: list[str], without: str | None) -> str:
        """After the triggers, in order, come the responses, in order and with no `without`."""
        response = responses[0]
        if len(responses) == 2:
            clear = f"!{without}" if without else None
            rest = f"X {self.until(clear, responses[1])}"
            response = f"({' & '.join(filter(None, [response, clear, rest]))})"
        trigger, answer = triggers[0], self.eventually(response)
        if len(triggers) == 2:
            trigger = f"({trigger} & X {self.eventually(triggers[1])})"
            answer = f"X {self.eventually(f'({triggers[1]} & {answer})')}"
        return self.always(f"({trigger} -> {answer})")


def scoped(pattern: str, start: str | None, end: str | None, must_end: bool) -> str:
    """A pattern for `Stretch(end)`, applied from each `start`; or, with no `end`, the first."""
    if end and must_end:
        pattern = f"(F {end} -> {pattern})"
    if not start:
        return pattern
    return f"G(({start} & !{end}) -> {pattern})" if end else f"(!{start} W ({start} & {pattern}))"

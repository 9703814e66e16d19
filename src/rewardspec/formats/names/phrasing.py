"""A route and its warnings in words."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TypeVar

from rewardspec.atoms import as_comparison
from rewardspec.automata.graph import Truths
from rewardspec.errors import printable
from rewardspec.formats.guard_text import Cube, readable_literal
from rewardspec.formats.names.hazards import Hazards
from rewardspec.formats.names.routes import LOST, WON, Leg, Routes, Stage
from rewardspec.formats.prospects import Prospects

Item = TypeVar("Item")

MOST_WAYS = 3

_ALWAYS, _UNTIL, _NOW = "", " until then", " for now"
_WIDTH = 80
_ROOM_FOR_WARNINGS = 36
_ROOM_FOR_TIMING = 16
_MOST_LITERALS = 5
_LONGEST = 89
_STEPS_EXCUSED = 6
_MOST_NEGATIONS = 2


def phrase(prospects: Prospects, choices: list[Routes], state: int) -> str:
    """The words for a state that is not terminal, given the routes to each aim that will do."""
    variables = prospects.graph.automaton.variables
    if choices:
        text = _told(_ways(prospects, choices, state))
    else:
        spent, cubes = "nothing left to gain", Hazards(prospects.stakes, state).cubes
        warnings = _warnings(dict.fromkeys(cubes, _ALWAYS), variables, _WIDTH - len(spent))
        text = spent + warnings if prospects.wanted or not warnings else warnings[len("; ") :]
    text = printable(text)
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def _ways(prospects: Prospects, choices: list[Routes], state: int) -> Iterator["_Way"]:
    """The best way; then those with another aim or another start, if its warnings fit them."""
    best = _Way(prospects, choices[0], state, choices[0].options(state)[0])
    yield best
    for routes in choices:
        told = set(best.starts) if routes is best.routes else set()
        for label in routes.options(state):
            if label not in told and not best.is_satisfied:
                way = _Way(prospects, routes, state, label, best.hazards)
                told.update(way.starts)
                if way.spans == best.spans:
                    yield way


def _told(ways: Iterator["_Way"]) -> str:
    best = next(ways)
    warnings = partial(_warnings, best.spans, best.variables)
    texts = [best.text(_WIDTH - len(warnings(_ROOM_FOR_WARNINGS)))]
    ending = warnings(max(_ROOM_FOR_WARNINGS, _WIDTH - len(texts[0])))
    for text in (way.text(_WIDTH) for way in islice(ways, MOST_WAYS - 1)):
        if text not in texts and len("; or ".join([*texts, text]) + ending) <= _WIDTH:
            texts.append(text)
    return "; or ".join(texts) + ending


class _Way:
    """The route that begins with one label.

    Attributes:
        starts: The labels that its words allow as the first step.
        spans: Each condition to avoid, and the words for how long it does harm on this route.
    """

    def __init__(
        self,
        prospects: Prospects,
        routes: Routes,
        state: int,
        first: Truths,
        hazards: Hazards | None = None,
    ) -> None:
        self.prospects, self.routes, self.state = prospects, routes, state
        self.variables = prospects.graph.automaton.variables
        self.legs = routes.legs(state, first)
        self.stages = list(routes.stages(self.legs))
        self.starts = [label for legs in self.stages[0] for label in legs[0].labels]
        states, self._wins = routes.winning(state)
        self.is_satisfied = self._wins > 1 and all(self._is_demanded(q, first) for q in states[:2])
        steps = [] if self.is_satisfied else list(map(self._step, range(len(self.starts))))
        self.hazards = hazards or Hazards(prospects.stakes, state, steps)
        self.spans: dict[Cube, str] = {}
        if self.hazards.cubes and self.is_satisfied:
            self.spans = self._spans(states, [states])
        elif self.hazards.cubes:
            self.spans = self._spans(routes.passed(self.legs), [*map(routes.waited_in, self.legs)])

    def text(self, room: int) -> str:
        if not self.is_satisfied:
            return self._route(room)
        # A bonus that outlasts the goals is paid whether they were won or lost.
        goals = sorted(self.prospects.goals)
        if goals and not self.prospects.open[self.state, goals].any():
            return "no goal left"
        label, land = self.starts[0], partial(self.routes.land, self.state)
        cube = self._unsaid(self.routes.condition(self.state, label), label, (_NOW,))
        unsaid = tuple(each for each in cube if land(label ^ {self.variables[each[0]]}) != WON)
        text = "satisfied" + (f" for {self._wins} steps" if self._wins < math.inf else "")
        return text + (f" while {_spelt(unsaid, self.variables)}" if unsaid else "")

    def _is_demanded(self, state: int, label: Truths) -> bool:
        """Whether a reward is lost without any one of a label's propositions."""
        labels = label, *(label - {name} for name in label)
        stake, *others = (self.prospects.stakes.step(state, each)[1] or (0, 0) for each in labels)
        return all(other[0] < stake[0] for other in others)

    def _step(self, start: int) -> Cube:
        label = self.starts[start]
        if start < _STEPS_EXCUSED:
            return self.routes.condition(self.state, label)
        return tuple((level, name in label) for level, name in enumerate(self.variables))

    def _spans(self, passed: list[int], waits: list[list[int]]) -> dict[Cube, str]:
        """Given the states that the route passes, and those in which it may wait for each leg."""
        hazards, states = self.hazards, passed + [state for wait in waits for state in wait]
        is_one_wait = not self.is_satisfied and len(waits) == 1
        is_one_wait = is_one_wait and self.routes.waits_one_way(self.state)
        spans = {}
        for cube in hazards.cubes:
            steps, others = hazards.lasts(cube, waits[0]), set(hazards.cubes) - {cube}
            is_counted = 1 < steps < len(waits[0]) and hazards.are_all(others, waits[0][steps])
            if hazards.lasts(cube, states) == len(states):
                spans[cube] = _ALWAYS
            elif not (self.is_satisfied or self.legs[0].slack):
                continue  # There is no time to wait, and the first step says all that it needs.
            elif is_one_wait and hazards.lasts(cube, states, excusing=True) == len(states):
                spans[cube] = _UNTIL
            elif is_counted and hazards.lasts(cube, passed) == min(steps, len(passed)):
                spans[cube] = f" for {steps} steps"
            else:
                spans[cube] = _NOW
        return spans

    def _unsaid(self, cube: Cube, label: Truths, lapsed: tuple[str, ...]) -> Cube:
        """The literals of a label's condition that the warnings, but the `lapsed`, do not imply."""
        hazards = [hazard for hazard, span in self.spans.items() if span not in lapsed]

        def is_implied(level: int, value: bool) -> bool:
            name = self.variables[level]
            if value or as_comparison(name):
                return ((level, not value),) in hazards
            return any(
                (level, True) in hazard
                and all(on == (self.variables[at] in label | {name}) for at, on in hazard)
                for hazard in (self.spans if label or self.is_satisfied else hazards)
            )

        return tuple(literal for literal in cube if not is_implied(*literal))

    def _route(self, room: int) -> str:
        left, is_whole = sum(leg.times for leg in self.legs), self.legs[-1].lands == WON
        text, taken = "", 0
        for stage in self.stages:
            if len(stage) > 1:
                part = self._in_any_order(stage, room - len(text))
            else:
                part = self._timed(stage[0][0], taken, room - len(text))
            steps = sum(leg.times for sequence in stage for leg in sequence)
            longer = f"{text}, then {part}" if text else part
            # Room must be left to abridge what follows, and the last step may overrun a little.
            spare = -len(", then 10 more steps") if steps < left else _LONGEST - _WIDTH
            if text and len(longer) > room + spare:
                return f"{text}, then {_count(left, 'more step') if is_whole else '…'}"
            text, taken, left = longer, taken + steps, left - steps
        return text + (self._ending(self.legs[-1]) if is_whole else ", then …")

    def _ending(self, last: Leg) -> str:
        """An end reward that does not stay due must be due on the last step."""
        prospects, routes = self.prospects, self.routes
        state, fired = prospects.graph.automaton.step(routes.passed([last])[-1], last.labels[0])
        if state == prospects.terminal or all(prospects.rewards[i].pay != "end" for i in fired):
            return ""
        stays_due = routes.exist(state) and routes.winning(state)[1] == math.inf
        if stays_due and self._is_demanded(state, routes.options(state)[0]):
            return ""
        return " at the end" if last.slack == math.inf else ", and end there"

    def _in_any_order(self, stage: Stage, room: int) -> str:
        def sequence(legs: list[Leg]) -> str:
            text = " then ".join(self._repeated(leg, room // 2) for leg in legs)
            return f"({text})" if len(legs) > 1 or " or " in text or " & " in text else text

        held, suffix = self._held(stage[0][0]), " in any order"
        return held + _listed(stage, sequence, "and", room - len(held + suffix)) + suffix

    def _held(self, leg: Leg) -> str:
        """What must be true while a leg waits, unless the warnings say so."""
        held = tuple((at, True) for at, name in enumerate(self.variables) if name in leg.meanwhile)
        held = self._unsaid(held, leg.meanwhile, (_NOW,))
        return f"{_spelt(held, self.variables)} until " if leg.slack and held else ""

    def _timed(self, leg: Leg, taken: int, room: int) -> str:
        """A leg with its deadline, which counts from the route's start if they share a clock."""
        if not self._shown(leg, leg.labels[0]):
            return f"wait {_count(leg.times, 'step')}"
        text = self._held(leg) + self._repeated(leg, room)
        if leg.slack == math.inf or (leg.is_unbroken and not leg.slack and not taken):
            return text
        if not leg.slack:
            return f"{text}{', starting' * (leg.times > 1)} {'right after' if taken else 'now'}"
        steps = int(leg.slack) + 1
        deadline = f"by step {taken + steps}" if leg.on_clock else f"within {steps} steps"
        return f"{text}{', starting' * (leg.times > 1)} {deadline}"

    def _repeated(self, leg: Leg, room: int) -> str:
        def spell(label: Truths) -> str:
            return _spelt(self._shown(leg, label), self.variables) or "any step"

        labels = leg.labels
        if len(labels) > 1 and any(as_comparison(name) for label in labels for name in label):
            labels = tuple({spell(label): label for label in labels}.values())
        text = _listed(labels, spell, "or", room - _ROOM_FOR_TIMING)
        if leg.times == 1:
            return text
        if leg.is_unbroken:
            return f"{text} for {leg.times} steps"
        return f"{text} twice" if leg.times == 2 else f"{text} {leg.times} times"

    def _shown(self, leg: Leg, label: Truths) -> Cube:
        """A step's condition, less what the warnings say or a long list of ways to lose would."""
        cube = self.routes.condition(leg.state, label)
        wrong = {
            (at, on): label | {name}
            for at, on in cube
            if label and not on and not as_comparison(name := self.variables[at])
        }
        losing = [each for each in wrong if self.routes.land(leg.state, wrong[each]) == LOST]
        if len(losing) <= _MOST_NEGATIONS:
            # A step that reaches another aim is no loss.
            stakes = self.prospects.stakes
            losing = [each for each in losing if not stakes.step(leg.state, wrong[each])[1]]
        return self._unsaid(
            tuple(each for each in cube if each not in losing), label, (_UNTIL, _NOW)
        )


def _warnings(spans: dict[Cube, str], variables: Sequence[str], room: int) -> str:
    """What to keep true and what to avoid: a clause for each span, the lasting ones first."""

    def either(cube: Cube) -> str:
        return _spelt(tuple((level, True) for level, _ in cube), variables, " | ")

    clauses = defaultdict[tuple[str, bool], list[Cube]](list)
    for cube, span in spans.items():
        clauses[span, any(value for _, value in cube)].append(cube)
    text = ""
    for (span, is_avoided), cubes in sorted(clauses.items()):
        verb, spell = (
            ("avoid", partial(_spelt, variables=variables)) if is_avoided else ("keep", either)
        )
        share = room // len(clauses) - len(f"; avoid {span}")
        text += f"; {verb} {_listed(cubes, spell, 'and', share)}{span}"
    return text


def _spelt(cube: Cube, variables: Sequence[str], operator: str = " & ") -> str:
    true_first = sorted(cube, key=lambda literal: not literal[1])
    literals = [readable_literal(variables[level], value) for level, value in true_first]
    if len(literals) > _MOST_LITERALS + 1:
        literals[_MOST_LITERALS:] = [f"{len(literals) - _MOST_LITERALS} more"]
    return operator.join(literals)


def _listed(items: Sequence[Item], spell: Callable[[Item], str], word: str, room: int) -> str:
    """`a, b and c`, or `a, b and 7 more`. Only the items that may fit are spelt."""
    texts = [spell(items[0])]
    for item in items[1:]:
        rest = 0 if len(texts) + 1 == len(items) else len(" 10 more")
        if len(", ".join([*texts, text := spell(item)])) + len(word) + rest > room:
            # Only so many choices are ever looked for, so those that are left have no count.
            texts.append("others" if word == "or" else f"{len(items) - len(texts)} more")
            break
        texts.append(text)
    return f" {word} ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"

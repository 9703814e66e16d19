"""A route and its warnings in words."""

import math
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

_WIDTH = 80
_ROOM_FOR_WARNINGS = 36
_ROOM_FOR_TIMING = 16
_MOST_WAYS = 3
_MOST_LITERALS = 5
_LONGEST = 89
_OPTIONS_EXCUSED = 6
_MOST_NEGATIONS = 2


def phrase(prospects: Prospects, routes: Routes | None, state: int) -> str:
    """The words for a state that is not terminal, given the routes to its aim if it has one."""
    if routes:
        text = _Phrasing(prospects, routes, state).text()
    else:
        spent, hazards = "nothing left to gain", Hazards(prospects.stakes, state, [])
        variables = prospects.graph.automaton.variables
        warnings = _warnings(hazards.cubes, variables, _WIDTH - len(spent))
        text = "; ".join([spent, *warnings] if prospects.wanted or not warnings else warnings)
    text = printable(text)
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


class _Phrasing:
    """The words for a state that has a route."""

    def __init__(self, prospects: Prospects, routes: Routes, state: int) -> None:
        self.prospects, self.routes, self.state = prospects, routes, state
        self.variables = prospects.graph.automaton.variables
        self.options = routes.options(state)
        self.legs = routes.legs(state, self.options[0])
        self.is_satisfied = self._is_satisfied(state)
        excused = [] if self.is_satisfied else map(self._excuse, range(len(self.options)))
        self.hazards = Hazards(prospects.stakes, state, excused)

    def text(self) -> str:
        is_lasting = self.is_satisfied or self._hazards_last(self.legs)
        lapse = "" if is_lasting else " until then" if len(self.legs) == 1 else " for now"

        def warnings(room: int) -> str:
            said = _warnings(self.hazards.cubes, self.variables, room - len(lapse) - 2)
            return "".join(f"; {warning}" for warning in said) + lapse

        if self.is_satisfied:
            label, land = self.options[0], partial(self.routes.land, self.state)
            cube = self._unsaid(self.routes.condition(self.state, label), label)
            unsaid = tuple(each for each in cube if land(label ^ {self.variables[each[0]]}) != WON)
            text = "satisfied" + (f" while {_spelt(unsaid, self.variables)}" if unsaid else "")
            # A bonus that outlasts the goals is paid whether they were won or lost.
            goals = sorted(self.prospects.goals)
            if goals and not self.prospects.open[self.state, goals].any():
                text = "no goal left"
            return text + warnings(_WIDTH - len(text))
        stages = list(self.routes.stages(self.legs))
        text = self._route(stages, _WIDTH - len(warnings(_ROOM_FOR_WARNINGS)))
        ending = warnings(max(_ROOM_FOR_WARNINGS, _WIDTH - len(text)))
        for way in islice(self._other_ways(stages[0]), _MOST_WAYS - 1):
            if way not in text.split("; or ") and len(f"{text}; or {way}{ending}") <= _WIDTH:
                text += f"; or {way}"
        return text + ending

    def _other_ways(self, first: Stage) -> Iterator[str]:
        """The routes that begin otherwise, and on which the warnings hold as they are worded."""
        told = {label for legs in first for label in legs[0].labels}
        for label in (label for label in self.options if label not in told):
            legs = self.routes.legs(self.state, label)
            stages = list(self.routes.stages(legs))
            told |= {label for legs in stages[0] for label in legs[0].labels}
            if self._hazards_last(legs) or not self._hazards_last(self.legs):
                yield self._route(stages, _WIDTH)

    def _is_satisfied(self, state: int) -> bool:
        """Whether a reward is due for as long as nothing happens but what a rule demands."""
        label = self.routes.options(state)[0]
        if self.prospects.graph.automaton.step(state, label)[0] != state:
            return False
        labels = label, *(label - {name} for name in label)
        stake, *others = (self.prospects.stakes.step(state, each)[1] or (0, 0) for each in labels)
        return all(other[0] < stake[0] for other in others)

    def _excuse(self, option: int) -> Cube:
        label = self.options[option]
        if option < _OPTIONS_EXCUSED:
            return self.routes.condition(self.state, label)
        return tuple((level, name in label) for level, name in enumerate(self.variables))

    def _hazards_last(self, legs: list[Leg]) -> bool:
        return all(map(self.hazards.hold_in, {leg.state for leg in legs}))

    def _unsaid(self, cube: Cube, label: Truths) -> Cube:
        """The literals of a label's condition that the warnings do not imply."""

        def is_implied(level: int, value: bool) -> bool:
            name = self.variables[level]
            if value or as_comparison(name):
                return ((level, not value),) in self.hazards.cubes
            return any(
                (level, True) in hazard
                and all(on == (self.variables[at] in label | {name}) for at, on in hazard)
                for hazard in self.hazards.cubes
            )

        return tuple(literal for literal in cube if not is_implied(*literal))

    def _route(self, stages: list[Stage], room: int) -> str:
        legs = [leg for stage in stages for sequence in stage for leg in sequence]
        left, is_whole = sum(leg.times for leg in legs), any(leg.lands == WON for leg in legs)
        text, taken, on_clock = "", 0, False
        for stage in stages:
            if len(stage) > 1:
                part = self._in_any_order(stage, room - len(text))
            else:
                part = self._timed(stage[0][0], taken, on_clock, room - len(text))
                on_clock = stage[0][0].uses_clock
            steps = sum(leg.times for sequence in stage for leg in sequence)
            longer = f"{text}, then {part}" if text else part
            # Room must be left to abridge what follows, and the last step may overrun a little.
            spare = -len(", then 10 more steps") if steps < left else _LONGEST - _WIDTH
            if text and len(longer) > room + spare:
                return f"{text}, then {_count(left, 'more step') if is_whole else '…'}"
            text, taken, left = longer, taken + steps, left - steps
        return text + next((self._ending(leg) for leg in legs if leg.lands == WON), ", then …")

    def _ending(self, last: Leg) -> str:
        """An end reward that does not stay due must be due on the last step."""
        prospects, state = self.prospects, last.state
        for _ in range(last.times):
            state, fired = prospects.graph.automaton.step(state, last.labels[0])
        if state == prospects.terminal or all(prospects.rewards[i].pay != "end" for i in fired):
            return ""
        return "" if self.routes.exist(state) and self._is_satisfied(state) else " at the end"

    def _in_any_order(self, stage: Stage, room: int) -> str:
        def sequence(legs: list[Leg]) -> str:
            text = " then ".join(self._repeated(leg, room // 2) for leg in legs)
            return f"({text})" if len(legs) > 1 or " or " in text else text

        suffix = " in any order"
        return _listed(stage, sequence, "and", room - len(suffix)) + suffix

    def _timed(self, leg: Leg, taken: int, on_clock: bool, room: int) -> str:
        """A leg with its deadline, which counts from the route's start if they share a clock."""
        if not self._shown(leg, leg.labels[0]):
            return f"wait {_count(leg.times, 'step')}"
        text = self._repeated(leg, room)
        is_warned = leg.state == self.state or self._hazards_last(self.legs)
        held = tuple((at, True) for at, name in enumerate(self.variables) if name in leg.meanwhile)
        if leg.slack and (held := self._unsaid(held, leg.meanwhile) if is_warned else held):
            text = f"{_spelt(held, self.variables)} until {text}"
        if leg.slack == math.inf or (leg.is_unbroken and not leg.slack and not taken):
            return text
        if not leg.slack:
            return f"{text}{', starting' * (leg.times > 1)} {'right after' if taken else 'now'}"
        steps = int(leg.slack) + 1
        deadline = f"by step {taken + steps}" if on_clock else f"within {steps} steps"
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
        losing = [
            (at, on)
            for at, on in cube
            if label and not on and not as_comparison(name := self.variables[at])
            if self.routes.land(leg.state, label | {name}) == LOST
        ]
        if len(losing) > _MOST_NEGATIONS:
            cube = tuple(literal for literal in cube if literal not in losing)
        if self._hazards_last(self.legs):
            return self._unsaid(cube, label)
        # A warning that lapses speaks of this state alone, and perhaps not of the step that leaves.
        unsaid = self._unsaid(cube, label) if leg.state == self.state else cube
        return tuple(literal for literal in cube if literal[1] or literal in unsaid)


def _warnings(cubes: list[Cube], variables: Sequence[str], room: int) -> list[str]:
    """What to keep true, and what to avoid."""

    def either(cube: Cube) -> str:
        return _spelt(tuple((level, True) for level, _ in cube), variables, " | ")

    keep = [cube for cube in cubes if not any(value for _, value in cube)]
    avoid = [cube for cube in cubes if any(value for _, value in cube)]
    room = room // (2 if keep and avoid else 1) - len("avoid ")
    clauses = ("keep", keep, either), ("avoid", avoid, partial(_spelt, variables=variables))
    return [f"{verb} {_listed(each, spell, 'and', room)}" for verb, each, spell in clauses if each]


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

"""Automata in the Hanoi Omega-Automata format, read over finite traces or over infinite ones.

HOA has no word for finite traces, so the conventions are Spot's. A step is paid if it takes a
marked edge (`ltlf2dfa`) or enters a marked state (`autfilt --to-finite`); in a Mealy machine, if it
sets an output. Over infinite traces, a step is paid if it completes a lap through the marks.
"""

import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from rewardspec.automata import FALSE, TRUE, Automaton, Diagrams, explore, map_outputs
from rewardspec.automata.buchi import GUESS, explore_laps
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.files import StrPath, read_text
from rewardspec.formats.functions import Functions
from rewardspec.formats.hoa.syntax import HoaFile, HoaState, Item, Postfix, Token
from rewardspec.formats.hoa.writer import HEADER
from rewardspec.formats.machine_json import VERSION, check_version, parse_json, rewards_from_json
from rewardspec.languages.syntax.source import Source
from rewardspec.machine import Fired, RewardMachine, assemble
from rewardspec.rewards import Reward

_OURS = f"{HEADER}:"
_BUCHI = re.compile(r"Inf\d{1,9}(&Inf\d{1,9})*")
_SINGLE = ("HOA:", "States:", "AP:", "Acceptance:", "controllable-AP:", _OURS)


class _PaidEdge(NamedTuple):
    """An edge, for the labels on which it pays `fired`: rewards, or on infinite traces marks."""

    labels: int
    target: Token
    fired: Fired


def read(path: StrPath, functions: Functions | None, infinite: bool = False) -> RewardMachine:
    file = HoaFile(Source(read_text(path), name=str(path)))
    return _Reader(file, infinite).machine(functions)


class _Reader:
    def __init__(self, file: HoaFile, infinite: bool) -> None:
        self.error = file.error
        self.header = header = _Header(file, infinite)
        self.inputs = sorted(set(range(len(header.names))).difference(header.outputs))
        # Outputs take the levels below 0, so that the top of a label's diagram says what it pays.
        # On infinite traces, level 0 is the guess.
        in_order = enumerate(
            [*header.outputs, *self.inputs], header.is_infinite - len(header.outputs)
        )
        self.levels = {number: level for level, number in in_order}
        self.diagrams = Diagrams()
        self.aliases: dict[str, int] = {}
        for _, (alias, *label) in header.repeated("Alias:"):
            if alias.text in self.aliases:
                raise self.error(f"{alias.text} is defined twice. Rename one.", alias)
            self.aliases[alias.text] = self._diagram(label)
        self.states: dict[int, HoaState] = {}
        for state in file.states:
            if self.states.setdefault(header.state(state.number), state) is not state:
                raise self.error("This state is listed twice. Join the two.", state.number)
        self.edges = {number: list(self._edges(state)) for number, state in self.states.items()}

    def machine(self, functions: Functions | None) -> RewardMachine:
        rewards, exclusive = self.header.rewards(functions)
        start = frozenset(map(self._listed, self.header.starts()))
        variables = [self.header.names[number] for number in self.inputs]
        if not self.header.is_infinite:
            automaton = explore(self.diagrams, variables, start, self._successors)
            return assemble(automaton, rewards, exclusive)
        laps = map_outputs(self._laps(variables, start), lambda is_lap: Fired([0] * is_lap))
        return assemble(laps, rewards, exclusive)

    def _laps(self, variables: list[str], start: frozenset[int]) -> Automaton[bool]:
        if self.header.is_ours and len(start) == 1:
            return explore_laps(self.diagrams, variables, min(start), self._first_and_last_edges)
        from rewardspec.automata.breakpoints import limit_deterministic  # SciPy loads slowly.

        starts = [(state, 0) for state in start]
        return limit_deterministic(self.diagrams, variables, starts, self._arrivals)

    def _first_and_last_edges(self, state: int) -> int:
        """In a file of our own, the second edge for a label is the guess."""
        diagrams, sides = self.diagrams, []
        for edges in (self.edges.get(state, [])[::-1], self.edges.get(state, [])):
            side = diagrams.leaf((-1, False))
            for labels, target, marks in edges:
                is_lap = marks.issuperset(self.header.needed)
                side = diagrams.ite(labels, diagrams.leaf((int(target.text), is_lap)), side)
            sides.append(side)
        return diagrams.node(0, *sides)

    def _arrivals(self, place: tuple[int, int]) -> int:
        """From a state and the number of the sets of marks that this lap has passed, in turn."""
        diagrams, needed = self.diagrams, self.header.needed
        result = diagrams.leaf(frozenset())
        for labels, target, marks in self.edges[place[0]]:
            passed = place[1]
            while passed < len(needed) and needed[passed] in marks:
                passed += 1
            is_lap = passed == len(needed)
            arrival = (int(target.text), 0 if is_lap else passed), is_lap

            def joined(leaf: int, arrival: object = arrival) -> int:
                diagrams.spend(1)
                return diagrams.leaf(diagrams.value(leaf) | {arrival})

            result = diagrams.ite(labels, diagrams.fold(result, joined, diagrams.node), result)
        return result

    def _listed(self, token: Token) -> int:
        number = self.header.state(token)
        if number not in self.states:
            raise self.error(f"This state is never listed. Add 'State: {number}'.", token)
        return number

    def _successors(self, states: frozenset[int]) -> int:
        """The subset construction: a trace is paid if any run accepts it."""
        diagrams = self.diagrams
        result, covered = diagrams.leaf((frozenset(), Fired())), FALSE
        for edge in (edge for state in sorted(states) for edge in self.edges[state]):

            def joined(leaf: int, edge: _PaidEdge = edge) -> int:
                targets, fired = diagrams.value(leaf)
                diagrams.spend(1 + len(targets) // 4)
                return diagrams.leaf((targets | {int(edge.target.text)}, fired | edge.fired))

            if diagrams.and_(covered, edge.labels) == FALSE:
                taken = joined(diagrams.leaf((frozenset(), Fired())))
            elif self.header.is_mealy:
                problem = "A Mealy machine has one edge and one output a label. Narrow this edge."
                raise self.error(problem, edge.target)
            else:
                taken = diagrams.fold(result, joined, diagrams.node)
            result = diagrams.ite(edge.labels, taken, result)
            covered = diagrams.or_(covered, edge.labels)
        return result

    def _edges(self, state: HoaState) -> Iterator[_PaidEdge]:
        for index, edge in enumerate(state.edges):
            if edge.label and state.label:
                raise self.error("Label the state or its edges, not both.", edge.target)
            label = edge.label or state.label
            labels = self._diagram(label) if label else self._implicit(state, index)
            entered = self.states[self._listed(edge.target)]
            marks = self.header.marks([*edge.marks, *entered.marks])
            if self.header.is_mealy:
                yield from self._by_outputs(labels, edge.target)
            elif self.header.is_infinite:
                yield _PaidEdge(labels, edge.target, marks)
            else:
                is_paid = marks.issuperset(self.header.needed)
                yield _PaidEdge(labels, edge.target, Fired([0] if is_paid else []))

    def _by_outputs(self, labels: int, target: Token) -> Iterator[_PaidEdge]:
        diagrams, count = self.diagrams, len(self.header.outputs)
        pending = [(labels, 0, Fired())]
        while pending:
            diagram, index, fired = pending.pop()
            diagrams.spend(1)
            if diagram == FALSE:
                continue
            if index == count:
                yield _PaidEdge(diagram, target, fired)
            elif diagrams.level[diagram] == index - count:
                pending.append((diagrams.low[diagram], index + 1, fired))
                pending.append((diagrams.high[diagram], index + 1, fired | {index}))
            else:
                name = self.header.names[self.header.outputs[index]]
                problem = f"This edge leaves the output {name!r} open. Make it true or false."
                raise self.error(problem, target)

    def _implicit(self, state: HoaState, index: int) -> int:
        """Edges without labels list the labels in the order of binary numbers."""
        if len(state.edges) != 2 ** len(self.levels) or any(edge.label for edge in state.edges):
            problem = "This edge has no label. Add one, such as [0&!1]."
            raise self.error(problem, state.edges[index].target)
        return self.diagrams.all_of(
            self.diagrams.node(level, *((FALSE, TRUE) if index >> number & 1 else (TRUE, FALSE)))
            for number, level in self.levels.items()
        )

    def _diagram(self, label: Postfix) -> int:
        """Operands of one operator are gathered first: joining many at once takes linear time."""
        diagrams = self.diagrams
        stack: list[tuple[str, list[int]]] = []

        def operands(operator: str) -> list[int]:
            joined_by, parts = stack.pop()
            if joined_by == operator or len(parts) == 1:
                return parts
            return [diagrams.all_of(parts) if joined_by == "&" else diagrams.any_of(parts)]

        for token in label:
            if token.text in ("&", "|"):
                right, left = operands(token.text), operands(token.text)
                left += right
                stack.append((token.text, left))
            elif token.text == "!":
                stack.append(("!", [diagrams.not_(*operands("!"))]))
            else:
                stack.append(("!", [self._operand(token)]))
        return operands("!")[0]

    def _operand(self, token: Token) -> int:
        if token.kind == "number":
            return self.diagrams.variable(self.levels[self.header.proposition(token)])
        if token.kind == "word":
            return TRUE if token.text == "t" else FALSE
        if token.text not in self.aliases:
            raise self.error(f"Define {token.text} in an earlier 'Alias:' line.", token)
        return self.aliases[token.text]


class _Header:
    """The header, checked.

    Attributes:
        names: The propositions, outputs included.
        outputs: In a Mealy machine, the numbers of the propositions that stand for rewards.
        needed: The sets of marks that the acceptance asks for. If it is `f`, no edge has them.
        is_infinite: Whether it is a Büchi automaton over infinite traces.
    """

    def __init__(self, file: HoaFile, infinite: bool) -> None:
        self._file, self._error = file, file.error
        self._items = self._single_items()
        version = self._items["HOA:"]
        if [token.text for token in version.values] not in (["v1"], ["v1.1"]):
            raise self._error("Only versions v1 and v1.1 of HOA can be read.", version.name)
        self.names = self._names()
        self.is_mealy = "controllable-AP:" in self._items
        listed = self._items["controllable-AP:"].values if self.is_mealy else []
        self.outputs = list(dict.fromkeys(map(self.proposition, listed)))
        self.is_ours = _OURS in self._items
        self.is_infinite = not self.is_mealy and (infinite or self.is_ours)
        if infinite and self.is_mealy:
            problem = "A Mealy machine says itself what each step pays. Read it without `infinite`."
            raise self._error(problem, self._items["controllable-AP:"].name)
        if self.is_infinite and GUESS in self.names:
            problem = f"On infinite traces, {GUESS!r} is the name of the agent's guess. Rename it."
            raise self._error(problem, self._items["AP:"].name)
        self.needed = self._acceptance()
        states = self._items.get("States:")
        self._num_states = None if states is None else int(self._only_number(states).text)

    def repeated(self, name: str) -> list[Item]:
        return [item for item in self._file.items if item.name.text == name]

    def starts(self) -> list[Token]:
        starts = [self._only_number(item) for item in self.repeated("Start:")]
        if not starts and self._file.states:
            raise self._error("No state is initial. Add 'Start: 0'.", self._items["HOA:"].name)
        return starts

    def proposition(self, token: Token) -> int:
        return self._below(token, len(self.names), "propositions")

    def state(self, token: Token) -> int:
        if self._num_states is None:
            return int(token.text)
        return self._below(token, self._num_states, "states")

    def marks(self, marks: list[Token]) -> Fired:
        num_sets = int(self._items["Acceptance:"].values[0].text)
        return Fired(self._below(mark, num_sets, "acceptance sets") for mark in marks)

    def rewards(self, functions: Functions | None) -> tuple[list[Reward], list[list[str]]]:
        """The rewards and the exclusive groups. Without our own header item, each reward is 1."""
        if not self.is_ours:
            if not self.is_mealy:
                return [Reward("reward", laps=self.is_infinite)], []
            self._warn(f"there is no '{_OURS}' line with the rewards, so each output pays 1.")
            return [Reward(self.names[number]) for number in self.outputs], []
        name, values = self._items[_OURS]
        try:
            kinds = [token.kind for token in values]
            check_version(int(values[0].text) if kinds[:1] == ["number"] else None, VERSION)
            data = parse_json(values[1].string) if kinds == ["number", "string"] else None
            rewards, exclusive = rewards_from_json(data, functions)
            is_lap = [reward.laps for reward in rewards] == [True]
            if not (len(rewards) == len(self.outputs) if self.is_mealy else is_lap):
                raise SpecError("Each reward needs one output in the 'controllable-AP:' line.")
        except SpecError as error:
            raise self._error(str(error), name) from None
        return rewards, exclusive

    def _single_items(self) -> dict[str, Item]:
        items: dict[str, Item] = {}
        for item in self._file.items:
            name = item.name.text
            if name in items:
                raise self._error(f"There is already a '{name}' line. Remove one.", item.name)
            if name in _SINGLE:
                items[name] = item
            elif name[0].isupper() and name not in ("Start:", "Alias:"):
                self._warn(f"the header '{name}' is ignored, and it may change the meaning.")
        return items

    def _names(self) -> list[str]:
        if "AP:" not in self._items:
            return []
        name, values = self._items["AP:"]
        strings = [token for token in values if token.kind == "string"]
        if [token.text for token in values if token.kind != "string"] != [str(len(strings))]:
            problem = 'Give the number of propositions and then as many names: AP: 2 "a" "b".'
            raise self._error(problem, name)
        names: dict[str, None] = {}
        for token in strings:
            if token.string in names or not token.string:
                raise self._error("Each proposition needs a name of its own.", token)
            names[token.string] = None
        return list(names)

    def _acceptance(self) -> list[int]:
        if "Acceptance:" not in self._items:
            problem = "The header lacks its acceptance. Add 'Acceptance: 1 Inf(0)'."
            raise self._error(problem, self._items["HOA:"].name)
        name, values = self._items["Acceptance:"]
        condition = "".join(token.text for token in values[1:])
        is_buchi = _BUCHI.fullmatch(re.sub(r"[()]", "", condition)) is not None
        allowed = ("t",) if self.is_mealy else ("Inf(0)", "t", "f")
        if (condition in allowed or (is_buchi and self.is_infinite)) and values[0].kind == "number":
            return [-1] if condition == "f" else sorted({*map(int, re.findall(r"\d+", condition))})
        if self.is_infinite:
            problem = "This is not Büchi acceptance. Convert it, as with Spot's autfilt --buchi."
        else:
            problem = (
                "This acceptance has no meaning on finite traces. Use '1 Inf(0)', as Spot's "
                "ltlf2dfa and autfilt --to-finite write it, or '0 t' for a Mealy machine."
            ) + " For infinite traces, give infinite=True, or --language ltl." * is_buchi
        raise self._error(problem, name)

    def _only_number(self, item: Item) -> Token:
        if [token.kind for token in item.values] != ["number"]:
            alternating = any(token.text == "&" for token in item.values)
            why = " Universal branching is not supported." if alternating else ""
            raise self._error(f"Give one number after '{item.name.text}'.{why}", item.name)
        return item.values[0]

    def _below(self, token: Token, count: int, things: str) -> int:
        if token.kind != "number" or int(token.text) >= count:
            problem = f"The header declares {count} {things}, numbered from 0. This is not one."
            raise self._error(problem, token)
        return int(token.text)

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self._file.source.name}: {message}", RewardWarning, stacklevel=2)

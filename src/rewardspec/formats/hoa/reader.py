"""Automata in the Hanoi Omega-Automata format, read over finite traces or over infinite ones.

HOA has no word for finite traces, so the conventions are Spot's. A step is paid if it takes a
marked edge (`ltlf2dfa`) or enters a marked state (`autfilt --to-finite`); in a Mealy machine, if it
sets an output. Over infinite traces, a step is paid if it completes a lap through the marks.

In HOA itself, a state's mark is short for marks on the edges that leave it. On finite traces that
is another task, so a file that may mean either is read only if the two agree.
"""

from collections.abc import Iterator
from typing import NamedTuple

from rewardspec.automata import FALSE, TRUE, Automaton, Diagrams, explore, map_outputs
from rewardspec.automata.buchi import explore_laps
from rewardspec.files import StrPath, read_text
from rewardspec.formats.functions import Functions
from rewardspec.formats.hoa.header import IF_INFINITE, Header
from rewardspec.formats.hoa.syntax import HoaFile, HoaState, Postfix, Token
from rewardspec.languages.syntax.source import Source
from rewardspec.machine import Fired, RewardMachine, assemble


class _PaidEdge(NamedTuple):
    """An edge, for the labels on which it pays `fired`: rewards, or on infinite traces marks."""

    labels: int
    target: Token
    fired: Fired


def read(path: StrPath, functions: Functions | None, infinite: bool = False) -> RewardMachine:
    file = HoaFile(Source(read_text(path), name=str(path)))
    header = Header(file, infinite)
    marked = [state for state in file.states if state.marks]
    is_labelled = any(state.label for state in file.states)
    has_marked_edges = any(edge.marks for state in file.states for edge in state.edges)
    on_leaving = has_marked_edges or (is_labelled and header.is_infinite)
    machine = _Reader(file, header, on_leaving=on_leaving).machine(functions)
    if header.is_infinite or header.is_mealy:
        return machine

    # Of Spot's tools, ltlf2dfa names its automata, and autfilt --to-finite drops the name.
    is_named = bool(header.repeated("name:"))
    is_spots = not header.properties.isdisjoint(("trans-labels", "implicit-labels"))
    is_mixed = is_spots and "state-acc" not in header.properties
    if not marked and is_spots and not is_named and _marks_whole_states(file):
        header.warn(
            "a step is paid if it takes a marked edge. If autfilt --to-finite -Ht wrote this file, "
            "that is one step late: leave out the t."
        )
    is_doubtful = is_labelled or is_mixed or (is_spots and is_named)
    if not marked or on_leaving or not is_doubtful:
        return machine
    if machine == _Reader(file, header, on_leaving=True).machine(functions):
        return machine
    if is_labelled or is_mixed:
        cause = "labels on states" if is_labelled else "no property state-acc, as with Spot's -Hm"
        raise file.error(
            "This mark may pay the step that enters the state or the one that leaves it, for the "
            f"file has {cause}. Write it with ltlf2dfa -H or autfilt --to-finite -H, or put the "
            f"marks on the edges that pay. {IF_INFINITE}",
            marked[0].marks[0],
        )
    header.warn(
        "a step is paid if it enters a marked state. If this is ltlf2dfa's output after autfilt, "
        f"that is one step early: use autfilt -Ht. {IF_INFINITE}"
    )
    return machine


def _marks_whole_states(file: HoaFile) -> bool:
    """Whether some states have marks on all their edges, and the others on none."""
    kinds = {frozenset(bool(edge.marks) for edge in state.edges) for state in file.states}
    return kinds - {frozenset()} == {frozenset([True]), frozenset([False])}


class _Reader:
    def __init__(self, file: HoaFile, header: Header, *, on_leaving: bool) -> None:
        """A state's marks count on the steps that enter it or, `on_leaving`, that leave it."""
        self.error, self.header, self.on_leaving = file.error, header, on_leaving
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
            marks = self.header.marks([*edge.marks, *(state if self.on_leaving else entered).marks])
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

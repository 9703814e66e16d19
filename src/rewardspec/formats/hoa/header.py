"""The header of a file in the Hanoi Omega-Automata format, checked."""

import re
import warnings
from itertools import pairwise

from rewardspec.automata.buchi import GUESS
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.formats.functions import Functions
from rewardspec.formats.hoa.syntax import HoaFile, Item, Token
from rewardspec.formats.hoa.writer import HEADER
from rewardspec.formats.machine_json import VERSION, check_version, parse_json, rewards_from_json
from rewardspec.machine import Fired
from rewardspec.rewards import Reward

_OURS = f"{HEADER}:"
_BUCHI = re.compile(r"Inf\d{1,9}(&Inf\d{1,9})*")
IF_INFINITE = "For infinite traces, give infinite=True, or --language ltl."
_SINGLE = ("HOA:", "States:", "AP:", "Acceptance:", "controllable-AP:", _OURS)


class Header:
    """The header, checked.

    Attributes:
        names: The propositions, outputs included.
        outputs: In a Mealy machine, the numbers of the propositions that stand for rewards.
        needed: The sets of marks that the acceptance asks for. If it is `f`, no edge has them.
        is_infinite: Whether it is a Büchi automaton over infinite traces.
        properties: Those that the header claims.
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
        listed = [token for item in self.repeated("properties:") for token in item.values]
        words = ["", *(token.text for token in listed)]
        self.properties = {word for before, word in pairwise(words) if before != "!"}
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
            self.warn(f"there is no '{_OURS}' line with the rewards, so each output pays 1.")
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
                self.warn(f"the header '{name}' is ignored, and it may change the meaning.")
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
            ) + f" {IF_INFINITE}" * is_buchi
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

    def warn(self, message: str) -> None:
        warnings.warn(f"{self._file.source.name}: {message}", RewardWarning, stacklevel=2)

"""The machine itself as versioned JSON: its diagrams as flat arrays, so size follows the nodes."""

import json
from collections import Counter
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np

from rewardspec.automata import LEAF, Automaton, Ints, minimise
from rewardspec.budget import check_limit
from rewardspec.errors import SpecError
from rewardspec.files import StrPath, read_text
from rewardspec.formats.functions import Functions, bind
from rewardspec.languages.names import Declared
from rewardspec.lazy import LazyMachine, from_factors
from rewardspec.lazy.stepping import Factor
from rewardspec.machine import Fired, RewardMachine, assemble
from rewardspec.memoryless import MOST_NODES_OF_A_PRODUCT, is_memoryless, most_nodes, paid_by
from rewardspec.rewards import Reward
from rewardspec.spec import checked_objects

FORMAT = "rewardspec machine"
VERSION = 4
"""Version 2 adds `pay="end"`, `required` and `objects`, version 3 `cost` and `laps`, and
version 4 `propositions`, `constants`, `factors` and `aside`."""

_CHARACTERS_PER_NODE = 24
_STORED_LEAF = -1
_REWARD_TYPES = {
    "name": str,
    "pay": str,
    "ends": bool,
    "language": str,
    "text": str,
    "understood": str,
    "function": str,
    "required": bool,
    "cost": bool,
    "laps": bool,
}

T = TypeVar("T")


def read(path: StrPath, functions: Functions | None) -> RewardMachine:
    text = read_text(path, "max_nodes", _CHARACTERS_PER_NODE)
    try:
        return from_json(parse_json(text), functions)
    except SpecError as error:
        raise SpecError(f"{path}: {error}") from None


def to_text(machine: RewardMachine) -> str:
    """One key a line: the head can be read and compared, and the arrays waste no space."""
    entries = (
        f"{json.dumps(key)}: {json.dumps(value, separators=(',', ':'))}"
        for key, value in to_json(machine).items()
    )
    return "{\n" + ",\n".join(entries) + "\n}\n"


def to_json(machine: RewardMachine) -> dict[str, Any]:
    """The machine as plain JSON values. Functions are stored by name."""
    head = {"format": FORMAT, "version": version_of(machine), **rewards_to_json(machine)}
    if isinstance(machine, LazyMachine):
        factors = [
            {"rewards": list(rewards), "text": text, **_automaton_to_json(automaton)}
            for automaton, rewards, text in machine.parts
        ]
        return head | {"version": 4, "variables": list(machine.core.variables), "factors": factors}
    if machine.aside and most_nodes(machine.core, machine.aside) > MOST_NODES_OF_A_PRODUCT:
        aside = list(map(_automaton_to_json, machine.aside))
        return head | {"version": 4, **_automaton_to_json(machine.core), "aside": aside}
    return head | _automaton_to_json(machine.automaton)


def identity_json(machine: RewardMachine) -> dict[str, Any]:
    """For digests, which outlive a version. The automaton already shows what declarations did."""
    rewards = tuple(
        replace(r, objects=(), propositions=None, constants=()) for r in machine.rewards
    )
    return to_json(replace(machine, rewards=rewards))


def version_of(machine: RewardMachine) -> int:
    """The oldest version of the format that can hold a machine."""
    if any(reward.propositions is not None or reward.constants for reward in machine.rewards):
        return 4
    if any(reward.cost or reward.laps for reward in machine.rewards):
        return 3
    return 2 if any(r.pay == "end" or r.required or r.objects for r in machine.rewards) else 1


def from_json(data: Any, functions: Functions | None = None) -> RewardMachine:
    """The machine that `to_json` described. Nothing in `data` is taken on trust."""
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise SpecError(
            f'This is not a machine that rs.save wrote: it lacks "format": "{FORMAT}". '
            "To write a specification by hand, use a .toml file."
        )
    check_version(data.get("version"), VERSION)
    rewards, exclusive = rewards_from_json(data, functions)
    if "factors" in data:
        return _lazy_machine(data, rewards, exclusive)
    machine = assemble(_automaton(data, len(rewards)), rewards, exclusive)
    return _with_aside(machine, data["aside"]) if "aside" in data else machine


def rewards_to_json(machine: RewardMachine) -> dict[str, Any]:
    """All that a machine holds beside its automaton."""
    return {
        "rewards": [_reward_to_json(reward) for reward in machine.rewards],
        "exclusive": [list(group) for group in machine.exclusive],
    }


def rewards_from_json(
    data: Any, functions: Functions | None
) -> tuple[list[Reward], list[list[str]]]:
    """The rewards and the exclusive groups that `rewards_to_json` described."""
    _require(isinstance(data, dict), "it must be a JSON object")
    rewards = [_reward(entry, functions) for entry in _list(data.get("rewards"), "rewards", dict)]
    _require(len({reward.name for reward in rewards}) == len(rewards), "two rewards share a name")
    groups = _list(data.get("exclusive"), "exclusive", list)
    return rewards, [_list(group, "each exclusive group", str) for group in groups]


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise _damaged(f"line {error.lineno}, column {error.colno}: {error.msg}") from None
    except (ValueError, RecursionError):
        raise _damaged("a number is too long, or lists are nested too deeply") from None


def check_version(version: object, newest: int) -> None:
    """Refuse a stored format that this release cannot know."""
    if type(version) is not int or version < 1:
        raise SpecError(f"The version is a whole number from 1 to {newest}, not {version!r}.")
    if version > newest:
        raise SpecError(
            f"This is version {version} of the format, and this release reads up to version "
            f"{newest}. Upgrade rewardspec."
        )


def _reward_to_json(reward: Reward) -> dict[str, Any]:
    entry = {field.name: getattr(reward, field.name) for field in fields(reward)}
    entry["ignore"] = list(reward.ignore)
    entry |= {key: entry[key] or "" for key in ("required", "cost", "laps")}
    entry["objects"] = {kind: list(names) for kind, names in reward.objects}
    entry["propositions"] = list(reward.propositions or ())
    entry["constants"] = dict(reward.constants)
    del entry["value" if callable(reward.value) else "function"]
    return {key: value for key, value in entry.items() if value not in ("", [], {})}


def _reward(entry: dict[str, Any], functions: Functions | None) -> Reward:
    for key, value in entry.items():
        if key not in ("value", "ignore", "objects", *Declared._fields):
            _require(type(value) is _REWARD_TYPES.get(key), f"a reward has {key!r}: {value!r}")
    _require("name" in entry, "a reward has no name")
    _require(("value" in entry) != ("function" in entry), "a reward needs one value or function")
    value = entry["value"] if "value" in entry else bind(entry["function"], functions)
    ignore = tuple(_list(entry.get("ignore", []), "ignore", str))
    objects = tuple((k, tuple(v)) for k, v in checked_objects(entry.get("objects", {})).items())
    declared = Declared.of(entry.get("propositions"), entry.get("constants"))._asdict()
    return Reward(**{**entry, "value": value, "ignore": ignore, "objects": objects, **declared})


def _automaton_to_json(automaton: Automaton[Fired]) -> dict[str, Any]:
    return {
        "variables": list(automaton.variables),
        "outputs": [sorted(fired) for fired in automaton.outputs],
        "roots": automaton.roots.tolist(),
        "level": np.where(automaton.level == LEAF, _STORED_LEAF, automaton.level).tolist(),
        "low": automaton.low.tolist(),
        "high": automaton.high.tolist(),
    }


def _lazy_machine(
    data: dict[str, Any], rewards: list[Reward], exclusive: list[list[str]]
) -> RewardMachine:
    parts, variables = [], _list(data.get("variables"), "variables", str)
    for entry in _list(data["factors"], "factors", dict):
        own, text = _list(entry.get("rewards"), "a factor's rewards", int), entry.get("text", "")
        _require(isinstance(text, str), "a factor's text must be text")
        parts.append(Factor(_automaton(entry, len(own)), tuple(own), text))
    owners = Counter(index for part in parts for index in part.rewards)
    _require(
        bool(parts) and owners.keys() == set(range(len(rewards))), "factors and rewards differ"
    )
    shared = (part for part in parts if any(owners[index] > 1 for index in part.rewards))
    _require(all(len(part.rewards) == 1 for part in shared), "a conjunct has several rewards")
    tested = {name for part in parts for name in part.automaton.variables}
    _require(tested.issubset(variables), "a factor tests no known variable")
    return from_factors(parts, rewards, variables, exclusive)


def _with_aside(machine: RewardMachine, entries: Any) -> RewardMachine:
    core, rewards = machine.core, machine.rewards
    aside = [_automaton(entry, len(rewards)) for entry in _list(entries, "aside", dict)]
    paid = [index for each in (core, *aside) for index in paid_by(each)]
    _require(len(set(paid)) == len(paid), "a reward is paid in two places")
    for payer in aside:
        _require(is_memoryless(payer), "a reward aside needs memory")
        _require(set(payer.variables) <= set(core.variables), "a node tests no known variable")
        own = (rewards[index] for index in paid_by(payer))
        _require(not any(r.ends or r.required for r in own), "a reward aside stops the machine")
    return replace(machine, aside=tuple(aside))


def _automaton(data: dict[str, Any], num_rewards: int) -> Automaton[Fired]:
    variables = _list(data.get("variables"), "variables", str)
    _require(len(set(variables)) == len(variables), "two variables share a name")
    outputs = [
        Fired(_list(fired, "each output", int))
        for fired in _list(data.get("outputs"), "outputs", list)
    ]
    _require(len(set(outputs)) == len(outputs), "an output is listed twice")
    _require(Fired().union(*outputs) <= set(range(num_rewards)), "an output pays no known reward")

    roots, level, low, high = (_array(data, key) for key in ("roots", "level", "low", "high"))
    check_limit("max_states", len(roots))
    check_limit("max_nodes", len(level))
    _require(len(roots) > 0, "there are no states")
    _require(len(level) == len(low) == len(high), "level, low and high differ in length")
    leaf = level == _STORED_LEAF
    children = np.stack([low[~leaf], high[~leaf]])
    _require(_below(roots, len(level)), "a root is not a node")
    _require(_below(level[~leaf], len(variables)), "a node tests no known variable")
    _require(_below(low[leaf], len(roots)), "a leaf leads to no known state")
    _require(_below(high[leaf], len(outputs)), "a leaf has no known output")
    _require(_below(children, np.flatnonzero(~leaf)), "a node comes before its children")
    level[leaf] = LEAF
    _require(_below(level[~leaf], level[children]), "variables are tested out of order")
    return minimise(Automaton(tuple(variables), tuple(outputs), roots, level, low, high))


def _array(data: dict[str, Any], key: str) -> Ints:
    values = _list(data.get(key), key, int)
    _require(max(map(abs, values), default=0) < LEAF, f"{key} holds a number out of range")
    return np.array(values, dtype=np.int32)


def _list(value: Any, what: str, kind: type[T]) -> list[T]:
    is_right = isinstance(value, list) and set(map(type, value)) <= {kind}
    _require(is_right, f"{what} must be a list of {kind.__name__} values")
    return list(value)


def _below(values: Ints, bound: Any) -> bool:
    return bool(((values >= 0) & (values < bound)).all())


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise _damaged(fault)


def _damaged(fault: str) -> SpecError:
    return SpecError(f"The stored machine is damaged ({fault}). Save it again from its source.")

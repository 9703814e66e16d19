"""Specification files. Their keys are the keywords of `rs.compile` and `rs.from_edges`."""

import operator
import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import reduce
from typing import Any

from rewardspec import spec
from rewardspec.arguments import instance_of
from rewardspec.budget import Limits, check_limit, current_limits, limits
from rewardspec.edges import Edge, build
from rewardspec.errors import SpecError, did_you_mean
from rewardspec.exclusive import exclusive_groups, refuse_misspelt
from rewardspec.files import StrPath, read_text
from rewardspec.formats.functions import Functions, bind
from rewardspec.formats.machine_json import check_version
from rewardspec.formats.toml.document import Document, KeyPath
from rewardspec.languages import LANGUAGES, front_end
from rewardspec.languages.names import Declared
from rewardspec.languages.syntax.source import Source
from rewardspec.lazy import LazyMachine, added
from rewardspec.machine import RewardMachine
from rewardspec.rewards import Reward, finding_codes

VERSION = 1

_LIMITS = asdict(Limits())
_SHARED_KEYS = ("exclusive", "objects", "ignore", "lazy", *Declared._fields, *_LIMITS)
_PAYMENT_KEYS: tuple[str, ...] = ("name", "value", "pay", "ends", "required", "cost")
_KEYS = {
    "": ("version", "reward", "edge", "initial", "terminal", *_SHARED_KEYS),
    "reward": (*_PAYMENT_KEYS, "language", "text", *_SHARED_KEYS, *LANGUAGES),
    "edge": Edge._fields,
}
_HOMES = {
    "": "at the top of the file, above the first table",
    "reward": "in a [[reward]] table",
    "edge": "in an [[edge]] table",
}
_OTHER_WORDS = {
    "from": "source",
    "to": "target",
    "when": "guard",
    "reward": "value",
    "formula": "ltlf",
    "start": "initial",
}
# A file may raise its own `max_length`, so that key is looked for before the limit applies.
_OWN_LENGTH = re.compile(r"^[ \t]*max_length[ \t]*=[ \t]*([1-9][0-9_]{0,17})\b", re.MULTILINE)
_MOST_OVER_LENGTH = 100


def read(path: StrPath, functions: Functions | None, lazy: bool = False) -> RewardMachine:
    text = read_text(path, characters_per_unit=_MOST_OVER_LENGTH)
    own = _OWN_LENGTH.search(text)
    # The caller has the last word: a file sets only the limits that are still at their defaults.
    open_limits = {key for key, limit in asdict(current_limits()).items() if limit == _LIMITS[key]}
    length = int(own[1].replace("_", "")) if own and "max_length" in open_limits else None
    with limits(max_length=length):
        check_limit("max_length", len(text))
    document = Document(Source(text, name=str(path)))
    return _Specification(document, functions, open_limits).machine(lazy)


class _Specification:
    def __init__(
        self, document: Document, functions: Functions | None, open_limits: set[str]
    ) -> None:
        self.document, self.functions, self.open_limits = document, functions, open_limits
        self.top, self.blame = document.data, document.blame
        self.function_names: dict[int, str] = {}

    def machine(self, lazy: bool) -> RewardMachine:
        with self.blame("version"):
            check_version(self.top.get("version", VERSION), VERSION)
        self._check_keys("", self.top)
        rewards, edges = self._tables("reward"), self._tables("edge")
        if not rewards and not edges:
            raise SpecError(
                f"{self.document.source.name} states no reward. Add one:\n"
                '  [[reward]]\n  ltlf = "F goal"\n  pay = "once"'
            )
        for key in ("initial", "terminal"):
            if key in self.top and not edges:
                with self.blame(key):
                    raise SpecError(f"{key} names a state, but there is no [[edge]]. Remove it.")
        with self._limits(self.top):
            lazy = self._is_lazy(self.top, False) or lazy
            parts = [self._compile(index, table, lazy) for index, table in enumerate(rewards)]
            terms = [self._by_hand(edges), *parts] if edges else parts
            lazy = lazy or any(isinstance(part, LazyMachine) for part in parts)
            machine: RewardMachine = added(terms) if lazy else reduce(operator.add, terms)
        return replace(
            machine,
            rewards=tuple(map(self._with_function_name, machine.rewards)),
            exclusive=self._exclusive(machine, parts),
        )

    def _tables(self, kind: str) -> list[dict[str, Any]]:
        tables = self.top.get(kind, [])
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            with self.blame(kind):
                raise SpecError(f"Start each {kind} with the line [[{kind}]], in double brackets.")
        for index, table in enumerate(tables):
            self._check_keys(kind, table, kind, index)
        return tables

    def _check_keys(self, kind: str, table: Mapping[str, Any], *path: str | int) -> None:
        known = _KEYS[kind]
        for key in table:
            if key in known:
                continue
            if _OTHER_WORDS.get(key) in known:
                problem = f"There is no key {key!r} here. Did you mean {_OTHER_WORDS[key]!r}?"
            elif homes := [home for other, home in _HOMES.items() if key in _KEYS[other]]:
                problem = f"The key {key!r} belongs {homes[0]}. Move it there."
            else:
                hint = did_you_mean(key, known) or f" The keys here are {', '.join(known)}."
                problem = f"There is no key {key!r}.{hint}"
            raise self.document.key_error(problem, *path, key)

    def _is_lazy(self, table: dict[str, Any], default: bool, *at: str | int) -> bool:
        with self.blame(*at, "lazy"):
            return bool(instance_of(table.get("lazy", default), bool, "lazy is true or false"))

    def _compile(self, index: int, table: dict[str, Any], lazy: bool) -> RewardMachine:
        at = ("reward", index)
        key = self._formula_key(index, table)
        language = table.get("language", "ltlf") if key == "text" else key
        with self.blame(*at, "language"):
            front_end(language)
        self.document.check_backslashes(*at, key)
        settings = self._payment(table, *at)
        objects: dict[str, list[str]] = {}
        ignore: list[str] = []
        for scope, path in ((self.top, ()), (table, at)):
            with self.blame(*path, "objects"):
                objects |= spec.checked_objects(scope.get("objects", {}))
            with self.blame(*path, "ignore"):
                ignore += finding_codes(scope.get("ignore", []))
        settings |= {**self._declared(table, *at), "lazy": self._is_lazy(table, lazy, *at)}
        with self._limits(table, *at), self.blame(*at, key):
            return spec.compile(table[key], language, objects=objects, ignore=ignore, **settings)

    def _declared(self, table: dict[str, Any], *at: str | int) -> dict[str, Any]:
        """The names that the top of the file declares, together with a reward's own."""
        declared: dict[str, Any] = {"propositions": None, "constants": {}}
        for scope, path in ((self.top, ()), (table, at)):
            with self.blame(*path, "propositions"):
                if (names := Declared.of(scope.get("propositions"), None).propositions) is not None:
                    declared["propositions"] = [*(declared["propositions"] or ()), *names]
            with self.blame(*path, "constants"):
                declared["constants"] |= Declared.of(None, scope.get("constants")).constants
        return declared

    def _formula_key(self, index: int, table: dict[str, Any]) -> str:
        keys = [key for key in table if key in (*LANGUAGES, "text")]
        if not keys:
            problem = 'This reward has no formula. Add one under its language, as in ltlf = "F a".'
            raise self.document.key_error(problem, "reward", index)
        if len(keys) > 1:
            problem = f"This reward already has a formula, {keys[0]}. Start another [[reward]]."
            raise self.document.key_error(problem, "reward", index, keys[1])
        if keys != ["text"] and table.get("language", keys[0]) != keys[0]:
            problem = f"The key {keys[0]} already gives the language. Remove this line."
            raise self.document.key_error(problem, "reward", index, "language")
        if not isinstance(table[keys[0]], str):
            with self.blame("reward", index, keys[0]):
                raise SpecError("A formula is text. Put it in quotes.")
        return keys[0]

    def _by_hand(self, tables: list[dict[str, Any]]) -> RewardMachine:
        edges = []
        for index, table in enumerate(tables):
            for key in ("source", "target", "guard"):
                if key not in table:
                    problem = f"This edge has no {key}. Each needs a source, a target and a guard."
                    raise self.document.key_error(problem, "edge", index)
                with self.blame("edge", index, key):
                    if type(table[key]) not in (str, int):
                        raise SpecError(f"The {key} is text. Put it in quotes.")
            self.document.check_backslashes("edge", index, "guard")
            settings = {**table, **self._payment(table, "edge", index)}
            if isinstance(table.get("value"), str):
                settings.setdefault("name", table["value"])
            edges.append(Edge(**settings))
        top = self.top
        terminal, exclusive, ignore = (top.get(k, []) for k in ("terminal", "exclusive", "ignore"))
        declared = Declared.of(**self._declared({}))
        return build(edges, top.get("initial"), terminal, exclusive, ignore, self.blame, declared)

    def _payment(self, table: dict[str, Any], *at: str | int) -> dict[str, Any]:
        """The keys that make a `Reward`, checked one at a time so that an error finds its line."""
        settings = {key: table[key] for key in _PAYMENT_KEYS if key in table}
        checked = {"name": "reward"}
        for key, setting in settings.items():
            with self.blame(*at, key):
                if key == "value" and isinstance(setting, str):
                    settings[key] = self._function(setting)
                checked[key] = settings[key]
                Reward(**checked)  # type: ignore[arg-type]
        return settings

    def _function(self, name: str) -> Any:
        if not re.match(r"[^\W\d]", name) or name.lower() in ("inf", "nan", "infinity"):
            raise SpecError(
                f"The value is a finite number without quotes, such as -0.5, or the name of a "
                f"function; {name!r} is neither."
            )
        function = bind(name, self.functions)
        self.function_names[id(function)] = name
        return function

    def _with_function_name(self, reward: Reward) -> Reward:
        """A function is saved under the name that this file gave it, not its name in Python."""
        if not callable(reward.value):
            return reward
        return replace(reward, function=self.function_names[id(reward.value)])

    def _exclusive(
        self, machine: RewardMachine, parts: list[RewardMachine]
    ) -> tuple[tuple[str, ...], ...]:
        """Groups may name any proposition in the file. In a reward, `true` means its own."""
        groups: set[tuple[str, ...]] = set()
        scopes: list[tuple[KeyPath, dict[str, Any], RewardMachine]] = [((), self.top, machine)]
        scopes += [(("reward", at), self.top["reward"][at], part) for at, part in enumerate(parts)]
        for path, table, scope in scopes:
            with self.blame(*path, "exclusive"):
                stated = exclusive_groups(table.get("exclusive", []), scope.propositions)
                refuse_misspelt(stated, machine.propositions)
            groups.update(stated)
        return tuple(sorted(groups))

    def _limits(self, table: Mapping[str, Any], *path: str | int) -> ExitStack:
        with ExitStack() as stack:
            for key in sorted(self.open_limits.intersection(table)):
                with self.blame(*path, key):
                    stack.enter_context(limits(**{key: table[key]}))
            return stack.pop_all()

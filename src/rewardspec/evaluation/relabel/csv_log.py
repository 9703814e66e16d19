"""A CSV file as episodes: each row is one step, and holds the values after it."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from rewardspec.arrays import Indices
from rewardspec.atoms import as_comparison, variables_in
from rewardspec.errors import RewardWarning, did_you_mean
from rewardspec.evaluation.relabel.cells import Cells, Column, ColumnReader
from rewardspec.evaluation.relabel.episodes import Episode, LogError
from rewardspec.evaluation.relabel.sheet import Sheet
from rewardspec.files import StrPath
from rewardspec.labels import LabelFunction, Labels
from rewardspec.product.step import Rules
from rewardspec.rewards import Experience
from rewardspec.truths import doubts_of, warn_of_doubts

_STEP_COLUMNS = ("step", "timestep", "time_step")
_ROUNDED = re.compile(r"\d([.,]\d{1,5})?E\+(1[1-9]|[2-9]\d)")
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d{0,30}))(?:[.,]00?)?")
_AS_SAVETXT_WRITES = re.compile(r"\d\.\d+e\+0\d")


class CsvLog:
    """The episodes in a file.

    Attributes:
        labels: The user's, with a function that fetches the column of each name that they lack.
        fetched: Those names.
    """

    def __init__(
        self,
        path: StrPath,
        rules: Rules,
        labels: Labels,
        episode_column: str | None,
        reset_row: bool,
        decimal: str | None,
    ) -> None:
        atoms = {atom: as_comparison(atom) for atom in rules.machine.propositions}
        self._task_names = {*atoms, *variables_in(atoms)}
        self.sheet = Sheet(path, self._task_names | {episode_column or "episode"})
        self._cells, self._reset_row = Cells(self.sheet, decimal), reset_row
        self._as_they_look = cache(self._cells.as_they_look)
        self._groups = self._group_rows(episode_column)
        self._steps = np.ones(len(self.sheet.lines), bool)
        self._steps[[rows[0] for rows in self._groups.values()]] = not reset_row
        self._warn_of_reset_rows()
        self.labels, self.fetched = labels, dict[str, LabelFunction]()
        if labels is None or isinstance(labels, Mapping):
            columns = (name for name in self.sheet.names if name not in (labels or ()))
            warn_of_doubts(doubts_of(rules.machine), list(columns))
            self._fetch(atoms, labels or {})
            self.labels = {**self.fetched, **(labels or {})}
        self.actions = self._actions() if labels or rules.functions else None
        self._from_env = {
            "terminations": self._optional("terminated", self._cells.truths),
            "truncations": self._optional("truncated", self._cells.truths),
            "rewards": self._rewards() if rules.env_reward else None,
        }

    def __iter__(self) -> Iterator[Episode]:
        for name, rows in self._groups.items():
            # Without a row for the reset, the first step starts where it ends.
            moments = rows if self._reset_row else np.concatenate([rows[:1], rows])
            episode = _CsvEpisode(self, name, moments)
            for field, values in self._from_env.items():
                if values is not None:
                    setattr(episode, field, values[moments[1:]])
            yield episode

    def value(self, name: str, rows: Any) -> Any:
        """What a user's function reads in one row, or in an array of them."""
        if (found := self.sheet.find(name)) is None:
            raise KeyError(f"{name}{did_you_mean(name, self.sheet.names)}")
        return self._filled(found, self._as_they_look(found), rows)

    def _filled(self, name: str, column: Column, rows: Any) -> Any:
        if column.empty is not None and (empty := np.ravel(column.empty[rows])).any():
            remedy = "0 or FALSE where it is false" if column.values.dtype == bool else "its value"
            row = int(np.ravel(rows)[empty.argmax()])
            raise self.sheet.error(row, name, f"the cell is empty. Write {remedy}.")
        return column.values[rows]

    def _of_all_steps(self, name: str, read: ColumnReader) -> Any:
        column = read(name)
        self._filled(name, column, np.flatnonzero(self._steps))
        if column.values.dtype.kind == "f" and (odd := np.isnan(column.values) & self._steps).any():
            raise self.sheet.error(int(odd.argmax()), name, "the value is NaN. Write a number.")
        return column.values

    def _optional(self, name: str, read: ColumnReader) -> Any:
        found = self.sheet.find(name)
        return None if found is None else self._of_all_steps(found, read)

    def _fetch(self, atoms: dict[str, Any], given: Mapping[str, Any]) -> None:
        for atom, comparison in atoms.items():
            names, read = [atom], self._cells.truths
            if comparison and atom not in given and self.sheet.find(atom) is None:
                names, is_text = comparison.variables, isinstance(comparison.constant, str)
                read = self._cells.texts if is_text else self._cells.numbers
                if comparison.other and comparison.is_equality:
                    read = self._as_they_look
            for name in [name for name in names if name not in {*given, *self.fetched}]:
                if (values := self._optional(name, read)) is None:
                    raise self.sheet.missing(name, "The task uses it: add it, or give it a label.")
                self.fetched[name] = _fetcher(values)

    def _rewards(self) -> Any:
        if (rewards := self._optional("reward", self._cells.numbers)) is None:
            raise self.sheet.missing("reward", "env_reward weighs it: add it, or leave that out.")
        if (odd := np.isinf(rewards)).any():
            raise self.sheet.error(int(odd.argmax()), "reward", "it must be a finite number.")
        return rewards.astype(float)

    def _actions(self) -> Any:
        if (name := self.sheet.find("action")) is None:
            return None
        values, empty = self._as_they_look(name)
        if empty is not None and (empty & self._steps).any():
            values = values.astype(object)
            values[empty] = None
        return values

    def _group_rows(self, column: str | None) -> dict[Any, Indices]:
        """The rows of each episode, in the order in which episodes first appear."""
        sheet, size = self.sheet, len(self.sheet.lines)
        if column is None:
            if gaps := [
                line for line in sheet.gaps if size and sheet.lines[0] < line < sheet.lines[-1]
            ]:
                raise LogError(
                    f"{sheet.path}, line {gaps[0]}: the row is empty, and may be a step or a break "
                    "between episodes. Delete it, or add a column for the episode."
                )
            names, owners = [0][:size], np.zeros(size, np.intp)
        elif found := sheet.find(column):
            names, owners = self._episode_names(found)
        else:
            raise sheet.missing(
                column,
                "Name the one that tells episodes apart with episode_column= or --episode-column; "
                'give "" if all rows are one episode.',
            )
        order = np.argsort(owners, kind="stable")
        self._check_order(owners, order)
        groups = np.split(order, np.cumsum(np.bincount(owners))[:-1])
        return dict(zip(names, groups, strict=False))

    def _episode_names(self, column: str) -> tuple[list[Any], Indices]:
        cells = self.sheet.cells(column)
        numbers: dict[Any, int] = {}
        number_of = {}
        for cell in dict.fromkeys(cells):
            if problem := _fault_of_id(cell, column):
                raise self.sheet.error(cells.index(cell), column, problem)
            number_of[cell] = numbers.setdefault(_id_in(cell), len(numbers))
        words = [name for name in numbers if isinstance(name, str)]
        if len(numbers) > 1 and words == cells[-1:] and cells.count(cells[-1]) == 1:
            problem = f"{cells[-1]!r:.60} is not a number, as the others are. If it is a total"
            raise self.sheet.error(len(cells) - 1, column, f"{problem}, delete the row.")
        return list(numbers), np.array(list(map(number_of.get, cells)), np.intp)

    def _check_order(self, owners: Indices, order: Indices) -> None:
        """Two runs that both count their episodes from 0 look like episodes that take turns."""
        columns = (self.sheet.find(name) for name in _STEP_COLUMNS if name not in self._task_names)
        name = next(filter(None, columns), None)
        steps, empty = self._as_they_look(name) if name else (None, None)
        if name and steps is not None and steps.dtype.kind == "i":
            goes_back = (np.diff(steps[order]) <= 0) & (np.diff(owners[order]) == 0)
            if empty is not None:
                goes_back &= ~empty[order][1:] & ~empty[order][:-1]
            if goes_back.any():
                before, row = order[goes_back.argmax() :][:2].tolist()
                raise self.sheet.error(
                    row,
                    name,
                    f"{steps[row]} follows {steps[before]} (line {self.sheet.lines[before]}) in "
                    "one episode. Sort the rows by step, and give each episode an id of its own. "
                    "If the column does not count steps, rename it.",
                )
        elif (returns := np.diff(owners) < 0).any():
            warnings.warn(
                f"{self.sheet.place(int(returns.argmax()) + 1)}: an earlier episode's id comes "
                "again, so this row continues that episode. If it starts a new one, give it an id "
                "of its own. If all is well, a column 'step' that counts each episode's steps "
                "shows it.",
                RewardWarning,
                stacklevel=5,
            )

    def _warn_of_reset_rows(self) -> None:
        if self._reset_row or not self._groups or not (name := self.sheet.find("action")):
            return
        firsts, actions = [rows[0] for rows in self._groups.values()], self.sheet.cells(name)
        if actions.count("") == len(firsts) < len(actions) and not any(actions[r] for r in firsts):
            warnings.warn(
                f"{self.sheet.place(0)}: each episode's first row has no action, but is read as a "
                "step. If it holds the values at the reset, pass reset_row=True or --reset-row.",
                RewardWarning,
                stacklevel=4,
            )


class _Row(Mapping[str, Any]):
    """One row by the names of its columns; or several rows, with an array for each name."""

    def __init__(self, log: CsvLog, rows: Any) -> None:
        self._log, self.rows = log, rows

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError("A row of a CSV file is read by the names of its columns: row['x'].")
        return self._log.value(name, self.rows)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._log.sheet.find(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(filter(None, self._log.sheet.names)))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return "a row of the file"


class _CsvEpisode(Episode):
    def __init__(self, log: CsvLog, name: Any, moments: Indices) -> None:
        self.id, self.length = name, len(moments) - 1
        self._log, self._before, self._after = log, moments[:-1], moments[1:]

    def at(self, step: int | slice) -> Experience:
        log, rows = self._log, self._after[step]
        after: Any = _Row(log, rows)
        action = None if log.actions is None else log.actions[rows]
        return Experience(_Row(log, self._before[step]), action, after, after)

    def arrays(self, steps: slice = slice(None)) -> Experience:
        return self.at(steps)

    def info_at_reset(self) -> Any:
        return self.at(0).obs

    def place(self, step: int) -> str:
        return self._log.sheet.place(int(self._after[step]))


def _fault_of_id(cell: str, column: str) -> str:
    if cell == column:
        return "the header comes again. Delete it, and give each episode an id of its own."
    if _ROUNDED.fullmatch(cell):
        return f"a spreadsheet has rounded the id to {cell}. Format the column as text."
    return "" if cell else "the cell is empty. Name the episode on every row."


def _id_in(cell: str) -> int | str:
    """1 and 1.0 are one id, but 1.1 and 1.10 are two."""
    if _AS_SAVETXT_WRITES.fullmatch(cell) and float(cell).is_integer():
        return int(float(cell))
    return int(whole[1]) if (whole := _WHOLE.fullmatch(cell)) else cell


def _fetcher(values: Any) -> Callable[[Experience], Any]:
    return lambda experience: values[experience.next_obs.rows]

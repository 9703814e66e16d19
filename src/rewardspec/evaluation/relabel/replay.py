"""Running a task over recorded episodes: step by step as `rs.wrap` does, or on arrays."""

import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from typing import Any

import numpy as np

from rewardspec.arguments import finite
from rewardspec.arrays import Floats, Indices, Mask
from rewardspec.automata import LEAF
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.evaluation.relabel import functions
from rewardspec.evaluation.relabel.batches import Batch, in_groups
from rewardspec.evaluation.relabel.episodes import Episode, LogError, Relabelled
from rewardspec.evaluation.relabel.functions import LoggedFunction
from rewardspec.evaluation.relabel.labelling import LogLabeller
from rewardspec.labels import numbers_in
from rewardspec.machine import Fired, RewardMachine
from rewardspec.product.factored import rules_for
from rewardspec.product.guess import refuse_guess
from rewardspec.product.step import Rules
from rewardspec.rewards import Experience
from rewardspec.success import Success


class Replay:
    """Relabels one log. Whatever is out of the ordinary is left to the steps, which say where."""

    def __init__(self, rules: Rules, labeller: LogLabeller) -> None:
        self._rules, self._labeller, self._machine = rules, labeller, rules.machine
        refuse_guess(self._machine, "A log")
        self._success = Success(self._machine)
        self._unshaped = rules_for(self._machine, None, rules.env_reward, rules.terminate)
        rewards = ((index, self._machine.rewards[index]) for index in rules.functions)
        self._values = {
            index: LoggedFunction(reward.value, f"the value of {reward.name!r}", reward.name)  # type: ignore[arg-type]
            for index, reward in rewards
        }
        self._may_use_arrays = type(self._machine) is RewardMachine and not (
            labeller.has_memory or rules.has_extra_potential or rules.margins
        )
        self._has_begun = self._has_warned = False

    def run(self, episodes: Iterable[Episode]) -> Iterator[tuple[Episode, Relabelled]]:
        for group in in_groups(episodes):
            results = iter(self._relabel(Batch([each for each in group if each.length])))
            for episode in group:
                yield episode, next(results) if episode.length else self._empty(episode)

    def _relabel(self, batch: Batch) -> list[Relabelled]:
        if not batch.size:
            return []
        terminations, truncations = (batch.joined(f, bool) for f in ("terminations", "truncations"))
        self._warn_of_early_ends(batch, terminations | truncations)
        truncations[batch.stops - 1] = True
        results: list[Relabelled] = []
        steps = self._step_through(batch, terminations, truncations, results)
        if not self._has_begun:
            self._has_begun = True
            self._may_use_arrays &= batch.size >= functions.LONG_LOG
            for function in (*self._labeller.functions, *self._values.values()):
                function.is_on_trial = self._may_use_arrays
            deque(islice(steps, functions.TRIAL_STEPS), maxlen=0)
        may_use_arrays = self._may_use_arrays and len(results) < len(batch.episodes)
        if may_use_arrays and (truths := self._labeller.on_batch(batch)) is not None:
            return self._on_arrays(batch, truths, terminations, truncations)
        deque(steps, maxlen=0)
        for function in self._values.values():
            function.trial.clear()  # `_amounts` would take these for answers in its own batch.
        return results

    def _step_through(
        self, batch: Batch, terminations: Mask, truncations: Mask, results: list[Relabelled]
    ) -> Iterator[None]:
        """Add each episode's result to `results`, and pause after each step."""
        rules, success, label_of = self._rules, self._success, self._labeller.on_step
        for episode, start, stop in zip(batch.episodes, batch.starts, batch.stops, strict=True):
            from_env = zip(
                repeat(0.0) if episode.rewards is None else episode.rewards,
                terminations[start:stop].tolist(),
                truncations[start:stop].tolist(),
                strict=False,
            )
            state, collected, potential, amounts = self._machine.initial, Fired(), 0.0, None
            states, rewards = [state], list[float]()
            self._labeller.reset()
            for step, (experience, env) in enumerate(zip(episode.experiences(), from_env)):  # noqa: B905
                try:
                    if not step:
                        info = episode.info_at_reset() if rules.margins else {}
                        values = self._labeller.measure_start(experience.obs, info, rules.variables)
                        potential = rules.potential(experience.obs, state, values)
                    true = label_of(episode, step, experience)
                    if self._values:
                        paid = self._unshaped.step(state, true, experience, *env, amounts={}).paid
                        amounts = self._amounts_of_step(paid, episode, step, experience)
                    if rules.margins:
                        values = numbers_in(self._labeller.latest, rules.variables)
                    move = rules.step(state, true, experience, *env, potential, amounts, values)
                except LogError:
                    raise
                except SpecError as error:
                    raise LogError(f"{episode.place(step)}: {error}") from error.__cause__
                if move.paid or success.standing:
                    collected = success.collect(collected, state, move.paid, move.amounts)
                state, potential = move.state, move.potential
                states.append(state)
                rewards.append(move.reward)
                yield
                if move.done:
                    break
            unused = episode.length - len(rewards)
            results.append(
                Relabelled(
                    episode.id,
                    np.array(rewards + [0.0] * unused, float),
                    np.array(states + [state] * unused, np.intp),
                    bool(success.holds(collected, state, move.amounts, true if env[1] else None)),
                    len(rewards),
                    bool(move.terminated),
                )
            )

    def _amounts_of_step(
        self, paid: Fired, episode: Episode, step: int, experience: Experience
    ) -> dict[str, float]:
        amounts = {}
        for index in sorted(paid):
            reward, function = self._machine.rewards[index], self._values.get(index)
            amount = function.on_step(episode, step, experience) if function else reward.constant
            amounts[reward.name] = _checked(amount, reward.name, episode, step)
        return amounts

    def _on_arrays(
        self, batch: Batch, truths: dict[str, Mask], terminations: Mask, truncations: Mask
    ) -> list[Relabelled]:
        rules, before = self._rules, _states_before(self._machine, batch, truths)  # type: ignore[arg-type]
        moves = rules.moves(before, truths, terminations | truncations)
        ends = np.flatnonzero(moves.ends | terminations | truncations)
        last = ends[np.searchsorted(ends, batch.starts)]
        # The steps after an episode's last all stand for that one, and pay nothing.
        rows = np.arange(batch.size)
        latest = np.minimum(rows, np.repeat(last, batch.lengths))
        counts = rows == latest
        paid = moves.paid & counts[:, None]
        amounts = paid * rules.constants
        for index in self._values:
            where = np.flatnonzero(paid[:, index])
            amounts[where, index] = self._amounts(index, batch, where)
        from_env = batch.joined("rewards", float) if rules.env_reward else 0.0
        step = rules.step_batch(
            before, moves, from_env, terminations, truncations, amounts=amounts[:, rules.functions]
        )
        rewards = np.where(counts, step.reward, 0.0)
        states = np.insert(moves.state[latest].astype(np.intp), batch.starts, before[0])
        collected = self._collected(batch, before, paid, amounts, counts)
        ended = np.flatnonzero(terminations[last]).tolist() if self._success.laps else []
        finals = {n: frozenset(name for name in truths if truths[name][last[n]]) for n in ended}
        summaries = zip(
            self._success.holds_batch(collected, moves.state[last], amounts[last], finals).tolist(),
            (last + 1 - batch.starts).tolist(),
            step.terminated[last].tolist(),
            strict=True,
        )
        spans = zip(batch.episodes, batch.starts.tolist(), batch.stops.tolist(), strict=True)
        return [
            Relabelled(episode.id, rewards[start:stop], states[start + n : stop + n + 1], *summary)
            for n, ((episode, start, stop), summary) in enumerate(zip(spans, summaries))  # noqa: B905
        ]

    def _amounts(self, index: int, batch: Batch, rows: Indices) -> Any:
        """What a function value comes to in the rows that pay it. None is asked for twice."""
        function, name = self._values[index], self._machine.rewards[index].name
        amounts = [finite(answer, name) for *_, answer in function.trial]

        def ask(stop: int) -> None:
            for episode, step in batch.steps(rows[len(amounts) : stop]):
                answer = function.on_step(episode, step, episode.at(step))
                amounts.append(_checked(answer, name, episode, step))

        if len(rows) >= functions.LONG_LOG:
            function.is_on_trial = len(amounts) < functions.TRIAL_STEPS
            ask(functions.TRIAL_STEPS)
            if (columns := function.on_batch(batch, rows)) is not None:
                values = columns[name][rows]
                if values.dtype.kind in "iuf" and np.isfinite(values).all():
                    function.trial.clear()
                    return values
        function.is_on_trial = False
        function.trial.clear()
        ask(len(rows))
        return amounts

    def _collected(
        self, batch: Batch, before: Indices, paid: Mask, amounts: Floats, counts: Mask
    ) -> Any:
        """What each episode has to its credit when it ends."""
        collect = self._success.collect_batch
        ever = np.logical_or.reduceat(collect(False, before, paid, amounts), batch.starts)
        # A standing rule is judged on the latest step that the machine took before it stopped.
        is_taken = counts & (before != self._machine.terminal)
        latest = (
            batch.starts + np.maximum(np.add.reduceat(is_taken, batch.starts, dtype=int), 1) - 1
        )
        return collect(ever, before[latest], paid[latest], amounts[latest])

    def _empty(self, episode: Episode) -> Relabelled:
        states = np.array([self._machine.initial], np.intp)
        return Relabelled(episode.id, np.zeros(0), states, False, 0, False)

    def _warn_of_early_ends(self, batch: Batch, is_done: Mask) -> None:
        is_done[batch.stops - 1] = False
        if not self._has_warned and is_done.any():
            self._has_warned = True
            ((episode, step),) = batch.steps(np.flatnonzero(is_done)[:1])
            warnings.warn(
                f"{episode.place(step)}: the log marks this step as terminated or truncated, but "
                "goes on. Nothing after it is paid. If another episode starts there, split them.",
                RewardWarning,
                stacklevel=5,
            )


def _checked(amount: Any, name: str, episode: Episode, step: int) -> float:
    try:
        return finite(amount, "the value")
    except SpecError as error:
        raise LogError(f"{episode.place(step)}: reward {name!r}: {error}") from None


def _states_before(machine: RewardMachine, batch: Batch, truths: dict[str, Mask]) -> Indices:
    """The state in which each step starts: the one part that arrays cannot do.

    Plain lists get through a million steps in less time than numba takes to load.
    """
    automaton, terminal = machine.core, machine.terminal
    labels: Any = np.zeros(batch.size, np.int64 if len(automaton.variables) < 63 else object)
    for level, name in enumerate(automaton.variables):
        labels |= truths[name].astype(labels.dtype) << level
    bits = [0 if level == LEAF else 1 << level for level in automaton.level.tolist()]
    roots, low, high = automaton.roots.tolist(), automaton.low.tolist(), automaton.high.tolist()
    before: list[int] = []
    for start, stop in zip(batch.starts.tolist(), batch.stops.tolist(), strict=True):
        state = machine.initial
        for label in labels[start:stop].tolist():
            if state == terminal:
                before += repeat(state, stop - len(before))
                break
            before.append(state)
            node = roots[state]
            while bit := bits[node]:
                node = high[node] if label & bit else low[node]
            state = low[node]
    return np.array(before, np.intp)

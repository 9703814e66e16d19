"""English phrases whose documented meaning is often not what their author had in mind."""

from collections.abc import Iterator

from rewardspec.analysis.check import report
from rewardspec.analysis.check.finite import earned_without
from rewardspec.automata.graph import Truths
from rewardspec.errors import Error
from rewardspec.languages import front_end
from rewardspec.languages.syntax.source import Source
from rewardspec.lazy import LazyMachine
from rewardspec.machine import Fired, RewardMachine
from rewardspec.spec import source_of

_MOST_FOR_A_REWARD = 10


def surprising_phrases(machine: RewardMachine, skipped: Fired) -> Iterator[report.Finding]:
    for index, reward in enumerate(machine.rewards):
        if reward.language != "english" or index in skipped:
            continue
        try:
            surprises = front_end("english").surprises(source_of(reward))
        except Error:  # A file may hold a text that is not the one that was compiled.
            continue
        for surprise in surprises[:_MOST_FOR_A_REWARD]:
            message = f"In {report.called(machine, [index])}, {surprise.message}"
            is_shown = not (reward.laps or isinstance(machine, LazyMachine))
            example = _example(machine, index, surprise.expected) if is_shown else None
            yield report.finding(
                machine, "surprising-phrase", [index], message, surprise.remedy, example
            )


def _example(machine: RewardMachine, index: int, expected: str) -> list[Truths] | None:
    """A shortest trace that earns the reward although it is not as `expected`."""
    if not expected:
        return None
    return earned_without(machine, index, front_end("ltlf").translate(Source(expected)))

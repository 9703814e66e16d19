"""What `rs.check` reports."""

from collections.abc import Iterable
from dataclasses import dataclass

from rewardspec.analysis.traces import as_labels, spell_trace
from rewardspec.automata.graph import Truths
from rewardspec.errors import printable
from rewardspec.languages.syntax.source import Source
from rewardspec.machine import Label, RewardMachine

FACTORS_ONLY = "factors-only"
"""No mistake: it says how far the checks of a lazy machine went."""

CODES = (
    "unsatisfiable",
    "surprising-phrase",
    "finite-trace",
    "paid-for-idling",
    "paid-forever",
    "reward-cycle",
    "failure-goes-on",
    "early-failure",
    "unused-proposition",
    "flat-potentials",
    "late-failure",
    FACTORS_ONLY,
)

# Remedies that the checks of whole and of lazy machines both give.
NEED_AN_EVENT = (
    "Make it need an event, as in `F goal & G !hole`, or pay a penalty for the "
    "violation instead. `G !hole` and `a -> F b` hold until something happens."
)
PAY_ONCE = 'Set pay="once" to pay it the first time only.'
CHECK_THE_BRACKETS = "Check the brackets and operators around it, or take it out."

_MOST_STEPS_SHOWN = 30


@dataclass(frozen=True)
class Finding:
    """A probable mistake in a task's rewards, as `rs.check` reports it. Print it to read it.

    Attributes:
        code: Its kind, by which a reward's `ignore` can silence it.
        message: What is wrong.
        remedy: What to do about it.
        rewards: The names of the rewards concerned.
        trace: A shortest example, as labels for `machine.run`; `None` if no trace can show it.
        loop: How many steps at the end of `trace` can be repeated to the same effect.

    Example:
        >>> (finding,) = rs.check(rs.compile("F goal"))
        >>> finding.code, finding.trace
        ('paid-forever', [{'goal'}, set()])
    """

    code: str
    message: str
    remedy: str
    rewards: tuple[str, ...]
    trace: list[Label] | None = None
    loop: int = 0

    def __str__(self) -> str:
        lines = [f"{self.code}: {self.message}"]
        if self.trace:
            split = len(self.trace) - self.loop
            parts = [_abridged(self.trace[:split])] if split else []
            parts += [f"{_abridged(self.trace[split:])} again and again"] if self.loop else []
            lines.append(f"  example: {', then '.join(parts)}")
        return "\n".join(map(printable, [*lines, f"  remedy:  {self.remedy}"]))


def _abridged(trace: list[Label]) -> str:
    if len(trace) <= _MOST_STEPS_SHOWN:
        return spell_trace(trace)
    half = _MOST_STEPS_SHOWN // 2
    return f"{spell_trace(trace[:half])} ... {spell_trace(trace[-half:])} ({len(trace):,} steps)"


def finding(
    machine: RewardMachine,
    code: str,
    rewards: Iterable[int],
    message: str,
    remedy: str,
    steps: list[Truths] | None = None,
    loop: int = 0,
) -> Finding:
    names = tuple(machine.rewards[index].name for index in sorted(rewards))
    trace = None if steps is None else as_labels(machine.propositions, steps)
    return Finding(code, message, remedy, names, trace, loop)


def called(machine: RewardMachine, rewards: Iterable[int]) -> str:
    """The rewards' names for a message. One that was given no name goes by its formula."""
    return listed(
        [
            quoted(reward.text)
            if reward.text and reward.name.partition(" (")[0] == "reward"
            else repr(reward.name)
            for reward in (machine.rewards[index] for index in sorted(rewards))
        ]
    )


def listed(names: list[str]) -> str:
    return " and ".join(names) if len(names) < 4 else f"{names[0]} and {len(names) - 1} others"


def steps_in(trace: list[Truths]) -> str:
    return "1 step" if len(trace) == 1 else f"{len(trace):,} steps"


def quoted(formula: str) -> str:
    """A formula in a message, abridged if it is long."""
    return f"`{Source(formula).excerpt(0, len(formula))}`"

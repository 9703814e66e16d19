"""What is left to do in a state of a lazy machine: what each of its factors still asks."""

from collections.abc import Iterator, Sequence

from rewardspec.formats.names import names_of
from rewardspec.lazy import LazyMachine
from rewardspec.rewards import Reward

_MOST_TOLD = 6


def describe(machine: LazyMachine, q: Sequence[int]) -> str:
    if q == machine.terminal:
        return "the task is over"
    asked = [(number, state) for number, state in enumerate(q) if _asks(machine, number, state)]
    # What has to be done comes before what only has to be kept.
    asked.sort(key=lambda each: bool(machine.stepper.met[each[0]][each[1]]))
    texts, untold = dict[str, None](), iter(asked)
    for text in _texts(machine, untold):
        texts[text] = None
        if len(texts) == _MOST_TOLD:
            break
    more = sum(1 for _ in untold)
    told = [f"({text})" if len(texts) > 1 and set(text) & set(",;") else text for text in texts]
    return " and ".join(told + [f"{more} more"] * bool(more)) or "satisfied"


def _asks(machine: LazyMachine, number: int, state: int) -> bool:
    """A factor that does the same on every label, and stays where it is, asks for nothing."""
    core = machine.stepper.machines[number].core
    return [target for target, _ in core.edges(state)] != [state]


def _is_penalty(reward: Reward) -> bool:
    return reward.cost or reward.constant < 0


def _texts(machine: LazyMachine, asked: Iterator[tuple[int, int]]) -> Iterator[str]:
    for number, state in asked:
        conjunction = machine.stepper.conjunction_of[number]
        if conjunction >= 0 and _is_penalty(reward := machine.rewards[conjunction]):
            yield f"avoid earning {reward.name!r}"
        elif not machine.stepper.met[number][state]:
            yield names_of(machine.goals[number])[state]
        elif warnings := names_of(machine.factors[number])[state].partition("; ")[2]:
            yield warnings

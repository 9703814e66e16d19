"""What one step teaches each tabular method. Each returns whether any value changed."""

from dataclasses import replace
from typing import Any, NamedTuple

from rewardspec.arrays import Floats, Mask
from rewardspec.automata import Ints
from rewardspec.automata.align import side_by_side
from rewardspec.automata.partition import equivalent_states
from rewardspec.kernels import kernel
from rewardspec.machine import Fired, RewardMachine, end_rewards, lap_rewards
from rewardspec.product.laps import LapTables
from rewardspec.product.step import settle
from rewardspec.product.task_states import Moves, earnings
from rewardspec.rewards import Reward


class Table(NamedTuple):
    """Action values, and what their targets are made of.

    Attributes:
        q: `[obs, action, state]`, as shaped. Under HRM, the last axis is the option.
        options: HRM's; otherwise `None`.
        potential: `[obs, state]`, Φ.
        moves: `[label, state]`, the step's tables.
        amounts: `[step, function]`, what each function value came to on the latest steps; `None` if
            the tasks have none, which takes their loop out of the compiled update.
        best: Room for a value for each index of the last axis of `q`.
        possible: `[obs, state]`, for CRM: whether a label that led to the observation can lead to
            the state.
        updates: `[obs, action, state]`, for CRM: how often each value has been updated.
        discount: The γ of the shaping term.
        laps: `LapTables`, if a goal that never ends has its own discounts; otherwise `None`.
    """

    q: Floats
    options: Any
    potential: Floats
    moves: Moves
    amounts: Any
    best: Floats
    possible: Mask
    updates: Any
    gamma: float
    discount: float
    laps: Any = None


class Sample(NamedTuple):
    """One step, in numbers, from which to learn.

    Attributes:
        state: The state that the episode was really in.
        is_first: Whether it began an episode, and so has no `previous_label`.
        terminated: The environment's own verdict. A truncation is none.
        place: Its index in `Table.amounts`.
    """

    obs: int
    state: int
    action: int
    next_obs: int
    label: int
    previous_label: int
    is_first: bool
    terminated: bool
    place: int
    step_size: float


@kernel
def q_learning(table: Table, sample: Sample) -> bool:
    """Q-learning on the product (Watkins 1989): only the state that the agent was in learns."""
    next_state, reward = outcome(table, sample, sample.state)
    action = best_action(table.q, sample.next_obs, next_state)
    best = table.q[sample.next_obs, action, next_state]
    future = discounted(table.laps, table, sample, sample.state, best)
    return move_towards(table.q, sample, sample.state, reward + future, sample.step_size)


@kernel
def qrm(table: Table, sample: Sample) -> bool:
    """QRM (Toro Icarte et al. 2018): every state of every task learns from the step."""
    best, changed = table.best, False
    _fill_best(table.q[sample.next_obs], best)
    for state in range(len(best) - 1):
        next_state, reward = outcome(table, sample, state)
        future = discounted(table.laps, table, sample, state, best[next_state])
        changed |= move_towards(table.q, sample, state, reward + future, sample.step_size)
    return changed


@kernel
def crm(table: Table, sample: Sample) -> bool:
    """CRM (Toro Icarte et al. 2022): QRM for the states that can be current at the observation."""
    best, possible, changed = table.best, table.possible[sample.obs], False
    _fill_best(table.q[sample.next_obs], best)
    for state in range(len(best)):
        possible[state if sample.is_first else table.moves.next[sample.previous_label, state]] = (
            True
        )
    for state in range(len(best) - 1):
        if possible[state]:
            next_state, reward = outcome(table, sample, state)
            future = discounted(table.laps, table, sample, state, best[next_state])
            # A state that turns out to be possible late has missed the first, large steps.
            table.updates[sample.obs, sample.action, state] += 1
            own = max(sample.step_size, 1 / table.updates[sample.obs, sample.action, state])
            changed |= move_towards(table.q, sample, state, reward + future, own)
    return changed


def lpopl_states(tasks: tuple[RewardMachine, ...]) -> Ints:
    """LPOPL (Toro Icarte et al. 2018) is QRM with one state wherever the same is left to do."""

    def without_names(task: RewardMachine, fired: Fired) -> tuple[Any, ...]:
        paid = [task.rewards[index] for index in sorted(fired)]
        now, at_end = ([r for r in paid if (r.pay == "end") == later] for later in (False, True))
        is_lapped = bool(lap_rewards(task))  # Its discounts may be others.
        # A time limit terminates a task that has end rewards, whether or not one is due.
        return amount(now), amount(at_end) if end_rewards(task) else None, is_lapped

    def amount(paid: list[Reward]) -> tuple[float, ...]:
        functions = sorted(id(reward.value) for reward in paid if callable(reward.payment))
        return sum(reward.constant for reward in paid), *functions

    automata: list[Any] = [task.automaton for task in tasks]
    for number, (task, automaton) in enumerate(zip(tasks, automata, strict=True)):
        outputs = tuple(without_names(task, fired) for fired in automaton.outputs)
        automata[number] = replace(automaton, outputs=outputs)
    return equivalent_states(side_by_side(automata))


@kernel
def outcome(table: Table, sample: Sample, state: int) -> tuple[int, float]:
    """The step as it would have been in a state: the next state, and r + F.

    The tables lead to `end` wherever a task ends the episode. Its Φ and its values stay 0.
    """
    next_state = table.moves.next[sample.label, state]
    earned = earnings(table.moves, sample.label, state, table.amounts, sample.place)
    before, after = table.potential[sample.obs, state], table.potential[sample.next_obs, next_state]
    return next_state, settle(earned, sample.terminated, table.discount, before, after)


@kernel
def discounted(
    laps: LapTables | None, table: Table, sample: Sample, state: int, value: float
) -> float:
    """What the next state's `value` adds to a target."""
    if laps is None:
        return table.gamma * (0.0 if sample.terminated else value)
    discount: float = laps.discount[sample.label, state]
    if sample.terminated:
        return discount * laps.after_the_end[sample.label, state]  # type: ignore[no-any-return]
    # The shaping term has γ, where this step needs its own discount.
    potential = table.potential[sample.next_obs, table.moves.next[sample.label, state]]
    return discount * value + (discount - table.gamma) * potential  # type: ignore[no-any-return]


@kernel
def move_towards(
    values: Floats, sample: Sample, state: int, target: float, step_size: float
) -> bool:
    old: float = values[sample.obs, sample.action, state]
    new = (1 - step_size) * old + step_size * target
    values[sample.obs, sample.action, state] = new
    return new != old


@kernel
def best_action(q: Floats, obs: int, state: int) -> int:
    """The first of the best actions."""
    best = 0
    for action in range(1, q.shape[1]):
        if q[obs, action, state] > q[obs, best, state]:
            best = action
    return best


@kernel
def _fill_best(q: Floats, best: Floats) -> None:
    """The maximum of `[action, state]` over actions: four at a time, in a loop that vectorises."""
    last = len(q) - 1
    for first in range(0, len(q), 4):
        a, b = q[first], q[min(first + 1, last)]
        c, d = q[min(first + 2, last)], q[min(first + 3, last)]
        for state in range(len(best)):
            highest = _higher(_higher(a[state], b[state]), _higher(c[state], d[state]))
            best[state] = _higher(highest, best[state]) if first else highest


@kernel
def _higher(one: float, other: float) -> float:
    return one if one > other else other

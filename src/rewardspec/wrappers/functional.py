"""The machine's step as a pure function of arrays, for NumPy and for JAX."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np

from rewardspec.atoms import Comparison, as_comparison
from rewardspec.automata.buchi import GUESS
from rewardspec.errors import SpecError, did_you_mean
from rewardspec.lazy import require_whole
from rewardspec.machine import RewardMachine, guesses, inputs
from rewardspec.product.outlook import Description, Outlook, description_size
from rewardspec.product.stack import Stack
from rewardspec.product.step import Rules
from rewardspec.rewards import Experience
from rewardspec.shaping import Shaping
from rewardspec.tasks import is_many, listed_tasks, proposition_names, require_within
from rewardspec.truths import doubts_of, warn_of_doubts


class StepResult(NamedTuple):
    """What a step function returns. Each part has the shape of the batch.

    Attributes:
        state: The next machine state.
        reward: All that the step pays, shaping included.
        terminated: Whether the machine or the environment ends the episode.
        paid: With one more axis: which of `machine.rewards` are paid.
    """

    state: Any
    reward: Any
    terminated: Any
    paid: Any


@overload
def step_function(
    machine: RewardMachine,
    *,
    shaping: Shaping | None = None,
    env_reward: float = 0.0,
    terminate: bool = True,
) -> "StepFunction": ...


@overload
def step_function(
    machine: Sequence[RewardMachine],
    *,
    shaping: Shaping | None = None,
    env_reward: float = 0.0,
    terminate: bool = True,
    propositions: Iterable[str] | None = None,
) -> "StackedStepFunction": ...


def step_function(
    machine: RewardMachine | Sequence[RewardMachine],
    *,
    shaping: Shaping | None = None,
    env_reward: float = 0.0,
    terminate: bool = True,
    propositions: Iterable[str] | None = None,
) -> "StepFunction":
    """Make what `rs.wrap` does on a step a pure function, for `jax.jit`, `vmap` and `scan`.

    The settings are those of `rs.wrap`. The caller holds the machine's state. For a task that
    guesses, the label also has `"guess"`, which comes last in `step.propositions`.

    Given a list of machines, the step takes `task=`, the index of each row's machine. A label that
    is an array then follows `step.propositions`: those given here, or else all that the machines
    use, sorted. `step.descriptions[task, state]` is what `rs.wrap` observes with many tasks.

    Returns:
        `step(state, label, env_reward=0.0, env_terminated=False, experience=None,
        truncated=False)`, which works on NumPy or JAX arrays of any shape. Its result has `state`,
        `reward`, `terminated` and `paid`.

    Example:
        >>> step = rs.step_function(rs.compile("F x > 0.5", pay="once"))
        >>> step(np.array([0, 0]), {"x": np.array([0.2, 0.7])}).reward.tolist()
        [0.0, 1.0]
        >>> step = rs.step_function([rs.compile("F a"), rs.compile("F b", value=2)])
        >>> step(0, {"a": False, "b": True}, task=np.array([0, 1])).reward.tolist()
        [0.0, 2.0]
    """
    if callable(machine):
        raise SpecError(
            "A step function is pure, so it cannot draw tasks. Draw them first, and give it the "
            "list: rs.step_function([sampler(rng) for _ in range(1000)])."
        )
    require_whole(machine, "rs.step_function")
    if not is_many(machine) and propositions is None:
        return StepFunction(_pure(Rules(machine, shaping, env_reward, terminate)))  # type: ignore[arg-type]
    machines = listed_tasks(machine if is_many(machine) else [machine])
    used = {name for each in machines for name in inputs(each)}
    names = proposition_names(used if propositions is None else propositions)
    names += (GUESS,) * (guesses(*machines) and GUESS not in names)
    for each in machines:
        require_within(each, names)
    rules = [_pure(Rules(each, shaping, env_reward, terminate)) for each in machines]
    return StackedStepFunction(rules, names)


def _pure(rules: Rules) -> Rules:
    if rules.has_extra_potential:
        raise SpecError(
            "A step function sees no observations, so it cannot use Shaping(extra=...). Leave it "
            "out, and add shaping.term(potential, next_potential, step.terminated) to the reward."
        )
    if rules.margins:
        raise SpecError(
            "A step function sees one label at a time, so it cannot use Shaping(kind='margin'), "
            "which compares two. Choose another kind; or use rs.wrap or rs.train."
        )
    return rules


class StepFunction:
    """Walks the machine's diagrams one proposition at a time, so it needs no table of labels."""

    step = None  # Version 1 of a saved Stable-Baselines3 buffer looks this up.

    def __init__(self, rules: Rules) -> None:
        self._rules, self.propositions = rules, inputs(rules.machine)
        self._doubts = doubts_of(rules.machine)

    def __call__(
        self,
        state: Any,
        label: Any,
        env_reward: Any = 0.0,
        env_terminated: Any = False,
        experience: Experience | None = None,
        truncated: Any = False,
    ) -> StepResult:
        """One step of the machine.

        Args:
            state: The machine state.
            label: A mapping from each name to its value, or an array whose last axis gives the
                truth of each of `machine.propositions`.
            env_reward: The environment's own reward.
            env_terminated: Whether the environment ended the episode.
            experience: Passed to the rewards whose values are functions.
            truncated: Whether a time limit strikes. It matters only to a reward with `pay="end"`.
        """
        rules, machine = self._rules, self._rules.machine
        truths = self._truths(label)
        xp = _library_of(state, *truths, env_reward, env_terminated, truncated)
        known = _concrete(state)
        if known is not None and not np.all((known >= 0) & (known < np.int64(machine.num_states))):
            raise SpecError(f"The machine's states are 0 to {machine.num_states - 1}, not {state}.")
        functions = [machine.rewards[index] for index in rules.functions]
        if functions and experience is None:
            raise _no_experience(f"Reward {functions[0].name!r}")
        values = [xp.asarray(reward.value(experience)) for reward in functions]  # type: ignore[operator, arg-type]
        amounts = xp.stack(xp.broadcast_arrays(*values), axis=-1) if values else None
        is_last = rules.pays_at_end and xp.logical_or(env_terminated, truncated)
        by_name = dict(zip(self.propositions, truths, strict=True))
        moves = rules.moves(state, by_name, is_last, xp)
        step = rules.step_batch(state, moves, env_reward, env_terminated, amounts=amounts, xp=xp)
        return StepResult(step.state, step.reward, step.terminated, step.paid)

    def _truths(self, label: Any) -> list[Any]:
        propositions = self.propositions
        if isinstance(label, Mapping):
            warn_of_doubts(self._doubts, label)
            return [_truth(atom, label) for atom in propositions]
        if getattr(label, "shape", ())[-1:] != (len(propositions),):
            raise SpecError(
                "A step function's label is a mapping from name to array, or an array whose last "
                f"axis follows {list(propositions)}; not {label!r}."
            )
        return [_boolean(atom, label[..., index]) for index, atom in enumerate(propositions)]


class StackedStepFunction(StepFunction):
    """The step function of a list of machines.

    Attributes:
        tasks: The machines.
        propositions: What the last axis of a label stands for.
    """

    def __init__(self, rules: Sequence[Rules], propositions: tuple[str, ...]) -> None:
        self.tasks: tuple[Any, ...] = tuple(each.machine for each in rules)
        self.propositions, self._stack = propositions, Stack(rules, propositions)
        self._doubts = doubts_of(*self.tasks)

    @cached_property
    def descriptions(self) -> Description:
        """`[task, state, feature]`, with zeros after a task's last state."""
        names = sorted(self.propositions)
        shape = len(self.tasks), self._stack.sizes.max(), description_size(names)
        table = np.zeros(shape, np.float32)
        for rows, machine in zip(table, self.tasks, strict=True):
            states = range(machine.num_states)
            rows[: len(states)] = list(map(Outlook(machine, names), states))
        return table

    def __call__(
        self,
        state: Any,
        label: Any,
        env_reward: Any = 0.0,
        env_terminated: Any = False,
        experience: Experience | None = None,
        truncated: Any = False,
        *,
        task: Any = None,
    ) -> StepResult:
        """One step of the machine `tasks[task]` in each row; otherwise as for one machine.

        `paid` follows the row's own rewards, and is false beyond them.
        """
        stack, truths = self._stack, self._truths(label)
        known, states = _concrete(task), _concrete(state)
        if _kind(task) not in "iu" or (
            known is not None and not np.all((known >= 0) & (known < np.int64(len(self.tasks))))
        ):
            raise SpecError(
                f"The step of a list of machines takes task=, the index of each row's machine, "
                f"from 0 to {len(self.tasks) - 1}; not {task!r}."
            )
        sizes = stack.sizes.max() if known is None else stack.sizes[known]
        if states is not None and not np.all((states >= 0) & (states < sizes)):
            raise SpecError(f"The machines' states are 0 to {sizes - 1}, not {state}.")
        if stack.functions and experience is None:
            raise _no_experience("A reward")
        xp = _library_of(task, state, *truths, env_reward, env_terminated, truncated)
        from_env = env_reward, env_terminated, truncated
        step = stack.step(task, state, truths, *from_env, experience, xp)
        return StepResult(step.state, step.reward, step.terminated, step.paid)


def _no_experience(reward: str) -> SpecError:
    return SpecError(
        f"{reward} is a function of the experience. "
        "Pass experience=rs.Experience(obs, action, next_obs, info) to the step."
    )


def _truth(atom: str, label: Mapping[str, Any]) -> Any:
    if atom in label:
        return _boolean(atom, label[atom])
    comparison = as_comparison(atom)
    for name in comparison.variables if comparison else [atom]:
        if name not in label:
            raise SpecError(f"The label has no value for {name!r}.{did_you_mean(name, label)}")
    assert comparison is not None
    if comparison.other is None:
        is_text = isinstance(comparison.constant, str)
    else:
        is_text = comparison.is_equality and _kind(label[comparison.other]) in "UO"
    sides = [_compared(comparison, name, label[name], is_text) for name in comparison.variables]
    if comparison.other is not None:
        # JAX would squeeze a Python integer into the other side's type.
        return comparison.relate(*(x * np.int32(1) if _kind(x) in "biu" else x for x in sides))
    if is_text:
        return comparison.compare(sides[0])
    (values,) = sides
    return comparison.compare_exactly(values if hasattr(values, "dtype") else np.asarray(values))


def _compared(comparison: Comparison, name: str, values: Any, is_text: bool) -> Any:
    atom = comparison.name
    if is_text != (_kind(values) in "UO"):
        raise SpecError(f"The atom {atom!r} cannot be compared with the value {values!r}.")
    if not is_text and (known := _concrete(values)) is not None and np.isnan(known).any():
        raise SpecError(f"The atom {atom!r} needs numbers, but the label gave NaN for {name!r}.")
    return np.asarray(values) if isinstance(values, list | tuple) else values


def _boolean(atom: str, values: Any) -> Any:
    known = _concrete(values) if _kind(values) in "iu" else None
    if _kind(values) not in "biu" or (known is not None and not np.isin(known, (0, 1)).all()):
        raise SpecError(
            f"The proposition {atom!r} needs Booleans, but the label gave {values!r}. "
            f"To test a value, write a comparison such as '{atom} > 0'."
        )
    return values


def _concrete(values: Any) -> Any:
    """The values in NumPy, unless JAX is tracing them and they cannot be known."""
    try:
        return np.asarray(values)
    except TypeError:
        return None


def _kind(values: Any) -> str:
    """NumPy's letter for the type of the elements. It never reads them, as they may be traced."""
    return str((values if hasattr(values, "dtype") else np.asarray(values)).dtype.kind)


def _library_of(*arrays: Any) -> Any:
    for array in arrays:
        if hasattr(array, "__array_namespace__") and array.__array_namespace__() is not np:
            return array.__array_namespace__()
    return np

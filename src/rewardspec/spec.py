"""From a reward in any language to its machine (Camacho et al. 2019, Definitions 6 and 7)."""

import operator
import warnings
from collections.abc import Hashable, Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from rewardspec.arguments import instance_of
from rewardspec.automata import Automaton, map_outputs, product, stop_after
from rewardspec.budget import check_limit, current_limits, limits, working_on
from rewardspec.errors import Error, LimitError, RewardWarning, SpecError
from rewardspec.exclusive import exclusive_groups, refuse_misspelt
from rewardspec.kernels import without_waiting
from rewardspec.languages import LANGUAGES, front_end
from rewardspec.languages.logic.composition import keeping_conjuncts
from rewardspec.languages.names import Declared, check_atoms
from rewardspec.languages.names.reading import plain_text, text_of
from rewardspec.languages.syntax.source import Source
from rewardspec.languages.terms import Terms
from rewardspec.lazy import LazyMachine, as_lazy, from_conjuncts, refuse_laps
from rewardspec.machine import Fired, RewardMachine, assemble, paying, suggest_lazy
from rewardspec.rewards import Pay, Reward, RewardFunction, finding_codes
from rewardspec.sums import sum_of

Exclusive = bool | Iterable[Iterable[str]]

_NODES_TO_TRY_LAZY = 500_000
_NODES_COMPILED_AGAIN, _FOR_EACH_OF_THE_MACHINES = 1_000_000, 8
# For `verdicts`: a formula's own automaton stays at hand for as long as its machine's does.
_at_hand: WeakValueDictionary[Hashable, Automaton[bool]] = WeakValueDictionary()
_keeping: WeakKeyDictionary[Automaton[Fired], Automaton[bool]] = WeakKeyDictionary()


def compile(
    text: str | tuple[Any, ...],
    language: str = "ltlf",
    *,
    value: float | RewardFunction = 1.0,
    pay: Pay = "every",
    ends: bool = False,
    required: bool = False,
    cost: bool = False,
    name: str | None = None,
    exclusive: bool | Iterable[Iterable[str]] = (),
    objects: Mapping[str, Iterable[str | int]] | None = None,
    propositions: Iterable[str] | None = None,
    constants: Mapping[str, Any] | None = None,
    ignore: Iterable[str] = (),
    lazy: bool = False,
    max_length: int | None = None,
    max_depth: int | None = None,
    max_states: int | None = None,
    max_nodes: int | None = None,
) -> RewardMachine:
    """Compile a task, written as a formula, to a reward machine.

    Add machines with `+` to pay several rewards, in any mix of languages.

    Args:
        text: The formula. One of LTL may be nested tuples, as in `("eventually", "goal")`.
        language: `ltlf`, `ltl`, `pltl`, `safe`, `cosafe`, `ldlf`, `ltlre`, `regex`, `fltl`,
            `golog`, `tla`, `english`, `pddl3` or `declare`.
        value: A finite number, or a function of an `Experience`.
        pay: On `"every"` step at which the formula is satisfied, only `"once"`, or at the `"end"`:
            on the episode's last step, if the whole trace satisfies it.
        ends: Whether the whole machine stops after this payment.
        required: Whether the whole machine stops once this reward can no longer be earned.
        cost: Whether the amount goes to `info["cost"]`, and not into the reward.
        name: What explanations and `info` call the reward. The default is `"reward"`.
        exclusive: Groups of propositions of which at most one holds on a step, or `True` for
            all. It informs shaping, checks and drawings, and never changes what is paid.
        objects: The objects of each type, for `forall` and `exists`.
        propositions: The names that the labels give. Any other atom is then an error.
        constants: The number or text for each name that the formula writes as `@name`. In a
            comparison, any other `@name` is the value of that label.
        ignore: Codes of `rs.check` findings that are intended.
        lazy: Keep a conjunction, and any sum with this machine, as its small factors. The result
            is an `rs.LazyMachine`, for tasks that are too large to multiply out.
        max_length: As in `rs.limits`, and so are the other three.

    Returns:
        The minimal `RewardMachine` that pays `value` when the labels so far satisfy the formula.
        In `ltl` it pays for each lap, and the formula holds if the laps never stop. In `pddl3` it
        has one more reward for each preference, and a large problem's machine is lazy.

    Raises:
        SpecError: The formula or a setting is wrong.
        LimitError: The formula or its automaton is too large.

    Example:
        >>> machine = rs.compile("F(key & F door)", pay="once")  # get the key, then reach the door
        >>> machine.run([{"door"}, {"key"}, {"door"}])
        [0.0, 0.0, 1.0]
    """
    if not isinstance(text, str):
        with limits(max_length=max_length, max_depth=max_depth):
            text = text_of(text)
    reader = front_end(language)
    instance_of(lazy, bool, "lazy is true or false")
    members = checked_objects({} if objects is None else objects)
    declared = Declared.of(propositions, constants).for_text(text)
    called = "reward" if name is None else name
    reward = Reward(
        *(called, value, pay, ends, language, text),
        ignore=finding_codes(ignore),
        required=required,
        cost=cost,
        objects=tuple((kind, tuple(names)) for kind, names in members.items()),
        propositions=declared.propositions,
        constants=declared.constants,
    )
    if ends and pay == "end":
        warnings.warn(
            f"Reward {called!r} is paid when the episode is over, so ends=True does nothing. To "
            'end the episode as soon as the formula is satisfied, use pay="once".',
            RewardWarning,
            stacklevel=2,
        )
    with (
        limits(
            max_length=max_length, max_depth=max_depth, max_states=max_states, max_nodes=max_nodes
        ),
        working_on(f"reward {name!r}" if name else "the formula"),
    ):
        check_limit("max_length", len(text))
        with plain_text(text, language, reward.constants) as plain:
            source = _source(reward, plain)
            if hasattr(reader, "is_infinite"):
                reward = replace(reward, laps=reader.is_infinite(source))
            if hasattr(reader, "terms") and (terms := reader.terms(source)):
                machine = _machine_of_terms(terms, reward, source, exclusive, lazy)
            else:
                machine = (_lazy_machine if lazy else _whole_machine)(reward, source, exclusive)
    check_atoms(machine.propositions, text, language, declared)
    refuse_misspelt(machine.exclusive, machine.propositions)
    return machine


def _whole_machine(reward: Reward, source: Source, exclusive: Exclusive) -> RewardMachine:
    try:
        satisfied = front_end(reward.language).translate(source)
    except LimitError as error:
        if not reward.laps and _has_small_conjuncts(reward, source):
            suggest_lazy(error, "in rs.compile")
        raise
    return _machine_for(_understood(reward, source), satisfied, exclusive)


def _lazy_machine(reward: Reward, source: Source, exclusive: Exclusive) -> LazyMachine:
    refuse_laps([reward])
    with keeping_conjuncts() as conjuncts:
        rest = front_end(reward.language).translate(source)
    reward = _understood(reward, source)
    if not conjuncts:
        return as_lazy(_machine_for(reward, rest, exclusive))
    return from_conjuncts(conjuncts, reward, rest.variables, exclusive)


def _machine_of_terms(
    terms: Terms, reward: Reward, source: Source, exclusive: Exclusive, lazy: bool
) -> RewardMachine:
    main = None
    if terms.main == source.text:
        main = _lazy_machine(reward, source, ())
    elif terms.main:
        own = replace(reward, text=terms.main, objects=(), constants=())
        with _quiet():
            main = _lazy_machine(own, Source(own.text), ())
    machine = sum_of(terms, reward, main, lazy)
    return replace(machine, exclusive=exclusive_groups(exclusive, machine.propositions))


def _quiet() -> AbstractContextManager[Any]:
    """For reading a text again, whose warnings have been given."""
    return warnings.catch_warnings(action="ignore", category=RewardWarning)


def _has_small_conjuncts(reward: Reward, source: Source) -> bool:
    """Whether `lazy=True` would compile it, as far as a moment's work can tell."""
    allowed = current_limits()
    small = limits(max_nodes=min(allowed.max_nodes, _NODES_TO_TRY_LAZY))
    with suppress(Error), small, _quiet(), without_waiting(), keeping_conjuncts() as conjuncts:
        front_end(reward.language).translate(source)
        return bool(conjuncts)
    return False


def _understood(reward: Reward, source: Source) -> Reward:
    paraphrase = getattr(front_end(reward.language), "paraphrase", None)
    return replace(reward, understood=paraphrase(source)) if paraphrase else reward


def _machine_for(reward: Reward, satisfied: Automaton[bool], exclusive: Exclusive) -> RewardMachine:
    machine = assemble(paying(satisfied, once=reward.pay == "once"), [reward], exclusive)
    _at_hand[_key(reward)] = _keeping[machine.core] = satisfied
    return machine


def source_of(reward: Reward) -> Source:
    with plain_text(reward.text, reward.language, reward.constants) as plain:
        return _source(reward, plain)


def _source(reward: Reward, plain: str) -> Source:
    objects = {kind: list(names) for kind, names in reward.objects}
    return Source(
        plain,
        objects,
        propositions=reward.propositions,
        constants=dict(reward.constants),
        ignore=reward.ignore,
    )


def verdicts(reward: Reward, machine: RewardMachine) -> Automaton[bool] | None:
    """Whether the trace so far satisfies the formula of a machine's reward, however that is paid.

    A machine forgets this as soon as it makes no difference to the pay. So, unless it is at hand,
    the formula is compiled again, if that is not out of proportion to the machine. `None` if it is,
    if there is no formula, or if a file did not keep its objects. On infinite traces no prefix has
    a verdict, and this gives the laps. Where a language's meaning was corrected, a stored machine
    keeps the one by which it pays.
    """
    if not reward.language:
        return None
    if machine.rewards == (reward,) and reward.pay == "end" and not reward.required:
        return map_outputs(machine.automaton, bool)  # Nothing made it forget.
    known = _at_hand.get(_key(reward))
    earlier = getattr(reward.language in LANGUAGES and front_end(reward.language), "earlier", None)
    if known is not None and (not earlier or _keeping.get(machine.core) is known):
        return known
    room = _NODES_COMPILED_AGAIN + _FOR_EACH_OF_THE_MACHINES * machine.core.num_nodes
    try:
        with limits(max_nodes=min(current_limits().max_nodes, room)), _quiet():
            check_limit("max_length", len(reward.text))
            source = source_of(reward)
            satisfied = known or front_end(reward.language).translate(source)
            stored: Automaton[bool] | None = earlier(source) if earlier else None
            if stored and _agrees(stored, reward, machine) > _agrees(satisfied, reward, machine):
                return stored
    except Error:
        return None
    return _at_hand.setdefault(_key(reward), satisfied)


def _agrees(satisfied: Automaton[bool], reward: Reward, machine: RewardMachine) -> bool:
    """Whether the machine pays the reward just as these verdicts would have it, until it stops."""
    if reward not in machine.rewards:
        return False
    own = Fired([machine.rewards.index(reward)])
    paid = stop_after(satisfied, bool, False) if reward.pay == "once" else satisfied
    meant = product(machine.automaton, paid, lambda due, holds: due | own if holds else due - own)
    pairs = product(machine.automaton, assemble(meant, machine.rewards).core, operator.eq)
    return all(pairs.outputs)


def _key(reward: Reward) -> Hashable:
    return reward.language, reward.text, reward.objects, reward.propositions, reward.constants


def checked_objects(objects: Mapping[str, Iterable[str | int]]) -> dict[str, list[str]]:
    shape = "objects gives each type a list of names, such as {'room': ['hall', 'kitchen']}"
    checked: dict[str, list[str]] = {}
    for kind, members in instance_of(objects, Mapping, shape).items():
        if isinstance(members, str) or not isinstance(members, Iterable):
            raise SpecError(f"{shape}, but {kind!r} has {members!r}.")
        names = checked[kind] = []
        for member in members:
            if isinstance(member, bool) or not isinstance(member, str | int) or member == "":
                raise SpecError(f"{shape}, but {kind!r} has {member!r}.")
            names.append(str(member))
            check_limit("max_length", len(names))
        if isinstance(members, set | frozenset):
            names.sort()
    return checked

"""Finding the mistakes in a reward before any training."""

import warnings
import weakref
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from rewardspec.analysis.check.factors import factor_findings
from rewardspec.analysis.check.failures import early_failure, failure_goes_on
from rewardspec.analysis.check.findings import Checks
from rewardspec.analysis.check.finite import finite_traces
from rewardspec.analysis.check.phrases import surprising_phrases
from rewardspec.analysis.check.report import CODES, FACTORS_ONLY, Finding
from rewardspec.analysis.traces import check_arguments
from rewardspec.arguments import finite
from rewardspec.budget import working_on
from rewardspec.errors import LimitError, RewardWarning, SpecError, did_you_mean
from rewardspec.lazy import LazyMachine, as_lazy
from rewardspec.machine import Fired, RewardMachine, essentials, inessentials
from rewardspec.memoryless import paid_by
from rewardspec.shaping import Shaping

__all__ = ["Finding", "check", "warn_once"]

_REWRITE = "Rewrite its formula as the finite-trace finding says. No other setting will mend it."

# By `id`, since comparing large machines is slow: the shapings checked, and the warnings given.
_done: dict[int, set[Hashable]] = {}


def check(
    machine: RewardMachine, shaping: Shaping | None = None, *, env_reward: float = 0.0
) -> list[Finding]:
    """Look for reward mistakes before training, such as a loop that an agent could exploit.

    Only the labels that `exclusive` and the comparisons allow are considered. A finding is left
    out if one of the rewards that it concerns lists its code in `ignore`. A lazy machine is
    examined one factor at a time, and its last finding, `factors-only`, says so.

    Args:
        machine: The task.
        shaping: The shaping that will be used, so that its potentials are checked too.
        env_reward: As in `rs.wrap`. If it is not 0, a task that is over may not end the episode.

    Returns:
        A list of `Finding`s, which is empty for a sound task.

    Raises:
        SpecError: An `ignore` lists a code that does not exist.

    Example:
        >>> [finding.code for finding in rs.check(rs.compile("G !lava"))]
        ['paid-for-idling']
    """
    check_arguments("rs.check", machine, shaping)
    finite(env_reward, "env_reward, the weight of the environment's reward,")
    ignoring = _ignoring(machine)
    examine = partial(_examined, shaping=shaping, env_reward=env_reward)
    with working_on("the checks"):
        if isinstance(machine, LazyMachine):
            findings = list(factor_findings(machine, examine, env_reward))
        else:
            findings = [each for part in _without_aside(machine) for each in examine(part)]
        findings[:0] = surprising_phrases(machine, ignoring["surprising-phrase"])
    ignored = {code: {machine.rewards[i].name for i in own} for code, own in ignoring.items()}
    return [finding for finding in findings if ignored[finding.code].isdisjoint(finding.rewards)]


def _without_aside(machine: RewardMachine) -> Iterator[RewardMachine]:
    """The machine; or of a large sum, its essentials and then each other reward alone."""
    left_out = paid_by(*inessentials(machine))
    if not left_out:
        yield essentials(machine)
        return
    rewards = (
        replace(r, ignore=CODES) if i in left_out else r for i, r in enumerate(machine.rewards)
    )
    yield replace(essentials(machine), rewards=tuple(rewards))
    lazy = as_lazy(machine)
    for part, factor in zip(lazy.parts, lazy.factors, strict=True):
        if left_out.issuperset(part.rewards):
            yield replace(factor, core=part.automaton)


def _examined(machine: RewardMachine, shaping: Shaping | None, env_reward: float) -> list[Finding]:
    ignoring = _ignoring(machine)
    index_of = {reward.name: index for index, reward in enumerate(machine.rewards)}

    def concerned(findings: Iterable[Finding]) -> Fired:
        return Fired(index_of[name] for finding in findings for name in finding.rewards)

    checks = Checks(machine)
    never, forever = list(checks.unsatisfiable()), list(checks.paid_forever())
    # One cause gives one finding, so a reward reported as endless is not also a cycle.
    excused = checks.endless | concerned(forever) | ignoring["reward-cycle"]
    idling = list(checks.paid_for_idling())
    collapsed = list(finite_traces(machine, ignoring["finite-trace"], concerned(idling)))
    repeated = [
        replace(finding, remedy=_REWRITE)
        if concerned([finding]) & concerned(collapsed)
        else finding
        for finding in (*forever, *checks.reward_cycles(excused))
    ]
    findings = [
        *collapsed,
        *never,
        *idling,
        *repeated,
        *failure_goes_on(machine, checks.graph, checks.waits[0], concerned(never), env_reward),
        *early_failure(machine, checks.graph, checks.waits[0]),
        *checks.unused_propositions(concerned(never)),
        *(checks.flat_potentials(shaping) if shaping else ()),
    ]
    return [finding for finding in findings if not concerned([finding]) & ignoring[finding.code]]


def count_as_checked(machine: RewardMachine) -> None:
    """Keep `warn_once(machine)` quiet."""
    _done_for(machine).add((None, False, True))


def _done_for(machine: RewardMachine) -> set[Hashable]:
    if id(machine) not in _done:
        weakref.finalize(machine, _done.pop, id(machine), None)
    return _done.setdefault(id(machine), set())


def warn_once(
    machine: RewardMachine,
    shaping: Shaping | None = None,
    env_reward: float = 0.0,
    terminate: bool = True,
) -> None:
    """Raise each finding as a warning, from the caller's caller, unless this machine has before."""
    done = _done_for(machine)
    setting = (shaping and (shaping.gamma, shaping.kind), bool(env_reward), terminate)
    if setting in done:
        return
    try:
        texts = [
            f"{finding}\n  If it is intended, give the reward ignore=[{finding.code!r}]."
            for finding in check(machine, shaping, env_reward=env_reward)
            if finding.code != FACTORS_ONLY and (terminate or finding.code != "failure-goes-on")
        ]
    except LimitError as error:
        texts = [f"The rewards were not checked. {error}"]
    new = [text for text in texts if text not in done]
    done.update([setting, (None, *setting[1:]), *new])
    for text in new:
        warnings.warn(text, RewardWarning, stacklevel=3)


def _ignoring(machine: RewardMachine) -> dict[str, Fired]:
    """For each code, the rewards that ignore it."""
    for reward in machine.rewards:
        for code in reward.ignore:
            if code not in CODES:
                raise SpecError(
                    f"Reward {reward.name!r} ignores {code!r}, but no finding has that code."
                    f"{did_you_mean(code, CODES)} The codes are {', '.join(CODES)}."
                )
    rewards = list(enumerate(machine.rewards))
    return {code: Fired(i for i, reward in rewards if code in reward.ignore) for code in CODES}

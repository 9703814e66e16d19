"""Preferences as rewards, which between them pay the metric."""

from collections import Counter
from collections.abc import Hashable, Iterator

from rewardspec.budget import working_on
from rewardspec.languages.pddl3.conditions import Condition, as_text, negation, number_of
from rewardspec.languages.pddl3.grounding import Preference
from rewardspec.languages.pddl3.meaning import Translator
from rewardspec.languages.pddl3.metric import weights
from rewardspec.languages.pddl3.problem import Problem
from rewardspec.languages.pddl3.start import warn_of_broken
from rewardspec.languages.syntax.scanner import Atom
from rewardspec.languages.terms import Term

# A penalty's formula is our negation, so advice on how to write it would not help.
_INTENDED = ("finite-trace",)
_IF_NEVER_VIOLATED = (*_INTENDED, "unsatisfiable", "unused-proposition")


def weighed(preferences: list[Preference], problem: Problem) -> list[Term]:
    """A reward for each, but for the members of a family that no labels can violate.

    A family that has no other keeps one reward, so that its name is still there.
    """
    sizes = Counter(each.name.lower() for each in preferences)
    families = {each.name.lower() for each in preferences if each.objects}
    weight_of = weights(problem, {name for name in sizes.keys() - families if sizes[name] == 1})
    translator, uses, found = Translator(problem), Counter[str](), []
    members = [
        (each, count)
        for each, count in _distinct(preferences)
        if not each.objects or _can_fail(each, translator)
    ]
    emptied = problem.preferences.keys() - {each.name.lower() for each, _ in members}
    spelt = (name for key, name in problem.preferences.items() if key in emptied)
    members += [(Preference(name, (), True), 1) for name in spelt]
    trivial: dict[str, Condition] = {}
    for (given, objects, kept), count in members:
        name = _name(given, objects)
        value, if_violated = weight_of[given.lower()]
        condition = negation(kept) if if_violated else kept
        with working_on(f"the preference {name}"):
            satisfied = translator.automaton(condition)
        uses[name] += 1
        name += f" ({uses[name]})" * (uses[name] > 1)
        if value and len(satisfied.outputs) <= 2 and satisfied.outputs[-1] == if_violated:
            trivial[name] = kept
        about = f"{name} is {'violated' if if_violated else 'kept'}"
        text = as_text(condition, about, problem.has_init)
        ignore = _IF_NEVER_VIOLATED if if_violated and not any(satisfied.outputs) else _INTENDED
        found.append(Term(name, count * value, text, satisfied, ignore))
    warn_of_broken(trivial, problem)
    return found


def _name(given: str, objects: tuple[str, ...]) -> str:
    return Atom(given or "preference", objects).name()


def _can_fail(member: Preference, translator: Translator) -> bool:
    with working_on(f"the preference {_name(member.name, member.objects)}"):
        return any(translator.automaton(negation(member.condition)).outputs)


def _distinct(preferences: list[Preference]) -> Iterator[tuple[Preference, int]]:
    """The first of those in a family that say the same, as for (a, b) and (b, a); and how many."""
    numbers: dict[Hashable, int] = {}
    alike: dict[tuple[str, int], list[Preference]] = {}
    for each in preferences:
        key = each.name.lower(), number_of(each.condition, numbers)
        alike.setdefault(key, []).append(each)
    return ((members[0], len(members)) for members in alike.values())

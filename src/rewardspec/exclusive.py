"""The `exclusive` setting: groups of propositions of which at most one holds on a step."""

from collections.abc import Collection, Iterable

from rewardspec.arguments import list_of
from rewardspec.atoms import canonical_name
from rewardspec.errors import SpecError, did_you_mean


def exclusive_groups(
    exclusive: bool | Iterable[Iterable[str]], propositions: Collection[str]
) -> tuple[tuple[str, ...], ...]:
    """The `exclusive` setting, checked, as sorted groups of the machine's own propositions."""
    if isinstance(exclusive, bool):
        exclusive = [propositions] if exclusive else []
    shape = "exclusive is true, or a list of groups such as [['wood', 'iron']]"
    groups = set()
    for group in list_of(exclusive, object, shape):
        given = list_of(group, str, f"{shape}; a group lists names")
        names = [name if name in propositions else canonical_name(name) for name in given]
        groups.add(tuple(sorted(set(names))))
    return tuple(sorted(group for group in groups if len(group) > 1))


def refuse_misspelt(groups: Iterable[Collection[str]], propositions: Collection[str]) -> None:
    """A group may list names that only other tasks use, so only a near miss is a mistake."""
    for group in groups:
        left_out = sorted(set(propositions).difference(group))
        for name in sorted(set(group).difference(propositions)):
            lookalikes = [other for other in left_out if _digits(other) == _digits(name)]
            if hint := did_you_mean(name, lookalikes, likeness=0.75):
                raise SpecError(
                    f"exclusive names {name!r}, which no reward uses.{hint} If not, remove it."
                )


def _digits(name: str) -> str:
    """Names that differ in their numbers, as `room1` and `room2` do, are no slip of the finger."""
    return "".join(filter(str.isdigit, name))

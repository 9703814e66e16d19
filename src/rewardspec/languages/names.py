"""The names that a user declares beside a formula."""

from collections.abc import Iterable

from rewardspec.arguments import list_of
from rewardspec.atoms import canonical_name


def checked_propositions(propositions: Iterable[str] | None) -> tuple[str, ...] | None:
    """The `propositions` setting, sorted and spelt as a machine spells its own."""
    if propositions is None:
        return None
    names = list_of(propositions, str, "propositions lists names, such as ['key', 'door']")
    return tuple(sorted({canonical_name(name.strip()) for name in names}))

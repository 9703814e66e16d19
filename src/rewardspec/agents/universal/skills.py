"""All that training leaves, none of which depends on a task."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rewardspec.agents.deep.actions import Actions
from rewardspec.agents.universal.counts import Counts
from rewardspec.agents.universal.network import OptionNetwork, Weights
from rewardspec.agents.universal.options import Option
from rewardspec.agents.universal.planning import Route
from rewardspec.agents.universal.steps import StepStore
from rewardspec.arrays import Floats, Mask
from rewardspec.atoms import as_comparison

PLACES = 32
_MOST_REMEMBERED = 4096


@dataclass(eq=False)
class Skills:
    """A network that can follow any option, and where in the world each label holds.

    Attributes:
        truths: `[label, proposition]`.
        commonness: For each label, on how many stored steps it held.
        places: `[label × place]`, observations just after a step with the label.
        goes_on: `[label, place]`, false where the environment ended the episode there.
        error: How far the values of options with two goals were off at last, as a share.
        gamma: The discount of the network, which may be below the user's `task_gamma`.
        limit: The most steps in an episode.
        stride: For how many steps an action was held, when its value was learned.
    """

    network: OptionNetwork
    weights: Weights
    actions: Actions
    propositions: tuple[str, ...]
    truths: Mask
    commonness: Any
    places: list[Any]
    goes_on: Mask
    counts: Counts | None
    error: float
    gamma: float
    task_gamma: float
    limit: int
    stride: int

    def __post_init__(self) -> None:
        self.weights, self.places = jax.device_put((self.weights, self.places))
        self.value_of = lru_cache(_MOST_REMEMBERED)(self._value_of)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "value_of"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @cached_property
    def labels(self) -> list[frozenset[str]]:
        return [frozenset(compress(self.propositions, row)) for row in self.truths]

    def labels_for(self, names: Iterable[str]) -> list[frozenset[str]]:
        """`labels`, with any of these comparisons that is the opposite of one from training."""
        opposites = {
            each.name: each.opposite.name
            for each in map(as_comparison, names)
            if each and each.opposite.name in self.propositions
        }
        return [
            label | {name for name, opposite in opposites.items() if opposite not in label}
            for label in self.labels
        ]

    def _value_of(self, route: Route) -> Floats:
        """`[label, place]`."""
        values = _values(self.network, self.weights, self.places, route.option(self.network.slots))
        return np.asarray(values, float).reshape(self.goes_on.shape)


def sample_places(
    store: StepStore, labels: int, random: np.random.Generator
) -> tuple[Any, list[Any], Mask]:
    """`commonness`, `places` and `goes_on`. A label that is no longer stored leads nowhere."""
    places, held = store.places, store.labels
    commonness = np.bincount(held, minlength=labels)
    by_label = np.split(places[np.argsort(held, kind="stable")], commonness.cumsum()[:-1])
    drawn = [random.choice(own if len(own) else places, PLACES) for own in by_label]
    steps = store.take(np.concatenate(drawn))
    goes_on = ~steps.terminated.reshape(labels, PLACES) & (commonness > 0)[:, None]
    return commonness, steps.next_obs, goes_on


@partial(jax.jit, static_argnums=0)
def _values(network: OptionNetwork, weights: Weights, obs: list[Any], option: Option) -> Any:
    each = jax.tree.map(lambda part: jnp.broadcast_to(part, (len(obs[0]), *part.shape)), option)
    return network.best(weights, obs, each)[1]

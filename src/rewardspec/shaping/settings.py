"""The shaping term, and the settings that wrappers, learners and replay buffers share."""

import math
import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from rewardspec.arguments import discount_factor, finite, function_of, instance_of
from rewardspec.arrays import Floats
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.kernels import kernel
from rewardspec.lazy import LazyMachine
from rewardspec.machine import RewardMachine
from rewardspec.shaping.machine_potentials import PotentialKind, known_kind, potentials


@kernel
def shaping_term(discount: Any, potential: Any, next_potential: Any, terminated: Any) -> Any:
    """F = γΦ(next) − Φ(current), where Φ is 0 after a termination (Theorem 1, equation 2).

    It is plain arithmetic, so it serves numbers, NumPy and JAX arrays, and compiled loops.
    """
    return discount * next_potential * (1 - terminated) - potential


@dataclass(frozen=True)
class Shaping:
    """Settings for potential-based reward shaping, which keeps the optimal policies.

    The potential is Φ(obs, q) = the machine's potential of q + `extra(obs, q)`.

    Attributes:
        gamma: The learner's discount; 1 for an undiscounted problem whose episodes all end.
        kind: The machine's potential, as in `rs.potentials`; `None` leaves only `extra`.
            `"margin"` also rises as each comparison's variable nears the threshold that matters.
        extra: Your own potential, a function of the bare observation and the machine state.
        undiscounted: Pay Φ(next) − Φ(current) although the learner discounts, as section 5 of the
            1999 paper considers. The optimal policy may then change, so it gives a warning.

    Example:
        >>> task = rs.compile("F(coffee & F office)", pay="once", exclusive=True)
        >>> env = rs.wrap(gym.make("rewardspec/Office-v0"), task, shaping=rs.Shaping(0.9))
    """

    gamma: float
    _: KW_ONLY
    kind: PotentialKind | None = "-value"
    extra: Callable[[Any, int], float] | None = None
    undiscounted: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", discount_factor(self.gamma))
        if self.kind is not None:
            known_kind(self.kind)
        if self.extra is not None:
            function_of(self.extra, "extra", "obs", "q")
        instance_of(self.undiscounted, bool, "undiscounted is True or False")
        if self.discount != self.gamma:
            warnings.warn(
                f"undiscounted=True pays Φ(next) − Φ(current) to a learner that discounts by "
                f"{self.gamma}. The optimal policy may change; rs.audit_shaping says if it does.",
                RewardWarning,
                stacklevel=3,
            )

    @property
    def discount(self) -> float:
        """The γ in the shaping term."""
        return 1.0 if self.undiscounted else self.gamma

    def machine_potentials(self, machine: RewardMachine) -> Floats:
        """The machine's part of Φ.

        Returns:
            An array with the potential of each machine state, as from `rs.potentials`.

        Example:
            >>> rs.Shaping(0.9).machine_potentials(rs.compile("F goal", pay="once")).tolist()
            [-1.0, 0.0]
        """
        if self.kind is None and isinstance(machine, LazyMachine):
            return list(map(np.zeros, machine.stepper.sizes))  # type: ignore[return-value]
        if self.kind is None:
            return np.zeros(machine.num_states)
        return potentials(machine, self.gamma, kind=self.kind)

    def extra_potential(self, obs: Any, q: int) -> float:
        """Your part of Φ.

        Returns:
            `extra(obs, q)`, checked to be a finite number; 0 where there is no `extra`.

        Example:
            >>> rs.Shaping(0.9, extra=lambda obs, q: -abs(obs)).extra_potential(3, 0)
            -3.0
        """
        return 0.0 if self.extra is None else finite(self.extra(obs, q), "A potential")

    def term(self, potential: Any, next_potential: Any, terminated: Any, duration: Any = 1) -> Any:
        """The shaping reward of a step, or of arrays of steps. A truncation is no termination.

        For an action that lasts `duration`, this is the paper's SMDP form, with γ = exp(−β).

        Returns:
            γ^duration · `next_potential` − `potential`. After a termination, the first part is 0.

        Example:
            >>> rs.Shaping(0.5).term(-4.0, -2.0, terminated=False)
            3.0
        """
        return shaping_term(self.discount**duration, potential, next_potential, terminated)

    def require_discount(self, learner_gamma: float) -> None:
        """Raise a `SpecError` unless a learner's discount is the one that the shaping assumes.

        Example:
            >>> rs.Shaping(0.9).require_discount(0.9)
        """
        if not math.isclose(learner_gamma, self.gamma, rel_tol=1e-7):
            raise SpecError(
                f"The learner discounts by gamma={learner_gamma}, but the shaping assumes "
                f"{self.gamma}, so it could change the optimal policy. Give the shaping "
                f"gamma={learner_gamma}; for Φ(next) − Φ(current), add undiscounted=True."
            )

"""The papers' experiments, as `rewardspec reproduce` knows them.

A protocol is a function that returns an `Experiment`. Its keywords are the command's options that
it takes, and their defaults are the protocol's own.
"""

import inspect
import pkgutil
from typing import Any

from rewardspec.arguments import whole_number
from rewardspec.errors import SpecError, did_you_mean
from rewardspec.experiments.runner.jobs import Experiment

_PROTOCOLS = {
    "office": "figure3:office",
    "craft": "figure3:craft",
    "water": "water:water",
    "cheetah": "cheetah:cheetah",
    **{name: f"any_formula:{name}" for name in ("letters", "flat", "conveyor", "zones")},
    "ng-grid": "ng:ng_grid",
    "ng-flags": "ng:ng_flags",
}


def plan(name: str, **options: Any) -> Experiment:
    """The named experiment. An option that is `None` keeps the protocol's default."""
    if name not in _PROTOCOLS:
        raise SpecError(
            f"There is no experiment {name!r}.{did_you_mean(name, _PROTOCOLS)} "
            f"Choose from {', '.join(_PROTOCOLS)}."
        )
    protocol = pkgutil.resolve_name(f"{__package__}.{_PROTOCOLS[name]}")
    taken = inspect.signature(protocol).parameters
    given = {option: value for option, value in options.items() if value is not None}
    for option, value in given.items():
        if option not in taken:
            others = ", ".join(f"--{other}" for other in taken)
            raise SpecError(f"--{option} does not apply to {name}, which takes {others}.")
        if option in ("runs", "steps", "seed"):
            whole_number(value, f"--{option}", least=0 if option == "seed" else 1)
    experiment: Experiment = protocol(**given)
    return experiment

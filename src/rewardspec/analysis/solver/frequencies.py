"""Whether outcomes were drawn with the stated probabilities, in a test that hardly ever errs."""

from collections.abc import Sequence
from math import lgamma, log

_FALSE_ALARMS = 1e-9
_CONCENTRATIONS = (1, 30, 1000)


def is_refuted(chances: Sequence[float], counts: Sequence[int], tests: int) -> bool:
    """Whether a forecaster who learns from the counts predicts them far better than `chances`.

    Under true chances, the ratio of the likelihoods is a martingale. So by Ville's inequality, one
    of `tests` such calls errs with a probability below 10⁻⁹, however the sampling was steered.
    """
    seen = [(chance, count) for chance, count in zip(chances, counts, strict=True) if count]
    total, bound = sum(counts), log(tests * len(_CONCENTRATIONS) / _FALSE_ALARMS)
    stated = sum(count * log(chance) for chance, count in seen)
    # The forecaster has a Dirichlet prior around the stated chances.
    return -stated > bound and any(
        sum(lgamma(weight * chance + count) - lgamma(weight * chance) for chance, count in seen)
        - (lgamma(weight + total) - lgamma(weight))
        > stated + bound
        for weight in _CONCENTRATIONS
    )

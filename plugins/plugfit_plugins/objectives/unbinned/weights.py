"""The weights of events."""

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

NO_LIKELIHOOD = (
    "a fit of weighted events has none. Use its errors, a profile or the bootstrap; or fit the "
    "events without weights, with the background or the efficiency in the model."
)
FEWEST_EFFECTIVE = 20  # events; with fewer, a 95% interval from the sandwich may cover only 90%
_CANCELLED = 1e-9  # of the weights' sizes: a sum this small is rounding


def checked_scale(weights: Floats) -> float:
    """Σw/Σw², the factor that makes the cost nearly -2 ln L whatever the weights' unit is.

    Raises InputError unless they add up to a positive number.
    """
    total, size = weights.sum(), np.abs(weights).sum()
    if not total > _CANCELLED * size:
        amount = "nothing" if total >= -_CANCELLED * size else f"{total:g}"
        raise pf.InputError(
            f"The weights sum to {amount}, so the events stand for no density. Give weights with a "
            "positive sum; sWeights add up to the yield of their component."
        )
    shares = weights / size  # whose squares cannot overflow
    return float(shares.sum() / (shares @ shares) / size)


def effective_count(weights: Floats) -> float:
    """(Σw)²/Σw²: so many events of equal weight would tell as much."""
    return checked_scale(weights) * float(weights.sum())

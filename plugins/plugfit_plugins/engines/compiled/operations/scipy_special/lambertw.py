"""Lambert's W on the two branches where it is real, 0 and −1."""

import math
from typing import Any

import numpy as np
from scipy import special as sp

from ...untraceable import Untraceable
from ..arguments import as_array
from ..declare import add_derivatives, traces

_HALLEY_STEPS = 3  # each triples the digits, and the guesses have at least one
_NEAR_BRANCH_POINT = -0.2  # where the two guesses for the branch −1 are about as good

add_derivatives(sp.wrightomega, lambda f, a: f / (1 + f))


def _guess(z: Any) -> Any:
    """Right to a few percent, with a form for each sign of z."""
    logarithm = np.log1p(z)
    near_branch = 1 / np.sqrt(2 * math.e * z + 2) + (1 / (math.e - 1) - math.sqrt(0.5))
    negative = math.e * z / (1 + 1 / near_branch)
    return np.where(z < 0, negative, logarithm * (1 - np.log1p(logarithm) / (2 + logarithm)))


def _lower_guess(z: Any) -> Any:
    """For the branch −1: the series at the branch point, or the expansion for z near 0."""
    p, logarithm = np.sqrt(2 * math.e * z + 2), np.log(-z)
    near_zero = logarithm - np.log(-logarithm) * (1 - 1 / logarithm)
    return np.where(z < _NEAR_BRANCH_POINT, -1 - p - p * p / 3 - 11 / 72 * p**3, near_zero)


@traces("scipy.special.lambertw")
def _lambertw(z: Any, k: int = 0, tol: float = 0.0) -> Any:
    z = as_array(z)
    if k not in (0, -1) or z.dtype.kind == "c":
        raise Untraceable("it calls lambertw where that is not real")
    w = _lower_guess(z) if k else _guess(z)
    for _ in range(_HALLEY_STEPS):
        miss = w - z * np.exp(-w)
        w = w - miss / (w + 1 - (w + 2) * miss / (2 * w + 2))
    return w.astype(complex)

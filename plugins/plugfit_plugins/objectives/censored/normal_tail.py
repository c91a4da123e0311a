"""The logarithm of the normal distribution function, in operations that compile to vectors.

SciPy's `log_ndtr` and its derivative take one number at a time, and would take most of a fit's.
"""

import math
from typing import Any

import numpy as np
from scipy import special

_FAR = -25.0  # below this, Φ² would underflow in a second derivative
_TINY = 1e-20  # keeps a root's derivative finite, and is lost to rounding elsewhere


def _inverse_mills_squared(z: Any) -> Any:
    """(φ/Φ)² in the far tail, from Mills's series. It is right to 1e-9 there, and never 0."""
    return z * z + 2 - 3 / (z * z + 16 / 3)


def log_normal_cdf(z: Any) -> Any:
    """ln Φ(z). The series carries it on from the farthest point at which Φ itself is used."""
    # This is max(z, _FAR). Written as that, it would look like a kink in the likelihood.
    depth = _FAR - z
    beyond = 0.5 * (depth + np.sqrt(depth * depth + _TINY))
    near = z + beyond
    ratio = np.sqrt(_inverse_mills_squared(near) / _inverse_mills_squared(z))
    return np.log(0.5 * special.erfc(near * -math.sqrt(0.5)) * ratio) + 0.5 * beyond * (z + near)

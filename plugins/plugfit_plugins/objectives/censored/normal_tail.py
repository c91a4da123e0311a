"""The logarithm of the normal distribution function, in operations that compile to vectors.

SciPy's `log_ndtr` and its derivative take one number at a time, and would take most of a fit's.
"""

import math
from typing import Any

import numpy as np
from scipy import special

# Below this, Φ² would underflow in a second derivative. The series is then right to 1e-13 in ln Φ.
_FAR = -25.0
_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)


def log_normal_cdf(z: Any) -> Any:
    """ln Φ(z), to an absolute accuracy of rounding where Φ is near 1."""
    is_far, inverse = z < _FAR, 1 / (z * z)
    # Mills's ratio, by Abramowitz and Stegun 26.2.12
    series = 1 - inverse * (1 - 3 * inverse * (1 - 5 * inverse * (1 - 7 * inverse * (1 - 9 * inverse))))
    factor = np.where(is_far, -series / z, 0.5 * special.erfc(z * -math.sqrt(0.5)))
    return np.log(factor) - np.where(is_far, 0.5 * z * z + _LOG_ROOT_2PI, 0.0)

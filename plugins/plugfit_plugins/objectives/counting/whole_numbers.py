"""Tell counts from what only looks like them: weighted histograms, rates and densities."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plugfit.kernels import Floats, In2, Out1, kernel

_ROUNDING = 1e-6  # of the largest count: a few operations in single precision
_MOST_ROUNDING = 0.05  # of one count, or any large number would pass for a whole one
_COINCIDENCE = 1e-4  # true counts may share a factor this often

REMEDY = (
    'For a weighted histogram give variances=, each bin\'s summed squared weights, to "poisson". '
    "For rates or a normalised histogram, fit the raw counts with the exposure in the model."
)


class Faults(NamedTuple):
    """Why each row of y is not counts."""

    has_fractions: NDArray[np.bool]
    has_common_factor: NDArray[np.bool]  # as counts times a weight have


@kernel
def _inspect(y: In2, gaps: Out1, chances: Out1) -> None:
    """For each row: its largest distance from a whole number, in units of what rounding explains;
    and the chance that counts would share a factor as large as its own do."""
    for row in range(len(y)):
        gap = largest = filled = 0.0
        for i in range(y.shape[1]):
            gap = max(gap, abs(y[row, i] - np.rint(y[row, i])))
            largest = max(largest, y[row, i])
            filled += y[row, i] > 0.5
        gaps[row] = gap and gap / min(_ROUNDING * largest, _MOST_ROUNDING)
        factor = 0.0
        for i in range(y.shape[1]):
            count = np.rint(y[row, i])
            while 0 < count < np.inf:  # Euclid's algorithm
                factor, count = count, factor % count
            if factor == 1:
                break
        # At any mean, a count above 0 is a multiple of f with a chance of at most 1/√(2f).
        # The first count only suggests the factor.
        chances[row] = (2 * factor) ** ((1 - filled) / 2) if factor > 1 else 1.0


def _inspected(y: Floats) -> tuple[Floats, Floats]:
    gaps, chances = np.empty(len(y)), np.empty(len(y))
    _inspect(np.ascontiguousarray(y), gaps, chances)
    return gaps, chances


def faults(y: Floats) -> Faults:
    """Inspect each row of y, of shape (m, n)."""
    gaps, chances = _inspected(y)
    return Faults(gaps > 1, (gaps <= 1) & (chances < _COINCIDENCE))


def have_fractions(y: Floats) -> bool:
    """Whether one histogram, of any shape, is not in whole numbers."""
    return _inspected(y.reshape(1, -1))[0].item() > 1

"""The p-value of a Poisson deviance, valid at any counts per bin.

At low counts the deviance is not χ², and much of its spread is taken up by the fit. So its first
three cumulants are computed under the fitted means, conditional on the estimates (after McCullagh
1986), and matched by a shifted gamma distribution. With few counts in all, the deviance takes too
few values for that, and its tail is summed.
"""

import functools
import math

import numpy as np
from scipy import special

from plugfit.kernels import Floats, In1, In2, In3, Out1, Out2, borrow, give_back, helper, kernel

from ..counting.dispersion import gamma_tails
from ..counting.exact_tails import deviance_tails
from ..counting.fitted import FittedCounts

_ROWS = 1024  # of the table of moments
_LARGE_MEAN = 50.0  # from here on the series in 1/ν serve
_FEW_COUNTS = 20.0  # in all; with more, simulations show that the cumulants hold
_HARDLY_ANY = 2.0  # counts in all, at which even a high p-value from the cumulants is wrong

# The moments of one bin, of mean ν. With e its deviance less the regression of that on y, they are:
# the deviance's mean, that regression's slope, <e²>, <e³>, <e²y> and <ey²>/ν.
_MOMENTS = 6
_MEAN, _SLOPE, _E2, _E3, _E2_Y, _E_Y2 = range(_MOMENTS)


@functools.cache
def _moments() -> Floats:
    """A table of the moments, one to a column, at even steps of u = t/(1 + t), where t = ν^¼."""
    u = np.clip(np.arange(_ROWS + 2) / _ROWS, 1e-6, 1 - 1e-9)
    mean = (u / (1 - u)) ** 4
    inverse = 1 / mean
    table = np.column_stack(
        [
            1 + inverse / 6 * (1 + inverse),
            -(inverse**2) / 6,
            2 + 2 * inverse / 3,
            8 + 4 * inverse,
            0 * inverse,
            2 + 0 * inverse,
        ]
    )
    small = mean[mean < _LARGE_MEAN, None]
    y = np.arange(130.0)
    chance = np.exp(special.xlogy(y, small) - small - special.gammaln(y + 1))
    deviance, excess = 2 * (small - y + special.xlogy(y, y / small)), y - small

    def average(terms: Floats) -> Floats:
        return np.sum(chance * terms, axis=1, keepdims=True)

    slope = average(deviance * excess) / small
    e = deviance - average(deviance) - slope * excess
    powers = (e * e, e * e * e, e * e * excess, e * excess**2 / small)
    table[: len(small)] = np.hstack([average(deviance), slope, *map(average, powers)])
    return table


@helper
def _look_up(means: In1, table: In2, places: Out1, moments: Out2) -> None:
    """Row j of `moments` becomes column j of the table, at each mean."""
    for i in range(len(means)):
        root = math.sqrt(math.sqrt(means[i])) if 0 < means[i] < math.inf else 0.0
        places[i] = _ROWS * root / (1 + root)
    for i in range(len(means)):
        row = int(places[i])
        part = places[i] - row
        for j in range(_MOMENTS):
            moments[j, i] = table[row, j] + part * (table[row + 1, j] - table[row, j])


@helper
def _project(rows: In2, root: In2, target: In1, axis: Out1, fitted: Out1, squares: Out1) -> None:
    """With A = root·rows[:-1], `fitted` becomes AᵀA·target, and `squares` the diagonal of AᵀA."""
    k, n = rows.shape[0] - 1, rows.shape[1]
    for i in range(n):
        fitted[i] = squares[i] = 0.0
    for m in range(len(root)):
        for i in range(n):
            axis[i] = 0.0
        for j in range(k):
            factor = root[m, j]
            if factor != 0:
                for i in range(n):
                    axis[i] += factor * rows[j, i]
        along = 0.0
        for i in range(n):
            along += axis[i] * target[i]
        for i in range(n):
            fitted[i] += along * axis[i]
            squares[i] += axis[i] * axis[i]


@kernel
def _cumulants(
    rows: In3, roots: In3, least_mean: float, table: In2, absorbed: Out2, out: Out2
) -> None:
    """A row of `out` has the deviance's mean, variance and third cumulant, and the counts that
    the fit leaves free. `absorbed` is the part of its regression on y that the fit takes up."""
    k, n = rows.shape[1] - 1, rows.shape[2]
    work = borrow((_MOMENTS + 3, n))
    moments = work[:_MOMENTS]
    scratch, fitted, squares = work[_MOMENTS], work[_MOMENTS + 1], work[_MOMENTS + 2]
    for item in range(len(rows)):
        means = rows[item, k]
        _look_up(means, table, scratch, moments)
        _project(rows[item], roots[item], moments[_SLOPE], scratch, fitted, squares)
        mean = variance = third = free = 0.0
        for i in range(n):
            counts, inverse = means[i], 1 / max(means[i], least_mean)
            absorbed[item, i] = fitted[i] * inverse
            rest = moments[_SLOPE, i] - absorbed[item, i]
            left = 1 - squares[i] * inverse  # 1 less the bin's leverage
            mean += moments[_MEAN, i] - 0.5 * (1 - left) * (moments[_E_Y2, i] + rest)
            variance += left * moments[_E2, i] + rest * rest * counts
            third += left * moments[_E3, i] + rest * (
                3 * moments[_E2_Y, i] + rest * counts * (3 * moments[_E_Y2, i] + rest)
            )
            free += left * counts
        out[item, 0], out[item, 1], out[item, 2], out[item, 3] = mean, variance, third, free
    give_back(work)


def deviance_p_values(fits: FittedCounts) -> Floats:
    """For each fit, the chance of a deviance as high as its own."""
    roots = np.ascontiguousarray(fits.roots)
    absorbed, out = np.empty(fits.means.shape), np.empty((len(fits.means), 4))
    _cumulants(fits.rows, roots, fits.least_mean, _moments(), absorbed, out)
    mean, variance, third, free_counts = out.T
    p = gamma_tails(fits.costs, mean, variance, third)
    is_few = (free_counts < _HARDLY_ANY) | fits.are_worth_summing(p, free_counts < _FEW_COUNTS)
    if is_few.any():
        p[is_few] = deviance_tails(fits.y[is_few], fits.means[is_few], absorbed[is_few])
    return p

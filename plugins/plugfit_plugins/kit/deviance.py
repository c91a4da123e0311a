"""The p-value of a Poisson deviance, valid at any counts per bin.

At low counts the deviance is not χ², and much of its spread is taken up by the fit. So its first
three cumulants are computed under the fitted means, conditional on the estimates (after McCullagh
1986), and matched by a shifted gamma distribution.
"""

import functools
import math

import numpy as np
from scipy import special

from plugfit.kernels import Floats, In2, In3, Out2, borrow, give_back, kernel

_ROWS = 1024
_LARGE_MEAN = 50.0  # from here on the series in 1/ν serve
_FEW_COUNTS = 5.0


@functools.cache
def _moments() -> Floats:
    """By u = t/(1 + t), t = ν^¼. With e the deviance less its regression on y, the columns are:
    the deviance's mean, that regression's slope, <e²>, <e³>, <e²y> and <ey²>/ν."""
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


@kernel
def _cumulants(rows: In3, covariances: In3, weights: In2, table: In2, out: Out2) -> None:
    """rows[i] holds the derivatives of the means, and then the means."""
    k, n = rows.shape[1] - 1, rows.shape[2]
    work = borrow((9, max(n, k)))
    pull, share, leverage = work[6], work[7], work[8]
    for item in range(len(rows)):
        slopes, means, covariance = rows[item], rows[item, k], covariances[item]
        present = weights[item if len(weights) > 1 else 0]
        for i in range(n):
            root = math.sqrt(math.sqrt(means[i])) if 0 < means[i] < math.inf else 0.0
            share[i] = _ROWS * root / (1 + root)
        for i in range(n):
            row = int(share[i])
            part, weight = share[i] - row, present[i]
            for j in range(6):
                work[j, i] = weight * (table[row, j] + part * (table[row + 1, j] - table[row, j]))
        for j in range(k):
            total = 0.0
            for i in range(n):
                total += slopes[j, i] * work[1, i]
            pull[j] = total
        for i in range(n):
            share[i] = leverage[i] = 0.0
        for j in range(k):
            solved = 0.0
            for m in range(k):
                solved += covariance[j, m] * pull[m]
            for i in range(n):
                share[i] += solved * slopes[j, i]
            for m in range(j + 1):
                factor = covariance[j, m] * (1 if m == j else 2)
                for i in range(n):
                    leverage[i] += factor * slopes[j, i] * slopes[m, i]
        mean = variance = third = count = 0.0
        for i in range(n):
            inverse = present[i] / max(means[i], 1e-300)
            rest, left = work[1, i] - share[i] * inverse, 1 - leverage[i] * inverse
            mean += work[0, i] - 0.5 * (1 - left) * (work[5, i] + rest)
            variance += left * work[2, i] + rest * rest * means[i]
            third += left * work[3, i] + rest * (
                3 * work[4, i] + rest * means[i] * (3 * work[5, i] + rest)
            )
            count += means[i]
        out[item, 0], out[item, 1], out[item, 2], out[item, 3] = mean, variance, third, count / n
    give_back(work)


def deviance_p_values(
    deviances: Floats, rows: Floats, covariances: Floats, weights: Floats | float
) -> Floats:
    """For m fits. `rows` is as from `Minimum.differentiate`."""
    out = np.empty((len(rows), 4))
    weights = np.ones((1, rows.shape[2])) if np.isscalar(weights) else np.ascontiguousarray(weights)
    _cumulants(rows, np.ascontiguousarray(covariances), weights, _moments(), out)
    mean, variance, third, counts = out.T
    skew = np.maximum(third / variance**1.5, 1e-3)
    shape = 4 / skew**2
    standardised = (deviances - mean) / np.sqrt(variance)
    p = special.gammaincc(shape, np.maximum(shape + standardised * 2 / skew, 0))
    # With few counts the lowest possible deviance is not rare, so no fit is too good.
    return np.where(counts < _FEW_COUNTS, np.minimum(p, 1 - 1e-5), p)

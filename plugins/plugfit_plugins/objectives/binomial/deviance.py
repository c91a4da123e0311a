"""The p-value of a binomial deviance, valid for few trials in a row too.

With few successes or failures in a row, the deviance is not χ². As for Poisson counts, its first
three cumulants are computed under the fitted probabilities, conditional on the estimates (McCullagh
1986), and matched by a shifted gamma distribution.

Below, z is a row's standardised number of successes, and e its deviance less the mean of that and
its regression on z. The fit can take up a part of the regression, but nothing of e.
"""

import math

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats, In1, In2, In3, Out1, Out2, borrow, give_back, helper, kernel

_MANY = 15.0  # expected of the rarer outcome: from here on the series in its inverse serve
_MOST_TERMS = 52  # of a sum over that outcome's number, which reaches _REACH deviations from 15
_REACH = 7.0
_NOTHING = 1e-12  # a row that expects fewer of it adds nothing
_LEAST_VARIANCE = 0.5  # from e; one degree of freedom gives 2. With less there is nothing to test
_LEAST_SKEW = 1e-3  # with less, the gamma distribution is as good as a normal one
_TOO_GOOD = 1e-5  # nearer to 1 than this, a p-value may be flagged as too good
_MANY_DOF, _LEAST_SPREAD = 30, 5.0  # of the rows and in each, before so good a fit is suspect

# What is needed of each row: the deviance's mean, the regression's slope, <e²>, <e³>, <e²z>, <ez²>,
# and the standard deviation and the skewness of the number of successes.
_MOMENTS = 8
_MEAN, _SLOPE, _E2, _E3, _E2_Z, _E_Z2, _DEVIATION, _SKEW = range(_MOMENTS)
_X_LOG_X = special.xlogy(np.arange(1024.0), np.arange(1024.0))


@helper
def _x_log_x(count: float) -> float:
    return _X_LOG_X[int(count)] if count < len(_X_LOG_X) else count * math.log(count)


@helper
def _sum_moments(trials: float, chance: float, scratch: Out2, moments: Out1) -> None:
    """By a sum over the number of an outcome whose chance is at most 1/2."""
    mean, odds, log_other = trials * chance, chance / (1 - chance), math.log1p(-chance)
    count = int(min(trials, mean + _REACH * (math.sqrt(mean) + 1))) + 1
    weights, deviances = scratch[0], scratch[1]
    log_mean, log_rest = math.log(mean), math.log(trials) + log_other
    weight, average, slope = math.exp(trials * log_other), 0.0, 0.0
    scale = 1 / moments[_DEVIATION]
    for j in range(count):
        rest = trials - j
        if trials < len(_X_LOG_X):
            of_rest = _x_log_x(rest) - rest * log_rest
        else:  # which would cancel
            of_rest = rest * (math.log1p(-j / trials) - log_other)
        weights[j], deviances[j] = weight, 2 * (_x_log_x(j) - j * log_mean + of_rest)
        average += weight * deviances[j]
        slope += weight * deviances[j] * (j - mean) * scale
        weight *= odds * rest / (j + 1)
    moments[_MEAN], moments[_SLOPE] = average, slope
    for j in range(count):
        z = (j - mean) * scale
        e = deviances[j] - average - slope * z
        moments[_E2] += weights[j] * e * e
        moments[_E3] += weights[j] * e * e * e
        moments[_E2_Z] += weights[j] * e * e * z
        moments[_E_Z2] += weights[j] * e * z * z


@helper
def _row_moments(trials: float, chance: float, scratch: Out2, moments: Out1) -> None:
    for j in range(_MOMENTS):
        moments[j] = 0.0
    rarer = min(chance, 1 - chance)
    few, many = trials * rarer, trials * (1 - rarer)
    if not few > _NOTHING:
        return
    moments[_DEVIATION] = deviation = math.sqrt(few * (1 - rarer))
    if few < _MANY:
        _sum_moments(trials, rarer, scratch, moments)
    else:  # nearly a multiple of χ² with one degree of freedom
        mean = 1 + (1 / few + 1 / many - 1 / trials + 1 / few**2 + 1 / many**2 - 1 / trials**2) / 6
        moments[_MEAN], moments[_SLOPE] = mean, deviation * (1 / many**2 - 1 / few**2) / 6
        moments[_E2], moments[_E3], moments[_E_Z2] = 2 * mean**2, 8 * mean**3, 2.0
    moments[_SKEW] = (1 - 2 * chance) / deviation
    if chance > 0.5:  # the failures were counted, whose z has the other sign
        moments[_SLOPE], moments[_E2_Z] = -moments[_SLOPE], -moments[_E2_Z]


@kernel
def _match_gamma(trials: In2, chances: In3, roots: In3, costs: In1, out: Out2) -> None:
    """A column of `out` has the shape of a fit's gamma distribution, and its cost's place in that.
    The shape is NaN if there is nothing to test.

    `chances` has the probabilities' derivatives, and then the probabilities.
    """
    k, n = chances.shape[1] - 1, chances.shape[2]
    table, scratch = borrow((n, _MOMENTS + k)), borrow((3, max(_MOST_TERMS, k)))
    absorbed = scratch[2]  # the regression's share along each axis of the fit
    for fit in range(len(costs)):
        for axis in range(k):
            absorbed[axis] = 0.0
        for i in range(n):
            row = table[i]
            _row_moments(np.rint(trials[fit, i]), chances[fit, k, i], scratch, row)
            per_chance = trials[fit, i] / row[_DEVIATION] if row[_DEVIATION] else 0.0
            for axis in range(k):  # how far one deviation of this row moves the fit, in errors
                move = 0.0
                for j in range(k):
                    move += roots[fit, axis, j] * chances[fit, j, i]
                row[_MOMENTS + axis] = move * per_chance if per_chance else 0.0
                absorbed[axis] += row[_MOMENTS + axis] * row[_SLOPE]
        mean = variance = third = from_e = 0.0
        for i in range(n):
            row = table[i]
            leverage, rest = 0.0, row[_SLOPE]
            for axis in range(k):
                leverage += row[_MOMENTS + axis] ** 2
                rest -= row[_MOMENTS + axis] * absorbed[axis]
            mean += row[_MEAN] - leverage / 2 * (row[_E_Z2] + rest * row[_SKEW])
            from_e += (1 - leverage) * row[_E2]
            variance += rest * rest
            third += (1 - leverage) * row[_E3]
            third += rest * (3 * row[_E2_Z] + rest * (3 * row[_E_Z2] + rest * row[_SKEW]))
        out[0, fit] = out[1, fit] = math.nan
        if from_e > _LEAST_VARIANCE:
            variance += from_e
            out[0, fit] = shape = 4 / max(third / variance**1.5, _LEAST_SKEW) ** 2
            out[1, fit] = shape + (costs[fit] - mean) * math.sqrt(shape / variance)
    give_back(scratch)
    give_back(table)


def deviance_p_values(trials: Floats, chances: Floats, minimum: pf.Minimum) -> Floats:
    """For each fit, the chance of a deviance as high as its own; NaN if there is nothing to test.

    `trials` is 0 in a row that a fit leaves out, and `chances` is as from `Minimum.differentiate`.
    """
    out = np.empty((2, len(trials)))
    roots, costs = np.ascontiguousarray(minimum.roots), np.ascontiguousarray(minimum.costs)
    _match_gamma(np.ascontiguousarray(trials), np.ascontiguousarray(chances), roots, costs, out)
    p_values = special.gammaincc(out[0], np.maximum(out[1], 0))
    if np.count_nonzero(p_values > 1 - _TOO_GOOD):
        # Counts are discrete, so with few rows or outcomes the best possible fit is not rare.
        spread = np.median(trials * chances[:, -1] * (1 - chances[:, -1]), axis=1)
        is_common = (minimum.dof < _MANY_DOF) | (spread < _LEAST_SPREAD)
        p_values = np.where(is_common, np.minimum(p_values, 1 - _TOO_GOOD), p_values)
    return np.where(minimum.dof > 0.5, p_values, np.nan)

"""Error bars and residuals for what is counted: events, sums of their weights, and successes."""

from collections.abc import Mapping

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats

_TAIL = 0.158655  # beyond one standard deviation
_MOST_EXACT = 10_000  # more points get no bars, and the exact intervals are slow


def with_bars(rows: Mapping[str, Floats], is_counts: bool) -> tuple[Floats, Floats | None]:
    """The heights at which to draw these rows of the data, and their bars below and above."""
    y = rows["y"]
    if "trials" in rows:
        return y / rows["trials"], fraction_bars(y, rows["trials"])
    if is_counts:
        return y, count_bars(y, rows.get("variances"))
    return y, np.broadcast_to(rows["sigma"], (2, len(y))) if "sigma" in rows else None


def count_bars(counts: Floats, variances: Floats | None = None) -> Floats:
    """Garwood's central 68% interval, which unlike √n also holds for few counts or none.

    A sum of weights has the root of its `variances`, the sum of their squares.
    """
    if variances is not None or len(counts) > _MOST_EXACT:
        return np.tile(np.sqrt(counts if variances is None else variances), (2, 1))
    low = np.where(counts > 0, special.gammaincinv(counts, _TAIL), 0)
    return np.array([counts - low, special.gammaincinv(counts + 1, 1 - _TAIL) - counts])


def fraction_bars(successes: Floats, trials: Floats) -> Floats:
    """Clopper and Pearson's central 68% interval, which holds for a fraction of 0 or 1 too."""
    shares, failures = successes / trials, trials - successes
    if len(shares) > _MOST_EXACT:
        return np.tile(np.sqrt(shares * (1 - shares) / trials), (2, 1))
    low = np.where(successes > 0, special.betaincinv(successes, failures + 1, _TAIL), 0)
    high = np.where(failures > 0, special.betaincinv(successes + 1, failures, 1 - _TAIL), 1)
    return np.array([shares - low, high - shares])


def count_residuals(
    counts: Floats, expected: Floats, variances: Floats | None = None, errors: Floats | None = None
) -> Floats:
    """The signed roots of each bin's Poisson deviance.

    `variances` are those of sums of weights, and `errors` the expected counts' own.
    """
    if variances is None:
        residuals = np.sign(counts - expected) * _root(special.kl_div(counts, expected))
    else:
        residuals = _weighted_residuals(counts, expected, variances)
    if errors is None:
        return residuals
    # Each residual stands for a gap over some standard deviation, to which the error is added.
    return np.sign(residuals) / np.sqrt(1 / residuals**2 + _ratio(errors, counts - expected) ** 2)


def success_residuals(successes: Floats, trials: Floats, chances: Floats) -> Floats:
    """The signed roots of each row's binomial deviance."""
    expected = trials * np.clip(chances, 0, 1)
    halves = special.kl_div(successes, expected)
    halves += special.kl_div(trials - successes, trials - expected)
    return np.sign(successes - expected) * _root(halves)


def _root(half_deviances: Floats) -> Floats:
    return np.sqrt(2 * np.abs(half_deviances))


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=below != 0)


def _weighted_residuals(sums: Floats, expected: Floats, variances: Floats) -> Floats:
    """Those of a fit to this histogram. Its own errors are too noisy to divide by where a bin has
    few events, and the objective takes them from the neighbours there."""
    over_errors = (sums - expected) / np.sqrt(variances)
    try:
        data = pf.Data(np.zeros(sums.shape), sums, variances=variances)
        objective = pf.objectives["poisson"](lambda x, size: size * expected, data)
    except pf.InputError:  # as for bins whose weights add up to nothing
        return over_errors
    residuals = np.sign(sums - expected) * np.abs(objective.terms({"size": 1.0}))
    return np.where(np.isfinite(residuals), residuals, over_errors)

"""Errors and intervals from draws: by percentiles, by BCa, or by the jackknife."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from plugfit import Deletions, Estimate, Samples
from plugfit.kernels import Floats
from plugfit.results import Draws, by_element, check_level, plain


def estimate(samples: Samples, quantity: Callable[[Draws], Any], level: float) -> Estimate:
    """Of a function of the draws, by the samples' rule."""
    tails = np.array([1 - check_level(level), 1 + level]) / 2
    with np.errstate(all="ignore"):
        draws, deletions = np.asarray(quantity(samples.draws)), samples.deletions
        if draws.dtype.kind == "c":
            return _by_parts(samples, quantity, level)
        if len(draws) < 2:
            blank = np.full(draws.shape[1:], math.nan)[()]
            return Estimate(blank, blank, blank, blank, level)
        if samples.estimates is None or samples.chain_count:
            value = np.median(draws, axis=0)
        else:
            value = quantity({n: np.asarray(v)[None] for n, v in samples.estimates.items()})[0]
        if samples.rule == "jackknife" and deletions is not None:
            error = np.sqrt(_moment(deletions, draws, value, 2))
            low, high = (value + q * error for q in special.stdtrit(samples.details["dof"], tails))
        else:
            error = np.std(draws - draws[0], axis=0, ddof=1)
            if samples.rule == "bca" and deletions is not None:
                deleted = quantity(deletions.draws)
                tails = _corrected_tails(tails, draws, value, deletions, deleted)
            low, high = (_quantile(draws, tail) for tail in tails)
    return Estimate(plain(value), plain(error), plain(low), plain(high), level)


def _by_parts(samples: Samples, quantity: Callable[[Draws], Any], level: float) -> Estimate:
    """Complex numbers have no order, so each part gets its own error and interval."""
    real = estimate(samples, lambda draws: np.real(quantity(draws)), level)
    imag = estimate(samples, lambda draws: np.imag(quantity(draws)), level)
    names = ("value", "error", "low", "high")
    return Estimate(**{n: getattr(real, n) + 1j * getattr(imag, n) for n in names}, level=level)


def covariance(samples: Samples) -> Floats:
    """Of the free elements."""
    if samples.rule != "jackknife" or samples.deletions is None:
        return np.atleast_2d(np.cov(samples.vectors.T))
    estimates = by_element(samples.estimates or {})
    fitted = np.array([estimates[name] for name in samples.names])
    gaps = _deviations(samples.deletions, samples.vectors, fitted)
    return gaps.T @ (gaps * samples.deletions.weights[:, None])


def _deviations(deletions: Deletions, values: Any, estimate: Any) -> Any:
    deviations = values - estimate
    for group in np.unique(deletions.groups[deletions.groups >= 0]):
        deviations[deletions.groups == group] -= deviations[deletions.groups == group].mean(axis=0)
    return deviations


def _moment(deletions: Deletions, values: Any, estimate: Any, power: int) -> Any:
    return np.tensordot(deletions.weights, _deviations(deletions, values, estimate) ** power, 1)


def _quantile(draws: Any, tail: Any) -> Any:
    """Along the first axis, with a probability for each of the other entries."""
    place = np.broadcast_to(tail * (len(draws) - 1), draws.shape[1:])[None]
    below = np.minimum(place.astype(int), len(draws) - 2)
    low, high = (np.take_along_axis(np.sort(draws, axis=0), below + step, 0) for step in (0, 1))
    return (low + (place - below) * (high - low))[0]


def _corrected_tails(
    tails: Floats, draws: Any, value: Any, deletions: Deletions, deleted: Any
) -> Any:
    """Efron's bias-corrected and accelerated probabilities."""
    below = (np.mean(draws < value, axis=0) + np.mean(draws <= value, axis=0)) / 2
    bias = special.ndtri(np.clip(below, 0.5 / len(draws), 1 - 0.5 / len(draws)))
    second, third = (_moment(deletions, deleted, value, power) for power in (2, 3))
    acceleration = np.nan_to_num(-third / (6 * second**1.5))
    shifted = (bias + z for z in special.ndtri(tails))
    return [special.ndtr(bias + z / np.maximum(1 - acceleration * z, 1e-3)) for z in shifted]

"""Errors and intervals from draws: by percentiles, by BCa, or by the jackknife."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

import plugfit as pf
from plugfit import ONE_SIGMA
from plugfit.kernels import Floats
from plugfit.results import Draws, by_element, check_level, plain

_BEFORE_POLE = 1e-3  # the least denominator in BCa; past 0 its interval would turn inside out


def estimate_of(samples: pf.Samples, quantity: Callable[[Draws], Any], level: float) -> pf.Estimate:
    """The value, error and interval of a function of the draws, by the samples' rule."""
    tails = np.array([1 - check_level(level), 1 + level]) / 2
    with np.errstate(all="ignore"):
        draws, deletions = np.asarray(quantity(samples.draws)), samples.deletions
        if draws.dtype.kind == "c":
            return _by_parts(samples, quantity, level)
        if len(draws) < 2:
            blank = np.full(draws.shape[1:], math.nan)[()]
            return pf.Estimate(blank, blank, blank, blank, level)
        value, error = _value(samples, quantity, draws), _error(samples, quantity, draws)
        if _is_jackknife(samples):
            low, high = (value + q * error for q in special.stdtrit(samples.details["dof"], tails))
        else:
            if samples.rule == "bca" and deletions is not None:
                deleted = quantity(deletions.draws)
                tails = _corrected_tails(tails, draws, value, deletions, deleted)
            ordered = np.sort(draws, axis=0)
            low, high = (_quantile(ordered, tail) for tail in tails)
    return pf.Estimate(plain(value), plain(error), plain(low), plain(high), level)


def error(samples: pf.Samples, name: str) -> Any:
    """For `Samples.errors`: that of `estimate_of`, without the time that an interval takes."""
    draws, quantity = np.asarray(samples.draws[name]), operator.itemgetter(name)
    if draws.dtype.kind == "c" or len(draws) < 2:
        return estimate_of(samples, quantity, ONE_SIGMA).error
    with np.errstate(all="ignore"):
        return plain(_error(samples, quantity, draws))


def _is_jackknife(samples: pf.Samples) -> bool:
    return samples.rule == "jackknife" and samples.deletions is not None


def _value(samples: pf.Samples, quantity: Callable[[Draws], Any], draws: Floats) -> Any:
    if samples.estimates is None or samples.chain_count:
        return np.median(draws, axis=0)
    return quantity({name: np.asarray(value)[None] for name, value in samples.estimates.items()})[0]


def _error(samples: pf.Samples, quantity: Callable[[Draws], Any], draws: Floats) -> Any:
    if _is_jackknife(samples):
        assert samples.deletions is not None
        return np.sqrt(_moment(samples.deletions, draws, _value(samples, quantity, draws), 2))
    return np.std(draws - draws[0], axis=0, ddof=1)


def _by_parts(samples: pf.Samples, quantity: Callable[[Draws], Any], level: float) -> pf.Estimate:
    """Complex numbers have no order, so each part gets its own error and interval."""
    real = estimate_of(samples, lambda draws: np.real(quantity(draws)), level)
    imag = estimate_of(samples, lambda draws: np.imag(quantity(draws)), level)
    names = ("value", "error", "low", "high")
    return pf.Estimate(**{n: getattr(real, n) + 1j * getattr(imag, n) for n in names}, level=level)


def covariance(samples: pf.Samples) -> Floats:
    """The covariance of the free elements, by the samples' rule."""
    if samples.rule != "jackknife" or samples.deletions is None:
        return np.atleast_2d(np.cov(samples.vectors.T))
    estimates = by_element(samples.estimates or {})
    fitted = np.array([estimates[name] for name in samples.names])
    gaps = _deviations(samples.deletions, samples.vectors, fitted)
    return gaps.T @ (gaps * samples.deletions.weights[:, None])


def _deviations(deletions: pf.Deletions, values: Floats, estimate: Floats) -> Floats:
    deviations = values - estimate
    for group in np.unique(deletions.groups[deletions.groups >= 0]):
        deviations[deletions.groups == group] -= deviations[deletions.groups == group].mean(axis=0)
    return deviations


def _moment(deletions: pf.Deletions, values: Floats, estimate: Floats, power: int) -> Floats:
    return np.tensordot(deletions.weights, _deviations(deletions, values, estimate) ** power, 1)


def _quantile(draws: Floats, tail: Floats) -> Floats:
    """Of draws sorted along the first axis, with a probability for each of the other entries."""
    place = np.broadcast_to(tail * (len(draws) - 1), draws.shape[1:])[None]
    below = np.minimum(place.astype(int), len(draws) - 2)
    low, high = (np.take_along_axis(draws, below + step, 0) for step in (0, 1))
    return (low + (place - below) * (high - low))[0]


def _corrected_tails(
    tails: Floats, draws: Floats, value: Floats, deletions: pf.Deletions, deleted: Floats
) -> Floats:
    """Efron's bias-corrected and accelerated probabilities."""
    below = (np.mean(draws < value, axis=0) + np.mean(draws <= value, axis=0)) / 2
    bias = special.ndtri(np.clip(below, 0.5 / len(draws), 1 - 0.5 / len(draws)))
    second, third = (_moment(deletions, deleted, value, power) for power in (2, 3))
    acceleration = np.nan_to_num(-third / (6 * second**1.5))
    shifted = (bias + z for z in special.ndtri(tails))
    stretched = [z / np.maximum(1 - acceleration * z, _BEFORE_POLE) for z in shifted]
    return special.ndtr(bias + np.array(stretched))

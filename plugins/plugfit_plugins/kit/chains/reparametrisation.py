"""Coordinates in which a curved valley is straight and a funnel has one width.

Both shapes come from one leading parameter on which others depend: their means follow a parabola in
it, and their widths an exponential, whose rate may differ on the two sides. Subtracting that mean
and dividing by that width gives a non-centred parametrisation. The dependence is learned where the
chains have been, and holds on into the neck and the tips, which no fixed step would enter.
"""

import math
from typing import NamedTuple

import numpy as np

from plugfit.kernels import Floats, Ints

from .posterior import Walkers
from .space import Space

_CANDIDATES = 2  # for the leading parameter
_REGRESSION_PASSES = 6
_MOST_DRAWS = 2000  # to learn from
_CLEAR_RATE = 0.2  # of a log width, per standard deviation of the leader: worth following anyway
_MOST_RATE = 5


class _Dependence(NamedTuple):
    """How one parameter's mean and width vary."""

    slopes: Floats  # of its mean, by the other parameters
    intercept: float
    quadratic: float  # of its mean, by the leader's square
    width_rates: Floats  # of its log width, by each of `_width_terms`
    gain: float  # in log-likelihood per draw, over a linear regression of constant width


class NonCentred(Space):
    """With p the standardised coordinates of `base` and t their entry `leader`, those here are
    (mixing·p − intercepts − quadratics·t²)·exp(−(t, √(1 + t²))·width_rates).

    `mixing` has determinant 1, and t is left alone. Each of the `dependents` is transformed if that
    gains `least_gain` in log-likelihood per draw; `gain` is the sum.
    """

    def __init__(
        self,
        base: Space,
        points: Floats,
        past: Floats,
        leader: int,
        dependents: Ints,
        least_gain: float,
    ) -> None:
        coords = base.to_coords(points)
        self.posterior, self._base, self._leader = base.posterior, base, leader
        self._middle, self._widths = coords.mean(axis=0), coords.std(axis=0)
        self.lower, self.upper = self._standard(base.lower), self._standard(base.upper)
        # A round may have missed the neck, where little probability lies. Earlier ones know it.
        low, high = np.quantile(points[:, leader], [0.005, 0.995])
        past = past[(past[:, leader] < low) | (past[:, leader] > high)]
        coords = np.vstack([coords, base.to_coords(_thinned(past, len(points) // 4 + 1))])
        self._learn(self._standard(coords), dependents, least_gain)
        self._unmixing = np.linalg.inv(self._mixing)
        self.is_funnel = bool(np.abs(self._width_rates).sum() > 1)

    def _learn(self, standard: Floats, dependents: Ints, least_gain: float) -> None:
        """Regress each dependent on the parameters that are none, and on those before it."""
        k = standard.shape[1]
        self._mixing, self._width_rates = np.eye(k), np.zeros((2, k))
        self._intercepts, self._quadratics = np.zeros((2, k))
        self.gain = 0.0
        given = [j for j in range(k) if j not in dependents]
        for j in dependents:
            found = _dependence(standard[:, j], standard[:, given], standard[:, self._leader])
            if found.gain > least_gain or np.abs(found.width_rates).max() > _CLEAR_RATE:
                self._mixing[j, given], self._width_rates[:, j] = -found.slopes, found.width_rates
                self._intercepts[j], self._quadratics[j] = found.intercept, found.quadratic
                self.lower[j], self.upper[j] = -math.inf, math.inf
                self.gain += found.gain
            given.append(j)

    def is_like(self, other: Space) -> bool:
        return self is other

    def _standard(self, base_coords: Floats) -> Floats:
        return (base_coords - self._middle) / self._widths

    def _lead(self, coords: Floats) -> Floats:
        return coords[..., self._leader, None]

    def to_coords(self, points: Floats) -> Floats:
        standard = self._standard(self._base.to_coords(points))
        lead = self._lead(standard)
        centred = standard @ self._mixing.T - self._intercepts - self._quadratics * lead**2
        return centred * np.exp(-_width_terms(lead) @ self._width_rates)

    def _to_base(self, coords: Floats) -> Floats:
        lead = self._lead(coords)
        centred = coords * np.exp(_width_terms(lead) @ self._width_rates)
        mixed = centred + self._intercepts + self._quadratics * lead**2
        return self._middle + self._widths * (mixed @ self._unmixing.T)

    def to_points(self, coords: Floats) -> Floats:
        return self._base.to_points(self._to_base(coords))

    def log_jacobian(self, points: Floats) -> Floats:
        lead = self._lead(self._standard(self._base.to_coords(points)))
        return self._base.log_jacobian(points) + _width_terms(lead) @ self._width_rates.sum(axis=1)

    def with_gradients(self, coords: Floats) -> tuple[Walkers, Floats]:
        # A dependent's bounds are no longer planes to bounce off, so a path may cross them.
        base_coords, base, lead = self._to_base(coords), self._base, self._lead(coords)
        inside = np.fmin(np.fmax(base_coords, base.lower), base.upper)
        walkers, gradients = base.with_gradients(inside)
        costs = np.where((inside == base_coords).all(axis=1), walkers.costs, math.inf)
        by_mixed = (gradients * self._widths) @ self._unmixing
        gradients = by_mixed * np.exp(_width_terms(lead) @ self._width_rates)
        # The leader also moves the others, through their widths and their means.
        by_widths, t = (gradients * coords + 1) @ self._width_rates.T, lead[:, 0]
        by_line, by_hyperbola = by_widths[:, 0], by_widths[:, 1]
        by_means = 2 * t * (by_mixed @ self._quadratics)
        gradients[:, self._leader] += by_line + by_hyperbola * t / np.hypot(1, t) + by_means
        return Walkers(walkers.points, costs), gradients


def _thinned(points: Floats, most: int) -> Floats:
    return points[np.linspace(0, len(points) - 1, min(most, len(points))).astype(int)]


def _width_terms(lead: Floats) -> Floats:
    """A line and a hyperbola in the leader, which together give each side a rate of its own."""
    return np.concatenate([lead, np.hypot(1, lead)], axis=-1)


def _dependence(values: Floats, others: Floats, lead: Floats) -> _Dependence:
    """Regress `values` on the `others` and on lead², with a width that varies with `lead`."""
    terms = np.column_stack([others, np.ones(len(lead)), lead**2])
    linear_terms = terms[:, :-1]
    linear_residuals = values - linear_terms @ np.linalg.lstsq(linear_terms, values)[0]
    width_terms = _width_terms(lead[:, None])
    width_terms, widths = width_terms - width_terms.mean(axis=0), np.ones((len(values), 1))
    for _ in range(_REGRESSION_PASSES):
        # What fades with the width is no part of the neck's course, and must not tilt it.
        fading = [widths, widths**2] if widths.max() > 10 * widths.min() else []
        design = np.hstack([terms, *fading]) / widths
        slopes = np.linalg.lstsq(design, values / widths[:, 0])[0]
        residuals = values - widths[:, 0] * (design @ slopes)
        rates = np.linalg.lstsq(width_terms, _log_size(residuals))[0].clip(-_MOST_RATE, _MOST_RATE)
        widths = np.exp(width_terms @ rates)[:, None]
    slopes = slopes[: terms.shape[1]]
    gain = np.log(linear_residuals.std() / ((values - terms @ slopes) / widths[:, 0]).std())
    intercept, quadratic = slopes[-2:]
    return _Dependence(slopes[:-2], intercept, quadratic, rates, gain)


def _log_size(values: Floats) -> Floats:
    return np.log(np.abs(values) + 1e-30)


def _standardised(columns: Floats) -> Floats:
    return (columns - columns.mean(axis=0)) / columns.std(axis=0)


def _evidence(standard: Floats) -> tuple[Floats, Floats]:
    """Squared correlations that show how parameter j depends on parameter i, at [i, j]: by its
    width alone, and by its width or a curved mean."""
    # What is left of each parameter, given all the others.
    own = _standardised(np.asarray(np.linalg.pinv(standard).T, float))
    by_width = (standard.T @ _standardised(_log_size(own)) / len(own)) ** 2
    in_all = by_width + (_standardised(standard**2).T @ own / len(own)) ** 2
    np.fill_diagonal(in_all, 0)
    return by_width, in_all


def reparametrised(base: Space, points: Floats, past: Floats, ess: float) -> Space:
    """The non-centred space that suits these draws best, or `base` if none is clearly better.

    `past` are the draws of earlier rounds, and `ess` is the effective number of the `points`.
    """
    points = _thinned(points, _MOST_DRAWS)
    coords = base.to_coords(points)
    standard, least_gain = _standardised(coords), 0.03 + 4 / ess  # more than chance would give
    if not np.isfinite(standard).all():
        return base
    by_width, evidence = _evidence(standard)
    room = np.minimum(coords.min(axis=0) - base.lower, base.upper - coords.max(axis=0))
    is_off_bounds = room > 0.05 * coords.std(axis=0)
    evidence = np.where((evidence > least_gain / 2) & is_off_bounds, evidence, 0)
    leaders = [j for j in np.argsort(-evidence.sum(axis=1))[:_CANDIDATES] if evidence[j].any()]
    spaces = []
    for j in leaders:
        # The clearest dependent goes first: in a hierarchy it is the mean that the others share.
        dependents = np.argsort(-evidence[j])[: np.count_nonzero(evidence[j])]
        # Widths that vanish at a bound are a power of the distance from it.
        is_scale = by_width[j, dependents].sum() > evidence[j].sum() / 2
        under = base.with_logged(j, points) if is_scale else base
        spaces.append(NonCentred(under, points, past, j, dependents, least_gain))
    best = max(spaces, key=lambda space: space.gain, default=None)
    return best if best and best.gain > least_gain else base

"""Coordinates in which a curved valley is straight and a funnel is a tube.

Both shapes come from one parameter that leads others: their centres follow a parabola in it, and
their widths an exponential, whose rate may differ on the two sides. That law is learned where the
chains have been, and holds on into the neck and the tips, which no fixed step would enter.
"""

import math
from typing import Any

import numpy as np

from plugfit.kernels import Floats

from .posterior import Walkers
from .space import Space

_CANDIDATES, _PASSES, _MOST_DRAWS = 2, 6, 2000


class Straightened(Space):
    """With p the standardised places of `base` and t their entry `leader`, a place here is
    (mixing·p − shifts − bends·t²)·exp(−(t, √(1 + t²))·flares).

    `mixing` has determinant 1, and t is left alone.
    """

    def __init__(
        self, base: Space, points: Floats, past: Floats, leader: int, followers: Any, least: float
    ) -> None:
        places = base.places(points)
        self.posterior, self._base, self._leader = base.posterior, base, leader
        self._middle, self._widths = places.mean(axis=0), places.std(axis=0)
        # A round may have missed the neck, where little probability lies. Earlier ones know it.
        low, high = np.quantile(points[:, leader], [0.005, 0.995])
        past = past[(past[:, leader] < low) | (past[:, leader] > high)]
        places = np.vstack([places, base.places(_some(past, len(points) // 4 + 1))])
        standard, k = (places - self._middle) / self._widths, places.shape[1]
        self._mixing, self._flares = np.eye(k), np.zeros((2, k))
        self._shifts, self._bends = np.zeros((2, k))
        lead, given = standard[:, leader], [j for j in range(k) if j not in followers]
        self.lower, self.upper = (
            (s - self._middle) / self._widths for s in (base.lower, base.upper)
        )
        self.gain = 0.0
        for j in followers:
            terms = np.column_stack([standard[:, given], np.ones(len(lead)), lead**2])
            slopes, flare, gain = _law(terms, standard[:, j], _arms(lead[:, None]))
            if gain > least or np.abs(flare).max() > 0.2:
                self._mixing[j, given], self._flares[:, j] = -slopes[:-2], flare
                self._shifts[j], self._bends[j] = slopes[-2:]
                self.lower[j], self.upper[j], self.gain = -math.inf, math.inf, self.gain + gain
            given.append(j)
        self._unmixing = np.linalg.inv(self._mixing)
        self.is_funnel = bool(np.abs(self._flares).sum() > 1)

    def is_like(self, other: Space) -> bool:
        return self is other

    def _lead(self, places: Floats) -> Floats:
        return places[..., self._leader, None]

    def places(self, points: Floats) -> Floats:
        standard = (self._base.places(points) - self._middle) / self._widths
        lead = self._lead(standard)
        centred = standard @ self._mixing.T - self._shifts - self._bends * lead**2
        return centred * np.exp(-_arms(lead) @ self._flares)

    def _base_places(self, places: Floats) -> Floats:
        lead = self._lead(places)
        mixed = places * np.exp(_arms(lead) @ self._flares) + self._shifts + self._bends * lead**2
        return self._middle + self._widths * (mixed @ self._unmixing.T)

    def points(self, places: Floats) -> Floats:
        return self._base.points(self._base_places(places))

    def stretch(self, points: Floats) -> Any:
        lead = self._lead((self._base.places(points) - self._middle) / self._widths)
        return self._base.stretch(points) + _arms(lead) @ self._flares.sum(axis=1)

    def with_gradients(self, places: Floats) -> tuple[Walkers, Floats]:
        # A follower's bounds are no longer planes to bounce off, so a path may cross them.
        unbent, base, lead = self._base_places(places), self._base, self._lead(places)
        inside = np.fmin(np.fmax(unbent, base.lower), base.upper)
        walkers, gradients = base.with_gradients(inside)
        costs = np.where((inside == unbent).all(axis=1), walkers.costs, math.inf)
        by_mixed = (gradients * self._widths) @ self._unmixing
        gradients = by_mixed * np.exp(_arms(lead) @ self._flares)
        by_arms, t = (gradients * places + 1) @ self._flares.T, lead[:, 0]
        by_bends = 2 * t * (by_mixed @ self._bends)
        gradients[:, self._leader] += by_arms[:, 0] + by_arms[:, 1] * t / np.hypot(1, t) + by_bends
        return Walkers(walkers.points, costs), gradients


def _some(points: Floats, most: int) -> Floats:
    return points[np.linspace(0, len(points) - 1, min(most, len(points))).astype(int)]


def _arms(lead: Floats) -> Floats:
    return np.concatenate([lead, np.hypot(1, lead)], axis=-1)


def _law(terms: Floats, values: Floats, arms: Floats) -> tuple[Floats, Floats, float]:
    """Regress with a scatter ∝ exp(arms·flares). Also its gain in log-likelihood."""
    plain = values - terms[:, :-1] @ np.linalg.lstsq(terms[:, :-1], values)[0]
    arms, sizes = arms - arms.mean(axis=0), np.ones((len(values), 1))
    for _ in range(_PASSES):
        # What fades with the width is no part of the neck's course, and must not tilt it.
        fading = [sizes, sizes**2] if sizes.max() > 10 * sizes.min() else []
        design = np.hstack([terms, *fading]) / sizes
        slopes = np.linalg.lstsq(design, values / sizes[:, 0])[0]
        residuals = values - sizes[:, 0] * (design @ slopes)
        flares = np.clip(np.linalg.lstsq(arms, _log_size(residuals))[0], -5, 5)
        sizes = np.exp(arms @ flares)[:, None]
    slopes = slopes[: terms.shape[1]]
    return slopes, flares, np.log(plain.std() / ((values - terms @ slopes) / sizes[:, 0]).std())


def _log_size(values: Floats) -> Floats:
    return np.log(np.abs(values) + 1e-30)


def _standardised(columns: Any) -> Floats:
    return (columns - columns.mean(axis=0)) / columns.std(axis=0)


def straightened(base: Space, points: Floats, past: Floats, effective: float) -> Space:
    """The straightened space that suits these draws best, or `base` if none is clearly better.

    `past` are the draws of earlier rounds.
    """
    places = base.places(points := _some(points, _MOST_DRAWS))
    standard, least = _standardised(places), 0.03 + 4 / effective
    if not np.isfinite(standard).all():
        return base
    # What is left of each parameter, given all the others.
    own = _standardised(np.linalg.pinv(standard).T)
    flaring = (standard.T @ _standardised(_log_size(own)) / len(own)) ** 2
    signs = flaring + (_standardised(standard**2).T @ own / len(own)) ** 2
    np.fill_diagonal(signs, 0)
    room = np.minimum(places.min(axis=0) - base.lower, base.upper - places.max(axis=0))
    signs = np.where((signs > least / 2) & (room > 0.05 * places.std(axis=0)), signs, 0)
    leaders = [j for j in np.argsort(-signs.sum(axis=1))[:_CANDIDATES] if signs[j].any()]
    spaces = []
    for j in leaders:
        # The clearest follower goes first: in a hierarchy it is the mean that the others share.
        followers = np.argsort(-signs[j])[: np.count_nonzero(signs[j])]
        # Widths that vanish at a bound are a power of the distance from it.
        is_scale = flaring[j, followers].sum() > signs[j].sum() / 2
        under = base.logging(j, points) if is_scale else base
        spaces.append(Straightened(under, points, past, j, followers, least))
    best = max(spaces, key=lambda space: space.gain, default=None)
    return best if best and best.gain > least else base

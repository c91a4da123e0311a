"""Errors in both coordinates: York's fit for a line, orthogonal distance regression for a curve."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import options
from .errors_in_x import bends, correlated
from .errors_in_x.base import ErrorsInX
from .errors_in_x.correlated import CorrelatedPoints
from .errors_in_x.distances import CurveAtPoints

_STEP_COUNTS = (4, 8, 16, 32)  # towards each true x, tried in turn
_EDGE_STEP_COUNTS = (16, 32)  # enough to come within rounding of an edge
_SETTLED = 1e-7  # of an error, in the root mean square of the distances
_SETTLED_COST = 1e-9  # for each point, where the terms are not the points' own
_MISFIT = 9.0  # χ² per point, past which the true x need not settle and the fit is flagged anyway
_BELIEVABLE = 8.0  # standard deviations of χ²; a fit that is farther off is flagged for that
_HOPELESS = 1e3  # χ² per point, past which seeking the true x only makes the cost slow and rough
_SUSPECTED_BIAS = 0.5 * bends.SLIGHT_BIAS  # with a margin, since a first estimate is rough


class _Refinements(NamedTuple):
    """For each refinement, terms whose sum of squares exceeds 1 when it is due."""

    steps: Any
    correction: Any = 0.0
    edge: Any = 0.0


@attrs.frozen
class XY(ErrorsInX):
    """For Gaussian errors in x as well as y, perhaps correlated (`sigma_x`, `rho`).

    Each term is a point's distance from the curve in units of its errors. The true x of each point
    is solved for, and is in `result.details["true_x"]`. Where the curve bends enough within σx to
    bias the fit, the distances are corrected; and the errors allow for the noise in the true x.

    With a `covariance` of y all the true x are solved for together, and a bend that would bias the
    fit is flagged and not corrected.

    Options:
        plain: give the values and errors of orthogonal distance regression, without either.
        steps: towards each true x. A straight line due none; more are taken as they are needed.
        corrects, has_edge, edge_moves, is_close: what the fit has found out, and sets itself: that
            the curve bends; that the model's domain ends near a point; that this end depends on the
            parameters; and that no search from other starts is needed.
    """

    steps: int = options.whole(0, least=0)
    plain: bool = options.switch(False)
    corrects: bool = options.switch(False)
    has_edge: bool = options.switch(False)
    edge_moves: bool = options.switch(False)
    is_close: bool = options.switch(False)
    kind: ClassVar = "residuals"
    measure: ClassVar = "points in a plane"
    uses: ClassVar = ("y", "sigma", "sigma_x", "rho", "covariance")
    requires: ClassVar = ("y", "sigma_x")
    is_pure: ClassVar = True

    def check(self) -> None:
        self.require_real()
        if self.data.sigma is None and not self._is_correlated:
            raise pf.InputError("The objective 'xy' needs sigma, or a covariance of y.")
        if self._is_correlated and self.data.rho is not None:
            raise pf.InputError(
                "rho correlates one point's x and y, which cannot be joined with a covariance of "
                "all the y. Leave out one of them."
            )
        if getattr(self.data.x, "shape", None) != self.data.shape:
            raise pf.InputError("With sigma_x, x must be one array with the shape of y.")

    @property
    def _is_correlated(self) -> bool:
        return self.data.covariance is not None

    def opening(self) -> pf.Objective:
        """Least squares in y alone, which is fitted first for a start."""
        return pf.objectives["chi2"](self.model, self.data.without("sigma_x", "rho"), rescale=True)

    def _correction(self, curve: CurveAtPoints) -> tuple[Floats, Floats]:
        """The corrected distances, and the share of each that replaces the orthogonal one."""
        chord, has_room = curve.chord(), curve.has_room()
        share = bends.corrected_share(np.where(has_room, chord.bend, 0.0))
        return chord.gap / np.sqrt(chord.variance), np.multiply(share, has_room)

    def terms(self, values: pf.Values) -> Floats:
        """Each point's signed distance from the curve, in its errors."""
        if self._is_correlated:
            return CorrelatedPoints(self, values).distances(self.steps)
        if self.edge_moves and self.data.is_traced:
            raise NotImplementedError("an edge of the model's domain moves with its parameters")
        curve = CurveAtPoints(self, values)
        orthogonal = curve.distance(self.steps)
        if not self.corrects:
            return orthogonal
        corrected, share = self._correction(curve)
        return (1 - share) * orthogonal + share * corrected

    def _due(self, values: pf.Values) -> _Refinements:
        if self._is_correlated:
            change = CorrelatedPoints(self, values).next_change(self.steps)
            return _Refinements(steps=change / (_SETTLED_COST * len(self.data)))
        curve = CurveAtPoints(self, values)
        shift = curve.nearest(self.steps)
        tangent = curve.tangent(shift)
        now = curve.distance_at(shift) if self.steps else tangent.distance
        change = curve.distance_at(curve.inside(tangent.foot)) - now
        due = _Refinements(steps=change / (_SETTLED * math.sqrt(len(self.data))))
        if self.corrects:
            _, corrected_share = self._correction(curve)
            due = due._replace(steps=due.steps * (1 - corrected_share))
        elif not self.plain:
            chord = curve.chord(0)
            unresolved = chord.curved_share / (bends.MOST_CURVED * math.sqrt(len(self.data)))
            due = due._replace(correction=np.hypot(chord.bend / _SUSPECTED_BIAS, unresolved))
        if not self.has_edge:
            due = due._replace(edge=np.where(curve.is_near_edge(), 2.0, 0.0))
        return due

    def coarseness(self, values: pf.Values) -> Floats:
        """Terms whose sum of squares exceeds 1 if any refinement is due."""
        return np.sqrt(sum(np.where(np.isfinite(own), own**2, 0.0) for own in self._due(values)))

    def refined(self, values: pf.Values) -> "XY | None":
        """The objective to fit next: with the domain's edge, the correction, or more steps."""
        due = _Refinements(*(np.nansum(own**2) > 1 for own in self._due(values)))
        if due.edge:
            bounded = attrs.evolve(self, has_edge=True)
            return attrs.evolve(bounded, edge_moves=CurveAtPoints(bounded, values).edge_moves())
        chi2 = self._reduced_chi2(values)
        highest = 1 + _BELIEVABLE * math.sqrt(2 / len(self.data))
        is_close = self.is_close or chi2 < highest
        if due.correction and chi2 < _MISFIT:
            if is_close or self._corrected_chi2(values) < highest:
                return attrs.evolve(self, corrects=True, is_close=True)
        if due.steps and self._more_steps() and chi2 < (_MISFIT if self.steps else _HOPELESS):
            return attrs.evolve(self, steps=self._more_steps(), is_close=is_close)
        return None

    @property
    def retry(self) -> bool:
        """Once χ² is as low as it should be, a search finds only curves that fill the plane."""
        return not self.is_close

    def _corrected_chi2(self, values: pf.Values) -> float:
        """χ² per point, as it would be with the correction."""
        chord = CurveAtPoints(self, values).chord()
        return float(np.mean(chord.gap**2 / chord.variance))

    def _more_steps(self) -> int:
        """The next number of steps to try, or 0 after the last."""
        counts = _EDGE_STEP_COUNTS if self.has_edge else _STEP_COUNTS
        return next((steps for steps in counts if steps > self.steps), 0)

    def _reduced_chi2(self, values: pf.Values) -> float:
        """χ² per point. On a sharp bend, the tangents at the measured x overstate it."""
        chi2 = np.mean(self.terms(values) ** 2)
        if not (self.steps or chi2 < _MISFIT):
            nearer = attrs.evolve(self, steps=self._more_steps(), corrects=False).terms(values)
            chi2 = np.fmin(chi2, np.mean(nearer**2))
        return float(chi2)

    @property
    def information(self) -> Callable[[pf.Values], Floats] | None:
        """Gives terms to take the errors from; None where the distances themselves serve."""
        return self._information if self._is_correlated else None

    def _information(self, values: pf.Values) -> Floats:
        return CorrelatedPoints(self, values).information(self.steps)

    @property
    def slope_noise(self) -> Callable[[pf.Values], Floats] | None:
        """Gives terms for the noise that the errors in x put into J; None if `plain`."""
        return None if self.plain else self._slope_noise

    def _slope_noise(self, values: pf.Values) -> Floats:
        """A true x is off by one error along the curve, so J is off by the curve's turning."""
        if self._is_correlated:
            return CorrelatedPoints(self, values).angles()
        curve = CurveAtPoints(self, values)
        return (curve.chord() if self.corrects else curve.chord(0)).angle

    def checks(self, minimum: pf.Minimum) -> dict[str, NDArray[np.bool]]:
        """The flag for a curve that bends too much within σx."""
        if not (self.corrects or self.plain or self._is_correlated):  # `refined` found no bends
            return {}
        is_near = minimum.costs < _MISFIT * np.maximum(minimum.dof, 1)  # or that is the fault
        is_too_bent = correlated.is_biased if self._is_correlated else bends.is_too_bent
        return {bends.TOO_BENT: is_near & is_too_bent(minimum)}

    def details(self, values: pf.Values) -> dict[str, Floats]:
        """The estimate of each point's true x."""
        if self._is_correlated:
            return {"true_x": CorrelatedPoints(self, values).true_x(self.steps)}
        curve = CurveAtPoints(self, values)
        # The corrected distances do not need the nearest places, which may not have settled.
        shift = curve.nearest(_STEP_COUNTS[-1] if self.corrects else self.steps)
        return {"true_x": curve.x_at(curve.inside(curve.tangent(shift).foot))}

    def normalization(self, values: pf.Values) -> float:
        """What the cost lacks of -2 ln L. An exact x adds nothing."""
        data, rho = self.data, 0.0 if self.data.rho is None else self.data.rho
        sigma = data.cholesky.diagonal() if self._is_correlated else data.sigma
        variances = np.concatenate([sigma**2, data.sigma_x**2 * (1 - rho**2)], axis=None)
        return float(np.log(2 * math.pi * variances[variances > 0]).sum())

    @property
    def standardised(self) -> Callable[[pf.Values], Floats] | None:
        """Correlated rows cannot be resampled, so a bootstrap exchanges the whitened distances."""
        return self.terms if self._is_correlated else None

    @property
    def with_residuals(self) -> Callable[[pf.Values, Floats], dict[str, Floats]] | None:
        """Gives the x and y that would have those distances."""
        return self._displaced if self._is_correlated else None

    def _displaced(self, values: pf.Values, residuals: Floats) -> dict[str, Floats]:
        return CorrelatedPoints(self, values).displaced(self.steps, residuals)

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Floats]:
        data, rho = self.data, 0.0 if self.data.rho is None else self.data.rho
        true_x = self.details(values)["true_x"]
        across, up = rng.standard_normal((2, count, *data.shape))
        up = rho * across + np.sqrt(1 - rho**2) * up
        if self._is_correlated:
            noise = (up.reshape(count, -1) @ data.cholesky.T).reshape(up.shape)
        else:
            noise = up * data.sigma
        return {"x": true_x + across * data.sigma_x, "y": self.predict(values, true_x) + noise}


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"xy": XY}

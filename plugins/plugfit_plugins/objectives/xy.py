"""Errors in both coordinates: York's fit for a line, orthogonal distance regression for a curve."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf

from ..kit import options
from ..kit.generative import Generative

_LEVELS = (0, 4, 8, 16, 32)
_SETTLED = 1e-7  # of an error, in the root mean square of the distances
_LONGEST_MOVE = 1.5  # of σx, in one step towards a true x
_BLURRED = 0.1  # of the variance of x; from here on a slope's error is some 5% too small
_MISFIT = 9.0  # χ² per point, past which the true x need not settle and the fit is flagged anyway
_GRAIN = 2.0**40


def tangent(objective: pf.DataObjective, values: pf.Values, shift: Any) -> tuple[Any, Any, Any]:
    """For the tangent at x + shift·σx: the distance, the shift to its foot, and V/σy²."""
    data, rho = objective.data, 0.0 if objective.data.rho is None else objective.data.rho
    step = 1e-3 * data.sigma_x + 1e-14 * abs(data.x) + 1e-300
    curve, slope = pf.slope(
        lambda x: objective.predict(values, x), data.x + shift * data.sigma_x, step
    )
    tilt = slope * (data.sigma_x / data.sigma)
    gap = (data.y - curve) / data.sigma + tilt * shift
    spread = 1 + tilt * (tilt - 2 * rho)
    return gap / np.sqrt(spread), gap * (tilt - rho) / spread, spread


@attrs.frozen
class XY(Generative):
    """For Gaussian errors in x as well as y, perhaps correlated (`sigma_x`, `rho`).

    Each term is a point's distance from the curve in units of its errors. The true x of each point
    is solved for, and is in `result.details["true_x"]`.

    Options:
        steps: towards each true x. A straight line needs none; more are taken as they are needed.
    """

    steps: int = options.whole(0, least=0)
    kind: ClassVar = "residuals"
    measure: ClassVar = "points in a plane"
    uses: ClassVar = ("y", "sigma", "sigma_x", "rho")
    requires: ClassVar = ("y", "sigma", "sigma_x")
    is_pure: ClassVar = True

    def check(self) -> None:
        self.require_real()
        if getattr(self.data.x, "shape", None) != self.data.shape:
            raise pf.InputError("With sigma_x, x must be one array with the shape of y.")

    def opening(self) -> Any:
        data = self.data
        return pf.objectives["chi2"](self.model, pf.Data(data.x, data.y, data.sigma), rescale=True)

    def _shifts(self, values: pf.Values, steps: int) -> Any:
        """Each true x, in errors from the measured one: Gauss-Newton, corrected by secants."""
        shift: Any = 0.0
        last = None
        for _ in range(steps):
            _, foot, spread = tangent(self, values, shift)
            pull, stiffness = (foot - shift) * spread, spread
            if last is not None:
                secant = (last[1] - pull) / (shift - last[0])
                is_sound = (secant > 0.2 * spread) & (abs(shift - last[0]) > 1e-9)
                stiffness = np.where(is_sound, secant, spread)
            last = shift, pull
            shift = shift + np.clip(pull / stiffness, -_LONGEST_MOVE, _LONGEST_MOVE)
        # The distance is stationary in the shift. Rounding it spares the engine its derivatives.
        return np.floor(shift * _GRAIN) / _GRAIN if steps else 0.0

    def terms(self, values: pf.Values) -> Any:
        return tangent(self, values, self._shifts(values, self.steps))[0]

    def coarseness(self, values: pf.Values) -> Any:
        distance, foot, _ = tangent(self, values, self._shifts(values, self.steps))
        return (tangent(self, values, foot)[0] - distance) / (_SETTLED * math.sqrt(len(self.data)))

    def refined(self, values: pf.Values) -> "XY | None":
        if self.steps and not np.mean(self.terms(values) ** 2) < _MISFIT:
            return None
        more = [steps for steps in _LEVELS if steps > self.steps]
        return attrs.evolve(self, steps=more[0]) if more else None

    def details(self, values: pf.Values) -> dict[str, Any]:
        foot = tangent(self, values, self._shifts(values, self.steps))[1]
        return {"true_x": self.data.x + foot * self.data.sigma_x}

    def notes(self, values: pf.Values) -> list[str]:
        note = (
            "The errors in x are a large part of its spread, so the fit's errors, like those of "
            'orthogonal distance regression, may be too small. Check them by "bootstrap".'
        )
        is_blurred = np.mean(self.data.sigma_x**2) > _BLURRED * np.var(self.data.x)
        return [note] if is_blurred else []

    def normalization(self, values: pf.Values) -> float:
        data, rho = self.data, 0.0 if self.data.rho is None else self.data.rho
        variances = np.concatenate([data.sigma**2, data.sigma_x**2 * (1 - rho**2)], axis=None)
        return float(np.log(2 * math.pi * variances[variances > 0]).sum())

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Any]:
        data, rho = self.data, 0.0 if self.data.rho is None else self.data.rho
        true_x = self.details(values)["true_x"]
        across, up = rng.standard_normal((2, count, *data.shape))
        up = rho * across + np.sqrt(1 - rho**2) * up
        return {
            "x": true_x + across * data.sigma_x,
            "y": self.predict(values, true_x) + up * data.sigma,
        }


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"xy": XY}

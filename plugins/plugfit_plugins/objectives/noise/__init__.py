"""Gaussian noise whose size is a formula of the model, of x and of parameters.

roles.py     which of the formula's parameters are coefficients, and which may not be negative
starts.py    their starts
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit.inputs import Symbolic
from plugfit.kernels import Floats

from ...formulas.noise import CURVE, NoiseFormula
from ..generative import Generative
from . import starts
from .roles import DOMINANT, Roles, roles_of

_BY_CHANCE = 0.1  # of the rows: noise may carry so many y across 0, to where a wrong sign is right


@attrs.frozen(slots=False)
class Noise(Generative):
    """For a sigma that is a formula or a function, such as "cv*model + floor". It may use `model`
    (the curve), x and the model's parameters, and any other name in it is fitted."""

    kind: ClassVar = "deviance"
    is_pure: ClassVar = True
    uses: ClassVar = ("y", "sigma_formula")

    def check(self) -> None:
        if self.data.sigma_formula is None:
            raise pf.InputError(
                'The objective "noise" needs a formula for sigma, such as sigma="cv*model + floor".'
            )
        self.require_real()
        self.formula.check(self.data.model_x, self.model.parameters)
        if self._is_hardly_ever_positive():
            raise pf.InputError(
                f"sigma = {self.formula} is not positive in nearly all rows, for a curve through "
                f"these data. Correct its sign, or for data below 0 write abs({CURVE})."
            )

    def _is_hardly_ever_positive(self) -> bool:
        """With the data for the curve, and the parameters all of one size, of either extreme."""
        sizes = (1.0, DOMINANT, 1 / DOMINANT, *[-1.0] * bool(self.formula.predictors))
        for size in sizes:
            values = dict.fromkeys(self.parameters, np.float64(size))
            values |= {name: self.data.columns[name] for name in self.formula.further}
            try:
                with np.errstate(all="ignore"):
                    if np.mean(self.formula(self.data.y, self.data.x, values) > 0) > _BY_CHANCE:
                        return False
            except Exception:  # it may need arrays for parameters; or else the fit will show why
                return False
        return set(self.formula.names).isdisjoint(self.model.parameters)

    @cached_property
    def formula(self) -> NoiseFormula:
        """The data's sigma, with its names sorted out."""
        data = self.data
        return NoiseFormula(data.sigma_formula, data.model_x, self.model.parameters, data.columns)

    @cached_property
    def roles(self) -> Roles:
        """What the formula's own parameters do."""
        return roles_of(self.formula, self.data.model_x, tuple(self.model.parameters))

    @property
    def parameters(self) -> Sequence[str]:
        """The model's, and then the formula's own."""
        return (*self.model.parameters, *self.formula.parameters)

    @property
    def noise_parameters(self) -> Sequence[str]:
        """The formula's own, whose estimates are biased low as a variance's is."""
        return self.formula.parameters

    # The likelihood

    def noise_about(self, curve: Any, values: pf.Values) -> Any:
        """σ at the points that count, from the curve at all that were given."""
        return self.data.counted(self._noise(curve, self.data.model_x, values))

    def _noise(self, curve: Any, x: Any, values: pf.Values) -> Any:
        if further := self.formula.further:
            if x is not self.data.model_x:
                raise pf.InputError(
                    f"sigma = {self.formula} reads the data's columns, so a prediction band at new "
                    "x needs sigma=."
                )
            columns = (self.data.whole or self.data).columns
            values = {**values, **{name: columns[name] for name in further}}
        sigma = self.formula(curve, x, values)
        if not isinstance(sigma, Symbolic) and np.asarray(sigma).dtype.kind not in "iuf":
            raise pf.InputError(
                f"sigma = {self.formula} must give real numbers, not {sigma!r:.60}."
            )
        if np.shape(sigma) == np.shape(curve):
            return sigma
        try:
            return np.broadcast_to(sigma, np.broadcast_shapes(np.shape(sigma), np.shape(curve)))
        except ValueError:
            raise pf.InputError(
                f"sigma = {self.formula} has shape {np.shape(sigma)}, but the curve has shape "
                f"{np.shape(curve)}. Give one value, or one for each point."
            ) from None

    def _curve_and_noise(self, values: pf.Values) -> tuple[Any, Any]:
        curve = self.predict_all(values)
        return self.data.counted(curve), self.noise_about(curve, values)

    def terms(self, values: pf.Values) -> Floats:
        """Each point's -2 ln L, but for ln 2π. It is NaN where σ is not positive."""
        curve, sigma = self._curve_and_noise(values)
        return ((self.data.y - curve) / sigma) ** 2 + 2 * np.log(sigma)

    def normalization(self, values: pf.Values) -> float:
        """The n·ln 2π that the cost lacks of -2 ln L."""
        return len(self.data) * math.log(2 * math.pi)

    def noise_at(self, x: Any, values: pf.Values) -> Any:
        """σ at any x; for None, at the points that count."""
        if x is None:
            return self._curve_and_noise(values)[1]
        return self._noise(self.evaluate(x, values), x, values)

    def noise(self, curve: Any, sigma: Any, values: pf.Values) -> Any:
        """The standard deviation of a new measurement at the data's own x, unless one is given."""
        return self._noise(curve, self.data.model_x, values) if sigma is None else sigma

    def p_values(self, minimum: pf.Minimum) -> Floats:
        """From χ², the sum of the squared standardised residuals."""
        squares = minimum.evaluate(Noise.standardised) ** 2
        chi2 = np.sum(np.where(minimum.weights > 0, minimum.weights * squares, 0.0), axis=1)
        return np.where(minimum.dof > 0.5, special.chdtrc(minimum.dof, chi2), np.nan)

    # Starting

    @property
    def bounds(self) -> dict[str, tuple[float, None]]:
        """The coefficients of the noise's terms are not negative."""
        return dict.fromkeys(self.roles.unsigned, (0, None))

    def adjusted(self, guesses: pf.Values, known: pf.Values) -> pf.Values:
        """The model's guesses, and starts for the formula's parameters."""
        return {**guesses, **starts.first_guesses(self, {**guesses, **known})}

    def opening(self) -> list[pf.Objective]:
        """Least squares; or, should σ not be positive about that curve, relative ones."""
        data = self.data.without("sigma_formula")
        return [pf.objectives["chi2"](self.model, data), starts.RelativeSquares(self.model, data)]

    def guess_from(self, values: pf.Values) -> pf.Values:
        """Coefficients that suit the residuals of that first fit."""
        sizes = starts.sizes(self, values)
        return starts.coefficients(self, sizes.reshape(len(sizes), -1).mean(axis=1))

    def guess_many_from(self, minimum: pf.Minimum) -> pf.Values:
        """The same for many fits at once."""
        sizes = minimum.evaluate(starts.sizes).reshape(len(minimum.points), -1, len(self.data))
        counts = np.broadcast_to(minimum.weights, sizes[:, 0].shape)[:, None] > 0
        return starts.coefficients(self, sizes.mean(axis=2, where=counts).T)

    def explain(self, values: pf.Values) -> str | None:
        """Where σ is not positive, and why."""
        curve, sigma = self._curve_and_noise(values)
        is_bad = ~((0 < sigma) & (sigma < math.inf))
        if not (np.isfinite(curve).all() and is_bad.any()):
            return None
        first, whole = np.flatnonzero(is_bad)[0], self.data.whole
        rows = pf.rows_where(is_bad if whole is None else whole.spread(is_bad) == 1)
        cause = f"it is {sigma.flat[first] + 0.0:.3g}"
        if CURVE in self.formula.names:
            cause += f" where the model is {(height := curve.flat[first] + 0.0):.3g}"
            if height < 0:
                cause += f"; write abs({CURVE}) if the curve may be negative"
            elif height == 0:
                cause += "; add a floor, or leave such points out"
        return f"sigma = {self.formula} is not positive and finite in {rows} ({cause})"

    # New data

    def standardised(self, values: pf.Values) -> Floats:
        """The residuals over σ, which a bootstrap may exchange between rows."""
        curve, sigma = self._curve_and_noise(values)
        return (self.data.y - curve) / sigma

    def with_residuals(self, values: pf.Values, residuals: Floats) -> Floats:
        """The y that would give these standardised residuals, for each row of them."""
        curve, sigma = self._curve_and_noise(values)
        return curve + sigma * residuals.reshape(-1, *self.data.shape)

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Floats]:
        return {"y": self.with_residuals(values, rng.standard_normal((count, len(self.data))))}

    def notes(self, values: pf.Values) -> list[str]:
        """The formula, and its terms that have come out as 0."""
        found = [f"The noise is Gaussian, with sigma = {self.formula}."]
        if absent := [name for name in self.roles.unsigned if np.all(values[name] == 0)]:
            found.append(
                f"In that formula {pf.listed(absent)} is 0, as it may not be negative. Its profile "
                "gives an upper limit."
            )
        return found


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"noise": Noise}

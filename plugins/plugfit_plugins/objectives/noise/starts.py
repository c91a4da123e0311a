"""Starts for the parameters of a noise formula, in any units."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import named_predictors
from plugfit.kernels import Floats

from .roles import dominant

if TYPE_CHECKING:
    from . import Noise

_MEAN_DEVIATION = math.sqrt(2 / math.pi)  # of a Gaussian, in standard deviations
# How unevenly a good start of an exponent or a rate acts on the points: the standard deviation of
# ∂ln σ/∂ln p. With less it is as good as absent, and with more a few points have all the weight.
_LEAST_EFFECT, _MOST_EFFECT = 0.01, 3.0
_NUDGE = 0.01

NoiseOf = Callable[[pf.Values], Any]  # σ at each point, for a curve that is held


@attrs.frozen
class RelativeSquares(pf.DataObjective):
    """Relative residuals. Their fit stays positive where plain least squares may cross 0."""

    kind: ClassVar = "residuals"
    is_pure: ClassVar = True
    unknown_scatter: ClassVar = True

    def terms(self, values: pf.Values) -> Floats:
        """Those of the points with a positive y."""
        y = self.data.y
        return np.where(y > 0, (y - self.predict(values)) / y, 0.0)


def _term(noise: NoiseOf, values: pf.Values, name: str, power: float) -> Any:
    """The size of a coefficient's own term of σ, where that coefficient is 1."""
    far = dominant(power)
    return np.abs(noise({**values, name: far})) / far**power


def _coefficient(deviation: Any, term: Any, power: float, terms: int) -> Any:
    """Its value if all the terms have an equal share in residuals of this mean size."""
    return (deviation / _MEAN_DEVIATION / terms / term) ** (1 / power)


def _with_coefficients(
    objective: "Noise", noise: NoiseOf, values: pf.Values, deviation: float, known: pf.Values
) -> dict[str, Any]:
    """Each is set in turn, while those still to come are negligible."""
    powers = objective.roles.coefficients
    unknown = {name: power for name, power in powers.items() if name not in known}
    found = {**values, **{name: 1 / dominant(power) for name, power in unknown.items()}}
    for name, power in unknown.items():
        size = _coefficient(
            deviation, np.mean(_term(noise, found, name, power)), power, len(powers)
        )
        found[name] = size if 0 < size < math.inf else 1.0
    return found


def first_guesses(objective: "Noise", known: pf.Values) -> dict[str, Any]:
    """Before any fit, as if the curve were the data and all of their spread were noise."""
    data, formula = objective.data, objective.formula
    curve = np.abs(data.y)
    curve = np.where(curve > 0, curve, np.mean(curve) or 1.0)
    deviation = float(np.std(data.y) or np.mean(curve))
    noise = functools.partial(formula, curve, data.x)
    known = {**formula.defaults, **known, **{name: data.columns[name] for name in formula.further}}
    values = dict.fromkeys(objective.parameters, np.float64(1.0)) | known
    for name in formula.parameters:
        if name not in known and name not in objective.roles.coefficients:
            for candidate in _shape_candidates(curve, data.x):
                trial = _with_coefficients(
                    objective, noise, values | {name: candidate}, deviation, known
                )
                nudged = noise(trial | {name: candidate * (1 + _NUDGE)})
                if _LEAST_EFFECT < np.std(np.log(nudged / noise(trial))) / _NUDGE < _MOST_EFFECT:
                    values[name] = candidate
                    break
    values = _with_coefficients(objective, noise, values, deviation, known)
    return {name: values[name] for name in formula.parameters}


def _shape_candidates(curve: Floats, x: Any) -> Iterator[Any]:
    """The usual exponents; and then the sizes of x and of the curve, as scales and as rates."""
    yield from np.array([1.0, 0.5, 0.25])
    for array in *named_predictors(x).values(), curve:
        if array.dtype.kind == "f" and (size := np.abs(array).max()):
            yield from (size, 1 / size)


def sizes(objective: "Noise", values: pf.Values) -> Any:
    """A row of absolute residuals, and one for each coefficient's term."""
    curve = objective.predict_all(values)
    noise = functools.partial(objective.noise_about, curve)
    powers = objective.roles.coefficients
    terms = [_term(noise, values, name, power) for name, power in powers.items()]
    return np.stack([np.abs(objective.data.y - objective.data.counted(curve)), *terms])


def coefficients(objective: "Noise", mean_sizes: Floats) -> dict[str, Any]:
    """After a first fit, from the means of `sizes`. NaN where those tell nothing."""
    (deviation, *terms), powers = mean_sizes, objective.roles.coefficients
    found = {}
    for (name, power), term in zip(powers.items(), terms, strict=True):
        size = _coefficient(deviation, term, power, len(powers))
        found[name] = np.where((0 < size) & (size < math.inf), size, math.nan)[()]
    return found

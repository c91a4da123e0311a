"""Errors that are a mixture of Gaussians; most often, good points and outliers."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats

from ..errors_in_x import bends
from ..errors_in_x.base import ErrorsInX
from ..errors_in_x.distances import CurveAtPoints
from ..xy import XY
from .components import ROLES, Specs, check_components, fitted_names, starts_from

_OUTLIERS = {"weight": "outlier_fraction", "width": "outlier_width"}
_SETTLED = 1e-4  # a mean change in `settled` that is not worth another fit


class _Gaussian(NamedTuple):
    """One component at some parameter values. Each field is a number, or one for each point."""

    weight: Any
    offset: Any
    variance: Any


@attrs.frozen(slots=False)
class Mixture(ErrorsInX):
    """Each residual r comes from one of several Gaussians: with probability `weight`, r + `offset`
    has the variance σ² + `width`².

    By default there are two: good points, and outliers with a fitted `outlier_fraction` and
    `outlier_width`. Without sigma the good points' `scatter` is fitted too.
    `result.details["outlier_probability"]` gives each point's chance of not being from the first.

    With `sigma_x`, σ² includes what the curve's slope carries over from x. As in `xy`, the
    residuals are corrected where the curve bends within σx.

    Options:
        components: a list of dicts with any of "weight", "offset" and "width". Each is a number,
            an array with a value per point, or the name of a parameter to fit. One component may
            leave out its weight, and takes what the others leave.
        settled, corrects, has_edge: leave them out. With sigma_x the fit sets them itself, the last
            two as in `xy`.
    """

    components: Specs | None = None
    settled: Floats | None = attrs.field(default=None, repr=False)
    corrects: bool = attrs.field(default=False, repr=False)
    has_edge: bool = attrs.field(default=False, repr=False)
    kind: ClassVar = "deviance"
    uses: ClassVar = ("y", "sigma", "sigma_x", "rho")
    is_pure: ClassVar = True

    @property
    def _specs(self) -> Specs:
        good = {"width": "scatter"} if self.data.sigma is None else {}
        return self.components or [good, _OUTLIERS]

    def _value_of(self, entry: Any, values: pf.Values) -> Any:
        """A component's entry is a parameter's name, a number, or one for each point."""
        if isinstance(entry, str):
            return values[entry]
        numbers = np.asarray(entry, float)[()]
        return numbers if numbers.shape in ((), self.data.shape) else self.data.counted(numbers)

    def check(self) -> None:
        self.require_real()
        if self.data.sigma_x is not None or self.data.rho is not None:
            XY(self.model, self.data)  # which checks them
        check_components(self._specs, self.model.parameters, self.data)

    @property
    def parameters(self) -> Sequence[str]:
        """The model's, and then the names in the components."""
        own = (name for role in ROLES for name in fitted_names(self._specs, role))
        return tuple(dict.fromkeys([*self.model.parameters, *own]))

    @property
    def noise_parameters(self) -> Sequence[str]:
        """The fitted weights and widths."""
        return (*fitted_names(self._specs, "weight"), *fitted_names(self._specs, "width"))

    @property
    def bounds(self) -> Mapping[str, tuple[float, float | None]]:
        """A weight lies from 0 to 1, and a width is not negative."""
        weights = dict.fromkeys(fitted_names(self._specs, "weight"), (0, 1))
        return weights | dict.fromkeys(fitted_names(self._specs, "width"), (0, None))

    @functools.cached_property
    def defaults(self) -> dict[str, float]:
        """Starts from the spread of y, should the first fit fail."""
        return starts_from(self._specs, self.data.y - np.median(self.data.y))

    def opening(self) -> pf.Objective:
        """A Cauchy fit, which outliers hardly move, is made first for a start."""
        data = self.data
        if data.sigma_x is not None:  # σy alone would be too small a scale
            data = data.without("sigma", "sigma_x", "rho")
        return pf.objectives["cauchy"](self.model, data)

    def guess_from(self, values: pf.Values) -> dict[str, float]:
        """Starts for the components, from that fit's residuals."""
        residuals = self.data.y - self.predict(values)
        is_known = np.isfinite(residuals)  # an x with an error may lie outside the model's domain
        return starts_from(self._specs, residuals[is_known]) if is_known.any() else {}

    def _residuals(self, values: pf.Values) -> tuple[Floats, Floats | float]:
        """The residuals, and the variance of each that the stated errors give."""
        data = self.data
        if data.sigma_x is None:
            return data.y - self.predict(values), 0.0 if data.sigma is None else data.sigma**2
        if self.corrects:
            chord = CurveAtPoints(self, values).chord()
            return data.sigma * chord.gap, data.sigma**2 * chord.variance
        variance = CurveAtPoints(self, values).tangent(0.0).variance
        return data.y - self.predict(values), data.sigma**2 * variance

    @property
    def refines_each_fit(self) -> bool:
        """With errors in x, each fit of a batch is refined on its own."""
        return self.data.sigma_x is not None

    @property
    def refined(self) -> "Callable[[pf.Values], Mixture | None] | None":
        """Gives the objective to fit next; None without errors in x."""
        return self._refined if self.refines_each_fit else None

    def _refined(self, values: pf.Values) -> "Mixture | None":
        curve = CurveAtPoints(self, values)
        if not self.has_edge and curve.is_near_edge().any():
            return attrs.evolve(self, has_edge=True, corrects=True, settled=None)
        # The gap between the two limits keeps it from switching back and forth.
        limit = bends.SLIGHT_BIAS if self.corrects else bends.CLEAR_BIAS
        corrects = self.has_edge or bool(np.sum(curve.chord().bend ** 2) > limit**2)
        if corrects != self.corrects:
            return attrs.evolve(self, corrects=corrects, settled=None)
        return self._with_new_settled(values)

    @property
    def slope_noise(self) -> Callable[[pf.Values], Floats] | None:
        """Gives terms for the noise that the errors in x put into J; None without them."""
        return None if self.settled is None else self._slope_noise

    def _slope_noise(self, values: pf.Values) -> Floats:
        """That of `xy`, less by the share of the information that the outliers take."""
        assert self.settled is not None
        _, information_shares = self.settled
        kept = np.clip(information_shares.mean(), 0, 1)
        return CurveAtPoints(self, values).chord().angle * np.sqrt(kept)

    def checks(self, minimum: pf.Minimum) -> dict[str, NDArray[np.bool]]:
        """With errors in x, the flag for a curve that bends too much within them."""
        return {} if self.settled is None else {bends.TOO_BENT: bends.is_too_bent(minimum)}

    def _with_new_settled(self, values: pf.Values) -> "Mixture | None":
        """Errors in x flatten a slope, by the gradient of ψ′·V, for V the stated variance and ψ′
        the curvature of -ln L in a residual. `terms` takes that out, with ln V and Vψ′ from the
        latest fit: the two rows of `settled`. For one Gaussian Vψ′ is 1, which cancels ln V and
        leaves the cost of `xy`.
        """
        residuals, stated = self._residuals(values)
        gaussians, chances = self._gaussians(values, stated), self._memberships(values)
        precisions = np.array([1 / own.variance for own in gaussians])
        scores = precisions * np.array([residuals + own.offset for own in gaussians])
        score_variance = np.sum(chances * (scores - np.sum(chances * scores, axis=0)) ** 2, axis=0)
        curvature = np.sum(chances * precisions, axis=0) - score_variance
        now = np.array([np.log(stated), stated * curvature])
        if self.settled is not None and not np.abs(now - self.settled).mean() > _SETTLED:
            return None
        return attrs.evolve(self, settled=now)

    def _gaussians(self, values: pf.Values, stated: Floats | float) -> list[_Gaussian]:
        """The components at these values, for residuals with this stated variance."""
        parts = [
            {role: self._value_of(entry, values) for role, entry in spec.items()}
            for spec in self._specs
        ]
        rest: Any = 1 - sum(part.get("weight", 0) for part in parts)
        if len(fitted_names(self._specs, "weight")) > 1 or len(parts) > 2:
            rest = np.where(rest < 0, np.nan, rest)  # which bounds alone cannot rule out
        return [
            _Gaussian(
                weight=part.get("weight", rest),
                offset=part.get("offset", 0.0),
                variance=stated + part.get("width", 0.0) ** 2,
            )
            for part in parts
        ]

    def _densities(
        self, values: pf.Values, residuals: Floats, stated: Floats | float
    ) -> tuple[Floats, list[Floats]]:
        """The largest exponent, and each component's density without it, so none underflows."""
        gaussians = self._gaussians(values, stated)
        exponents = [-0.5 * (residuals + own.offset) ** 2 / own.variance for own in gaussians]
        top = functools.reduce(np.maximum, exponents)
        return top, [
            own.weight / np.sqrt(own.variance) * np.exp(exponent - top)
            for own, exponent in zip(gaussians, exponents, strict=True)
        ]

    def terms(self, values: pf.Values) -> Floats:
        """Each point's -2 ln L, but for ln 2π."""
        residuals, stated = self._residuals(values)
        top, densities = self._densities(values, residuals, stated)
        terms = -2 * (top + np.log(sum(densities)))
        if self.settled is None:
            return terms
        log_stated, information_shares = self.settled
        return terms - information_shares * (np.log(stated) - log_stated)

    def _memberships(self, values: pf.Values) -> Floats:
        """Each point's chance of being from each component, with those along the first axis."""
        _, densities = self._densities(values, *self._residuals(values))
        stack = np.array(densities)
        return stack / stack.sum(axis=0)

    @property
    def noise_weights(self) -> Callable[[pf.Values], Floats] | None:
        """Gives each point's share in the narrowest component, which may collapse on to a few.

        It is None with stated errors, as those keep every component from becoming too narrow.
        """
        return self._in_narrowest if self.data.sigma is None else None

    def _in_narrowest(self, values: pf.Values) -> Any:
        """Each point's chance of being from the component of least variance."""
        variances = [own.variance for own in self._gaussians(values, 0.0)]
        least = functools.reduce(np.minimum, variances)
        _, densities = self._densities(values, *self._residuals(values))
        pairs = zip(variances, densities, strict=True)
        narrowest = sum(np.where(variance <= least, density, 0.0) for variance, density in pairs)
        return narrowest / sum(densities)

    def details(self, values: pf.Values) -> dict[str, Floats]:
        """Each point's chance of being an outlier, and of being from each component."""
        chances = self._memberships(values)
        return {"outlier_probability": chances[1:].sum(axis=0), "component_probabilities": chances}

    def noise(self, curve: Floats, sigma: Floats | None, values: pf.Values) -> Floats:
        """That of a good point."""
        width = self._value_of(self._specs[0].get("width", 0.0), values)
        return np.hypot(0.0 if sigma is None else sigma, width)

    def normalization(self, values: pf.Values) -> float:
        """The n·ln 2π that the cost lacks of -2 ln L."""
        return len(self.data) * math.log(2 * math.pi)

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Floats]:
        shape = (count, *self.data.shape)
        uniform, normal = rng.random(shape), rng.standard_normal(shape)
        noise, taken = np.zeros(shape), 0.0
        data = self.data
        stated = 0.0 if data.sigma is None else data.sigma**2
        if data.rho is not None:
            stated = stated * (1 - data.rho**2)
        for weight, offset, variance in self._gaussians(values, stated):
            noise = np.where(uniform >= taken, normal * np.sqrt(variance) - offset, noise)
            taken = taken + weight
        if data.sigma_x is None:
            return {"y": self.predict(values) + noise}
        across = rng.standard_normal(shape)
        noise += 0.0 if data.rho is None else data.rho * data.sigma * across
        curve = CurveAtPoints(self, values)
        true_x = curve.x_at(curve.inside(0.0))
        return {"x": true_x + across * data.sigma_x, "y": self.predict(values, true_x) + noise}


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"mixture": Mixture}

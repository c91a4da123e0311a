"""Errors that are a mixture of Gaussians; most often, good points and outliers."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf

from ..errors_in_x import bends
from ..errors_in_x.distances import Curve
from ..generative import Generative
from ..xy import XY

_ROLES = ("weight", "offset", "width")
_OUTLIERS = {"weight": "outlier_fraction", "width": "outlier_width"}


@attrs.frozen
class Mixture(Generative):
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
    """

    components: Any = None
    settled: Any = attrs.field(default=None, repr=False)  # with sigma_x: see `_resettled`
    corrects: bool = attrs.field(default=False, repr=False)  # with sigma_x, as in `xy`
    has_edge: bool = attrs.field(default=False, repr=False)  # likewise
    kind: ClassVar = "deviance"
    uses: ClassVar = ("y", "sigma", "sigma_x", "rho")
    is_pure: ClassVar = True

    @property
    def _parts(self) -> Sequence[Mapping[str, Any]]:
        good = {"width": "scatter"} if self.data.sigma is None else {}
        return self.components or [good, _OUTLIERS]

    def _value_of(self, entry: Any, values: pf.Values) -> Any:
        """A component's entry is a parameter's name, a number, or one for each point."""
        if isinstance(entry, str):
            return values[entry]
        numbers = np.asarray(entry, float)[()]
        return numbers if numbers.shape in ((), self.data.shape) else self.data.counted(numbers)

    def _fitted(self, role: str) -> list[str]:
        return [part[role] for part in self._parts if isinstance(part.get(role), str)]

    def check(self) -> None:
        self.require_real()
        if self.data.sigma_x is not None or self.data.rho is not None:
            XY(self.model, self.data)  # which checks them
        parts = self._parts
        is_list = isinstance(parts, list | tuple)
        if not (is_list and all(isinstance(part, Mapping) for part in parts)):
            raise pf.InputError(
                'components must be a list of dicts, such as [{}, {"weight": 0.1, "width": 5}].'
            )
        for place, part in enumerate(parts):
            for role, value in part.items():
                self._check_entry(f"components[{place}][{role!r}]", role, value)
            if self.data.sigma is None and "width" not in part:
                raise pf.InputError(f"Without sigma, components[{place}] needs a width.")
        unstated = sum("weight" not in part for part in parts)
        weights = (part.get("weight", 0) for part in parts)
        total = sum(np.asarray(weight) for weight in weights if not isinstance(weight, str))
        if unstated > 1 or (not unstated and self._fitted("weight")):
            raise pf.InputError("Give a weight to every component but one, which takes the rest.")
        if np.any(total > 1 + 1e-9) or (not unstated and np.any(total < 1 - 1e-9)):
            raise pf.InputError("The weights of the components must add up to 1.")

    def _check_entry(self, label: str, role: str, value: Any) -> None:
        if role not in _ROLES:
            raise pf.InputError(f"{label} has no meaning. {pf.suggest(role, _ROLES)}")
        if isinstance(value, str):
            if value in self.model.parameters:
                raise pf.InputError(
                    f"{label} is {value!r}, which the model uses. Choose another name."
                )
            return
        if hasattr(value, "unit") or hasattr(value, "units"):
            raise pf.InputError(f"{label} has a unit. Give a plain number, in the unit of y.")
        numbers = np.asarray(value)
        shapes = (), self.data.shape, (self.data.whole or self.data).shape
        is_sound = numbers.dtype.kind in "iuf" and numbers.shape in shapes
        is_sound = is_sound and bool(np.isfinite(numbers).all())
        if not (is_sound and (role == "offset" or np.all(numbers >= 0))):
            sign = "" if role == "offset" else "non-negative "
            raise pf.InputError(
                f"{label} must be a parameter's name, a {sign}number or one for each point."
            )

    @property
    def parameters(self) -> Sequence[str]:
        own = (name for role in _ROLES for name in self._fitted(role))
        return tuple(dict.fromkeys([*self.model.parameters, *own]))

    @property
    def noise_parameters(self) -> Sequence[str]:
        return (*self._fitted("weight"), *self._fitted("width"))

    @property
    def bounds(self) -> dict[str, Any]:
        weights = dict.fromkeys(self._fitted("weight"), (0, 1))
        return weights | dict.fromkeys(self._fitted("width"), (0, None))

    @property
    def defaults(self) -> dict[str, float]:
        return self._starts(self.data.y - np.median(self.data.y))

    def opening(self) -> Any:
        data = self.data
        if data.sigma_x is not None:  # σy alone would be too small a scale
            data = data.without("sigma", "sigma_x", "rho")
        return pf.objectives["cauchy"](self.model, data)

    def guess_from(self, values: pf.Values) -> dict[str, float]:
        residuals = self.data.y - self.predict(values)
        is_known = np.isfinite(residuals)  # an x with an error may lie outside the model's domain
        return self._starts(residuals[is_known]) if is_known.any() else {}

    def _starts(self, residuals: Any) -> dict[str, float]:
        """The first component takes the residuals' core, and the others ever more of the tail."""
        residuals, parts, starts = residuals.ravel(), self._parts, dict[str, float]()
        core = 1.48 * np.median(np.abs(residuals)) or 1.0
        tail = residuals[np.abs(residuals) >= min(3 * core, np.quantile(np.abs(residuals), 0.95))]
        widths = np.geomspace(core, max(np.sqrt(np.mean(tail**2)), 3 * core), len(parts))
        share = len(tail) / len(residuals) / max(len(parts) - 1, 1)
        for place, part in enumerate(parts):
            guess = {"weight": share, "offset": -np.mean(tail), "width": widths[place]}
            if place == 0:
                guess |= {"weight": 1 - share * (len(parts) - 1), "offset": 0.0}
            for role, name in part.items():
                if isinstance(name, str):
                    starts[name] = float(guess[role])
        return starts

    def _residuals(self, values: pf.Values) -> tuple[Any, Any]:
        """The residuals, and the variance of each that the stated errors give."""
        data = self.data
        if data.sigma_x is None:
            return data.y - self.predict(values), 0.0 if data.sigma is None else data.sigma**2
        if self.corrects:
            chord = Curve(self, values).chord()
            return data.sigma * chord.gap, data.sigma**2 * chord.variance
        variance = Curve(self, values).tangent(0.0).variance
        return data.y - self.predict(values), data.sigma**2 * variance

    @property
    def refines_each_fit(self) -> bool:
        return self.data.sigma_x is not None

    @property
    def refined(self) -> Any:
        return self._refined if self.refines_each_fit else None

    def _refined(self, values: pf.Values) -> "Mixture | None":
        curve = Curve(self, values)
        if not self.has_edge and curve.is_near_edge().any():
            return attrs.evolve(self, has_edge=True, corrects=True, settled=None)
        # The gap between the two limits keeps it from switching back and forth.
        limit = bends.SLIGHT_BIAS if self.corrects else bends.CLEAR_BIAS
        corrects = self.has_edge or bool(np.sum(curve.chord().bend ** 2) > limit**2)
        if corrects != self.corrects:
            return attrs.evolve(self, corrects=corrects, settled=None)
        return self._resettled(values)

    @property
    def slope_noise(self) -> Any:
        return None if self.settled is None else self._slope_noise

    def _slope_noise(self, values: pf.Values) -> Any:
        """That of `xy`, less by the share of the information that the outliers take."""
        return Curve(self, values).chord().angle * np.sqrt(np.clip(self.settled[1].mean(), 0, 1))

    def checks(self, minimum: pf.Minimum) -> dict[str, Any]:
        return {} if self.settled is None else {bends.TOO_BENT: bends.is_too_bent(minimum)}

    def _resettled(self, values: pf.Values) -> "Mixture | None":
        """Errors in x flatten a slope, by the gradient of ψ′·V for ψ′ the curvature of -ln L in
        a residual. `terms` takes that out, with ln V and Vψ′ from the latest fit. For one Gaussian
        Vψ′ is 1, which cancels ln V and leaves the cost of `xy`.
        """
        residuals, stated = self._residuals(values)
        parts, chances = self._resolved(values, stated), self._chances(values)
        stiffness = np.array([1 / variance for _, _, variance in parts])
        pulls = stiffness * np.array([residuals + offset for _, offset, _ in parts])
        spread = np.sum(chances * (pulls - np.sum(chances * pulls, axis=0)) ** 2, axis=0)
        now = np.array([np.log(stated), stated * (np.sum(chances * stiffness, axis=0) - spread)])
        if self.settled is not None and not np.abs(now - self.settled).mean() > 1e-4:
            return None
        return attrs.evolve(self, settled=now)

    def _resolved(self, values: pf.Values, stated: Any) -> list[tuple[Any, Any, Any]]:
        """Each component's weight, offset and variance."""
        parts = [
            {role: self._value_of(entry, values) for role, entry in part.items()}
            for part in self._parts
        ]
        rest: Any = 1 - sum(part.get("weight", 0) for part in parts)
        if len(self._fitted("weight")) > 1 or len(parts) > 2:
            rest = np.where(rest < 0, np.nan, rest)
        return [
            (p.get("weight", rest), p.get("offset", 0.0), stated + p.get("width", 0.0) ** 2)
            for p in parts
        ]

    def _shares(self, values: pf.Values, residuals: Any, stated: Any) -> tuple[Any, list[Any]]:
        """A common exponent, and each component's density without it."""
        parts = self._resolved(values, stated)
        exponents = [-0.5 * (residuals + offset) ** 2 / variance for _, offset, variance in parts]
        top = functools.reduce(np.maximum, exponents)
        pairs = zip(parts, exponents, strict=True)
        return top, [
            weight / np.sqrt(variance) * np.exp(e - top) for (weight, _, variance), e in pairs
        ]

    def terms(self, values: pf.Values) -> Any:
        residuals, stated = self._residuals(values)
        top, shares = self._shares(values, residuals, stated)
        terms = -2 * (top + np.log(sum(shares)))
        if self.settled is None:
            return terms
        return terms - self.settled[1] * (np.log(stated) - self.settled[0])

    def _chances(self, values: pf.Values) -> Any:
        shares = np.array(self._shares(values, *self._residuals(values))[1])
        return shares / shares.sum(axis=0)

    @property
    def noise_weights(self) -> Any:
        """Stated errors keep every component from becoming too narrow."""
        return self._in_narrowest if self.data.sigma is None else None

    def _in_narrowest(self, values: pf.Values) -> Any:
        """Each point's chance of being from the component of least variance."""
        variances = [variance for _, _, variance in self._resolved(values, 0.0)]
        least = functools.reduce(np.minimum, variances)
        shares = self._shares(values, *self._residuals(values))[1]
        pairs = zip(variances, shares, strict=True)
        narrowest = sum(np.where(variance <= least, share, 0.0) for variance, share in pairs)
        return narrowest / sum(shares)

    def details(self, values: pf.Values) -> dict[str, Any]:
        shares = self._chances(values)
        return {"outlier_probability": shares[1:].sum(axis=0), "component_probabilities": shares}

    def noise(self, curve: Any, sigma: Any, values: pf.Values) -> Any:
        """That of a good point."""
        width = self._value_of(self._parts[0].get("width", 0.0), values)
        return np.hypot(0.0 if sigma is None else sigma, width)

    def normalization(self, values: pf.Values) -> float:
        return len(self.data) * math.log(2 * math.pi)

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Any]:
        shape = (count, *self.data.shape)
        lot, normal = rng.random(shape), rng.standard_normal(shape)
        noise, taken = np.zeros(shape), 0.0
        data = self.data
        stated = 0.0 if data.sigma is None else data.sigma**2
        if data.rho is not None:
            stated = stated * (1 - data.rho**2)
        for weight, offset, variance in self._resolved(values, stated):
            noise = np.where(lot >= taken, normal * np.sqrt(variance) - offset, noise)
            taken = taken + weight
        if data.sigma_x is None:
            return {"y": self.predict(values) + noise}
        across = rng.standard_normal(shape)
        noise += 0.0 if data.rho is None else data.rho * data.sigma * across
        curve = Curve(self, values)
        true_x = curve.x_at(curve.inside(0.0))
        return {"x": true_x + across * data.sigma_x, "y": self.predict(values, true_x) + noise}


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"mixture": Mixture}

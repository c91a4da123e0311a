"""A constraint as low ≤ form ≤ high, and the constraints that a fit's parameters carry."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.inputs import Parameters
from plugfit.kernels import EPSILON, Floats
from plugfit.protocols import Bools

from .forms import Form
from .slopes import slopes

_ROUNDING = 16 * EPSILON  # of a constraint's terms
_NEGLIGIBLE = 1e-8  # errors beyond a limit


class Limit(NamedTuple):
    """One end of a constraint, with the user's words for it, as in 'the constraint "a < b"'."""

    value: float
    source: str = ""


class Constraint(NamedTuple):
    """`bounds` is the name of the parameter whose own bounds these are, if any."""

    form: Form
    low: Limit
    high: Limit
    bounds: str | None = None

    @classmethod
    def of(cls, form: Form, low: float, high: float, source: str) -> "Constraint":
        """One whose two ends were stated together."""
        return cls(form, Limit(low, source), Limit(high, source))

    @property
    def is_equality(self) -> bool:
        """Whether the two ends are one."""
        return self.low.value == self.high.value

    @property
    def sources(self) -> list[str]:
        """Of the ends that are not open."""
        ends = (end for end in (self.low, self.high) if math.isfinite(end.value))
        return list(dict.fromkeys(end.source for end in ends))

    def with_forms(self, forms: Mapping[str, Form]) -> "Constraint":
        """With these put in for the parameters of their names."""
        return self._replace(form=self.form.with_forms(forms))

    def standardised(self) -> "Constraint":
        """With no constant and a first weight of 1, so that like constraints have one form."""
        if not self.form.parts:
            return self
        constant, (weight, _) = self.form.constant, self.form.parts[min(self.form.parts)]
        parts = {key: (own / weight, atom) for key, (own, atom) in self.form.parts.items()}
        ends = [
            Limit((end - constant) / weight + 0.0, source) for end, source in (self.low, self.high)
        ]
        low, high = ends if weight > 0 else ends[::-1]
        return Constraint(Form(0.0, parts), low, high, self.bounds)

    def excess(self, values: pf.Values) -> Any:
        """How far it is above its upper limit, or if negative below its lower; NaN if undefined."""
        value = self.form.at(values)
        return value - np.minimum(np.maximum(value, self.low.value), self.high.value)

    def rounding(self, values: pf.Values) -> Any:
        """The excess that rounding alone can cause: that of its terms, or of the values in them."""
        terms = (abs(weight * atom.at(values, {})) for weight, atom in self.form.parts.values())
        size = sum(terms, abs(self.form.constant))
        if not self.form.is_linear:  # large values may cancel within a term
            size = size + np.nan_to_num(self.width(values, values), posinf=0.0)
        return _ROUNDING * size

    def width(self, values: pf.Values, widths: pf.Values) -> Any:
        """How far the form moves when the parameters move by their widths."""
        found = slopes(self.form, values)
        return np.sqrt(sum((found[n] * widths[n]) ** 2 for n in found if n in widths))

    def is_broken(self, values: pf.Values, widths: pf.Values | None = None) -> Any:
        """By more than rounding, and than a negligible share of the widths."""
        excess = abs(self.excess(values))
        if not (is_broken := excess != 0).any():
            return is_broken
        allowed = self.rounding(values)
        if widths:
            allowed = allowed + np.fmax(_NEGLIGIBLE * self.width(values, widths), 0)
        return is_broken & ~(np.isfinite(excess) & (excess <= allowed))


class Constraints(NamedTuple):
    """Those that could not be made ties or bounds, in the free and the fixed parameters.

    `equalities` counts the independent ones, each of which takes a degree of freedom.
    """

    each: tuple[Constraint, ...]
    equalities: int


def constraints_of(parameters: Parameters) -> tuple[Constraint, ...]:
    """Those that the parameters carry, if any."""
    return parameters.constraints.each if parameters.constraints else ()


def by_element(parameters: Parameters, points: Floats) -> dict[str, Any]:
    """The free and the fixed elements by name, for one point or for the rows of many."""
    return {**parameters.fixed, **dict(zip(parameters.names, points.T, strict=True))}


def bounds_on(form: Form, name: str, low: float, high: float) -> Constraint:
    """The bounds of the quantity of that name, as a constraint."""
    lower = Limit(low, f"the lower bound of {name} ({low:g})")
    return Constraint(form, lower, Limit(high, f"the upper bound of {name} ({high:g})"))


def own_bounds(parameters: Parameters, names: Iterable[str]) -> list[Constraint]:
    """Those of these free parameters that have any."""
    found = []
    for name in names:
        _, low, high = parameters.free[name]
        if low > -math.inf or high < math.inf:
            found.append(bounds_on(Form.named(name), name, low, high)._replace(bounds=name))
    return found


def broken(
    constraints: Iterable[Constraint], parameters: Parameters, points: Floats, widths: Floats | None
) -> Bools:
    """Of shape (points, constraints). `widths` are like the points, or one row for all."""
    values = by_element(parameters, points)
    named = None if widths is None else dict(zip(parameters.names, widths.T, strict=True))
    found = np.zeros((len(points), len(constraints := list(constraints))), bool)
    for place, constraint in enumerate(constraints):
        found[:, place] = constraint.is_broken(values, named)
    return found


def any_broken(
    constraints: Iterable[Constraint], parameters: Parameters, points: Floats, widths: Floats | None
) -> Bools:
    """For each point, whether it breaks any."""
    return np.asarray(broken(constraints, parameters, points, widths).any(axis=1))


def contradiction(sources: Iterable[str], advice: str = "") -> pf.InputError:
    """The error for constraints, bounds and fixed values that cannot all hold."""
    sources = list(dict.fromkeys(sources))
    if len(sources) == 1:
        return pf.InputError(f"No values meet {sources[0]}. Correct or remove it.{advice}")
    return pf.InputError(
        f"These contradict each other: {'; '.join(sources)}. Correct or remove one.{advice}"
    )


def merged(constraints: Iterable[Constraint]) -> list[Constraint]:
    """Standardised, and with those of one form made one. Raises InputError if that is empty."""
    by_form: dict[str, Constraint] = {}
    for constraint in constraints:
        constraint = constraint.standardised()
        if (other := by_form.get(key := constraint.form.key)) is not None:
            low = other.low if other.low.value >= constraint.low.value else constraint.low
            high = other.high if other.high.value <= constraint.high.value else constraint.high
            gap = high.value - low.value
            if math.isfinite(gap) and abs(gap) <= _ROUNDING * abs(low.value):
                high = high._replace(value=low.value)
            elif gap < 0:
                raise contradiction([low.source, high.source])
            constraint = Constraint(constraint.form, low, high)
        by_form[key] = constraint
    return list(by_form.values())

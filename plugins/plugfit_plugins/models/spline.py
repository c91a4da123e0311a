"""A smooth curve or background with no formula."""

import numbers
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np
from scipy import interpolate

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import options
from ..kit.shapes import Shape, Value
from ..kit.shapes.preparation import distinct_x


def _checked_knots(given: Any) -> int | tuple[float, ...]:
    if isinstance(given, numbers.Integral) and int(given) >= 2:
        return int(given)
    if np.ndim(given) == 1 and len(given) >= 2 and all(map(options.is_number, given)):
        places = tuple(map(float, given))
        if (np.diff(places) > 0).all():
            return places
    raise pf.InputError(
        f"The option knots is {given!r:.100}, but must be a whole number of at least 2, or a list "
        "of two or more values of x in rising order."
    )


@attrs.frozen(slots=False)
class Spline(Shape):
    """The natural cubic spline through the heights y0, y1, ... at its knots, and straight beyond.

    Options:
        knots: how many, spread evenly over the data's x; or a list of their places.
    """

    knots: int | tuple[float, ...] = attrs.field(default=5, converter=_checked_knots)

    @cached_property
    def names(self) -> tuple[str, ...]:
        count = self.knots if isinstance(self.knots, int) else len(self.knots)
        return tuple(f"y{place}" for place in range(count))

    @property
    def linear(self) -> tuple[str, ...]:
        """All the heights."""
        return self.names

    @property
    def measured_at_origin(self) -> tuple[str, ...]:
        return self.parameters if isinstance(self.knots, int) else ()

    @property
    def placed_by_x(self) -> tuple[str, ...]:
        return ("knots",) if isinstance(self.knots, int) else ()

    def anchored(self, x: Any) -> Self:
        """The spline with its knots spread over this x, unless their places were stated."""
        if not isinstance(self.knots, int):
            return self
        distinct = distinct_x(x, "A spline")
        return attrs.evolve(self, knots=np.linspace(distinct[0], distinct[-1], self.knots))

    @cached_property
    def _cardinals(self) -> list[Any]:
        """For each knot, the curve that is 1 there and 0 at the others."""
        if isinstance(self.knots, int):
            raise pf.InputError(
                "The spline's knots have no places yet. Give them as a list, or use "
                "model.anchored(x) to spread them over x."
            )
        knots = np.array(self.knots)
        spline = interpolate.CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
        span, zeros = knots[-1] - knots[0], np.zeros(len(knots))
        before, after = (spline(end, 1) for end in (knots[0], knots[-1]))
        # A straight piece at each end, which is then extended for ever.
        left = np.array([zeros, zeros, before, spline(knots[0]) - span * before])
        right = np.array([zeros, zeros, after, spline(knots[-1])])
        pieces = np.concatenate([left[:, None], spline.c, right[:, None]], axis=1)
        breaks = [knots[0] - span, *knots, knots[-1] + span]
        return [interpolate.PPoly(pieces[..., k], breaks) for k in range(len(knots))]

    def terms(self, x: Any, values: pf.Values) -> list[Any]:
        return [cardinal(x) for cardinal in self._cardinals]

    def curve(self, x: Floats, **heights: Value) -> Any:
        """The spline at x."""
        terms = zip(self.names, self.terms(x, {}), strict=True)
        return sum(heights[name] * term for name, term in terms)

    def __str__(self) -> str:
        knots = self.knots
        if not isinstance(knots, int):
            return self.described(f"knots=[{', '.join(f'{knot:.10g}' for knot in knots)}]")
        return super().__str__()


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"spline": Spline}

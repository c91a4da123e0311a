"""Models with parameters that are values at one x, which must lie near the data."""

import math
from typing import Any, ClassVar, Self

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from .. import options
from .base import Shape


@attrs.frozen(slots=False)
class Anchored(Shape):
    """A function of x - origin. At x in Unix time, a decay's amplitude at 0 would overflow.

    Options:
        origin: the x at which amplitudes, phases and coefficients are meant. By default it is 0,
            or if that is too far from the data, a round number at their start.
    """

    origin: float | None = attrs.field(
        default=None, kw_only=True, validator=lambda _, __, origin: _check_origin(origin)
    )
    most_offset: ClassVar[Any] = 1.0  # how many spans of x the data may lie from 0
    at_origin: ClassVar[Any] = ("amplitude",)  # the parameters that change with the origin

    def anchored(self, x: Any) -> Self:
        """The model with an origin chosen for this x, unless one was stated."""
        if self.origin is not None or not isinstance(x, np.ndarray) or x.dtype != float:
            return self
        low, high = float(x.min()), float(x.max())
        span = high - low
        is_far = span > 0 and max(low, -high) > self.most_offset * span
        origin = round(low, 1 - math.floor(math.log10(span))) if is_far else 0.0
        return attrs.evolve(self, origin=origin)

    @property
    def measured_at_origin(self) -> tuple[str, ...]:
        return tuple(self.prefix + name for name in self.at_origin if self.origin is None)

    def since_origin(self, x: Floats) -> Floats:
        """x - origin, for use in `curve`."""
        return x - self.origin if self.origin else x

    def derived(self, **values: Any) -> dict[str, Any]:
        moved = {self.prefix + "origin": float(self.origin)} if self.origin else {}
        return super().derived(**values) | moved


def _check_origin(origin: object) -> None:
    if origin is not None and not options.is_number(origin):
        raise pf.InputError(f"The origin is {origin!r}, but must be a number in the units of x.")

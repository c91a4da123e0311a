"""A polynomial of any degree."""

import math
from functools import cached_property

import attrs

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import options
from ..kit.shapes import Anchored, Value

_MOST_CANCELLATION = 1e8  # between its terms, before the origin is moved to the data


@attrs.frozen
class Polynomial(Anchored):
    """c0 + c1·u + c2·u² + ..., where u = x - origin.

    Options:
        degree: the highest power.
    """

    degree: int = options.whole(2, least=0)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(f"c{power}" for power in range(self.degree + 1))

    @property
    def linear(self) -> tuple[str, ...]:
        """All the coefficients."""
        return self.names

    @property
    def at_origin(self) -> tuple[str, ...]:
        """All but the highest coefficient change with the origin."""
        return self.names[:-1]

    @property
    def most_offset(self) -> float:
        """How many spans of x the data may lie from 0 before the terms cancel too much."""
        return _MOST_CANCELLATION ** (1 / self.degree) / 4 if self.degree else math.inf

    def curve(self, x: Floats, **coefficients: Value) -> Floats:
        """The polynomial at x, by Horner's rule."""
        u = self.since_origin(x)
        total = 0 * u
        for name in self.names[::-1]:
            total = total * u + coefficients[name]
        return total


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"polynomial": Polynomial}

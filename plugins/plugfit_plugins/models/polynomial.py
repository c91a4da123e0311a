"""A polynomial of any degree."""

import math
from functools import cached_property
from typing import Any

import attrs

import plugfit as pf

from ..kit import options
from ..kit.shapes import Anchored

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
        return self.names

    @property
    def at_origin(self) -> tuple[str, ...]:
        return self.names[:-1]

    @property
    def reach(self) -> float:
        return _MOST_CANCELLATION ** (1 / self.degree) / 4 if self.degree else math.inf

    def curve(self, x: Any, **coefficients: Any) -> Any:
        u = self.since_origin(x)
        total = 0 * u
        for name in self.names[::-1]:
            total = total * u + coefficients[name]
        return total


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"polynomial": Polynomial}

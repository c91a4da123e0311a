"""The product of models, which `*` makes."""

import functools
import operator
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import attrs
import numpy as np

import plugfit as pf

from ..kit.shapes import Columns, Curves, Shape
from ..kit.shapes.stepwise import best_of, estimate
from .combining.composite import Composite

_SIZED = ("area", "volume", "maximum", "max_slope", "efficiency")  # they grow with an amplitude


@attrs.frozen
class Product(Composite):
    """Multiplies its parts.

    Only one overall size can be determined, so the other factors lose their height or amplitude.
    The one that keeps it is a line, polynomial or sum if there is one, and otherwise the first.
    """

    @classmethod
    def held(cls, parts: Iterable[Shape]) -> dict[int, str]:
        sized = {place: part for place, part in enumerate(parts) if part.linear}
        single = [i for i, part in sized.items() if len(part.linear) == 1 and not part.is_opaque]
        if len(single) == len(sized):  # no other part can carry the size, so the first does
            single = single[1:]
        return {i: sized[i].amplitudes[0] for i in single}

    @cached_property
    def _held(self) -> dict[int, str]:
        return self.held(self.parts)

    @cached_property
    def linear(self) -> tuple[str, ...]:
        """The amplitudes of the one factor that keeps its size."""
        sized = (p.amplitudes for i, p in enumerate(self.parts) if p.linear and i not in self._held)
        return next(sized, ())

    def values_of(self, place: int, values: pf.Values) -> pf.Values:
        return {**values, self._held[place]: 1.0} if place in self._held else values

    def curve(self, x: Any, /, **values: Any) -> Any:
        """The product of the parts at x."""
        factors = (part.at(x, self.values_of(i, values)) for i, part in enumerate(self.parts))
        return functools.reduce(operator.mul, factors)

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        """A factor's area is not the product's, so only what is free of sizes is reported."""
        found = super().quantities(values).items()
        return {name: value for name, value in found if not name.endswith(_SIZED)}

    def _from_factor(self, first: int, curves: Curves) -> Columns:
        """Find one factor as if it stood alone, then each of the others as its multiplier."""
        values: Columns = {}
        for place in np.roll(range(len(self.parts)), -first).tolist():
            part = self.parts[place]
            found = part.estimate(curves)
            curves = curves.times(part.at(curves.x, found))
            values |= {name: v for name, v in found.items() if name != self._held.get(place)}
        return values

    def search(self, curves: Curves) -> list[Columns]:
        proposals = [self._from_factor(first, curves) for first in range(len(self.parts))]
        if len(self.linear) < len(self.names):
            best, _ = best_of([attrs.evolve(self, prefix="")], curves, proposals)
        else:
            best = proposals[0]
        return [{name: v for name, v in best.items() if name not in self.linear}]

    def estimate(self, curves: Curves) -> Columns:
        if not self.is_opaque:
            return estimate([self], curves)
        known = tuple(part for part in self.parts if not part.is_opaque)
        found = attrs.evolve(self, parts=known).estimate(curves) if known else {}
        return {name: column for name, column in found.items() if name in self.parameters}

    def __str__(self) -> str:
        return self.text("*")


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"product": Product}

"""Guess the rest of a shape when the user has fixed or started some of it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from .base import Shape
from .curves import Columns, Curves
from .variable_projection import cost_of, rows_of, with_best_amplitudes

_FACTORS, _SHIFTS = np.geomspace(1 / 32, 32, 11), np.linspace(-1, 1, 9)
_NEAR = 0.5  # of a scale: a search that lands this close to what is known has found the same thing


@attrs.frozen(slots=False)
class PartlyKnown(Shape):
    """A shape with some of the parameters that are not linear `known`. It serves only guesses."""

    shape: Shape
    known: tuple[tuple[str, float], ...]

    @classmethod
    def of(cls, shape: Shape, known: dict[str, float]) -> "PartlyKnown":
        """The shape with these values known, by their names without the prefix."""
        return cls(attrs.evolve(shape, prefix=""), tuple(known.items()), prefix=shape.prefix)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name in self.shape.names if name not in dict(self.known))

    @property
    def linear(self) -> Sequence[str]:
        """As the shape's."""
        return self.shape.linear

    @property
    def dimensions(self) -> int:
        """As the shape's."""
        return self.shape.dimensions

    @property
    def most_points(self) -> float:
        """As the shape's."""
        return self.shape.most_points

    @property
    def search_order(self) -> float:
        """Just before the shape's, or another of its kind would take the feature meant for it."""
        return self.shape.search_order - 0.5

    @property
    def is_peak(self) -> bool:
        return self.shape.is_peak

    @property
    def kind(self) -> str:
        return self.shape.kind

    def curve(self, x: Any, /, **values: Any) -> Any:
        """The shape's curve, with the known values filled in."""
        return self.shape.curve(x, **dict(self.known) | values)

    def own(self, values: pf.Values) -> dict[str, Any]:
        """These may replace a known value, which a search can then treat as only roughly known."""
        return {n: values[self.prefix + n] for n in self.shape.names if self.prefix + n in values}

    def scales(self, values: Columns, curves: Curves) -> Columns:
        return self.shape.scales(dict(self.known) | values, curves)

    def search(self, curves: Curves) -> list[Columns]:
        return [self._reconciled(found, curves) for found in self.shape.search(curves)]

    def _reconciled(self, found: Columns, curves: Curves) -> Columns:
        """Where the free search found something else, its other values mean little: scan each."""
        scales = self.shape.scales(found, curves)
        is_other = np.zeros((len(curves), 1), bool)
        for name, value in self.known:
            is_other |= np.abs(found[name] - value) > _NEAR * scales.get(name, abs(value))
        rest = {name: column.copy() for name, column in found.items() if name in self.names}
        if len(rows := np.flatnonzero(is_other)):
            for name in rest:
                rest[name][rows] = self._scanned(name, rows_of(rest, rows), curves.take(rows))
        return rest

    def _scanned(self, name: str, values: Columns, curves: Curves) -> Floats:
        """For each row, the best of some values of one parameter round its present one."""
        scale, alone = self.scales(values, curves).get(name), [attrs.evolve(self, prefix="")]
        trials = values[name] * _FACTORS if scale is None else values[name] + scale * _SHIFTS
        fits = (with_best_amplitudes(alone, curves, values | {name: t[:, None]}) for t in trials.T)
        costs = [cost_of(fit.residuals) for fit in fits]
        return np.take_along_axis(trials, np.argmin(costs, axis=0)[:, None], 1)

"""What a model gives in each bin: its value, the rise of a CDF, or the integral of a density."""

import functools
from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import as_rows
from plugfit.kernels import Bools, Floats

from .bins import Bins
from .effective import EffectiveCounts, where_counted

_MOST_NODES = {1: 96, 2: 24}  # along each axis, by the number of axes
_MOST_NODES_BEYOND = 6  # the work grows as a power of that number
_SETTLED = 1e-6  # the χ² that a finer integration may still be worth
_HARMLESS = 0.1  # the same, where no finer one can be had: a third of an error at most

_TOO_COARSE = (
    "The density changes too sharply within the bins to be integrated over them. Use narrower "
    "bins, raise the option nodes, or give its integral with the option cdf=True."
)


class BinMeans(EffectiveCounts):
    """The model's side of `Counts`."""

    __slots__ = ()
    nodes: int  # these two are options of `Counts`
    cdf: bool

    def _check_bins(self) -> None:
        if self.cdf and self.data.edges is None:
            raise pf.InputError(
                "A CDF is taken between the edges of the bins, so x must hold those: one more "
                "than there are bins, in rising order; or a tuple of such arrays for several axes."
            )
        if self.data.open_ends and self.is_integrated:
            raise pf.InputError(
                "x has an infinite edge, and a density is not integrated over such a bin. Give "
                "its integral with the option cdf=True, or leave out that bin and its edge."
            )

    def mean_counts(self, values: pf.Values) -> Floats:
        """The means of the `counts`."""
        return self.in_counts(self.expected(values))

    def expected(self, values: pf.Values, nodes: int | None = None) -> Floats:
        """The mean y in each bin that is fitted. `nodes` replaces the option's number."""
        return self.data.counted(self.in_all_bins(values, nodes))

    def in_all_bins(self, values: pf.Values, nodes: int | None = None) -> Floats:
        """What the model gives in each bin, also in those that are left out."""
        if (bins := Bins.of(self.data)) is None:
            return self.predict_all(values)
        model = functools.partial(self._at_each_bin, values)
        return bins.differences(model) if self.cdf else bins.integrals(model, nodes or self.nodes)

    def _at_each_bin(self, values: pf.Values, x: Any) -> Floats:
        rows = self.data.whole or self.data
        if not isinstance(x, tuple) or x[0].shape == rows.shape:
            return self.predict_all(values, x)
        return as_rows(self.evaluate(x, values, rows.columns), x[0].shape, self.data.units.y)

    @property
    def has_curve(self) -> bool:
        """Whether the model at any x can be drawn over the bins, as a density can."""
        return not self.cdf

    @property
    def is_integrated(self) -> bool:
        """Whether there is a density to integrate over the bins."""
        return self.data.edges is not None and not self.cdf

    @property
    def _axes(self) -> int:
        return len((self.data.whole or self.data).shape)

    @property
    def _can_refine(self) -> bool:
        return self.nodes < _MOST_NODES.get(self._axes, _MOST_NODES_BEYOND)

    @property
    def refined(self) -> Callable[[pf.Values], Self | None] | None:
        """Gives the objective with more nodes; None if there is nothing to integrate."""
        return self._finer if self.is_integrated else None

    def _finer(self, values: pf.Values) -> Self | None:
        more: dict[str, Any] = {"nodes": 2 * self.nodes}
        return attrs.evolve(self, **more) if self._can_refine else None

    def coarseness(self, values: pf.Values) -> Floats:
        """Terms whose sum of squares exceeds 1 if more nodes would change the fit."""
        more = 2 * self.nodes + 1 if self._axes == 1 else self.nodes + 1
        now, finer = self.mean_counts(values), self.in_counts(self.expected(values, more))
        return (now - finer) / np.sqrt(_SETTLED * (abs(now) + abs(finer) + 1e-3))

    def checks(self, minimum: pf.Minimum) -> dict[str, Bools]:
        """A flag for bins that are too wide to integrate."""
        found = {}
        if self.is_integrated and not self._can_refine:
            gaps = where_counted(minimum, minimum.evaluate(BinMeans.coarseness))
            found[_TOO_COARSE] = _SETTLED * np.sum(gaps**2, axis=1) > _HARMLESS
        return found

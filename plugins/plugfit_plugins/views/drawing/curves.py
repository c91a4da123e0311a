"""The fitted curve with its band and components, between the data where the model allows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from plugfit.kernels import Floats

from .dataset import FittedDataset
from .primitives import spaced

Heights = Callable[[Floats], Floats]  # picks or changes the heights of a curve

_STRETCHES = 800  # about the pixels across a figure
_LONGEST_CHORD, _MOST_HALVINGS = 0.02, 8  # a share of the curve's extent; a circle then looks round


@attrs.frozen(eq=False)
class FittedCurve:
    """A curve to draw: as a line if it `is_joined`, and otherwise as points."""

    x: Floats
    y: Floats
    band: tuple[Floats, Floats] | None
    components: dict[str, Floats]
    is_joined: bool = True

    def changed(self, change: Heights) -> "FittedCurve":
        """With a function applied to every height."""
        return attrs.evolve(
            self,
            y=change(self.y),
            band=self.band and (change(self.band[0]), change(self.band[1])),
            components={name: change(part) for name, part in self.components.items()},
        )

    def where(self, is_kept: NDArray[np.bool]) -> "FittedCurve":
        """Only some of its points."""
        return attrs.evolve(self.changed(lambda heights: heights[is_kept]), x=self.x[is_kept])


@attrs.frozen
class CurveMaker:
    """Makes the curves of one data set. `band` is its kind, or False."""

    dataset: FittedDataset
    band: str | bool
    level: float
    components: bool

    def _at(self, grid: Floats, x: Any, pick: Heights) -> FittedCurve:
        dataset = self.dataset
        y, band = pick(dataset.predict(x)), None
        if self.band:
            low, high = dataset.band(x, self.level, str(self.band))
            band = pick(low), pick(high)
        found = dataset.components(x) if self.components else {}
        return FittedCurve(grid, y, band, {name: pick(part) for name, part in found.items()})

    def own(self, x: Floats, rows: NDArray[np.intp]) -> FittedCurve:
        """At these rows of the data."""
        return self._at(x[rows], None, lambda heights: self.dataset.flat(heights)[rows])

    def density(self, grid: Floats) -> FittedCurve:
        """For a histogram or events, whose models take any x."""
        curve = self._at(grid, grid, lambda heights: np.broadcast_to(heights, grid.shape))
        if curve.components:  # the fit may have normalised their sum
            factor = np.nansum(curve.y) / np.nansum(list(curve.components.values()))
            parts = {name: part * factor for name, part in curve.components.items()}
            return attrs.evolve(curve, components=parts)
        return curve

    def along(
        self, x: Floats, rows: NDArray[np.intp], is_log: bool, output: int = 0
    ) -> FittedCurve:
        """Through these rows. `output` says which, if the model gives several curves at once."""
        dataset = self.dataset
        rows = _extreme_rows(rows[np.argsort(x[rows], kind="stable")], dataset.fitted.real)
        own, sigma = x[rows], dataset.sigma
        is_noise_known = self.band != "prediction" or sigma is None or not np.ptp(sigma)
        if is_noise_known and own[0] < own[-1]:
            low = own[own > 0].min(initial=own[-1]) if is_log else own[0]
            grid = np.union1d(spaced(low, own[-1], 1000, is_log and bool(low > 0)), own)

            if self._agrees(grid, output, own, dataset.fitted[rows]):
                if dataset.fitted.dtype.kind == "c":
                    grid = self._refined(grid, output)
                return self._at(grid, dataset.moved(grid), partial(_picked, grid, output))
        curve = self.own(x, rows)
        is_function = not np.any((np.diff(own) == 0) & (np.diff(curve.y) != 0))
        return attrs.evolve(curve, is_joined=is_function and len(rows) > 1)

    def _heights(self, grid: Floats, output: int) -> Floats:
        return _picked(grid, output, self.dataset.predict(self.dataset.moved(grid)))

    def _refined(self, grid: Floats, output: int) -> Floats:
        """With more points where a complex curve moves fast, as it does through a resonance."""
        for _ in range(_MOST_HALVINGS):
            heights = self._heights(grid, output)
            extent = np.nanmax(np.abs(heights - np.nanmean(heights)))
            is_long = np.abs(np.diff(heights)) > _LONGEST_CHORD * extent
            if not is_long.any() or len(grid) > 10 * _STRETCHES:
                break
            grid = np.union1d(grid, (grid[:-1] + np.diff(grid) / 2)[is_long])
        return grid

    def _agrees(self, grid: Floats, output: int, own: Floats, fitted: Floats) -> bool:
        """A model that convolves, sums or centres x gives another curve on another grid."""
        try:
            heights = self._heights(grid, output)
            gaps = np.abs(heights[np.searchsorted(grid, own)] - fitted)
        except Exception:  # the user's model may refuse other x in any way
            return False
        allowed = 2e-3 * np.abs(fitted - fitted.mean()).max() + 1e-12 * np.abs(fitted).max()
        return bool(gaps.max() <= allowed and np.isfinite(heights).mean() > 0.9)


def _picked(grid: Floats, output: int, heights: Floats) -> Floats:
    """One of the curves that a model gave on this grid."""
    if np.size(heights) <= len(grid):
        return np.broadcast_to(np.ravel(heights), grid.shape)
    return np.take(heights, output, axis=int(len(heights) == len(grid)))


def _extreme_rows(rows: NDArray[np.intp], heights: Floats) -> NDArray[np.intp]:
    """Of many rows, the ends and each stretch's lowest and highest, so that no peak is missed."""
    if len(rows) <= 3 * _STRETCHES:
        return rows
    places = np.minimum(np.arange(-(-len(rows) // _STRETCHES) * _STRETCHES), len(rows) - 1)
    places = places.reshape(_STRETCHES, -1)
    table, each = heights[rows[places]], np.arange(_STRETCHES)
    kept = places[each, table.argmin(axis=1)], places[each, table.argmax(axis=1)]
    return rows[np.unique(np.r_[0, *kept, len(rows) - 1])]

"""The fitted curve with its band and components, between the data where the model allows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.inputs import members_of
from plugfit.kernels import Floats

from .dataset import FittedDataset
from .primitives import spaced

Heights = Callable[[Floats], Floats]  # picks or changes the heights of a curve

_STRETCHES = 800  # about the pixels across a figure
_MOST_TURNS = 0.2  # for each point. Random heights turn at two of every three
_LONGEST_CHORD, _MOST_HALVINGS = 0.02, 8  # a share of the curve's extent; a circle then looks round


@attrs.frozen(eq=False)
class FittedCurve:
    """A curve to draw: as a line if it `is_joined`, and otherwise as points.

    `stack_error` is the range that the errors of stacked components give to their sum.
    """

    x: Floats
    y: Floats
    band: tuple[Floats, Floats] | None
    components: dict[str, Floats]
    is_joined: bool = True
    is_stacked: bool = False
    stack_error: tuple[Floats, Floats] | None = None

    def changed(self, change: Heights) -> "FittedCurve":
        """With a function applied to every height."""

        def both(ends: tuple[Floats, Floats] | None) -> tuple[Floats, Floats] | None:
            return ends and (change(ends[0]), change(ends[1]))

        return attrs.evolve(
            self,
            y=change(self.y),
            band=both(self.band),
            stack_error=both(self.stack_error),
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
        y = pick(dataset.predict(x))
        band = dataset.band(x, self.level, str(self.band)) if self.band else None
        found = dataset.components(x) if self.components else {}
        parts = {name: pick(part) for name, part in found.items()}
        return FittedCurve(grid, y, band and (pick(band[0]), pick(band[1])), parts)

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

    def in_all_bins(self) -> FittedCurve:
        """The counts in each bin of a histogram with one axis, also in those that are left out."""
        dataset, whole = self.dataset, self.dataset.data.whole

        def spread(counts: Any) -> Floats:
            is_whole = whole is None or np.shape(counts) == whole.shape
            return counts if is_whole or whole is None else whole.spread(counts)

        fit = dataset.result.band(None, self.level, dataset=dataset.label or None)
        band = (spread(fit.low), spread(fit.high)) if self.band else None
        counts, errors = spread(fit.value), dataset.detail("components_error")
        curve = FittedCurve(np.arange(len(counts), dtype=float), counts, band, {})
        return self.with_stack(curve, dataset.stacked, None if errors is None else spread(errors))

    def with_stack(
        self, curve: FittedCurve, parts: dict[str, Floats], errors: Floats | None
    ) -> FittedCurve:
        """With these components, if any are wanted, and the errors of their sum."""
        ends = None if errors is None else (curve.y - errors, curve.y + errors)
        parts = parts if self.components else {}
        return attrs.evolve(curve, components=parts, is_stacked=True, stack_error=ends)

    def band_of(self, heights: Callable[[Any, pf.Values], Floats]) -> tuple[Floats, Floats] | None:
        """For any function of the objective and its values. A loaded result has none."""
        result, objective = self.dataset.result, self.dataset.objective
        if not (self.band and result.has_solution):
            return None
        members = (own for own in members_of(result.objective) if own.objective is objective)
        if (member := next(members, None)) is None:  # as for a row of a global fit
            return None
        found = result.propagate(lambda values: heights(objective, member.own(values)))
        low, high = found.estimate(self.level)
        return low, high

    def along(
        self, x: Floats, rows: NDArray[np.intp], is_log: bool, output: int = 0
    ) -> FittedCurve:
        """Through these rows. `output` says which, if the model gives several curves at once."""
        dataset = self.dataset
        rows = _extreme_rows(rows[np.argsort(x[rows], kind="stable")], dataset.fitted.real)
        own, noise = x[rows], dataset.sigma if dataset.data.trials is None else dataset.data.trials
        is_noise_known = self.band != "prediction" or noise is None or not np.ptp(noise)
        if is_noise_known and own[0] < own[-1]:
            low = own[own > 0].min(initial=own[-1]) if is_log else own[0]
            grid = np.union1d(spaced(low, own[-1], 1000, is_log and bool(low > 0)), own)
            heights_on = partial(self._heights, output, rows[0])
            if _agrees(heights_on, grid, own, dataset.fitted[rows]):
                if dataset.fitted.dtype.kind == "c":
                    grid = _refined(heights_on, grid)
                return self._at(grid, dataset.moved(grid, rows[0]), partial(_picked, grid, output))
        curve = self.own(x, rows)
        is_function = not np.any((np.diff(own) == 0) & (np.diff(curve.y) != 0))
        is_scattered = bool(dataset.conditions) and _is_jagged(curve.y)
        return attrs.evolve(curve, is_joined=is_function and len(rows) > 1 and not is_scattered)

    def _heights(self, output: int, row: int, grid: Floats) -> Floats:
        return _picked(grid, output, self.dataset.predict(self.dataset.moved(grid, row)))


def _refined(heights_on: Heights, grid: Floats) -> Floats:
    """With more points where a complex curve moves fast, as it does through a resonance."""
    for _ in range(_MOST_HALVINGS):
        heights = heights_on(grid)
        extent = np.nanmax(np.abs(heights - np.nanmean(heights)))
        is_long = np.abs(np.diff(heights)) > _LONGEST_CHORD * extent
        if not is_long.any() or len(grid) > 10 * _STRETCHES:
            break
        grid = np.union1d(grid, (grid[:-1] + np.diff(grid) / 2)[is_long])
    return grid


def _agrees(heights_on: Heights, grid: Floats, own: Floats, fitted: Floats) -> bool:
    """A model that convolves, sums or centres x gives another curve on another grid."""
    try:
        heights = heights_on(grid)
        gaps = np.abs(heights[np.searchsorted(grid, own)] - fitted)
    except Exception:  # the user's model may refuse other x in any way
        return False
    allowed = 2e-3 * np.abs(fitted - fitted.mean()).max() + 1e-12 * np.abs(fitted).max()
    return bool(gaps.max() <= allowed and np.isfinite(heights).mean() > 0.9)


def _is_jagged(heights: Floats) -> bool:
    """Whether a line through them would zigzag, as it does if a column varies at random."""
    steps = np.diff(heights.real)
    return bool(np.sum(steps[1:] * steps[:-1] < 0) > _MOST_TURNS * len(heights))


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

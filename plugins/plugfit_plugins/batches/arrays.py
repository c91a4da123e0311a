"""The user's arrays for many fits: sorted out, and read a chunk at a time."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import (
    Shape,
    as_mask,
    as_numbers,
    as_predictors,
    batch_key,
    by_row,
    column_key,
    each_predictor,
    mask_of,
    named_predictors,
    row_axis,
    user_columns,
    with_gaps_filled,
)
from plugfit.kernels import Ints
from plugfit.protocols import Bools
from plugfit.verdict import BAD_DATA

from ..formulas.noise import is_formula
from ..inputs.dimensions import dims_of
from ..inputs.lookup import as_keywords
from ..inputs.quantities import magnitude
from ..inputs.ranges import outside_ranges
from ..inputs.units import plain_inputs, units_of, without_units
from ..inputs.validity import broken_rules, refuse_limits_without_noise
from .screening import break_rules, doubts_about, with_stand_ins


def _lazily(name: str, value: Any) -> Any:
    """An array without copying it, since it may be a file larger than memory."""
    value = getattr(value, "data", value) if dims_of(value) else value
    if not np.ma.isMaskedArray(value) and (mask := mask_of(value)) is not None:
        return np.ma.array(as_numbers(name, value), mask=mask)
    is_ready = isinstance(value, np.ndarray) and value.dtype.kind in "biufc"
    return value if is_ready else as_numbers(name, value)


class BatchArrays:
    """The user's arrays: which axes count the fits, and which columns differ between them.

    It is given the `columns`, such as sigma and mask, and what is `common` to all the fits:
    covariance, support and ranges. Each may be None.

    Attributes:
        shape: of the axes that count the fits; `count` is their number.
        data_shape: of one fit's y.
        columns: those that differ between the fits, in the shape of ys. The others are `shared`.
        omits: whether any points may be left out. They then get the weight 0.
        has_missing_x: among the fits that have been loaded so far.
        are_counts: set it if y holds counts, of which a few may be equal by chance.
    """

    x: Any
    are_counts = False
    labels: Mapping[str, str] = {}  # for the axes of a plot
    _noise: Mapping[str, Any] = {}  # a formula for sigma, which all the fits share

    def __init__(
        self, x: Any, ys: Any, columns: Mapping[str, Any], common: Mapping[str, Any], omit: bool
    ) -> None:
        if is_formula(sigma := columns["sigma"]):
            columns, self._noise = {**columns, "sigma": None}, {"sigma": sigma}
        if ys is None and isinstance(x, tuple) and x and np.ndim(x[0]) > 1:
            raise pf.InputError("For events of several predictors, give a dict of plugfit.Data.")
        self.units = units_of(x, ys)
        x, ys, errors = without_units(x), magnitude(ys), plain_inputs(columns, self.units)
        self._common = plain_inputs(common, self.units)
        mask, ranges = errors.pop("mask"), self._common.pop("ranges")
        main = _lazily("x" if ys is None else "ys", x if ys is None else ys)
        predictors = [*named_predictors(x).values()]
        self._sort_axes(x, main, are_events=ys is None)
        self.shared: dict[str, Any] = {}
        for name, value in errors.items():
            if value is not None:
                is_shared, value = self._placed(name, _lazily(name, value))
                (self.shared if is_shared else self.columns)[name] = value
        self._gaps = np.zeros(self.data_shape, bool)  # the points that every fit lacks
        self._masks: list[Bools] = []  # in the shape of ys
        if mask is not None:
            self._leave_out("mask", as_mask(mask))
        if ranges is not None:
            self._keep_only(ranges, ys is None)
        is_masked = any(mask_of(a) is not None for a in (main, *predictors, *errors.values()))
        self.omits = omit or is_masked or not (mask is ranges is None)
        self._omits_not_finite, self.has_missing_x = omit, False
        if self.omits:
            self._keep_limits()
            originals = iter(predictors)
            self.x = each_predictor(self.x, lambda a: self._filled("x", a, next(originals, None)))
            self.shared = {name: self._filled(name, a, a) for name, a in self.shared.items()}

    def _keep_limits(self) -> None:
        """Refuse to leave a limit out because it lacks a sigma."""
        given = self.shared | self.columns
        if given.keys() >= {"y", "sigma", "censored"}:
            y, sigma, sides = (
                np.ma.filled(given[name] * 1.0, np.nan) for name in ("y", "sigma", "censored")
            )
            left_out = functools.reduce(np.logical_or, self.masks)
            refuse_limits_without_noise(y, sigma, sides, left_out)

    def _sort_axes(self, x: Any, main: Any, are_events: bool) -> None:
        """Tell the fits' axes from the points'. `main` is ys, or x where that holds events."""
        if are_events:
            x = main
        elif getattr(x, "shape", None) == main.shape:
            x = _lazily("x", x)
        else:
            x = as_predictors(x)
        if not main.ndim or not main.size:
            raise pf.InputError(
                f"ys has shape {main.shape}. Give an array of shape (..., n): a row for each fit."
            )
        shapes = [array.shape for array in named_predictors(x).values() if array.ndim]
        axes = max((_grid_axes(own, main.shape) for own in shapes if own != main.shape), default=1)
        if len(shapes) > 1 and shapes == [(bins + 1,) for bins in main.shape[-len(shapes) :]]:
            axes = len(shapes)  # of a histogram, each with its edges
        self.shape, self.data_shape = main.shape[:-axes], main.shape[-axes:]
        self.x, self.count = x, math.prod(self.shape)
        self.columns: dict[str, Any] = {} if are_events else {"y": main}
        if main.shape in shapes:
            self.columns["x"] = x

    def _leave_out(self, name: str, flags: Bools) -> None:
        is_shared, flags = self._placed(name, flags)
        if is_shared:
            self._gaps |= flags
        else:
            self._masks.append(flags)
            self._gaps |= flags.all(axis=tuple(range(len(self.shape))))

    @property
    def masks(self) -> list[Bools]:
        """Flags for the points that are left out, each in the shape of one fit's y or of ys."""
        return [self._gaps, *self._masks]

    def _keep_only(self, ranges: Any, are_events: bool) -> None:
        is_outside = outside_ranges(ranges, self.x, self.data_shape[-1], are_events)
        self._leave_out(
            "x", is_outside[None] if is_outside.ndim == 1 and self.shape else is_outside
        )

    def _filled(self, name: str, array: Any, original: Any) -> Any:
        """A shared column, with a sound value standing in for each point that is left out."""
        is_own = bool(self.shape) and array.shape == self.shape + self.data_shape
        if is_own or not array.ndim or array.dtype.kind not in "iuf":
            return array
        if name == "x" and row_axis(array, self.data_shape) is None:  # edges, which may be infinite
            return array
        array, mask = np.ma.getdata(array) * 1.0, mask_of(original)
        is_bad = ~np.isfinite(array)
        for _, is_broken in broken_rules({name: array}):
            is_bad |= is_broken
        if mask is not None:
            is_bad |= mask.reshape(array.shape)
            self._gaps |= by_row(name, mask.reshape(array.shape), self.data_shape)
        if not is_bad.any():
            return array
        if self._omits_not_finite:
            self._gaps |= by_row(name, ~np.isfinite(array), self.data_shape)
        if np.any(by_row(name, is_bad, self.data_shape) & ~self._gaps):
            return array  # which `Data` refuses
        self.has_missing_x |= name == "x"
        return with_gaps_filled(np.where(is_bad, np.nan, array), self.data_shape)

    def _placed(self, name: str, value: Any) -> tuple[bool, Any]:
        """Whether all the fits share a column; and it in the shape of one fit's y, or of ys."""
        whole, own_axes = self.shape + self.data_shape, len(self.data_shape)
        if value.shape == self.shape == self.data_shape and np.any(value != value.flat[0]):
            each, every = (", ".join(order) for order in ([":", "None"], ["None", ":"]))
            if own_axes > 1:
                each, every = "..." + ", None" * own_axes, "None, " * own_axes + "..."
            raise pf.InputError(
                f"ys has shape {whole}, so {name} could have a value for each fit or one for each "
                f"point. Write {name}[{each}] for each fit, or {name}[{every}] for each point."
            )
        if value.shape in ((), self.data_shape):
            return True, value
        if value.shape == (1,) * len(self.shape) + self.data_shape and self.count > 1:
            return True, value.reshape(self.data_shape)
        if value.shape == self.shape:
            value = value.reshape(self.shape + (1,) * own_axes)
        try:
            if value.shape == whole:
                return False, value
            spread = np.broadcast_to(value, whole)
        except ValueError:
            raise pf.InputError(
                f"{name} has shape {value.shape}, but ys has shape {whole}. Give one value, one "
                "for each point, one for each fit, or one for each of both."
            ) from None
        if (mask := mask_of(value)) is not None:
            return False, np.ma.array(spread, mask=np.broadcast_to(mask, whole))
        return False, spread

    def take(self, array: Any, first: int, last: int) -> Any:
        """Some fits' share of an array whose leading axes count the fits."""
        if array.flags.c_contiguous or len(self.shape) <= 1:
            return array.reshape(self.count, *array.shape[len(self.shape) :])[first:last]
        return array[np.unravel_index(np.arange(first, last), self.shape)]

    def given(self, index: int) -> None:
        """No fit's data came as a `Data`."""

    def load(self, first: int, last: int) -> tuple[dict[str, Any], Ints]:
        """The columns of some fits as doubles, and the doubts about each fit's data."""
        count, absent = last - first, None
        if self.omits:
            absent = np.repeat(self._gaps[None], count, axis=0)
            for mask in self._masks:
                absent |= self.take(mask, first, last)
        read = functools.partial(self._read, first, last, absent)
        batch = {batch_key(name): each_predictor(own, read) for name, own in self.columns.items()}
        doubts = doubts_about(batch, (count, *self.data_shape), absent, self.are_counts)
        doubts[break_rules(self.shared | batch, (count, *self.data_shape), absent)] = BAD_DATA
        if absent is not None:
            for name in batch.keys() - {"x"}:  # what is left out may be anything, so replace it
                is_whole = name in map(column_key, user_columns(batch))  # as a model gets it
                gaps = absent & ~np.isfinite(batch[name]) if is_whole else absent
                batch[name] = with_stand_ins(batch[name], gaps).reshape(absent.shape)
            batch["weights"] = 1.0 - absent
            if "x" in batch and "y" in batch and not self.has_missing_x:
                own = (a for a in named_predictors(batch["x"]).values() if a.dtype.kind in "fc")
                self.has_missing_x = not all(np.isfinite(array).all() for array in own)
        return batch, doubts

    def _read(self, first: int, last: int, absent: Bools | None, array: Any) -> Any:
        """Some fits' share of one array. The points that it lacks are marked in `absent`."""
        if array.shape != self.shape + self.data_shape:
            return array
        part = self.take(array, first, last)
        numbers = np.ma.getdata(part)
        if absent is not None:
            if np.ma.is_masked(part):
                numbers = np.where(part.mask, np.nan, numbers)
            absent[np.ma.getmaskarray(part)] = True
            if self._omits_not_finite:
                absent[~np.isfinite(numbers)] = True
        return np.ascontiguousarray(numbers, complex if part.dtype.kind == "c" else float)

    def data(self, index: int, neutral: bool = False) -> pf.Data:
        """One fit's data; or if `neutral`, data of the same form that no objective refuses."""
        batch = self.load(index, index + 1)[0]
        columns = {name: batch[batch_key(name)][0] for name in self.columns if name != "x"}
        if neutral:
            columns = {name: np.ones_like(column) for name, column in columns.items()}
            if "y" in columns and "trials" in self.shared:
                columns["y"] = np.minimum(columns["y"], self.shared["trials"])
        x, own_shape = self.x, (1, *self.data_shape)
        if "x" in batch:
            x = each_predictor(batch["x"], lambda a: a[0] if a.shape == own_shape else a)
            if neutral:
                x = each_predictor(x, lambda a: np.nan_to_num(a, posinf=0, neginf=0))
            elif "weights" in batch:
                x = each_predictor(x, lambda a: with_gaps_filled(a, self.data_shape))
        data = pf.Data(x, **as_keywords(columns | self.shared), **self._common, **self._noise)
        return pf.Data.unchecked({**vars(data), "units": self.units, "labels": self.labels})


def _grid_axes(shape: Shape, whole: Shape) -> int:
    """How many of the last axes of ys a shared predictor spans, as an image's coordinates do."""
    for axes in range(min(len(shape), len(whole) - 1), 1, -1):
        if all(a in (1, b) for a, b in zip(shape[-axes:], whole[-axes:], strict=True)):
            return axes
    return 1

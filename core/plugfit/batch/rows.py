"""The user's arrays for many fits: sorted out, and read a chunk at a time."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import as_numbers, as_predictors, each_predictor, named_predictors
from ..curvature import BAD_DATA, CONSTANT
from ..data import Data
from ..engine.jit import In2, IntsOut1, kernel
from ..errors import InputError


@kernel
def _screen(values: In2, least: float, greatest: float, must_vary: bool, doubts: IntsOut1) -> None:
    """Mark the rows that hold a value outside (least, greatest), or that do not vary."""
    for row in range(len(values)):
        good = same = 0
        for index in range(values.shape[1]):
            good += (values[row, index] > least) & (values[row, index] < greatest)
            same += values[row, index] == values[row, 0]
        if good < values.shape[1]:
            doubts[row] |= BAD_DATA
        elif must_vary and same == good > 2:
            doubts[row] |= CONSTANT


_LIMITS = {"sigma": (0.0, math.inf), "sigma_x": (-5e-324, math.inf), "rho": (-1 - 3e-16, 1 + 3e-16)}


def _lazily(name: str, value: Any) -> Any:
    """An array without copying it, since it may be a file larger than memory."""
    if isinstance(value, list | tuple) and any(map(np.ma.isMaskedArray, value)):
        return np.ma.array(as_numbers(name, value), mask=list(map(np.ma.getmaskarray, value)))
    is_ready = isinstance(value, np.ndarray) and value.dtype.kind in "biufc"
    return value if is_ready else as_numbers(name, value)


class Rows:
    """The user's arrays: which axes count the fits, and which columns differ between them."""

    def __init__(self, x: Any, ys: Any, errors: Mapping[str, Any], omit: bool) -> None:
        main = _lazily("x" if ys is None else "ys", x if ys is None else ys)
        given = [*named_predictors(x).values()]
        if ys is None:  # x holds events
            x = main
        elif getattr(x, "shape", None) == main.shape:
            x = _lazily("x", x)
        else:
            x = as_predictors(x)
        if not main.ndim or not main.size:
            raise InputError(
                f"ys has shape {main.shape}. Give an array of shape (..., n): a row for each fit."
            )
        shared = [a.shape for a in named_predictors(x).values() if a.shape != main.shape and a.ndim]
        axes = max((_grid_axes(shape, main.shape) for shape in shared), default=1)
        self.shape, self.data_shape = main.shape[:-axes], main.shape[-axes:]
        self.x, self.count = x, math.prod(self.shape)
        self.columns: dict[str, Any] = {} if ys is None else {"y": main}
        if len(shared) < sum(bool(a.ndim) for a in named_predictors(x).values()):
            self.columns["x"] = x
        self.shared: dict[str, Any] = {}
        for name, value in errors.items():
            if value is not None:
                self._sort(name, _lazily(name, value), main.shape)
        is_masked = any(map(np.ma.isMaskedArray, (main, *given, *errors.values())))
        self.omits, self._omits_all = omit or is_masked, omit
        self._gaps = np.zeros(self.data_shape, bool)  # the points that every fit lacks
        if self.omits:
            originals = iter(given)
            self.x = each_predictor(
                self.x, lambda array: self._filled(array, next(originals, None))
            )
            self.shared = {name: self._filled(a, a) for name, a in self.shared.items()}

    def _filled(self, array: Any, original: Any) -> Any:
        """A shared column, with a sound value standing in for each point that is left out."""
        if array.shape != self.data_shape or array.dtype.kind not in "iuf":
            return array
        array, gaps = np.ma.getdata(array), np.ma.getmask(original)
        gaps = gaps | (self._omits_all & ~np.isfinite(array))
        self._gaps |= gaps
        return np.where(gaps, array.flat[gaps.argmin()], array)

    def _sort(self, name: str, value: Any, whole: tuple[int, ...]) -> None:
        if value.shape in ((), self.data_shape):
            self.shared[name] = value
            return
        if value.shape == self.shape:
            value = value.reshape(self.shape + (1,) * len(self.data_shape))
        try:
            self.columns[name] = value if value.shape == whole else np.broadcast_to(value, whole)
        except ValueError:
            raise InputError(
                f"{name} has shape {value.shape}, but ys has shape {whole}. Give one value, one "
                "for each point, one for each fit, or one for each of both."
            ) from None

    def take(self, array: Any, first: int, last: int) -> Any:
        """Some fits' share of an array whose leading axes count the fits."""
        if array.flags.c_contiguous or len(self.shape) <= 1:
            return array.reshape(self.count, *array.shape[len(self.shape) :])[first:last]
        return array[np.unravel_index(np.arange(first, last), self.shape)]

    def load(self, first: int, last: int) -> tuple[dict[str, Any], Any]:
        """The columns of some fits as doubles, and the doubts about each fit's data."""
        count = last - first
        absent = np.repeat(self._gaps[None], count, axis=0) if self.omits else None

        def read(array: Any) -> Any:
            if array.shape != self.shape + self.data_shape:
                return array
            part = self.take(array, first, last)
            numbers = np.ma.getdata(part)
            if absent is not None:
                absent[np.ma.getmaskarray(part)] = True
                if self._omits_all:
                    absent[~np.isfinite(numbers)] = True
            return np.ascontiguousarray(numbers, complex if part.dtype.kind == "c" else float)

        batch = {name: each_predictor(column, read) for name, column in self.columns.items()}
        doubts = np.zeros(count, np.int64)
        for name, column in batch.items():
            limits = _LIMITS.get(name, (-math.inf, math.inf))
            for array in named_predictors(column).values():
                if array.shape == (count, *self.data_shape):
                    _screen(_present(array, absent).view(float), *limits, name == "y", doubts)
        if absent is not None:
            doubts[absent.reshape(count, -1).all(axis=1)] = BAD_DATA
            batch["weights"] = 1.0 - absent
        return batch, doubts

    def data(self, index: int, others: Mapping[str, Any], neutral: bool = False) -> Data:
        """One fit's data; or if `neutral`, data of the same form that no objective refuses."""
        batch = self.load(index, index + 1)[0]
        columns = {name: batch[name][0] for name in batch.keys() - {"x", "weights"}}
        if neutral:
            columns = {name: np.full_like(column, 0.5) for name, column in columns.items()}
        x, own_shape = self.x, (1, *self.data_shape)
        if "x" in batch:
            x = each_predictor(batch["x"], lambda a: a[0] if a.shape == own_shape else a)
            if neutral:
                x = each_predictor(x, lambda a: np.nan_to_num(a, posinf=0, neginf=0))
        return Data(x, **columns, **self.shared, **others)


def _present(array: Any, absent: Any) -> Any:
    """A flat row for each fit, in which an absent point has the first present one's value."""
    flat = array.reshape(len(array), -1)
    if absent is None:
        return flat
    gone = absent.reshape(flat.shape)
    return np.where(gone, flat[np.arange(len(flat)), gone.argmin(axis=1), None], flat)


def _grid_axes(shape: tuple[int, ...], whole: tuple[int, ...]) -> int:
    """How many of the last axes of ys a shared predictor spans, as an image's coordinates do."""
    for axes in range(min(len(shape), len(whole) - 1), 1, -1):
        if all(a in (1, b) for a, b in zip(shape[-axes:], whole[-axes:], strict=True)):
            return axes
    return 1

"""Measurements, checked once and then immutable."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .arrays import (
    Columns,
    are_sound,
    as_numbers,
    as_predictors,
    each_predictor,
    frozen,
    named_predictors,
    repeated,
)
from .engine import Recorder, threads
from .engine.complex import TracedComplex
from .errors import InputError, suggest
from .rows import check_alignment, row_axis, rows_to_drop, take_rows
from .whitening import as_covariance, whitener

PER_ROW = ("y", "sigma", "sigma_x", "rho")
_PIECE = 2**16  # rows that one thread copies and checks while they are in its cache
_PLAIN = (float, int)
_INPUTS = frozenset((*PER_ROW, "covariance", "support", "edges"))


def omits_bad_rows(nan_policy: str) -> bool:
    if nan_policy not in ("raise", "omit"):
        raise InputError(f"nan_policy is {nan_policy!r}. {suggest(nan_policy, ['raise', 'omit'])}")
    return nan_policy == "omit"


class Data:
    """Checked, immutable measurements.

    Args:
        x: whatever the model takes: an array, a (k, n) array, or a tuple or dict of arrays. For a
            histogram it may hold the n + 1 bin edges. Without y, it holds events.
        y: the measured values, real or complex, of any shape.
        sigma: the standard deviation of y, one for all or one per point.
        sigma_x, rho: the standard deviation of x, and its correlation with y.
        covariance: the (n, n) covariance of y, in place of sigma.
        support: the (low, high) range in which events were looked for.
        nan_policy: "raise", or "omit" to drop rows that are not finite. Masked rows are always
            dropped. `omitted` counts both.
    """

    x: Any = None
    y: Any = None
    sigma: Any = None
    sigma_x: Any = None
    rho: Any = None
    covariance: Any = None
    whitener: Any = None  # the inverse of the covariance's Cholesky factor
    support: tuple[float, float] | None = None
    edges: tuple[Any, Any] | None = None  # each bin's lower and upper edge
    shape: tuple[int, ...]
    omitted = 0
    is_traced = False
    _layout: tuple[list[Any], tuple[Any, ...]] | None = None

    def __init__(
        self,
        x: Any,
        y: Any = None,
        sigma: Any = None,
        *,
        sigma_x: Any = None,
        rho: Any = None,
        covariance: Any = None,
        support: Any = None,
        nan_policy: str = "raise",
    ) -> None:
        omit = omits_bad_rows(nan_policy)
        fields = self.__dict__
        if sigma_x is rho is covariance is support is None and _fill_quickly(fields, x, y, sigma):
            return
        fields["x"] = as_predictors(x)
        if y is not None:
            fields["y"] = as_numbers("y", y)
        self._settle_shape()
        for name, value in ("sigma", sigma), ("sigma_x", sigma_x), ("rho", rho):
            if value is not None:
                fields[name] = self._per_row(name, value)
        if covariance is not None:
            if sigma is not None:
                raise InputError(
                    "Both sigma and covariance are given. Give one; C + diag(σ²) joins them."
                )
            fields["covariance"] = as_covariance(covariance, len(self))
        originals = dict(zip(PER_ROW, (y, sigma, sigma_x, rho), strict=True))
        self._screen(named_predictors(x) | originals, omit)
        if covariance is not None:
            fields["whitener"] = whitener(self.covariance)
        if support is not None:
            fields["support"] = self._support(support)
        self._freeze()

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"Data is immutable; make a new one to change {name}.")

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self.__dict__.update(fields)
        self._freeze()

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"<Data: {len(self)} rows of {', '.join(['x', *self.given])}>"

    @property
    def given(self) -> list[str]:
        """The names of the inputs, beside x, that the user gave."""
        return sorted(_INPUTS.intersection(self.__dict__))

    def layout(self) -> tuple[list[Any], tuple[Any, ...]]:
        """The arrays that a trace takes as inputs, and all else about the data that it can see."""
        if self._layout:
            return self._layout
        x, fields = self.x, self.__dict__
        arrays = [x] if type(x) is np.ndarray else list(named_predictors(x).values())
        seen = [self.support, type(x), *(x if type(x) is Columns else ())]
        for name in PER_ROW:
            if name in fields:
                arrays += self._parts if fields[name].dtype.kind == "c" else [fields[name]]
                seen += name, fields[name].dtype.kind
        for array in arrays:
            if array.size > 1 and array.dtype.kind == "f" and array.strides[-1]:
                seen.append(array.shape)
            else:  # a fresh object equals nothing seen before
                seen.append((array.shape, array.item(0)) if _is_one(array) else object())
        if self.edges or self.covariance is not None:
            seen.append(object())
        return arrays, tuple(seen)

    @functools.cached_property
    def _parts(self) -> list[Any]:
        """Of a complex y, as arrays that a tape can read."""
        return [np.ascontiguousarray(part) for part in (self.y.real, self.y.imag)]

    def _freeze(self) -> None:
        each_predictor(self.x, frozen)
        for value in self.__dict__.values():
            if type(value) is np.ndarray:
                value.setflags(write=False)

    def _settle_shape(self) -> None:
        fields, x, y = self.__dict__, self.x, self.y
        # Beside a flat y, an x of shape (1, n) is a stack of one predictor, to be read as x[0].
        is_stack = type(x) is np.ndarray and y is not None and x.shape == (1, *y.shape)
        if y is not None:
            fields["y"] = y = _flat(y)
        if (y is None or y.ndim == 1) and not is_stack:
            fields["x"] = x = each_predictor(x, _flat)
        predictors = named_predictors(x)
        if y is None and not predictors:
            raise InputError("There are no data: x and y are both None.")
        fields["shape"] = shape = (
            y.shape if y is not None else next(iter(predictors.values())).shape[-1:]
        )
        if not shape or not len(self):
            raise InputError(
                f"{'x' if y is None else 'y'} must be an array with at least one value."
            )
        if type(x) is np.ndarray and len(shape) == 1 and x.shape == (shape[0] + 1,):
            if np.all(x[1:] > x[:-1]):
                fields["edges"] = (x[:-1], x[1:])
                return
        for name, array in predictors.items():
            needs_rows = array.ndim > 1 or (array.ndim == 1 and len(shape) == 1)
            if needs_rows and row_axis(array, shape) is None:
                raise self.unequal(name, array.shape)

    def unequal(self, name: str, shape: tuple[int, ...]) -> InputError:
        mine, theirs = (s[0] if len(s) == 1 else s for s in (self.shape, shape))
        word = "length" if len(shape) == len(self.shape) == 1 else "shape"
        return InputError(
            f"{name} has {word} {theirs}, but {'x' if self.y is None else 'y'} has {word} {mine}. "
            "Give one value for each point."
        )

    def _per_row(self, name: str, value: Any) -> Any:
        array = as_numbers(name, value)
        if array.dtype.kind == "c":
            raise InputError(f"{name} must be real; for complex y it applies to each part.")
        if array.shape == self.shape:
            return array
        if not array.ndim or array.shape == (1,):
            return repeated(array.item(), self.shape)
        if array.size == len(self) and array.squeeze().ndim == 1:
            return array.reshape(self.shape)
        if name == "sigma" and array.shape == (len(self),) * 2:
            raise InputError("sigma is a square matrix. Pass a covariance as covariance=.")
        raise self.unequal(name, array.shape)

    def _support(self, support: Any) -> tuple[float, float]:
        try:
            low, high = support
            low = -math.inf if low is None else float(low)
            high = math.inf if high is None else float(high)
        except (TypeError, ValueError):
            low = high = math.nan
        if not low < high:
            raise InputError(f"support is {support!r}. Give (low, high) with low < high.")
        return low, high

    def _screen(self, originals: Mapping[str, Any], omit: bool) -> None:
        fields = self.__dict__
        check_alignment(originals)
        columns = named_predictors(self.x) | {n: fields[n] for n in PER_ROW if n in fields}
        drop = rows_to_drop(columns, originals, self.shape, omit)
        if omitted := np.count_nonzero(drop):
            fields.update(self._taken(np.flatnonzero(~drop)), omitted=int(omitted))

    def _taken(self, rows: Any) -> dict[str, Any]:
        take = functools.partial(take_rows, shape=self.shape, rows=rows)
        fields: dict[str, Any] = {"shape": (len(rows),)}
        for name in PER_ROW:
            if (array := getattr(self, name)) is None:
                continue
            if any(array.strides):
                fields[name] = array.flat[rows]
            else:
                fields[name] = repeated(array.flat[0], (len(rows),))
        if self.edges:
            fields["edges"] = low, high = tuple(frozen(edge[rows]) for edge in self.edges)
            fields["x"] = (low + high) / 2
        else:
            fields["x"] = each_predictor(self.x, take)
        if self.covariance is not None:
            fields["covariance"] = self.covariance[np.ix_(rows, rows)]
        return fields

    def _with(self, fields: Mapping[str, Any]) -> "Data":
        twin = object.__new__(Data)
        twin.__dict__.update({**self.__dict__, **fields, "_layout": None})
        twin.__dict__.pop("_parts", None)
        twin._freeze()
        return twin

    def take(self, rows: Any) -> "Data":
        """The given rows, numbered as in the flattened y."""
        fields = self._taken(np.asarray(rows))
        if self.covariance is not None:
            fields["whitener"] = whitener(fields["covariance"])
        return self._with(fields)

    def replace(self, **columns: Any) -> "Data":
        """The same measurements with other x, y or errors, such as simulated ones. Unchecked."""
        fields = {n: as_predictors(v) if n == "x" else as_numbers(n, v) for n, v in columns.items()}
        if self.y is None and "x" in fields:
            fields["shape"] = next(iter(named_predictors(fields["x"]).values())).shape[-1:]
        return self._with(fields)

    def traced(self, recorder: Recorder, batches: Mapping[str, Any]) -> "Data":
        """A twin that holds stand-ins. `batches` has the columns that differ between data sets."""
        fields, load = self.__dict__, recorder.load
        twin = object.__new__(Data)
        changed = twin.__dict__
        changed.update(fields, is_traced=True, _layout=None)
        for name in PER_ROW:
            if name in fields and fields[name].dtype.kind == "c" and name not in batches:
                changed[name] = TracedComplex(recorder, *map(load, self._parts))
            elif name in fields:
                changed[name] = load(fields[name], batches.get(name))
        if type(self.x) is np.ndarray:
            changed["x"] = load(self.x, batches.get("x"))
        else:
            others = iter(named_predictors(batches.get("x")).values())
            changed["x"] = each_predictor(self.x, functools.partial(_load_member, load, others))
        return twin


def _fill_quickly(fields: dict[str, Any], x: Any, y: Any, sigma: Any) -> bool:
    """The common case: sound vectors of doubles, copied into one block."""
    if type(x) is type(y) is list and x and y and type(x[0]) in _PLAIN and type(y[0]) in _PLAIN:
        x, y = as_numbers("x", x), as_numbers("y", y)
    if not (type(x) is type(y) is np.ndarray and x.dtype == y.dtype == float):
        return False
    if x.shape != (shape := y.shape) or len(shape) != 1 or shape[0] < 2:
        return False
    if type(sigma) is np.ndarray and sigma.dtype == float and sigma.shape == shape:
        columns, sigma = [x, y, sigma], "each"
    elif sigma is None or (isinstance(sigma, _PLAIN) and 0 < sigma < 1e308):
        columns = [x, y]
    else:
        return False
    if (table := _sound_copy(columns)) is None:
        return False
    table.setflags(write=False)
    arrays = [table[0], table[1]]
    if sigma is not None:
        arrays.append(table[2] if sigma == "each" else repeated(sigma, shape))
        fields["sigma"] = arrays[2]
    fields.update(x=arrays[0], y=arrays[1], shape=shape, _layout=(arrays, (shape, sigma)))
    return True


def _sound_copy(columns: list[Any]) -> Any:
    if (size := len(columns[0])) < 4 * _PIECE:
        table = np.array(columns)
        return table if are_sound(table) else None
    table, faults = np.empty((len(columns), size)), []

    def copy(piece: int) -> None:
        rows = slice(piece * _PIECE, (piece + 1) * _PIECE)
        for place, column in enumerate(columns):
            table[place, rows] = column[rows]
            if not are_sound(table[place, None, rows]) or (place == 2 and column[rows].min() <= 0):
                faults.append(piece)

    threads.for_each(copy, -(-size // _PIECE))
    return None if faults else table


def _load_member(load: Any, others: Any, array: Any) -> Any:
    batch = next(others, None)
    is_own = batch is not None and batch.ndim > array.ndim
    return load(array, batch if is_own else None) if array.dtype.kind in "fc" or is_own else array


def _flat(array: Any) -> Any:
    return array.ravel() if array.ndim == 2 and 1 in array.shape else array


def _is_one(array: Any) -> bool:
    return bool(array.size == 1 or (array.size and not any(array.strides)))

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
from .engine import Recorder
from .errors import InputError, rows_where, suggest

PER_ROW = ("y", "sigma", "sigma_x", "rho")
_INPUTS = frozenset((*PER_ROW, "covariance", "support", "edges"))
_RULES: dict[str, tuple[Any, str]] = {
    "sigma": (
        lambda v: v > 0,
        "is zero or negative in {}. Give each point a positive standard deviation",
    ),
    "sigma_x": (
        lambda v: v >= 0,
        "is negative in {}. Give standard deviations, or 0 for an exact x",
    ),
    "rho": (lambda v: abs(v) <= 1, "is outside [-1, 1] in {}. Give correlation coefficients"),
}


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
        if nan_policy not in ("raise", "omit"):
            raise InputError(
                f"nan_policy is {nan_policy!r}. {suggest(nan_policy, ['raise', 'omit'])}"
            )
        fields = self.__dict__
        if sigma_x is rho is covariance is support is None and _fill_quickly(fields, x, y, sigma):
            return
        given = (x, y, sigma, sigma_x, rho)
        fields["x"] = as_predictors(x)
        if y is not None:
            fields["y"] = as_numbers("y", y)
        self._settle_shape()
        for name, value in ("sigma", sigma), ("sigma_x", sigma_x), ("rho", rho):
            if value is not None:
                fields[name] = self._per_row(name, value)
        if covariance is not None:
            fields["covariance"] = self._covariance(covariance)
        _check_alignment(given)
        if not self._is_sound():
            self._check_rows(given, nan_policy)
        if covariance is not None:
            fields["whitener"] = _whitener(self.covariance)
        if support is not None:
            fields["support"] = self._support(support)
        self._freeze()

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"Data is immutable; make a new one to change {name}.")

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
        x, fields = self.x, self.__dict__
        arrays = [x] if type(x) is np.ndarray else list(named_predictors(x).values())
        seen = [self.support, type(x), *(x if type(x) is Columns else ())]
        for name in PER_ROW:
            if name in fields:
                arrays.append(fields[name])
                seen.append(name)
        for array in arrays:
            is_input = array.size > 1 and array.dtype.kind == "f" and array.strides[-1]
            seen.append(
                array.shape
                if is_input
                else (array.shape, array.item(0))
                if _is_one(array)
                else object()
            )
        if self.edges or self.covariance is not None:
            seen.append(object())
        return arrays, tuple(seen)

    def _freeze(self) -> None:
        each_predictor(self.x, frozen)
        for value in self.__dict__.values():
            if type(value) is np.ndarray:
                value.setflags(write=False)

    def _settle_shape(self) -> None:
        fields, x, y = self.__dict__, self.x, self.y
        if y is not None and y.ndim == 2 and 1 in y.shape:
            fields["y"] = y = y.ravel()
        if y is None or y.ndim == 1:
            fields["x"] = x = each_predictor(
                x, lambda a: a.ravel() if a.ndim == 2 and 1 in a.shape else a
            )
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
            if array.ndim and self._row_axis(array) is None and (len(shape) == 1 or array.ndim > 1):
                raise self.unequal(name, array.shape)

    def unequal(self, name: str, shape: tuple[int, ...]) -> InputError:
        mine, theirs = (s[0] if len(s) == 1 else s for s in (self.shape, shape))
        word = "length" if len(shape) == len(self.shape) == 1 else "shape"
        return InputError(
            f"{name} has {word} {theirs}, but {'x' if self.y is None else 'y'} has {word} {mine}. "
            "Give one value for each point."
        )

    def _row_axis(self, array: Any) -> int | None:
        """Where the rows lie in a predictor: -1 at its end (or all through), 0 at its start."""
        shape, own = self.shape, array.shape
        tail = own[-len(shape) :]
        if own == (len(self),) or tail == shape:
            return -1
        if own[: len(shape)] == shape:
            return 0
        fits = len(shape) > 1 and all(
            a in (1, b) for a, b in zip(tail[::-1], shape[::-1], strict=False)
        )
        return -1 if fits else None

    def _rows_last(self, name: str, array: Any) -> Any:
        """A predictor with all its rows along one last axis."""
        axis, dims = self._row_axis(array), len(self.shape)
        if axis is None:
            raise InputError(f"Rows cannot be dropped: {name} does not have one value for each.")
        if axis == 0:
            return np.moveaxis(array.reshape(len(self), *array.shape[dims:]), 0, -1)
        if array.shape == (len(self),):
            return array
        return np.broadcast_to(array, array.shape[:-dims] + self.shape).reshape(
            *array.shape[:-dims], -1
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

    def _covariance(self, covariance: Any) -> Any:
        if self.sigma is not None:
            raise InputError(
                "Both sigma and covariance are given. Give one; C + diag(σ²) joins them."
            )
        matrix = as_numbers("covariance", covariance)
        if matrix.shape != (len(self),) * 2 or matrix.dtype.kind == "c":
            raise InputError(
                f"covariance has shape {matrix.shape}, but {len(self)} points need a real matrix "
                f"of shape {(len(self),) * 2}."
            )
        return matrix

    def _support(self, support: Any) -> tuple[float, float]:
        try:
            low, high = (
                float(s if e is None else e)
                for e, s in zip(support, (-math.inf, math.inf), strict=True)
            )
        except (TypeError, ValueError):
            low = high = math.nan
        if not low < high:
            raise InputError(f"support is {support!r}. Give (low, high) with low < high.")
        return low, high

    def _is_sound(self) -> bool:
        arrays = [*named_predictors(self.x).values(), *([] if self.y is None else [self.y])]
        if self.sigma_x is not None or self.rho is not None:
            return False
        is_positive = self.sigma is None or (_is_finite(self.sigma) and self.sigma.min() > 0)
        return is_positive and all(
            array.dtype.kind not in "fc" or _is_finite(array) for array in arrays
        )

    def _check_rows(self, given: tuple[Any, ...], nan_policy: str) -> None:
        drop = np.zeros(len(self), bool)
        originals = {**named_predictors(given[0]), **dict(zip(PER_ROW, given[1:], strict=True))}
        columns = {**named_predictors(self.x), **{name: getattr(self, name) for name in PER_ROW}}
        masked = {name for name, value in originals.items() if isinstance(value, np.ma.MaskedArray)}
        unfinite = {}
        for name, array in columns.items():
            if array is not None and array.dtype.kind in "fc" and not _is_finite(array):
                if self._row_axis(array) is None:
                    raise InputError(
                        f"{name} is NaN or infinite in {rows_where(~np.isfinite(array))}."
                    )
                unfinite[name] = self._any_by_row(name, ~np.isfinite(array))
                if nan_policy == "omit":
                    drop |= unfinite[name]
                elif name in masked:
                    drop |= self._any_by_row(
                        name, np.ma.getmaskarray(originals[name]).reshape(array.shape)
                    )
        for name, bad in unfinite.items():
            if np.any(bad & ~drop):
                raise InputError(
                    f"{name} is NaN or infinite in {rows_where((bad & ~drop).reshape(self.shape))}."
                    ' Correct the values, or pass nan_policy="omit" to leave those rows out.'
                )
        for name, (is_valid, fault) in _RULES.items():
            if columns[name] is not None:
                bad = ~is_valid(columns[name]) & ~drop.reshape(self.shape)
                if bad.any():
                    raise InputError(f"{name} {fault.format(rows_where(bad))}.")
        if drop.all():
            raise InputError(
                "No rows are left: each is masked or holds a value that is not finite."
            )
        if drop.any():
            self.__dict__.update(self._taken(np.flatnonzero(~drop)), omitted=int(drop.sum()))

    def _any_by_row(self, name: str, flags: Any) -> Any:
        return self._rows_last(name, flags).reshape(-1, len(self)).any(axis=0)

    def _taken(self, rows: Any) -> dict[str, Any]:
        def take(array: Any) -> Any:
            if not array.ndim:
                return array
            taken = self._rows_last("x", array)[..., rows]
            return np.ascontiguousarray(
                np.moveaxis(taken, -1, 0) if self._row_axis(array) == 0 else taken
            )

        fields: dict[str, Any] = {"shape": (len(rows),)}
        for name in PER_ROW:
            if (array := getattr(self, name)) is not None:
                fields[name] = (
                    array.flat[rows]
                    if any(array.strides)
                    else repeated(array.flat[0], (len(rows),))
                )
        if self.edges:
            fields["edges"] = low, high = tuple(frozen(edge[rows]) for edge in self.edges)
        fields["x"] = (low + high) / 2 if self.edges else each_predictor(self.x, take)
        if self.covariance is not None:
            fields["covariance"] = self.covariance[np.ix_(rows, rows)]
        return fields

    def _with(self, fields: Mapping[str, Any]) -> "Data":
        twin = object.__new__(Data)
        twin.__dict__.update(self.__dict__, **fields)
        return twin

    def take(self, rows: Any) -> "Data":
        """The given rows, numbered as in the flattened y."""
        fields = self._taken(np.asarray(rows))
        if self.covariance is not None:
            fields["whitener"] = _whitener(fields["covariance"])
        (twin := self._with(fields))._freeze()
        return twin

    def replace(self, **columns: Any) -> "Data":
        """The same measurements with other x, y or errors, such as simulated ones. Unchecked."""
        fields = {n: as_predictors(v) if n == "x" else as_numbers(n, v) for n, v in columns.items()}
        if self.y is None and "x" in fields:
            fields["shape"] = next(iter(named_predictors(fields["x"]).values())).shape[-1:]
        (twin := self._with(fields))._freeze()
        return twin

    def traced(self, recorder: Recorder, batches: Mapping[str, Any]) -> "Data":
        """A twin that holds stand-ins. `batches` has the columns that differ between data sets."""
        fields, load = self.__dict__, recorder.load
        twin = object.__new__(Data)
        changed = twin.__dict__
        changed.update(fields, is_traced=True)
        for name in PER_ROW:
            if name in fields:
                changed[name] = load(fields[name], batches.get(name))
        if type(self.x) is np.ndarray:
            changed["x"] = load(self.x, batches.get("x"))
        else:
            others = iter(named_predictors(batches.get("x")).values())
            changed["x"] = each_predictor(self.x, functools.partial(_load_member, load, others))
        return twin


def _fill_quickly(fields: dict[str, Any], x: Any, y: Any, sigma: Any) -> bool:
    """The common case: sound vectors of doubles, copied into one block."""
    columns = [x, y, sigma] if type(sigma) is np.ndarray else [x, y]
    if len(columns) == 2 and not (
        sigma is None or (isinstance(sigma, float | int) and 0 < sigma < 1e308)
    ):
        return False
    for column in columns:
        if (
            type(column) is not np.ndarray
            or column.dtype != float
            or column.shape != getattr(y, "shape", 0)
        ):
            return False
    if y.ndim != 1 or not len(y):
        return False
    table = np.array(columns)
    if not are_sound(table):
        return False
    table.setflags(write=False)
    fields["x"], fields["y"], fields["shape"] = table[0], table[1], y.shape
    if sigma is not None:
        fields["sigma"] = table[2] if len(columns) == 3 else repeated(sigma, y.shape)
    return True


def _load_member(load: Any, others: Any, array: Any) -> Any:
    batch = next(others, None)
    is_own = batch is not None and batch.ndim > array.ndim
    return load(array, batch if is_own else None) if array.dtype.kind in "fc" or is_own else array


def _is_one(array: Any) -> bool:
    return bool(array.size == 1 or (array.size and not any(array.strides)))


def _is_finite(array: Any) -> bool:
    return are_sound(array.ravel().view(float)[None])


def _check_alignment(given: tuple[Any, ...]) -> None:
    """pandas users expect rows to be matched by label, and here they are matched by position."""
    columns = [*named_predictors(given[0]).values(), *given[1:]]
    indexes = [column.index for column in columns if hasattr(column, "iloc")]
    for index in indexes[1:]:
        if (
            len(index) == len(indexes[0])
            and not index.equals(indexes[0])
            and set(index) == set(indexes[0])
        ):
            raise InputError(
                "The pandas columns have the same row labels in different orders. Align them "
                "with .reindex_like(), or pass .to_numpy() to pair them by position."
            )


def _whitener(covariance: Any) -> Any:
    from scipy.linalg import lapack

    if not np.isfinite(covariance).all():
        raise InputError(
            f"covariance is not finite in {rows_where(~np.isfinite(covariance).all(1))}."
        )
    sizes = np.sqrt(np.abs(covariance.diagonal()))
    skewed = np.abs(covariance - covariance.T) > 1e-6 * np.outer(sizes, sizes)
    if skewed.any():
        raise InputError(f"covariance is not symmetric, in {rows_where(skewed.any(axis=1))}.")
    factor, failed = lapack.dpotrf(covariance, lower=True, clean=True)
    weak = np.flatnonzero(factor.diagonal() <= 1e-7 * sizes)
    if failed or len(weak):
        raise InputError(
            f"covariance is not positive definite: row {failed - 1 if failed else weak[0]} "
            "(counting from 0) has no variance of its own left. Check it, or drop points that "
            "repeat others."
        )
    return np.ascontiguousarray(lapack.dtrtri(factor, lower=True)[0])

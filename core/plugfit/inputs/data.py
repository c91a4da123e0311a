"""Measurements, checked once and then immutable."""

import functools
import math
import types
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, suggest
from ..kernels import Floats, Ints, threads
from ..protocols import Array, Bools, OfParameters
from ..registry.lookup import tools
from .arrays import (
    SIGMA_ROW,
    Columns,
    are_sound,
    as_numbers,
    as_predictors,
    copy_if_within,
    each_predictor,
    frozen,
    named_predictors,
    repeated,
)
from .masking import Edges, Whole, bin_centres, whole_of
from .rows import PER_ROW, per_row_of, row_axis, take_rows, user_columns
from .units import NO_UNITS, Units

Range = tuple[Any, Any]  # (low, high): numbers, quantities or dates, and None for an open end

_PIECE = 2**16  # rows that one thread copies and checks while they are in its cache
_PLAIN, _DOUBLE = {float, int}, np.dtype(float)
INPUTS = frozenset((*PER_ROW, "sigma_formula", "covariance", "support", "edges", "open_ends"))


def omits_bad_rows(nan_policy: str) -> bool:
    """Whether this `nan_policy` leaves out the points that are not finite."""
    if nan_policy not in ("raise", "omit"):
        raise InputError(f"nan_policy is {nan_policy!r}. {suggest(nan_policy, ['raise', 'omit'])}")
    return nan_policy == "omit"


class Data:
    """Checked, immutable measurements.

    Args:
        x: whatever the model takes: an array, a (k, n) array, or a tuple or dict of arrays. For a
            histogram it may hold the n + 1 bin edges (a tuple for two axes). Without y: events.
        y: the measured values, real or complex, of any shape.
        sigma: the standard deviation of y, one for all or one per point. Or a formula or function
            such as "cv*model + floor", whose new names are fitted; it is kept in `sigma_formula`.
        sigma_x, rho: the standard deviation of x, and its correlation with y.
        covariance: the (n, n) covariance of y, in place of sigma.
        weights, variances: of each event; and each bin's sum of squared weights.
        trials: the number of trials, of which y were successes.
        censored: -1 where the truth is below y, +1 where it is above, and otherwise 0.
        columns: further values for each row, by name: for the objective, or a model's arguments.
        support: the (low, high) in which events were looked for, a list of such ranges, or for
            several predictors one of either for each.
        mask: true for each point to leave out of the cost. So is any that a masked array masks.
        ranges: a list of (low, high): the ranges of x to keep.
        nan_policy: "raise", or "omit" to leave out the points that are not finite.
        data: a table. Then any of these with a value for each row may name one of its columns.

    Its arrays hold the points that count, and `omitted` is the number of the others. If there are
    any, `whole` has all of x, which is what the model gets. Quantities with units become numbers in
    the `units` of x and y, and their names the `labels` of a plot's axes.
    """

    x: Any = None
    y: Any = None
    sigma: Any = None
    sigma_formula: Any = None
    sigma_x: Any = None
    rho: Any = None
    weights: Any = None
    variances: Any = None
    trials: Any = None
    censored: Any = None
    covariance: Any = None
    cholesky: Any = None  # the lower triangular L for which the covariance is L Lᵀ
    support: Any = None  # (low, high), or a tuple of the ranges of a union or of each predictor
    edges: Edges | None = None
    open_ends: Any = None  # for each axis, whether its first and last edge were infinite
    masked_x: Any = None  # that of the events that a mask has left out
    shape: tuple[int, ...]
    whole: Whole | None = None
    column_x: Any = None  # x as it was given, if its single columns have been made vectors
    units: Units = NO_UNITS
    labels: Mapping[str, str] = types.MappingProxyType({})
    fault: str | None = None  # why it cannot be fitted, for an invalid one of `plugfit.groups`
    omitted = 0
    is_traced = False
    _columns: dict[str, Any] | None = None
    _layout: tuple[list[Array], tuple[Any, ...]] | None = None

    def __init__(
        self,
        x: Any,
        y: ArrayLike | None = None,
        sigma: ArrayLike | OfParameters | None = None,
        *,
        sigma_x: ArrayLike | None = None,
        rho: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        variances: ArrayLike | None = None,
        trials: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        columns: Mapping[str, Any] | Sequence[str] | None = None,
        support: Range | Sequence[Any] | None = None,
        mask: ArrayLike | None = None,
        ranges: Range | Sequence[Range] | None = None,
        nan_policy: str = "raise",
        data: Any = None,
    ) -> None:
        omit = omits_bad_rows(nan_policy)
        fields = self.__dict__
        if sigma_x is rho is covariance is support is mask is ranges is data is None:
            is_plain = weights is variances is trials is censored is columns is None
            if is_plain and _fill_quickly(fields, x, y, sigma):
                return
            inputs = y, sigma, sigma_x, rho, weights, variances, trials, censored  # as in PER_ROW
            if columns is None and (found := tools["inputs.checked_quickly"](x, inputs)):
                return fields.update(found)
        given = {"x": x, "y": y, "sigma": sigma, "sigma_x": sigma_x, "rho": rho, "columns": columns}
        given |= {
            "weights": weights,
            "variances": variances,
            "trials": trials,
            "censored": censored,
        }
        given |= {"covariance": covariance, "support": support, "mask": mask, "ranges": ranges}
        given, described = tools["inputs.plain_columns"](given, data)
        fields.update(described)
        self._fill(given, omit)

    def _fill(self, given: Mapping[str, Any], omit: bool) -> None:
        fields = self.__dict__
        fields["x"] = as_predictors(given["x"])
        if given["y"] is not None:
            fields["y"] = as_numbers("y", given["y"])
        self._settle_shape(may_be_empty=given["y"] is None and given["support"] is not None)
        for name, column in per_row_of({**given, "y": None}).items():
            fields[name] = tools["inputs.for_each_row"](self, name, as_numbers(name, column))
        if given["covariance"] is not None:
            if not self.sigma is self.sigma_formula is None:
                raise InputError(
                    "Both sigma and covariance are given. Give one; C + diag(σ²) joins them."
                )
            fields["covariance"] = tools["inputs.as_covariance"](given["covariance"], len(self))
        left_out, found = tools["inputs.left_out_rows"](self, given)
        self._leave_out_rows({**given, **named_predictors(given["x"])}, left_out, omit)
        fields.update(found)
        if self.covariance is not None:
            fields["cholesky"] = tools["inputs.cholesky_factor"](self.covariance)
        self._freeze()

    @classmethod
    def unchecked(cls, fields: Mapping[str, Any]) -> "Data":
        """Data with exactly these attributes: for a plugin that has checked them itself."""
        data = object.__new__(cls)
        object.__setattr__(data, "__dict__", {**fields, "_layout": None, "_columns": None})
        return data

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
    def centres(self) -> Any:
        """The middle of each bin of a histogram; None for other data."""
        return bin_centres(*self.edges) if self.edges else None

    @property
    def given(self) -> list[str]:
        """The names of the inputs, beside x, that the user gave."""
        return sorted(INPUTS.intersection(self.__dict__)) + ["columns"] * bool(self.columns)

    @property
    def per_row(self) -> dict[str, Any]:
        """All the arrays beside x that have a value for each row, by the name of the input."""
        return per_row_of(self.__dict__)

    @property
    def columns(self) -> Mapping[str, Any]:
        """The user's further values for each row, by name."""
        if (found := self._columns) is None:
            found = self.__dict__["_columns"] = user_columns(self.__dict__)
        return types.MappingProxyType(found)

    @property
    def model_x(self) -> Any:
        """x as the model gets it: with the points that are left out too."""
        return self.x if self.whole is None else self.whole.x

    def counted(self, array: Any) -> Any:
        """From a value for each point that was given, those of the points that count."""
        return array if self.whole is None else self.whole.counted(array)

    def layout(self) -> tuple[list[Array], tuple[Any, ...]]:
        """The arrays that a trace takes as inputs, and all else about the data that it can see."""
        if self._layout:
            return self._layout
        x = self.x
        arrays = [x] if type(x) is np.ndarray else list(named_predictors(x).values())
        seen = [self.support, self.labels.get("x"), self.sigma_formula, type(x)]
        seen += x if type(x) is Columns else ()
        for name, array in self.per_row.items():
            arrays += self.complex_parts if array.dtype.kind == "c" else [array]
            seen += name, array.dtype.kind
        if self.cholesky is not None:
            arrays.append(self.cholesky)
        for array in arrays:
            if array.size > 1 and array.dtype.kind == "f" and array.strides[-1]:
                seen.append(array.shape)
            else:  # a fresh object equals nothing seen before
                seen.append((array.shape, array.item(0)) if _is_one(array) else object())
        if self.edges:  # x fixes all but the outermost
            seen += [a.flat[i] for i in (0, -1) for a in named_predictors(self.edges[i]).values()]
            seen.append(self.open_ends)
        if self.whole or self.column_x is not None or callable(self.sigma_formula):
            seen.append(object())
        self.__dict__["_layout"] = found = arrays, tuple(seen)
        return found

    @functools.cached_property
    def complex_parts(self) -> list[Floats]:
        """Of a complex y, as arrays that a tape can read."""
        return [np.ascontiguousarray(part) for part in (self.y.real, self.y.imag)]

    def _freeze(self) -> None:
        each_predictor(self.x, frozen)
        each_predictor(self.model_x, frozen)
        for value in self.__dict__.values():
            if type(value) is np.ndarray:
                value.setflags(write=False)

    def _settle_shape(self, may_be_empty: bool) -> None:
        fields, x, y = self.__dict__, self.x, self.y
        # Beside a flat y, an x of shape (1, n) is a stack of one predictor, to be read as x[0].
        is_stack = type(x) is np.ndarray and y is not None and x.shape == (1, *y.shape)
        if y is not None:
            fields["y"] = y = _flat(y)
        if (y is None or y.ndim == 1) and not is_stack:
            if any(array.shape[1:] == (1,) for array in named_predictors(x).values()):
                fields["column_x"] = x
            fields["x"] = x = each_predictor(x, _flat)
        predictors = named_predictors(x)
        if y is None and not predictors:
            raise InputError("There are no data: x and y are both None.")
        fields["shape"] = shape = (
            y.shape if y is not None else next(iter(predictors.values())).shape[-1:]
        )
        if not shape or not (len(self) or may_be_empty):  # to see no events is a measurement
            raise InputError(
                f"{'x' if y is None else 'y'} must be an array with at least one value."
            )
        if y is not None and (bins := tools["inputs.bins_of"](x, shape)):
            fields.update(bins)
            return
        for name, array in predictors.items():
            needs_rows = array.ndim > 1 or (array.ndim == 1 and len(shape) == 1)
            if needs_rows and row_axis(array, shape) is None:
                raise self.unequal(name, array.shape)

    def unequal(self, name: str, shape: tuple[int, ...]) -> InputError:
        """The error for a column of this shape, which is not that of the data."""
        mine, theirs = (s[0] if len(s) == 1 else s for s in (self.shape, shape))
        word = "length" if len(shape) == len(self.shape) == 1 else "shape"
        return InputError(
            f"{name} has {word} {theirs}, but {'x' if self.y is None else 'y'} has {word} {mine}. "
            "Give one value for each point."
        )

    def _leave_out_rows(self, originals: Mapping[str, Any], left_out: Bools, omit: bool) -> None:
        fields = self.__dict__
        columns = named_predictors(self.x) | self.per_row
        drop = tools["inputs.rows_to_drop"](columns, originals, left_out, omit)
        if omitted := np.count_nonzero(drop):
            rows = np.flatnonzero(~drop)
            if whole := self._whole_for(rows):
                measured = {name: frozen(array) for name, array in self.per_row.items()}
                whole = whole._replace(measured=measured)
            fields.update(self._taken(rows), whole=whole, omitted=int(omitted), _columns=None)

    def _whole_for(self, rows: Ints) -> Whole | None:
        # Events that are left out were not seen, so the model needs none of them.
        if self.y is None:
            return None
        if self.whole is None:
            return whole_of(self.x, self.edges, self.shape, rows, self.columns)
        return self.whole._replace(rows=self.whole.rows[rows])

    def _taken(self, rows: Ints) -> dict[str, Any]:
        take = functools.partial(take_rows, shape=self.shape, rows=rows)
        fields: dict[str, Any] = {"shape": (len(rows),)}
        for name, array in self.per_row.items():
            if any(array.strides):
                fields[name] = array.reshape(-1)[rows]
            else:
                fields[name] = repeated(array.flat[0], (len(rows),))
        if self.edges:
            edges = [each_predictor(edge, lambda a: frozen(take(a))) for edge in self.edges]
            fields["edges"], fields["x"] = tuple(edges), bin_centres(*edges)
        else:
            fields["x"] = each_predictor(self.x, take)
        if self.covariance is not None:
            fields["covariance"] = self.covariance[np.ix_(rows, rows)]
        return fields

    def _with(self, fields: Mapping[str, Any]) -> "Data":
        twin = Data.unchecked({**self.__dict__, **fields})
        twin.__dict__.pop("complex_parts", None)
        twin._freeze()
        return twin

    def take(self, rows: ArrayLike) -> "Data":
        """Only these rows count, numbered as in the flattened y. The model still gets all of x."""
        return self.cut(rows)._with({"whole": self._whole_for(np.array(rows))})

    def sample(self, rows: Ints) -> "Data":
        """As `take`, without looking through all of x for gaps: checked data have none left."""
        if self.whole is None and self.y is not None:
            whole = Whole(self.x, self.edges, self.shape, rows, columns=dict(self.columns))
            return self.cut(rows)._with({"whole": whole})
        return self.take(rows)

    def cut(self, rows: ArrayLike) -> "Data":
        """These rows alone, as if no others had been measured."""
        fields = self._taken(np.asarray(rows)) | {"whole": None, "masked_x": None}
        if self.covariance is not None:
            fields["cholesky"] = tools["inputs.cholesky_factor"](fields["covariance"])
        return self._with(fields)

    def without(self, *names: str) -> "Data":
        """The same measurements without some of their errors, such as "sigma_x"."""
        twin = self._with({})
        for name in names:
            twin.__dict__.pop(name, None)
        return twin

    def with_units(self, units: Units) -> "Data":
        """The same numbers, known to be in these units."""
        return self._with({"units": units})

    def as_columns(self) -> "Data":
        """The same, for a model that needs x's single columns to stay columns."""
        rows, own = self.whole.rows if self.whole else np.arange(len(self)), self.whole or self
        whole = whole_of(self.column_x, None, own.shape, rows, own.columns)
        return self._with({"whole": whole, "column_x": None})

    def replace(self, **columns: Any) -> "Data":
        """The same measurements with other x, y or errors, such as simulated ones. Unchecked."""
        fields = {n: as_predictors(v) if n == "x" else as_numbers(n, v) for n, v in columns.items()}
        if self.y is None and "x" in fields:
            fields["shape"] = next(iter(named_predictors(fields["x"]).values())).shape[-1:]
            fields["masked_x"] = None
        if whole := self.whole:
            x = whole.x_with(fields["x"]) if "x" in fields else whole.x
            is_same = np.array_equal(fields.get("y", self.y), self.y)
            fields["whole"] = whole._replace(x=x, measured=whole.measured if is_same else None)
        return self._with(fields)

    def for_set(self, batch: Mapping[str, Any], index: int, omits: bool) -> "Data":
        """With one data set's columns from a batch. If `omits`, rows of weight 0 do not count."""
        columns = {name: batch[name][index] for name in batch.keys() - {"weights", "x"}}
        if "event_weights" in columns:
            columns["weights"] = columns.pop("event_weights")
        if "x" in batch:
            axes = (array.ndim for array in named_predictors(self.x).values())
            columns["x"] = each_predictor(
                batch["x"], lambda x: x[index] if x.ndim > next(axes) else x
            )
        data = self.replace(**columns) if columns else self
        if omits and "weights" in batch and not batch["weights"][index].all():
            return data.take(np.flatnonzero(batch["weights"][index]))
        return data


def _fill_quickly(fields: dict[str, Any], x: Any, y: Any, sigma: Any) -> bool:
    """The common case: sound vectors of doubles, copied into one block."""
    if type(x) is list and type(y) is list and x and y and {type(x[0]), type(y[0])} <= _PLAIN:
        x, y = as_numbers("x", x), as_numbers("y", y)
    if not (type(x) is type(y) is np.ndarray and x.dtype == y.dtype == _DOUBLE and x.ndim == 1):
        return False
    if x.shape != (shape := y.shape) or len(x) < 2:
        return False
    if is_one := sigma is None or (isinstance(sigma, (float, int)) and 0 < sigma < 1e308):
        table = _sound_copy([x, y])
    elif type(sigma) is np.ndarray and sigma.dtype == _DOUBLE and sigma.shape == shape:
        table = _sound_copy([x, y, sigma])
    else:
        return False
    if table is None:
        return False
    frozen(table)
    fields["x"], fields["y"] = arrays = [table[0], table[1]]
    if sigma is not None:
        fields["sigma"] = repeated(sigma, shape) if is_one else table[2]
        arrays.append(fields["sigma"])
    fields["_columns"] = {}
    fields["shape"], fields["_layout"] = shape, (arrays, (shape, sigma if is_one else "each"))
    return True


def _sound_copy(columns: list[Floats]) -> Floats | None:
    if (size := len(columns[0])) < 4 * _PIECE:
        table = np.array(columns)
        return table if are_sound(table) else None
    table, faults = np.empty((len(columns), size)), []

    def copy(piece: int) -> None:
        rows = slice(piece * _PIECE, (piece + 1) * _PIECE)
        for place, column in enumerate(columns):
            least = 0.0 if place == SIGMA_ROW else -math.inf
            if not copy_if_within(np.ascontiguousarray(column[rows]), least, table[place, rows]):
                faults.append(piece)

    threads.for_each(copy, -(-size // _PIECE))
    return None if faults else table


def _flat(array: Array) -> Array:
    return array.ravel() if array.ndim == 2 and 1 in array.shape else array


def _is_one(array: Array) -> bool:
    return bool(array.size == 1 or (array.size and not any(array.strides)))

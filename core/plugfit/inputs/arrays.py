"""Turn what users call an array into one: lists, integers, float32, pandas, masks and dates."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from ..errors import InputError
from ..kernels import Floats, In1, In2, Out1, copy_into, kernel
from ..registry.lookup import tools

AnyArray = TypeVar("AnyArray", bound=np.ndarray[Any, Any])
_FLOAT = np.dtype(float)
SIGMA_ROW = 2  # in a table of x, y and sigma


class Columns(dict[str, Any]):
    """Named predictors, read as x["name"] or x.name."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


@kernel
def are_sound(table: In2) -> bool:
    """Whether the rows x, y and perhaps sigma are finite, and sigma positive."""
    good = 0
    for row in range(len(table)):
        least = 0.0 if row == SIGMA_ROW else -np.inf
        for index in range(table.shape[1]):
            good += (table[row, index] > least) & (table[row, index] < np.inf)
    return good == table.size


@kernel
def copy_if_within(source: In1, least: float, target: Out1) -> bool:
    """Copy, and check while it is in the cache: whether all are finite and above `least`."""
    copy_into(source, target)
    good = 0
    for index in range(len(target)):
        good += (target[index] > least) & (target[index] < np.inf)
    return good == len(source)


def mask_of(value: Any) -> Any:
    """Where an array of NumPy's or astropy's, or a list of them, is masked. None without a mask."""
    if isinstance(value, list | tuple):
        holds_arrays = value and hasattr(value[0], "__len__")
        if not (holds_arrays and any(mask_of(row) is not None for row in value)):
            return None
        masks = map(mask_of, value)
        pairs = zip(value, masks, strict=True)
        return np.array([np.zeros(np.shape(v), bool) if m is None else m for v, m in pairs])
    if np.ma.isMaskedArray(value):
        return np.ma.getmaskarray(value)
    mask = getattr(value, "mask", None)
    is_mask = isinstance(mask, np.ndarray | np.bool_) and mask.dtype == bool
    return np.broadcast_to(mask, np.shape(value)) if is_mask else None  # type: ignore[arg-type]


def as_numbers(name: str, value: Any) -> Any:
    """A private copy in doubles (or complex doubles). Masked entries become NaN, times seconds."""
    if type(value) is np.ndarray and value.dtype == _FLOAT:
        return value.copy()
    tools["inputs.refuse_units"](name, value)
    try:
        if getattr(getattr(value, "dt", None), "tz", None) is not None:
            value = value.dt.tz_convert(None)
        array = np.asarray(value.unix if hasattr(value, "isot") else value)  # astropy's Time
        if array.dtype.kind == "O" and hasattr(value, "to_numpy"):
            array = value.to_numpy(na_value=np.nan)
        if array.dtype.kind == "O" and array.size and hasattr(array.flat[0], "isoformat"):
            array = array.astype("datetime64[us]")
        if array.dtype.kind in "Mm":
            origin = np.datetime64(0, "s") if array.dtype.kind == "M" else np.timedelta64(0, "s")
            array = (array - origin) / np.timedelta64(1, "s")
        if array.dtype.kind in "SU":
            raise TypeError(f"it holds text, such as {array.flat[0].item()!r}")
        numbers = np.array(array, complex if array.dtype.kind == "c" else float, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of numbers, but {error}.") from None
    if (mask := mask_of(value)) is not None:
        numbers[mask] = np.nan
    return numbers


def columns_of(x: Any) -> Any:
    """A table of predictors as a dict of its columns; any other x as it is."""
    if isinstance(x, Mapping):
        return dict(x)
    names = getattr(getattr(x, "dtype", None), "names", None) or getattr(x, "column_names", None)
    return {key: x[key] for key in names or x.columns} if names or hasattr(x, "columns") else x


def as_predictors(x: Any) -> Any:
    """x in the form that the model gets: an array, or a tuple or dict of arrays."""
    if type(x) is np.ndarray and not x.dtype.names:
        return as_numbers("x", x)
    if isinstance(x := columns_of(x), dict):
        return Columns({key: _member(f"x[{key!r}]", column) for key, column in x.items()})
    if isinstance(x, tuple | list) and x and (isinstance(x, tuple) or _is_ragged(x)):
        if np.ndim(x[0]) or np.ndim(x[-1]):
            members = [_member(f"x[{place}]", item) for place, item in enumerate(x)]
            return x._make(members) if hasattr(x, "_make") else tuple(members)
    return None if x is None else as_numbers("x", x)


def _is_ragged(items: Any) -> bool:
    return hasattr(items[0], "__len__") and len({np.shape(item) for item in items}) > 1


def _member(name: str, value: Any) -> Any:
    """Beside other predictors, flags and labels stay as they are."""
    array = np.asarray(value)
    is_text = array.dtype.kind in "SU" or (array.size and isinstance(array.flat[0], str))
    return array.copy() if is_text or array.dtype.kind == "b" else as_numbers(name, value)


def each_predictor(x: Any, change: Callable[[Any], Any]) -> Any:
    """The same structure, with `change` applied to each array."""
    if isinstance(x, tuple):
        return getattr(x, "_make", tuple)(map(change, x))
    if isinstance(x, dict):
        return Columns({key: change(item) for key, item in x.items()})
    return None if x is None else change(x)


def named_predictors(x: Any) -> dict[str, Any]:
    """Each array of x, by the name that messages give it."""
    if isinstance(x, tuple | dict):
        pairs = x.items() if isinstance(x, dict) else enumerate(x)
        return {f"x[{key!r}]": item for key, item in pairs}
    return {} if x is None else {"x": x}


def frozen(array: AnyArray) -> AnyArray:
    """The same array, made read-only."""
    array.setflags(write=False)
    return array


@functools.lru_cache(maxsize=16)
def repeated(number: float, shape: tuple[int, ...]) -> Floats:
    """One number as a read-only array of any shape, at no cost in memory."""
    return np.ndarray(shape, float, np.float64(number), 0, (0,) * len(shape))

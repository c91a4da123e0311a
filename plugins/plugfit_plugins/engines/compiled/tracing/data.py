"""Data whose columns are stand-ins."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from plugfit import Data
from plugfit.inputs import batch_key, each_predictor, named_predictors

from .complex import TracedComplex
from .recorder import Array, Recorder


def traced_data(data: Data, recorder: Recorder, batches: Mapping[str, Any]) -> Data:
    """A twin that holds stand-ins. `batches` has the columns that differ between data sets."""
    fields, load = vars(data), recorder.load
    changed = {**fields, "is_traced": True}
    for name, array in data.per_row.items():
        if array.dtype.kind == "c" and name not in batches:
            changed[name] = TracedComplex(recorder, *map(load, data.complex_parts))
        else:
            changed[name] = load(array, batches.get(batch_key(name)))
    if type(data.x) is np.ndarray:
        changed["x"] = load(data.x, batches.get("x"))
    else:
        others = iter(named_predictors(batches.get("x")).values())
        changed["x"] = each_predictor(data.x, functools.partial(_load_member, load, others))
    if data.sigma_x is not None or "x" in batches:
        # Each x is moved by itself, so the model is pointwise and needs no others.
        changed["whole"] = None
    elif whole := data.whole:
        x = each_predictor(whole.x, functools.partial(_load_member, load, iter(())))
        columns = {name: load(array, None) for name, array in whole.columns.items()}
        changed["whole"] = whole._replace(x=x, columns=columns)
    return Data.unchecked(changed)


def _load_member(load: Callable[..., Any], others: Iterator[Array], array: Array) -> Any:
    """One predictor. `others` yields each one's values in every data set, if there is a batch."""
    batch = next(others, None)
    is_own = batch is not None and batch.ndim > array.ndim
    return load(array, batch if is_own else None) if array.dtype.kind in "fc" or is_own else array

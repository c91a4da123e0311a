"""Put an xarray cube, and what goes with it, in the order that `fit_many` takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plugfit.inputs import each_predictor, named_predictors

from ..inputs.dimensions import arranged, dims_of, fitted_dims


def by_dimension(
    x: Any, ys: Any, columns: Mapping[str, Any], options: Mapping[str, Any]
) -> tuple[Any, Any, dict[str, Any], Any]:
    """An xarray cube with the dimensions of x last, and all that goes with it in that order."""
    spanned = fitted_dims([*named_predictors(x).values()], ys) or dims_of(ys)[-1:]
    leading = [dim for dim in dims_of(ys) if dim not in spanned]
    ys = ys.transpose(*leading, *spanned)

    def predictor(array: Any) -> Any:
        return arranged("x", array, ys, spanned if set(dims_of(array)) <= set(spanned) else None)

    def for_each_fit(role: str, name: str, value: Any) -> Any:
        if (found := arranged(f"{role}[{name!r}]", value, ys, leading)) is value:
            return value
        return found * np.ones(ys.shape[: len(leading)])

    options = dict(options)
    for role in "start", "fixed":
        if isinstance(given := options.get(role), Mapping):
            options[role] = {name: for_each_fit(role, name, value) for name, value in given.items()}
    columns = {name: arranged(name, value, ys) for name, value in columns.items()}
    return each_predictor(x, predictor), ys, columns, options

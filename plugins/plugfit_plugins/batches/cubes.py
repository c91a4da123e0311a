"""Put an xarray cube, and what goes with it, in the order that `fit_many` takes."""

from collections.abc import Hashable, Mapping
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import each_predictor, named_predictors
from plugfit.protocols import Array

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


def coordinates_of(cube: Any, axes: int) -> dict[Hashable, Array]:
    """For each of a cube's first axes, its dimension and the labels along it."""
    return {dim: np.asarray(cube[dim]) for dim in dims_of(cube)[:axes]}


def as_map(cube: Any, axes: int, name: str, array: Array) -> Any:
    """A parameter's values as a DataArray, with the coordinates of the cube's first axes."""
    leading = dims_of(cube)[:axes]
    coords = {key: own for key, own in cube.coords.items() if set(own.dims) <= set(leading)}
    dims = (*leading, *(f"{name}_axis{axis}" for axis in range(array.ndim - axes)))
    return type(cube)(array, coords=coords, dims=dims, name=name)


def with_coordinates(fits: pf.Fits, cube: Any) -> pf.Fits:
    """The fits of a cube from `by_dimension`, with its coordinates on their values and errors."""
    axes = len(fits.shape)
    values, errors = (
        {name: as_map(cube, axes, name, array) for name, array in by_name.items()}
        for by_name in (fits.values, fits.errors)
    )
    return attrs.evolve(fits, values=values, errors=errors, coords=coordinates_of(cube, axes))

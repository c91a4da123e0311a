"""Inputs that carry more than numbers: units, names of dimensions, row labels and gaps."""

from collections.abc import Callable, Mapping
from typing import Any

import plugfit as pf
from plugfit import InputError
from plugfit.inputs import Units, each_predictor, named_predictors

from .dimensions import arranged, check_coordinates, dims_of
from .model_input import with_whole_x
from .ranges import outside_ranges
from .units import (
    converted,
    errors_in_units,
    in_data_units,
    magnitude,
    refuse_units,
    units_of,
    without_units,
    x_unit,
)
from .whitening import as_covariance, whitener


def plain_columns(given: Mapping[str, Any]) -> tuple[dict[str, Any], Units]:
    """The arguments of `Data` as plain numbers in the order of y, and the units of x and y."""
    x, y = given["x"], given["y"]
    per_row = {name: given[name] for name in ("sigma", "sigma_x", "rho", "mask")}
    check_alignment({**named_predictors(x), "y": y, **per_row})
    units = units_of(x, y)
    plain = errors_in_units({name: arranged(name, v, y) for name, v in per_row.items()}, units)
    plain |= {"x": without_units(_arranged_predictors(x, y)), "y": magnitude(y)}
    plain["covariance"] = converted("covariance", given["covariance"], units.y, "y", power=2)
    for name in "ranges", "support":
        plain[name] = converted(name, given[name], x_unit(units), "x")
    return plain, units


def _arranged_predictors(x: Any, y: Any) -> Any:
    """Predictors that span several of y's dimensions become grids in its order."""

    spanned = {dim for array in named_predictors(x).values() for dim in dims_of(array)}

    def arrange(array: Any) -> Any:
        check_coordinates("x", array, y)
        return arranged("x", array, y) if len(spanned) > 1 and spanned <= set(dims_of(y)) else array

    return each_predictor(x, arrange) if dims_of(y) else x


def check_alignment(originals: Mapping[str, Any]) -> None:
    """pandas users expect rows to be matched by label, and here they are matched by position."""
    indexes = [column.index for column in originals.values() if hasattr(column, "iloc")]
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


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "inputs.plain_columns": plain_columns,
        "inputs.outside_ranges": outside_ranges,
        "inputs.as_covariance": as_covariance,
        "inputs.whitener": whitener,
        "inputs.refuse_units": refuse_units,
        "inputs.converted": converted,
        "inputs.in_data_units": in_data_units,
        "inputs.with_whole_x": with_whole_x,
    }

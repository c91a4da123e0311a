"""The arguments of `Data` as plain arrays, whose rows match by position."""

from collections.abc import Mapping
from typing import Any

import plugfit as pf
from plugfit.inputs import columns_of, each_predictor, named_predictors, per_row_of

from ..formulas.model import in_terms_of_x
from ..formulas.noise import is_formula
from .dimensions import arranged, check_coordinates, dims_of
from .labels import labels_of
from .lookup import looked_up
from .quantities import magnitude
from .units import plain_inputs, units_of, without_units
from .validity import refuse_flags_as_directions


def plain_columns(given: Mapping[str, Any], table: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments of `Data` as plain numbers in the order of y; and its `units`, its `labels`
    and any `sigma_formula`."""
    given, names = looked_up(table, given)
    formula = None
    if is_formula(given["sigma"]):
        formula, given["sigma"] = given["sigma"], None
    x, y = columns_of(given["x"]), given["y"]
    per_row = per_row_of({**given, "y": None}) | {"mask": given["mask"]}
    refuse_flags_as_directions(given["censored"])
    _check_alignment({**named_predictors(x), "y": y, **per_row})
    units = units_of(x, y)
    in_order = {name: arranged(name, column, y) for name, column in per_row.items()}
    plain = plain_inputs({**given, **in_order}, units)
    plain |= {"x": without_units(_arranged_predictors(x, y)), "y": magnitude(y)}
    described: dict[str, Any] = {"units": units, "labels": (labels := labels_of(x, y, names))}
    if isinstance(formula, str):
        formula = in_terms_of_x(formula, [labels["x"]] if "x" in labels else [])
    return plain, described if formula is None else described | {"sigma_formula": formula}


def _arranged_predictors(x: Any, y: Any) -> Any:
    """Predictors that span several of y's dimensions become grids in its order."""
    spanned = {dim for array in named_predictors(x).values() for dim in dims_of(array)}

    def arrange(array: Any) -> Any:
        check_coordinates("x", array, y)
        return arranged("x", array, y) if len(spanned) > 1 and spanned <= set(dims_of(y)) else array

    return each_predictor(x, arrange) if dims_of(y) else x


def _check_alignment(originals: Mapping[str, Any]) -> None:
    """pandas users expect rows to be matched by label, and here they are matched by position."""
    indexes = [column.index for column in originals.values() if hasattr(column, "iloc")]
    for index in indexes[1:]:
        if (
            len(index) == len(indexes[0])
            and not index.equals(indexes[0])
            and set(index) == set(indexes[0])
        ):
            raise pf.InputError(
                "The pandas columns have the same row labels in different orders. Align them "
                "with .reindex_like(), or pass .to_numpy() to pair them by position."
            )

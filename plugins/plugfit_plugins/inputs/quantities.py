"""Quantities from pint and astropy: their units, their numbers, and conversion.

They are known by their attributes, so that neither library need be installed.
"""

from typing import Any, TypeAlias

import numpy as np

import plugfit as pf

Unit: TypeAlias = Any  # one of pint's or of astropy's

_ITEMS_SEEN = 1000  # of a list, to look for units: a long list of plain numbers must stay quick


def as_quantity(value: Any) -> Any:
    """The quantity that a value is, or holds as a table's column or a DataArray does; or None."""
    if isinstance(value, float | int | list | tuple | dict) or type(value) is np.ndarray:
        return None
    if hasattr(value, "dims"):
        value = getattr(value, "data", None)
    elif hasattr(value, "iloc"):
        value = getattr(getattr(value, "array", None), "quantity", None)
    if hasattr(value, "magnitude") and hasattr(value, "units"):
        return value
    if getattr(value, "unit", None) is None or not hasattr(value.unit, "decompose"):
        return None
    if hasattr(value, "to_value"):
        return value
    return np.array(value) * value.unit


def _are_rows(value: Any) -> bool:
    """Whether it is a list of arrays, of which some have units."""
    is_list = type(value) is list and value and hasattr(value[0], "shape")
    return bool(is_list and any(as_quantity(row) is not None for row in value))


def unit_of(value: Any) -> Unit | None:
    """A value's unit, or None. That of a list of quantities is its first one's."""
    if _are_rows(value):
        return next(unit for unit in map(unit_of, value) if unit is not None)
    if (quantity := as_quantity(value)) is None:
        return None
    return quantity.units if hasattr(quantity, "magnitude") else quantity.unit


def magnitude(value: Any) -> Any:
    """The numbers of a quantity, with any mask; anything else as it is."""
    if _are_rows(value):
        if any(as_quantity(row) is None for row in value):
            raise pf.InputError("A list holds arrays with units and without. Give a unit to each.")
        return converted("One of the arrays in a list", value, unit_of(value), "the first")
    if (quantity := as_quantity(value)) is None:
        return value
    numbers = quantity.magnitude if hasattr(quantity, "magnitude") else quantity.value
    mask = getattr(value, "mask", None)
    return np.ma.array(np.asarray(numbers), mask=mask) if isinstance(mask, np.ndarray) else numbers


def quantity_of(unit: Unit, number: float) -> Any:
    """That many of a unit."""
    registry = getattr(unit, "_REGISTRY", None)  # pint's °C cannot be multiplied
    return number * unit if registry is None else registry.Quantity(number, unit)


def difference_unit(unit: Unit) -> Unit:
    """The unit of a difference, which for °C or magnitudes is another."""
    if hasattr(unit, "function_unit"):
        return unit.function_unit
    return unit_of(quantity_of(unit, 1.0) - quantity_of(unit, 0.0))


def converted(name: str, value: Any, unit: Unit, subject: str, power: int | None = None) -> Any:
    """The numbers of a value in the unit of `subject`. A plain one is taken to be in it already.

    With a `power`, the value is that power of a difference, as an error or a variance is.
    """
    if isinstance(value, list | tuple) and any(
        _holds_quantity(item) for item in value[:_ITEMS_SEEN]
    ):
        return [converted(name, item, unit, subject, power) for item in value]
    if (own := unit_of(value)) is None:
        return value
    if unit is None:
        raise pf.InputError(
            f"{name} is in {own}, but {subject} has no unit. Give {subject} its unit too, or give "
            "plain numbers for both."
        )
    if power is not None:
        own, unit = (
            difference_unit(own),
            difference_unit(unit) ** power if power != 1 else difference_unit(unit),
        )
    try:
        zero, one = (float(magnitude(quantity_of(own, n).to(unit))) for n in (0.0, 1.0))
    except (TypeError, ValueError):
        raise pf.InputError(f"{name} is in {own}, which cannot be converted to {unit}.") from None
    if zero:  # an offset, or a logarithmic unit
        return magnitude(as_quantity(value).to(unit))
    return magnitude(value) * one


def _holds_quantity(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return any(map(_holds_quantity, item[:2]))
    return as_quantity(item) is not None


def refuse_units(name: str, value: Any) -> None:
    """For a value that has nothing to be converted to."""
    if (unit := unit_of(value)) is not None:
        raise pf.InputError(
            f"{name} is in {unit}, and there is no unit to convert it to. Give plain numbers."
        )


def refuse_units_within(name: str, value: Any) -> None:
    """The same, also inside lists. NumPy would read a list of degrees as radians."""
    if not isinstance(value, list | tuple):
        refuse_units(name, value)
        return
    for item in filter(_holds_quantity, value[:_ITEMS_SEEN]):
        refuse_units_within(name, item)

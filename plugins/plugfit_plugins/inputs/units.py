"""Quantities from pint and astropy. A fit runs on plain numbers, in the units of x and y."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from plugfit import InputError, Objective, listed
from plugfit.inputs import (
    NO_UNITS,
    Options,
    Units,
    as_predictors,
    columns_of,
    data_of,
    each_predictor,
    members_of,
    named_predictors,
)

_SAME = 1e-9  # exponents and logarithms of factors that differ by less are equal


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


def unit_of(value: Any) -> Any:
    """That of a list of quantities is its first one's."""
    if _are_rows(value):
        return next(unit for unit in map(unit_of, value) if unit is not None)
    if (quantity := as_quantity(value)) is None:
        return None
    return quantity.units if hasattr(quantity, "magnitude") else quantity.unit


def magnitude(value: Any) -> Any:
    """The numbers of a quantity, with any mask; anything else as it is."""
    if _are_rows(value):
        if any(as_quantity(row) is None for row in value):
            raise InputError("A list holds arrays with units and without. Give a unit to each.")
        return converted("One of the arrays in a list", value, unit_of(value), "the first")
    if (quantity := as_quantity(value)) is None:
        return value
    numbers = quantity.magnitude if hasattr(quantity, "magnitude") else quantity.value
    mask = getattr(value, "mask", None)
    return np.ma.array(np.asarray(numbers), mask=mask) if isinstance(mask, np.ndarray) else numbers


def _number_of(unit: Any, number: float) -> Any:
    registry = getattr(unit, "_REGISTRY", None)  # pint's °C cannot be multiplied
    return number * unit if registry is None else registry.Quantity(number, unit)


def _step_of(unit: Any) -> Any:
    """The unit of a difference, which for °C or magnitudes is another."""
    if hasattr(unit, "function_unit"):
        return unit.function_unit
    return unit_of(_number_of(unit, 1.0) - _number_of(unit, 0.0))


def converted(name: str, value: Any, unit: Any, subject: str, power: int | None = None) -> Any:
    """The numbers of a value in the unit of `subject`. With a `power`, it is that power of a
    difference, as an error or a variance is. A plain value is taken to be in that unit already."""
    if isinstance(value, list | tuple) and any(_holds_quantity(item) for item in value[:1000]):
        return [converted(name, item, unit, subject, power) for item in value]
    if (own := unit_of(value)) is None:
        return value
    if unit is None:
        raise InputError(
            f"{name} is in {own}, but {subject} has no unit. Give {subject} its unit too, or give "
            "plain numbers for both."
        )
    if power is not None:
        own, unit = _step_of(own), _step_of(unit) ** power if power != 1 else _step_of(unit)
    try:
        zero, one = (float(magnitude(_number_of(own, n).to(unit))) for n in (0.0, 1.0))
    except (TypeError, ValueError):
        raise InputError(f"{name} is in {own}, which cannot be converted to {unit}.") from None
    if zero:  # an offset, or a logarithmic unit
        return magnitude(as_quantity(value).to(unit))
    return magnitude(value) * one


def _holds_quantity(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return any(map(_holds_quantity, item[:2]))
    return as_quantity(item) is not None


class _Base(NamedTuple):
    """A unit in base units: the logarithm of its factor, and each one's exponent."""

    log_factor: float
    exponents: dict[str, float]


def _in_base_units(unit: Any) -> _Base:
    one = _number_of(unit, 1.0)
    if hasattr(one, "to_base_units"):
        base = one.to_base_units()
        return _Base(np.log(base.magnitude), dict(base.unit_items()))
    base = unit.decompose()
    return _Base(np.log(base.scale), dict(zip(map(str, base.bases), base.powers, strict=True)))


def _is_proportional(unit: Any) -> bool:
    return bool(_step_of(unit) == unit) and str(unit) != "deg_C"


def _factor(name: str, unit: Any, known: Sequence[Any]) -> float:
    """From a unit to the product of powers of the known ones that has its dimension."""
    choices = listed(dict.fromkeys(map(str, known))) or "none"
    refusal = f"{name} is in {unit}, and the units of the data are {choices}. "
    remedy = "Give it as a plain number, as the model is to get it."
    bases = [_in_base_units(own) for own in known if _is_proportional(own)]
    if not _is_proportional(unit):
        raise InputError(f"{refusal}It could be a level or a difference. {remedy}")
    wanted = _in_base_units(unit)
    dimensions = sorted({dimension for base in (wanted, *bases) for dimension in base.exponents})
    table = np.array([[float(b.exponents.get(d, 0)) for d in dimensions] for b in (wanted, *bases)])
    target, parts = table[0], table[1:].T
    logs, inverse = np.array([base.log_factor for base in bases]), np.linalg.pinv(table[1:].T)
    powers = inverse @ target
    if np.abs(parts @ powers - target).max(initial=0) > _SAME:
        raise InputError(f"{refusal}It cannot be made from those. {remedy}")
    if np.abs(logs - logs @ inverse @ parts).max(initial=0) > _SAME:
        raise InputError(f"{refusal}It can be made from those in more than one way. {remedy}")
    return float(np.exp(wanted.log_factor - powers @ logs))


def _parameter(name: str, value: Any, known: Sequence[Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: _parameter(f"{name}[{key!r}]", item, known) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_parameter(name, item, known) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if (unit := unit_of(value)) is None:
        return value
    if not _is_proportional(unit) and any(unit == own for own in known):
        return magnitude(value)
    return magnitude(value) * _factor(name, unit, known)


def with_plain_parameters(options: Mapping[str, Any], units: Sequence[Units]) -> Any:
    """The options of a fit, with start, bounds and fixed values in the units of its data."""
    known = [unit for own in units for unit in own.by_name().values()]
    roles = (role for role in ("start", "bounds", "fixed") if role in options)
    return {**options, **{role: _parameter(role, options[role], known) for role in roles}}


def require_like_units(labelled: Mapping[str, Units]) -> None:
    """A shared parameter has one meaning only if like quantities have the same unit."""
    seen: dict[Any, tuple[str, Any]] = {}
    for label, units in labelled.items():
        for name, unit in units.by_name().items():
            dimension = frozenset(_in_base_units(unit).exponents.items())
            first, other = seen.setdefault((name, dimension), (label, unit))
            if other != unit:
                raise InputError(
                    f"{name} is in {other} for {first}, but in {unit} for {label}, and they share "
                    f'parameters. Convert it, as with .to("{other}").'
                )


def x_unit(units: Units) -> Any:
    """That of the one predictor."""
    return next(iter(units.x.values())) if len(units.x) == 1 else None


def errors_in_units(errors: Mapping[str, Any], units: Units) -> dict[str, Any]:
    """sigma in the unit of y, and sigma_x in that of x."""
    sigma = converted("sigma", errors["sigma"], units.y, "y", power=1)
    sigma_x = converted("sigma_x", errors["sigma_x"], x_unit(units), "x", power=1)
    return {**errors, "sigma": sigma, "sigma_x": sigma_x}


def units_of(x: Any, y: Any) -> Units:
    units = {name: unit_of(array) for name, array in named_predictors(x).items()}
    found = Units(units, unit_of(y))
    return found if found.by_name() else NO_UNITS


def without_units(x: Any) -> Any:
    """The same predictors, as the numbers in the units that they have."""
    return each_predictor(x, magnitude)


def in_units(x: Any, units: Units) -> Any:
    """Other values of a data set's predictors, in the form that the model gets."""
    x = columns_of(x)
    names = iter(named_predictors(x))

    def convert(array: Any) -> Any:
        name = next(names)
        return converted(name, array, units.x.get(name), "the data's x")

    return as_predictors(each_predictor(x, convert))


def refuse_units(name: str, value: Any) -> None:
    """For a value that has nothing to be converted to."""
    if (unit := unit_of(value)) is not None:
        raise InputError(
            f"{name} is in {unit}, and there is no unit to convert it to. Give plain numbers."
        )


def in_data_units(objective: Objective, options: Options) -> Options:
    """The options with any quantities as plain numbers, in the units of the objective's data."""
    members = members_of(objective)
    datasets = {member.label: data_of(member.objective) for member in members}
    labelled = {label: NO_UNITS if data is None else data.units for label, data in datasets.items()}
    if len(objective.parameters) < sum(len(member.names) for member in members):
        require_like_units(labelled)
    return with_plain_parameters(options, list(labelled.values()))

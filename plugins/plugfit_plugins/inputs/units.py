"""The units of a data set. A fit runs on plain numbers, in the units of x and y."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from plugfit.inputs import (
    NO_UNITS,
    Units,
    as_predictors,
    columns_of,
    each_predictor,
    named_predictors,
)

from .quantities import converted, magnitude, unit_of


class _Relation(NamedTuple):
    """How the unit of an input follows from that of x or y."""

    subject: str
    power: int | None = None  # of a difference; None for a place on the axis


_RELATIONS = {
    "sigma": _Relation("y", power=1),
    "sigma_x": _Relation("x", power=1),
    "covariance": _Relation("y", power=2),
    "variances": _Relation("y", power=2),
    "ranges": _Relation("x"),
    "support": _Relation("x"),
}


def plain_inputs(given: Mapping[str, Any], units: Units) -> dict[str, Any]:
    """Any errors, ranges and support as numbers in these units. Other entries stay as they are."""
    x_unit = next(iter(units.x.values())) if len(units.x) == 1 else None
    plain = dict(given)
    for name, (subject, power) in _RELATIONS.items():
        if name == "support" and x_unit is None and units.x and given.get(name) is not None:
            plain[name] = _plain_supports(given[name], units)
        elif given.get(name) is not None:
            unit = units.y if subject == "y" else x_unit
            plain[name] = converted(name, given[name], unit, subject, power)
    return plain


def _plain_supports(support: Any, units: Units) -> Any:
    """That of each of several predictors, in its own unit. `Data` refuses any other form."""
    if isinstance(support, Mapping):
        by_name = named_predictors(dict(support))
        own = (converted("support", by_name[n], units.x.get(n), n) for n in by_name)
        return dict(zip(support, own, strict=True))
    if not isinstance(support, list | tuple) or len(support) != len(units.x):
        return support
    pairs = zip(support, units.x.items(), strict=True)
    return [converted("support", own, unit, name) for own, (name, unit) in pairs]


def units_of(x: Any, y: Any) -> Units:
    """Those that the predictors and y carry, if any."""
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
        name = "x" if name == "x['x']" and "x" in units.x else name  # beside a model's columns
        return converted(name, array, units.x.get(name), "the data's x")

    return as_predictors(each_predictor(x, convert))

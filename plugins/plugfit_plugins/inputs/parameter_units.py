"""Starts, bounds and fixed values that are quantities, as numbers in the units of the data.

A parameter's unit is the product of powers of the data's units that has its dimension.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.inputs import (
    NO_UNITS,
    Options,
    Units,
    data_of,
    members_of,
)

from .quantities import Unit, difference_unit, magnitude, quantity_of, unit_of

_SAME = 1e-9  # exponents and logarithms of factors that differ by less are equal


class _InBaseUnits(NamedTuple):
    """A unit in base units: the logarithm of its factor, and each one's exponent."""

    log_factor: float
    exponents: dict[str, float]


def _in_base_units(unit: Unit) -> _InBaseUnits:
    one = quantity_of(unit, 1.0)
    if hasattr(one, "to_base_units"):
        base = one.to_base_units()
        return _InBaseUnits(np.log(base.magnitude), dict(base.unit_items()))
    base = unit.decompose()
    return _InBaseUnits(
        np.log(base.scale), dict(zip(map(str, base.bases), base.powers, strict=True))
    )


def _is_proportional(unit: Unit) -> bool:
    """Whether its zero is a true zero, unlike that of °C or of a magnitude."""
    return bool(difference_unit(unit) == unit) and str(unit) != "deg_C"


def _factor(name: str, unit: Unit, known: Sequence[Unit]) -> float:
    """From a unit to the product of powers of the known ones that has its dimension."""
    choices = pf.listed(dict.fromkeys(map(str, known))) or "none"
    refusal = f"{name} is in {unit}, and the units of the data are {choices}. "
    remedy = "Give it as a plain number, as the model is to get it."
    bases = [_in_base_units(own) for own in known if _is_proportional(own)]
    if not _is_proportional(unit):
        raise pf.InputError(f"{refusal}It could be a level or a difference. {remedy}")
    wanted = _in_base_units(unit)
    dimensions = sorted({dimension for base in (wanted, *bases) for dimension in base.exponents})
    table = np.array([[float(b.exponents.get(d, 0)) for d in dimensions] for b in (wanted, *bases)])
    target, parts = table[0], table[1:].T
    logs, inverse = np.array([base.log_factor for base in bases]), np.linalg.pinv(table[1:].T)
    powers = inverse @ target
    if np.abs(parts @ powers - target).max(initial=0) > _SAME:
        raise pf.InputError(f"{refusal}It cannot be made from those. {remedy}")
    if np.abs(logs - logs @ inverse @ parts).max(initial=0) > _SAME:
        raise pf.InputError(f"{refusal}It can be made from those in more than one way. {remedy}")
    return float(np.exp(wanted.log_factor - powers @ logs))


def _parameter(name: str, value: Any, known: Sequence[Unit]) -> Any:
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
    seen: dict[Any, tuple[str, Unit]] = {}
    for label, units in labelled.items():
        for name, unit in units.by_name().items():
            dimension = frozenset(_in_base_units(unit).exponents.items())
            first, other = seen.setdefault((name, dimension), (label, unit))
            if other != unit:
                raise pf.InputError(
                    f"{name} is in {other} for {first}, but in {unit} for {label}, and they share "
                    f'parameters. Convert it, as with .to("{other}").'
                )


def in_data_units(objective: pf.Objective, options: Options) -> Options:
    """The options with any quantities as plain numbers, in the units of the objective's data."""
    members = members_of(objective)
    datasets = {member.label: data_of(member.objective) for member in members}
    labelled = {label: NO_UNITS if data is None else data.units for label, data in datasets.items()}
    if len(objective.parameters) < sum(len(member.names) for member in members):
        require_like_units(labelled)
    return with_plain_parameters(options, list(labelled.values()))

"""The derivatives of a form, at one point or at arrays of many."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .forms import Atom, Form, power

_STEP = 1e-6  # of an argument, for a function with no rule here
_CANCELLED = 1e-8  # of its terms: a slope so small is the rounding of a zero


class _Slope(NamedTuple):
    total: Any
    size: Any  # the sum of its terms' magnitudes


_Slopes = dict[str, _Slope]


def slopes(form: Form, values: Mapping[str, Any]) -> dict[str, Any]:
    """By each of its parameters. One that cancels, as that of a·b/b by b does, is exactly 0."""
    if form.is_linear:
        return {name: np.float64(weight) for name, (weight, _) in form.parts.items()}
    known: dict[str, Any] = {}
    by_atom: dict[str, _Slopes] = {}

    def of_form(own: Form) -> _Slopes:
        found: _Slopes = {}
        for weight, atom in own.parts.values():
            _add(found, of_atom(atom), weight)
        return found

    def of_atom(atom: Atom) -> _Slopes:
        if atom.function is None:
            return {atom.key: _Slope(1.0, 1.0)}
        if atom.key not in by_atom:
            found = by_atom[atom.key] = _Slopes()
            arguments = [own.at(values, known) for own in atom.arguments]
            for place, own in enumerate(atom.arguments):
                if own.parts:
                    _add(found, of_form(own), _partial(atom.function, arguments, place))
        return by_atom[atom.key]

    found = of_form(form).items()
    return {
        name: total * np.greater(abs(total), _CANCELLED * size) for name, (total, size) in found
    }


def _add(found: _Slopes, more: _Slopes, factor: Any) -> None:
    for name, slope in more.items():
        total, size = found.get(name, (0.0, 0.0))
        found[name] = _Slope(total + factor * slope.total, size + abs(factor) * slope.size)


def _partial(function: Any, arguments: Sequence[Any], place: int) -> Any:
    """The function's derivative by one of its arguments."""
    argument = arguments[place]
    if function is operator.mul:
        return arguments[1 - place]
    if function is power:
        return arguments[1] * power(argument, arguments[1] - 1)
    if function is np.exp:
        return np.exp(argument)
    if function is np.log:
        return 1 / argument
    largest = np.max(np.abs(np.broadcast_arrays(*arguments)), axis=0)
    step = _STEP * np.where(argument != 0, abs(argument), np.where(largest > 0, largest, 1.0))[()]

    def moved(by: Any) -> Any:
        return function(*arguments[:place], argument + by, *arguments[place + 1 :])

    above, below = moved(step), moved(-step)
    if np.all(np.isfinite(above - below)):
        return (above - below) / (2 * step)
    at = moved(0.0)  # on the edge of its domain, one side must do
    return np.where(np.isfinite(above), above - at, at - below)[()] / step

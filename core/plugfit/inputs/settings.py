"""Check the user's start, bounds, fixed, tied and priors, and turn them into Parameters."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import InputError, suggest
from ..protocols import Objective, Values
from .arrays import as_numbers
from .element_names import elements
from .expression import Expression
from .guesses import defaults_and_bounds, guessed, held_for_scale
from .parameters import INF, Parameters

_OPEN = (-INF, INF)
_NUMBERS = (float, int)
_EXCLUSIVE = (("tied", "fixed"), ("tied", "priors"), ("fixed", "priors"))
Roles = Mapping[str, Mapping[str, Any]]  # "start", "bounds", "fixed", "tied" and "priors", by name


def as_mapping(role: str, given: Any) -> Mapping[str, Any]:
    """What the user gave for start, bounds or the like, by the name of the parameter."""
    if given is None:
        return {}
    if type(given) is dict or isinstance(given, Mapping):
        return given
    if hasattr(given, "to_dict"):
        return given.to_dict()
    raise InputError(f"{role} must be a dict keyed by parameter name, not {given!r}.")


def start_by_name(start: Any, names: Collection[str], starred: str | None) -> Mapping[str, Any]:
    """Take a list of starts as meant in the order of the parameters."""
    if not (isinstance(start, list | tuple) or (isinstance(start, np.ndarray) and start.ndim)):
        return as_mapping("start", start)
    single = [name for name in names if name != starred]
    if starred and len(start) > len(single):
        return {**dict(zip(single, start, strict=False)), starred: start[len(single) :]}
    if len(start) != len(names):
        raise InputError(f"start has {len(start)} values for the parameters {', '.join(names)}.")
    return dict(zip(names, start, strict=True))


def checked_value(role: str, name: str, value: Any) -> Any:
    """A finite real number, or an array of them."""
    if type(value) is float or (type(value) is int and abs(value) < 1e308):
        number = float(value)
        if math.isfinite(number):
            return number
    array = as_numbers(f"{role}[{name!r}]", value)
    if array.dtype.kind == "c" or not array.size or not np.isfinite(array).all():
        raise InputError(f"{role}[{name!r}] is {value!r}. Give finite real numbers.")
    return array if array.ndim else float(array)


def checked_limits(name: str, pair: Any, shape: tuple[int, ...]) -> list[tuple[float, float]]:
    """One (low, high) for each element."""
    try:
        if shape and len(pair) == shape[0] and len(shape) == 1 and all(np.ndim(p) for p in pair):
            # For two elements, a list of tuples is two pairs and anything else is (lows, highs).
            if len(pair) != 2 or name == "x" or (type(pair) is list and type(pair[0]) is tuple):
                return [checked_limits(f"{name}[{i}]", p, ())[0] for i, p in enumerate(pair)]
        low, high = [] if isinstance(pair, str | Mapping) else list(pair)
        low, high = -INF if low is None else low, INF if high is None else high
        if shape:
            sides = (
                np.broadcast_to(np.array(s, float), shape).ravel().tolist() for s in (low, high)
            )
            limits = list(zip(*sides, strict=True))
        else:
            limits = [(float(low), float(high))]
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError):
        each = ", or such a pair for each element" if shape else ""
        raise InputError(
            f"bounds[{name!r}] is {pair!r}. Give (low, high), with None for an open end{each}."
        ) from None
    if not all(low < high for low, high in limits):
        raise InputError(
            f"bounds[{name!r}] is {pair!r}, but low must be below high. To hold a value, use fixed."
        )
    return limits


def moved_inside(value: Any, low: float, high: float) -> Any:
    """A value that the user did not choose, moved off and inside its bounds if need be."""
    if low > -INF and high < INF:
        inner = 0.5 * low + 0.5 * high if high - low < 100 * abs(low) or low <= 0 else 2 * low
    else:
        inner = low + (0.5 * abs(low) or 1.0) if low > -INF else high - (0.5 * abs(high) or 1.0)
    return np.where((low < value) & (value < high), value, inner)[()]


def _check_names(roles: Roles, known: Collection[str]) -> None:
    for role, given in roles.items():
        for name in given:
            if name not in known:
                raise InputError(
                    f"{role} names {name!r}, which is no parameter. {suggest(name, known)}"
                )
    if roles["fixed"] or roles["tied"]:
        for role, other in _EXCLUSIVE:
            for name in roles[role].keys() & roles[other].keys():
                raise InputError(f"{name} is in both {role} and {other}. Remove it from one.")


def plain_parameters(names: Sequence[str], start: Any, bounds: Any) -> Parameters | None:
    """The common case, quickly: a number for every start, inside any bounds. Otherwise None."""
    if type(start) is not dict:
        return None
    free = {}
    try:
        for name in names:
            value, low, high = start[name], -INF, INF
            if bounds and name in bounds:
                low, high = bounds[name]
                low, high = -INF if low is None else low + 0.0, INF if high is None else high + 0.0
            if not (isinstance(value, _NUMBERS) and low < value < high):
                return None
            free[name] = (value, low, high)
        if free.keys() >= start.keys() and (bounds is None or free.keys() >= bounds.keys()):
            return Parameters(dict.fromkeys(names, ()), free, {}, {})
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        pass
    return None


def _first_values(
    objective: Objective, names: list[str], roles: Roles, defaults: Values
) -> tuple[dict[str, Any], list[str]]:
    """Each parameter's value as stated, guessed, a default or a prior's; and those with none."""
    tied, priors = roles["tied"], roles["priors"]
    stated = {
        name: checked_value(role, name, roles[role][name])
        for role in ("start", "fixed")
        for name in names
        if name in roles[role]
    }
    values, unstarted, guesses = {}, [], None
    for name in names:
        if name in stated:
            values[name] = stated[name]
            continue
        if guesses is None and name not in tied:
            guesses = guessed(objective, stated)
        if guesses and name in guesses and np.isfinite(guesses[name]).all():
            values[name] = checked_value("guess", name, guesses[name])
        elif name in defaults:
            values[name] = checked_value("the default", name, defaults[name])
        elif name in priors:
            values[name] = checked_value("priors", name, priors[name].median())
        else:
            values[name] = 1.0
            if name not in tied:
                unstarted.append(name)
    return values, unstarted


def _bounded_elements(
    name: str, value: Any, pair: Any, roles: Roles, is_unstarted: bool
) -> Iterator[tuple[str, float, float, float]]:
    """Each element's name, value and bounds. What is said of an element overrides the whole's."""
    shape, bounds, priors = np.shape(value), roles["bounds"], roles["priors"]
    pairs = checked_limits(name, _OPEN if pair is None else pair, shape)
    numbers = np.ravel(value).tolist()
    for element, number, (low, high) in zip(elements(name, shape), numbers, pairs, strict=True):
        if shape and element in bounds:
            low, high = checked_limits(element, bounds[element], ())[0]
        if (prior := priors.get(element, priors.get(name))) is not None:
            low, high = prior.narrowed(element, shape, low, high)
        role = "fixed" if name in roles["fixed"] or element in roles["fixed"] else "start"
        given = roles[role]
        if shape and element in given:
            number = checked_value(role, element, given[element])
        is_within = low <= number <= high
        if name in given or element in given:
            if not is_within:
                narrowed = "" if prior is None else " as narrowed by its prior"
                raise InputError(
                    f"{role}[{element!r}] is {number:g}, outside its bounds ({low:g}, {high:g})"
                    f"{narrowed}. Move it inside, or widen them."
                )
        elif is_unstarted or not is_within:
            number = float(moved_inside(number, low, high))
        yield element, number, low, high


def build_parameters(
    objective: Objective, roles: Roles, used: Collection[str] = (), sizing: Collection[str] = ()
) -> Parameters:
    """Give every parameter its shape, its role, its start and its bounds.

    Constraints and penalties have `used` some names, and with those in `sizing` they set the
    model's size. The priors here are the tools' `Marginal`s, each of one name.
    """
    bounds, fixed, tied, priors = roles["bounds"], roles["fixed"], roles["tied"], roles["priors"]
    names, ties = list(objective.parameters), {}
    if tied or used:
        # A tie may bring in a new parameter, such as a ratio, if it is given a value.
        new = [name for name in (*roles["start"], *fixed, *priors) if name not in names]
        ties = {n: Expression.of(s, names + new, f"tied[{n!r}]", tied) for n, s in tied.items()}
        used = {*used, *(name for tie in ties.values() for name in tie.names)}
        names += [name for name in dict.fromkeys(new) if name in used]
    defaults, natural = defaults_and_bounds(objective)
    values, unstarted = _first_values(objective, names, roles, defaults)
    shapes = {name: () if type(value) is float else value.shape for name, value in values.items()}
    in_arrays = (e for name in names if shapes[name] for e in elements(name, shapes[name]))
    _check_names(roles, dict.fromkeys([*names, *in_arrays]))
    for name in ties.keys() - shapes.keys():
        raise InputError(
            f"tied names {name!r}, but only a whole parameter can be tied. Make that element an "
            "argument of its own."
        )
    unsized = held_for_scale(objective, values, fixed, [*tied, *priors, *sizing])
    free, held = {}, {}
    for name, value in values.items():
        if name in ties:
            continue
        pair = bounds[name] if name in bounds else natural.get(name)
        is_held = name in fixed or name in unsized
        if not (shapes[name] or is_held) and pair is None and name not in priors:
            free[name] = (value, -INF, INF)
            continue
        for element, number, low, high in _bounded_elements(
            name, value, pair, roles, name in unstarted
        ):
            if is_held or element in fixed:
                held[element] = np.float64(number)
            else:
                free[element] = (number, low, high)
    return Parameters(shapes, free, held, ties, unstarted)

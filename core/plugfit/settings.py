"""Check the user's start, bounds, fixed, tied and priors, and turn them into Parameters."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from .arrays import as_numbers
from .errors import InputError, suggest
from .joint import Joint, members_of
from .parameters import INF, Expression, Parameters, elements

_OPEN = (-INF, INF)
_NUMBERS = (float, int)


def as_mapping(role: str, given: Any) -> Mapping[str, Any]:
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


def offered(objective: Any, member: str) -> Mapping[str, Any]:
    """The `defaults` or `bounds` of an objective and its model."""
    if type(objective) is Joint:
        return {
            part.names[name]: value
            for part in members_of(objective)
            for name, value in offered(part.objective, member).items()
            if name in part.names
        }
    own, models = getattr(objective, member, None), getattr(objective, "model", None)
    inherited = getattr(models, member, None) or {}
    return {**inherited, **own} if own else inherited


def guessed(objective: Any, known: Mapping[str, Any]) -> Mapping[str, Any]:
    """Starts from the data, to go with the values that are `known` already."""
    if type(objective) is Joint:
        found: dict[str, list[Any]] = {}
        for part in members_of(objective):
            own = {own: known[name] for own, name in part.names.items() if name in known}
            for name, value in guessed(part.objective, own).items():
                found.setdefault(part.names[name], []).append(value)
        return {name: np.median(values, axis=0) for name, values in found.items()}
    if hasattr(objective, "guess"):
        return objective.guess()
    model = getattr(objective, "model", None)
    guesses = guesser(model, known).guess(objective.data) if hasattr(model, "guess") else {}
    return objective.adjusted(guesses, known) if hasattr(objective, "adjusted") else guesses


def guesser(model: Any, known: Mapping[str, Any]) -> Any:
    """The model to ask for guesses."""
    return model.given(known) if known and hasattr(model, "given") else model


def _held_for_scale(
    objective: Any, values: Mapping[str, Any], fixed: Mapping[str, Any], bound: Collection[str]
) -> set[str]:
    """A parameter to hold in each data set whose cost is blind to its model's overall size.

    None is needed where the size is set by a fixed value, a tie, a prior or another data set.
    """
    members = members_of(objective)
    blind = [m for m in members if getattr(m.objective, "relative", ())]
    setters = {*bound, *(name for name in fixed if np.any(values.get(name)))} if blind else set()
    setters.update(*(m.names.values() for m in members if blind and m not in blind))
    held = set()
    for member in blind:
        sizes = {member.names[own] for own in member.objective.relative}
        if setters.isdisjoint(sizes):
            held.add(member.names[member.objective.largest(member.own(values))])
        setters |= sizes
    return held


def _real(role: str, name: str, value: Any) -> Any:
    if type(value) is float or (type(value) is int and abs(value) < 1e308):
        number = float(value)
        if math.isfinite(number):
            return number
    array = as_numbers(f"{role}[{name!r}]", value)
    if array.dtype.kind == "c" or not array.size or not np.isfinite(array).all():
        raise InputError(f"{role}[{name!r}] is {value!r}. Give finite real numbers.")
    return array if array.ndim else float(array)


def _limits(name: str, pair: Any, shape: tuple[int, ...]) -> list[tuple[float, float]]:
    """One (low, high) for each element."""
    try:
        if shape and len(pair) == shape[0] and len(shape) == 1 and all(np.ndim(p) for p in pair):
            # For two elements, a list of tuples is two pairs and anything else is (lows, highs).
            if len(pair) != 2 or name == "x" or (type(pair) is list and type(pair[0]) is tuple):
                return [_limits(f"{name}[{i}]", p, ())[0] for i, p in enumerate(pair)]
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
        raise InputError(
            f"bounds[{name!r}] is {pair!r}. Give (low, high), with None for an open end"
            f"{', or such a pair for each element' * bool(shape)}."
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


def _check_names(roles: Mapping[str, Mapping[str, Any]], known: Collection[str]) -> None:
    for role, given in roles.items():
        for name in given:
            if name not in known:
                raise InputError(
                    f"{role} names {name!r}, which is no parameter. {suggest(name, known)}"
                )
    if roles["fixed"] or roles["tied"]:
        for role, other in (
            ("tied", "fixed"),
            ("tied", "bounds"),
            ("tied", "priors"),
            ("fixed", "priors"),
        ):
            for name in roles[role].keys() & roles[other].keys():
                raise InputError(f"{name} is in both {role} and {other}. Remove it from one.")


def plain_parameters(objective: Any, start: Any, bounds: Any) -> Parameters | None:
    """The common case, quickly: a number for every start, inside any bounds. Otherwise None."""
    model = getattr(objective, "model", None)
    if (
        type(start) is not dict
        or hasattr(model, "bounds")
        or hasattr(objective, "bounds")
        or model is None
    ):
        return None
    free, names = {}, objective.parameters
    known = (
        start
        if len(start) == len(names) or hasattr(model, "guess") or hasattr(objective, "guess")
        else {**offered(objective, "defaults"), **start}
    )
    try:
        for name in names:
            value, low, high = known[name], -INF, INF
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


def build_parameters(
    objective: Any,
    start: Mapping[str, Any],
    bounds: Mapping[str, Any],
    fixed: Mapping[str, Any],
    tied: Mapping[str, Any],
    priors: Mapping[str, Any],
) -> Parameters:
    names, ties = list(objective.parameters), {}
    if tied:
        # A tie may bring in a new parameter, such as a ratio, if it is given a value.
        known = [*names, *(name for name in (*start, *fixed) if name not in names)]
        ties = {n: Expression.of(s, known, f"tied[{n!r}]", tied) for n, s in tied.items()}
        names += [n for n in known[len(names) :] if any(n in tie.names for tie in ties.values())]
    stated = {name: _real("start", name, start[name]) for name in names if name in start}
    stated |= {name: _real("fixed", name, fixed[name]) for name in names if name in fixed}
    values: dict[str, Any] = {}
    defaults, guesses, unstarted = offered(objective, "defaults"), None, []
    for name in names:
        if name in stated:
            values[name] = stated[name]
            continue
        if guesses is None and name not in ties:
            guesses = guessed(objective, stated)
        if guesses and name in guesses and np.isfinite(guesses[name]).all():
            values[name] = _real("guess", name, guesses[name])
        elif name in defaults:
            values[name] = _real("the default", name, defaults[name])
        elif name in priors:
            values[name] = _real("priors", name, priors[name].median())
        else:
            values[name] = 1.0
            unstarted += [name] * (name not in ties)

    shapes = {name: () if type(value) is float else value.shape for name, value in values.items()}
    natural, free, held = offered(objective, "bounds"), {}, {}
    known = [*names, *(e for name in names if shapes[name] for e in elements(name, shapes[name]))]
    roles = {"start": start, "bounds": bounds, "fixed": fixed, "tied": tied, "priors": priors}
    _check_names(roles, known if len(known) < 20 else dict.fromkeys(known))
    unsized = _held_for_scale(objective, values, fixed, [*tied, *priors])
    for name, value in values.items():
        if name in ties:
            continue
        shape, pair = shapes[name], bounds.get(name) if name in bounds else natural.get(name)
        is_held = name in fixed or name in unsized
        if not (shape or is_held) and pair is None and name not in priors:
            free[name] = (value, -INF, INF)
            continue
        members = zip(
            elements(name, shape), np.ravel(value).tolist() if shape else [value], strict=True
        )
        pairs = _limits(name, _OPEN if pair is None else pair, shape)
        for (element, number), (low, high) in zip(members, pairs, strict=True):
            if shape and element in bounds:
                low, high = _limits(element, bounds[element], ())[0]
            if (prior := priors.get(element, priors.get(name))) is not None:
                low, high = max(low, prior.support()[0]), min(high, prior.support()[1])
                if not low < high:
                    raise InputError(f"The prior on {element} has no weight inside its bounds.")
            role = "fixed" if name in fixed or element in fixed else "start"
            if shape and element in roles[role]:
                number = _real(role, element, roles[role][element])
            if name not in roles[role] and element not in roles[role]:
                if not (low < number < high or (name not in unstarted and low <= number <= high)):
                    number = float(moved_inside(number, low, high))
            elif not low <= number <= high:
                raise InputError(
                    f"{role}[{element!r}] is {number:g}, outside its bounds ({low:g}, {high:g})"
                    f"{' as narrowed by its prior' * (prior is not None)}. "
                    "Move it inside, or widen them."
                )
            if role == "fixed" or is_held:
                held[element] = np.float64(number)
            else:
                free[element] = (number, low, high)
    return Parameters(shapes, free, held, ties, unstarted)

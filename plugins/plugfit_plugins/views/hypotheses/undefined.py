"""The parameters that mean nothing without a signal, and the ranges in which they were sought."""

import math
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.cost import CostPart
from plugfit.inputs import Member, data_of, each_predictor, members_of, named_predictors
from plugfit.kernels import Bools, Floats

from .signal import Signal

_ROUNDING = 1e-10  # of the cost
_SMALL_STEP, _LARGE_STEP = 0.01, 10.0  # of a parameter's value
_MEASURED = 0.5  # the share of a parameter's information that a prior gives, if it is its source
_FACTOR = 4.0  # to either side of its fit, for a parameter such as a width that has no bounds
_SMALL_SHIFT = 1e-5  # of the data's range: less than any peak's width, and more than rounding
_SHIFTED = 0.3  # how well a shift of x must undo that of a position, as a share of its effect


class Sought(NamedTuple):
    """The range of one parameter. `has_bounds` says whether that is the user's own."""

    low: float
    high: float
    has_bounds: bool
    is_position: bool = False
    is_angle: bool = False

    def shown(self, value: float) -> str:
        """To four digits of the range's width, however far that lies from 0."""
        ratio = abs(value) / (self.high - self.low) if self.high > self.low else 0.0
        return f"{value:.{4 + int(math.log10(max(10 * ratio, 1)))}g}"


def undefined_names(signal: Signal) -> list[str]:
    """Those that act on the data only through the signal. An efficiency is none of them if it has
    a prior, which then says what is known of it."""
    if math.isinf(signal.null_rise):
        return []
    cost, null, present = signal.cost, signal.null_point, signal.present
    with_data = [part for part in cost.parts if data_of(part.objective) is not None] or cost.parts
    likelihood = [*with_data, *cost.penalties]
    # A parameter that has no effect on the fit has no natural step there, so others are tried too.
    is_idle = ~_has_effect(signal, likelihood, null, [signal.steps, _SMALL_STEP * null])
    # Those steps vanish for a parameter that is fitted at nearly 0, but its error does not.
    errors = np.sqrt(signal.fit.covariance.diagonal())
    errors = np.where(errors < math.inf, errors, signal.steps)
    if is_idle.any():
        rises = _rises(signal, likelihood, null, errors)
        is_idle &= ~np.any(np.isfinite(rises) & (rises > _MEASURED * signal.unit), axis=0)
    is_idle[signal.place] = False
    if not is_idle.any():
        return []
    # A peak with no event near it shows only if it is moved far.
    far = _LARGE_STEP * np.maximum(np.abs(present), signal.steps)
    is_idle &= _has_effect(signal, likelihood, present, [signal.steps, _SMALL_STEP * present, far])
    if priors := [part for part in cost.all_parts if part not in likelihood]:
        # Over an error of the fit, a Gaussian prior's cost bends by its share of the information.
        is_idle &= ~(_rises(signal, priors, signal.inside, errors).mean(axis=0) > _MEASURED)
    return [name for name, own in zip(signal.fit.names, is_idle, strict=True) if own]


def _total(parts: list[CostPart], points: Floats) -> Any:
    return sum(part.evaluator.costs(part.own_points(points)) for part in parts)


def _rises(signal: Signal, parts: list[CostPart], point: Floats, steps: Floats) -> Floats:
    """Of these parts' cost, for a step to each side in each parameter; of shape (2, k)."""
    points = signal.cost.parameters.clip(point + np.vstack([-np.diag(steps), np.diag(steps)]))
    return np.reshape(_total(parts, points) - _total(parts, point[None]), (2, -1))


def _has_effect(signal: Signal, parts: list[CostPart], point: Floats, steps: list[Floats]) -> Bools:
    """For each parameter, whether any of these steps changes the parts' cost."""
    rounding = _ROUNDING * (abs(_total(parts, point[None])[0]) + signal.unit)
    rises = np.vstack([_rises(signal, parts, point, own) for own in steps])
    return np.any(np.abs(rises) > rounding, axis=0)


def sought_ranges(signal: Signal, names: list[str]) -> dict[str, Sought]:
    """Their bounds. Without those a position is sought across the data, an angle round the circle,
    and any other parameter within a factor of its fitted value."""
    found = {}
    for name in names:
        j = signal.fit.place(name)
        value, (lower, upper) = float(signal.fit.x[j]), signal.cost.parameters.limits[:, j].tolist()
        extent = _extent_if_position(signal, j)
        if math.isfinite(upper - lower):
            found[name] = Sought(lower, upper, True, extent is not None)
        elif extent:
            low, high = max(min(extent[0], value), lower), min(max(extent[1], value), upper)
            found[name] = Sought(low, high, False, is_position=True)
        elif _is_angle(signal, j):
            found[name] = Sought(value - math.pi, value + math.pi, False, is_angle=True)
        else:
            low, high = sorted([value / _FACTOR, value * _FACTOR])
            low, high = (
                own if 0 < abs(own) < math.inf else end
                for own, end in ((lower, low), (upper, high))
            )
            found[name] = Sought(low, high, False)
    return found


def _is_angle(signal: Signal, j: int) -> bool:
    turns = np.tile(signal.present, (3, 1))
    turns[:, j] += 0, 2 * math.pi, 1
    at_fit, turned, between = signal.cost.evaluator.costs(turns)
    return bool(abs(turned - at_fit) < 1e-6 * abs(between - at_fit))


def _extent_if_position(signal: Signal, j: int) -> tuple[float, float] | None:
    """The range of a predictor, if changing this parameter shifts the signal along that."""
    ends = list[float]()
    for member in members_of(signal.fit.objective):
        if not isinstance(member.objective, pf.DataObjective):
            continue
        data = member.objective.data
        columns = list(named_predictors(data.model_x).values())
        supports = (
            data.support if data.support and len(columns) > 1 else [data.support] * len(columns)
        )
        for column, support in zip(columns, supports, strict=True):
            if _shifts_along(signal, member, j, column):
                ends += column.min(), column.max(), *np.ravel(support or ())
    ends = [float(end) for end in ends if math.isfinite(end)]
    return (min(ends), max(ends)) if ends else None


def _shifts_along(signal: Signal, member: Member, j: int, column: Floats) -> bool:
    """Whether an equal step in this predictor undoes a step in the parameter."""
    point, x = signal.present, member.objective.data.model_x
    try:
        step = _SMALL_SHIFT * np.ptp(column)
        moved = point + step * (np.arange(len(point)) == j)
        shifted = each_predictor(x, lambda own: own + step if own is column else own)
        before = _signal_curve(signal, member, x, point)
        effect = np.linalg.norm(_signal_curve(signal, member, x, moved) - before)
        rest = np.linalg.norm(_signal_curve(signal, member, shifted, moved) - before)
    except Exception:  # the model needs its own x, or x holds labels
        return False
    return bool(rest < _SHIFTED * effect)


def _signal_curve(signal: Signal, member: Member, x: Any, point: Floats) -> Any:
    """What the signal adds to the model."""
    with_it, without = (
        member.objective.evaluate(x, member.own(signal.cost.parameters.values(own)))
        for own in (point, signal.moved(point, signal.zero))
    )
    return with_it - without

"""Move points to where the constraints hold, or show that they hold nowhere."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.cost import FitSpec, engine_named
from plugfit.fitting import solve_single
from plugfit.inputs import Parameters
from plugfit.kernels import Floats

from .relations import Constraint, broken, by_element, contradiction, own_bounds
from .slopes import slopes

_SWEEPS = 12  # of all the constraints, beside one for each: enough for Newton's method on a curve
_NEARLY = 1e-9  # of the first violation: what the search for a start may leave of it
_MAGNIFIED = 1e6  # errors that a first violation counts as, for that search to go so far
_ROUNDS, _RESTARTS = 3, 8  # of that search; and other starts for it, if a constraint is curved


def moved_inside(
    constraints: Sequence[Constraint],
    parameters: Parameters,
    points: Floats,
    widths: Floats,
    mirrors: bool,
) -> Floats:
    """The points, moved onto each constraint that they break in turn, until they break none.

    With `mirrors` they go as far inside as they were outside, which for "a < b" swaps the two.
    That is no promise: many constraints together may still be broken.
    """
    points = points.copy()
    values = by_element(parameters, points)  # views of the points
    scales = dict(zip(parameters.names, widths.T, strict=True))
    for _ in range(_SWEEPS + len(constraints)):
        are_met = True
        for constraint in constraints:
            if (is_broken := constraint.is_broken(values, scales)).any():
                are_met = False
                excess = constraint.excess(values) * is_broken
                if mirrors:
                    half = (constraint.high.value - constraint.low.value) / 2
                    excess = excess + np.clip(excess, -half, half)
                _step(constraint, excess, parameters, values, scales)
        if are_met:
            break
    return points


def _step(
    constraint: Constraint,
    excess: Floats,
    parameters: Parameters,
    values: pf.Values,
    scales: pf.Values,
) -> None:
    """The shortest step that takes so much off the form, to first order; made in place."""
    found = {n: s for n, s in slopes(constraint.form, values).items() if n in parameters.free}
    if constraint.form.is_linear:  # it states its own units, in which each term does its share
        scales = {name: 1 / slope for name, slope in found.items()}
    total = sum((slope * scales[name]) ** 2 for name, slope in found.items())
    for name, slope in found.items():
        value, (_, low, high) = values[name], parameters.free[name]
        moved = value - excess * slope * scales[name] ** 2 / total
        # A model may fail on a bound, so a step that reaches one goes half of the way.
        moved = np.where(moved <= low, (value + low) / 2, moved)
        moved = np.where(moved >= high, (value + high) / 2, moved)
        np.copyto(value, moved, where=np.isfinite(moved))


def own_sizes(points: Floats) -> Floats:
    """Stand in for the widths before there is a fit."""
    return np.where(points != 0, np.abs(points), 1.0)


def usable_widths(widths: Floats, points: Floats, are_sound: Any = True) -> Floats:
    """Each fit's widths, where it is sound and they are; otherwise a tenth of the points' sizes."""
    is_usable = np.isfinite(widths) & (widths > 0) & np.reshape(are_sound, (-1, 1))
    return np.where(is_usable, widths, 0.1 * own_sizes(points))


@attrs.frozen
class _Violations:
    """An objective that is 0 where the constraints hold. Each has its excess in its own scale."""

    constraints: Sequence[Constraint]
    scales: Sequence[float]
    parameters: Sequence[str]
    kind = "residuals"

    def terms(self, values: pf.Values) -> Any:
        pairs = zip(self.constraints, self.scales, strict=True)
        excesses = [_MAGNIFIED * constraint.excess(values) / scale for constraint, scale in pairs]
        return np.array(excesses + [0.0] * len(self.parameters))  # no fewer than the parameters


def _margins(constraints: Sequence[Constraint], values: pf.Values) -> list[float]:
    """Each one's distance from its nearer limit; or on that, any size of its own."""
    found = []
    for constraint in constraints:
        value, rounding = constraint.form.at(values), constraint.rounding(values)
        margin = min(abs(value - constraint.low.value), abs(value - constraint.high.value))
        found.append(float(margin if margin > rounding else abs(value) or 1.0))
    return found


def _least_violating(
    constraints: Sequence[Constraint], parameters: Parameters, point: Floats
) -> tuple[Floats, list[Constraint]]:
    """The point where they are broken least, from this one on; and those broken there."""
    names = [*parameters.names, *parameters.fixed]
    flat = Parameters(dict.fromkeys(names, ()), parameters.free, parameters.fixed, {})
    scales, left = _margins(constraints, by_element(flat, point)), list(constraints)
    for _ in range(_ROUNDS):
        objective = _Violations(constraints, scales, names)
        spec = FitSpec(objective, flat.moved(point), {}, engine_named("python"), needs_errors=False)
        with contextlib.suppress(pf.InputError):  # some constraint is undefined at this point
            point = solve_single(spec, {"optimizer": "lm"}).point
        values = by_element(flat, point)
        left = [
            constraint
            for constraint, scale in zip(constraints, scales, strict=True)
            if not abs(constraint.excess(values)) <= _NEARLY * scale + constraint.rounding(values)
        ]
        if not left:
            break
    return point, left


def feasible_start(constraints: Sequence[Constraint], parameters: Parameters) -> Floats:
    """The start, moved to where the constraints hold. Raises InputError if that is nowhere."""
    start, sizes = parameters.start, own_sizes(parameters.start)
    point = moved_inside(constraints, parameters, start[None], sizes, mirrors=True)
    if not broken(constraints, parameters, point, sizes).any():
        return point[0]
    point, left = _least_violating(constraints, parameters, start)
    rng, used = np.random.default_rng(0), frozenset().union(*(c.form.names for c in constraints))
    is_linear = all(constraint.form.is_linear for constraint in constraints)
    for _ in range(_RESTARTS if left and not is_linear else 0):
        moves = sizes * rng.standard_cauchy(len(start)) * np.isin(parameters.names, list(used))
        other, others_left = _least_violating(
            constraints, parameters, parameters.clip(start + moves)
        )
        if not others_left:
            return other
    if left:
        advice = "" if is_linear else " If they can all hold, give a start at which they do."
        raise contradiction(_culprits(left, parameters, point), advice)
    return point


def _culprits(left: Sequence[Constraint], parameters: Parameters, point: Floats) -> list[str]:
    """The constraints that are broken at the best compromise, and what holds that in place."""
    values, found = by_element(parameters, point), []
    for constraint in left:
        excess = constraint.excess(values)
        end = constraint.high if excess > 0 else constraint.low
        found += constraint.sources if math.isnan(excess) else [end.source]
    for name in sorted(frozenset().union(*(constraint.form.names for constraint in left))):
        if name in parameters.fixed:
            found.append(f"the fixed value of {name} ({values[name]:g})")
            continue
        for bounds in own_bounds(parameters, [name]):
            found += [end.source for end in (bounds.low, bounds.high) if end.value == values[name]]
    return found

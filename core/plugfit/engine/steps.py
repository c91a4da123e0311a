"""Find a natural step for each parameter from the cost alone, whatever the units or offsets."""

from collections.abc import Callable

import numpy as np

from .evaluator import EPSILON
from .jit import Floats

_FACTOR = 8.0
_ROUNDS = 40
_CENTRED, _ONE_SIDED = (-1.0, 1.0, 0.5), (0.5, 1.0, 0.25)


def parabola(a: Floats, b: Floats, rise_a: Floats, rise_b: Floats) -> tuple[Floats, Floats]:
    """The first and second derivative at 0, from the rises at the offsets a and b."""
    slope_a, slope_b = rise_a / a, rise_b / b
    second = 2 * (slope_b - slope_a) / (b - a)
    return slope_a - 0.5 * a * second, second


def natural_steps(
    costs: Callable[[Floats], Floats],
    x: Floats,
    cost: float,
    lower: Floats,
    upper: Floats,
    unit: float,
    first: Floats | None = None,
) -> tuple[Floats, Floats, Floats]:
    """Steps over which the cost changes clearly yet stays near a parabola; its curvatures and rises.

    The search starts at `first`, or a tenth of each value. `unit` is a change in cost that
    matters, or 0 if unknown.
    """
    room = np.maximum(upper - x, x - lower)
    steps = np.minimum(
        np.where(x == 0, 0.1, 0.1 * np.abs(x)) if first is None else first, 0.5 * room
    )
    kept = steps.copy()
    slopes, curvatures, heights, last_rise, last_misfit, direction = np.zeros((6, len(x)))
    live = np.arange(len(x))
    for _ in range(_ROUNDS):
        if not len(live):
            break
        h, at, went = steps[live], x[live], direction[live]
        centred = (at - h >= lower[live]) & (at + h <= upper[live])
        signed = np.where(centred | (at + h <= upper[live]), h, -h)
        offsets = np.where(centred[:, None], _CENTRED, _ONE_SIDED) * signed[:, None]
        trials = np.tile(x, (len(live), 3, 1))
        trials[np.arange(len(live)), :, live] += offsets
        rises = costs(trials.reshape(-1, len(x))).reshape(-1, 3) - cost
        (a, b, c), rise = offsets.T, np.abs(rises).max(axis=1)
        slope, curvature = parabola(a, b, rises[:, 0], rises[:, 1])
        misfit = np.abs(c * (slope + 0.5 * c * curvature) - rises[:, 2]) / rise

        blind = rise <= 1e4 * EPSILON * abs(cost)
        fits = (misfit < 0.05) & ~blind
        # A kink looks the same at every scale, so shrinking further would gain nothing.
        shrunk = last_rise[live] / rise
        kink = (
            (went < 0) & (np.abs(misfit - last_misfit[live]) < 0.01) & (shrunk > 2) & (shrunk < 1e4)
        )
        short = blind | (fits & (np.abs(slope) > 30 * h * np.abs(curvature)))
        short &= blind | (rise < 0.1 * abs(cost)) | (rise < unit)
        grow = short & (went >= 0) & (h * _FACTOR <= 0.5 * room[live])
        shrink = ~fits & ~blind & ~kink & (went <= 0) & (h > 1e3 * EPSILON * np.abs(at))

        take = fits | ((went > 0) & ~blind & np.isfinite(rise) & np.isnan(last_misfit[live]))
        kept[live] = np.where(take, h, np.where(kink, h * _FACTOR, kept[live]))
        heights[live] = np.where(take, rise, np.where(kink, last_rise[live], heights[live]))
        slopes[live[fits]], curvatures[live[fits]] = slope[fits], curvature[fits]
        last_rise[live], last_misfit[live] = rise, np.where(blind, np.nan, misfit)
        direction[live] = np.where(grow, 1, -1)
        steps[live] = np.where(grow, h * _FACTOR ** (1 + blind), h / _FACTOR)
        steps[live] = np.minimum(steps[live], 0.5 * room[live])
        live = live[grow | shrink]

    # In a bowl, no step need climb further than the whole way down.
    convex = curvatures > 0
    fall = max(np.sum(slopes[convex] ** 2 / curvatures[convex]), unit, 1e8 * EPSILON * abs(cost))
    if unit or fall > 1e-6 * np.max(curvatures * kept**2, initial=0):
        kept[convex] = np.minimum(kept[convex], np.sqrt(2 * fall / curvatures[convex]))
    return kept, curvatures, heights

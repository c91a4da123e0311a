"""How far points with errors in both coordinates lie from a curve.

Everything is in units of each point's own errors. A `shift` is a step from the measured x in σx,
a `tilt` is a slope in σy per σx, and a point's `foot` is the shift of the nearest place on a line.
It is all elementwise NumPy, so that the engine can compile it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats

from ...kit.slope import slope_of
from .base import ErrorsInX

REACH = 8.0  # in σx; a true x is not sought farther from the measured one
_HALVINGS = 41  # of that range, which place an edge of the domain to 1e-11 σx
LONGEST_MOVE = 1.5  # in σx, of one step towards a foot
_LONGEST_CHORD_MOVE = 3.0  # longer, since chords have only a few steps
_CHORD_STEPS = 3  # part of the estimator: in simulations more make the cost rough, and gain little
_SHORTEST_CHORD = 1e-5  # in σx, for when y fixes the true x exactly
_CLEARANCE = 1.1  # half-lengths from a chord's middle to an edge, where the slope may be infinite
_ROOM = 2.0  # in σx; nearer to an edge than this, a chord cannot lie where the point does
_HELD = 1e-3  # errors; a foot that is farther than this beyond an edge is held back by it
_PERTURBATION = 1e-9  # of each parameter; enough to move an edge by more than it is known to
_CLEAR_OF_ROUNDING = 1e-11  # of x: a step over which a slope has four digits at any offset
_GRID = 2.0**40  # steps to a unit, in `without_derivative`
_TINY = 1e-300  # keeps an exact x from dividing by zero

Shift = Floats | float  # from the measured x, in σx: for each point, or one for all


def without_derivative(value: Floats) -> Floats:
    """Rounding a number of order 1 spares the compiled engine its derivatives."""
    return np.floor(value * _GRID) / _GRID


class Tangent(NamedTuple):
    """A point against the tangent at some shift."""

    distance: Floats  # signed, at a right angle to the tangent
    foot: Floats
    variance: Floats  # of the vertical distance from the tangent


class Chord(NamedTuple):
    """A point against the chord that spans one standard error of its true x to either side."""

    gap: Floats  # the vertical distance, corrected for the bend
    variance: Floats  # of that
    bend: (
        Floats  # half the curvature, which is how far a point is expected to lie outside the curve
    )
    angle: Floats  # of the chord, in coordinates where the point's errors are round
    curved_share: Floats  # of the variance; near 1 where the curve turns back within the chord


class CurveAtPoints:
    """An objective's model at some parameter values, as each of its points sees it.

    The model is evaluated only between the shifts `low` and `high`. If the objective
    `has_edge`, these are drawn in to where the model is finite.
    """

    def __init__(self, objective: ErrorsInX, values: pf.Values) -> None:
        self._objective, self._values, self._data = objective, values, objective.data
        self._rho = 0.0 if self._data.rho is None else self._data.rho
        self.has_edge = objective.has_edge
        ends: tuple[Shift, Shift] = self._domain() if self.has_edge else (-REACH, REACH)
        self.low, self.high = ends

    def _model(self, x: Floats) -> Floats:
        """A model that refuses an x beyond the measured ones counts as not finite there."""
        try:
            return self._objective.predict(self._values, x)
        except (ValueError, ArithmeticError):
            if self._data.is_traced:
                raise
            safe = np.clip(x, self._data.x.min(), self._data.x.max())
            return np.where(safe == x, self._objective.predict(self._values, safe), np.nan)

    def x_at(self, shift: Shift) -> Floats:
        """The x that lies at this shift from each point."""
        return self._data.x + shift * self._data.sigma_x

    def is_defined(self, shift: Shift) -> NDArray[np.bool]:
        """Whether the model is finite at this shift from each point."""
        return np.isfinite(self._model(self.x_at(shift)))

    def _perturbed(self) -> "CurveAtPoints":
        values = {name: value * (1 + _PERTURBATION) for name, value in self._values.items()}
        return CurveAtPoints(self._objective, values)

    def is_near_edge(self) -> NDArray[np.bool]:
        """Whether the model's domain ends within reach of each point.

        This asks at other values close by, since a negative x has a square but no power near 2.
        An overflow is no edge.
        """
        perturbed = self._perturbed()
        below, above = (perturbed._model(self.x_at(shift)) for shift in (-REACH, REACH))
        return np.isnan(below) != np.isnan(above)

    def edge_moves(self) -> bool:
        """Whether the place of an edge depends on the parameters, as in sqrt(x - x0)."""
        perturbed = self._perturbed()
        other = perturbed._perturbed()
        return bool(np.any(perturbed.low != other.low) or np.any(perturbed.high != other.high))

    def _domain(self) -> tuple[Floats, Floats]:
        """The lowest and highest shift of each point, by bisection."""
        has_low, has_high = ~self.is_defined(-REACH), ~self.is_defined(REACH)
        edge = np.where(has_low, REACH, -REACH)
        step = -edge
        for _ in range(_HALVINGS):
            edge = np.where(self.is_defined(edge + step), edge + step, edge)
            step = step / 2
        # A little inside, even after x is rounded, so that the slope is finite too.
        rounding = 4 * np.finfo(float).eps * abs(self._data.x) / (self._data.sigma_x + _TINY)
        margin = abs(step) + np.minimum(rounding, 1)
        is_one_sided = has_low != has_high
        return (
            np.where(has_low & is_one_sided, edge + margin, -REACH),
            np.where(has_high & is_one_sided, edge - margin, REACH),
        )

    def inside(self, shift: Shift, clearance: Shift = 0.0) -> Floats:
        """The nearest shift that is within reach and in the model's domain."""
        return np.minimum(np.maximum(shift, self.low + clearance), self.high - clearance)

    def has_room(self) -> NDArray[np.bool]:
        """Whether each point is far enough from an edge for its chord to be trusted."""
        return self.inside(0.0, _ROOM) == 0

    def _variance(self, tilt: Floats) -> Floats:
        """Of a point's vertical distance from a line of this tilt."""
        return 1 + tilt * (tilt - 2 * self._rho)

    def height_and_slope(self, shift: Shift) -> tuple[Floats, Floats, Floats]:
        """The x at this shift, and the curve's height and slope there."""
        data, x = self._data, self.x_at(shift)
        clear = np.minimum(_CLEAR_OF_ROUNDING * abs(data.x), data.sigma_x)
        step = np.maximum(1e-3 * data.sigma_x, clear) + 1e-14 * abs(data.x) + _TINY
        height, slope = slope_of(self._model, x, step)
        return x, height, np.where(data.sigma_x > 0, slope, 0.0)  # an exact x's may be infinite

    def tangent(self, shift: Shift) -> Tangent:
        """Each point against the curve's tangent at this shift."""
        data, (x, height, slope) = self._data, self.height_and_slope(shift)
        tilt = slope * (data.sigma_x / data.sigma)
        gap = (data.y - height + slope * (x - data.x)) / data.sigma
        variance = self._variance(tilt)
        return Tangent(gap / np.sqrt(variance), gap * (tilt - self._rho) / variance, variance)

    def nearest(self, steps: int) -> Floats:
        """The shift of each point's nearest place on the curve, by Gauss-Newton with secants."""
        shift = self.inside(0.0, clearance=1.0)
        last = None
        for _ in range(steps):
            _, foot, variance = self.tangent(shift)
            descent, curvature = (foot - shift) * variance, variance
            if last is not None:
                last_shift, last_descent = last
                secant = (last_descent - descent) / (shift - last_shift)
                is_sound = (secant > 0.2 * variance) & (abs(shift - last_shift) > 1e-9)
                curvature = np.where(is_sound, secant, variance)
            last = shift, descent
            move = np.clip(descent / curvature, -LONGEST_MOVE, LONGEST_MOVE)
            shift = self._moved(shift, move)
        # The distance is stationary in the shift, so it needs none of its derivatives.
        return without_derivative(shift) if steps else shift

    def _moved(self, shift: Shift, move: Shift) -> Floats:
        """A move towards an edge goes only most of the way, lest an infinite slope trap it."""
        if not self.has_edge:
            return self.inside(shift + move)
        return shift + np.minimum(
            np.maximum(move, 0.9 * (self.low - shift)), 0.9 * (self.high - shift)
        )

    def distance(self, steps: int) -> Floats:
        """The orthogonal distance, after so many steps towards the nearest place."""
        shift = self.nearest(steps)
        return self.distance_at(shift) if steps else self.tangent(shift).distance

    def distance_at(self, shift: Shift) -> Floats:
        """From the tangent at a shift; or from the curve's end, if the foot lies beyond it."""
        distance, foot, variance = self.tangent(shift)
        if not self.has_edge:
            return distance
        end = self.inside(foot)
        is_held = (abs(foot - end) * np.sqrt(variance) > _HELD) & (abs(end) < REACH)
        _, height = self._point(shift)
        rise = height - self._rho * shift
        direct = np.sqrt(shift**2 + rise**2 / (1 - self._rho**2))
        return np.where(is_held, np.where(rise > 0, -direct, direct), distance)

    def _point(self, shift: Shift) -> tuple[Floats, Floats]:
        """The shift as it is after x is rounded, and the curve's height there above the point."""
        data, x = self._data, self.x_at(shift)
        return (x - data.x) / (data.sigma_x + _TINY), (self._model(x) - data.y) / data.sigma

    def _parabola(self, middle: Shift, half: Shift) -> tuple[Floats, Floats, Floats]:
        """A chord's tilt, its height above the curve, and the point's height above the parallel
        that touches the curve."""
        (left, low), (at, height), (right, high) = (
            self._point(shift) for shift in (middle - half, middle, middle + half)
        )
        tilt = (high - low) / np.where(right > left, right - left, 1.0)
        sag = (high + low) / 2 - height - tilt * ((right + left) / 2 - at)
        return tilt, sag, tilt * at - height

    def chord(self, steps: int = _CHORD_STEPS) -> Chord:
        """The distance without the bias of a bend.

        Errors along a bent curve carry points to its outside, on average by the sag of a chord
        that spans the error of the true x (Fuller, Measurement Error Models, section 3.2). Each
        step estimates the true x and its error from the parabola through the last chord. On a
        sharp bend that error stays large, which keeps the distance smooth in the parameters even
        where a point is equally near to two flanks of a peak.
        """
        free = 1 - self._rho**2  # the share of the variance of x that y does not explain
        half: Any = 1.0
        middle = self.inside(0.0, _CLEARANCE)
        tilt, sag, gap = self._parabola(middle, half)
        for _ in range(steps):
            straight, curved = self._variance(tilt), 2 * sag**2
            move = ((gap - sag) * (tilt - self._rho) - middle * straight) / (straight + curved)
            error = np.sqrt((free + curved) / (straight + curved) + _SHORTEST_CHORD**2)
            half = np.sqrt(half * error)  # only half way, lest it oscillate
            middle = middle + move / np.sqrt(1 + (move / _LONGEST_CHORD_MOVE) ** 2)
            middle = self.inside(middle, _CLEARANCE * half)
            tilt, sag, gap = self._parabola(middle, half)
        straight = self._variance(tilt)
        return Chord(
            gap=gap + sag,
            variance=straight + 2 * sag**2,
            bend=sag / half**2 * free / (straight * np.sqrt(straight)),
            curved_share=2 * sag**2 / (straight + 2 * sag**2),
            angle=np.arctan2(tilt - self._rho, np.sqrt(free)),
        )

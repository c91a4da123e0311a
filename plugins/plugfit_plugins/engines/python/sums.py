"""Finite differences of a cost that is a plain sum, with steps set by its curvature.

A step is judged by its *bend*: the change in cost that the curvature makes over it. That must stand
well clear of rounding and noise, and yet be small beside a change that matters.
"""

import math
from typing import NamedTuple

import numpy as np

from plugfit.cost import NO_BATCH, NaturalSteps, Terms
from plugfit.kernels import EPSILON, Floats, Ints

from ...scales.search import natural_steps, parabola, shortened
from ..offsets import forward_offsets
from .differences import FiniteDifferences, moved

# Bends, as multiples of the least that can be trusted.
_AIM, _TOO_LONG = 10, 100
_CLEAR_SLOPE = 1e4  # likewise, a rise that needs no longer step although nothing bends
# The least bend, in a likelihood's units. On one side only, the third derivative does not cancel.
_LEAST_BEND, _LEAST_ONE_SIDED_BEND = 1e-4, 1e-6
_MOST_NOISE = 0.1
_MOST_STEPS = 16  # that are tried for one parameter


class _Move(NamedTuple):
    offset: float = math.nan  # of one parameter
    rise: float = math.nan  # in the cost


class _Parabola(NamedTuple):
    """The cost along one parameter. All is NaN if the function failed on both sides."""

    slope: float = math.nan
    curvature: float = math.nan
    moves: tuple[_Move, _Move] = (_Move(), _Move())


class SumDifferences(FiniteDifferences):
    """The Python engine's evaluator for a plain sum."""

    squared = False
    wants_steps = True

    def __init__(self, terms: Terms, at_start: Floats) -> None:
        super().__init__(terms, at_start)
        # A change in cost that matters: 1 for a likelihood, and otherwise 0 for unknown.
        self._unit = 0.0 if terms.objective.kind == "cost" else 1.0
        self._natural: NaturalSteps | None = None
        self._steps: Floats | None = None  # of central differences
        self._noise = 0.0  # in the cost, as far as it has shown

    def _cost(self, x: Floats) -> float:
        return self._total(self._call(x))

    def adopt_steps(self, natural: NaturalSteps) -> None:
        """Take the steps of the differences from these."""
        self._natural, self._steps = natural, None

    def _natural_at(self, x: Floats, cost: float) -> NaturalSteps:
        if self._natural is None:
            found = natural_steps(self.costs, x, cost, self._lower, self._upper, self._unit)
            self._natural = shortened(found, cost, self._unit)
        return self._natural

    def _parabola(self, x: Floats, cost: float, j: int, step: float) -> _Parabola | None:
        """Through the first pair of offsets at which the function does not fail."""
        for a, b in self._offsets(x, j, step):
            rise_a, rise_b = (self._cost(moved(x, j, offset)) - cost for offset in (a, b))
            if math.isfinite(rise_a + rise_b):
                moves = (_Move(a, rise_a), _Move(b, rise_b))
                return _Parabola(*parabola(a, b, rise_a, rise_b), moves)
        return None

    def _along(self, x: Floats, cost: float, j: int) -> _Parabola:
        """The parabola over a step that is well clear of rounding, and no longer than it needs."""
        unit = self._unit
        if self._steps is None:
            self._steps = self._natural_at(x, cost).steps * (1e-3 if unit else 1e-4)
        blur = max((1e6 if unit else 1e4) * EPSILON * abs(cost), self._noise)
        least = max(_LEAST_BEND * unit, blur)
        step, found, too_bent = self._steps[j], _Parabola(), math.inf
        for _ in range(_MOST_STEPS):
            if (latest := self._parabola(x, cost, j, step)) is None:
                if not math.isnan(found.slope):
                    break
                step /= 100
                continue
            found = latest
            (a, rise_a), (b, _) = found.moves
            bent = abs(found.curvature) * a * a
            if a * b > 0:
                least = max(_LEAST_ONE_SIDED_BEND * unit, blur, self._noise)
            if unit and (bent or rise_a):
                self._steps[j] = abs(a)
            is_long = unit and bent > _TOO_LONG * least
            if is_long and bent > 0.5 * too_bent:  # a shorter step did not help, so this is noise
                least = self._noise = max(least, min(bent, _MOST_NOISE * unit))
                is_long = bent > _TOO_LONG * least
            too_bent = bent if is_long else math.inf
            is_short = bent <= least and abs(rise_a) < _CLEAR_SLOPE * least
            is_at_limit = not 0.9 * step < abs(a) < 1.1 * step  # of the bounds or of doubles
            if not (is_long or is_short) or is_at_limit:
                break
            step *= min(max(math.sqrt(_AIM * least / bent), 1e-3), 100) if bent else 100
        return found

    def _gradient(self, x: Floats, cost: float) -> Floats:
        if not self._is_sharpened:
            steps, _, _, curvatures = self._natural_at(x, cost)
            # The step that balances rounding against curvature, which is then taken out.
            best = np.fmin(2 * np.sqrt(EPSILON * abs(cost) / np.abs(curvatures)), 1e-4 * steps)
            offsets = forward_offsets(x, np.maximum(best, 1e-8 * steps), self._lower, self._upper)
            rises = [self._cost(moved(x, j, offset)) - cost for j, offset in enumerate(offsets)]
            if math.isfinite(sum(rises)):
                return rises / offsets - 0.5 * curvatures * offsets
        return np.array([self._along(x, cost, j).slope for j in range(len(x))])

    def gradients(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        out = np.full((len(points), points.shape[1] + 1), math.nan)
        for x, row in zip(points, out, strict=True):
            row[-1] = cost = self.costs(x[None])[0]
            if cost < math.inf:
                row[:-1] = self._gradient(x, cost)
        return out

    def expansions(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        k = points.shape[1]
        out = np.zeros((len(points), 2 * k + 1, k + 1))
        for x, expansion in zip(points, out, strict=True):
            expansion[k, k] = cost = self.costs(x[None])[0]
            if cost == math.inf:
                continue
            axes, half = [self._along(x, cost, j) for j in range(k)], expansion[k + 1 :]
            for i, axis in enumerate(axes):
                half[i, k], half[i, i] = axis.slope / 2, axis.curvature / 2
                for j in range(i):
                    half[i, j] = half[j, i] = self._mixed(x, cost, [i, j], axis, axes[j]) / 2
        return out

    def _mixed(
        self, x: Floats, cost: float, pair: list[int], one: _Parabola, other: _Parabola
    ) -> float:
        """A mixed derivative: the mean over two opposite corners, in which third derivatives
        cancel. One corner is enough for a cost that gives no errors."""
        estimates: list[float] = []
        for first, second in zip(one.moves, other.moves, strict=True):
            if estimates and not self._unit:
                break
            offsets = [first.offset, second.offset]
            if math.isfinite(sum(offsets)):
                rise = self._cost(moved(x, pair, offsets)) - cost - first.rise - second.rise
                estimates += [rise / math.prod(offsets)] if math.isfinite(rise) else []
        return sum(estimates) / len(estimates) if estimates else math.nan

"""Finite differences of a cost that is a plain sum, with steps set by its curvature."""

import math
from typing import Any

import numpy as np

from plugfit.cost import FIRST_SET, NaturalSteps
from plugfit.kernels import EPSILON, Floats, Ints

from ...scales.search import natural_steps, parabola, shortened
from .differences import Plain, moved


class PlainSum(Plain):
    """`unit` is a change in cost that matters (1 for a likelihood), or 0 if unknown."""

    squared = False
    wants_steps = True
    unit = 1.0
    _natural: NaturalSteps | None = None
    _steps: Floats | None = None
    _noise = 0.0
    _central = False

    def sharpen(self) -> bool:
        was_central, self._central = self._central, True
        return not was_central

    def _cost(self, x: Floats) -> float:
        return self._total(self._call(x))

    def adopt_steps(self, natural: NaturalSteps) -> None:
        """Take the steps of the differences from these."""
        self._natural, self._steps = natural, None

    def _natural_at(self, x: Floats, cost: float) -> NaturalSteps:
        if self._natural is None:
            found = natural_steps(self.costs, x, cost, self._lower, self._upper, self.unit)
            self._natural = shortened(found, cost, self.unit)
        return self._natural

    def _axis(self, x: Floats, cost: float, j: int) -> tuple[Any, ...]:
        """Slope, curvature, the two offsets and their rises, over a step well clear of rounding."""
        if self._steps is None:
            self._steps = self._natural_at(x, cost)[0] * (1e-3 if self.unit else 1e-4)
        blur = max((1e6 if self.unit else 1e4) * EPSILON * abs(cost), self._noise)
        least = max(1e-4 * self.unit, blur)
        step, found = self._steps[j], (math.nan,) * 6
        too_bent = math.inf
        for _ in range(16):
            for a, b in self._offsets(x, j, step):
                rise_a, rise_b = (self._cost(moved(x, j, offset)) - cost for offset in (a, b))
                if math.isfinite(rise_a + rise_b):
                    break
            else:
                if found[0] == found[0]:
                    break
                step /= 100
                continue
            found = (*parabola(a, b, rise_a, rise_b), a, b, rise_a, rise_b)
            bent = abs(found[1]) * a * a
            if a * b > 0:  # on one side only, the third derivative does not cancel
                least = max(1e-6 * self.unit, blur, self._noise)
            if self.unit and (bent or rise_a):
                self._steps[j] = abs(a)
            is_long = self.unit and bent > 100 * least
            if is_long and bent > 0.5 * too_bent:  # a shorter step did not help
                least = self._noise = max(least, min(bent, 0.1 * self.unit))
                is_long = bent > 100 * least
            too_bent = bent if is_long else math.inf
            is_short = bent <= least and abs(rise_a) < 1e4 * least
            if not (is_long or is_short) or not 0.9 * step < abs(a) < 1.1 * step:
                break
            step *= min(max(math.sqrt(10 * least / bent), 1e-3), 100) if bent else 100
        return found

    def _gradient(self, x: Floats, cost: float) -> Floats:
        if not self._central:
            steps, _, _, curvatures = self._natural_at(x, cost)
            best = np.fmin(2 * np.sqrt(EPSILON * abs(cost) / np.abs(curvatures)), 1e-4 * steps)
            offsets = self._forward(x, np.maximum(best, 1e-8 * steps))
            rises = [self._cost(moved(x, j, offset)) - cost for j, offset in enumerate(offsets)]
            if math.isfinite(sum(rises)):
                return rises / offsets - 0.5 * curvatures * offsets
        return np.array([self._axis(x, cost, j)[0] for j in range(len(x))])

    def gradients(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        out = np.full((len(points), points.shape[1] + 1), math.nan)
        for x, row in zip(points, out, strict=True):
            row[-1] = cost = self.costs(x[None])[0]
            if cost < math.inf:
                row[:-1] = self._gradient(x, cost)
        return out

    def expansions(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        k = points.shape[1]
        out = np.zeros((len(points), 2 * k + 1, k + 1))
        for x, expansion in zip(points, out, strict=True):
            expansion[k, k] = cost = self.costs(x[None])[0]
            if cost == math.inf:
                continue
            axes, half = [self._axis(x, cost, j) for j in range(k)], expansion[k + 1 :]
            for i, (slope, curvature, *_) in enumerate(axes):
                half[i, k], half[i, i] = slope / 2, curvature / 2
                for j in range(i):
                    half[i, j] = half[j, i] = self._mixed(x, cost, [i, j], axes[i], axes[j]) / 2
        return out

    def _mixed(self, x: Floats, cost: float, pair: list[int], one: Any, other: Any) -> float:
        """The mean over two opposite corners, in which the third derivatives cancel.

        One corner is enough for a cost that gives no errors.
        """
        estimates: list[float] = []
        for side in (2, 3):
            if estimates and not self.unit:
                break
            offsets = [one[side], other[side]]
            if math.isfinite(sum(offsets)):
                rise = self._cost(moved(x, pair, offsets)) - cost - one[side + 2] - other[side + 2]
                estimates += [rise / math.prod(offsets)] if math.isfinite(rise) else []
        return sum(estimates) / len(estimates) if estimates else math.nan

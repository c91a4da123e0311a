"""Least absolute deviations, by a linear programme in a trust region at each step.

The deviations z are linearised, and Σ |z + slopes·d| is minimised exactly within a box. The box
grows or shrinks by how well that predicted the cost, as the region of `lm` does.
"""

from typing import ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import options
from ..objectives.l1 import L1

_MOST_STEPS = 300
_FLAT, _NARROW = 1e-13, 1e-4  # a valley's width over its length: from rounding, to hard to follow


@attrs.frozen
class LeastAbsoluteDeviations:
    """For the objective `l1`, whose minimum is a corner that other optimizers only creep towards.
    `auto` picks it there.

    Options:
        tolerance: stop when a step can lower the cost by no more than this share of it.
    """

    tolerance: float = options.positive(1e-13)
    needs: ClassVar = ("residuals",)

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """The corner that the start descends to."""
        members = getattr(problem.objective, "members", None)
        parts = [member.objective for member in members] if members else [problem.objective]
        if not all(isinstance(part, L1) for part in parts):
            problem.note("lad is for the objective l1 alone, so lm ran in its place.")
            return problem.run(["lm", "simplex"] if members else "lm", rng)[0]
        return self._descend(problem, self._descend(problem, problem.start), in_valley=True)

    def _descend(self, problem: pf.Problem, x: Floats, in_valley: bool = False) -> Floats:
        """`in_valley`, it steps along a narrow valley, and returns at once if there is none."""
        cost, radius = problem.cost(x), 0.0
        for _ in range(_MOST_STEPS):
            # The terms are signed roots of |z|; undo that.
            roots = problem.residuals(x)
            z = roots * np.abs(roots)
            slopes = self._slopes(problem, x, roots)
            axes = _valley_axes(problem, slopes) if in_valley else np.eye(len(x))
            if axes is None:
                break
            slopes = slopes @ axes if in_valley else slopes
            sizes = np.abs(slopes).sum(axis=0)
            if not (cost and np.isfinite(sizes).all()):
                break
            sizes[sizes == 0] = np.inf
            if not radius:
                radius = cost + (0 if in_valley else np.abs(x) @ np.nan_to_num(sizes, posinf=0))
            while True:
                low = np.maximum(np.nan_to_num((problem.lower - x) * sizes), -radius)
                high = np.minimum(np.nan_to_num((problem.upper - x) * sizes), radius)
                step = _best_step(slopes / sizes, z, low, high)
                predicted = cost - np.abs(z + slopes / sizes @ step).sum()
                if predicted <= self.tolerance * cost:
                    return x
                trial = np.clip(x + axes @ (step / sizes), problem.lower, problem.upper)
                # A step that ends on a bound must land exactly there.
                at_lower = np.isclose(step, low, rtol=1e-9, atol=0) & (low > -radius)
                at_upper = np.isclose(step, high, rtol=1e-9, atol=0) & (high < radius)
                trial[at_lower], trial[at_upper] = problem.lower[at_lower], problem.upper[at_upper]
                fall = cost - problem.cost(trial)
                radius = np.abs(step).max() * _growth(fall, predicted)
                if fall > 0:
                    x, cost = trial, cost - fall
                    break
        return x

    def _slopes(self, problem: pf.Problem, x: Floats, roots: Floats) -> Floats:
        """The Jacobian of z, from that of its signed roots."""
        if not problem.compiled:
            return self._differences(problem, x)
        jacobian = problem.jacobian(x)
        slopes = jacobian * (2 * np.abs(roots))[:, None]
        if (is_met := (roots == 0) & jacobian.any(axis=1)).any():
            slopes[is_met] = self._differences(problem, x)[is_met]
        return slopes

    def _differences(self, problem: pf.Problem, x: Floats) -> Floats:
        """Those of the roots would straddle their corner, so they are taken of z itself."""
        columns = []
        for j, step in enumerate(1e-5 * problem.scale):
            ends = np.clip(
                x + np.outer([-step, step], np.arange(len(x)) == j), problem.lower, problem.upper
            )
            below, above = (r * np.abs(r) for r in map(problem.residuals, ends))
            columns.append((above - below) / (ends[1, j] - ends[0, j]))
        return np.column_stack(columns)


def _valley_axes(problem: pf.Problem, slopes: Floats) -> Floats | None:
    """Directions, as columns, whose effects do not nearly repeat each other, as those of a and b do
    in a + b·x at an offset. None if the parameters' own serve, or nothing can.

    Each parameter with a bound moves along one axis only, so that the bounds stay a box.
    """
    norms = np.linalg.norm(slopes, axis=0)
    is_open = np.isinf(problem.lower) & np.isinf(problem.upper)
    if not (is_open.any() and np.all((norms > 0) & (norms < np.inf))) or len(slopes) < len(norms):
        return None
    order = np.argsort(~is_open, kind="stable")
    triangle = np.linalg.qr(slopes[:, order] / norms[order], mode="r")
    if not _FLAT < np.abs(np.diagonal(triangle)).min() < _NARROW:
        return None
    unit = triangle / np.diagonal(triangle)[:, None]
    unit[is_open.sum() :] = np.eye(len(norms))[is_open.sum() :]
    axes = np.empty_like(unit)
    axes[np.ix_(order, order)] = np.linalg.inv(unit) * norms[order] / norms[order, None]
    return axes


def _growth(fall: float, predicted: float) -> float:
    """The next region's size, in lengths of this step."""
    if fall > 0.7 * predicted:
        return 3.0
    return 1.0 if fall > 0.2 * predicted else 0.25


def _best_step(slopes: Floats, z: Floats, low: Floats, high: Floats) -> Floats:
    """Minimise Σ |z + slopes·d| within a box, moving from corner to corner by weighted medians.

    The columns' absolute sums are at most 1, so rows of weight 2 on each face keep d inside.
    """
    k = len(low)
    faces = 2 * np.eye(k)
    rows = np.vstack([slopes, faces, faces])
    offsets = np.concatenate([z, -2 * low, -2 * high])
    jitter = 1e-13 * np.abs(z).mean() * np.sin(np.arange(len(rows)) ** 2.0)  # breaks ties
    corner, members, residuals = np.eye(k), np.full(k, -1), offsets + jitter
    step = np.zeros(k)
    for _ in range(50 + 30 * k):
        edges = np.linalg.inv(corner)
        rates, signs = rows @ edges, np.sign(residuals)
        signs[members[members >= 0]] = 0
        gains = (np.abs(signs @ rates) - (members >= 0)) / np.abs(rates).sum(axis=0)
        edge = gains.argmax()
        if gains[edge] <= 1e-12:
            break
        rate = rates[:, edge]
        moving = np.flatnonzero(np.abs(rate) > 1e-11 * np.abs(rate).max())
        crossings = -residuals[moving] / rate[moving]
        order = crossings.argsort()
        weights = np.abs(rate[moving[order]]).cumsum()
        median = order[np.searchsorted(weights, weights[-1] / 2)]
        if moving[median] == members[edge]:
            break
        members[edge], corner[edge] = moving[median], rows[moving[median]]
        step += crossings[median] * edges[:, edge]
        residuals += crossings[median] * rate
    return np.clip(step, low, high)


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"lad": LeastAbsoluteDeviations}

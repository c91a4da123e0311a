"""Finite differences for a sum of squares: the factor of J, and the second-order term Σ r·∂²r.

The cheapest Jacobian that will do is taken: an estimate from earlier ones (`secant`), forward
differences (`forward`), or central ones (`central`). The verdict takes the last of the search if
a few more calls bear it out, and otherwise measures both orders by central differences.
"""

import math

import numpy as np

from plugfit.cost import NO_BATCH, finite_or_inf
from plugfit.kernels import Floats, Ints, dot

from ..borne_out import is_borne_out
from ..qr import triangular_factor
from .central import CENTRAL_STEP, LARGE_BEND, Probe, difference, norm
from .differences import moved
from .forward import WEAKEST_PIVOT, ForwardDifferences
from .jacobian import Jacobian, weakest_pivot
from .secant import Secant
from .through_noise import NoisyPoint

_PRECISE = 1e-6  # first derivatives that are good enough for second differences to mean anything
_SHORTEST = 1e-4  # of an error: a slope that does not hold this far says nothing of the error
_SHORT_REACH = 0.1  # of an error: so short a move tests the slopes, and not only the curvature
_HARMFUL_NOISE = 0.1  # a bend, as a share of the weakest pivot, that may change an error
_NOISY_PRECISION = 1e-4  # of a Jacobian from `through_noise`, whose flat axes are exactly so
_WALL = 1e6  # times JᵀJ
_MANY_PARAMETERS = 4  # from which two calls that show S to be negligible save several
_MOST_CROSSED = 8  # parameters up to which the mixed second derivatives are worth their calls
_SAME_CURVATURE = 0.3  # the share by which two steps' curvatures may differ, and agree


class ResidualDifferences(ForwardDifferences):
    """The Python engine's evaluator for a sum of squares."""

    squared = True
    _secant: Secant | None = None
    _judged: Jacobian | None = None  # that the latest verdict took from the search

    def jacobians(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        judged = self._judged
        if judged and not self._is_sharpened and judged.point.tobytes() == points.tobytes():
            return judged.rows[None].copy()
        return super().jacobians(points, sets)

    def estimates(
        self, points: Floats, sets: Ints = NO_BATCH, ceilings: Floats | None = None
    ) -> tuple[Floats, float]:
        latest = self._latest
        if latest is None or self._is_sharpened:
            return self.factors(points, sets, ceilings), 0.0
        if self._secant is None:
            self._secant = Secant(latest)
        x = points[0]
        error = self._secant.move(x, self._centre(x), latest, self._earlier, self._known.constant)
        return triangular_factor(self._secant.rows)[None], error

    def factors(
        self, points: Floats, sets: Ints = NO_BATCH, ceilings: Floats | None = None
    ) -> Floats:
        count, k = points.shape
        out = np.empty((count, k + 1, k + 1))
        for item in range(count):  # which is quicker than iterating over an array
            x, ceiling = points[item], math.inf if ceilings is None else ceilings.item(item)
            cost = dot(terms := self._centre(x), terms)
            # A cost that equals its ceiling, but for rounding, is still wanted.
            if cost < ceiling * (1 + 1e-9) + 1e-300:
                out[item] = self._jacobian(x, terms).factor
            else:
                out[item, :k], out[item, k] = math.nan, 0.0
            out[item, k, k] = cost
        return out

    def gradients(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        factors = self.factors(points)
        slopes = 2 * np.einsum("mij,mi->mj", factors[:, :-1, :-1], factors[:, :-1, -1])
        return np.column_stack([slopes, finite_or_inf(factors[:, -1, -1])])

    def expansions(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        k = points.shape[1]
        out = np.zeros((len(points), 2 * k + 1, k + 1))
        for item in range(len(points)):
            x, expansion = points[item], out[item]
            if not math.isfinite(self._total(terms := self._centre(x))):
                expansion[:] = math.nan
            elif not self.expects_noise and (factor := self._carried(x, terms)) is not None:
                expansion[: k + 1] = factor
            else:
                expansion[: k + 1], expansion[k + 1 :, :k] = self._measured(x, terms)
        return out

    def _measured(self, x: Floats, terms: Floats) -> tuple[Floats, Floats]:
        """The factor and Σ r·∂²r, by central differences."""
        self._forget_noise(x)
        rows, probes = self._central_rows(x, terms)
        sizes = np.array([self._size_of(x, j) for j in range(len(x))])
        point = NoisyPoint(self._call, x, terms, sizes, self._limits)
        if not self.expects_noise:
            factor = triangular_factor(rows)
            second_order = self._second_order(x, terms, probes, factor)
            if not (self._may_be_noise(probes, factor, second_order) and point.is_jagged()):
                return factor, second_order
        rows = point.rows()
        self._judged = Jacobian(x.copy(), rows, triangular_factor(rows), False)
        self.precision = _NOISY_PRECISION
        return self._judged.factor, np.zeros((len(x), len(x)))

    def _may_be_noise(self, probes: list[Probe], factor: Floats, second_order: Floats) -> bool:
        """Whether the slopes have failed to hold, or may be wrong by enough to change an error."""
        has_walls = np.any(second_order.diagonal() > 0.5 * _WALL * factor.diagonal()[:-1] ** 2)
        # The steps already allow for the error of a solver whose tolerance is known.
        is_unknown_noise = self._is_noisy and not self.tolerance
        noise = max(probe.bend for probe in probes) if is_unknown_noise else 0.0
        return bool(has_walls or noise > _HARMFUL_NOISE * weakest_pivot(factor))

    def _second_order(
        self, x: Floats, terms: Floats, probes: list[Probe], factor: Floats
    ) -> Floats:
        """Σ r·∂²r where it can be measured, and walls where the slopes cannot be trusted."""
        k, curvature = len(x), None
        is_bent = any(probe.bend > LARGE_BEND for probe in probes)
        if self.precision < _PRECISE and weakest_pivot(factor) > WEAKEST_PIVOT:
            if k >= _MANY_PARAMETERS and not is_bent:
                if is_borne_out(self._call, x, terms, factor, self._limits, 1.0):
                    return np.zeros((k, k))
            if k <= _MOST_CROSSED:
                curvature = self._steady_curvature(x, terms, probes, factor)
        if curvature is None:
            return self._walls(x, terms, factor)
        return curvature + self._walls(x, terms, factor) if is_bent else curvature

    def _walls(self, x: Floats, terms: Floats, factor: Floats) -> Floats:
        """Stands in for a Σ r·∂²r that cannot be measured. It is overwhelming along each axis of
        the errors where the slopes do not hold, as on a plateau, and else 0."""
        triangle, walls = factor[:-1, :-1], np.zeros(len(x))
        if triangle.diagonal().all() and weakest_pivot(factor) > 10 * self.precision:
            error, steps = (
                math.sqrt(factor[-1, -1] / len(terms)),
                CENTRAL_STEP * self._lengths_at(x),
            )
            for j, axis in enumerate(np.linalg.inv(triangle).T):
                longest = max(error, np.min(steps / np.abs(axis)))
                lengths = 0.3 * longest * 0.1 ** np.arange(12)
                # A weak axis follows a valley, whose bending cancels in a central difference.
                bend = norm(triangle[:, j]) / triangle[j, j]
                if not self._holds(x, terms, axis, lengths[lengths > _SHORTEST * error], bend):
                    walls[j] = _WALL * triangle[j, j] ** 2
        return np.diag(walls)

    def _holds(self, x: Floats, terms: Floats, axis: Floats, lengths: Floats, bend: float) -> bool:
        """Whether the terms change at a rate of 1 along the axis, over one of the lengths."""
        is_tested, slopes = False, np.empty(len(terms))
        for step in lengths:
            for a, b in (-step, step), (step, 2 * step), (-step, -2 * step):
                ends = x + np.outer([a, b], axis)
                if np.all((self._lower <= ends) & (ends <= self._upper)):
                    at_a, at_b = map(self._call, ends)
                    firsts, seconds, *_ = difference(terms, at_a, at_b, a, b, slopes)
                    if 0.85 < firsts < 1.18 and seconds < bend**2:
                        return True
                    is_tested = True
                    if math.isfinite(firsts):
                        break
        return not is_tested

    def _carried(self, x: Floats, terms: Floats) -> Floats | None:
        """The factor from forward differences at the end of a search, if they are borne out."""
        found = self._from_search(x, terms)
        if found and is_borne_out(self._call, x, terms, found.factor, self._limits, _SHORT_REACH):
            self._judged = found
            return found.factor
        return None

    def _steady_curvature(
        self, x: Floats, terms: Floats, probes: list[Probe], factor: Floats
    ) -> Floats | None:
        """A large curvature must hold over longer steps too. One from a kink does not."""
        curvature, norms = self._curvature(x, terms, probes), np.linalg.norm(factor[:-1], axis=0)
        is_large = np.abs(curvature) > np.outer(norms[:-1], norms[:-1])
        if is_large.any() and all(probe.bend < 10 for probe in probes):  # else a slope is 0
            longer = [self._probe(x, terms, j, 4 * probe.step) for j, probe in enumerate(probes)]
            change = self._curvature(x, terms, longer) - curvature
            if not np.all(
                np.abs(change[is_large]) <= _SAME_CURVATURE * np.abs(curvature[is_large])
            ):
                return None
        return curvature if np.isfinite(curvature).all() else None

    def _curvature(self, x: Floats, terms: Floats, probes: list[Probe]) -> Floats:
        """Σ r·∂²r."""
        curvature = np.zeros((len(x), len(x)))
        seen = [(j, probe) for j, probe in enumerate(probes) if probe.offset]
        for place, (i, one) in enumerate(seen):
            curvature[i, i] = one.curvature
            for j, other in seen[:place]:
                both = self._call(moved(x, [i, j], [one.offset, other.offset])) - terms
                mixed = dot(both, terms) - one.rise - other.rise
                curvature[i, j] = curvature[j, i] = mixed / (one.offset * other.offset)
        return curvature

"""Finite differences for a sum of squares: the factor of J, and the second-order term Σ r·∂²r.

Forward differences are used while one extra call shows them to be accurate. Otherwise, and at the
solution unless the rows are many, the central differences of `central` take over.
"""

import math
from typing import NamedTuple

import numpy as np

from plugfit.cost import NO_BATCH, Terms, finite_or_inf
from plugfit.kernels import Floats, Ints, dot

from ..offsets import forward_offsets
from ..qr import triangular_factor
from .central import CENTRAL_STEP, LARGE_BEND, CentralDifferences, Probe, difference, norm
from .differences import moved

_FORWARD_STEP = 1e-7 * math.pi / 3  # as CENTRAL_STEP
_FORWARD_ERROR = 1e-4  # of the least change: by how much the checking call may miss
_WEAKEST_PIVOT = 1e-3  # below it, small errors in J and S are magnified too much
_PRECISE = 1e-6  # first derivatives that are good enough for second differences to mean anything
_SHORTEST = 1e-4  # of an error: a slope that does not hold this far says nothing of the error
_WALL = 1e6  # times JᵀJ
_MANY_ROWS = 1000  # errors are then short enough for a Jacobian to hold over a part of one
_NEAR = 0.01  # that part, squared
_MANY_PARAMETERS = 4  # from which two calls that show S to be negligible save several
_MOST_CROSSED = 8  # parameters up to which the mixed second derivatives are worth their calls
_SAME_CURVATURE = 0.3  # the share by which two steps' curvatures may differ, and agree


class _ForwardDifferences(NamedTuple):
    origin: Floats
    rows: Floats  # the change in the terms for each parameter, then the terms
    offsets: Floats

    def factor(self) -> Floats:
        factor = triangular_factor(self.rows)
        factor[:, :-1] /= self.offsets
        return factor


def _weakest_pivot(factor: Floats) -> float:
    """Of R with its columns scaled to length 1."""
    triangle = factor[:-1, :-1]
    norms = np.sqrt(np.einsum("ij,ij->j", triangle, triangle))
    return float(np.min(np.abs(triangle.diagonal()) / norms, where=norms > 0, initial=1.0))


class ResidualDifferences(CentralDifferences):
    """The Python engine's evaluator for a sum of squares."""

    squared = True

    def __init__(self, terms: Terms, at_start: Floats) -> None:
        super().__init__(terms, at_start)
        self._forward: _ForwardDifferences | None = None  # the latest
        self._checked_at: Floats | None = None  # where forward differences were seen to hold
        self._failed_checks = 0  # in a row; after two they are no longer tried

    def _forget_noise(self, x: Floats) -> None:
        super()._forget_noise(x)
        self._failed_checks = min(self._failed_checks, 1)

    def _forward_factor(self, x: Floats, terms: Floats) -> Floats | None:
        """None if forward differences prove inaccurate here."""
        lengths = self._lengths_at(x)
        offsets = forward_offsets(x, _FORWARD_STEP * lengths, self._lower, self._upper)
        rows = np.empty((len(x) + 1, len(terms)))
        rows[-1] = terms
        for j, offset in enumerate(offsets):
            np.subtract(self._call(moved(x, j, offset)), terms, out=rows[j])
        forward, checked = _ForwardDifferences(x.copy(), rows, offsets), self._checked_at
        if checked is None or np.any(np.abs(x - checked) > 0.5 * np.minimum(np.abs(x), lengths)):
            if not self._predicts(forward):
                self._checked_at, self._failed_checks = None, self._failed_checks + 1
                return None
            self._checked_at, self._failed_checks = forward.origin, 0
        self._forward = forward
        return forward.factor()

    def _predicts(self, forward: _ForwardDifferences) -> bool:
        """Whether they foretell one call in which every parameter moves twice as far."""
        x, changes, terms = forward.origin, forward.rows[:-1], forward.rows[-1]
        other = x + 2 * forward.offsets
        predicted = terms + np.einsum("j,jn->n", (other - x) / forward.offsets, changes)
        least_change = min(map(norm, changes), default=1)
        return norm(self._call(other) - predicted) < _FORWARD_ERROR * least_change

    def _factor(self, x: Floats, terms: Floats) -> Floats:
        if not self._is_sharpened and self._failed_checks < 2:
            factor = self._forward_factor(x, terms)
            if factor is not None and np.isfinite(factor).all():
                if _weakest_pivot(factor) > _WEAKEST_PIVOT:
                    return factor
        return triangular_factor(self._central_rows(x, terms)[0])

    def factors(
        self, points: Floats, sets: Ints = NO_BATCH, ceilings: Floats | None = None
    ) -> Floats:
        k = points.shape[1]
        out = np.zeros((len(points), k + 1, k + 1))
        for item, x in enumerate(points):
            cost = self._total(terms := self._centre(x))
            # A cost that equals its ceiling, but for rounding, is still wanted.
            if cost < (math.inf if ceilings is None else ceilings[item] * (1 + 1e-9) + 1e-300):
                out[item] = self._factor(x, terms)
            else:
                out[item, :k] = math.nan
            out[item, k, k] = cost
        return out

    def gradients(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        factors = self.factors(points)
        slopes = 2 * np.einsum("mij,mi->mj", factors[:, :-1, :-1], factors[:, :-1, -1])
        return np.column_stack([slopes, finite_or_inf(factors[:, -1, -1])])

    def expansions(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        k = points.shape[1]
        out = np.zeros((len(points), 2 * k + 1, k + 1))
        for x, expansion in zip(points, out, strict=True):
            if not math.isfinite(self._total(terms := self._centre(x))):
                expansion[:] = math.nan
            elif len(terms) >= _MANY_ROWS and (factor := self._carried(x, terms)) is not None:
                expansion[: k + 1] = factor
            else:
                self._forget_noise(x)
                rows, probes = self._central_rows(x, terms)
                expansion[: k + 1] = factor = triangular_factor(rows)
                expansion[k + 1 :, :k] = self._second_order(x, terms, probes, factor)
        return out

    def _second_order(
        self, x: Floats, terms: Floats, probes: list[Probe], factor: Floats
    ) -> Floats:
        """Σ r·∂²r where it can be measured, and walls where the slopes cannot be trusted."""
        k, curvature = len(x), None
        is_bent = any(probe.bend > LARGE_BEND for probe in probes)
        if self.precision < _PRECISE and _weakest_pivot(factor) > _WEAKEST_PIVOT:
            if k >= _MANY_PARAMETERS and not is_bent and self._is_straight(x, terms, factor):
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
        if triangle.diagonal().all() and _weakest_pivot(factor) > 10 * self.precision:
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
        """The factor from the latest forward differences, if they hold here as well."""
        if self._forward is None or self._is_sharpened:
            return None
        self._forward.rows[-1] = terms
        factor = self._forward.factor()
        distance = norm(factor[:-1, :-1] @ (x - self._forward.origin))
        is_near = distance**2 < _NEAR * factor[-1, -1] / len(terms)
        is_sound = is_near and _weakest_pivot(factor) > 10 * _WEAKEST_PIVOT
        return factor if is_sound and self._is_straight(x, terms, factor) else None

    def _is_straight(self, x: Floats, terms: Floats, factor: Floats) -> bool:
        """Whether Σ r·∂²r is negligible beside JᵀJ, by two calls in which every parameter moves."""
        if not factor.diagonal().all():
            return False
        triangle, unit = factor[:-1, :-1], factor[-1, -1] / len(terms)
        inverse, places = np.linalg.inv(triangle) * math.sqrt(unit), np.arange(len(x))
        # Two unrelated directions, with each parameter moved by about its error.
        for direction in np.cos(0.4 * places), np.cos(1 + 2.4 * places):
            moved_to = np.clip(x + inverse @ direction, self._lower, self._upper)
            linear, change = triangle @ (moved_to - x), self._call(moved_to) - terms
            if not abs(dot(change, terms) - linear @ factor[:-1, -1]) < 0.02 * unit:
                return False
            if not abs(dot(change, change) - linear @ linear) < 0.1 * unit * max(1, len(x) / 4):
                return False  # as on a plateau, where a parameter's effect dies away
        return True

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

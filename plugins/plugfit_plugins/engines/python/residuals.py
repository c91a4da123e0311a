"""Finite differences of a vector of terms, with steps that check themselves.

A forward difference is used while one extra call shows it to be accurate. Otherwise, and always
at the solution, each parameter gets a central difference over a step that is searched for: the
second difference must be small beside the first, which fails for steps too long and too short.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from plugfit.cost import FIRST_SET, finite_or_inf
from plugfit.kernels import EPSILON, Floats, In1, Ints, Out1, dot, kernel

from ..qr import triangular_factor
from .differences import Plain, moved

# Steps, as shares of the length over which a slope changes. Round ones could be whole periods.
_CENTRAL, _FORWARD = 1e-4 * math.pi / 3, 1e-7 * math.pi / 3
_SHORTER = 0.1 / math.e  # from a step to the one that must confirm it
_SAME_SLOPE = 0.02  # the share by which two steps' slopes may differ, and agree
_STRAIGHT = 1e-8  # a bend that is only rounding
_FEW_TERMS = 10  # among which a second difference may vanish by symmetry
_GOOD_BEND = 1e-3
_WEAKEST_PIVOT = 1e-3  # below it, small errors in J and S are magnified too much
_SHORTEST = 1e-4  # of an error: a slope that does not hold this far says nothing of the error
_WALL = 1e6  # times JᵀJ
_MANY_ROWS = 1000  # errors are then short enough for a Jacobian to hold over a part of one
_MOST_CROSSED = 8  # parameters up to which the mixed second derivatives are worth their calls


class _Probe(NamedTuple):
    step: float
    bend: float  # the second difference over the first; inf on a failure, NaN if nothing changed
    first: Any = 0.0
    curvature: float = 0.0  # Σ r·∂²r
    offset: float = 0.0
    rise: float = 0.0  # Σ r·Δr over the offset


def _norm(vector: Floats) -> float:
    return math.sqrt(dot(vector, vector))


@kernel
def _difference(
    terms: In1, at_a: In1, at_b: In1, a: float, b: float, first: Out1
) -> tuple[float, ...]:
    """Write the first derivative. Return its square, the second's, r·second, r·Δr at b, and r·r."""
    firsts = seconds = curvature = rise = square = 0.0
    by_a, by_b, by_span = 1 / a, 1 / b, 2 / (b - a)
    for i in range(len(terms)):
        change = at_b[i] - terms[i]
        slope = (at_a[i] - terms[i]) * by_a
        second = (change * by_b - slope) * by_span
        first[i] = slope - 0.5 * a * second
        firsts += first[i] ** 2
        seconds += (a * second) ** 2  # of the slope's size, so that it cannot overflow alone
        curvature += terms[i] * second
        rise += terms[i] * change
        square += terms[i] ** 2
    return firsts, seconds, curvature, rise, square


def _weakest_pivot(factor: Floats) -> float:
    triangle = factor[:-1, :-1]
    norms = np.sqrt(np.einsum("ij,ij->j", triangle, triangle))
    return float(np.min(np.abs(triangle.diagonal()) / norms, where=norms > 0, initial=1.0))


class PlainRows(Plain):
    squared = True
    _lengths: Floats | None = None
    _checked_at: Floats | None = None
    _searched_at: Floats | None = None  # noise that was met elsewhere need not be here
    _forward_rows: tuple[Floats, Floats, Floats] | None = None  # the latest: x, Δr and r, offsets
    _failed_checks = 0
    _central = False

    @functools.cached_property
    def _confirmed_steps(self) -> dict[int, float]:
        return {}

    def sharpen(self) -> bool:
        was_central, self._central = self._central, True
        return not was_central

    def _lengths_at(self, x: Floats) -> Floats:
        if self._lengths is None:
            self._lengths, self._sizes = np.where(x == 0, 1.0, np.abs(x)), np.abs(x)
        if (grown := np.abs(x) > 4 * self._sizes).any():
            self._sizes[grown] = np.abs(x[grown])
            self._lengths[grown] = np.maximum(self._lengths, self._sizes)[grown]
        return self._lengths

    def _probe(self, x: Floats, terms: Floats, j: int, step: float) -> _Probe:
        for a, b in self._offsets(x, j, step):
            ends, first = (
                [self._call(moved(x, j, offset)) for offset in (a, b)],
                np.empty(len(terms)),
            )
            firsts, seconds, curvature, rise, square = _difference(
                terms, ends[0], ends[1], a, b, first
            )
            change, bent = abs(a) * math.sqrt(firsts), abs(a) * math.sqrt(seconds)
            if math.isfinite(change + bent):
                if change + bent <= 1e3 * EPSILON * math.sqrt(square):
                    return _Probe(abs(a), math.nan)
                return _Probe(
                    abs(a), min(bent / change, 1e9) if change else 1e9, first, curvature, b, rise
                )
        return _Probe(step, math.inf)

    def _first_probe(self, x: Floats, terms: Floats, j: int) -> _Probe:
        """Over the step that served last. From afar many curves look straight, so a step that is
        long beside the value, or that swamps the terms, must agree with a shorter one."""
        probe = self._probe(x, terms, j, _CENTRAL * self._lengths_at(x)[j])
        for _ in range(6):
            if not probe.bend < math.inf:
                break
            step, change = probe.step, probe.step * _norm(probe.first)
            if change > 3 * (size := _norm(terms)):
                step *= max(0.1 * size / change, 1e-6)
            if 0 < abs(x[j]) < 10 * probe.step:
                step = min(step, 10 * _CENTRAL * abs(x[j]))
            if step == probe.step:
                break
            short = self._probe(x, terms, j, step)
            gap = _norm(short.first - probe.first) / _norm(short.first) if short.bend < 1 else 0
            if not gap > max(min(10 * short.bend, 0.5), 0.01):
                break
            probe = short
        return probe

    def _search(self, x: Floats, terms: Floats, j: int) -> _Probe:
        best = latest = first = self._first_probe(x, terms, j)
        for attempt in range(12):
            if not math.isnan(best.bend):
                break
            longer = self._probe(x, terms, j, 1e4 ** max(1, attempt - 4) * best.step)
            if longer.step < 2 * best.step or math.isinf(longer.bend):
                break
            best = latest = longer
        if math.isnan(best.bend):
            return _Probe(_CENTRAL * self._lengths_at(x)[j], 0.0)
        for _ in range(20):
            if best.bend <= self._tolerated[j]:
                return best
            step = latest.step
            latest = self._probe(x, terms, j, step * min(max(_CENTRAL / latest.bend, 1e-3), 0.1))
            if latest.bend < best.bend:
                best = latest
            elif math.isnan(latest.bend) or latest.step > step / 2 or best.bend < 0.3:
                break
        # Shorter steps do not help, so the function is noisy, and longer ones will.
        if not best.bend < 1:  # there was nothing but noise
            climb = (self._probe(x, terms, j, first.step * 4.0**power) for power in range(1, 7))
            best = next((probe for probe in climb if probe.bend < 0.3), best)
        latest = best
        for _ in range(10):
            latest = self._probe(x, terms, j, 4 * latest.step)
            if latest.bend < best.bend:
                best = latest
            elif latest.step > 15 * best.step or not latest.bend < 0.1:
                break
            if best.bend < 0.1 * _GOOD_BEND:
                break
        if best.bend < latest.bend < 0.05:
            best = latest  # a central difference cancels the bending, but not the noise
        self._tolerated[j] = min(max(3 * best.bend, _GOOD_BEND), 0.1)
        return best

    def _may_span_a_feature(self, probe: _Probe, terms: Floats) -> bool:
        """False if the step is seen to be short: it changes little, and bends by far less than
        one term."""
        change, size = probe.step * _norm(probe.first), _norm(terms)
        is_bent = (
            probe.bend > _GOOD_BEND or probe.bend * change > _GOOD_BEND * size / len(terms) ** 0.5
        )
        return is_bent or change > size or len(terms) < _FEW_TERMS

    def _confirmed(self, x: Floats, terms: Floats, j: int, probe: _Probe) -> _Probe:
        """A share of a value with a large offset, such as a date, can span many periods or a narrow
        peak, which averages the slope away. Then two shorter steps agree on a steeper one, as they
        do not in noise."""
        if not probe.offset or probe.step <= 4 * self._confirmed_steps.get(j, 0.0):
            return probe
        if not self._may_span_a_feature(probe, terms):
            return probe
        longer = probe
        while (short := self._probe(x, terms, j, _SHORTER * longer.step)).offset:
            size = _norm(short.first)
            # Across a feature a shorter step bends more, and within one it bends less.
            is_within = short.bend < min(max(longer.bend, _STRAIGHT), _SAME_SLOPE)
            if is_within and _norm(short.first - longer.first) <= _SAME_SLOPE * size:
                # A noisy solver is smooth over the shortest steps, where its slope is a little off.
                least = 0.3 if self._tolerated[j] > _GOOD_BEND else _SAME_SLOPE
                is_other = _norm(short.first - probe.first) > least * size
                if is_other and size > _norm(probe.first):
                    probe, self._tolerated[j] = short, _GOOD_BEND
                break
            if short.step > 0.5 * longer.step:  # the last digit of the value
                break
            longer = short
        self._confirmed_steps[j] = probe.step
        return probe

    def _central_rows(self, x: Floats, terms: Floats) -> tuple[Floats, list[_Probe]]:
        if self._searched_at is None or np.any(np.abs(x - self._searched_at) > 0.2 * np.abs(x)):
            self._searched_at, self._tolerated = x.copy(), np.full(len(x), _GOOD_BEND)
            self._failed_checks = min(self._failed_checks, 1)
        probes = [self._confirmed(x, terms, j, self._search(x, terms, j)) for j in range(len(x))]
        rows = np.empty((len(x) + 1, len(terms)))
        rows[-1] = terms
        for j, probe in enumerate(probes):
            rows[j] = probe.first if probe.bend < math.inf else math.nan
            self._lengths_at(x)[j] = probe.step / _CENTRAL
        bend = max((probe.bend for probe in probes if probe.bend < 1), default=0.0)
        noisy = bool(np.any(self._tolerated > _GOOD_BEND))
        self.precision = min(max(min(bend, 1e-5 if noisy else 1e-9) + bend**2 / 6, 1e-13), 1e-4)
        return rows, probes

    def _forward_factor(self, x: Floats, terms: Floats) -> Floats | None:
        lengths = self._lengths_at(x)
        offsets = self._forward(x, _FORWARD * lengths)
        rows = np.empty((len(x) + 1, len(terms)))
        rows[-1] = terms
        for j, offset in enumerate(offsets):
            np.subtract(self._call(moved(x, j, offset)), terms, out=rows[j])
        changes, checked = rows[:-1], self._checked_at
        if checked is None or np.any(np.abs(x - checked) > 0.5 * np.minimum(np.abs(x), lengths)):
            other = x + 2 * offsets
            predicted = terms + np.einsum("j,jn->n", (other - x) / offsets, changes)
            if not _norm(self._call(other) - predicted) < 1e-4 * min(
                map(_norm, changes), default=1
            ):
                self._checked_at, self._failed_checks = None, self._failed_checks + 1
                return None
            self._checked_at, self._failed_checks = x.copy(), 0
        factor = triangular_factor(rows)
        factor[:, :-1] /= offsets
        self._forward_rows = (x.copy(), rows, offsets)
        return factor

    def _factor(self, x: Floats, terms: Floats) -> Floats:
        factor = (
            None if self._central or self._failed_checks > 1 else self._forward_factor(x, terms)
        )
        if (
            factor is not None
            and np.isfinite(factor).all()
            and _weakest_pivot(factor) > _WEAKEST_PIVOT
        ):
            return factor
        return triangular_factor(self._central_rows(x, terms)[0])

    def jacobians(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        return np.array([self._central_rows(x, self._centre(x))[0] for x in points])

    def factors(
        self, points: Floats, sets: Ints = FIRST_SET, ceilings: Floats | None = None
    ) -> Floats:
        k = points.shape[1]
        out = np.zeros((len(points), k + 1, k + 1))
        for item, x in enumerate(points):
            cost = self._total(terms := self._centre(x))
            if cost < (math.inf if ceilings is None else ceilings[item] * (1 + 1e-9) + 1e-300):
                out[item] = self._factor(x, terms)
            else:
                out[item, :k] = math.nan
            out[item, k, k] = cost
        return out

    def gradients(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        factors = self.factors(points)
        slopes = 2 * np.einsum("mij,mi->mj", factors[:, :-1, :-1], factors[:, :-1, -1])
        return np.column_stack([slopes, finite_or_inf(factors[:, -1, -1])])

    def expansions(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        k = points.shape[1]
        out = np.zeros((len(points), 2 * k + 1, k + 1))
        for x, expansion in zip(points, out, strict=True):
            if not math.isfinite(self._total(terms := self._centre(x))):
                expansion[:] = math.nan
                continue
            if len(terms) >= _MANY_ROWS and (factor := self._carried_factor(x, terms)) is not None:
                expansion[: k + 1] = factor
                continue
            self._searched_at = None
            rows, probes = self._central_rows(x, terms)
            expansion[: k + 1] = factor = triangular_factor(rows)
            curvature, is_bent = None, any(probe.bend > 0.1 for probe in probes)
            if self.precision < 1e-6 and _weakest_pivot(factor) > _WEAKEST_PIVOT:
                if k >= 4 and not is_bent and self._is_straight(x, terms, factor):
                    continue
                if k <= _MOST_CROSSED:
                    curvature = self._steady_curvature(x, terms, probes, factor)
            if curvature is not None:
                expansion[k + 1 :, :k] = curvature
            if curvature is None or is_bent:
                expansion[k + 1 :, :k] += self._walls(x, terms, factor)
        return out

    def _walls(self, x: Floats, terms: Floats, factor: Floats) -> Floats:
        """Stands in for a Σ r·∂²r that cannot be measured. It is overwhelming along each axis of
        the errors where the slopes do not hold, as on a plateau, and else 0."""
        triangle, walls = factor[:-1, :-1], np.zeros(len(x))
        if triangle.diagonal().all() and _weakest_pivot(factor) > 10 * self.precision:
            error, steps = math.sqrt(factor[-1, -1] / len(terms)), _CENTRAL * self._lengths_at(x)
            for j, axis in enumerate(np.linalg.inv(triangle).T):
                longest = max(error, np.min(steps / np.abs(axis)))
                lengths = 0.3 * longest * 0.1 ** np.arange(12)
                # A weak axis follows a valley, whose bending cancels in a central difference.
                bend = _norm(triangle[:, j]) / triangle[j, j]
                if not self._holds(x, terms, axis, lengths[lengths > _SHORTEST * error], bend):
                    walls[j] = _WALL * triangle[j, j] ** 2
        return np.diag(walls)

    def _holds(self, x: Floats, terms: Floats, axis: Floats, lengths: Floats, bend: float) -> bool:
        """Whether the terms change at a rate of 1 along the axis, over one of the lengths."""
        is_tested, first = False, np.empty(len(terms))
        for step in lengths:
            for a, b in (-step, step), (step, 2 * step), (-step, -2 * step):
                ends = x + np.outer([a, b], axis)
                if np.all((self._lower <= ends) & (ends <= self._upper)):
                    at_a, at_b = map(self._call, ends)
                    firsts, seconds, *_ = _difference(terms, at_a, at_b, a, b, first)
                    if 0.85 < firsts < 1.18 and seconds < bend**2:
                        return True
                    is_tested = True
                    if math.isfinite(firsts):
                        break
        return not is_tested

    def _carried_factor(self, x: Floats, terms: Floats) -> Floats | None:
        """The factor from the latest forward differences, if they hold here as well."""
        if self._forward_rows is None or self._central:
            return None
        origin, rows, offsets = self._forward_rows
        rows[-1] = terms
        factor = triangular_factor(rows)
        factor[:, :-1] /= offsets
        is_near = _norm(factor[:-1, :-1] @ (x - origin)) ** 2 < 0.01 * factor[-1, -1] / len(terms)
        is_sound = is_near and _weakest_pivot(factor) > 10 * _WEAKEST_PIVOT
        return factor if is_sound and self._is_straight(x, terms, factor) else None

    def _is_straight(self, x: Floats, terms: Floats, factor: Floats) -> bool:
        """Whether Σ r·∂²r is negligible beside JᵀJ, by two calls in which every parameter moves."""
        if not factor.diagonal().all():
            return False
        triangle, unit = factor[:-1, :-1], factor[-1, -1] / len(terms)
        inverse, places = np.linalg.inv(triangle) * math.sqrt(unit), np.arange(len(x))
        for direction in np.cos(0.4 * places), np.cos(1 + 2.4 * places):
            moved_to = np.clip(x + inverse @ direction, self._lower, self._upper)
            linear, change = triangle @ (moved_to - x), self._call(moved_to) - terms
            if not abs(dot(change, terms) - linear @ factor[:-1, -1]) < 0.02 * unit:
                return False
            if not abs(dot(change, change) - linear @ linear) < 0.1 * unit * max(1, len(x) / 4):
                return False  # as on a plateau, where a parameter's effect dies away
        return True

    def _steady_curvature(
        self, x: Floats, terms: Floats, probes: list[_Probe], factor: Floats
    ) -> Floats | None:
        """A large curvature must hold over longer steps too. One from a kink does not."""
        curvature, norms = self._curvature(x, terms, probes), np.linalg.norm(factor[:-1], axis=0)
        is_large = np.abs(curvature) > np.outer(norms[:-1], norms[:-1])
        if is_large.any() and all(probe.bend < 10 for probe in probes):  # else a slope is 0
            longer = [self._probe(x, terms, j, 4 * probe.step) for j, probe in enumerate(probes)]
            change = self._curvature(x, terms, longer) - curvature
            if not np.all(np.abs(change[is_large]) <= 0.3 * np.abs(curvature[is_large])):
                return None
        return curvature if np.isfinite(curvature).all() else None

    def _curvature(self, x: Floats, terms: Floats, probes: list[_Probe]) -> Floats:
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

"""Finite differences of a vector of terms, with steps that check themselves.

A forward difference is used while one extra call shows it to be accurate. Otherwise, and always
at the solution, each parameter gets a central difference over a step that is searched for: the
second difference must be small beside the first, which fails for steps too long and too short.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .compiled import fold
from .evaluator import EPSILON, FIRST_SET, finite_or_inf
from .jit import Floats, Ints
from .plain import Plain, moved
from .steps import parabola

_CENTRAL, _FORWARD = 1e-4, 1e-7  # steps, as shares of the length over which a slope changes
_GOOD_BEND = 1e-3
_WEAKEST_PIVOT = 1e-3  # below it, small errors in J and S are magnified too much
_MOST_CROSSED = 8  # parameters up to which the mixed second derivatives are worth their calls


class _Probe(NamedTuple):
    step: float
    bend: float  # the second difference over the first; inf on a failure, NaN if nothing changed
    first: Any = 0.0
    second: Any = 0.0
    offset: float = 0.0
    terms: Any = None


def _norm(vector: Floats) -> float:
    return math.sqrt(np.einsum("i,i", vector, vector))


def _weakest_pivot(factor: Floats) -> float:
    triangle = factor[:-1, :-1]
    norms = np.sqrt(np.einsum("ij,ij->j", triangle, triangle))
    return float(np.min(np.abs(triangle.diagonal()) / norms, where=norms > 0, initial=1.0))


class PlainRows(Plain):
    squared = True
    _lengths: Floats | None = None
    _checked_at: Floats | None = None
    _failed_checks = 0
    _central = False

    def sharpen(self) -> bool:
        was_central, self._central = self._central, True
        return not was_central

    def _lengths_at(self, x: Floats) -> Floats:
        if self._lengths is None:
            self._lengths = np.where(x == 0, 1.0, np.abs(x))
            self._tolerated = np.full(len(x), _GOOD_BEND)
        return self._lengths

    def _probe(self, x: Floats, terms: Floats, j: int, step: float) -> _Probe:
        for a, b in self._offsets(x, j, step):
            near, far = self._call(moved(x, j, b)), self._call(moved(x, j, a))
            first, second = parabola(b, a, near - terms, far - terms)  # type: ignore[arg-type]
            change, bent = abs(a) * _norm(first), a * a * _norm(second)
            if math.isfinite(change + bent):
                if change + bent <= 1e3 * EPSILON * _norm(terms):
                    return _Probe(abs(a), math.nan)
                return _Probe(abs(a), min(bent / change, 1e9) if change else 1e9, first, second, b, near)
        return _Probe(step, math.inf)

    def _search(self, x: Floats, terms: Floats, j: int) -> _Probe:
        best = latest = self._probe(x, terms, j, _CENTRAL * self._lengths_at(x)[j])
        for _ in range(12):
            if not math.isnan(best.bend):
                break
            longer = self._probe(x, terms, j, 1e4 * best.step)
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

    def _central_rows(self, x: Floats, terms: Floats) -> tuple[Floats, list[_Probe]]:
        probes = [self._search(x, terms, j) for j in range(len(x))]
        rows = np.empty((len(x) + 1, len(terms)))
        rows[-1] = terms
        for j, probe in enumerate(probes):
            rows[j] = probe.first if probe.bend < math.inf else math.nan
            self._lengths_at(x)[j] = probe.step / _CENTRAL
        bend = max((probe.bend for probe in probes if probe.bend < 1), default=0.0)
        noisy = bool(np.any(self._tolerated > _GOOD_BEND))
        self.precision = min(max(min(bend, 1e-5 if noisy else 1e-9) + bend**2 / 6, 1e-13), 1e-4)
        return rows, probes

    def _forward_rows(self, x: Floats, terms: Floats) -> Floats | None:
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
            if not _norm(self._call(other) - predicted) < 1e-4 * min(map(_norm, changes), default=1):
                self._checked_at, self._failed_checks = None, self._failed_checks + 1
                self._central = self._failed_checks > 1
                return None
            self._checked_at, self._failed_checks = x.copy(), 0
        changes *= 1 / offsets[:, None]
        return rows

    def _factor(self, x: Floats, terms: Floats) -> Floats:
        rows = None if self._central else self._forward_rows(x, terms)
        if rows is not None and np.isfinite(factor := fold(rows)).all():
            if _weakest_pivot(factor) > _WEAKEST_PIVOT:
                return factor
        return fold(self._central_rows(x, terms)[0])

    def jacobians(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        return np.array([self._central_rows(x, self._centre(x))[0] for x in points])

    def factors(self, points: Floats, sets: Ints = FIRST_SET, ceilings: Floats | None = None) -> Floats:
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
            rows, probes = self._central_rows(x, terms)
            expansion[: k + 1] = factor = fold(rows)
            if k <= _MOST_CROSSED and self.precision < 1e-6 and _weakest_pivot(factor) > _WEAKEST_PIVOT:
                expansion[k + 1 :, :k] = self._curvature(x, terms, probes)
        return out

    def _curvature(self, x: Floats, terms: Floats, probes: list[_Probe]) -> Floats:
        """Σ r·∂²r, or 0 if the function fails nearby."""
        curvature, cost = np.zeros((len(x), len(x))), self._total(terms)
        seen = [(j, probe) for j, probe in enumerate(probes) if probe.terms is not None]
        rises = {j: np.einsum("i,i", probe.terms - terms, terms) for j, probe in seen}
        for place, (i, one) in enumerate(seen):
            curvature[i, i] = np.einsum("i,i", one.second, terms)
            for j, other in seen[:place]:
                both = self._call(moved(x, [i, j], [one.offset, other.offset])) - terms
                mixed = np.einsum("i,i", both, terms) - rises[i] - rises[j]
                curvature[i, j] = curvature[j, i] = mixed / (one.offset * other.offset)
        return curvature if np.isfinite(curvature).all() and cost else np.zeros_like(curvature)

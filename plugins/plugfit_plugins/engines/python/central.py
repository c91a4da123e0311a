"""Central differences of a vector of terms, over steps that are searched for.

A step is judged by its *bend*: the second difference over the first. That is large if the step is
too long for the function, and also if it is so short that noise takes over. So the step with a
small bend suits any units, offset or noise.
"""

import math
from typing import NamedTuple

import numpy as np

from plugfit.cost import NO_BATCH, Terms
from plugfit.kernels import EPSILON, Floats, In1, Ints, Out1, dot, kernel

from .differences import FiniteDifferences, moved

# A step, as a share of the length over which a slope changes. A round one could be a whole period.
CENTRAL_STEP = 1e-4 * math.pi / 3
_SHORTER = 0.1 / math.e  # from a step to the one that must confirm it
_LONGER = 4.0  # from a step to the next, in a search through noise
_SAME_SLOPE = 0.02  # the share by which two steps' slopes may differ, and agree
_SAME_NOISY_SLOPE = 0.3
_ROUNDING = 1e3 * EPSILON  # of the terms: a change that counts as none
_FEW_TERMS = 10  # among which a second difference may vanish by symmetry
_FAR = 0.2  # of a value: a move after which the noise that was met need not be there
# Times a solver's tolerance and the curve's size: a change that counts as none, over a step; and
# the same over a whole value, since the solver's error may be smooth.
_SOLVER_NOISE, _SOLVER_DRIFT = 0.3, 30.0
_LONGEST_WITH_SOLVER = 0.5  # of a value. Far beyond that, a solver may crawl
_GROWN = 4  # times its earlier size: a value that needs a longer step

# Bends.
_STRAIGHT = 1e-8  # only rounding
_GOOD_BEND = 1e-3  # the slope is right to about a sixth of its square
_SLIGHT_BEND = 0.05  # less harmful than noise, since a central difference cancels it
LARGE_BEND = 0.1  # the most that is ever tolerated
_USABLE_BEND = 0.3  # there is a slope under the noise
_ALL_BEND = 1e9  # there is no slope

_NO_SLOPE = np.zeros(1)  # which broadcasts to any number of terms


class Probe(NamedTuple):
    """A difference of the terms r by one parameter. It has no `offset` if it found no slope."""

    step: float
    bend: float  # inf if the function failed, and NaN if nothing changed
    slopes: Floats = _NO_SLOPE
    curvature: float = 0.0  # Σ r·∂²r
    offset: float = 0.0  # one of the two at which the function was called
    rise: float = 0.0  # Σ r·Δr over that offset


def norm(vector: Floats) -> float:
    """The Euclidean length, without the overhead of `np.linalg.norm`."""
    return math.sqrt(dot(vector, vector))


@kernel
def difference(
    terms: In1, at_a: In1, at_b: In1, a: float, b: float, slopes: Out1
) -> tuple[float, ...]:
    """Write the first derivative ∂r, from the terms r here and at the offsets a and b.

    Returns the sums of (∂r)², (a·∂²r)², r·∂²r, r·Δr over b, and r².
    """
    firsts = seconds = curvature = rise = square = 0.0
    by_a, by_b, by_span = 1 / a, 1 / b, 2 / (b - a)
    for i in range(len(terms)):
        change = at_b[i] - terms[i]
        slope = (at_a[i] - terms[i]) * by_a
        second = (change * by_b - slope) * by_span
        slopes[i] = slope - 0.5 * a * second
        firsts += slopes[i] ** 2
        seconds += (a * second) ** 2  # of the slope's size, so that it cannot overflow alone
        curvature += terms[i] * second
        rise += terms[i] * change
        square += terms[i] ** 2
    return firsts, seconds, curvature, rise, square


@kernel
def _follow_growth(x: In1, sizes: Out1, lengths: Out1) -> None:
    for j in range(len(x)):
        if abs(x[j]) > _GROWN * sizes[j]:
            sizes[j] = abs(x[j])
            lengths[j] = max(lengths[j], sizes[j])


class CentralDifferences(FiniteDifferences):
    """Gives Jacobians, and keeps what it has learnt of each parameter's step."""

    def __init__(self, terms: Terms, at_start: Floats) -> None:
        super().__init__(terms, at_start)
        self._lengths: Floats | None = None
        self._searched_at: Floats | None = None  # where the tolerated bends were found
        self._confirmed_steps: dict[int, float] = {}
        self._solver_error = 0.0  # in the terms, if they have a solver of known tolerance

    def jacobians(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return np.array([self._central_rows(x, self._centre(x))[0] for x in points])

    def _central_rows(self, x: Floats, terms: Floats) -> tuple[Floats, list[Probe]]:
        """[J r]ᵀ, and the probe that gave each column of J."""
        if self._searched_at is None or np.any(np.abs(x - self._searched_at) > _FAR * np.abs(x)):
            self._forget_noise(x)
        if self.tolerance:
            self._solver_error = self.tolerance * self._size_of_curve(x, terms)
        probes = [self._confirmed(x, terms, j, self._search(x, terms, j)) for j in range(len(x))]
        if self.tolerance:
            probes = [self._unless_solver_error(x, j, probe) for j, probe in enumerate(probes)]
        rows = np.empty((len(x) + 1, len(terms)))
        rows[-1] = terms
        for j, probe in enumerate(probes):
            rows[j] = probe.slopes if probe.bend < math.inf else math.nan
            self._lengths_at(x)[j] = probe.step / CENTRAL_STEP
        bend = max((probe.bend for probe in probes if probe.bend < 1), default=0.0)
        noise, truncation = min(bend, 1e-5 if self._is_noisy else 1e-9), bend**2 / 6
        self.precision = min(max(noise + truncation, 1e-13), 1e-4)
        return rows, probes

    @property
    def _is_noisy(self) -> bool:
        """Whether shorter steps have failed to lessen some bend."""
        return bool(np.any(self._tolerated > _GOOD_BEND))

    def _size_of_curve(self, x: Floats, terms: Floats) -> float:
        """The most that doubling a parameter would change the terms, by their first differences."""
        probes = [
            self._probe(x, terms, j, CENTRAL_STEP * length)
            for j, length in enumerate(self._lengths_at(x))
        ]
        return max(norm(own.slopes) * abs(at) for own, at in zip(probes, x, strict=True))

    def _unless_solver_error(self, x: Floats, j: int, probe: Probe) -> Probe:
        """A parameter may do no more than change the solver's steps. It then has no slope."""
        size, least = self._size_of(x, j), _SOLVER_DRIFT * self._solver_error
        reach = size if probe.bend < _USABLE_BEND else probe.step
        is_real = probe.bend == math.inf or norm(probe.slopes) * reach > least
        return probe if is_real else Probe(CENTRAL_STEP * size, 0.0)

    def _size_of(self, x: Floats, j: int) -> float:
        """That of a value, which may be 0 or pass near it."""
        return float(max(abs(x[j]), self._sizes[j] or 1.0))

    def _forget_noise(self, x: Floats) -> None:
        """Ask again for a good bend from every parameter."""
        self._searched_at, self._tolerated = x.copy(), np.full(len(x), _GOOD_BEND)

    def _lengths_at(self, x: Floats) -> Floats:
        """For each parameter, the length over which its slope is thought to change."""
        if self._lengths is None:
            self._sizes = np.abs(x)
            self._lengths = np.array([size or 1.0 for size in self._sizes.tolist()])
        _follow_growth(x, self._sizes, self._lengths)
        return self._lengths

    def _probe(self, x: Floats, terms: Floats, j: int, step: float) -> Probe:
        """A central difference; or a one-sided one, beside a bound or a failure."""
        for a, b in self._offsets(x, j, step):
            at_a, at_b = self._call(moved(x, j, a)), self._call(moved(x, j, b))
            slopes = np.empty(len(terms))
            firsts, seconds, curvature, rise, square = difference(terms, at_a, at_b, a, b, slopes)
            change, bent = abs(a) * math.sqrt(firsts), abs(a) * math.sqrt(seconds)
            if math.isfinite(change + bent):
                if change + bent <= max(
                    _ROUNDING * math.sqrt(square), _SOLVER_NOISE * self._solver_error
                ):
                    return Probe(abs(a), math.nan)
                bend = min(bent / change, _ALL_BEND) if change else _ALL_BEND
                return Probe(abs(a), bend, slopes, curvature, b, rise)
        return Probe(step, math.inf)

    def _search(self, x: Floats, terms: Floats, j: int) -> Probe:
        """The first probe whose bend is tolerated, or else the best that the noise allows."""
        first = self._first_probe(x, terms, j)
        best = self._lengthened_until_seen(x, terms, j, first)
        if math.isnan(best.bend):  # the parameter has no effect
            return Probe(CENTRAL_STEP * self._lengths_at(x)[j], 0.0)
        best, is_tolerated = self._shortened(x, terms, j, best)
        if is_tolerated:
            return best
        # Shorter steps do not help, so the function is noisy, and longer ones will.
        if not best.bend < 1:  # there was nothing but noise
            climb = (self._probe(x, terms, j, first.step * _LONGER**n) for n in range(1, 7))
            best = next((probe for probe in climb if probe.bend < _USABLE_BEND), best)
        best = self._lengthened_past_noise(x, terms, j, best)
        self._tolerated[j] = min(max(3 * best.bend, _GOOD_BEND), LARGE_BEND)
        return best

    def _first_probe(self, x: Floats, terms: Floats, j: int) -> Probe:
        """Over the step that served last. From afar many curves look straight, so a step that is
        long beside the value, or that swamps the terms, must agree with a shorter one."""
        probe = self._probe(x, terms, j, CENTRAL_STEP * self._lengths_at(x)[j])
        for _ in range(6):
            if not probe.bend < math.inf:
                break
            step, change = probe.step, probe.step * norm(probe.slopes)
            if change > 3 * (size := norm(terms)):
                step *= max(0.1 * size / change, 1e-6)
            if 0 < abs(x[j]) < 10 * probe.step:
                step = min(step, 10 * CENTRAL_STEP * abs(x[j]))
            if step == probe.step:
                break
            short = self._probe(x, terms, j, step)
            gap = norm(short.slopes - probe.slopes) / norm(short.slopes) if short.bend < 1 else 0
            if not gap > max(min(10 * short.bend, 0.5), 0.01):
                break
            probe = short
        return probe

    def _lengthened_until_seen(self, x: Floats, terms: Floats, j: int, probe: Probe) -> Probe:
        """Lengthen a step that changes nothing, ever faster, as far as a bound or a failure."""
        for attempt in range(12):
            if not math.isnan(probe.bend):
                break
            step = 1e4 ** max(1, attempt - 4) * probe.step
            if self.tolerance:
                step = min(step, _LONGEST_WITH_SOLVER * self._size_of(x, j))
            longer = self._probe(x, terms, j, step)
            if longer.step < 2 * probe.step or math.isinf(longer.bend):
                break
            probe = longer
        return probe

    def _shortened(self, x: Floats, terms: Floats, j: int, best: Probe) -> tuple[Probe, bool]:
        """Shorten the step while that helps. Also: whether it reached a tolerated bend."""
        latest = best
        for _ in range(20):
            if best.bend <= self._tolerated[j]:
                return best, True
            step, factor = latest.step, min(max(CENTRAL_STEP / latest.bend, 1e-3), 0.1)
            latest = self._probe(x, terms, j, step * factor)
            if latest.bend < best.bend:
                best = latest
            elif math.isnan(latest.bend) or latest.step > step / 2 or best.bend < _USABLE_BEND:
                break
        return best, False

    def _lengthened_past_noise(self, x: Floats, terms: Floats, j: int, best: Probe) -> Probe:
        """Lengthen the step until two in a row have not lessened the bend."""
        latest = best
        for _ in range(10):
            latest = self._probe(x, terms, j, _LONGER * latest.step)
            if latest.bend < best.bend:
                best = latest
            elif latest.step > (_LONGER**2 - 1) * best.step or not latest.bend < LARGE_BEND:
                break
            if best.bend < 0.1 * _GOOD_BEND:
                break
        return latest if best.bend < latest.bend < _SLIGHT_BEND else best

    def _confirmed(self, x: Floats, terms: Floats, j: int, probe: Probe) -> Probe:
        """A share of a value with a large offset, such as a date, can span many periods or a narrow
        peak, which averages the slope away. Then two shorter steps agree on a steeper one, as they
        do not in noise."""
        if not probe.offset or probe.step <= _LONGER * self._confirmed_steps.get(j, 0.0):
            return probe
        if not _may_span_a_feature(probe, terms):
            return probe
        longer = probe
        while (short := self._probe(x, terms, j, _SHORTER * longer.step)).offset:
            size = norm(short.slopes)
            # Across a feature a shorter step bends more, and within one it bends less.
            is_within = short.bend < min(max(longer.bend, _STRAIGHT), _SAME_SLOPE)
            if is_within and norm(short.slopes - longer.slopes) <= _SAME_SLOPE * size:
                # A noisy solver is smooth over the shortest steps, where its slope is a little off.
                least = _SAME_NOISY_SLOPE if self._tolerated[j] > _GOOD_BEND else _SAME_SLOPE
                is_other = norm(short.slopes - probe.slopes) > least * size
                if is_other and size > norm(probe.slopes):
                    probe, self._tolerated[j] = short, _GOOD_BEND
                break
            if short.step > 0.5 * longer.step:  # the last digit of the value
                break
            longer = short
        self._confirmed_steps[j] = probe.step
        return probe


def _may_span_a_feature(probe: Probe, terms: Floats) -> bool:
    """False if the step is seen to be short: it changes little, and bends by far less than one
    term."""
    change, size = probe.step * norm(probe.slopes), norm(terms)
    is_bent = probe.bend > _GOOD_BEND or probe.bend * change > _GOOD_BEND * size / len(terms) ** 0.5
    return is_bent or change > size or len(terms) < _FEW_TERMS

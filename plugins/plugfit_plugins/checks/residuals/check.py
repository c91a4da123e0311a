"""What the residuals themselves say about a fit that has no goodness of fit to judge it by.

One quick pass picks out the few fits whose residuals are correlated, of very unequal size, or
hardly smaller than the data's own spread. Only those are looked at closely.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit import DataObjective, Verdicts
from plugfit.cost import Cost, CostPart
from plugfit.inputs import offers
from plugfit.kernels import Floats, In1, In2, Ints, IntsIn1, IntsOut1, summing_kernel
from plugfit.verdict import (
    AT_BOUND,
    NEAR,
    PATTERNED,
    UNCONVERGED,
    UNDETERMINED,
    UNEVEN,
    UNEXPLAINED,
    Finding,
)

from .uneven import among_points, among_sets

# What the quick pass finds, as bits.
_CORRELATED, _PLAINLY_CORRELATED, _PATTERNED, _UNEQUAL, _FAINT, _UNSORTED = 1, 2, 4, 8, 16, 32
_CORRELATION = 0.5  # of neighbours: more than a slightly imperfect model or a filter leaves
_SIGNIFICANT = 3.5  # standard deviations of that correlation, so one false alarm in 4,000
# A weaker pattern flags nothing, but is worth a search: noise shows one in 7,000 fits at most.
_WEAK_CORRELATION, _WEAKLY_SIGNIFICANT = 0.25, 3.25
_KURTOSIS = 4.0  # noise has 3, and scatter uneven enough to double an error has 6 or more
_FAINT_GAIN = 25.0  # a χ² below a constant's that a search can find in pure noise
_INSIGNIFICANT = 0.05  # the p-value of such a gain, above which the curve explains nothing
# The residuals' mean square over that about a constant, from which a curve explains nothing. A
# robust loss may rightly pass by all that varies, as a baseline does under peaks; and where the
# correlation may be chance, the curve must be far worse than the constant.
_NOTHING, _WORSE, _FAR_WORSE = 0.95, 1.5, 3.0
_SAME_SIGNS = (
    0.4  # the correlation of neighbours' signs that a misfit has, and uneven noise has not
)
# How far the cost's rise over three errors is off a parabola's: for a model that is not linear, and
# for one whose errors then fail.
_NOT_LINEAR, _NO_PARABOLA = 0.005, 0.25
_ROUNDING = 1e-11  # of y: residuals this small are neither noise nor a pattern
_LONGEST_SORT = 20_000  # rows; past it, sorting takes longer than the fit
_NO_X, _NO_Y, _NO_COUNTS = np.zeros(0), np.zeros((0, 0)), np.zeros(0, np.int64)


@summing_kernel
def _screen(residuals: In2, x: In1, y: In2, counts: IntsIn1, findings: IntsOut1) -> int:
    """Note what is odd about each row of residuals. Returns all the findings together.

    `y` has one row for all, one for each, or none. `counts` are the rows' lengths, if they vary.
    """
    rises = falls = together = 0
    for i in range(len(x) - 1):
        rises += x[i + 1] > x[i]
        falls += x[i + 1] < x[i]
    for item in range(len(residuals)):
        r, count = residuals[item], counts[item] if len(counts) else residuals.shape[1]
        squares = neighbours = fourths = 0.0
        for i in range(count):
            squares += r[i] * r[i]
        inverse = 1 / (squares + 1e-300)
        for i in range(count):
            fourths += (r[i] * r[i] * inverse) ** 2
        for i in range(count - 1):
            neighbours += r[i] * r[i + 1]
        correlation = neighbours * inverse
        significance = correlation * np.sqrt(count)
        found = _UNEQUAL if count * fourths > _KURTOSIS else 0
        if correlation > _CORRELATION:
            found |= _CORRELATED | (_PLAINLY_CORRELATED if significance > _SIGNIFICANT else 0)
        if correlation > _WEAK_CORRELATION and significance > _WEAKLY_SIGNIFICANT:
            found |= _PATTERNED
        if len(y):
            own, total, spread = y[item if len(y) > 1 else 0], 0.0, 0.0
            for i in range(count):
                total += own[i] - own[0]
                spread += (own[i] - own[0]) ** 2
            if (spread - total * total / count - squares) * inverse * count < _FAINT_GAIN:
                found |= _FAINT
        findings[item] = found
        together |= found
    return together | (_UNSORTED if rises and falls else 0)


class _Fits(NamedTuple):
    """Some fits of one data set. Absent points have residuals of 0, and NaN in `observed`."""

    part: CostPart
    rows: Ints  # their places among the verdicts
    points: Floats
    sets: Ints
    residuals: Floats
    observed: Floats
    findings: Ints

    def where(self, chosen: Any) -> _Fits:
        if chosen.all():
            return self
        part, rows, points, sets, *others = self
        sets = sets[chosen] if len(sets) else sets
        return _Fits(part, rows[chosen], points[chosen], sets, *(own[chosen] for own in others))

    def having(self, finding: int) -> _Fits:
        return self.where(self.findings & finding != 0)


def _plain_residuals(objective: Any, values: Any) -> Any:
    return objective.data.y - objective.predict(values)


def _is_chi2(cost: Cost) -> bool:
    """Then the cost itself tells how good the fit is."""
    is_plain = cost.is_one_part and not cost.parts[0].can.has_own_statistics
    return is_plain and cost.has_residuals and not cost.scaled


@attrs.frozen
class Residuals:
    """Marks the fits whose residuals are no noise, and doubts those that this makes wrong."""

    def applies(self, cost: Cost) -> bool:
        return cost.spec.needs_errors and not cost.is_bare and not _is_chi2(cost)

    def check(self, cost: Cost, verdicts: Verdicts, sets: Ints) -> Iterator[Finding]:
        if verdicts.known_p_values is not None:
            return
        for part in cost.parts:
            objective = part.objective
            if not isinstance(objective, DataObjective) or objective.data.y is None:
                continue
            if is_least_squares := part.can.unknown_scatter:
                evaluator = part.evaluator
            elif part.terms.squared and not part.can.sandwich:
                continue  # its errors are stated
            else:
                evaluator = part.evaluator_of(_plain_residuals, weighted=True)
            points = part.own_points(verdicts.points)
            residuals = evaluator.terms(points, sets)
            are_in_units_of_y = objective.data.sigma is objective.data.covariance is None
            findings = _findings(part, residuals, sets, cost.scaled and are_in_units_of_y)
            if findings is None:
                continue
            rows = np.flatnonzero(findings * (verdicts.doubts & UNCONVERGED == 0))
            own_sets = sets[rows] if len(sets) else sets
            observed = _observed(part, own_sets, len(rows))
            fits = _Fits(
                part, rows, points[rows], own_sets, residuals[rows], observed, findings[rows]
            )
            sizes = np.nanmax(np.abs(observed), axis=1)
            fits = fits.where(np.abs(fits.residuals).max(axis=1) > _ROUNDING * sizes)
            found = np.bitwise_or.reduce(fits.findings)
            yield Finding(PATTERNED, fits.rows[fits.findings & _PATTERNED != 0])
            if found & _CORRELATED:
                yield from _check_correlated(fits.having(_CORRELATED), verdicts, len(cost.parts))
            if found & _FAINT:
                yield from _check_faint(fits.having(_FAINT), verdicts, cost)
            if found & _UNEQUAL and is_least_squares:
                yield from _check_unequal(fits.having(_UNEQUAL), verdicts, len(cost.parts))
        for group in cost.noise_groups:
            if len(group.parts) > 1:
                yield from _check_pooled([cost.parts.index(part) for part in group.parts], verdicts)


def _findings(part: CostPart, residuals: Floats, sets: Ints, compares_y: bool) -> Ints | None:
    """For each fit, what is odd about its residuals in the order of x. None if nothing is."""
    data, batches, (fits, count) = part.objective.data, part.terms.batch, residuals.shape
    findings, y, counts = np.empty(fits, np.int64), _NO_Y, _NO_COUNTS
    is_vector = type(data.x) is np.ndarray and data.x.shape == (count,) and data.x.dtype == float
    x = data.x if is_vector and count <= _LONGEST_SORT else _NO_X
    if not batches and data.y.shape == (count,):  # the common case, quickly
        y = data.y[None] if compares_y else y
    elif compares_y or "weights" in batches:
        observed = _observed(part, sets, fits)
        y = observed if compares_y else y
    if "weights" in batches:  # close the gaps, as a single fit does
        order = np.argsort(np.where(np.isnan(observed), np.inf, x if len(x) else 0), stable=True)
        counts, x = np.count_nonzero(~np.isnan(observed), axis=1), _NO_X
        residuals = np.take_along_axis(residuals, order, 1)
        y = np.take_along_axis(y, order, 1) if compares_y else y
    together = _screen(residuals, x, y, counts, findings)
    if together & _UNSORTED:
        together = _screen(residuals.take(x.argsort(), axis=1), _NO_X, y, counts, findings)
    return findings if together else None


def _observed(part: CostPart, sets: Ints, count: int) -> Floats:
    """Each fit's y, laid out as its residuals are, with NaN for the points that it lacks."""
    batches, data = part.terms.batch, part.objective.data
    chosen = sets if len(sets) else np.zeros(count, int)
    y = batches["y"].take(chosen, 0) if "y" in batches else np.tile(data.y.ravel(), (count, 1))
    y = y.reshape(count, len(data))
    y = np.hstack([y.real, y.imag]) if y.dtype.kind == "c" else y
    if "weights" not in batches:
        return y
    is_present = batches["weights"].take(chosen, 0).reshape(count, len(data)) > 0
    return np.where(np.tile(is_present, y.shape[1] // len(data)), y, np.nan)


def _doubt(verdicts: Verdicts, rows: Ints, bit: int) -> Finding:
    """A bound that binds explains odd residuals, and has a flag of its own."""
    return Finding(bit, rows[verdicts.doubts[rows] & AT_BOUND == 0])


def _left_over(fits: _Fits) -> Floats:
    """The residuals' mean square over that about a constant. Outliers count only if they do in
    the fit."""
    objective, residuals, observed = fits.part.objective, fits.residuals, fits.observed
    if offers(objective).unknown_scatter and objective.data.given != [
        "y"
    ]:  # they were standardised
        plain = fits.part.evaluator_of(_plain_residuals, weighted=True)
        residuals = plain.terms(fits.points, fits.sets)
    average: Any = np.nanmean if offers(objective).unknown_scatter else np.nanmedian
    spread = average((observed - average(observed, axis=1, keepdims=True)) ** 2, axis=1)
    return average(np.where(np.isnan(observed), np.nan, residuals) ** 2, axis=1) / spread


def _check_correlated(fits: _Fits, verdicts: Verdicts, data_sets: int) -> Iterator[Finding]:
    """Among many data sets one looks odd by chance, so the evidence must be that much stronger."""
    left = _left_over(fits)
    limit = _NOTHING if fits.part.can.unknown_scatter else _WORSE
    limits = np.where(fits.findings & _PLAINLY_CORRELATED, limit, _FAR_WORSE * data_sets)
    is_the_mean = (np.abs(left - 1) < NEAR**2) & (fits.points.shape[1] == 1)
    yield _doubt(verdicts, fits.rows[(left > limits) & ~is_the_mean], UNEXPLAINED)
    yield Finding(PATTERNED, fits.rows[left > data_sets])


def _check_faint(fits: _Fits, verdicts: Verdicts, cost: Cost) -> Iterator[Finding]:
    """A curve that is lost in the noise has errors that hold only if it is nearly linear."""
    fits = fits.where(verdicts.doubts[fits.rows] & UNDETERMINED == 0)
    if not len(fits.rows) or len(cost.evaluator.linear) == cost.k:
        return
    roots = verdicts.roots[fits.rows]
    moves = 3 * roots.mT @ roots / verdicts.errors[fits.rows, :, None]  # three errors of each
    ends = fits.points[:, None] + np.concatenate([moves, -moves], axis=1)
    inside = np.clip(np.nan_to_num(ends), *cost.parameters.limits)
    costs = cost.evaluator.costs(inside.reshape(-1, cost.k), fits.sets.repeat(2 * cost.k))
    count = np.count_nonzero(~np.isnan(fits.observed), axis=1)
    dof, least = np.maximum(count - cost.k, 1), verdicts.costs[fits.rows]
    rises = (costs.reshape(len(ends), -1) / least[:, None] - 1) * dof[:, None] / 9
    rises = np.where((inside == ends).all(axis=2), rises, np.nan).reshape(len(ends), 2, cost.k)
    yield Finding(PATTERNED, fits.rows[np.any(np.abs(rises - 1) > _NOT_LINEAR, axis=(1, 2))])
    # Mere skew cancels between the sides, but the cost of a lost curve levels off on both.
    is_lost = np.any(np.abs(rises.mean(axis=1) - 1) > _NO_PARABOLA, axis=1)
    extra = max(cost.k - 1, 1)
    chances = special.fdtrc(extra, dof, np.maximum(1 / _left_over(fits) - 1, 0) * dof / extra)
    yield _doubt(verdicts, fits.rows[is_lost & (chances > _INSIGNIFICANT)], UNEXPLAINED)


def _check_unequal(fits: _Fits, verdicts: Verdicts, data_sets: int) -> Iterator[Finding]:
    # A misfit says little about the scatter.
    signs = np.sign(fits.residuals)
    has_runs = np.mean(signs[:, 1:] * signs[:, :-1], axis=1) > _SAME_SIGNS
    fits = fits.where(~(has_runs & (fits.findings & _CORRELATED != 0)))
    if len(fits.rows):
        part, roots = fits.part, fits.part.own_points(verdicts.roots[fits.rows])
        jacobians = part.evaluator.jacobians(fits.points, fits.sets)
        is_uneven = among_points(jacobians, roots, ~np.isnan(fits.observed), data_sets)
        yield _doubt(verdicts, fits.rows[is_uneven], UNEVEN)


def _check_pooled(places: list[int], verdicts: Verdicts) -> Iterator[Finding]:
    assert verdicts.part_costs is not None and verdicts.part_dofs is not None
    is_uneven = among_sets(verdicts.part_costs[:, places], verdicts.part_dofs[:, places])
    yield _doubt(verdicts, np.flatnonzero(is_uneven & verdicts.converged), UNEVEN)


@pf.hookimpl
def plugfit_checks() -> dict[str, type]:
    return {"residuals": Residuals}

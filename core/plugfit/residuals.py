"""What the residuals themselves say about a fit that has no goodness of fit to judge it by.

One quick pass picks out the few fits whose residuals are correlated or of very unequal size. Only
those are looked at closely.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from .curvature import AT_LOWER, AT_UPPER, NEAR, UNCONVERGED, UNEVEN, UNEXPLAINED
from .engine.jit import Floats, In1, In2, Ints, IntsOut1, summing_kernel
from .objective import DataObjective, has_unknown_scatter

if TYPE_CHECKING:
    from .cost import Cost
    from .part import Part
    from .verdict import Verdicts

_CORRELATED, _PLAINLY_CORRELATED, _UNEQUAL, _UNSORTED = 1, 2, 4, 8  # what the quick pass finds
_CORRELATION = 0.5  # of neighbours: more than a slightly imperfect model or a filter leaves
_SIGNIFICANT = 3.5  # standard deviations of that correlation, so one false alarm in 4,000
# A fainter pattern flags nothing, but is worth a search: noise shows one in 7,000 fits at most.
_PATTERNED, _FAINT_CORRELATION, _FAINTLY_SIGNIFICANT = 16, 0.25, 3.25
_KURTOSIS = 4.0  # noise has 3, and scatter uneven enough to double an error has 6 or more
_UNEVEN = 1.8  # errors seen to be off by this factor may well be off by 2
# The chance that one test calls even scatter uneven. It is as small as that of a false χ² flag,
# except where too few points could ever give such evidence.
_CHANCE, _CHANCE_WITH_FEW, _POINTS_PER_DECADE = 1e-7, 1e-3, 5
# The residuals' mean square over that about a constant, from which a curve explains nothing. A
# robust loss may rightly pass by all that varies, as a baseline does under peaks; and where the
# correlation may be chance, the curve must be far worse than the constant.
_NOTHING, _WORSE, _FAR_WORSE = 0.95, 1.5, 3.0
_ROUNDING = 1e-11  # of y: residuals this small are neither noise nor a pattern
_LONGEST_SORT = 20_000  # rows; past it, sorting takes longer than the fit
_NO_X = np.zeros(0)


@summing_kernel
def _screen(residuals: In2, x: In1, findings: IntsOut1) -> int:
    """Note what is odd about each row of residuals. Returns all the findings together."""
    count, rises, together = residuals.shape[1], 0, 0
    for i in range(len(x) - 1):
        rises += x[i + 1] > x[i]
    falls = 0
    for i in range(len(x) - 1):
        falls += x[i + 1] < x[i]
    for item in range(len(residuals)):
        r = residuals[item]
        squares = neighbours = fourths = 0.0
        for i in range(count):
            squares += r[i] * r[i]
        inverse = 1 / (squares + 1e-300)
        for i in range(count):
            fourths += (r[i] * r[i] * inverse) ** 2
        for i in range(count - 1):
            neighbours += r[i] * r[i + 1]
        correlation = neighbours * inverse
        found = _UNEQUAL if count * fourths > _KURTOSIS else 0
        if correlation > _CORRELATION:
            found |= _CORRELATED
            if correlation**2 * count > _SIGNIFICANT**2:
                found |= _PLAINLY_CORRELATED
        if correlation > _FAINT_CORRELATION and correlation**2 * count > _FAINTLY_SIGNIFICANT**2:
            found |= _PATTERNED
        findings[item] = found
        together |= found
    return together | (_UNSORTED if rises and falls else 0)


def _plain_residuals(objective: Any, values: Any) -> Any:
    return objective.data.y - objective.predict(values)


def check(cost: Cost, verdicts: Verdicts, sets: Ints) -> None:
    """Mark the fits whose residuals are no noise, and doubt those that this makes wrong."""
    for part in cost.parts:
        objective = part.objective
        if not isinstance(objective, DataObjective) or objective.data.y is None:
            continue
        if has_unknown_scatter(objective):
            evaluator = part.evaluator
        elif part.squared and not hasattr(objective, "sandwich"):
            continue  # its errors are stated
        else:
            evaluator = part.evaluator_of(_plain_residuals, True, weighted=True)
        residuals = evaluator.terms(part.own_points(verdicts.points), sets)
        findings = _findings(residuals, objective.data.x)
        if findings is None:
            continue
        findings[(verdicts.doubts & UNCONVERGED) != 0] = 0
        if findings.any():
            _look_closely(part, verdicts, sets, residuals, findings, len(cost.parts))


def _findings(residuals: Floats, x: Any) -> Ints | None:
    """For each fit, what is odd about its residuals in the order of x. None if nothing is."""
    count, findings = residuals.shape[1], np.empty(len(residuals), np.int64)
    can_sort = type(x) is np.ndarray and x.shape == (count,) and x.dtype == float
    together = _screen(residuals, x if can_sort and count <= _LONGEST_SORT else _NO_X, findings)
    if together & _UNSORTED:
        together = _screen(residuals.take(x.argsort(), axis=1), _NO_X, findings)
    return findings if together else None


def _look_closely(
    part: Part,
    verdicts: Verdicts,
    sets: Ints,
    residuals: Floats,
    findings: Ints,
    data_sets: int,
) -> None:
    """Among many data sets one looks odd by chance, so the evidence must be that much stronger."""
    is_least_squares = has_unknown_scatter(part.objective)
    rows = np.flatnonzero(findings)
    points, own_sets = part.own_points(verdicts.points[rows]), sets[rows] if len(sets) else sets
    observed, residuals = _observed(part, own_sets, len(rows)), residuals[rows]
    is_real = np.abs(residuals).max(axis=1) > _ROUNDING * np.nanmax(np.abs(observed), axis=1)
    findings = findings[rows] * is_real

    if len(some := np.flatnonzero(findings & _CORRELATED)):
        if is_least_squares and part.objective.data.given != ["y"]:  # those were standardised
            plain = part.evaluator_of(_plain_residuals, True, weighted=True)
            residuals = plain.terms(points, own_sets)
        is_plain = (findings[some] & _PLAINLY_CORRELATED) != 0
        left = _left_over(residuals[some], observed[some], is_least_squares)
        is_lost = left > np.where(
            is_plain, _NOTHING if is_least_squares else _WORSE, _FAR_WORSE * data_sets
        )
        is_the_mean = (np.abs(left - 1) < NEAR**2) & (points.shape[1] == 1)
        _doubt(verdicts, rows[some[is_lost & ~is_the_mean]], UNEXPLAINED)
        verdicts.mark_patterned(rows[some[left > data_sets]], True)
    verdicts.mark_patterned(rows[(findings & _PATTERNED) != 0], True)

    # Correlated residuals show the model's misfit, and say little about the scatter.
    is_unequal = findings & (_UNEQUAL | _CORRELATED) == _UNEQUAL
    if is_least_squares and len(some := np.flatnonzero(is_unequal)):
        jacobians = part.evaluator.jacobians(points[some], own_sets[some] if len(sets) else sets)
        roots = part.own_roots(verdicts.roots[rows[some]])
        errors = verdicts.errors[rows[some]]
        errors = errors if part.places is None else errors[:, part.places]
        is_uneven = _is_uneven(jacobians, roots, errors, np.isfinite(observed[some]), data_sets)
        _doubt(verdicts, rows[some[is_uneven]], UNEVEN)


def _doubt(verdicts: Verdicts, rows: Ints, bit: int) -> None:
    """A bound that binds explains odd residuals, and has a flag of its own."""
    verdicts.doubts[rows] |= bit * (verdicts.doubts[rows] & (AT_LOWER | AT_UPPER) == 0)


def _observed(part: Part, sets: Ints, count: int) -> Floats:
    """Each fit's y, laid out as its residuals are, with NaN for the points that it lacks."""
    batches, chosen = part.batches, sets if len(sets) else np.zeros(count, int)
    y = batches["y"][chosen] if "y" in batches else np.array([part.objective.data.y] * count)
    parts = [y.real, y.imag] if y.dtype.kind == "c" else [y]
    if "weights" in batches:
        is_present = batches["weights"][chosen].reshape(y.shape) > 0
        parts = [np.where(is_present, own, np.nan) for own in parts]
    return np.hstack([own.reshape(count, -1) for own in parts])


def _left_over(residuals: Floats, observed: Floats, is_least_squares: bool) -> Floats:
    """The residuals' mean square over that about a constant. Outliers count only if they do in
    the fit."""
    average: Any = np.nanmean if is_least_squares else np.nanmedian
    spread = average((observed - average(observed, axis=1, keepdims=True)) ** 2, axis=1)
    return average(np.where(np.isnan(observed), np.nan, residuals) ** 2, axis=1) / spread


def _is_uneven(
    jacobians: Floats, roots: Floats, errors: Floats, is_present: Any, data_sets: int
) -> Any:
    """Whether errors from each point's own residual (White 1980) are far larger than the fit's."""
    slopes, squares = jacobians[:, :-1], jacobians[:, -1] ** 2
    whitened = roots @ slopes
    # How far each parameter moves with each point, as shares of its variance.
    shares = (roots.mT @ whitened) ** 2
    leverages = np.square(whitened).sum(axis=1)
    count = is_present.sum(axis=1, keepdims=True)
    dof = np.maximum(count - slopes.shape[1], 1)
    variances = squares.sum(axis=1, keepdims=True) / dof
    share_of_set = shares.sum(axis=2) / variances / errors**2
    shares /= shares.sum(axis=2, keepdims=True)
    free = np.maximum(1 - leverages / variances, 1 / count)
    relative = squares / variances / free
    # The fit bends towards a noisy point of high leverage, so divide once more (HC3).
    ratios = (shares @ (relative / free)[:, :, None])[:, :, 0]
    is_far_off = 1 + share_of_set * (ratios - 1) > _UNEVEN**2
    for item, j in np.argwhere(is_far_off):
        own = is_present[item]
        is_far_off[item, j] = _differ(relative[item, own], shares[item, j, own], data_sets)
    return is_far_off.any(axis=1)


def _differ(squares: Floats, shares: Floats, data_sets: int) -> bool:
    """Whether the points with the largest shares scatter more than the rest, by F tests."""
    count, running = len(squares), squares[np.argsort(-shares)].cumsum()
    firsts = np.maximum(count // np.array([2, 4, 8, 32]), 1)
    among, beyond = running[firsts - 1], running[-1] - running[firsts - 1]
    ratios = (among / firsts) / (beyond / (count - firsts))
    chance = np.clip(0.1 ** (count / _POINTS_PER_DECADE), _CHANCE, _CHANCE_WITH_FEW)
    return bool(special.fdtrc(firsts, count - firsts, ratios).min() < chance / data_sets)

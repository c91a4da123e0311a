"""Tell when a curve explains nothing, or leaves a pattern that a better minimum might not."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import Floats, Ints
from plugfit.verdict import (
    NEAR,
    PATTERNED,
    UNDETERMINED,
    UNEXPLAINED,
    Finding,
)

from .screening import PLAINLY_CORRELATED
from .suspects import Suspects, plain_residuals, unless_at_bound

_INSIGNIFICANT = 0.05  # the p-value of such a gain, above which the curve explains nothing
# The residuals' mean square over that about a constant, from which a curve explains nothing. A
# robust loss may rightly pass by all that varies, as a baseline does under peaks; and where the
# correlation may be chance, the curve must be far worse than the constant.
_NOTHING, _WORSE, _FAR_WORSE = 0.95, 1.5, 3.0
_REACH = 3  # errors: as far as an interval is likely to be quoted
# How far the cost's rise there is off a parabola's: for a model that is not linear, and for one
# whose errors then fail.
_NOT_LINEAR, _NO_PARABOLA = 0.005, 0.25


def check_correlated(fits: Suspects, verdicts: pf.Verdicts, data_sets: int) -> Iterator[Finding]:
    """For correlated residuals. Among many data sets, the evidence must be that much stronger."""
    left = _unexplained_share(fits)
    limit = _NOTHING if fits.part.can.unknown_scatter else _WORSE
    limits = np.where(fits.symptoms & PLAINLY_CORRELATED, limit, _FAR_WORSE * data_sets)
    is_the_mean = (np.abs(left - 1) < NEAR**2) & (fits.points.shape[1] == 1)
    yield unless_at_bound(UNEXPLAINED, verdicts, fits.rows[(left > limits) & ~is_the_mean])
    yield Finding(PATTERNED, fits.rows[left > data_sets])


def check_faint(fits: Suspects, verdicts: pf.Verdicts, cost: Cost) -> Iterator[Finding]:
    """A curve that is lost in the noise has errors that hold only if it is nearly linear."""
    fits = fits.where(verdicts.doubts[fits.rows] & UNDETERMINED == 0)
    if not len(fits.rows) or len(cost.evaluator.linear) == cost.k:
        return
    dof = np.maximum(np.count_nonzero(~np.isnan(fits.observed), axis=1) - cost.k, 1)
    rises = _relative_rises(fits, verdicts, cost, dof)
    yield Finding(PATTERNED, fits.rows[np.any(np.abs(rises - 1) > _NOT_LINEAR, axis=(1, 2))])
    # Mere skew cancels between the sides, but the cost of a lost curve levels off on both.
    is_lost = np.any(np.abs(rises.mean(axis=1) - 1) > _NO_PARABOLA, axis=1)
    extra = max(cost.k - 1, 1)  # parameters beyond a constant's, for an F test against that
    gains = np.maximum(1 / _unexplained_share(fits) - 1, 0)
    p_values = special.fdtrc(extra, dof, gains * dof / extra)
    yield unless_at_bound(UNEXPLAINED, verdicts, fits.rows[is_lost & (p_values > _INSIGNIFICANT)])


def _relative_rises(fits: Suspects, verdicts: pf.Verdicts, cost: Cost, dof: Ints) -> Floats:
    """The rise to each side of each parameter over a parabola's: (m, 2, k), NaN past a bound."""
    roots = verdicts.roots[fits.rows]
    moves = _REACH * roots.mT @ roots / verdicts.errors[fits.rows, :, None]
    ends = fits.points[:, None] + np.concatenate([moves, -moves], axis=1)
    inside = cost.parameters.clip(np.nan_to_num(ends))
    costs = cost.evaluator.costs(inside.reshape(-1, cost.k), fits.sets.repeat(2 * cost.k))
    least = verdicts.costs[fits.rows, None]
    rises = (costs.reshape(len(ends), -1) / least - 1) * dof[:, None] / _REACH**2
    return np.where((inside == ends).all(axis=2), rises, np.nan).reshape(len(ends), 2, cost.k)


def _unexplained_share(fits: Suspects) -> Floats:
    """The residuals' mean square over that about a constant; the median for a robust loss."""
    part, residuals, observed = fits.part, fits.residuals, fits.observed
    are_standardised = part.can.unknown_scatter and part.objective.data.given != ["y"]
    if are_standardised or (part.can.standardised and not part.terms.squared):
        residuals = part.evaluator_of(plain_residuals, weighted=True).terms(fits.points, fits.sets)
    takes_mean = part.can.unknown_scatter or part.objective.data.censored is not None
    average: Callable[..., Floats] = np.nanmean if takes_mean else np.nanmedian
    spread = average((observed - average(observed, axis=1, keepdims=True)) ** 2, axis=1)
    return average(np.where(np.isnan(observed), np.nan, residuals) ** 2, axis=1) / spread

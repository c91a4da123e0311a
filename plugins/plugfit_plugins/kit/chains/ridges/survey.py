"""The ridges of one posterior that may hold probability, and a typical point of it."""

import functools
import weakref
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats, Ints

from ..plateaus.plateau import Plateau
from ..posterior import Posterior
from .funnels import descended, scales_at
from .ridge import Ridge
from .screening import doubts_of_lines
from .slices import newton_steps, refusals_ignored, settled
from .symptoms import has_symptoms
from .tracing import traced

# Each slice takes about k³ operations, so with many parameters only the most doubtful lead.
_WORK, _FEWEST_LEADERS, _MOST_LEADERS = 1e6, 2, 12
_ENOUGH_EVALUATIONS = 500  # of a compiled cost, after which no further ridge is begun
_MOST_SCALES = 3  # that lead ridges. Any others are only held.
# Beyond so many parameters, the Hessians of a survey may take longer than nuts does.
_MOST_ON_SPEC = 12
_ONE_SIGMA = np.array([0.16, 0.5, 0.84])
_FAR_FROM_MODE, _FAR_SHARE = 30.0, 0.001  # errors; and the probability beyond them that matters
_NARROW_NECK = 10.0  # times, which is about what one Hamiltonian step size can span
_MOST_PASSES = 2  # over the scales, to find their centre
_ATYPICAL = 0.02  # a mode with less than this of the probability beyond it is no place to start


class Funnel(NamedTuple):
    """A posterior with scales, seen from where its probability is.

    Attributes:
        centre: the scales at their medians, and the other parameters at their best for those.
        widths: the scales', and 0 for the others.
        ridges: those that the scales lead.
    """

    centre: Floats
    widths: Floats
    ridges: list[Ridge]

    @property
    def misleads_optimizers(self) -> bool:
        """Whether the density is highest where there is almost no probability."""
        below = (own.masses[own.middles < own.densest].sum() for own in self.ridges)
        return any(min(share, 1 - share) < _ATYPICAL for share in below)


class Survey(NamedTuple):
    """What is known of a posterior before any chain has run.

    Attributes:
        ridges: those of the scales, and those that did not plainly fall away.
        necks: those of scales over whose range other parameters' widths change manyfold.
        to_jump_along: those with a neck or a plateau, which would defeat steps of one size.
        start: a centre and axes for chains, if the fit's own are of no use.
        make_later: if the survey is yet to be made, a function to make it round a typical point.
        plateau: one on which many parameters are loose. A sampler adds it, from `plateau_of`.
    """

    ridges: tuple[Ridge, ...] = ()
    necks: tuple[Ridge, ...] = ()
    to_jump_along: tuple[Ridge, ...] = ()
    start: tuple[Floats, Floats] | None = None
    make_later: "Callable[[Floats], Survey] | None" = None
    plateau: Plateau | None = None


# The sampler and the verdict on its draws, however often they are extended, share one survey.
_SURVEYS: weakref.WeakKeyDictionary[pf.Result, Survey] = weakref.WeakKeyDictionary()


def is_large(posterior: Posterior) -> bool:
    """Whether chains should run first, and their draws show if it needs a survey."""
    problem = posterior.problem
    return posterior.k > _MOST_ON_SPEC and problem.compiled and not problem.has_residuals


@np.errstate(all="ignore")
def survey_of(
    result: pf.Result, posterior: Posterior | None = None, draws: Floats | None = None
) -> Survey:
    """Of a fit's posterior, which the caller may have at hand. Raises InputError if it has none.

    A large one's is deferred, unless `draws` of shape (count, k) show symptoms of ridges.
    """
    if (survey := _SURVEYS.get(result)) is not None:
        return survey
    posterior = posterior or Posterior.of(result, None)
    if is_large(posterior) and not _is_in_neck(result, posterior):
        make_later = functools.partial(_survey_round, result, posterior)
        if draws is not None and has_symptoms(posterior, draws):
            return make_later(draws.mean(axis=0))
        return Survey(make_later=make_later)
    survey = _SURVEYS[result] = _surveyed(posterior, _funnel_of(result, posterior))
    return survey


def _survey_round(result: pf.Result, posterior: Posterior, point: Floats) -> Survey:
    funnel, survey = funnel_from(posterior, point), Survey()
    if funnel is not None:
        survey = _surveyed(posterior, funnel)
    elif (mode := settled(posterior, point, np.arange(posterior.k))) is not None:
        survey = _surveyed(posterior.centred_on(mode.point, mode.axes), None)
    _SURVEYS[result] = survey
    return survey


def _is_in_neck(result: pf.Result, posterior: Posterior) -> bool:
    """Whether the fit has moved away from the probability, so that chains cannot start there."""
    start = result.solution.cost.parameters.start
    if np.array_equal(start, posterior.centre):
        return False
    points = (off_bounds(posterior, point) for point in (start, posterior.centre))
    at_start, at_mode = (_log_mass(posterior, point) for point in points)
    return at_start > at_mode


def _funnel_of(result: pf.Result, posterior: Posterior) -> Funnel | None:
    """A fit may have ended so deep in a neck that only its start shows the way."""
    if posterior.problem.has_residuals:  # a sum of squares has no infinite density
        return None
    mode = off_bounds(posterior, posterior.centre)
    start = off_bounds(posterior, result.solution.cost.parameters.start)
    with refusals_ignored():
        has_scales = scales_at(posterior, mode).any()
        if result.ok and not has_scales:
            return None
        for origin in sorted([mode, start], key=lambda point: -_log_mass(posterior, point)):
            funnel = funnel_from(posterior, origin) if has_scales or origin is start else None
            if funnel and (origin is mode or funnel.misleads_optimizers):
                return funnel
    return None


def _log_mass(posterior: Posterior, point: Floats) -> float:
    """Roughly, the probability round a point."""
    first = next(newton_steps(posterior, point, np.arange(posterior.k)), None)
    return first.log_marginal if first else -np.inf


def _surveyed(posterior: Posterior, funnel: Funnel | None) -> Survey:
    if funnel is None:
        centre = off_bounds(posterior, posterior.centre)
        return _along_lines(posterior, centre, np.arange(posterior.k), posterior.axes)
    free = np.flatnonzero(funnel.widths == 0)
    if (across := settled(posterior, funnel.centre, free)) is None:
        return Survey(tuple(funnel.ridges))
    axes = np.diag(funnel.widths)
    axes[np.ix_(free, free)] = across.axes
    posterior = posterior.centred_on(across.point, axes)
    others = _along_lines(posterior, across.point, free, across.axes)
    ridges = tuple(funnel.ridges)
    necks = tuple(own for own in ridges if own.narrowing > _NARROW_NECK)
    to_jump_along = ridges + others.to_jump_along if necks or others.to_jump_along else ()
    return Survey(ridges + others.ridges, necks, to_jump_along, (across.point, axes))


def _most_leaders(k: int) -> int:
    return int(np.clip(_WORK / k**3, _FEWEST_LEADERS, _MOST_LEADERS))


def _along_lines(posterior: Posterior, centre: Floats, free: Ints, axes: Floats) -> Survey:
    """The ridges of the `free` parameters, of whose covariance `axes` is a root."""
    doubts, errors = doubts_of_lines(posterior, centre, free, axes), posterior.rough_errors
    ridges, far_reaching, before = list[Ridge](), list[Ridge](), posterior.spent
    for place in np.argsort(-doubts)[: min(_most_leaders(posterior.k), np.count_nonzero(doubts))]:
        has_had_enough = (
            posterior.problem.compiled and posterior.spent > before + _ENOUGH_EVALUATIONS
        )
        # Once there is a plateau, every way of moving about on it is worth having.
        if has_had_enough and len(ridges) >= _FEWEST_LEADERS and not far_reaching:
            break
        leader, followers = int(free[place]), np.delete(free, place)
        if (ridge := traced(posterior, centre, leader, followers, errors[leader])) is None:
            continue
        ridges.append(ridge)
        is_far = np.abs(ridge.middles - centre[leader]) > _FAR_FROM_MODE * errors[leader]
        if ridge.masses[is_far].sum() > _FAR_SHARE:
            far_reaching.append(ridge)
    return Survey(tuple(ridges), to_jump_along=tuple(far_reaching))


def off_bounds(posterior: Posterior, point: Floats) -> Floats:
    """The point, with any parameter that is on a bound moved a part of its error inside."""
    margins = 0.3 * np.minimum(posterior.rough_errors, posterior.upper - posterior.lower)
    return point + margins * (1.0 * (point == posterior.lower) - (point == posterior.upper))


def funnel_from(posterior: Posterior, point: Floats) -> Funnel | None:
    """The funnel that a descent from this point enters. None if it has no scales in the end."""
    point, is_scale = descended(posterior, point)
    if not is_scale.any():
        return None
    # What seemed a scale on the way may be none at the end, or at the funnel's centre.
    effects, funnel = scales_at(posterior, point), None
    effects = np.where(is_scale, effects + 1, 0)
    for _ in range(_MOST_PASSES):
        if not effects.any() or (funnel := _centred(posterior, point, effects)) is None:
            return None
        was_scale, effects = effects > 0, scales_at(posterior, funnel.centre)
        # One scale's ridge depends on where the others were held.
        moves = np.abs(funnel.centre - point)[was_scale] / funnel.widths[was_scale]
        if np.array_equal(effects > 0, was_scale) and (len(moves) == 1 or moves.max() < 2):
            break
        point = funnel.centre
    return funnel


def _centred(posterior: Posterior, point: Floats, effects: Floats) -> Funnel | None:
    """Move each of the strongest scales in turn to the median of its ridge."""
    is_scale = effects > 0
    followers, ridges = np.flatnonzero(~is_scale), []
    room = np.minimum(point - posterior.lower, posterior.upper - point)
    curvatures = np.abs(posterior.problem.hessian(point).diagonal())
    widths = np.fmin(np.sqrt(2 / curvatures), room)
    if not np.isfinite(widths).all() or not widths.all():
        return None
    posterior, widths = posterior.centred_on(point, np.diag(widths)), widths * is_scale
    for leader in np.argsort(-effects)[: min(is_scale.sum(), _MOST_SCALES)].tolist():
        if (ridge := traced(posterior, point, leader, followers, widths[leader])) is None:
            return None
        low, median, high = ridge.quantiles(_ONE_SIGMA)
        point = ridge.carried(point[None], np.array([median]), np.zeros((1, len(followers))))[0]
        widths[leader] = (high - low) / 2
        ridges.append(ridge)
    return Funnel(point, widths, ridges)

"""Look for a plateau by points over the parameters' ranges. Most fits need only a few dozen."""

import math
import weakref

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats

from ..posterior import Posterior
from ..ridges.slices import log_density_at, refusals_ignored, settled
from ..space import axes_of
from .plateau import Part, Plateau, Spread
from .ranges import Range, ranges_of

_SCOUTS, _BEST_SCOUTS = 24, 3  # points over all the ranges; and those that show what is loose
_LEAST_LOG_ROOM = 0.1  # a parameter with less already fills its range at the mode
_LEAST_LOOSE = 2  # parameters. One alone makes a ridge, which is traced.
_LEAST_SHARE = 1e-4  # of the probability, by a rough estimate that may be ten times too low
_CAUTION = 2.0  # the density may fall so many times less, once the held parameters have settled
_LEAST_EFFICIENCY = 0.1  # of importance sampling, on a plateau that counts as level
_MOST_STRETCH = 1.5  # of the axes; more than bounds account for
_DRAWS_FOR_COVARIANCE = 20  # for each parameter
_MOST_DRAWS = 10_000  # beyond which more would only take time
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)

# The sampler and the verdict on its draws share one search.
_PLATEAUS: weakref.WeakKeyDictionary[pf.Result, Plateau | None] = weakref.WeakKeyDictionary()


def weighing_size(posterior: Posterior) -> int:
    """How many points to spend on a mass."""
    return 1000 if posterior.is_cheap else 300


@np.errstate(all="ignore")
def plateau_of(
    result: pf.Result, posterior: Posterior | None = None, draws: Floats | None = None
) -> Plateau | None:
    """That of a fit's posterior, which the caller may have at hand, if it has one that matters.

    A result that is no minimum says nothing of the mode, so its search waits for `draws`.
    """
    if result in _PLATEAUS or not (result.converged or draws is not None):
        return _PLATEAUS.get(result)
    ranges, found = ranges_of(result.solution.cost), None
    if len(ranges) >= _LEAST_LOOSE:
        posterior = posterior or Posterior.of(result, None)
        if draws is not None and not result.converged:
            posterior = posterior.centred_on(draws.mean(axis=0), _axes_of_draws(draws))
        with refusals_ignored():
            found = _searched(posterior, ranges, np.random.default_rng(0))  # one answer for a fit
    _PLATEAUS[result] = found
    return found


def _axes_of_draws(draws: Floats) -> Floats:
    k = draws.shape[1]
    draws = draws[:: max(len(draws) // max(_DRAWS_FOR_COVARIANCE * k, _MOST_DRAWS), 1)]
    count = len(draws)
    if count < _DRAWS_FOR_COVARIANCE * k:
        return np.diag(draws.std(axis=0))
    return axes_of((draws - draws.mean(axis=0)) / math.sqrt(count))


def _searched(
    posterior: Posterior, ranges: dict[int, Range], rng: np.random.Generator
) -> Plateau | None:
    centre, log_widths = posterior.centre, np.log(posterior.rough_errors) + _LOG_ROOT_TWO_PI
    # How many times as wide as the mode each range is, as a logarithm.
    rooms = {j: -own.log_density(centre[j]) - log_widths[j] for j, own in ranges.items()}
    roomy = {j: own for j, own in ranges.items() if _LEAST_LOG_ROOM < rooms[j] < math.inf}
    if len(roomy) < _LEAST_LOOSE:
        return None
    # A parameter is loose if the data care less about its value than its room makes up for.
    gains = dict(zip(roomy, _gains_at_centre(posterior, roomy, rng), strict=True))
    loose = {j: own for j, own in roomy.items() if abs(gains[j]) < rooms[j]}
    if len(loose) < _LEAST_LOOSE:
        return None
    points, rises = _scouted(posterior, loose, rng)
    # The room is greater where the mode is narrower than its errors show, as by correlations.
    log_volume = np.linalg.slogdet(posterior.axes).logabsdet + posterior.k * _LOG_ROOT_TWO_PI
    room = sum(rooms[j] for j in loose) + log_widths.sum() - log_volume
    if not (math.isfinite(room) and room + rises[0] / _CAUTION > math.log(_LEAST_SHARE)):
        return None
    held = np.setdiff1d(np.arange(posterior.k), list(loose))
    point, axes = points[0], np.empty((0, 0))
    if len(held):
        if across := settled(posterior, point, held):
            point, axes = across.point, across.axes
        else:
            axes = axes_of(posterior.axes[held].T)
    stretch = _stretch(posterior, rng)
    far, near = Spread(loose, point, axes), Spread({}, centre, stretch * posterior.axes)
    log_volume += posterior.k * math.log(stretch)
    log_mode_mass = float(posterior.log_density(posterior.centre_cost)) + log_volume
    return _weighed(posterior, Part(far, near), log_mode_mass, rng)


def _stretch(posterior: Posterior, rng: np.random.Generator) -> float:
    """How much wider the mode is than its axes, which nearby bounds have shortened. In many
    dimensions a few percent decide whether a jump into it is accepted."""
    steps = rng.standard_normal((_SCOUTS, posterior.k)) / 2  # short, to stay within those bounds
    logs = _log_densities(posterior, posterior.centre + steps @ posterior.axes.T)
    falls = posterior.log_density(posterior.centre_cost) - logs
    ratio = np.median(2 * falls / np.sum(steps**2, axis=1))
    return float(ratio**-0.5) if _MOST_STRETCH**-2 < ratio < 1 else 1.0


def _scouted(
    posterior: Posterior, ranges: dict[int, Range], rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Points with these parameters anywhere in their ranges, and how far the logarithm of the
    posterior over the ranges' density lies above that at the centre. The highest come first."""
    points, rises = np.tile(posterior.centre, (_SCOUTS + 1, 1)), np.zeros(_SCOUTS + 1)
    for place, own in ranges.items():
        points[1:, place] = own.draw(_SCOUTS, rng)
        rises -= own.log_density(points[:, place])
    rises += _log_densities(posterior, points)
    rises = np.fmax(rises[1:] - rises[0], -math.inf)
    order = np.argsort(-rises)
    return points[1:][order], rises[order]


def _gains_at_centre(
    posterior: Posterior, ranges: dict[int, Range], rng: np.random.Generator
) -> Floats:
    """For each of these parameters, the mean gain in the log likelihood as it alone returns to the
    centre from a point where all are far away. It is about 0 for one that is loose there."""
    points, rises = _scouted(posterior, ranges, rng)
    points = points[np.isfinite(rises)][:_BEST_SCOUTS]
    if not len(points):
        return np.full(len(ranges), math.inf)
    places, gains = list(ranges), np.zeros(len(ranges))
    for point in points:
        returned = np.tile(point, (len(places) + 1, 1))
        returned[np.arange(len(places)), places] = posterior.centre[places]
        logs = _log_densities(posterior, returned)
        gains += (logs[:-1] - logs[-1]) / len(points)
    both = np.vstack([posterior.centre, points])
    of_priors = np.array([own.log_density(both[:, place]) for place, own in ranges.items()])
    return gains - of_priors[:, 0] + of_priors[:, 1:].mean(axis=1)


def _log_densities(posterior: Posterior, points: Floats) -> Floats:
    """One at a time, if the function refuses some of them."""
    with refusals_ignored():
        return posterior.log_density(posterior.at(points).costs)
    return np.array([log_density_at(posterior, point) for point in points])


def _weighed(
    posterior: Posterior, far: Part, log_mode_mass: float, rng: np.random.Generator
) -> Plateau | None:
    """By importance sampling. None if it holds next to nothing."""
    count = weighing_size(posterior)
    logs = far.log_weights(posterior, far.own.draw(count, rng))
    share = float(special.expit(special.logsumexp(logs) - math.log(count) - log_mode_mass))
    if not share > _LEAST_SHARE:
        return None
    efficiency = 1 / np.sum(special.softmax(logs) ** 2) / count
    return Plateau(far.own, far.other, share, bool(efficiency > _LEAST_EFFICIENCY))

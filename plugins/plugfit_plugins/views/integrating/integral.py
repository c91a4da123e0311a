"""Importance sampling from a mixture that has been fitted to the posterior.

The estimate uses only new, independent draws, so nothing that went before can bias it. It can only
miss mass, and two checks measure that: whether independent searches found the same regions, and
whether particles that move through the posterior reach places that the mixture does not.
"""

import math
from typing import NamedTuple

import numpy as np

from plugfit.kernels import Floats

from .exploring import Found, Target, explored, with_modes
from .mixture import Mixture
from .tempering import Tempered, Tempering, effective_count, log_mean

_SEARCHES = (1, 1, 2, 4, 8)  # the size of each in turn. Two are always made
_AGREED = 0.01  # of the mass; if less was found only once, there is no need to search again
_UNCOVERED = 7.0  # ln of the ratio to a search's mixture, beyond which it has not found a point
_ADAPTATIONS = (2, 2, 4, 4, 8, 8, 16)  # the size of each in turn
_EFFICIENT = 0.3  # of the draws are effective, with a mixture that needs no more work
_DRAWS_PER_PARTICLE = 20  # take as long as an adaptation, which is made only if it may save more
_FROM_PRIORS = 0.02  # of the draws, which bounds the weights
_DRAWS_AT_ONCE = 50_000


class Effort(NamedTuple):
    """Attributes:
    particles, descents: of the smallest search.
    error: the goal.
    most_draws: of the importance sampling.
    """

    particles: int
    descents: int
    error: float
    most_draws: int


class Integral(NamedTuple):
    """Attributes:
    value, error: of its logarithm.
    effective_draws: how many equal weights would have been as precise.
    found_once: the share of it that at most one of the searches found.
    unreached: the share of the particles that lie where draws all but never fall.
    scores: draws from the normalised integrand.
    """

    value: float
    error: float
    effective_draws: float
    found_once: float
    unreached: float
    scores: Floats


def integral(target: Target, mode: Floats, effort: Effort, rng: np.random.Generator) -> Integral:
    """`mode` is the fit's point."""
    searches: list[Found] = []
    for size in _SEARCHES:
        searches.append(explored(target, size * effort.particles, size * effort.descents, rng))
        if len(searches) > 1:
            mixture = with_modes(_pooled(searches), target, mode[None]).mixture
            fitted = _adapted(target, mixture, effort, rng)
            found_once = _found_once(searches, fitted)
            if found_once < _AGREED:
                break
    # By Good and Turing, the next search would add what the last one did.
    unfound = found_once * _SEARCHES[len(searches) - 1] / sum(_SEARCHES[: len(searches)])
    sampled = _sampled(target, fitted, effort, rng)
    return sampled._replace(error=math.hypot(sampled.error, unfound), found_once=found_once)


def _pooled(searches: list[Found]) -> Found:
    masses = np.array([search.log_integral for search in searches])
    mixture = Mixture.joined([search.mixture for search in searches], np.ones(len(searches)))
    return Found(mixture, float(masses.max()))


def _found_once(searches: list[Found], fitted: Tempered) -> float:
    scores = fitted.particles.scores[:: len(fitted.particles.scores) // 2000 + 1]
    least = fitted.mixture.log_density(scores) - _UNCOVERED - scores.shape[1] / 2
    finders = np.sum([search.mixture.log_density(scores) > least for search in searches], axis=0)
    return float(np.mean(finders < 2))


def _defensive(mixture: Mixture) -> Mixture:
    return Mixture.joined([mixture, Mixture.standard(mixture.k)], [1 - _FROM_PRIORS, _FROM_PRIORS])


def _adapted(
    target: Target, mixture: Mixture, effort: Effort, rng: np.random.Generator
) -> Tempered:
    """Temper from the mixture to the target and refit it, with more particles until it serves."""
    for count in (size * effort.particles for size in _ADAPTATIONS):
        start = _defensive(mixture)
        tempering = Tempering(start, target, mixture, rng)
        fitted = tempering.run(tempering.evaluated(start.draw(count, rng)), count)
        mixture = fitted.mixture
        ratios = fitted.particles.log_target - _defensive(mixture).log_density(
            fitted.particles.scores
        )
        mean_square = np.exp(ratios - fitted.log_integral).clip(max=count / 2).mean()
        if mean_square < max(1 / _EFFICIENT, _DRAWS_PER_PARTICLE * count * effort.error**2):
            break
    return fitted


def _sampled(
    target: Target, fitted: Tempered, effort: Effort, rng: np.random.Generator
) -> Integral:
    proposal = _defensive(fitted.mixture)
    at_particles = fitted.particles.log_target - proposal.log_density(fitted.particles.scores)
    log_weights, wanted = np.empty(0), min(4 * effort.particles, effort.most_draws)
    while len(log_weights) < wanted:
        scores = proposal.draw(min(wanted - len(log_weights), _DRAWS_AT_ONCE), rng)
        log_weights = np.append(log_weights, target(scores) - proposal.log_density(scores))
        if (count := len(log_weights)) < wanted:
            continue
        value = log_mean(log_weights)
        # The mean square of the weights is also their mean over the posterior. The particles show
        # it better than the draws if there are rare, large weights.
        ratios = np.exp(at_particles - value)
        mean_square = max(count / effective_count(log_weights), np.minimum(ratios, count).mean())
        unreached = float(np.mean(ratios > count))
        error = math.hypot(math.sqrt(max(mean_square - 1, 0) / count), unreached)
        if not error <= effort.error:
            wanted = int(min(1.2 * count * min((error / effort.error) ** 2, 8), effort.most_draws))
    return Integral(value, error, count / mean_square, 0.0, unreached, fitted.particles.scores)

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
from .marginals import Straightened
from .mixture import Mixture
from .tempering import LogDensity, Tempered, Tempering, effective_count, log_mean

_SEARCHES = (1, 1, 2, 4)  # the size of each in turn. Two are always made
_AGREED = 0.01  # of the mass; if less was found only once, there is no need to search again
_UNCOVERED = 7.0  # ln of the ratio to a search's mixture, beyond which it has not found a point
_ADAPTATIONS = (2, 4, 4, 8)  # the size of each in turn
_EFFICIENT = 0.3  # of the draws are effective, with a mixture that needs no more work
_SAME_MASS = 0.05  # about the noise in ln of the integral, as an adaptation gives it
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


class _Proposal(NamedTuple):
    """A mixture that has been fitted to a target, which may be `Straightened`.

    `mean_square` is that of its weights, in units of their mean: 1 for a perfect fit.
    """

    target: LogDensity
    fitted: Tempered
    mean_square: float

    @property
    def scores(self) -> Floats:
        """Of the particles."""
        own = self.fitted.particles.scores
        return self.target.scores(own)[0] if isinstance(self.target, Straightened) else own


def integral(target: Target, mode: Floats, effort: Effort, rng: np.random.Generator) -> Integral:
    """`mode` is the fit's point."""
    searches: list[Found] = []
    for size in _SEARCHES:
        searches.append(explored(target, size * effort.particles, size * effort.descents, rng))
        if len(searches) > 1:
            mixture = with_modes(_pooled(searches), target, mode[None]).mixture
            proposal = _refitted(target, mixture, 2 * effort.particles, rng)
            if _found_once(searches, proposal.fitted.mixture, proposal.scores) < _AGREED:
                break
    sampled = _sampled(_adapted(proposal, effort, rng), effort, rng)
    found_once = _found_once(searches, proposal.fitted.mixture, sampled.scores)
    # By Good and Turing, the next search would add what the last one did.
    unfound = found_once * _SEARCHES[len(searches) - 1] / sum(_SEARCHES[: len(searches)])
    return sampled._replace(error=math.hypot(sampled.error, unfound), found_once=found_once)


def _pooled(searches: list[Found]) -> Found:
    masses = np.array([search.log_integral for search in searches])
    mixture = Mixture.joined([search.mixture for search in searches], np.ones(len(searches)))
    return Found(mixture, float(masses.max()))


def _found_once(searches: list[Found], whole: Mixture, scores: Floats) -> float:
    """The share of these draws that fewer than two searches have found."""
    scores = scores[:: len(scores) // 2000 + 1]
    least = whole.log_density(scores) - _UNCOVERED - scores.shape[1] / 2
    finders = np.sum([search.mixture.log_density(scores) > least for search in searches], axis=0)
    return float(np.mean(finders < 2))


def _defensive(mixture: Mixture) -> Mixture:
    return Mixture.joined([mixture, Mixture.standard(mixture.k)], [1 - _FROM_PRIORS, _FROM_PRIORS])


def _refitted(
    target: LogDensity, mixture: Mixture, count: int, rng: np.random.Generator
) -> _Proposal:
    """By tempering so many particles from the mixture to the target."""
    start = _defensive(mixture)
    tempering = Tempering(start, target, mixture, rng)
    fitted = tempering.run(tempering.evaluated(start.draw(count, rng)), count)
    scores, log_target = fitted.particles.scores, fitted.particles.log_target
    ratios = log_target - _defensive(fitted.mixture).log_density(scores) - fitted.log_integral
    return _Proposal(target, fitted, float(np.exp(ratios).clip(max=count / 2).mean()))


def _adapted(proposal: _Proposal, effort: Effort, rng: np.random.Generator) -> _Proposal:
    """Refit it with more and more particles until it serves, in either kind of coordinates."""
    target, plain = proposal.target, proposal
    for count in (size * effort.particles for size in _ADAPTATIONS):
        affordable = _DRAWS_PER_PARTICLE * count * effort.error**2
        if proposal.mean_square < max(1 / _EFFICIENT, affordable):
            break
        if proposal is plain:
            proposal = plain = _refitted(target, plain.fitted.mixture, count, rng)
        other = _straightened(target, proposal.scores, count, rng)
        has_all_the_mass = other.fitted.log_integral > plain.fitted.log_integral - _SAME_MASS
        is_better = other.mean_square < plain.mean_square / 2
        proposal = other if has_all_the_mass and is_better else plain
    return proposal


def _straightened(
    target: LogDensity, scores: Floats, count: int, rng: np.random.Generator
) -> _Proposal:
    straightened, mixture = Straightened(target, scores), Mixture.standard(scores.shape[1])
    mixture = mixture.refitted(straightened.straightened(scores), np.ones(len(scores)))
    return _refitted(straightened, mixture, count, rng)


def _sampled(adapted: _Proposal, effort: Effort, rng: np.random.Generator) -> Integral:
    target, fitted, _ = adapted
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
    return Integral(value, error, count / mean_square, 0.0, unreached, adapted.scores)

"""One search for the posterior's mass, which starts from the priors and not from the fit."""

import math
from typing import NamedTuple

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from .integrand import Integrand
from .mixture import Mixture
from .modes import Modes
from .symmetry import Fold
from .tempering import Particles, Tempering, log_mean

_FIRST_DRAWS = 12  # from the priors, for each particle
_MOST_FIRST_DRAWS = 2_000_000  # where constraints or a failing model leave few that count
_NEGLIGIBLE = math.log(1e-4)  # of the integral, in one mode
_UNCOVERED = math.log(5)  # the ratio of the posterior to a mixture at a mode that it lacks
_MOST_MODES = 64


class Found(NamedTuple):
    """A mixture that is like the posterior as far as that is known, and a rough ln of its mass."""

    mixture: Mixture
    log_integral: float


@attrs.frozen
class Target:
    """The function to integrate. `modes` is None where descents are of no use."""

    integrand: Integrand
    fold: Fold
    modes: Modes | None

    def __call__(self, scores: Floats) -> Floats:
        """Its logarithm."""
        found = self.fold.log_density(scores)
        if (inside := found > -math.inf).all():
            return found + self.integrand(scores)
        found[inside] += self.integrand(scores[inside])
        return found


def explored(target: Target, count: int, descents: int, rng: np.random.Generator) -> Found:
    """By tempering `count` particles, and by descents from first draws and from on the way."""
    tempering = Tempering(target.fold, target, Mixture.standard(target.fold.k), rng)
    first, log_share = _first_draws(target.fold, tempering, count, rng)
    tempered = tempering.run(first.at(np.arange(len(first.scores))[: 4 * count]), count)
    found = Found(tempered.mixture, tempered.log_integral + log_share)
    if target.modes is None:
        return found
    strays = _in_other_basins(first, found.mixture, target.integrand)[: 3 * descents // 4]
    starts = np.vstack([strays, rng.permutation(tempered.on_the_way)[: descents // 4]])
    return with_modes(found, target, target.modes.below(starts, rng))


def _in_other_basins(draws: Particles, known: Mixture, integrand: Integrand) -> Floats:
    """Those from which the way to the nearest known mass leads downhill, the highest first.

    That takes two evaluations, so far more draws can be screened than descents could be made.
    """
    nearest = known.means[known.shares(draws.scores).shares.argmax(axis=0)]
    near, far = (integrand(draws.scores + way * (nearest - draws.scores)) for way in (0.02, 0.5))
    strays = draws.at(np.flatnonzero(np.minimum(near, far) < draws.log_ratio))
    return strays.scores[np.argsort(-strays.log_ratio)]


def _first_draws(
    priors: Fold, tempering: Tempering, count: int, rng: np.random.Generator
) -> tuple[Particles, float]:
    """Those at which the target is not 0, and ln of their share."""
    batches, finite, drawn = [], 0, 0
    while finite < count and drawn < _MOST_FIRST_DRAWS:
        batch = tempering.evaluated(priors.draw(_FIRST_DRAWS * count, rng))
        batches.append(batch.at(np.flatnonzero(np.isfinite(batch.log_ratio))))
        finite, drawn = finite + len(batches[-1].scores), drawn + len(batch.scores)
    if not finite:
        raise pf.InputError(
            f"None of {drawn:,} draws from the priors meets the constraints and gives a finite "
            "cost. Narrow the bounds or the priors to where the model holds."
        )
    return Particles.joined(batches), math.log(finite / drawn)


def with_modes(found: Found, target: Target, points: Floats) -> Found:
    """With a component for each of these minima that matters and that the mixture lacks."""
    if target.modes is None or not len(points):
        return found
    means, roots = target.modes.shapes(points)
    if not len(means):
        return found
    heights = target(means)
    volumes = np.linalg.slogdet(roots)[1] + means.shape[1] / 2 * math.log(2 * math.pi)
    masses = heights + volumes
    for _ in range(_MOST_MODES):
        expected = found.log_integral + found.mixture.log_density(means)
        is_due = (heights > expected + _UNCOVERED) & (masses > found.log_integral + _NEGLIGIBLE)
        if not is_due.any():
            break
        best = np.flatnonzero(is_due)[masses[is_due].argmax()]
        both = np.array([found.log_integral, masses[best]])
        total, masses[best] = log_mean(both) + math.log(2), -math.inf
        mode = Mixture(np.ones(1), means[[best]], roots[[best]])
        # Laplace's mass may be far too high, so what was known before keeps a share.
        weights = np.maximum(np.exp(both - total), [0.05, 1e-3])
        found = Found(Mixture.joined([found.mixture, mode], weights), total)
    return found

"""The numerical noise of a cost: how much it varies over moves that are too short to matter.

Widths here have the shape (m, 1, k), and every length is a share of them.
"""

import functools

import numpy as np

from plugfit.kernels import EPSILON, Floats

from ..kit.surroundings import Surroundings

SIGNIFICANT = 4  # times the noise, which is known from only a few samples: a change that is real
HARMFUL = 0.05  # of the rise over one error: noise or a jump from which errors are in doubt

_SAMPLES = 4  # directions: the largest of these changes gives the noise's order of magnitude
_ROUNDING = 4 * EPSILON  # of the cost: no change below this can be seen
_LAST_DIGITS = 2  # spacings of a value: a shorter move may be rounded away
# Moves that only stir the last digits. A deviance needs the shorter, lest a kink pass for noise.
_TINY_FOR_SQUARES, _TINY = 1e-9, 1e-12
# Single precision and adaptive solvers are jagged only over moves as long as these. From the one to
# the other a kink's rise grows 100 times, and noise hardly at all.
_FINE, _COARSE, _NOISE_GROWTH = 1e-6, 1e-4, 10
_CALM = 0.01  # of the noise: true noise is not this small on one side in every direction


@functools.lru_cache(maxsize=64)
def random_directions(k: int) -> Floats:
    """2k + 4 standard normal vectors. They are always the same, so that a verdict repeats."""
    return np.random.default_rng(0).standard_normal((2 * k + _SAMPLES, k))


def noise_level(near: Surroundings, widths: Floats) -> Floats:
    """For each point, the largest change in cost that means nothing."""
    evaluator, directions = near.cost.evaluator, random_directions(near.cost.k)[:_SAMPLES]
    tiny = _TINY_FOR_SQUARES if evaluator.squared else _TINY
    least = _LAST_DIGITS * near.spacings[:, None]
    noise = _largest(near.rises(np.maximum(tiny * widths, least) * directions))
    if not evaluator.compiled:
        fine, coarse = (
            _largest(near.both_ways(length * widths * directions[:2], clipped=False).mean(axis=0))
            for length in (_FINE, _COARSE)
        )
        noise = np.maximum(noise, np.where(coarse < _NOISE_GROWTH * fine, fine, 0.0))
    return noise + _ROUNDING * np.abs(near.costs)


def without_jumps(near: Surroundings, widths: Floats, noise: Floats) -> Floats:
    """The true noise. A jump next to the point looks like noise, but leaves one side calm."""
    steps = (_FINE if near.cost.evaluator.compiled else _COARSE) * widths
    rises = near.both_ways(steps * random_directions(near.cost.k)[:_SAMPLES])
    calm = np.abs(rises).min(axis=0).max(axis=1) + _ROUNDING * np.abs(near.costs)
    is_resolved = np.all(steps[:, 0] > _LAST_DIGITS * near.spacings, axis=1)
    return np.where(is_resolved & (calm < _CALM * noise), calm, noise)


def _largest(changes: Floats) -> Floats:
    return np.where(np.isfinite(changes), np.abs(changes), 0.0).max(axis=1)

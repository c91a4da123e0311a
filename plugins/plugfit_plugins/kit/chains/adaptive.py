"""Chains that feel their way: the random walk, and the blend of moves for awkward posteriors."""

import math

import numpy as np

from plugfit.kernels import Floats

from . import moves
from .chain import Chain, pooled
from .posterior import Posterior, Walkers
from .proposal import Mixture
from .reparametrisation import straightened
from .space import Space, axes_of

_MOST_PARTS, _MOST_STEPS, _FUNNEL_ROUNDS = 10, 24, 6
_BLOCK = 256  # steps whose random numbers are drawn at once


class RandomWalk(Chain):
    """Gaussian steps, shaped like the posterior. `stride` is in units of its widths."""

    name = "metropolis"
    spread = 0.0  # of the logarithm of a stride

    def __init__(self, posterior: Posterior, stride: float | None = None) -> None:
        super().__init__(posterior)
        self.space, self.axes = Space(posterior, posterior.centre), posterior.probed_axes
        self._past = np.empty((0, posterior.k))
        self._is_given, self._stride = stride is not None, stride or 2.38 / math.sqrt(posterior.k)

    def sweep(self, walkers: Walkers, count: int, rng: np.random.Generator) -> Walkers:
        for done in range(0, count, _BLOCK):
            shape = (min(count - done, _BLOCK), *walkers.points.shape)
            strides = rng.standard_normal(shape) @ (self._stride * self.axes.T)
            if self.spread:
                strides *= rng.lognormal(0, self.spread, (*shape[:2], 1))
            walkers, chance = moves.walk(self.space, walkers, strides, rng)
            if self.is_tuning and not self._is_given:
                best = 0.234 + 0.2 / self.posterior.k
                self._stride = min(self._stride * math.exp(0.7 * (chance - best)), 10.0)
        return walkers

    def learn(self, draws: Walkers, effective: float, rng: np.random.Generator) -> None:
        self.reshape(pooled(draws), effective)

    def reshape(self, points: Floats, effective: float) -> Floats | None:
        """Take on the shape of these draws. Gives their places, or None if they have no shape."""
        k = self.posterior.k
        space = straightened(Space.suiting(self.posterior, points), points, self._past, effective)
        self._past = np.vstack([self._past, points[:: len(points) // 1000 + 1]])
        places = space.places(points)
        offsets = (places - places.mean(axis=0)) / math.sqrt(len(places))
        if len(places) <= k or not np.isfinite(offsets).all():
            return None
        axes = axes_of(offsets)
        if not np.all(np.abs(axes.diagonal()) > 1e-14 * np.abs(axes).max(axis=1)):
            return None
        if space.is_like(self.space):
            # Few draws in many dimensions show correlations that are not there.
            white = np.linalg.solve(self.axes, axes)
            trust = effective / (effective + k)
            widths = np.diag(np.hypot.reduce(white, axis=1, initial=0))
            axes = self.axes @ axes_of(
                np.vstack([trust**0.5 * white.T, (1 - trust) ** 0.5 * widths])
            )
        self.space, self.axes = space, np.ascontiguousarray(axes)
        return places


class Blend(Chain):
    """Leaps to draws from a fitted mixture, which cross the posterior at once where it fits; then
    local moves, which reach what it misses. Those use gradients where the engine has exact ones.
    """

    def __init__(self, posterior: Posterior) -> None:
        super().__init__(posterior)
        self._walk, self._glides = RandomWalk(posterior), posterior.problem.compiled
        self._walk.spread = 0.8
        local = "Hamiltonian" if self._glides else "random-walk"
        self.name = f"mcmc (independence and {local} moves)"
        self._proposal: Mixture | None = None
        self._size, self._leaps_taken = posterior.k**-0.25, 0.0
        self._leaps, self._steps = 1, 4

    def sweep(self, walkers: Walkers, count: int, rng: np.random.Generator) -> Walkers:
        walk = self._walk
        walk.is_tuning = self.is_tuning
        for _ in range(count):
            if self._proposal is not None:
                path, _weights = moves.leap(walk.space, self._proposal, walkers, self._leaps, rng)
                if self.is_tuning:
                    taken = np.mean(path.costs[0] != walkers.costs)
                    self._leaps_taken += 0.1 * (taken - self._leaps_taken)
                walkers = Walkers(path.points[-1], path.costs[-1])
            walkers = walk.sweep(walkers, 1 if self._glides else self._steps, rng)
            if self._glides:
                axes = np.ascontiguousarray(walk.axes)
                walkers, chance = moves.glide(
                    walk.space, walkers, axes, self._size, self._steps, rng
                )
                if self.is_tuning:
                    self._size = min(max(self._size * math.exp(chance - 0.7), 1e-4), 2.0)
        return walkers

    def learn(self, draws: Walkers, effective: float, rng: np.random.Generator) -> None:
        k, is_cheap = self.posterior.k, self.posterior.is_cheap
        if (places := self._walk.reshape(pooled(draws), effective)) is None:
            return
        if self._walk.space.is_funnel and not is_cheap:
            # Few chains mix well long before they know the neck. Each round gets a little deeper.
            self.rounds = _FUNNEL_ROUNDS
        centre, axes = np.median(places, axis=0), self._walk.axes
        parts = int(min(max(effective, len(places) / 10) / (10 + k * k), _MOST_PARTS))
        if parts > 1:
            mixture = Mixture.fitted(places, parts, 4.0 + k, rng)
        else:
            mixture = Mixture.single(centre, axes, 4.0 + k)
        self._proposal = mixture.guarded(centre, axes, 0.1)
        leaps_work = self._leaps_taken > 0.25
        self._leaps = 8 if is_cheap else 3 if leaps_work or self._glides else 1
        if self._glides:
            longest = _MOST_STEPS // 4 if leaps_work else _MOST_STEPS
            self._steps = min(math.ceil(2 / self._size), longest)
        else:
            self._steps = 1 if leaps_work else 3

"""Chains that learn their moves in the warm-up: the random walk, and a mix for awkward shapes."""

import math

import numpy as np

from plugfit.kernels import Floats

from . import moves
from .chain import Chain, pooled
from .posterior import Posterior, Walkers
from .proposal import StudentMixture
from .reparametrisation import reparametrised
from .space import Space, axes_of

_BLOCK = 256  # steps whose random numbers are drawn at once
# The best step of a random walk on a Gaussian, times √k, and its acceptance in many dimensions.
_BEST_STEP, _BEST_ACCEPTANCE = 2.38, 0.234
_HMC_ACCEPTANCE = 0.7  # to tune for
_MOST_COMPONENTS = 10  # of the proposal
_MOST_LEAPFROG_STEPS = 24
_FUNNEL_ROUNDS = 6
_USEFUL_ACCEPTANCE = 0.25  # of independence steps; above it they do most of the mixing


class RandomWalk(Chain):
    """Gaussian steps, shaped like the posterior. `step` is in units of its widths; None tunes it.

    Attributes:
        space, axes: the coordinates, and a root of the posterior's covariance in them.
        jitter: the standard deviation of the logarithm of a step's length.
    """

    name = "metropolis"
    jitter = 0.0

    def __init__(self, posterior: Posterior, step: float | None = None) -> None:
        super().__init__(posterior)
        self.space, self.axes = Space(posterior, posterior.centre), posterior.probed_axes
        self._past = np.empty((0, posterior.k))
        self._is_step_given = step is not None
        self._step = step or _BEST_STEP / math.sqrt(posterior.k)

    def sweep(self, walkers: Walkers, count: int, rng: np.random.Generator) -> Walkers:
        for done in range(0, count, _BLOCK):
            shape = (min(count - done, _BLOCK), *walkers.points.shape)
            steps = rng.standard_normal(shape) @ (self._step * self.axes.T)
            if self.jitter:
                steps *= rng.lognormal(0, self.jitter, (*shape[:2], 1))
            walkers, acceptance = moves.random_walk_steps(self.space, walkers, steps, rng)
            if self.is_tuning and not self._is_step_given:
                best = _BEST_ACCEPTANCE + 0.2 / self.posterior.k
                self._step = min(self._step * math.exp(0.7 * (acceptance - best)), 10.0)
        return walkers

    def learn(self, draws: Walkers, ess: float, rng: np.random.Generator) -> None:
        self.adapt_to(pooled(draws), ess)

    def adapt_to(self, points: Floats, ess: float) -> Floats | None:
        """Take `space` and `axes` from these draws. Gives their coordinates in that space, or None
        if their covariance is singular, and then nothing changes."""
        space = reparametrised(Space.most_gaussian(self.posterior, points), points, self._past, ess)
        self._past = np.vstack([self._past, points[:: len(points) // 1000 + 1]])
        coords = space.to_coords(points)
        offsets = (coords - coords.mean(axis=0)) / math.sqrt(len(coords))
        if len(coords) <= self.posterior.k or not np.isfinite(offsets).all():
            return None
        axes = axes_of(offsets)
        if not np.all(np.abs(axes.diagonal()) > 1e-14 * np.abs(axes).max(axis=1)):
            return None
        if space.is_like(self.space):
            axes = self._shrunk(axes, ess)
        self.space, self.axes = space, np.ascontiguousarray(axes)
        return coords

    def _shrunk(self, axes: Floats, ess: float) -> Floats:
        """New axes, with their correlations shrunk towards those of the present ones.

        Few draws in many dimensions show correlations that are not there.
        """
        white = np.linalg.solve(self.axes, axes)
        trust = ess / (ess + self.posterior.k)
        widths = np.diag(np.hypot.reduce(white, axis=1, initial=0))
        return self.axes @ axes_of(np.vstack([trust**0.5 * white.T, (1 - trust) ** 0.5 * widths]))


class MixedChain(Chain):
    """Independence steps from a fitted mixture, which cross the posterior at once where it fits;
    then local moves, which reach what it misses. Those are Hamiltonian where the engine has exact
    gradients, and a random walk otherwise.
    """

    def __init__(self, posterior: Posterior) -> None:
        super().__init__(posterior)
        self._walk, self._uses_hmc = RandomWalk(posterior), posterior.problem.compiled
        self._walk.jitter = 0.8
        local = "Hamiltonian" if self._uses_hmc else "random-walk"
        self.name = f"mcmc (independence and {local} moves)"
        self._proposal: StudentMixture | None = None
        self._independence_steps, self._independence_acceptance = 1, 0.0
        self._local_steps, self._leapfrog_size = 4, posterior.k**-0.25

    def sweep(self, walkers: Walkers, count: int, rng: np.random.Generator) -> Walkers:
        self._walk.is_tuning = self.is_tuning
        for _ in range(count):
            if self._proposal is not None:
                walkers = self._independence_move(self._proposal, walkers, rng)
            walkers = self._walk.sweep(walkers, 1 if self._uses_hmc else self._local_steps, rng)
            if self._uses_hmc:
                walkers = self._hmc_move(walkers, rng)
        return walkers

    def _independence_move(
        self, proposal: StudentMixture, walkers: Walkers, rng: np.random.Generator
    ) -> Walkers:
        space, steps = self._walk.space, self._independence_steps
        path, _ = moves.independence_steps(space, proposal, walkers, steps, rng)
        if self.is_tuning:
            taken = np.mean(path.costs[0] != walkers.costs)
            self._independence_acceptance += 0.1 * (taken - self._independence_acceptance)
        return Walkers(path.points[-1], path.costs[-1])

    def _hmc_move(self, walkers: Walkers, rng: np.random.Generator) -> Walkers:
        space, axes = self._walk.space, np.ascontiguousarray(self._walk.axes)
        size = self._leapfrog_size
        walkers, acceptance = moves.hmc_step(space, walkers, axes, size, self._local_steps, rng)
        if self.is_tuning:
            self._leapfrog_size = min(max(size * math.exp(acceptance - _HMC_ACCEPTANCE), 1e-4), 2.0)
        return walkers

    def learn(self, draws: Walkers, ess: float, rng: np.random.Generator) -> None:
        if (coords := self._walk.adapt_to(pooled(draws), ess)) is None:
            return
        if self._walk.space.is_funnel and not self.posterior.is_cheap:
            # Few chains mix well long before they know the neck. Each round gets a little deeper.
            self.rounds = _FUNNEL_ROUNDS
        self._proposal = self._fitted_proposal(coords, ess, rng)
        self._choose_step_counts()

    def _fitted_proposal(
        self, coords: Floats, ess: float, rng: np.random.Generator
    ) -> StudentMixture:
        """With as many components as the draws can determine."""
        k, centre, axes = self.posterior.k, np.median(coords, axis=0), self._walk.axes
        components = int(min(max(ess, len(coords) / 10) / (10 + k * k), _MOST_COMPONENTS))
        if components > 1:
            mixture = StudentMixture.fitted(coords, components, 4.0 + k, rng)
        else:
            mixture = StudentMixture.single(centre, axes, 4.0 + k)
        return mixture.defensive(centre, axes, share=0.1)

    def _choose_step_counts(self) -> None:
        """Spend a sweep's evaluations on the kind of move that mixes best."""
        proposal_fits = self._independence_acceptance > _USEFUL_ACCEPTANCE
        if self.posterior.is_cheap:
            self._independence_steps = 8
        else:
            self._independence_steps = 3 if proposal_fits or self._uses_hmc else 1
        if self._uses_hmc:
            longest = _MOST_LEAPFROG_STEPS // 4 if proposal_fits else _MOST_LEAPFROG_STEPS
            self._local_steps = min(math.ceil(2 / self._leapfrog_size), longest)
        else:
            self._local_steps = 1 if proposal_fits else 3

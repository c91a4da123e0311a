"""Sequential Monte Carlo: particles go from a density that can be drawn from to the posterior.

At each temperature a mixture is fitted to them, and shapes their moves. A move is a preconditioned
Crank-Nicolson step within one component, or a new draw from the whole mixture. Both leave the
mixture unchanged, so they are accepted by the ratio of the target to it, in any dimension.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from plugfit.kernels import Floats, Ints

from .funnel import funnel_in
from .mixture import DOF, Mixture

LogDensity = Callable[[Floats], Floats]

_KEPT = 0.5  # of the effective particles, from one temperature to the next
_MOST_TEMPERATURES = 1000
_ACCEPTANCE = 0.3  # which the length of the steps is tuned to
_FORGOTTEN = 0.25  # the correlation with where they began, at which particles have moved enough
_MOST_MOVES = 16  # at one temperature
_JUMP_EVERY = 4  # moves; the others are steps, unless jumps are accepted as often
_GOOD_FIT = 0.7  # the spread of ln(target/mixture) below which no more components are needed
_POOR_FIT = 1.0  # and above which the mixture cannot be relied on to move the particles
_NOISE_PER_SCORE = 0.02  # in that spread, since even a Gaussian is fitted only roughly
_POINTS_PER_NUMBER = 3  # particles for each number that defines the mixture
_MOST_COMPONENTS = 48
_MOST_SLIDES, _STEPS_PER_SLIDE = 10, 4
_DRIFT = 3.0  # standard errors of the leader's mean and spread, below which they have settled
_FUTILE = 0.05  # of the steps are accepted, if what looked like a funnel is none


class Start(Protocol):
    """A normalised density."""

    def draw(self, count: int, rng: np.random.Generator) -> Floats: ...

    def log_density(self, points: Floats) -> Floats: ...


class Particles(NamedTuple):
    """Points, with ln of the starting density and ln of the target's ratio to it."""

    scores: Floats
    log_start: Floats
    log_ratio: Floats

    @classmethod
    def joined(cls, groups: Sequence["Particles"]) -> "Particles":
        """All of them."""
        return cls(*map(np.concatenate, zip(*groups, strict=True)))

    @property
    def log_target(self) -> Floats:
        """At each."""
        return self.log_start + self.log_ratio

    def at(self, which: Ints) -> "Particles":
        """Copies of these."""
        return Particles(*(column[which] for column in self))


class Tempered(NamedTuple):
    """Attributes:
    particles: which follow the target.
    log_integral: a rough estimate of the target's.
    on_the_way: a few of the particles at each temperature.
    """

    particles: Particles
    mixture: Mixture
    log_integral: float
    on_the_way: Floats


def effective_count(log_weights: Floats) -> float:
    """How many equal weights would give as precise a mean."""
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights @ weights))


def log_mean(log_weights: Floats) -> float:
    """ln of the weights' mean."""
    highest = log_weights.max()
    if highest == -math.inf:
        return -math.inf
    return float(highest + np.log(np.exp(log_weights - highest).mean()))


class Tempering:
    """One run from `start` to `target`. The `mixture` is a first guess at the particles' shape."""

    def __init__(
        self, start: Start, target: LogDensity, mixture: Mixture, rng: np.random.Generator
    ) -> None:
        self._start, self._target, self._mixture, self._rng = start, target, mixture, rng
        self._step = 1.0  # the sine of the angle of a Crank-Nicolson step
        self._misfit = 0.0  # the spread of ln(target/mixture) after the last moves

    def evaluated(self, scores: Floats) -> Particles:
        """Particles at these points."""
        log_start, log_target = self._start.log_density(scores), self._target(scores)
        ratio = np.where(log_target > -math.inf, log_target - log_start, -math.inf)
        return Particles(scores, log_start, ratio)

    def run(self, particles: Particles, count: int) -> Tempered:
        """From draws of the start, of which some must be finite, to `count` of the target."""
        power, log_integral, on_the_way = 0.0, 0.0, []
        for left in reversed(range(_MOST_TEMPERATURES)):
            rise = _next_rise(particles.log_ratio, 1 - power) if left else 1 - power
            is_last, power = rise == 1 - power, power + rise
            log_weights = rise * particles.log_ratio
            log_integral += log_mean(log_weights)
            weights = np.exp(log_weights - log_weights.max())
            self._refit(particles.scores, weights * (weights.sum() / (weights @ weights)), 2)
            particles = particles.at(_resampled(weights, count, self._rng))
            self._slide(particles, power)
            if is_last or self._misfit > _POOR_FIT + _NOISE_PER_SCORE * self._mixture.k:
                self._redraw_singly(particles, power)
            self._grow(particles, power)
            self._move(particles, power)
            on_the_way.append(particles.scores[self._rng.choice(count, 32)])
            if is_last:
                break
        return Tempered(particles, self._mixture, log_integral, np.concatenate(on_the_way))

    def _refit(self, scores: Floats, counts: Floats, steps: int) -> None:
        for _ in range(steps):
            self._mixture = self._mixture.refitted(scores, counts)

    def _slide(self, particles: Particles, power: float) -> None:
        """Along any funnel, in place, for as long as that spreads them or carries them on."""
        count = len(particles.scores)
        for _ in range(_MOST_SLIDES):
            if (funnel := funnel_in(particles.scores)) is None:
                return
            accepted = 0.0
            for _ in range(_STEPS_PER_SLIDE):
                scores, log_jacobians = funnel.stepped(particles.scores, self._rng)
                taken = self._accept(particles, scores, power, log_jacobians)
                accepted += len(taken) / (count * _STEPS_PER_SLIDE)
            self._refit(particles.scores, np.full(count, _KEPT), 1)
            leader = (particles.scores[:, funnel.leader] - funnel.middle) / funnel.spread
            change = math.hypot(leader.mean(), leader.std() - 1) * math.sqrt(count)
            if change < _DRIFT or accepted < _FUTILE:
                return

    def _redraw_singly(self, particles: Particles, power: float) -> None:
        """One score at a time, from a Cauchy density. That reaches each one's own tails, where a
        mixture goes only with all at once. It gives up if they are too strongly correlated."""
        count, k = particles.scores.shape
        low, middles, high = np.quantile(particles.scores, [0.25, 0.5, 0.75], axis=0)
        rows, first = np.arange(count), self._rng.integers(k, size=count)
        for turn in range(k):
            places, scores = (first + turn) % k, particles.scores.copy()
            widths, drawn = (high - low)[places] / 2, self._rng.standard_cauchy(count)
            old = (scores[rows, places] - middles[places]) / widths
            scores[rows, places] = middles[places] + widths * drawn
            taken = self._accept(particles, scores, power, np.log((1 + drawn**2) / (1 + old**2)))
            if len(taken) < _ACCEPTANCE * count:
                break
        self._refit(particles.scores, np.full(count, _KEPT), 1)

    def _accept(self, particles: Particles, scores: Floats, power: float, gain: Floats) -> Ints:
        """Metropolis's rule, in place, with the proposal's own `gain`. Gives those that moved."""
        tried = self.evaluated(scores)
        gain = gain + tried.log_start - particles.log_start
        gain += power * (tried.log_ratio - particles.log_ratio)
        taken = np.flatnonzero(gain > -self._rng.standard_exponential(len(scores)))
        for old, new in zip(particles, tried, strict=True):
            old[taken] = new[taken]
        return taken

    def _grow(self, particles: Particles, power: float) -> None:
        """Split the components that fit worst, if the particles are enough to fit more."""
        mixture, (count, k) = self._mixture, particles.scores.shape
        most = max(count // (_POINTS_PER_NUMBER * (k + 1) * (k + 2) // 2), 2)
        if (room := min(most, _MOST_COMPONENTS) - len(mixture)) <= 0:
            return
        shares, _, log_density = mixture.shares(particles.scores)
        misfits = particles.log_start + power * particles.log_ratio - log_density
        if misfits.std() < _GOOD_FIT:
            return
        worst = np.argsort(-shares @ (misfits - misfits.mean()) ** 2)
        worst = worst[: min(room, len(worst) // 2 + 1)]
        self._mixture = mixture.split(worst, particles.scores, shares)
        self._refit(particles.scores, np.full(count, _KEPT), 3)

    def _move(self, particles: Particles, power: float) -> None:
        """By Metropolis moves, in place, until they have all but forgotten where they were."""
        mixture, rng, count = self._mixture, self._rng, len(particles.scores)
        now = mixture.shares(particles.scores)
        memory, jumps_do = 1.0, True
        for move in range(_MOST_MOVES):
            is_jump = jumps_do or move % _JUMP_EVERY == 0
            scores = mixture.draw(count, rng) if is_jump else self._stepped(particles.scores, *now)
            then = mixture.shares(scores)
            taken = self._accept(particles, scores, power, now.log_density - then.log_density)
            for old, new in zip(now, then, strict=True):
                old[..., taken] = new[..., taken]
            accepted = len(taken) / count
            if is_jump:
                memory, jumps_do = memory * (1 - accepted), accepted > _ACCEPTANCE
            else:
                memory *= 1 - accepted * (1 - math.sqrt(1 - self._step**2))
                self._step = min(self._step * math.exp(2 * (accepted - _ACCEPTANCE)), 1.0)
            if memory < _FORGOTTEN:
                break
        heights = particles.log_start + power * particles.log_ratio
        self._misfit = float(np.std(heights - now.log_density))

    def _stepped(self, scores: Floats, shares: Floats, squares: Floats, _: Floats) -> Floats:
        """A t is a normal of random size. Draw each point's component and size, then step."""
        mixture, rng, count = self._mixture, self._rng, len(scores)
        components = (shares.cumsum(axis=0)[:-1] < rng.random(count)).sum(axis=0)
        own_squares = squares[components, np.arange(count)]
        sizes = np.sqrt((DOF + own_squares) / rng.chisquare(DOF + mixture.k, count))
        means, noise = mixture.means[components], mixture.noise(components, rng)
        kept = math.sqrt(1 - self._step**2)
        return means + kept * (scores - means) + (self._step * sizes)[:, None] * noise


def _next_rise(log_ratios: Floats, most: float) -> float:
    """Of the power: the greatest that keeps enough of the particles effective."""
    finite = log_ratios[np.isfinite(log_ratios)]
    wanted = _KEPT * len(finite)
    if effective_count(most * finite) >= wanted:
        return most
    low, high = math.log(1e-300), math.log(most)
    while high - low > 0.02:
        middle = (low + high) / 2
        is_enough = effective_count(math.exp(middle) * finite) >= wanted
        low, high = (middle, high) if is_enough else (low, middle)
    return math.exp(low)


def _resampled(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """The places of `count` particles, picked systematically."""
    ends = np.cumsum(weights)
    return np.searchsorted(ends, (1 - rng.random() + np.arange(count)) / count * ends[-1])

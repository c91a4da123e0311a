"""Moves of many chains in lockstep. Each leaves the posterior exactly invariant."""

import math
from typing import Any

import numpy as np

from plugfit.kernels import Floats, In1, In2, IntsOut2, Out1, Out2, helper, kernel

from .posterior import Walkers
from .proposal import Mixture
from .space import Space

_JITTER = 0.6  # of the logarithm of a leapfrog step
_MOST_BOUNCES = 100


def accepts(gains: Floats, rng: np.random.Generator) -> Any:
    """Metropolis' rule, for gains in height. NaN is refused."""
    return gains > -rng.standard_exponential(gains.shape)


def chance(gains: Floats) -> float:
    """The mean probability of acceptance."""
    return float(np.fmax(np.exp(np.minimum(gains, 0)), 0).sum() / gains.size)


@kernel
def _follow(weights: In2, allowances: In2, held: IntsOut2) -> None:
    """Which proposal each chain holds after each step. Row 0 of `weights` is where they start."""
    chains = weights.shape[1]
    for chain in range(chains):
        row, weight = 0, weights[0, chain]
        for step in range(len(held)):
            if weights[step + 1, chain] + allowances[step, chain] > weight or weight != weight:
                row, weight = step + 1, weights[step + 1, chain]
            held[step, chain] = row * chains + chain


def leap(
    space: Space, proposal: Mixture, walkers: Walkers, steps: int, rng: np.random.Generator
) -> tuple[Walkers, Floats]:
    """Independence Metropolis–Hastings: each step's walkers, and the proposals' log weights.

    No proposal depends on where a chain is, so all the steps are evaluated in one call.
    """
    chains = len(walkers.costs)
    tried = space.at(places := proposal.draw(steps * chains, rng))
    both = Walkers(*map(np.concatenate, zip(walkers, tried, strict=True)))
    places = np.concatenate([space.places(walkers.points), places])
    weights = (space.heights(both) - proposal.heights(places)).reshape(-1, chains)
    weights[1:] = np.fmax(weights[1:], -math.inf)
    held = np.empty((steps, chains), np.int64)
    _follow(weights, rng.standard_exponential(held.shape), held)
    return Walkers(both.points.take(held, axis=0), both.costs.take(held)), weights[1:]


def walk(
    space: Space, walkers: Walkers, strides: Floats, rng: np.random.Generator
) -> tuple[Walkers, float]:
    """Metropolis steps, by symmetric `strides` of shape (steps, chains, k). Also their chance."""
    places, heights = space.places(walkers.points).copy(), space.heights(walkers)
    points, costs = walkers.points.copy(), walkers.costs.copy()
    gains, allowances = np.empty(strides.shape[:2]), rng.standard_exponential(strides.shape[:2])
    for step, stride in enumerate(strides):
        tried = space.at(moved := places + stride)
        gains[step] = (reached := space.heights(tried)) - heights
        taken = (gains[step] > -allowances[step]).nonzero()[0]
        places[taken], heights[taken] = moved[taken], reached[taken]
        points[taken], costs[taken] = tried.points[taken], tried.costs[taken]
    return Walkers(points, costs), chance(gains)


@helper
def _drift(place: Out1, momentum: Out1, time: float, axes: In2, limits: In2, speeds: Out1) -> bool:
    """Move in a straight line, bouncing off the bounds. False if that cannot be done."""
    k = len(place)
    for _ in range(_MOST_BOUNCES):
        wall, span = -1, time
        for i in range(k):
            speed = 0.0
            for j in range(k):
                speed += axes[i, j] * momentum[j]
            if not abs(place[i] + time * speed) < math.inf:
                return False
            speeds[i], room = speed, limits[int(speed > 0), i] - place[i]
            if abs(room) < span * abs(speed):
                wall, span = i, room / speed
        for i in range(k):
            place[i] = min(max(place[i] + span * speeds[i], limits[0, i]), limits[1, i])
        if wall < 0:
            return True
        time, square = time - span, 0.0
        for j in range(k):
            square += axes[wall, j] ** 2
        for j in range(k):
            momentum[j] -= 2 * speeds[wall] * axes[wall, j] / square
    return False


@kernel
def _leapfrog(
    places: Out2,
    momenta: Out2,
    forces: In2,
    sizes: In1,
    kick: float,
    axes: In2,
    limits: In2,
    scratch: Out1,
) -> None:
    for chain in range(len(places)):
        for j in range(places.shape[1]):
            momenta[chain, j] += kick * sizes[chain] * forces[chain, j]
        if not _drift(places[chain], momenta[chain], sizes[chain], axes, limits, scratch):
            momenta[chain, 0] = math.nan  # which refuses the path


def _gentleness(forces: Floats) -> Floats:
    """The logarithm of the step that suits a place: short where forces are strong."""
    return -0.5 * np.log1p(np.einsum("ij,ij->i", forces, forces) / forces.shape[1])


def glide(
    space: Space, walkers: Walkers, axes: Floats, size: float, steps: int, rng: np.random.Generator
) -> tuple[Walkers, float]:
    """Hamiltonian Monte Carlo, and its chance.

    One step size cannot serve both the mouth and the neck of a funnel. So each path draws its own
    according to where it starts, and the acceptance allows for drawing it at the other end.
    """
    places, limits = space.places(walkers.points).copy(), np.stack([space.lower, space.upper])
    forces, scratch = space.with_gradients(places)[1] @ axes, np.empty(len(axes))
    momenta, jitters = rng.standard_normal(places.shape), rng.standard_normal(len(places))
    logs = _gentleness(forces) + _JITTER * jitters
    sizes = size * np.exp(logs)
    gains = 0.5 * np.einsum("ij,ij->i", momenta, momenta) - space.heights(walkers)
    for step in range(steps):
        _leapfrog(places, momenta, forces, sizes, 1.0 if step else 0.5, axes, limits, scratch)
        reached, gradients = space.with_gradients(places)
        forces = gradients @ axes
    momenta += 0.5 * sizes[:, None] * forces
    gains += space.heights(reached) - 0.5 * np.einsum("ij,ij->i", momenta, momenta)
    returning = 0.5 * (jitters**2 - ((logs - _gentleness(forces)) / _JITTER) ** 2)
    return walkers.replaced(accepts(gains + returning, rng), reached), chance(gains)

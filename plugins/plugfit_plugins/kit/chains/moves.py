"""Moves of many chains in lockstep. Each leaves the posterior exactly invariant."""

import math

import numpy as np
from numpy.typing import NDArray

from plugfit.kernels import Floats, In1, In2, IntsOut2, Out1, Out2, helper, kernel

from .posterior import Walkers
from .proposal import Proposal
from .space import Space

_JITTER = 0.6  # the standard deviation of the logarithm of a leapfrog step
_MOST_BOUNCES = 100  # off the bounds, within one leapfrog step
_LOWER, _UPPER = range(2)  # the rows of `limits`


def accepts(log_ratios: Floats, rng: np.random.Generator) -> NDArray[np.bool]:
    """Metropolis' rule, for the logarithms of acceptance ratios. NaN is refused."""
    return log_ratios > -rng.standard_exponential(log_ratios.shape)


def acceptance_rate(log_ratios: Floats) -> float:
    """The mean probability of acceptance."""
    return float(np.fmax(np.exp(np.minimum(log_ratios, 0)), 0).sum() / log_ratios.size)


@kernel
def _accept_in_turn(log_weights: In2, exponentials: In2, states: IntsOut2) -> None:
    """Which proposal each chain is at after each step, as a flat index into `log_weights`.

    Row 0 of `log_weights` is where the chains start.
    """
    chains = log_weights.shape[1]
    for chain in range(chains):
        row, current = 0, log_weights[0, chain]
        for step in range(len(states)):
            proposed = log_weights[step + 1, chain]
            if proposed + exponentials[step, chain] > current or math.isnan(current):
                row, current = step + 1, proposed
            states[step, chain] = row * chains + chain


def independence_steps(
    space: Space, proposal: Proposal, walkers: Walkers, steps: int, rng: np.random.Generator
) -> tuple[Walkers, Floats]:
    """Independence Metropolis–Hastings: each step's walkers, and the proposals' log weights.

    No proposal depends on where a chain is, so all the steps are evaluated in one call.
    """
    chains = len(walkers.costs)
    coords = proposal.draw(steps * chains, rng)
    both = Walkers(*map(np.concatenate, zip(walkers, space.at(coords), strict=True)))
    coords = np.concatenate([space.to_coords(walkers.points), coords])
    log_weights = (space.log_density(both) - proposal.log_density(coords)).reshape(-1, chains)
    log_weights[1:] = np.fmax(log_weights[1:], -math.inf)  # NaN becomes -inf
    states = np.empty((steps, chains), np.int64)
    _accept_in_turn(log_weights, rng.standard_exponential(states.shape), states)
    return Walkers(both.points.take(states, axis=0), both.costs.take(states)), log_weights[1:]


def random_walk_steps(
    space: Space, walkers: Walkers, steps: Floats, rng: np.random.Generator
) -> tuple[Walkers, float]:
    """Metropolis moves by symmetric `steps` of shape (count, chains, k), and their acceptance."""
    coords, current = space.to_coords(walkers.points).copy(), space.log_density(walkers)
    points, costs = walkers.points.copy(), walkers.costs.copy()
    log_ratios, exponentials = np.empty(steps.shape[:2]), rng.standard_exponential(steps.shape[:2])
    for turn, step in enumerate(steps):
        moved = coords + step
        tried = space.at(moved)
        proposed = space.log_density(tried)
        log_ratios[turn] = proposed - current
        (taken,) = (log_ratios[turn] > -exponentials[turn]).nonzero()
        coords[taken], current[taken] = moved[taken], proposed[taken]
        points[taken], costs[taken] = tried.points[taken], tried.costs[taken]
    return Walkers(points, costs), acceptance_rate(log_ratios)


@helper
def _drift(coords: Out1, momentum: Out1, time: float, axes: In2, limits: In2, speeds: Out1) -> bool:
    """Move in a straight line, bouncing off the bounds. False if that cannot be done."""
    k = len(coords)
    for _ in range(_MOST_BOUNCES):
        first_hit, span = -1, time  # the coordinate that first meets a bound, and when
        for i in range(k):
            speed = 0.0
            for j in range(k):
                speed += axes[i, j] * momentum[j]
            if not abs(coords[i] + time * speed) < math.inf:
                return False
            speeds[i] = speed
            room = limits[_UPPER if speed > 0 else _LOWER, i] - coords[i]
            if abs(room) < span * abs(speed):
                first_hit, span = i, room / speed
        for i in range(k):
            coords[i] = min(max(coords[i] + span * speeds[i], limits[_LOWER, i]), limits[_UPPER, i])
        if first_hit < 0:
            return True
        # Reflect the momentum in that bound.
        time, square = time - span, 0.0
        for j in range(k):
            square += axes[first_hit, j] ** 2
        for j in range(k):
            momentum[j] -= 2 * speeds[first_hit] * axes[first_hit, j] / square
    return False


@kernel
def _leapfrog(
    coords: Out2,
    momenta: Out2,
    forces: In2,
    sizes: In1,
    kick: float,
    axes: In2,
    limits: In2,
    scratch: Out1,
) -> None:
    """For each chain, update the momentum by `kick` of a step, and then drift for a whole one."""
    for chain in range(len(coords)):
        for j in range(coords.shape[1]):
            momenta[chain, j] += kick * sizes[chain] * forces[chain, j]
        if not _drift(coords[chain], momenta[chain], sizes[chain], axes, limits, scratch):
            momenta[chain, 0] = math.nan  # which refuses the path


def _local_log_size(forces: Floats) -> Floats:
    """The logarithm of the step size that suits a point: short where forces are strong."""
    return -0.5 * np.log1p(np.einsum("ij,ij->i", forces, forces) / forces.shape[1])


def _kinetic_energy(momenta: Floats) -> Floats:
    return 0.5 * np.einsum("ij,ij->i", momenta, momenta)


def hmc_step(
    space: Space, walkers: Walkers, axes: Floats, size: float, steps: int, rng: np.random.Generator
) -> tuple[Walkers, float]:
    """One Hamiltonian Monte Carlo path of so many leapfrog `steps`, and its acceptance rate.

    `axes` is a root of the inverse mass matrix. One step size cannot serve both the mouth and the
    neck of a funnel. So each path draws its own according to where it starts, and the acceptance
    allows for drawing it at the other end.
    """
    coords, limits = space.to_coords(walkers.points).copy(), np.stack([space.lower, space.upper])
    _, gradients = space.with_gradients(coords)
    forces, scratch = gradients @ axes, np.empty(len(axes))
    momenta, jitters = rng.standard_normal(coords.shape), rng.standard_normal(len(coords))
    log_sizes = _local_log_size(forces) + _JITTER * jitters
    sizes = size * np.exp(log_sizes)
    log_ratios = _kinetic_energy(momenta) - space.log_density(walkers)
    for step in range(steps):
        _leapfrog(coords, momenta, forces, sizes, 1.0 if step else 0.5, axes, limits, scratch)
        reached, gradients = space.with_gradients(coords)
        forces = gradients @ axes
    momenta += 0.5 * sizes[:, None] * forces
    log_ratios += space.log_density(reached) - _kinetic_energy(momenta)
    hastings = 0.5 * (jitters**2 - ((log_sizes - _local_log_size(forces)) / _JITTER) ** 2)
    is_taken = accepts(log_ratios + hastings, rng)
    return walkers.replaced(is_taken, reached), acceptance_rate(log_ratios)

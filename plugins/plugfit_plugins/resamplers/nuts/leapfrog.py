"""One step along a Hamiltonian path.

Where the posterior narrows, as in the neck of a funnel, a step that suits its bulk would diverge.
Such a step is made again in 2, 4, 8 ... parts, until the energy is kept. The chain stays reversible
if the way back would be divided in the same way, which is checked. This is the deterministic form
of N. Bou-Rabee, B. Carpenter, T. S. Kleppe and S. Liu, "The within-orbit adaptive leapfrog
no-U-turn sampler" (2025).
"""

import math

from plugfit.kernels import In2, Out2, Out3, copy_into, helper, kernel, summing_kernel

from .density import GRADIENT, LOG_DENSITY, MOMENTUM, NUMBERS, POSITION, DensityIn, evaluate

# How a step ended. Only after the first two does the path go on.
WHOLE, DIVIDED, IRREVERSIBLE, FAILED, DIVERGED = range(5)
_TOO_LONG = -1

# The range of the energy within one step. A tuned step in the posterior's bulk seldom has so much.
_MOST_ENERGY_CHANGE = 3.0
_MOST_HALVINGS = 10
_BEFORE, _WAY_BACK, _SCRATCH = range(3)
SPARE_STATES = 3


@summing_kernel
def energy(state: In2) -> float:
    """The Hamiltonian. It is not finite where the model fails."""
    kinetic = 0.0
    for j in range(state.shape[1]):
        kinetic += state[MOMENTUM, j] ** 2
    return kinetic / 2 - state[NUMBERS, LOG_DENSITY]


@kernel
def _in_parts(
    density: DensityIn, state: Out2, length: float, parts: int, scratch: Out2
) -> tuple[int, int]:
    """Gives WHOLE, FAILED or _TOO_LONG, and the evaluations that it took."""
    step = length / parts
    position, momentum, gradient = state[POSITION], state[MOMENTUM], state[GRADIENT]
    lowest = highest = energy(state)
    for part in range(parts):
        for j in range(len(position)):
            momentum[j] += step / 2 * gradient[j]
            position[j] += step * momentum[j]
        evaluate(density, state, scratch)
        for j in range(len(position)):
            momentum[j] += step / 2 * gradient[j]
        now = energy(state)
        if not math.isfinite(now):
            return FAILED, part + 1
        lowest, highest = min(lowest, now), max(highest, now)
        if highest - lowest > _MOST_ENERGY_CHANGE:
            return _TOO_LONG, part + 1
    return WHOLE, parts


@kernel
def begin(density: DensityIn, state: Out2, scratch: Out2) -> None:
    """Fill in a chain's first state from its position."""
    _in_parts(density, state, 0.0, 1, scratch)


@helper
def take_step(density: DensityIn, state: Out2, length: float, spare: Out3) -> tuple[int, int]:
    """Move a state. Gives how that ended, and the evaluations that it took."""
    copy_into(state, spare[_BEFORE])
    outcome, evaluations = _in_parts(density, state, length, 1, spare[_SCRATCH])
    if outcome != _TOO_LONG:
        return outcome, evaluations
    outcome, more = _divided(density, state, length, spare)
    return outcome, evaluations + more


@kernel
def _divided(density: DensityIn, state: Out2, length: float, spare: Out3) -> tuple[int, int]:
    """As `take_step`, for one that is too long to be made whole."""
    before, way_back, scratch = spare[_BEFORE], spare[_WAY_BACK], spare[_SCRATCH]
    outcome, evaluations, halvings = _TOO_LONG, 0, 0
    while outcome == _TOO_LONG and halvings < _MOST_HALVINGS:
        halvings += 1
        copy_into(before, state)
        outcome, spent = _in_parts(density, state, length, 1 << halvings, scratch)
        evaluations += spent
    if outcome != WHOLE:
        return DIVERGED if outcome == _TOO_LONG else outcome, evaluations
    for fewer in range(halvings):
        copy_into(state, way_back)
        outcome, spent = _in_parts(density, way_back, -length, 1 << fewer, scratch)
        evaluations += spent
        if outcome != _TOO_LONG:
            return IRREVERSIBLE, evaluations
    return DIVIDED, evaluations

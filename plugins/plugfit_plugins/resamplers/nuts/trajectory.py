"""Draws by the no-U-turn rule (M. D. Hoffman and A. Gelman, 2014), as M. Betancourt gives it in "A
conceptual introduction to Hamiltonian Monte Carlo" (2017).

A path doubles, forward or backward in time, until some stretch of it turns back on itself. The draw
is one of its states, chosen by their probabilities, with a preference for the latest doubling.
"""

import math
from typing import Annotated, Any

import numpy as np
from numba import from_dtype, types

from plugfit.kernels import (
    In1,
    In2,
    IntsIn1,
    Out2,
    Out3,
    borrow,
    copy_into,
    give_back,
    helper,
    inlined,
    kernel,
    summing_kernel,
)

from ...engines.lanes import call_address
from .density import MOMENTUM, ROWS, DensityIn
from .leapfrog import DIVERGED, DIVIDED, SPARE_STATES, WHOLE, energy, take_step

# A chain's settings and counts.
RECORD = np.dtype(
    [
        ("step", float),
        ("acceptance", float),  # to tune the step for; 0 once it is tuned
        ("tuned_for", np.int64),  # draws
        ("max_depth", np.int64),
        ("evaluations", np.int64),
        ("divergences", np.int64),
        ("steps", np.int64),
        ("divided", np.int64),  # steps that were not made whole
    ]
)
_Records = Annotated[Any, types.Array(from_dtype(RECORD), 1, "C")]

# The states that a draw needs: the path's two ends, the choice among its latest doubling, and
# spares.
_BACKWARD, _FORWARD, _CANDIDATE, _SPARE = range(4)
# A stretch of the path is known by these momenta. Its inner end is the one that was made first.
_INNER, _OUTER, _SUM = range(3)
_MOST_LOG_WEIGHT = 500.0  # so that exp does not overflow, far from the posterior's bulk


@kernel
def draw(
    density: DensityIn,
    state: Out2,
    records: _Records,
    bits: IntsIn1,
    momenta: In2,
    most: int,
    out: Out3,
) -> int:
    """Move a chain once for each of the momenta, and store its states in `out`. It stops early
    after `most` evaluations, and gives the number of draws.

    `records` has the chain's own. `bits` has the addresses of a NumPy bit generator's `next_uint64`
    and of its state.
    """
    record, width = records[0], state.shape[1]
    states = borrow((_SPARE + SPARE_STATES, ROWS, width))
    stretches = borrow((record.max_depth + 2, _SUM + 1, width))
    done, limit = 0, record.evaluations + most
    while done < len(momenta) and record.evaluations < limit:
        for j in range(momenta.shape[1]):
            state[MOMENTUM, j] = momenta[done, j]
        acceptance = _follow_path(density, state, record, bits, states, stretches)
        if record.acceptance:  # by Robbins and Monro's method
            record.tuned_for += 1
            record.step *= math.exp(
                (acceptance - record.acceptance) * 2 / (record.tuned_for + 3) ** 0.7
            )
        copy_into(state, out[done])
        done += 1
    give_back(states)
    give_back(stretches)
    return done


@inlined
def _follow_path(
    density: DensityIn, state: Out2, record: Any, bits: IntsIn1, states: Out3, stretches: Out3
) -> float:
    """Replace the state by a draw. Gives the mean chance of accepting a whole step of the path."""
    first_energy, path = energy(state), stretches[0]
    copy_into(state, states[_BACKWARD])
    copy_into(state, states[_FORWARD])
    _begin_stretch(path, state[MOMENTUM])
    path_weight, acceptances, steps, end = 1.0, 0.0, 0, _FORWARD
    affordable = record.evaluations + (1 << record.max_depth)
    for depth in range(record.max_depth):
        if _uniform(bits) < 0.5:
            end = _FORWARD + _BACKWARD - end
            _turn_round(path)
        length = record.step if end == _FORWARD else -record.step
        new_weight, top = 0.0, 0
        for count in range(1, (1 << depth) + 1):
            outcome, spent = take_step(density, states[end], length, states[_SPARE:])
            record.evaluations += spent
            record.divergences += outcome == DIVERGED
            record.divided += outcome != WHOLE
            record.steps += 1
            steps += 1
            if outcome != WHOLE and outcome != DIVIDED:
                return acceptances / steps
            weight = math.exp(min(first_energy - energy(states[end]), _MOST_LOG_WEIGHT))
            acceptances += min(weight, 1.0) if outcome == WHOLE else 0.0
            new_weight += weight
            if _uniform(bits) * new_weight < weight:
                copy_into(states[end], states[_CANDIDATE])
            # Stretches of equal length are joined as digits are carried in counting by twos.
            top += 1
            _begin_stretch(stretches[top], states[end, MOMENTUM])
            while count % 2 == 0:
                top, count = top - 1, count // 2
                if _join(stretches[top], stretches[top + 1]):
                    return acceptances / steps
        if _uniform(bits) * path_weight < new_weight:
            copy_into(states[_CANDIDATE], state)
        path_weight += new_weight
        # Until the step is tuned, it may have to be divided all the way.
        is_wasteful = record.acceptance > 0 and record.evaluations >= affordable
        if _join(path, stretches[1]) or is_wasteful:
            break
    return acceptances / steps


@helper
def _uniform(bits: IntsIn1) -> float:
    """On [0, 1), from the highest 53 of 64 bits."""
    return ((call_address(bits[0], (bits[1],)) >> 11) & (2**53 - 1)) * 2.0**-53


@helper
def _begin_stretch(stretch: Out2, momentum: In1) -> None:
    for row in range(len(stretch)):
        copy_into(momentum, stretch[row])


@helper
def _turn_round(stretch: Out2) -> None:
    for j in range(stretch.shape[1]):
        stretch[_INNER, j], stretch[_OUTER, j] = stretch[_OUTER, j], stretch[_INNER, j]


@summing_kernel
def _join(first: Out2, second: In2) -> bool:
    """Lengthen the first stretch by the second. True if that has turned back: as a whole, or either
    part with the nearest state of the other, without which a Gaussian's paths can go round."""
    whole_inner = whole_outer = first_inner = first_outer = second_inner = second_outer = 0.0
    for j in range(first.shape[1]):
        start, finish = first[_INNER, j], second[_OUTER, j]
        before, after = first[_OUTER, j], second[_INNER, j]  # on each side of the joint
        whole = first[_SUM, j] + second[_SUM, j]
        of_first, of_second = first[_SUM, j] + after, before + second[_SUM, j]
        whole_inner += whole * start
        whole_outer += whole * finish
        first_inner += of_first * start
        first_outer += of_first * after
        second_inner += of_second * before
        second_outer += of_second * finish
        first[_SUM, j], first[_OUTER, j] = whole, finish
    return min(whole_inner, whole_outer, first_inner, first_outer, second_inner, second_outer) <= 0

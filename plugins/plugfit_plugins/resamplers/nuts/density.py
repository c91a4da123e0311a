"""The posterior as the sampler's kernels see it.

A path runs in *white* coordinates. The `Metric` turns those into *coords*, which have no bounds,
and `Bounds` turns those into the *point*.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numba import typeof

from plugfit.cost import NO_BATCH, TapeArguments
from plugfit.kernels import Floats, In1, Ints, Out1, Out2, helper, run_tape, summing_kernel

from ...engines.lanes import start_of
from ...kit.addresses import floats_at
from .coordinates import Bounds, from_coord
from .metric import Metric

# A state of a path is a matrix with these rows. Each has room for one more than the parameters.
POSITION, MOMENTUM, GRADIENT, POINT, NUMBERS = range(5)
ROWS = 5
LOG_DENSITY, COST = range(2)  # in the last row


class Density(NamedTuple):
    """All that is needed to evaluate it.

    Attributes:
        tape: gives the cost's gradient, and then the cost.
        log_count: if positive, the cost c is a sum of squares whose deviance is log_count·ln c.
    """

    tape: TapeArguments
    log_count: float
    metric: Metric
    bounds: Bounds
    sets: Ints = NO_BATCH


def _example() -> Density:
    """One with the types that the kernels are compiled for."""
    ints, floats = np.zeros(0, np.int64), np.zeros(0)
    matrix: Floats = floats.reshape(0, 0)
    tape = 0, ints.reshape(0, 0), ints, floats
    return Density(tape, 0.0, Metric(floats, floats, matrix, floats), Bounds(ints, *[floats] * 3))


DensityIn = Annotated[Density, typeof(_example())]
_MetricIn = Annotated[Metric, typeof(_example().metric)]


@summing_kernel
def _stretch(metric: _MetricIn, vector: In1, out: Out1) -> None:
    """Along the metric's directions. This is its own transpose, so it serves gradients too."""
    k = len(metric.centre)
    for j in range(k):
        out[j] = vector[j]
    for number in range(len(metric.stretches)):
        direction, along = metric.directions[number], 0.0
        for j in range(k):
            along += direction[j] * vector[j]
        along *= metric.stretches[number] - 1
        for j in range(k):
            out[j] += along * direction[j]


@helper
def evaluate(density: DensityIn, state: Out2, scratch: Out2) -> None:
    """Fill in a state from its position. `scratch` is like a state."""
    metric, bounds, k = density.metric, density.bounds, len(density.metric.centre)
    point, gradient, slopes, jacobian_slopes = state[POINT], scratch[0], scratch[1], scratch[2]
    _stretch(metric, state[POSITION], point)
    for j in range(k):
        point[j] = metric.centre[j] + metric.scales[j] * point[j]
    log_jacobian = 0.0
    for number, j in enumerate(bounds.places):
        point[j], slopes[number], own, jacobian_slopes[number] = from_coord(
            bounds, number, point[j]
        )
        log_jacobian += own

    address, code, links, constants = density.tape
    points, out = floats_at(start_of(point), (1, k)), floats_at(start_of(gradient), (1, 1, k + 1))
    run_tape(address, code, links, constants, points, density.sets, out)
    cost = deviance = gradient[k]
    by_cost = -0.5
    if density.log_count:
        deviance, by_cost = density.log_count * math.log(cost), -0.5 * density.log_count / cost
    state[NUMBERS, LOG_DENSITY], state[NUMBERS, COST] = log_jacobian - deviance / 2, cost

    for j in range(k):
        gradient[j] *= by_cost
    for number, j in enumerate(bounds.places):
        gradient[j] = gradient[j] * slopes[number] + jacobian_slopes[number]
    for j in range(k):
        gradient[j] *= metric.scales[j]
    _stretch(metric, gradient, state[GRADIENT])

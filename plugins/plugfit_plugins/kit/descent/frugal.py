"""One descent of a function whose calls are dear, on estimated Jacobians where they serve.

An estimate costs one call, where a measured Jacobian costs one for each parameter. It may only
lead downhill. If a step from it fails, or it says that the descent is over, that step is taken back
and the Jacobian measured. So no estimate shrinks the region by a rejection, or ends a descent.
"""

import math
from typing import NamedTuple

import plugfit as pf
from plugfit.kernels import Floats, In3, kernel

from .descents import Descents

_WORST_ESTIMATE = 0.1  # the relative error of a Jacobian that still shows the way
_LEAST_GAIN = 0.1  # of the fall that an estimate promised: a step that gains less has failed
_CLEAR = 2.0  # times the length by which that error may misplace the minimum


class _Guess(NamedTuple):
    """A best point whose model is an estimate."""

    cost: float
    least_fall: float  # that a step from it must promise
    saved: tuple[Floats, ...]  # the descent as it came there


@kernel
def _least_useful_fall(models: In3, error: float, points: int) -> float:
    """The fall in cost under which a step is mostly the estimate's error; inf if this one's is."""
    k, fall = models.shape[1] - 1, 0.0
    for j in range(k):
        fall += models[0, j, k] ** 2
    # The error of each of the k columns meets residuals of the usual size.
    least = (_CLEAR * error) ** 2 * k * abs(models[0, k, k]) / points
    return least if error < _WORST_ESTIMATE and least < fall < math.inf else math.inf


def descend_frugally(
    problem: pf.Problem, descents: Descents, models: Floats, settings: Floats
) -> None:
    """Take a single descent to its end, given the model at its start."""
    descents.step(models, settings, problem.precision)
    guess: _Guess | None = None
    while True:
        best_cost, predicted, is_full = descents.standing()
        if guess and guess.cost != best_cost:  # the best point has moved on
            guess = None
        if guess and (not descents.unfinished or (is_full and predicted < guess.least_fall)):
            models, guess = problem.quadratics(descents.take_back(guess.saved)), None
        elif descents.unfinished:
            trials, _, ceilings = descents.waiting()
            assert ceilings is not None
            models, error = problem.estimated_quadratics(trials, ceilings)
            cost = models.item(-1)
            if guess and not cost < best_cost - _LEAST_GAIN * predicted:
                models, guess = problem.quadratics(descents.take_back(guess.saved)), None
            elif error and _may_be_accepted(cost, best_cost, ceilings.item()):
                least_fall = _least_useful_fall(models, error, problem.points)
                if least_fall < math.inf and cost < best_cost < math.inf:
                    guess = _Guess(cost, least_fall, descents.saved())
                else:
                    models = problem.quadratics(trials, None, ceilings)
        else:
            return
        descents.step(models, settings, problem.precision)


def _may_be_accepted(cost: float, best_cost: float, ceiling: float) -> bool:
    """Otherwise any estimate will do, to lead the trial back to the floor of a valley."""
    return cost < best_cost or cost < ceiling < math.inf

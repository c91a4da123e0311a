"""DOP853: the explicit Runge–Kutta method of order 8 in Hairer, Nørsett and Wanner, "Solving
Ordinary Differential Equations I" (1993). Its coefficients are taken from SciPy."""

import math

import numpy as np
from numpy.polynomial import Polynomial
from scipy.integrate import DOP853

from plugfit.kernels import Floats, helper, inlined

from ....lanes import start_of
from ....vectors import DOUBLE
from ..duals import combine
from .error_control import Errors, distance, errors_of
from .system import DEGREE, END_STAGE, STAGES, System, stage, write_slopes

ORDER = 8
_OF_THIRD = 0.1  # the weight of the third-order estimate in the method's formula for its error


def _stage_weights() -> Floats:
    """Row i gives stage i's argument from the stages before it."""
    table = np.zeros((STAGES, STAGES))
    table[:END_STAGE, :END_STAGE], table[END_STAGE, :END_STAGE] = DOP853.A, DOP853.B
    table[END_STAGE + 1 :] = DOP853.A_EXTRA
    return table


def _dense_output() -> Floats:
    """Row d has each stage's weight in the term θ^(d + 1), where θ is the share of the step."""
    change, (first, last) = _A[END_STAGE], np.eye(STAGES)[[0, END_STAGE]]
    terms = [change, first - change, 2 * change - first - last, *DOP853.D]
    table, factor = np.zeros((DEGREE, STAGES)), Polynomial([1])
    for number, term in enumerate(terms):  # the factors are θ, θ(1 − θ), θ²(1 − θ) and so on
        factor *= Polynomial([1, -1] if number % 2 else [0, 1])
        table[: number + 1] += np.outer(factor.coef[1:].astype(float), term)
    return table


_A = _stage_weights()
_TIMES = np.array([*DOP853.C, 1.0, *DOP853.C_EXTRA])
_FIFTH_ORDER, _THIRD_ORDER = np.array(DOP853.E5), np.array(DOP853.E3)  # estimates of the error
DENSE_OUTPUT = _dense_output()


@helper
def take_stages(system: System, time: float, end: float, first: int, last: int) -> None:
    """These stages of the step from `time` to `end`. None lies past the end, as a jump may."""
    step = end - time
    for i in range(first, last):
        weights = start_of(_A) + DOUBLE * STAGES * i
        combine(system.argument, system.state, step, weights, i, system.stages, system.length)
        at = end if _TIMES[i] == 1 else time + _TIMES[i] * step
        write_slopes(system, at, system.argument, stage(system, i))


@inlined
def attempt(system: System, time: float, end: float) -> None:
    """Write the `trial`."""
    take_stages(system, time, end, 1, END_STAGE)
    weights = start_of(_A) + DOUBLE * STAGES * END_STAGE
    combine(
        system.trial, system.state, end - time, weights, END_STAGE, system.stages, system.length
    )


@inlined
def _estimate(system: System, step: float, weights: Floats) -> Errors:
    stages, length = system.stages, system.length
    combine(system.error, system.zeros, step, start_of(weights), END_STAGE, stages, length)
    return errors_of(system, system.error)


@inlined
def _extrapolated(fifth: float, third: float) -> float:
    return fifth * fifth / math.sqrt(fifth * fifth + (_OF_THIRD * third) ** 2) if fifth else 0.0


@inlined
def errors(system: System, step: float) -> Errors:
    """Those of the trial, from two estimates of lower order."""
    fifth, third = _estimate(system, step, _FIFTH_ORDER), _estimate(system, step, _THIRD_ORDER)
    return Errors(
        _extrapolated(fifth.values, third.values), _extrapolated(fifth.tangents, third.tangents)
    )


@inlined
def fastest_rate(system: System, length: int) -> float:
    """About the size of the Jacobian's largest eigenvalue, from the first `length` bytes of the
    arrays. The last two stages have the same time, and arguments that differ most along it."""
    slopes = distance(system, stage(system, END_STAGE), stage(system, END_STAGE - 1), length)
    return slopes / distance(system, system.trial, system.argument, length)

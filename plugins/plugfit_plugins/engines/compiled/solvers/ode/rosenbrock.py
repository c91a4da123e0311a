"""Rodas5P: the L-stable Rosenbrock method of order 5 in G. Steinebach, "Construction of
Rosenbrock–Wanner method Rodas5P and numerical benchmarks within the Julia Differential Equations
package", BIT 63 (2023).

It needs no iteration. With the Jacobian J at the step's start, stage i solves

    (1/(γh) − J) kᵢ = f(t + cᵢh, y + Σ aᵢⱼ kⱼ) + Σ Cᵢⱼ kⱼ / h + h dᵢ ∂f/∂t

The derivative of that equation has the same matrix, and one more term: that of J kᵢ + h dᵢ ∂f/∂t
with kᵢ held. It comes from a generated function of its own, the *stage term*.
"""

import math

import numpy as np

from plugfit.kernels import Floats, helper, inlined

from .... import lanes
from ....lanes import load, load_one, start_of, store, word_at
from ....vectors import BYTES, DOUBLE
from ..duals import combine, copy, value_bytes
from ..elimination import eliminate, elimination_at, entry_at, solve_tangents, solve_values
from ..jacobian import differentiate, partial
from .error_control import Errors, errors_of
from .system import DEGREE, SLOPES, STAGE_TERM, STAGES, System, stage, write_slopes

ORDER = 5
# The tolerance of its error estimate, in the solution's. The estimate is of lower order, and on
# the usual stiff test problems is 10 to 1,000 times the solution's error.
LOOSER = 10.0
COUNT = 8  # of its stages, which follow the slope at the step's start
_GAMMA = 0.21193756319429014


def _below_diagonal(*rows: list[float]) -> Floats:
    return np.array([[*row, *[0.0] * (COUNT - len(row))] for row in ([], *rows)])


# fmt: off
_LAST = [-7.502846399306121, 2.561846144803919, -11.627539656261098, -0.18268767659942256,
         0.030198172008377946]
_A = _below_diagonal(
    [3.0],
    [2.849394379747939, 0.45842242204463923],
    [-6.954028509809101, 2.489845061869568, -10.358996098473584],
    [2.8029986275628964, 0.5072464736228206, -0.3988312541770524, -0.04721187230404641],
    _LAST, [*_LAST, 1.0], [*_LAST, 1.0, 1.0], [*_LAST, 1.0, 1.0, 1.0],  # the last gives the trial
)
_C = _below_diagonal(
    [-14.155112264123755],
    [-17.97296035885952, -2.859693295451294],
    [147.12150275711716, -1.41221402718213, 71.68940251302358],
    [165.43517024871676, -0.4592823456491126, 42.90938336958603, -5.961986721573306],
    [24.854864614690072, -3.0009227002832186, 47.4931110020768, 5.5814197821558125,
     -0.6610691825249471],
    [30.91273214028599, -3.1208243349937974, 77.79954646070892, 34.28646028294783,
     -19.097331116725623, -28.087943162872662],
    [37.80277123390563, -3.2571969029072276, 112.26918849496327, 66.9347231244047,
     -40.06618937091002, -54.66780262877968, -9.48861652309627],
)
_TIMES = np.array([0, 0.6358126895828704, 0.4095798393397535, 0.9769306725060716,
                   0.4288403609558664, 1, 1, 1])
_D = np.array([_GAMMA, -0.42387512638858027, -0.3384627126235924, 1.8046452872882734,
               2.325825639765069, 0, 0, 0])
# The dense output is y + θ·change + θ(1 − θ)(H₁ + θH₂ + θ²H₃). These are the stages' weights in H.
_H = np.array([
    [25.948786856663858, -2.5579724845846235, 10.433815404888879, -2.3679251022685204,
     0.524948541321073, 1.1241088310450404, 0.4272876194431874, -0.17202221070155493],
    [-9.91568850695171, -0.9689944594115154, 3.0438037242978453, -24.495224566215796,
     20.176138334709044, 15.98066361424651, -6.789040303419874, -6.710236069923372],
    [11.419903575922262, 2.8879645146136994, 72.92137995996029, 80.12511834622643,
     -52.072871366152654, -59.78993625266729, -0.15582684282751913, 4.883087185713722],
])
# fmt: on

DENSE_OUTPUT = np.zeros((DEGREE, STAGES))  # as the explicit method's
DENSE_OUTPUT[:4, 1 : 1 + COUNT] = np.diff([-_A[COUNT], *_H, np.zeros(COUNT)], axis=0)


@helper
def _factorize(system: System, time: float, step: float) -> None:
    """A slope that is infinite, as that of √y is at 0, is left out."""
    inner, size = system.inner, system.inner.size
    own = elimination_at(system.elimination, size)
    store(inner.captured, time)
    function = word_at(system.words, SLOPES)
    differentiate(function, inner, system.units, system.state, system.jacobian, size)
    for i in range(size):
        for j in range(size):
            slope = partial(system.jacobian, size, i, j)
            store(entry_at(own, i, j), -slope if math.isfinite(slope) else 0.0)
        store(entry_at(own, i, i), load_one(entry_at(own, i, i)) + 1 / (_GAMMA * step))
    eliminate(own)


@helper
def _add_stage_term(
    system: System, time: float, values: int, time_weight: float, right: int
) -> None:
    inner, first = system.inner, value_bytes(system.inner.size)
    copy(values, system.direction, first)
    store(system.direction + DOUBLE * inner.size, time_weight)
    store(inner.captured, time)
    inputs = system.state, inner.captured, system.direction
    seeds = system.state + first, inner.captured + value_bytes(inner.captured_size)
    outputs = system.argument, system.argument + first
    function = word_at(system.words, STAGE_TERM)
    lanes.call_address(function, (*inputs, *seeds, inner.numbers, *outputs, inner.blocks))
    for at in range(first, system.length, BYTES):
        store(right + at, load(right + at) + load(system.argument + at))


@helper
def attempt(system: System, time: float, end: float) -> None:
    """Write the `trial`."""
    size, length, step = system.inner.size, system.length, end - time
    own, stages, right = elimination_at(system.elimination, size), stage(system, 1), system.error
    _factorize(system, time, step)
    copy(stage(system, 0), right, length)
    for i in range(COUNT):
        combine(right, right, 1 / step, start_of(_C) + DOUBLE * COUNT * i, i, stages, length)
        for j in range(size if _D[i] else 0):
            by_time = step * _D[i] * partial(system.jacobian, size, j, size)
            store(right + DOUBLE * j, load_one(right + DOUBLE * j) + by_time)
        solve_values(own, right, stage(system, 1 + i))
        if system.inner.blocks:
            _add_stage_term(system, time, stage(system, 1 + i), step * _D[i], right)
            solve_tangents(own, right, stage(system, 1 + i), system.inner.blocks)
        weights = start_of(_A) + DOUBLE * COUNT * (i + 1)
        combine(system.trial, system.state, 1.0, weights, i + 1, stages, length)
        if i + 1 < COUNT:
            at = end if _TIMES[i + 1] == 1 else time + _TIMES[i + 1] * step
            write_slopes(system, at, system.trial, right)


@inlined
def errors(system: System) -> Errors:
    """Those of the trial. Without its last stage it is a solution of order 4."""
    return errors_of(system, stage(system, COUNT))

"""What a descent remembers between its steps, and the scratch space of one step.

`History` and `ParameterState` are stored as NumPy records, whose fields compiled code reads by
name. Kernels take only plain arrays, so the records are views of an array of floats. They are also
light to pass: with a tuple of one array for each field, numba takes twice as long to compile this.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from plugfit.kernels import Floats, In1, Out3, helper

# How a step that is too long gets shortened.
TRUST_REGION = 0  # by damping, which also turns it towards the gradient
LINE_SEARCH = 1  # along its own direction
LINEAR = 2  # as LINE_SEARCH, but the model is exact, so a step may go straight to a bound

# The kinds of step.
ORDINARY_STEP, CORRECTED_STEP, LINEAR_PARAMETERS_STEP = range(3)


class History:
    """The numbers that one descent remembers."""

    iteration: int  # the number of the trial that is being judged; the start is 0
    radius: float  # of the trust region; 0 until a point with finite derivatives is known
    checkpoint: int  # the iteration at which progress was last checked
    checkpoint_cost: float

    # Of the best point:
    cost: float
    unit: float  # the rise in cost that one standard error is worth
    rounding: float  # how far the residuals move when the parameters change in their last digit
    cost_noise: float  # a change in cost that rounding could explain
    last_noise: float  # the same at the best point before it

    # Of the latest step:
    kind: int
    predicted: float  # the fall in cost that the model predicted
    length: float  # in scaled parameters
    ceiling: float  # above this cost its trial is of no use, and so needs no derivatives
    was_full: bool  # nothing cut it short


class ParameterState:
    """One parameter of one descent."""

    x: float  # its value at the best point so far
    trial: float  # at the point being tried; a step is always taken from here
    lower: float
    upper: float
    times_blocked: int  # the steps in a row that met one of those bounds
    is_linear: bool  # the residuals are linear in it

    # What `bounded_step` reads:
    may_land: bool  # whether a step may go all the way to a bound
    norm: float  # of its column of the Jacobian
    slope: float  # half the cost's derivative
    scale: float  # its weight in the length of a step: Moré's D
    low: float  # the least step allowed
    high: float  # and the greatest

    # What it writes:
    met_bound: bool
    is_held: bool  # in the active set
    step: float
    free_step: float  # the step of the parameters that are not held, whatever their bounds


class ParameterStates(Sequence[ParameterState]):
    """An array of `ParameterState` records. A field of the array is that field of each record."""

    norm: Floats
    slope: Floats


def _record_type(fields: type) -> Any:
    return np.dtype(list(fields.__annotations__.items()), align=True)


# The dtypes for `as_records`, and how many floats make one record.
HISTORY, PARAMETER = _record_type(History), _record_type(ParameterState)
HISTORY_SIZE = HISTORY.itemsize // np.dtype(float).itemsize
PARAMETER_SIZE = PARAMETER.itemsize // np.dtype(float).itemsize


class Workspace(NamedTuple):
    """The scratch of `bounded_step`."""

    factor: Floats  # the model without the parameters that are held
    damped: Floats  # that factor with the damping added
    row: Floats  # one row of either


@helper
def workspace_in(memory: Out3) -> Workspace:
    """Divide up memory of shape (3, k + 1, k + 1)."""
    return Workspace(factor=memory[0], damped=memory[1], row=memory[2, 0])


class Settings(NamedTuple):
    """What all the descents of one call have in common."""

    rule: int  # TRUST_REGION, LINE_SEARCH or LINEAR
    tolerance: float  # in standard errors
    max_steps: float
    unit_cap: float  # this and the next are `Problem.unit_rule`
    dof: float
    is_newton: bool  # the models have the whole Hessian, so convergence is quadratic
    precision: float  # of the derivatives, relative to their size


FIRST_LINEAR = 6  # in the packed settings, after the entries that `unpack_settings` reads


@functools.lru_cache(maxsize=256)
def pack_settings(
    rule: int,
    tolerance: float,
    max_steps: int,
    unit_rule: tuple[float, float],
    is_newton: bool,
    linear: tuple[int, ...],
) -> Floats:
    """One array, which is quicker to pass to a kernel than its entries are.

    The indices of the parameters that enter linearly come last, from `FIRST_LINEAR` on.
    """
    return np.array([rule, tolerance, max_steps, *unit_rule, is_newton, *linear], float)


@helper
def unpack_settings(packed: In1, precision: float) -> Settings:
    """The inverse of `pack_settings`. With finite differences the precision changes on the way."""
    return Settings(
        rule=int(packed[0]),
        tolerance=packed[1],
        max_steps=packed[2],
        unit_cap=packed[3],
        dof=packed[4],
        is_newton=packed[5] != 0.0,
        precision=precision,
    )

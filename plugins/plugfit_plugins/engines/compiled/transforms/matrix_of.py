"""The matrix of a linear transform, from what its routine makes of unit vectors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from plugfit.kernels import Floats, IntsIn1, IntsIn2, kernel

from ...lanes import call_kernel, start_of
from ...vectors import WIDTH
from .base import Transform


@kernel
def _carry_out(routine: int, table: IntsIn2, words: IntsIn1) -> None:
    call_kernel(routine, (start_of(table), len(table), start_of(words)))


def matrix_of(transform: Transform, arguments: Sequence[Any], place: int) -> Floats:
    """For the argument at this place. The other stand-ins hold no parameter."""
    size, count = math.prod(transform.shape), arguments[place].size
    units, results = np.eye(count), np.zeros((count, size + WIDTH))  # it may fill a last vector
    arrays = [units if a is arguments[place] else np.array(a.value(), float) for a in arguments]
    table = np.tile([array.ctypes.data for array in (results, *arrays)], (count, 1))
    table[:, 0] += results.strides[0] * np.arange(count)
    table[:, 1 + place] += units.strides[0] * np.arange(count)
    routine = transform.routine()
    _carry_out(routine.address, table, np.array(routine.words, np.int64))
    return results[:, :size].T

"""Sums along one axis: running, or whole."""

import math
from collections.abc import Sequence
from typing import Any

import attrs

from plugfit.kernels import kernel, machine_code_of

from ...lanes import load_one, store, word_at
from ...vectors import DOUBLE
from .base import Routine, Shape, Transform, entry


@attrs.frozen(cache_hash=True)
class SumAlong(Transform):
    """As `np.cumsum` if `is_running`, and otherwise as `np.sum`."""

    axis: int
    is_running: bool
    linear_in = (0,)

    def adjoint(self, place: int, weights: Any, result: Any, arguments: Sequence[Any]) -> Any:
        return _SumBackward((self.shape,), self.shapes[0], self.axis, self.is_running)(weights)

    def routine(self) -> Routine:
        lengths = _lengths_around(self.shapes[0], self.axis)
        return Routine(machine_code_of(_sum_along), [*lengths, self.is_running])


@attrs.frozen(cache_hash=True)
class _SumBackward(Transform):
    """The transpose: a running sum from the axis's end, or else each total repeated along it."""

    axis: int
    is_running: bool
    linear_in = (0,)

    def routine(self) -> Routine:
        lengths = _lengths_around(self.shape, self.axis)
        return Routine(machine_code_of(_sum_backward), [*lengths, self.is_running])


def _lengths_around(shape: Shape, axis: int) -> tuple[int, int, int]:
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


@kernel
def _sum_along(table: int, count: int, words: int) -> None:
    outer, length, inner = word_at(words, 0), word_at(words, 1), word_at(words, 2)
    is_running, step = word_at(words, 3), DOUBLE * inner
    for item in range(count):
        out, source = entry(table, 2, item, 0), entry(table, 2, item, 1)
        for i in range(outer):
            for j in range(inner):
                total, first = 0.0, DOUBLE * (i * length * inner + j)
                for at in range(first, first + length * step, step):
                    total += load_one(source + at)
                    if is_running:
                        store(out + at, total)
                if not is_running:
                    store(out + DOUBLE * (i * inner + j), total)


@kernel
def _sum_backward(table: int, count: int, words: int) -> None:
    outer, length, inner = word_at(words, 0), word_at(words, 1), word_at(words, 2)
    is_running, step = word_at(words, 3), DOUBLE * inner
    for item in range(count):
        out, source = entry(table, 2, item, 0), entry(table, 2, item, 1)
        for line in range(outer * inner):
            total = 0.0 if is_running else load_one(source + DOUBLE * line)
            first = step * length * (line // inner) + DOUBLE * (line % inner)
            for at in range(first + (length - 1) * step, first - step, -step):
                if is_running:
                    total += load_one(source + at)
                store(out + at, total)


def sum_along(array: Any, axis: int, is_running: bool) -> Any:
    """For a real stand-in."""
    shape, axis = array.shape, range(array.ndim)[axis]
    result = shape if is_running else shape[:axis] + shape[axis + 1 :]
    return SumAlong((shape,), result, axis, is_running)(array)

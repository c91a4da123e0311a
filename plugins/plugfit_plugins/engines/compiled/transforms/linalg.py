"""Matrices that hold parameters, by LAPACK and BLAS. Each may be a stack of matrices.

The derivatives are those in M. Giles, "Collected matrix derivative results for forward and reverse
mode algorithmic differentiation" (2008), and I. Murray, "Differentiation of the Cholesky
decomposition" (2016).
"""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from plugfit.kernels import Floats, machine_code_of

from . import small_linalg as small
from .base import Routine, Shape, Transform, or_zero
from .running_sums import SumAlong

# Multiplications for one matrix, up to which a plain loop beats calling LAPACK.
_SMALL_WORK = 30_000


@attrs.frozen(cache_hash=True)
class _OfMatrices(Transform):
    """Its arguments have the same number of axes, of which the last two are a matrix's."""

    in_a_loop: ClassVar[tuple[Any, ...]]  # the kernel for small matrices, and any last word
    share: ClassVar = 1.0  # of the work of a product of two such matrices

    @property
    def work(self) -> int:
        return math.prod(self.shapes[0]) * math.ceil(self.share * self.shapes[-1][-1])

    def routine(self) -> Routine:
        *stack, rows, inner = self.shapes[0]
        kernel, *choice = self.in_a_loop
        if self.work > _SMALL_WORK * math.prod(stack):
            return super().routine()
        sizes = math.prod(stack), rows, inner, self.shapes[-1][-1]
        return Routine(machine_code_of(kernel), [*sizes, *choice])

    def _times(self, a: Any, b: Any) -> Any:
        """The product of two matrices of the first argument's shape."""
        return Product((self.shapes[0],) * 2, self.shapes[0])(a, b)


@attrs.frozen(cache_hash=True)
class Product(_OfMatrices):
    """A B."""

    in_a_loop = (small.product,)
    linear_in = (0, 1)

    def compute(self, *arguments: Floats) -> Any:
        return np.matmul(*arguments)


@attrs.frozen(cache_hash=True)
class _Transpose(_OfMatrices):
    """Aᵀ, for a square A."""

    in_a_loop, linear_in, share = (small.triangles, False), (0,), 0.0

    def compute(self, *arguments: Floats) -> Any:
        return arguments[0].swapaxes(-1, -2)


@attrs.frozen(cache_hash=True)
class Inverse(_OfMatrices):
    """A⁻¹."""

    in_a_loop, share = (small.by_elimination, small.INVERSE), 4 / 3

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        return -self._times(self._times(result, slopes[0]), result)

    def compute(self, *arguments: Floats) -> Any:
        return np.linalg.inv(arguments[0])


def _inverse(matrix: Any, shape: Shape) -> Any:
    return Inverse((shape,), shape)(matrix)


@attrs.frozen(cache_hash=True)
class Solve(_OfMatrices):
    """A⁻¹B. Its derivatives all share one inverse."""

    in_a_loop = (small.by_elimination, small.SOLUTION)
    linear_in = (1,)

    @property
    def work(self) -> int:
        return math.prod(self.shapes[0]) * (self.shapes[0][-1] // 3 + self.shapes[1][-1])

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        (square, _), (of_a, of_b) = self.shapes, slopes
        times = Product((square, self.shape), self.shape)
        change = of_b if of_a is None else or_zero(of_b) - times(of_a, result)
        return times(_inverse(arguments[0], square), change)

    def compute(self, *arguments: Floats) -> Any:
        return np.linalg.solve(*arguments)


@attrs.frozen(cache_hash=True)
class LogDeterminant(_OfMatrices):
    """ln |det A|."""

    in_a_loop, share = (small.by_elimination, small.LOGARITHM), 1 / 3

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        (square,) = self.shapes
        weights = _Transpose((square,), square)(_inverse(arguments[0], square))
        flat = (math.prod(self.shape), square[-1] ** 2)
        return SumAlong((flat,), self.shape, 1, False)(weights * slopes[0])

    def compute(self, *arguments: Floats) -> Any:
        return np.linalg.slogdet(arguments[0]).logabsdet


@attrs.frozen(cache_hash=True)
class DeterminantSign(_OfMatrices):
    """The sign of det A."""

    in_a_loop, share = (small.by_elimination, small.SIGN), 1 / 3

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        return 0

    def compute(self, *arguments: Floats) -> Any:
        return np.linalg.slogdet(arguments[0]).sign


@attrs.frozen(cache_hash=True)
class _LowerHalf(_OfMatrices):
    """The lower triangle, with half of the diagonal."""

    in_a_loop, linear_in, share = (small.triangles, True), (0,), 0.0

    def compute(self, *arguments: Floats) -> Any:
        size = self.shape[-1]
        return arguments[0] * (np.tri(size) - np.eye(size) / 2)


@attrs.frozen(cache_hash=True)
class Cholesky(_OfMatrices):
    """The lower triangular L of A = L Lᵀ. Only A's lower triangle is read."""

    in_a_loop, share = (small.cholesky,), 1 / 6

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        transposed, lower_half = (
            _Transpose(self.shapes, self.shape),
            _LowerHalf(self.shapes, self.shape),
        )
        half, inverse = lower_half(slopes[0]), _inverse(result, self.shape)
        inner = self._times(self._times(inverse, half + transposed(half)), transposed(inverse))
        return self._times(result, lower_half(inner))

    def compute(self, *arguments: Floats) -> Any:
        return np.linalg.cholesky(arguments[0])

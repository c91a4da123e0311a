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

    @property
    def most_work_in_a_loop(self) -> float:
        """For one matrix."""
        return _SMALL_WORK

    def routine(self) -> Routine:
        *stack, rows, inner = self.shapes[0]
        kernel, *choice = self.in_a_loop
        if self.work > self.most_work_in_a_loop * math.prod(stack):
            return super().routine()
        sizes = math.prod(stack), rows, inner, self.shapes[-1][-1]
        return Routine(machine_code_of(kernel), [*sizes, *choice])

    def _times(self, a: Any, b: Any) -> Any:
        """The product of two matrices of the first argument's shape."""
        return _product(a, self.shapes[0], b, self.shapes[0])


def _flipped(shape: Shape) -> Shape:
    return (*shape[:-2], shape[-1], shape[-2])


def _product(a: Any, of_a: Shape, b: Any, of_b: Shape) -> Any:
    """In a rule no stand-in knows its shape, so these helpers are told."""
    return Product((of_a, of_b), (*of_a[:-1], of_b[-1]))(a, b)


def _transposed(matrix: Any, shape: Shape) -> Any:
    return matrix if 1 in shape[-2:] else _Transpose((shape,), _flipped(shape))(matrix)


def _times_transposed(a: Any, of_a: Shape, b: Any, of_b: Shape) -> Any:
    """A Bᵀ. Where A is one row, that is laid out as B Aᵀ is, and nothing need be moved."""
    if of_a[-2] == 1:
        return _product(b, of_b, a, _flipped(of_a))
    return _product(a, of_a, _transposed(b, of_b), _flipped(of_b))


def _transposed_times(a: Any, of_a: Shape, b: Any, of_b: Shape) -> Any:
    """Aᵀ B; likewise."""
    if of_b[-1] == 1:
        return _product(b, _flipped(of_b), a, of_a)
    return _product(_transposed(a, of_a), _flipped(of_a), b, of_b)


@attrs.frozen(cache_hash=True)
class Product(_OfMatrices):
    """A B. `are_finite` says that no entry of theirs can be NaN or infinite unless the cost is."""

    are_finite: bool = False
    in_a_loop = (small.product,)
    linear_in = (0, 1)

    @property
    def most_work_in_a_loop(self) -> float:
        """With a vector, memory sets the pace, and BLAS gains nothing."""
        return math.inf if 1 in (*self.shapes[0][-2:], self.shape[-1]) else _SMALL_WORK

    def adjoint(self, place: int, weights: Any, result: Any, arguments: Sequence[Any]) -> Any:
        if (
            not self.are_finite
        ):  # such entries spoil only rows that are not used, and have no weight
            arguments = [np.where(abs(each) < math.inf, each, 0.0) for each in arguments]
        (a, b), (of_a, of_b) = arguments, self.shapes
        if place == 0:
            return _times_transposed(weights, self.shape, b, of_b)
        return _transposed_times(a, of_a, weights, self.shape)

    def compute(self, *arguments: Floats) -> Any:
        return np.matmul(*arguments)


@attrs.frozen(cache_hash=True)
class _Transpose(_OfMatrices):
    """Aᵀ."""

    in_a_loop, linear_in, share = (small.triangles, False), (0,), 0.0

    def compute(self, *arguments: Floats) -> Any:
        return arguments[0].swapaxes(-1, -2)


@attrs.frozen(cache_hash=True)
class Inverse(_OfMatrices):
    """A⁻¹."""

    in_a_loop, share = (small.by_elimination, small.INVERSE), 4 / 3

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        return -self._times(self._times(result, slopes[0]), result)

    def adjoint(self, place: int, weights: Any, result: Any, arguments: Sequence[Any]) -> Any:
        transposed = _transposed(result, self.shape)
        return -self._times(self._times(transposed, weights), transposed)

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

    def adjoint(self, place: int, weights: Any, result: Any, arguments: Sequence[Any]) -> Any:
        square = self.shapes[0]
        of_b = _transposed_times(_inverse(arguments[0], square), square, weights, self.shape)
        return of_b if place else -_times_transposed(of_b, self.shape, result, self.shape)

    def compute(self, *arguments: Floats) -> Any:
        return np.linalg.solve(*arguments)


@attrs.frozen(cache_hash=True)
class Substitution(_OfMatrices):
    """L⁻¹B, or if `is_transposed` L⁻ᵀB, for an L whose upper triangle holds zeros."""

    is_transposed: bool
    linear_in, share = (1,), 1 / 2

    @property
    def in_a_loop(self) -> tuple[Any, ...]:  # type: ignore[override]
        """The kernel and its last word."""
        return small.substitution, self.is_transposed

    @property
    def most_work_in_a_loop(self) -> float:
        """As for a product."""
        return math.inf if self.shape[-1] == 1 else _SMALL_WORK

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        (of_factor, of_b), times = slopes, _transposed_times if self.is_transposed else _product
        if of_factor is not None:
            of_b = or_zero(of_b) - times(of_factor, self.shapes[0], result, self.shape)
        return self(arguments[0], of_b)

    def adjoint(self, place: int, weights: Any, result: Any, arguments: Sequence[Any]) -> Any:
        of_b = attrs.evolve(self, is_transposed=not self.is_transposed)(arguments[0], weights)
        left, right = (result, of_b) if self.is_transposed else (of_b, result)
        return of_b if place else -_times_transposed(left, self.shape, right, self.shape)

    def compute(self, *arguments: Floats) -> Any:
        from scipy.linalg import solve_triangular

        return solve_triangular(*arguments, int(self.is_transposed), lower=True, check_finite=False)


@attrs.frozen(cache_hash=True)
class LogDeterminant(_OfMatrices):
    """ln |det A|."""

    in_a_loop, share = (small.by_elimination, small.LOGARITHM), 1 / 3

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        return self._over_entries(self._by_entries(arguments[0]) * slopes[0])

    def adjoint(self, place: int, weights: Any, result: Any, arguments: Sequence[Any]) -> Any:
        return self._by_entries(arguments[0]) * self._over_entries.adjoint(0, weights, None, ())

    def _by_entries(self, matrix: Any) -> Any:
        """Its derivative by each entry."""
        return _transposed(_inverse(matrix, self.shapes[0]), self.shapes[0])

    @property
    def _over_entries(self) -> SumAlong:
        flat = (math.prod(self.shape), self.shapes[0][-1] ** 2)
        return SumAlong((flat,), self.shape, 1, False)

    def compute(self, *arguments: Floats) -> Any:
        return np.linalg.slogdet(arguments[0]).logabsdet


@attrs.frozen(cache_hash=True)
class DeterminantSign(_OfMatrices):
    """The sign of det A."""

    in_a_loop, share = (small.by_elimination, small.SIGN), 1 / 3

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        return 0

    def adjoint(self, place: int, weights: Any, result: Any, arguments: Sequence[Any]) -> Any:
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
    most_work_in_a_loop = 1_000_000  # 180 rows; NumPy's own spends long on copying

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        transposed, lower_half = (
            _Transpose(self.shapes, self.shape),
            _LowerHalf(self.shapes, self.shape),
        )
        half, inverse = lower_half(slopes[0]), _inverse(result, self.shape)
        inner = self._times(self._times(inverse, half + transposed(half)), transposed(inverse))
        return self._times(result, lower_half(inner))

    def adjoint(self, place: int, weights: Any, result: Any, arguments: Sequence[Any]) -> Any:
        return _CholeskyAdjoint(self.shapes * 2, self.shape)(weights, result)

    def compute(self, *arguments: Floats) -> Any:
        return np.linalg.cholesky(arguments[0])


@attrs.frozen(cache_hash=True)
class _CholeskyAdjoint(_OfMatrices):
    """Of the weights of L's entries, and L: those of A's. The formula in products of matrices takes
    six times the arithmetic, so a loop is quicker up to about 300 rows."""

    in_a_loop, linear_in, share = (small.cholesky_adjoint,), (0,), 3.0
    most_work_in_a_loop = 3 * 300**3

    def compute(self, *arguments: Floats) -> Any:
        from scipy.linalg import solve_triangular

        (weights, factor), size = arguments, self.shape[-1]
        lower_half = np.tri(size) - np.eye(size) / 2
        inner = factor.swapaxes(-1, -2) @ np.tril(weights) * lower_half
        for _ in range(2):
            inner = solve_triangular(factor, inner, "T", lower=True, check_finite=False)
            inner = inner.swapaxes(-1, -2)
        return (inner + inner.swapaxes(-1, -2)) * lower_half

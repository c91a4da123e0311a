"""Small dense algebra on factors [[R, q], [0, cost]]. Zeros are skipped, so that a fit of many
data sets with few shared parameters costs what its sparse factor costs."""

import math

from ..protocols import Floats
from .jit import In1, In3, IntsIn1, Out1, Out2, Out3, helper, kernel, summing_kernel
from .memory import borrow, copy_into, give_back


@summing_kernel
def _dot(a: In1, b: In1) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total


def dot(a: Floats, b: Floats) -> float:
    """Past 10,000 elements BLAS would wake its threads, which takes longer than the sum."""
    return float(a.dot(b)) if len(a) < 5000 else _dot(a, b)


@helper
def rotate_in(factor: Out2, row: Out1, first: int, k: int) -> None:
    """Add a row, zero before `first`, to [R q] by Givens rotations. The row is destroyed."""
    for j in range(first, k):
        if row[j] != 0.0:
            length = math.sqrt(factor[j, j] ** 2 + row[j] ** 2)
            if length > 0.0 or length != length:
                cos, sin = factor[j, j] / length, row[j] / length
                factor[j, j] = length
                for m in range(j + 1, k + 1):
                    old = factor[j, m]
                    factor[j, m] = cos * old + sin * row[m]
                    row[m] = cos * row[m] - sin * old


@helper
def drop_column(factor: Out2, row: Out1, j: int, k: int) -> None:
    """Hold parameter j still: its row and column become the identity's. `row` is scratch."""
    for m in range(j + 1, k + 1):
        row[m], factor[j, m] = factor[j, m], 0.0
    for i in range(j):
        factor[i, j] = 0.0
    factor[j, j] = 1.0
    rotate_in(factor, row, j + 1, k)


@helper
def copy_factor(source: Out2, target: Out2, k: int) -> None:
    """Both must be contiguous and k + 1 wide. What lies under the diagonal means nothing."""
    copy_into(source, target[: k + 1])


@helper
def column_norms(factor: Out2, norms: Out1, slopes: Out1, k: int) -> bool:
    """The lengths of J's columns and half the gradient. False unless all are finite."""
    check = factor[k, k]
    for j in range(k):
        square = slope = 0.0
        for i in range(j + 1):
            square += factor[i, j] ** 2
            slope += factor[i, j] * factor[i, k]
        norms[j], slopes[j] = math.sqrt(square), slope
        check += 0.0 * (square + slope)
    return math.isfinite(check)


@kernel
def absorb(total: Out3, part: In3, index: IntsIn1, count: float, offset: float) -> None:
    """Add a part's factors or expansions to the total's. `index` places its parameters.

    With a positive `count`, the part's cost c enters as count·ln((c + offset)/count).
    """
    k, few = total.shape[2] - 1, len(index)
    row = borrow((k + 1,))
    for item in range(len(part)):
        cost, weight = part[item, few, few], 1.0
        if count > 0:
            cost += offset + 1e-300
            weight = count / cost
        total[item, k, k] += -count * math.log(weight) if count > 0 else cost
        for i in range(few):
            for j in range(k):
                row[j] = 0.0
            for j in range(i, few):
                row[index[j]] = math.sqrt(weight) * part[item, i, j]
            row[k] = math.sqrt(weight) * part[item, i, few]
            rotate_in(total[item], row, 0, k)
        if part.shape[1] > few + 1:
            for j in range(few):
                row[j] = 0.0
                for i in range(j + 1 if count > 0 else 0):
                    row[j] += part[item, i, j] * part[item, i, few]
            for i in range(few):
                total[item, k + 1 + index[i], k] += part[item, few + 1 + i, few]
                for j in range(few):
                    bend = part[item, few + 1 + i, j] - (
                        2 * row[i] * row[j] / cost if count > 0 else 0
                    )
                    total[item, k + 1 + index[i], index[j]] += weight * bend
    give_back(row)


@kernel
def factorize(expansions: Out3, floor: float) -> None:
    """Rewrite expansions so that R and q hold the gradient and all the positive curvature.

    This is the modified Cholesky factorisation of Gill and Murray on the Hessian scaled to a
    unit diagonal: S is left with minus what had to be added. No scaled pivot is under `floor`.
    """
    k = expansions.shape[2] - 1
    work = borrow((k + 1, k + 1))
    sizes = work[k]
    for item in range(len(expansions)):
        e = expansions[item]
        for i in range(k):
            for j in range(k + 1):
                work[i, j], e[k + 1 + i, j] = e[k + 1 + i, j], 0.0
        for row in range(k):
            for i in range(row, k):
                if e[row, i] != 0.0:
                    for j in range(i, k + 1):
                        work[i, j] += e[row, i] * e[row, j]
        for i in range(k):
            sizes[i] = abs(work[i, i]) if work[i, i] != 0.0 else work[i, k] ** 2
        for i in range(k):
            pivot = max(abs(work[i, i]), floor * sizes[i] if work[i, i] != 0.0 else 0.0)
            for j in range(i + 1, k):
                if work[i, j] != 0.0:
                    if sizes[j] == 0.0:
                        sizes[j] = work[i, j] ** 2 / sizes[i] if sizes[i] else abs(work[i, j])
                    pivot = max(pivot, work[i, j] ** 2 / (1.01 * sizes[j]))
            if pivot == 0.0:
                pivot = max(floor * sizes[i], work[i, k] ** 2)
            if work[i, i] != work[i, i]:
                pivot = math.nan
            if abs(work[i, i]) > floor * sizes[i] or pivot > floor * sizes[i]:
                e[k + 1 + i, i] = work[i, i] - pivot
            root = math.sqrt(pivot)
            e[i, i] = root
            for j in range(i + 1, k + 1):
                e[i, j] = work[i, j] / root if root != 0.0 else 0.0
            for m in range(i + 1, k):
                if e[i, m] != 0.0:
                    for j in range(m, k + 1):
                        work[m, j] -= e[i, m] * e[i, j]
    give_back(work)

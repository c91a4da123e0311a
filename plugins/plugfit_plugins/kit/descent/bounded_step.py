"""The best step on a quadratic model, inside a box and a trust region."""

import math

from plugfit.kernels import Out1, Out2, Out3, copy_factor, drop_column, helper, rotate_in


@helper
def _solve(factor: Out2, scales: Out1, step: Out1, k: int) -> float:
    """Back-substitute for the step, and return its scaled length."""
    length = 0.0
    for j in range(k - 1, -1, -1):
        rest = factor[j, k]
        for m in range(j + 1, k):
            rest += factor[j, m] * step[m]
        step[j] = -rest / factor[j, j]
        length += (scales[j] * step[j]) ** 2
    return math.sqrt(length)


@helper
def _damped_step(
    factor: Out2,
    scales: Out1,
    radius: float,
    least: float,
    step: Out1,
    damped: Out2,
    row: Out1,
    k: int,
) -> bool:
    """Minimise |q + R d|² + λ|D d|² for the smallest λ ≥ least that keeps |D d| near the radius.

    Returns whether that is `least`.
    """
    damping, low, high = least, least, -1.0
    for attempt in range(12):
        solved = factor
        if damping > 0.0:
            solved = damped
            copy_factor(factor, damped, k)
            for j in range(k):
                for m in range(j, k + 1):
                    row[m] = 0.0
                row[j] = math.sqrt(damping) * scales[j]
                rotate_in(damped, row, j, k)
        length = _solve(solved, scales, step, k)
        if length <= 1.1 * radius and (attempt == 0 or length >= 0.9 * radius):
            return attempt == 0
        if high < 0.0:
            high = 0.0
            for j in range(k):
                slope = 0.0
                for i in range(j + 1):
                    slope += factor[i, j] * factor[i, k]
                high += (slope / scales[j]) ** 2 if scales[j] else 0.0
            high = math.sqrt(high) / radius
        if length < radius:
            high = damping
        else:
            low = damping
        # Newton's method on 1/length, which is nearly linear in the damping.
        bend = 0.0
        for j in range(k):
            row[j] = scales[j] ** 2 * step[j] / length
        for j in range(k):
            row[j] /= solved[j, j]
            bend += row[j] ** 2
            for m in range(j + 1, k):
                row[m] -= solved[j, m] * row[j]
        damping += (length - radius) / (radius * bend)
        if not low < damping < high:
            damping = max(math.sqrt(low * high), 1e-3 * high)
    return False


@helper
def bounded_step(
    model: Out2,
    work: Out2,
    scales: Out1,
    radius: float,
    precision: float,
    unit: float,
    scratch: Out3,
    k: int,
) -> tuple[float, float, bool]:
    """Returns the predicted fall in cost, the step's scaled length, and whether it is uncut.

    The rows of `work` are: column norms, half the gradient, the step (written), the least and the
    greatest step, and whether a step may land on its bound (replaced by whether it met one).
    """
    norms, slopes, step, low, high, lands = work[0], work[1], work[2], work[3], work[4], work[5]
    factor, row, free, held, may_land = (
        scratch[0],
        scratch[2, 0],
        scratch[2, 1],
        scratch[2, 2],
        scratch[2, 3],
    )
    for j in range(k):
        may_land[j] = lands[j]
    predicted, length, is_full = 0.0, 0.0, True
    for _ in range(30):
        copy_factor(model, factor, k)
        for j in range(k):
            step[j] = lands[j] = held[j] = 0.0
            is_pressed = (low[j] == 0.0 and slopes[j] >= 0.0) or (
                high[j] == 0.0 and slopes[j] <= 0.0
            )
            if is_pressed or norms[j] < 1e-140:
                held[j] = 1.0
                drop_column(factor, row, j, k)
                factor[j, k] = 0.0
        for _ in range(k + 1):
            least = 0.0
            for j in range(k):
                if not held[j] and abs(factor[j, j]) <= 10 * precision * norms[j]:
                    least = (
                        100 * precision
                    )  # rounding must not drive a direction that has no effect
            is_full &= _damped_step(factor, scales, radius, least, free, scratch[1], row, k)
            first, soonest = -1, 1.0
            for j in range(k):
                if not held[j] and free[j] != 0.0:
                    share = (low[j] if free[j] < 0.0 else high[j]) / free[j]
                    if share < soonest:
                        first, soonest = j, share
            if first < 0:
                break
            step[first] = low[first] if free[first] < 0.0 else high[first]
            if not may_land[first] and (step[first] * norms[first]) ** 2 > unit:
                step[first] *= 0.9
                is_full = False
            held[first] = lands[first] = 1.0
            for i in range(first + 1):
                factor[i, k] += factor[i, first] * step[first]
            drop_column(factor, row, first, k)
            factor[first, k] = 0.0
        predicted = length = 0.0
        for j in range(k - 1, -1, -1):
            if not held[j]:
                step[j] = free[j]
            change = 0.0
            for m in range(j, k):
                change += model[j, m] * step[m]
            predicted -= change * (2 * model[j, k] + change)
            length += (scales[j] * step[j]) ** 2
        length = math.sqrt(length)
        if predicted > 0.0 or not length > 0.0:
            break
        radius, is_full = 0.25 * length, False  # the bounds bent the step uphill
    return predicted, length, is_full

"""Read the cost's local shape: how far the minimum is, what is determined, and the covariance."""

import math

from ..kernels import (
    EPSILON,
    In1,
    In2,
    IntsOut1,
    Out1,
    Out2,
    Out3,
    borrow,
    column_norms,
    copy_factor,
    drop_column,
    give_back,
    helper,
    inlined,
    kernel,
)
from .doubts import (
    AT_LOWER,
    AT_UPPER,
    DEGENERATE,
    FAILED,
    NO_EFFECT,
    NO_FREEDOM,
    NOT_AT_MINIMUM,
    SADDLE,
    TOO_HIGH,
    TOO_LOW,
)

NEAR = 0.01  # of an error
_OVERCURVED = 1e4  # where the cost curves this much more than JᵀJ says, J's errors mean nothing
_STIFF = 30.0  # and where this much, a short Newton step is no proof of a minimum
_NO_SLOPE = 1e-140  # its square is near the least double
# Errors between a parameter's bounds. One that presses on a bound and has less room is *confined*,
# as a rate too fast to see may be. It cannot make up for the others, so for them it is fixed.
_LEAST_ROOM = 0.5
_NEARLY = 1.1  # times Newton's step: a bound that it reaches, as it just does where the slope is 0
_LEAST_PIVOT = 1e-6  # of the Hessian where JᵀJ is the identity; below it the point is a saddle

# A fit's table has k rows of the covariance's root, k of flat directions, and then these.
DIRECTION, MARKS, WIDTHS, SUMMARY = -4, -3, -2, -1
COST, DISTANCE, RANK, UNIT = range(4)  # the entries of the summary
_FACTOR, _INVERSE, _PRODUCT, _HESSIAN, _ROWS = range(5)  # matrices of scratch
_NORMS, _SLOPES, _HELD, _STEP, _PINNED, _CONFINED = range(6)  # its rows, by parameter
_FOR_GOOD = 2.0  # in the row `_HELD`, where 1 holds for one round


@helper
def _invert(
    factor: Out2, norms: Out1, held: Out1, table: Out2, weakest: float, inverse: Out2, k: int
) -> None:
    """Row j of `inverse` becomes column j of R⁻¹. Columns that repeat others are held, marked."""
    for j in range(k):
        column = inverse[j]
        for i in range(k):
            column[i] = 0.0
        if held[j]:
            continue
        # The move of the earlier parameters that makes up best for a move of this one by 1.
        column[j] = 1.0
        for m in range(j):
            entry = factor[m, j]
            if entry != 0.0:
                for i in range(m + 1):
                    column[i] -= entry * inverse[m, i]
        longest = 0.0
        for i in range(j + 1):
            longest = max(longest, abs(column[i]) * norms[i])
        if abs(factor[j, j]) > weakest * longest:
            reciprocal = 1 / factor[j, j]
            for i in range(j + 1):
                column[i] *= reciprocal
        else:
            _mark_degenerate(column, norms, table, min(max(1e-7, 30 * weakest), 0.03), j, k)
            held[j] = 1.0
            drop_column(factor, inverse[k], j, k)
            for i in range(k):
                column[i] = 0.0


@helper
def _mark_degenerate(
    direction: Out1, norms: Out1, table: Out2, share: float, last: int, k: int
) -> None:
    """Mark the parameters that have more than a share in a flat direction, and keep it."""
    marks, flat, longest = table[MARKS], table[k + last], 0.0
    for i in range(last + 1):
        longest = max(longest, abs(direction[i]) * norms[i])
    for i in range(last + 1):
        flat[i] = 0.0
        if i == last or abs(direction[i]) * norms[i] > share * longest:
            marks[i], flat[i] = int(marks[i]) | DEGENERATE, direction[i]


@helper
def _is_linear(expansion: Out2, k: int) -> bool:
    """Whether JᵀJ is all of the Hessian."""
    for j in range(k):
        for m in range(k):
            if expansion[k + 1 + j, m] != 0.0:
                return False
    return True


@helper
def _whiten(
    expansion: Out2, inverse: Out2, blur: float, product: Out2, hessian: Out2, k: int
) -> int:
    """The Hessian where JᵀJ is the identity. Returns a direction that is overcurved, or -1."""
    noises = product[k]
    if _is_linear(expansion, k):
        for j in range(k):
            for m in range(k):
                hessian[j, m] = j == m
        return -1
    for j in range(k):
        column, sizes = hessian[j], hessian[k]  # for now, they are scratch
        for m in range(k):
            column[m] = sizes[m] = 0.0
        for i in range(j + 1):
            entry = inverse[j, i]
            if entry != 0.0:
                for m in range(j + 1):
                    term = entry * expansion[k + 1 + i, m]
                    column[m] += term
                    sizes[m] += abs(term)
        noise = 0.0
        for m in range(j + 1):
            noise += sizes[m] * abs(inverse[j, m])
            product[m, j], column[m] = column[m], 0.0
        noises[j] = blur * noise
    for j in range(k):
        for i in range(j + 1):
            entry = inverse[j, i]
            if entry != 0.0:
                for m in range(j, k):
                    hessian[j, m] += entry * product[i, m]
        if hessian[j, j] - noises[j] > _OVERCURVED:
            return j
        hessian[j, j] += 1.0 + noises[j]
    return -1


@helper
def _newton(
    hessian: Out2, factor: Out2, inverse: Out2, step: Out1, direction: Out1, k: int
) -> float:
    """The distance to the minimum and the way there; or -1 and a way down from a saddle."""
    distance, last = 0.0, k - 1
    for j in range(k):
        step[j] = -factor[j, k]
    for j in range(k):
        if not hessian[j, j] > _LEAST_PIVOT:
            for i in range(j):
                step[i] = 0.0
            step[j], hessian[j, j], distance, last = 1.0, 1.0, -1.0, j
            break
        # The factorisation is L D Lᵀ, with the inverse of D left on the diagonal.
        hessian[j, j] = reciprocal = 1 / hessian[j, j]
        distance += step[j] ** 2 * reciprocal
        for m in range(j + 1, k):
            if hessian[j, m] != 0.0:
                share = hessian[j, m] * reciprocal
                step[m] -= share * step[j]
                for i in range(m, k):
                    hessian[m, i] -= share * hessian[j, i]
    for j in range(last, -1, -1):
        rest = step[j]
        for m in range(last, j, -1):
            rest -= hessian[j, m] * step[m]
        step[j] = rest * hessian[j, j]
        for i in range(j + 1):
            direction[i] += inverse[j, i] * step[j]
    return math.sqrt(distance) if distance >= 0.0 else -1.0


@helper
def _falls_where_flat(expansion: Out2, norms: Out1, unit: float, direction: Out1, k: int) -> bool:
    """Whether parameters that have no slope curve downhill. If so, add a way down."""
    for gap in range(k):
        for j in range(k - gap):
            bend = expansion[k + 1 + j, j + gap]
            if max(norms[j], norms[j + gap]) == 0.0 and (bend < 0.0 or (gap > 0 and bend > 0.0)):
                direction[j] = math.sqrt(unit / abs(bend))
                direction[j + gap] = -math.copysign(direction[j], bend)
                return True
    return False


@helper
def _give_up(cost: float, norms: Out1, table: Out2, k: int) -> int:
    """The verdict where the cost or its slopes are not finite."""
    found = NOT_AT_MINIMUM
    table[SUMMARY, DISTANCE], table[SUMMARY, RANK] = math.inf, k
    for j in range(k):
        table[j, j] = table[WIDTHS, j] = math.nan
        if math.isfinite(cost) and not math.isfinite(norms[j]):
            table[MARKS, j] = DEGENERATE  # no error can be given, even if this is a minimum
            found |= DEGENERATE
    return found if math.isfinite(cost) else FAILED


@helper
def _forget_infinite_curvature(expansion: Out2, k: int) -> None:
    """If any second derivative is not finite, JᵀJ alone must serve."""
    check = 0.0
    for j in range(k):
        for m in range(k):
            check += 0.0 * expansion[k + 1 + j, m]
    for j in range(k if check != check else 0):
        for m in range(k):
            expansion[k + 1 + j, m] = 0.0


@helper
def _mark_bounds(
    point: In1, limits: In2, rows: Out2, marks: Out1, near: float, rounding: float, error: float
) -> int:
    """Mark the parameters at a bound, and pin those that press on it. Returns a doubt if the rest
    of the way there is worth going."""
    norms, slopes, pinned, found = rows[_NORMS], rows[_SLOPES], rows[_PINNED], 0
    for j in range(len(point)):
        pinned[j] = 0.0
        for side in range(2):
            gap, outward = abs(point[j] - limits[side, j]), slopes[j] * (1 - 2 * side)
            if gap == 0.0 or (gap * norms[j] <= near and gap * norms[j] ** 2 < _NEARLY * outward):
                marks[j] = AT_UPPER if side else AT_LOWER
                pinned[j] = outward > 0.0 or abs(outward) <= rounding * norms[j]
                if gap and 2 * gap * outward > 10 * near * error + near**2:
                    found = NOT_AT_MINIMUM
        room = (limits[1, j] - limits[0, j]) * norms[j]
        rows[_CONFINED, j] = (
            pinned[j] != 0.0 and _NO_SLOPE < norms[j] and room < _LEAST_ROOM * error
        )
    return found


@helper
def _hold(factor: Out2, rows: Out2, marks: Out1, at_bounds: bool, k: int) -> bool:
    """Drop overcurved and idle parameters, and `at_bounds` the pinned. True if any is pinned."""
    held, pinned, any_pinned = rows[_HELD], rows[_PINNED], False
    for j in range(k):
        any_pinned |= pinned[j] != 0.0
        is_idle = rows[_NORMS, j] < _NO_SLOPE or rows[_CONFINED, j] != 0.0
        held[j] = held[j] == _FOR_GOOD or (at_bounds and pinned[j] != 0.0) or is_idle
        if held[j]:
            drop_column(factor, rows[_STEP], j, k)
            factor[j, k] = 0.0
            held[j] = _FOR_GOOD if int(marks[j]) & DEGENERATE and not pinned[j] else 1.0
    return any_pinned


@helper
def _distance_on_plateau(hessian: Out2, factor: Out2, k: int) -> float:
    """The distance that JᵀJ gives, along directions that curve far more than it says. On the way
    out to a plateau Newton's step is always short, and yet there is no minimum."""
    longest = 0.0
    for j in range(k):
        if hessian[j, j] > _STIFF:
            longest = max(longest, abs(factor[j, k]))
    return longest


@helper
def _write_widths(point: In1, norms: Out1, error: float, table: Out2) -> float:
    """Write each error with the others held. Returns the distance that rounding the point moves."""
    rounding = 0.0
    for j in range(len(point)):
        rounding += 4 * EPSILON * abs(point[j]) * norms[j]
        table[WIDTHS, j] = error / norms[j]
    return rounding


@inlined
def _distance(
    expansion: Out2, work: Out3, table: Out2, weakest: float, blur: float, k: int
) -> float:
    """To the minimum with the bounds in force, or -1 at a saddle. Leaves R⁻¹ without them."""
    factor, inverse, hessian, rows = work[_FACTOR], work[_INVERSE], work[_HESSIAN], work[_ROWS]
    norms, held = rows[_NORMS], rows[_HELD]
    for j in range(k):
        held[j] = 0.0
    distance, at_bounds = 0.0, True
    while True:
        copy_factor(expansion, factor, k)
        any_pinned = _hold(factor, rows, table[MARKS], at_bounds, k)
        _invert(factor, norms, held, table, weakest, inverse, k)
        if not at_bounds:
            return distance
        overcurved = _whiten(expansion, inverse, blur, work[_PRODUCT], hessian, k)
        if overcurved >= 0:
            _mark_degenerate(inverse[overcurved], norms, table, 0.01, overcurved, k)
            held[overcurved] = _FOR_GOOD
            continue
        on_plateau = _distance_on_plateau(hessian, factor, k)
        distance = _newton(hessian, factor, inverse, rows[_STEP], table[DIRECTION], k)
        distance, at_bounds = distance if distance < 0.0 else max(distance, on_plateau), False
        if not any_pinned:
            return distance


@helper
def _write_covariance(cost: float, count: float, work: Out3, table: Out2, k: int) -> int:
    """Write its root and the rank. Returns the doubts about single parameters and the scatter."""
    inverse, rows, marks = work[_INVERSE], work[_ROWS], table[MARKS]
    rank = found = 0
    for j in range(k):
        if rows[_CONFINED, j]:
            inverse[j, j] = 1 / rows[_NORMS, j]
        rank += rows[_HELD, j] == 0.0 or rows[_CONFINED, j] != 0.0
        marks[j] = int(marks[j]) | NO_EFFECT * (rows[_NORMS, j] < _NO_SLOPE)
        found |= int(marks[j])
    table[SUMMARY, RANK] = rank
    variance = (cost / (count - rank) if count > rank else math.nan) if count else 1.0
    scatter = math.sqrt(variance)
    for j in range(k):
        for i in range(j + 1):
            if inverse[j, i] != 0.0:
                table[j, i] = scatter * inverse[j, i]
    return found | NO_FREEDOM * math.isnan(variance)


@inlined
def _convergence(
    expansion: Out2, work: Out3, table: Out2, distance: float, near: float, k: int
) -> int:
    """Write the distance to the minimum. Returns the doubts that the point is one."""
    way, unit, found = table[DIRECTION], table[SUMMARY, UNIT], 0
    if distance < 0.0:  # the cost curves down, so only JᵀJ can give a distance
        distance = 0.0
        for j in range(k):
            distance += work[_FACTOR, j, k] ** 2
            way[j] *= math.sqrt(unit)
        distance = math.sqrt(distance)
        found = 0 if distance > near else SADDLE
    if distance <= near and _falls_where_flat(expansion, work[_ROWS, _NORMS], unit, way, k):
        found = SADDLE
    table[SUMMARY, DISTANCE] = distance
    return found | NOT_AT_MINIMUM * (distance > near)


@kernel
def examine(
    expansions: Out3,
    points: In2,
    limits: In2,
    count: float,
    unit: float,
    weakest: float,
    blur: float,
    least: float,
    greatest: float,
    tables: Out3,
    doubts: IntsOut1,
) -> None:
    """Judge each point from its expansion, and fill in its table, which must hold zeros.

    Args:
        count: the number of data points if the variance is unknown, or else 0.
        unit: if it is known, the rise in cost that one error is worth.
        weakest: the least pivot of the scaled factor that counts.
        blur: the relative error of the second derivatives.
        least, greatest: the range of believable costs.
    """
    k = points.shape[1]
    work = borrow((5, k + 6, k + 1))
    rows = work[_ROWS]
    for item in range(len(points)):
        expansion, point, table = expansions[item], points[item], tables[item]
        cost, summary = expansion[k, k], table[SUMMARY]
        summary[COST], summary[UNIT] = cost if math.isfinite(cost) else math.inf, unit
        found = (
            TOO_LOW * (cost < least) | TOO_HIGH * (cost > greatest) if math.isfinite(cost) else 0
        )
        if not column_norms(expansion, rows[_NORMS], rows[_SLOPES], k):
            doubts[item] = found | _give_up(cost, rows[_NORMS], table, k)
            continue
        _forget_infinite_curvature(expansion, k)
        if count:
            summary[UNIT] = cost / max(count - k, 1.0)
        error = math.sqrt(summary[UNIT])
        rounding = _write_widths(point, rows[_NORMS], error, table)
        near = NEAR * error + rounding + 4 * math.sqrt(EPSILON * abs(cost))
        found |= _mark_bounds(point, limits, rows, table[MARKS], near, rounding, error)
        distance = _distance(expansion, work, table, weakest, blur, k)
        found |= _write_covariance(cost, count, work, table, k)
        doubts[item] = found | _convergence(expansion, work, table, distance, near, k)
    give_back(work)

"""Read the cost's local shape: how far the minimum is, what is determined, and the covariance."""

import math

from .engine.evaluator import EPSILON
from .engine.jit import In1, In2, IntsOut1, Out1, Out2, Out3, helper, kernel
from .engine.memory import borrow, give_back
from .engine.triangles import column_norms, copy_factor, drop_column

# Doubts about a fit, as bits. The first four also mark the parameters concerned.
AT_LOWER, AT_UPPER, NO_EFFECT, TANGLED = 1, 2, 4, 8
FAILED, FAR, SADDLE, NO_FREEDOM, TOO_HIGH, TOO_LOW, ROUGH = 16, 32, 64, 128, 256, 512, 1024
OTHER, BAD_DATA, CONSTANT, UNEVEN, UNEXPLAINED = 2048, 4096, 8192, 16384, 32768
FEW_POINTS = 65536
UNDETERMINED = NO_EFFECT | TANGLED
UNCONVERGED = FAILED | FAR | SADDLE

NEAR = 0.01  # of an error
_OVERBENT = 1e4  # where the cost curves this much more than JᵀJ says, J's errors mean nothing
_STIFF = 30.0  # and where this much, a short Newton step is no proof of a minimum
_NO_SLOPE = 1e-140  # its square is near the least double
_NORMS, _SLOPES, _HELD, _STEP, _PINNED = range(5)  # rows of scratch, with an entry per parameter
# A fit's table has k rows of the covariance's root, k of flat directions, and then these.
DIRECTION, MARKS, WIDTHS, SUMMARY = -4, -3, -2, -1
_FOR_GOOD = 2.0  # in the row `held`, where 1 holds for one round


@helper
def _invert(
    factor: Out2, norms: Out1, held: Out1, own: Out2, weakest: float, inverse: Out2, k: int
) -> None:
    """Row j of `inverse` becomes column j of R⁻¹. Columns that repeat others are held, marked."""
    for j in range(k):
        column = inverse[j]
        for i in range(k):
            column[i] = 0.0
        if held[j]:
            continue
        column[j], longest = 1.0, norms[j]
        for m in range(j, -1, -1):
            if column[m] != 0.0:
                if m < j:
                    column[m] /= factor[m, m]
                    longest = max(longest, abs(column[m]) * norms[m])
                for i in range(m):
                    column[i] -= factor[i, m] * column[m]
        if abs(factor[j, j]) > weakest * longest:
            for i in range(j + 1):
                column[i] /= factor[j, j]
        else:
            _mark_tangle(column, norms, own, min(max(1e-7, 30 * weakest), 0.03), j, k)
            held[j] = 1.0
            drop_column(factor, inverse[k], j, k)
            for i in range(k):
                column[i] = 0.0


@helper
def _mark_tangle(direction: Out1, norms: Out1, own: Out2, share: float, last: int, k: int) -> None:
    """Mark the parameters that have more than a share in a flat direction, and keep it."""
    marks, flat, longest = own[MARKS], own[k + last], 0.0
    for i in range(last + 1):
        longest = max(longest, abs(direction[i]) * norms[i])
    for i in range(last + 1):
        flat[i] = 0.0
        if i == last or abs(direction[i]) * norms[i] > share * longest:
            marks[i], flat[i] = int(marks[i]) | TANGLED, direction[i]


@helper
def _whiten(expansion: Out2, inverse: Out2, blur: float, product: Out2, whole: Out2, k: int) -> int:
    """The Hessian where JᵀJ is the identity. Returns a direction that is overbent, or -1."""
    for j in range(k):
        noise = 0.0
        for m in range(k):
            product[m, j] = whole[j, m] = 0.0
        for i in range(j + 1):
            if inverse[j, i] != 0.0:
                for m in range(k):
                    term = inverse[j, i] * expansion[k + 1 + i, m]
                    product[m, j] += term
                    noise += abs(term * inverse[j, m])
        product[k, j] = blur * noise
    for j in range(k):
        for i in range(j + 1):
            if inverse[j, i] != 0.0:
                for m in range(j, k):
                    whole[j, m] += inverse[j, i] * product[i, m]
        if whole[j, j] - product[k, j] > _OVERBENT:
            return j
        whole[j, j] += 1.0 + product[k, j]
    return -1


@helper
def _newton(whole: Out2, factor: Out2, inverse: Out2, step: Out1, direction: Out1, k: int) -> float:
    """The distance to the minimum and the way there; or -1 and a way down from a saddle."""
    distance, last = 0.0, k - 1
    for j in range(k):
        step[j] = -factor[j, k]
    for j in range(k):
        if not whole[j, j] > 1e-6:
            for i in range(j):
                step[i] = 0.0
            step[j], whole[j, j], distance, last = 1.0, 1.0, -1.0, j
            break
        whole[j, j] = root = math.sqrt(whole[j, j])
        step[j] /= root
        distance += step[j] ** 2
        for m in range(j + 1, k):
            whole[j, m] /= root
        for m in range(j + 1, k):
            if whole[j, m] != 0.0:
                step[m] -= whole[j, m] * step[j]
                for i in range(m, k):
                    whole[m, i] -= whole[j, m] * whole[j, i]
    for j in range(last, -1, -1):
        for m in range(j + 1, last + 1):
            step[j] -= whole[j, m] * step[m]
        step[j] /= whole[j, j]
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
def _give_up(cost: float, norms: Out1, own: Out2, k: int) -> int:
    """The verdict where the cost or its slopes are not finite."""
    found = FAR
    for j in range(k):
        own[j, j] = own[WIDTHS, j] = math.nan
        if math.isfinite(cost) and not math.isfinite(norms[j]):
            own[MARKS, j] = TANGLED  # no error can be given, even if this is a minimum
            found |= TANGLED
    return found


@helper
def _forget_infinite_bends(expansion: Out2, k: int) -> None:
    check = 0.0
    for j in range(k):
        for m in range(k):
            check += 0.0 * expansion[k + 1 + j, m]
    for j in range(k if check != check else 0):
        for m in range(k):
            expansion[k + 1 + j, m] = 0.0


@helper
def _mark_bounds(
    point: In1, table: In2, rows: Out2, marks: Out1, near: float, rounding: float, error: float
) -> int:
    """Mark the parameters at a bound, and pin those that press on it. FAR if the rest of the way
    there is worth going."""
    norms, slopes, pinned, found = rows[_NORMS], rows[_SLOPES], rows[_PINNED], 0
    for j in range(len(point)):
        pinned[j] = 0.0
        for side in range(2):
            gap, outward = abs(point[j] - table[1 + side, j]), slopes[j] * (1 - 2 * side)
            if gap == 0.0 or (gap * norms[j] <= near and gap * norms[j] ** 2 < outward):
                marks[j] = AT_UPPER if side else AT_LOWER
                pinned[j] = outward > 0.0 or abs(outward) <= rounding * norms[j]
                if gap and 2 * gap * outward > 10 * near * error + near**2:
                    found = FAR
    return found


@helper
def _hold(factor: Out2, rows: Out2, marks: Out1, at_bounds: bool, k: int) -> bool:
    """Drop the overbent and idle parameters, and `at_bounds` the pinned. Whether any is pinned."""
    held, pinned, any_pinned = rows[_HELD], rows[_PINNED], False
    for j in range(k):
        any_pinned |= pinned[j] != 0.0
        is_idle = rows[_NORMS, j] < _NO_SLOPE
        held[j] = held[j] == _FOR_GOOD or (at_bounds and pinned[j] != 0.0) or is_idle
        if held[j]:
            drop_column(factor, rows[_STEP], j, k)
            factor[j, k] = 0.0
            held[j] = _FOR_GOOD if int(marks[j]) & TANGLED and not pinned[j] else 1.0
    return any_pinned


@helper
def _slide(whole: Out2, factor: Out2, k: int) -> float:
    """The distance that JᵀJ gives, along directions that curve far more than it says. On the way
    out to a plateau Newton's step is always short, and yet there is no minimum."""
    longest = 0.0
    for j in range(k):
        if whole[j, j] > _STIFF:
            longest = max(longest, abs(factor[j, k]))
    return longest


@helper
def _write_root(inverse: Out2, variance: float, own: Out2, k: int) -> None:
    scatter = math.sqrt(variance)
    for j in range(k):
        for i in range(j + 1):
            if inverse[j, i] != 0.0:
                own[j, i] = scatter * inverse[j, i]


@kernel
def examine(
    expansions: Out3, points: In2, table: In2, settings: In1, out: Out3, doubts: IntsOut1
) -> None:
    """Judge each point from its expansion. Rows 1 and 2 of `table` are the bounds.

    `settings` are: the number of points if the variance is unknown, or else 0; the cost that
    one error is worth; the weakest pivot that counts; the relative error of S; the least and
    greatest believable cost.

    The rows of out[i] are: the covariance's root and its flat directions, a way towards the
    minimum, each parameter's marks, its error with the others held, and (cost, distance, rank,
    unit).
    """
    k = points.shape[1]
    count, weakest, blur = settings[0], settings[2], settings[3]
    work = borrow((5, k + 5, k + 1))
    factor, inverse, product, whole, rows = work[0], work[1], work[2], work[3], work[4]
    norms, held = rows[_NORMS], rows[_HELD]
    for item in range(len(points)):
        e, own = expansions[item], out[item]
        for i in range(out.shape[1]):
            for j in range(out.shape[2]):
                own[i, j] = 0.0
        cost, way, marks, summary = e[k, k], own[DIRECTION], own[MARKS], own[SUMMARY]
        summary[0] = cost if math.isfinite(cost) else math.inf
        found = TOO_LOW * (cost < settings[4]) | TOO_HIGH * (cost > settings[5])
        if not column_norms(e, norms, rows[_SLOPES], k):
            found |= _give_up(cost, norms, own, k)
            summary[1], summary[2], summary[3] = math.inf, k, settings[1]
            doubts[item] = found if math.isfinite(cost) else FAILED
            continue
        _forget_infinite_bends(e, k)
        unit = cost / max(count - k, 1.0) if count else settings[1]
        error, rounding = math.sqrt(unit), 0.0
        for j in range(k):
            rounding += 4 * EPSILON * abs(points[item, j]) * norms[j]
            own[WIDTHS, j], held[j] = error / norms[j], 0.0
        near = NEAR * error + rounding + 4 * math.sqrt(EPSILON * abs(cost))
        found |= _mark_bounds(points[item], table, rows, marks, near, rounding, error)

        # The first rounds find the distance with the bounds in force, the last the covariance.
        distance, at_bounds = 0.0, True
        while True:
            copy_factor(e, factor, k)
            any_pinned = _hold(factor, rows, marks, at_bounds, k)
            _invert(factor, norms, held, own, weakest, inverse, k)
            if not at_bounds:
                break
            overbent = _whiten(e, inverse, blur, product, whole, k)
            if overbent >= 0:
                _mark_tangle(inverse[overbent], norms, own, 0.01, overbent, k)
                held[overbent] = _FOR_GOOD
                continue
            slide = _slide(whole, factor, k)
            distance, at_bounds = _newton(whole, factor, inverse, rows[_STEP], way, k), False
            distance = distance if distance < 0.0 else max(distance, slide)
            if not any_pinned:
                break

        rank = 0
        for j in range(k):
            rank += held[j] == 0.0
            marks[j] = int(marks[j]) | NO_EFFECT * (norms[j] < _NO_SLOPE)
            found |= int(marks[j])
        variance = (cost / (count - rank) if count > rank else math.nan) if count else 1.0
        _write_root(inverse, variance, own, k)
        if distance < 0.0:  # the cost curves down, so only JᵀJ can give a distance
            distance = 0.0
            for j in range(k):
                distance += factor[j, k] ** 2
                way[j] *= error
            distance = math.sqrt(distance)
            found |= FAR if distance > near else SADDLE
        if distance <= near and _falls_where_flat(e, norms, unit, way, k):
            found |= SADDLE
        doubts[item] = found | FAR * (distance > near) | NO_FREEDOM * (variance != variance)
        summary[1], summary[2], summary[3] = distance, rank, unit
    give_back(work)

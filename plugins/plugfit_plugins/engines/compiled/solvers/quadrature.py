"""Integrals over (0, 1), with their derivatives, for each row.

An interval is summed by the Gauss–Legendre rule of 16 points, and by one of 9. Their difference is
about the error of the shorter, and the interval with the largest is halved until the total is
small. If the whole range needs halving, its finite ends are stretched first.

The shorter rule has points at the interval's ends, so that no jump can hide there; but not at 0 or
1, where the integrand may be infinite.
"""

import math
from typing import NamedTuple

import attrs
import numpy as np
from numpy.polynomial import legendre

from plugfit.kernels import Floats, give_back, helper, inlined, kernel, machine_code_of

from ... import lanes
from ...lanes import absolute, load, load_one, spread, store, word_at
from ...vectors import BYTES, DOUBLE
from ..transforms.base import Routine
from .base import Solver, call_at, numbers_of, read_dual, tolerance_of, write_dual, write_failure
from .duals import Inner, blocks_for, borrow_vectors, copy, dual_bytes, evaluate
from .generated import values_code
from .inner import InnerFunction

_FINE, _COARSE = 16, 9


def _rules(last_terms: list[int]) -> Floats:
    """The points of both rules, and their weights. The shorter has those of a Legendre series that
    ends in these terms."""
    points = legendre.legroots([0] * (_COARSE + 1 - len(last_terms)) + last_terms)
    weights = np.linalg.solve(legendre.legvander(points, _COARSE - 1).T, 2 * np.eye(_COARSE)[0])
    points, weights = np.hstack([legendre.leggauss(_FINE), [points, weights]])
    return np.array([(points + 1) / 2, weights / 2])


# By whether it has a point at its lower end, and at its upper: Gauss's, Radau's two, and Lobatto's.
_RULES = np.array([[_rules([1]), _rules([-1, 1])], [_rules([1, 1]), _rules([-1, 0, 1])]])

_MOST_INTERVALS = 400
_LAST_RESORT = 1e-4  # the relative error with which an integral is still given after so many
_USUAL_EVALUATIONS = 100
_FUNCTION, _CAPTURED_SIZE, _ROWS, _IS_FINITE = range(4)  # the routine's words
# An interval is three dual numbers, and then its ends. The magnitude is the integral of |f|.
_INTEGRAL, _ERROR, _MAGNITUDE, _ENDS = range(4)


@attrs.frozen(cache_hash=True)
class Integral(Solver):
    """Of a function of one number. Its inputs are what that has captured."""

    function: InnerFunction
    is_finite: bool  # if not, the end at 0 stands for infinity

    @property
    def work(self) -> int:
        return math.prod(self.shape) * _USUAL_EVALUATIONS * len(self.function.nodes)

    def own_routine(self) -> Routine:
        code = values_code(self.function)
        words = [code.address, self.function.captured_size, math.prod(self.shape), self.is_finite]
        return Routine(machine_code_of(_integrate_rows), words, code)


class _Work(NamedTuple):
    """The last four fields are addresses."""

    inner: Inner
    length: int  # the bytes of one dual number
    function: int
    point: int  # dual, with no derivatives
    value: int
    totals: int  # as an interval. The others follow it


@inlined
def _field(work: _Work, interval: int, field: int) -> int:
    """The totals count as interval -1."""
    return work.totals + work.length * ((_ENDS + 1) * (interval + 1) + field)


@kernel
def _integrate_rows(table: int, directions: int, words: int) -> None:
    call, captured_size = call_at(table, directions), word_at(words, _CAPTURED_SIZE)
    blocks = blocks_for(directions)
    length, captured_bytes = dual_bytes(1, blocks), dual_bytes(captured_size, blocks)
    needed = captured_bytes + length * (2 + (_ENDS + 1) * (_MOST_INTERVALS + 1))
    memory, captured = borrow_vectors(needed)
    point = captured + captured_bytes
    lanes.clear(captured, captured_bytes + length)
    inner = Inner(1, captured_size, blocks, captured, numbers_of(call))
    work = _Work(
        inner, length, word_at(words, _FUNCTION), point, point + length, point + 2 * length
    )
    for row in range(word_at(words, _ROWS)):
        for number in range(captured_size):
            read_dual(call, number, row, captured, captured_size, number)
        if _integrate(work, tolerance_of(call), word_at(words, _IS_FINITE) != 0):
            write_dual(call, row, _field(work, -1, _INTEGRAL), 1, 0)
        else:
            write_failure(call, row)
    give_back(memory)


@helper
def _sum_interval(work: _Work, interval: int, low: float, high: float, stretched_ends: int) -> None:
    """A change of variable whose slope is 0 at an end removes a square root there."""
    integral, coarse = _field(work, interval, _INTEGRAL), _field(work, interval, _ERROR)
    magnitude, ends = _field(work, interval, _MAGNITUDE), _field(work, interval, _ENDS)
    for at in range(integral, ends, BYTES):
        store(at, spread(0.0))
    store(ends, low)
    store(ends + DOUBLE, high)
    points, weights = _RULES[int(low > 0), int(high < 1)]
    for i in range(_FINE + _COARSE):
        u, weight = low + (high - low) * points[i], (high - low) * weights[i]
        if stretched_ends == 2:
            u, weight = u * u * (3 - 2 * u), weight * 6 * u * (1 - u)
        elif stretched_ends == 1:
            u, weight = u * (2 - u), weight * 2 * (1 - u)
        store(work.point, u)
        evaluate(work.function, work.inner, work.point, work.value, 1, work.inner.blocks)
        for at in range(0, work.length, BYTES):
            term, total = (
                load(work.value + at) * spread(weight),
                (integral if i < _FINE else coarse) + at,
            )
            store(total, load(total) + term)
            if i < _FINE:
                store(magnitude + at, load(magnitude + at) + absolute(term))
    for at in range(0, work.length, BYTES):
        store(coarse + at, absolute(load(coarse + at) - load(integral + at)))


@helper
def _add_up(work: _Work, count: int) -> None:
    copy(_field(work, 0, _INTEGRAL), work.totals, _ENDS * work.length)
    for interval in range(1, count):
        for at in range(0, _ENDS * work.length, BYTES):
            own = load(_field(work, interval, _INTEGRAL) + at)
            store(work.totals + at, load(work.totals + at) + own)


@helper
def _relative_error(work: _Work, interval: int, length: int) -> float:
    """Over the first `length` bytes. A derivative that is not finite does not count."""
    shares = spread(0.0)
    for at in range(0, length, BYTES):
        error, magnitude = _field(work, interval, _ERROR) + at, _field(work, -1, _MAGNITUDE) + at
        share = load(error) / load(magnitude)
        shares = shares + lanes.larger(share, spread(0.0))
    return lanes.total(shares)


@inlined
def _integrate(work: _Work, tolerance: float, is_finite: bool) -> bool:
    """Write the totals. False if that fails."""
    count, stretched_ends, pieces = 1, 0, 1
    worst, low, high = 0, 0.0, 1.0
    while True:
        for piece in range(pieces):  # the first takes the place of the interval that was halved
            left, width = low + piece * (high - low) / pieces, (high - low) / pieces
            _sum_interval(work, count - 1 if piece else worst, left, left + width, stretched_ends)
        _add_up(work, count)
        if not math.isfinite(load_one(work.totals)):
            return False
        if _relative_error(work, -1, work.length) <= tolerance:
            return True
        if count == _MOST_INTERVALS:
            return _relative_error(work, -1, BYTES) <= _LAST_RESORT
        largest = 0.0
        for interval in range(count):
            error = _relative_error(work, interval, work.length)
            if error > largest:
                worst, largest = interval, error
        ends = _field(work, worst, _ENDS)
        low, high = load_one(ends), load_one(ends + DOUBLE)
        count, stretched_ends, pieces = count + 1, 2 if is_finite else 1, 2

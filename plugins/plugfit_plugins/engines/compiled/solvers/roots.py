"""Roots, for each row: of one equation in a bracket, or of a system from a guess.

Both are found to rounding, by Newton's method with exact derivatives. In a bracket, bisection takes
over from any step that leaves it or is slow. From a guess, a step is halved until the next would be
shorter, which is Deuflhard's test and does not depend on the equations' units. The root's own
derivatives are −J⁻¹·∂f/∂θ, by the implicit function theorem.
"""

import math
from typing import NamedTuple

import attrs

from plugfit.kernels import give_back, helper, inlined, kernel, machine_code_of

from ... import lanes
from ...lanes import load_one, store, word_at
from ...vectors import DOUBLE
from ..transforms.base import Routine
from .base import Call, Solver, call_at, input_at, numbers_of, read_dual, write_dual, write_failure
from .duals import Inner, blocks_for, borrow_vectors, copy, dual_bytes, evaluate, value_bytes
from .elimination import (
    Elimination,
    eliminate,
    elimination_at,
    elimination_bytes,
    entry_at,
    solve_tangents,
    solve_values,
)
from .generated import values_code
from .inner import InnerFunction
from .inner_graph import graph_of
from .jacobian import differentiate, jacobian_bytes, partial, unit_bytes, write_units

_MOST_ITERATIONS, _MOST_HALVINGS = 500, 60
_LAST_STEP = 1e-11  # of the root. Its derivatives are taken about so far from it
# Of the sizes of the root and its guess: a step that rounding may keep from shrinking.
_NOISE = 1e-10
_LEAST_GAIN = 0.25  # of what a straight line promises: by so much a step has to shorten the next
_NEAR_ZERO = 1e-30  # of a bracket
_AT_JUMP = 1e-6  # of the root: a bracket that has closed with a longer step left holds no root
_ASIDE = 1e-4  # a move away from a guess at which the Jacobian is singular, as in SciPy's secant
_USUAL_EVALUATIONS = 20
_FUNCTION, _SIZE, _CAPTURED_SIZE, _ROWS, _IS_BRACKETED = range(5)  # the routine's words


@attrs.frozen(cache_hash=True)
class Root(Solver):
    """Its inputs are what the function has captured, and then the guess or the bracket's ends. The
    unknowns lie along its first axis."""

    function: InnerFunction
    is_bracketed: bool

    @property
    def is_ambiguous(self) -> bool:
        return True

    @property
    def has_kinks(self) -> bool:
        return bool(graph_of(self.function).switches)

    @property
    def work(self) -> int:
        return math.prod(self.shape) * _USUAL_EVALUATIONS * len(self.function.nodes)

    def own_routine(self) -> Routine:
        function, code = self.function, values_code(self.function)
        sizes = (
            function.state_size,
            function.captured_size,
            math.prod(self.shape) // function.state_size,
        )
        return Routine(
            machine_code_of(_solve_rows), [code.address, *sizes, self.is_bracketed], code
        )


class _Work(NamedTuple):
    """All but the first two fields are addresses."""

    inner: Inner
    elimination: Elimination  # of −J
    function: int
    point: int  # dual; its derivatives stay 0
    values: int  # dual
    step: int  # dual
    trial: int
    following_step: int
    units: int
    jacobian: int


@kernel
def _solve_rows(table: int, directions: int, words: int) -> None:
    call, blocks = call_at(table, directions), blocks_for(directions)
    size, captured_size = word_at(words, _SIZE), word_at(words, _CAPTURED_SIZE)
    length, inner = dual_bytes(size, blocks), Inner(size, captured_size, blocks, 0, 0)
    # Offsets in the memory, which begins with what is captured.
    to_point = dual_bytes(captured_size, blocks)
    to_units = to_point + 5 * length
    to_jacobian = to_units + unit_bytes(inner)
    to_elimination = to_jacobian + jacobian_bytes(inner, size)
    needed = to_elimination + elimination_bytes(size)
    memory, captured = borrow_vectors(needed)
    lanes.clear(captured, needed)
    point, units = captured + to_point, captured + to_units
    work = _Work(
        Inner(size, captured_size, blocks, captured, numbers_of(call)),
        elimination_at(captured + to_elimination, size),
        word_at(words, _FUNCTION),
        *(point, point + length, point + 2 * length, point + 3 * length, point + 4 * length),
        units,
        captured + to_jacobian,
    )
    write_units(inner, units)
    for row in range(word_at(words, _ROWS)):
        for number in range(captured_size):
            read_dual(call, number, row, captured, captured_size, number)
        if word_at(words, _IS_BRACKETED):
            is_found = _in_bracket(
                work, input_at(call, captured_size, row), input_at(call, captured_size + 1, row)
            )
        else:
            is_found = _from_guess(work, call, row)
        _write_root(work, call, row, word_at(words, _ROWS), is_found)
    give_back(memory)


@helper
def _write_root(work: _Work, call: Call, row: int, rows: int, is_found: bool) -> None:
    """The root is the point plus the step."""
    inner = work.inner
    if is_found and inner.blocks:
        evaluate(work.function, inner, work.point, work.values, inner.size, inner.blocks)
        solve_tangents(work.elimination, work.values, work.step, inner.blocks)
    for i in range(inner.size):
        at = DOUBLE * i
        store(work.step + at, load_one(work.point + at) + load_one(work.step + at))
        if is_found:
            write_dual(call, i * rows + row, work.step, inner.size, i)
        else:
            write_failure(call, i * rows + row)


@helper
def _newton_step(work: _Work) -> None:
    """Factorise the Jacobian at the point, and write the step."""
    size = work.inner.size
    differentiate(work.function, work.inner, work.units, work.point, work.jacobian, size)
    for i in range(size):
        for j in range(size):
            store(entry_at(work.elimination, i, j), -partial(work.jacobian, size, i, j))
    eliminate(work.elimination)
    solve_values(work.elimination, work.jacobian, work.step)


@helper
def _value_at(work: _Work, x: float) -> float:
    store(work.point, x)
    evaluate(work.function, work.inner, work.point, work.values, 1, 0)
    return load_one(work.values)


@helper
def _in_bracket(work: _Work, a: float, b: float) -> bool:
    """False if the ends have the same sign, where SciPy would raise."""
    at_a, at_b = _value_at(work, a), _value_at(work, b)
    if not (at_a <= 0 <= at_b or at_b <= 0 <= at_a):
        return False
    below, above = (a, b) if at_a < at_b else (b, a)  # where the function is below 0, and above
    x, move = a if at_a == 0 else b if at_b == 0 else 0.5 * (a + b), abs(b - a)
    for _ in range(_MOST_ITERATIONS):
        store(work.point, x)
        differentiate(work.function, work.inner, work.units, work.point, work.jacobian, 1)
        value, slope = load_one(work.jacobian), partial(work.jacobian, 1, 0, 0)
        below, above = (x, above) if value < 0 else (below, x)
        step, middle = -value / slope if value else 0.0, 0.5 * (below + above)
        is_short = abs(step) <= _LAST_STEP * abs(x) + _NEAR_ZERO * abs(b - a)
        if (
            (is_short and (math.isfinite(slope) or not value))
            or middle in (below, above)
            or math.isnan(value)
        ):
            break
        is_inside = abs(x + step - middle) < 0.5 * abs(above - below)
        following = x + step if is_inside and abs(step) < 0.5 * move else middle
        x, move = following, abs(following - x)
    store(entry_at(work.elimination, 0, 0), -slope)
    eliminate(work.elimination)
    store(work.step, step)
    return abs(step) <= _AT_JUMP * abs(x) + _LAST_STEP * abs(b - a)


@inlined
def _length(vector: int, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += abs(load_one(vector + DOUBLE * i))
    return total


@helper
def _is_last_step(work: _Work) -> bool:
    is_last = True
    for at in range(0, DOUBLE * work.inner.size, DOUBLE):
        is_last &= abs(load_one(work.step + at)) <= _LAST_STEP * abs(load_one(work.point + at))
    return is_last


@helper
def _is_better(work: _Work, share: float) -> bool:
    """Write the trial for this share of the step, and apply the test to it."""
    size = work.inner.size
    for at in range(0, DOUBLE * size, DOUBLE):
        store(work.trial + at, load_one(work.point + at) + share * load_one(work.step + at))
    evaluate(work.function, work.inner, work.trial, work.values, size, 0)
    solve_values(work.elimination, work.values, work.following_step)
    return _length(work.following_step, size) <= (1 - _LEAST_GAIN * share) * _length(
        work.step, size
    )


@helper
def _from_guess(work: _Work, call: Call, row: int) -> bool:
    """False if it finds no root."""
    size = work.inner.size
    for i in range(size):
        store(work.point + DOUBLE * i, input_at(call, work.inner.captured_size + i, row))
    guess_length = _length(work.point, size)
    for iteration in range(_MOST_ITERATIONS):
        _newton_step(work)
        length = _length(work.step, size)
        if not math.isfinite(length):
            if iteration:
                return False
            for i in range(size):
                x = load_one(work.point + DOUBLE * i)
                store(work.point + DOUBLE * i, x + (i + 1) * _ASIDE * (x or 1.0))
            continue
        if _is_last_step(work):
            return True
        halvings = 0
        while not _is_better(work, 0.5**halvings):
            if length <= _NOISE * (_length(work.point, size) + guess_length):
                return True
            halvings += 1
            if halvings > _MOST_HALVINGS:
                return False
        copy(work.trial, work.point, value_bytes(size))
    return False

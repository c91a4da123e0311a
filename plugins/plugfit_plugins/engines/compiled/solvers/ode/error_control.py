"""What error a step may have.

Each value is held to the relative tolerance, so no units are assumed, and a decay can be followed
over many decades. Only while a value changes fast beside its size, as in a transient or through 0,
is its error measured against the largest size that it has had. That saves most of the steps
where a compartment empties early. At the tighter tolerances its tail is followed too.

The derivatives are held more loosely. They then seldom choose a step, and
the values come out the same with and without them; but they do where the state is at rest.
"""

import math
from typing import NamedTuple

from plugfit.kernels import helper, inlined

from .... import lanes
from ....lanes import absolute, larger, load, load_one, spread, store
from ....vectors import BYTES, DOUBLE, WIDTH
from ..duals import value_bytes
from .system import ABSOLUTE_TOLERANCE, System, stage

# A value changes fast if that rate would make so many e-folds over the whole span. Its error is
# then measured against one share of its peak, and otherwise against another, which only keeps
# rounding noise from being followed.
_FAST, _FAST_SHARE, _SLOW_SHARE = 70.0, 1e-2, 1e-10
_DEEP_FAST, _DEEP_SHARE = 1400.0, 1e-52  # in their place, where every tail is followed
_LOOSER = 1e2  # the derivatives' tolerance, in the values'
_SLIGHT_EFFECT = 1e-3  # of a parameter on a value, both relative: below it the error is absolute
_FROM_NOTHING = 1e-30  # the scale of a state that is all 0, until it has grown
TINY = 1e-300  # keeps the weight of a 0 finite


class Errors(NamedTuple):
    """Each as a share of what is allowed."""

    values: float
    tangents: float


@helper
def _largest_value(system: System, array: int) -> float:
    largest = 0.0
    for i in range(system.inner.size):
        largest = max(largest, abs(load_one(array + DOUBLE * i)))
    return largest


@helper
def _note_changes(system: System, dual: int, size: int, in_place_of_zero: float) -> None:
    for i in range(size):
        value = spread(abs(load_one(dual + DOUBLE * i)) or in_place_of_zero)
        for block in range(system.inner.blocks):
            change = absolute(load(dual + value_bytes(size) + BYTES * (size * block + i))) / value
            at = system.changes + BYTES * block
            store(at, larger(change, load(at)))


@helper
def begin(system: System) -> float:
    """Take the scales from the initial state. Gives the scale for values that start at 0."""
    inner = system.inner
    for at in range(0, system.length, BYTES):
        store(system.peaks + at, absolute(load(system.state + at)))
    for i in range(inner.size):
        store(system.is_unscaled + DOUBLE * i, 1.0 * (load_one(system.state + DOUBLE * i) == 0))
    scale = _largest_value(system, system.state) or _FROM_NOTHING
    _note_changes(system, system.state, inner.size, scale)
    _note_changes(system, inner.captured, inner.captured_size, 1.0)
    return scale


@helper
def weigh(system: System, tolerance: float, scale: float, span: float, is_deep: bool) -> None:
    """Write the `weights` for the trial."""
    size, first = system.inner.size, value_bytes(system.inner.size)
    asked = spread(load_one(system.words + DOUBLE * ABSOLUTE_TOLERANCE))
    fast, slow_share = (_DEEP_FAST, _DEEP_SHARE) if is_deep else (_FAST, _SLOW_SHARE)
    for at in range(0, first, BYTES):
        before = absolute(load(system.state + at))
        change = absolute(load(stage(system, 0) + at)) * spread(span / fast)
        share = lanes.where_less(change, before, spread(slow_share), spread(_FAST_SHARE))
        peak = larger(load(system.peaks + at), spread(scale) * load(system.is_unscaled + at))
        floor = spread(tolerance) * share * peak
        floor = lanes.where_less(asked, floor, asked, floor) + spread(TINY)
        now = larger(absolute(load(system.trial + at)), before)
        store(system.weights + at, spread(1.0) / lanes.times_plus(spread(tolerance), now, floor))
    for i in range(size if system.inner.blocks else 0):
        is_unscaled = load_one(system.is_unscaled + DOUBLE * i)
        slight = _SLIGHT_EFFECT * max(load_one(system.peaks + DOUBLE * i), scale * is_unscaled)
        for block in range(system.inner.blocks):
            at = first + BYTES * (size * block + i)
            peak = larger(absolute(load(system.trial + at)), load(system.peaks + at))
            peak = lanes.times_plus(spread(slight), load(system.changes + BYTES * block), peak)
            allowed = lanes.times_plus(spread(_LOOSER * tolerance), peak, spread(TINY))
            store(system.weights + at, spread(1.0) / allowed)


@helper
def note_peaks(system: System, scale: float) -> float:
    """Of an accepted trial. Gives the new scale for values that start at 0."""
    for at in range(0, system.length, BYTES):
        store(system.peaks + at, larger(absolute(load(system.trial + at)), load(system.peaks + at)))
    return max(scale, _largest_value(system, system.trial))


@helper
def _norm(system: System, a: int, b: int, first: int, last: int) -> float:
    squares = spread(0.0)
    for at in range(first, last, BYTES):
        share = (load(a + at) - load(b + at)) * load(system.weights + at)
        squares = lanes.times_plus(share, share, squares)
    return math.sqrt(lanes.total(squares))


@inlined
def distance(system: System, a: int, b: int, length: int) -> float:
    """Between the first `length` bytes of two arrays, in allowed errors."""
    return _norm(system, a, b, 0, length)


@inlined
def errors_of(system: System, error: int) -> Errors:
    """From an estimate for each entry. That of the derivatives is their mean over the lanes."""
    first, directions = value_bytes(system.inner.size), WIDTH * max(system.inner.blocks, 1)
    tangents = _norm(system, error, system.zeros, first, system.length) / math.sqrt(directions)
    return Errors(_norm(system, error, system.zeros, 0, first), tangents)

"""Dual arrays: some values with their derivatives, side by side in a kernel's memory.

The values come first, padded with zeros to whole vectors. Then come *blocks* of derivatives: each
has a vector for every value, whose lanes are the derivatives by eight parameters. So one loop over
vectors adds or scales both the values and the derivatives.
"""

from typing import NamedTuple

from plugfit.kernels import Floats, borrow, helper, inlined

from ... import lanes
from ...lanes import load, load_one, spread, store, times_plus
from ...vectors import BYTES, DOUBLE, WIDTH


@inlined
def borrow_vectors(length: int) -> tuple[Floats, int]:
    """An array to give back, and an address in it at which so many bytes lie in whole vectors."""
    memory = borrow(((length + BYTES) // DOUBLE,))
    return memory, lanes.whole_lanes(lanes.start_of(memory))


@inlined
def blocks_for(directions: int) -> int:
    """How many hold so many derivatives."""
    return (directions + WIDTH - 1) // WIDTH


@inlined
def value_bytes(size: int) -> int:
    """What the values of an array take. Its first block follows them."""
    return lanes.whole_lanes(DOUBLE * size)


@inlined
def dual_bytes(size: int, blocks: int) -> int:
    """What the whole array takes."""
    return value_bytes(size) + BYTES * size * blocks


@inlined
def lane_offset(size: int, place: int, direction: int) -> int:
    """Where one value's derivative in one direction lies, from the first block."""
    lane = direction & (WIDTH - 1)
    return DOUBLE * (size * (direction - lane) + WIDTH * place + lane)


@helper
def copy(source: int, target: int, length: int) -> None:
    """So many bytes, in whole vectors."""
    for at in range(0, length, BYTES):
        store(target + at, load(source + at))


@helper
def combine(
    target: int, base: int, scale: float, weights: int, count: int, terms: int, length: int
) -> None:
    """target = base + scale·Σ weights[i]·terms[i], for arrays of `length` bytes. The terms lie one
    after another."""
    factor, in_fours = spread(scale), length & -(4 * BYTES)
    for at in range(0, in_fours, 4 * BYTES):  # four sums, so that none waits for its own last term
        a = b = c = d = spread(0.0)
        for i in range(count):
            weight, term = spread(load_one(weights + DOUBLE * i)), terms + length * i + at
            a, b = times_plus(weight, load(term), a), times_plus(weight, load(term + BYTES), b)
            c = times_plus(weight, load(term + 2 * BYTES), c)
            d = times_plus(weight, load(term + 3 * BYTES), d)
        for place, total in enumerate((a, b, c, d)):
            own = at + BYTES * place
            store(target + own, times_plus(factor, total, load(base + own)))
    for at in range(in_fours, length, BYTES):
        a = spread(0.0)
        for i in range(count):
            a = times_plus(spread(load_one(weights + DOUBLE * i)), load(terms + length * i + at), a)
        store(target + at, times_plus(factor, a, load(base + at)))


class Inner(NamedTuple):
    """What a kernel needs to call an inner function. The last two are addresses."""

    size: int  # of its state
    captured_size: int
    blocks: int
    captured: int  # a dual array
    numbers: int


@inlined
def evaluate(function: int, inner: Inner, state: int, out: int, out_size: int, blocks: int) -> None:
    """Fill the dual array `out` from the dual array `state`, with so many of their blocks."""
    seeds = state + value_bytes(inner.size), inner.captured + value_bytes(inner.captured_size)
    evaluate_along(function, inner, state, seeds, out, out_size, blocks)


@helper
def evaluate_along(
    function: int,
    inner: Inner,
    state: int,
    seeds: tuple[int, int],
    out: int,
    out_size: int,
    blocks: int,
) -> None:
    """The same with other blocks of derivatives: those of the state, and of what is captured."""
    outputs = out, out + value_bytes(out_size)
    lanes.call_address(
        function, (state, inner.captured, 0, *seeds, inner.numbers, *outputs, blocks)
    )

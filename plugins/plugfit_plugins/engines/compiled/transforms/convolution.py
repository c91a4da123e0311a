"""Convolutions, of which either side may hold parameters, and recursive filters."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from plugfit.kernels import Floats, borrow, give_back, helper, inlined, kernel, machine_code_of

from ... import lanes
from ...lanes import load, load_one, spread, start_of, store, times_plus, word_at
from ...vectors import BYTES, DOUBLE, WIDTH
from .base import Routine, Shape, Transform, entry, or_zero

_BLOCK = 6 * WIDTH  # results that are summed at once, so that no sum waits for its own last term
# An FFT of length n takes as long as so many n·log2(n) of the direct sum's multiplications, and
# calling Python for it as long as so many more.
_FFT_WORK, _CALL_WORK = 18, 200_000


@attrs.frozen(cache_hash=True)
class Convolution(Transform):
    """The part of the full convolution of two arrays that begins at `first`, along each axis."""

    first: Shape
    linear_in = (0, 1)

    @property
    def _direct_work(self) -> int:
        (a,), (b,), (first,), (count,) = *self.shapes, self.first, self.shape
        ends = np.arange(first, first + count)
        return int(np.sum(np.minimum(ends, a - 1) - np.maximum(ends - b + 1, 0) + 1))

    @property
    def _periods(self) -> list[int]:
        """Long enough that nothing wraps round into the part that is wanted."""
        axes = zip(*self.shapes, self.first, self.shape, strict=True)
        return [max(a + b - 1 - first, first + count, a, b) for a, b, first, count in axes]

    @property
    def _fft_work(self) -> int:
        size = math.prod(self._periods)
        return int(_FFT_WORK * size * math.log2(size + 1)) + _CALL_WORK

    @property
    def work(self) -> int:
        return min(self._fft_work, self._direct_work) if len(self.shape) == 1 else self._fft_work

    def window(self, first: int, count: int) -> Transform | None:
        if len(self.shape) > 1:
            return None
        return attrs.evolve(self, shape=(count,), first=(self.first[0] + first,))

    def compute(self, *arguments: Floats) -> Floats:
        from scipy import fft

        periods = [fft.next_fast_len(period, real=True) for period in self._periods]
        a, b = (fft.rfftn(argument, periods) for argument in arguments)
        part = (slice(at, at + count) for at, count in zip(self.first, self.shape, strict=True))
        return fft.irfftn(a * b, periods)[:, *part]

    def routine(self) -> Routine:
        by_fft = super().routine()
        if len(self.shape) > 1:
            return by_fft
        (a,), (b,) = self.shapes
        words = [a, b, *self.first, *self.shape, self._fft_work, by_fft.address, *by_fft.words]
        return Routine(machine_code_of(_convolve), words, by_fft)


_A, _B, _FIRST, _COUNT, _FFT_PRICE, _FFT, _FFT_WORDS = range(7)  # the words of `_convolve`


@kernel
def _convolve(table: int, count: int, words: int) -> None:
    """Zeros at the ends of either array cost nothing, so the choice of method is made here."""
    lengths, first, size = (
        (word_at(words, _A), word_at(words, _B)),
        word_at(words, _FIRST),
        word_at(words, _COUNT),
    )
    work = 0
    for item in range(count):
        a = _without_zeros(entry(table, 3, item, 1), lengths[0])
        b = _without_zeros(entry(table, 3, item, 2), lengths[1])
        work += min(min(a[1], b[1]) * size, a[1] * b[1]) // (
            2 if first + size <= min(a[1], b[1]) else 1
        )
    if work > count * word_at(words, _FFT_PRICE):
        lanes.call_kernel(word_at(words, _FFT), (table, count, words + DOUBLE * _FFT_WORDS))
        return
    scratch = borrow((max(lengths) + size + 4 * _BLOCK,))
    for item in range(count):
        taps, signal = entry(table, 3, item, 1), entry(table, 3, item, 2)
        (skipped, length), (other_skipped, other_length) = (
            _without_zeros(taps, lengths[0]),
            _without_zeros(signal, lengths[1]),
        )
        a, b = (taps + DOUBLE * skipped, length), (signal + DOUBLE * other_skipped, other_length)
        if length > other_length:
            a, b = b, a
        _direct_sum(
            a, b, first - skipped - other_skipped, size, start_of(scratch), entry(table, 3, item, 0)
        )
    give_back(scratch)


@helper
def _without_zeros(array: int, length: int) -> tuple[int, int]:
    """How many zeros come first, and how many elements are left without those at either end."""
    first = 0
    while first < length and load_one(array + DOUBLE * first) == 0:
        first += 1
    while first < length and load_one(array + DOUBLE * (length - 1)) == 0:
        length -= 1
    return first, length - first


@inlined
def _direct_sum(
    shorter: tuple[int, int], longer: tuple[int, int], first: int, size: int, scratch: int, out: int
) -> None:
    """Each array is an address and a length. The longer is copied between two margins of zeros."""
    (taps, tap_count), (source, length) = shorter, longer
    signal = scratch + DOUBLE * _BLOCK
    sums = signal + DOUBLE * (length + _BLOCK)
    lanes.clear(scratch, sums - scratch)
    lanes.copy_rows(source, signal, length)
    for block in range(0, size, _BLOCK):
        start = first + block
        a = b = c = d = e = f = spread(0.0)
        for j in range(max(start - length + 1, 0), min(start + _BLOCK, tap_count)):
            tap, at = spread(load_one(taps + DOUBLE * j)), signal + DOUBLE * (start - j)
            a, b = times_plus(tap, load(at), a), times_plus(tap, load(at + BYTES), b)
            c, d = (
                times_plus(tap, load(at + 2 * BYTES), c),
                times_plus(tap, load(at + 3 * BYTES), d),
            )
            e, f = (
                times_plus(tap, load(at + 4 * BYTES), e),
                times_plus(tap, load(at + 5 * BYTES), f),
            )
        for place, total in enumerate((a, b, c, d, e, f)):
            store(sums + DOUBLE * block + BYTES * place, total)
    lanes.copy_rows(sums, out, size)


@attrs.frozen(cache_hash=True)
class Recursion(Transform):
    """Of (a, u): the y for which a[0]·y[i] + a[1]·y[i-1] + ... = u[i]."""

    linear_in = (1,)

    @property
    def work(self) -> int:
        return 4 * WIDTH * math.prod(self.shapes[0]) * math.prod(self.shape)

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        of_a, of_u = slopes
        if of_a is not None:
            of_u = or_zero(of_u) - Convolution(self.shapes, self.shape, (0,))(of_a, result)
        return self(arguments[0], of_u)

    def routine(self) -> Routine:
        return Routine(machine_code_of(_recur), [*self.shapes[0], *self.shape])


@kernel
def _recur(table: int, count: int, words: int) -> None:
    order, size = word_at(words, 0), word_at(words, 1)
    for item in range(count):
        y, a, u = entry(table, 3, item, 0), entry(table, 3, item, 1), entry(table, 3, item, 2)
        scale = 1 / load_one(a)
        for i in range(size):
            total = load_one(u + DOUBLE * i)
            for j in range(min(order - 1, i), 0, -1):
                total -= load_one(a + DOUBLE * j) * load_one(y + DOUBLE * (i - j))
            store(y + DOUBLE * i, total * scale)

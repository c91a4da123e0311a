"""Convolutions, of which either side may hold parameters, and recursive filters."""

import math
from collections.abc import Sequence
from typing import Any

import attrs

from plugfit.kernels import (
    EPSILON,
    Floats,
    borrow,
    give_back,
    helper,
    inlined,
    kernel,
    machine_code_of,
)

from ... import lanes
from ...lanes import load, load_one, spread, start_of, store, times_plus, word_at
from ...vectors import BYTES, DOUBLE, WIDTH
from .base import Routine, Transform, entry, or_zero

Span = tuple[int, int]  # an address and a length
_BLOCK = 6 * WIDTH  # results that are summed at once, so that no sum waits for its own last term
# Of a vector's total size. Its ends below this, as most of a Gaussian is, are summed only for
# results that they could change by more than rounding.
_TAIL = 1e-24
# An FFT of length n takes as long as so many n·log2(n) of the direct sum's multiplications, and
# calling Python for it as long as so many more.
_FFT_WORK, _CALL_WORK = 18, 200_000


@attrs.frozen(cache_hash=True)
class Convolution(Transform):
    """The part of the full convolution of two vectors that begins at `first`."""

    first: int
    linear_in = (0, 1)

    @property
    def _period(self) -> int:
        """Long enough that nothing wraps round into the part that is wanted."""
        (a,), (b,), (count,) = *self.shapes, self.shape
        return max(a + b - 1 - self.first, self.first + count, a, b)

    @property
    def _fft_work(self) -> int:
        return int(_FFT_WORK * self._period * math.log2(self._period + 1)) + _CALL_WORK

    @property
    def work(self) -> int:
        return min(self._fft_work, min(self.shapes)[0] * self.shape[0])

    def window(self, first: int, count: int) -> Transform:
        return attrs.evolve(self, shape=(count,), first=self.first + first)

    def compute(self, *arguments: Floats) -> Floats:
        from scipy import fft

        period = fft.next_fast_len(self._period, real=True)
        a, b = (fft.rfft(argument, period) for argument in arguments)
        return fft.irfft(a * b, period)[:, self.first : self.first + self.shape[0]]

    def routine(self) -> Routine:
        by_fft, ((a,), (b,)) = super().routine(), self.shapes
        words = [a, b, self.first, *self.shape, self._fft_work, by_fft.address, *by_fft.words]
        return Routine(machine_code_of(_convolve), words, by_fft)


_A, _B, _FIRST, _COUNT, _FFT_PRICE, _FFT, _FFT_WORDS = range(7)  # the words of `_convolve`


@kernel
def _convolve(table: int, count: int, words: int) -> None:
    """Zeros cost the direct sum nothing, so the choice of method is made here."""
    size, work, most = word_at(words, _COUNT), 0, count * word_at(words, _FFT_PRICE)
    for item in range(count):
        taps, core, signal, first, _ = _prepared(table, item, words)
        work += _direct_work(taps, core, signal[1], first, size)
    if work > most:
        lanes.call_kernel(word_at(words, _FFT), (table, count, words + DOUBLE * _FFT_WORDS))
        return
    scratch = borrow((max(word_at(words, _A), word_at(words, _B)) + size + 4 * _BLOCK,))
    for item in range(count):
        prepared = _prepared(table, item, words)
        _direct_sum(prepared, size, start_of(scratch), entry(table, 3, item, 0))
    give_back(scratch)


@helper
def _without_ends(vector: Span, least: float) -> Span:
    """Without the elements at either end whose size is no more than `least`."""
    first, end = vector[0], vector[0] + DOUBLE * vector[1]
    while first < end and abs(load_one(first)) <= least:
        first += DOUBLE
    while first < end and abs(load_one(end - DOUBLE)) <= least:
        end -= DOUBLE
    return first, (end - first) // DOUBLE


@helper
def _total_size(vector: Span) -> float:
    (first, length), sums = vector, spread(0.0)
    whole = DOUBLE * length & -BYTES
    for at in range(first, first + whole, BYTES):
        sums = sums + lanes.absolute(load(at))
    total = lanes.total(sums)
    for at in range(first + whole, first + DOUBLE * length, DOUBLE):
        total += abs(load_one(at))
    return total


@inlined
def _prepared(table: int, item: int, words: int) -> tuple[Span, Span, Span, int, float]:
    """The vector with the shorter core, which gives the taps; that core; the other vector; where
    the wanted part of their convolution begins; and the most that the taps' tails can add."""
    whole_a, whole_b = entry(table, 3, item, 1), entry(table, 3, item, 2)
    a = _without_ends((whole_a, word_at(words, _A)), 0.0)
    b = _without_ends((whole_b, word_at(words, _B)), 0.0)
    size_a, size_b = _total_size(a), _total_size(b)
    core_a, core_b = _without_ends(a, _TAIL * size_a), _without_ends(b, _TAIL * size_b)
    first = word_at(words, _FIRST) - (a[0] - whole_a + b[0] - whole_b) // DOUBLE
    most = _TAIL * size_a * size_b
    return (a, core_a, b, first, most) if core_a[1] <= core_b[1] else (b, core_b, a, first, most)


@helper
def _direct_work(taps: Span, core: Span, length: int, first: int, size: int) -> int:
    work, skipped = 0, (core[0] - taps[0]) // DOUBLE
    for j in range(skipped, skipped + core[1]):
        if load_one(taps[0] + DOUBLE * j) != 0:
            work += max(min(j + length, first + size) - max(j, first), 0)
    return work


@inlined
def _direct_sum(
    prepared: tuple[Span, Span, Span, int, float], size: int, scratch: int, out: int
) -> None:
    """The signal is copied between two margins of zeros."""
    (taps, tap_count), (core, core_count), (source, length), first, most = prepared
    signal, skipped = scratch + DOUBLE * _BLOCK, (core - taps) // DOUBLE
    sums = signal + DOUBLE * (length + _BLOCK)
    lanes.clear(scratch, sums - scratch)
    lanes.copy_rows(source, signal, length)
    for block in range(0, size, _BLOCK):
        start, own = first + block, sums + DOUBLE * block
        low, high = max(start - length + 1, 0), min(start + _BLOCK, tap_count)
        core_low, core_high = max(low, skipped), min(high, skipped + core_count)
        _sum_block(taps, core_low, core_high, signal + DOUBLE * start, own)
        if core_high - core_low < high - low:
            for at in range(own, own + DOUBLE * min(_BLOCK, size - block), DOUBLE):
                if not EPSILON * abs(load_one(at)) > most:  # the tails matter here
                    _sum_block(taps, low, high, signal + DOUBLE * start, own)
                    break
    lanes.copy_rows(sums, out, size)


@helper
def _sum_block(taps: int, low: int, high: int, signal: int, out: int) -> None:
    a = b = c = d = e = f = spread(0.0)
    for j in range(low, high):
        weight = load_one(taps + DOUBLE * j)
        if weight == 0:  # as most are in the kernel of an image, laid out as one vector
            continue
        tap, at = spread(weight), signal - DOUBLE * j
        a, b = times_plus(tap, load(at), a), times_plus(tap, load(at + BYTES), b)
        c, d = times_plus(tap, load(at + 2 * BYTES), c), times_plus(tap, load(at + 3 * BYTES), d)
        e, f = times_plus(tap, load(at + 4 * BYTES), e), times_plus(tap, load(at + 5 * BYTES), f)
    for place, total in enumerate((a, b, c, d, e, f)):
        store(out + BYTES * place, total)


@attrs.frozen(cache_hash=True)
class Recursion(Transform):
    """Of (a, u): the y for which a[0]·y[i] + a[1]·y[i-1] + ... = u[i]. a has two or more."""

    linear_in = (1,)

    @property
    def work(self) -> int:
        return 4 * WIDTH * math.prod(self.shapes[0]) * math.prod(self.shape)

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        of_a, of_u = slopes
        if of_a is not None:
            of_u = or_zero(of_u) - Convolution(self.shapes, self.shape, 0)(of_a, result)
        return self(arguments[0], of_u)

    def routine(self) -> Routine:
        return Routine(machine_code_of(_recur), [*self.shapes[0], *self.shape])


@kernel
def _recur(table: int, count: int, words: int) -> None:
    order, size = word_at(words, 0), word_at(words, 1)
    for item in range(count):
        y, a, u = entry(table, 3, item, 0), entry(table, 3, item, 1), entry(table, 3, item, 2)
        scale = 1 / load_one(a)
        # Each element waits for the latest, so that one does not go by way of memory.
        latest, share = 0.0, -load_one(a + DOUBLE) * scale
        for at in range(0, DOUBLE * size, DOUBLE):
            total = load_one(u + at)
            for lag in range(min(DOUBLE * (order - 1), at), DOUBLE, -DOUBLE):
                total -= load_one(a + lag) * load_one(y + at - lag)
            latest = total * scale + share * latest
            store(y + at, latest)

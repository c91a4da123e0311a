"""Rearrange an array that has to be stored first: a transform's result, or data of a batch."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from plugfit.kernels import Ints, kernel, machine_code_of

from ... import lanes
from ...lanes import load_one, store, word_at
from ...vectors import DOUBLE, WIDTH
from .base import Routine, Transform, entry


@attrs.frozen(cache_hash=True)
class Slice(Transform):
    """The elements of an array from `first` on."""

    first: int
    linear_in = (0,)

    def window(self, first: int, count: int) -> Transform:
        return attrs.evolve(self, shape=(count,), first=self.first + first)

    def adjoint(self, place: int, weights: Any, result: Any, arguments: Sequence[Any]) -> Any:
        return _Pad((self.shape,), self.shapes[0], self.first)(weights)

    def routine(self) -> Routine:
        return Routine(machine_code_of(_slice), [self.first, 0, *self.shape, 0])


@attrs.frozen(cache_hash=True)
class _Pad(Transform):
    """Zeros, with an array's elements from `first` on."""

    first: int
    linear_in = (0,)

    def routine(self) -> Routine:
        words = [0, self.first, *self.shapes[0], math.prod(self.shape)]
        return Routine(machine_code_of(_slice), words)


@kernel
def _slice(table: int, count: int, words: int) -> None:
    read_from, write_from = DOUBLE * word_at(words, 0), DOUBLE * word_at(words, 1)
    size, zeros = word_at(words, 2), word_at(words, 3)
    for item in range(count):
        out, array = entry(table, 2, item, 0), entry(table, 2, item, 1)
        lanes.clear(out, DOUBLE * zeros)
        lanes.copy_rows(array + read_from, out + write_from, size)


@attrs.frozen(cache_hash=True)
class Pick(Transform):
    """Of (array, places): its elements at those flat places; 0 where a place is negative, and
    NaN where it is beyond the end. Places that depend on parameters have to come from a step."""

    linear_in = (0,)

    @property
    def work(self) -> int:
        return WIDTH * math.prod(self.shape)

    def adjoint(self, place: int, weights: Any, result: Any, arguments: Sequence[Any]) -> Any:
        if place:  # the places move in steps
            return 0
        return _Scatter((self.shape, self.shapes[1]), self.shapes[0])(weights, arguments[1])

    def routine(self) -> Routine:
        return Routine(machine_code_of(_pick), [math.prod(self.shape), math.prod(self.shapes[0])])


@kernel
def _pick(table: int, count: int, words: int) -> None:
    size = word_at(words, 1)
    for item in range(count):
        out, array = entry(table, 3, item, 0), entry(table, 3, item, 1)
        places = entry(table, 3, item, 2)
        for at in range(0, DOUBLE * word_at(words, 0), DOUBLE):
            place, value = load_one(places + at), math.nan
            if place < size:
                value = load_one(array + DOUBLE * int(place)) if place >= 0 else 0.0
            store(out + at, value)


@attrs.frozen(cache_hash=True)
class _Scatter(Transform):
    """Of (array, places): at each place, the sum of the elements that name it."""

    linear_in = (0,)

    def routine(self) -> Routine:
        words = [math.prod(self.shapes[0]), math.prod(self.shape)]
        return Routine(machine_code_of(_scatter), words)


@kernel
def _scatter(table: int, count: int, words: int) -> None:
    """Rows mostly come in groups. Each run of one place is summed before memory is touched."""
    end, size = DOUBLE * word_at(words, 0), word_at(words, 1)
    for item in range(count):
        out, array = entry(table, 3, item, 0), entry(table, 3, item, 1)
        places, at = entry(table, 3, item, 2), 0
        lanes.clear(out, DOUBLE * size)
        while at < end:
            place, total = load_one(places + at), load_one(array + at)
            at += DOUBLE
            while at < end and load_one(places + at) == place:
                total += load_one(array + at)
                at += DOUBLE
            if 0 <= place < size:
                target = out + DOUBLE * int(place)
                store(target, load_one(target) + total)


@attrs.frozen(cache_hash=True)
class Search(Transform):
    """Of (edges, values): for each value, how many of the rising edges are at or below it."""

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        return 0

    def adjoint(self, place: int, weights: Any, result: Any, arguments: Sequence[Any]) -> Any:
        return 0

    def routine(self) -> Routine:
        return Routine(machine_code_of(_search), [math.prod(self.shape), *self.shapes[0]])


@kernel
def _search(table: int, count: int, words: int) -> None:
    """Values are mostly in order, so each search begins where the last one ended."""
    size = word_at(words, 1)
    for item in range(count):
        out, edges = entry(table, 3, item, 0), entry(table, 3, item, 1)
        values, found = entry(table, 3, item, 2), 0
        for at in range(0, DOUBLE * word_at(words, 0), DOUBLE):
            value, low, high = load_one(values + at), max(found - 1, 0), min(found + 2, size)
            if low and not load_one(edges + DOUBLE * (low - 1)) <= value:
                low = 0
            if high < size and load_one(edges + DOUBLE * high) <= value:
                high = size
            while low < high:
                middle = (low + high) // 2
                if load_one(edges + DOUBLE * middle) <= value:
                    low = middle + 1
                else:
                    high = middle
            found = low
            store(out + at, float(found))


def searched(edges: Any, values: Any) -> Any:
    """Record a `Search`. The floor changes nothing, but shows that the result jumps."""
    return np.floor(Search((edges.shape, values.shape), values.shape)(edges, values))


def looked_up(vector: Any, places: Any) -> Any:
    """vector[places], for places that depend on parameters. Negative ones count from the end."""
    places = np.floor(np.where(places < 0, places + len(vector), places) * 1.0)
    places = np.where(places < 0, math.inf, places)
    return Pick((vector.shape, places.shape), places.shape)(vector, places)


def picked(array: Any, places: Ints) -> Any:
    """Record a `Pick` of a real stand-in, or what does the same with less work."""
    recorder, flat = array.recorder, places.ravel()
    operation, *arguments = recorder.nodes[array.node]
    if type(operation) is Pick and recorder.is_table(arguments[1]):  # the two are one
        source, earlier = (
            type(array)(recorder, n, s) for n, s in zip(arguments, operation.shapes, strict=True)
        )
        earlier = earlier.value().ravel().astype(int)
        return picked(source, np.where(places >= 0, earlier[places], -1))
    if not (flat >= 0).any():
        return recorder.operand(np.zeros(places.shape))
    if flat[0] >= 0 and np.array_equal(flat, flat[0] + np.arange(flat.size)):
        return recorder.window(array, int(flat[0]), places.shape)
    return Pick((array.shape, places.shape), places.shape)(array, places * 1.0)

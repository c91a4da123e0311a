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

    def routine(self) -> Routine:
        return Routine(machine_code_of(_slice), [self.first, *self.shape])


@kernel
def _slice(table: int, count: int, words: int) -> None:
    first, size = word_at(words, 0), word_at(words, 1)
    for item in range(count):
        lanes.copy_rows(entry(table, 2, item, 1) + DOUBLE * first, entry(table, 2, item, 0), size)


@attrs.frozen(cache_hash=True)
class Pick(Transform):
    """Of (array, places): its elements at those flat places; 0 where a place is negative, and
    NaN where it is beyond the end. Places that depend on parameters have to come from a step."""

    linear_in = (0,)

    @property
    def work(self) -> int:
        return WIDTH * math.prod(self.shape)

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
class Search(Transform):
    """Of (edges, values): for each value, how many of the rising edges are at or below it."""

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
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

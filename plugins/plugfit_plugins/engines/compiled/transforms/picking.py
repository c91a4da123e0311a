"""Rearrange an array that has to be stored first: a transform's result, or data of a batch."""

import math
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
    """Of (array, places): its elements at those flat places, and 0 where a place is negative."""

    linear_in = (0,)

    @property
    def work(self) -> int:
        return WIDTH * math.prod(self.shape)

    def routine(self) -> Routine:
        return Routine(machine_code_of(_pick), [math.prod(self.shape)])


@kernel
def _pick(table: int, count: int, words: int) -> None:
    for item in range(count):
        out, array = entry(table, 3, item, 0), entry(table, 3, item, 1)
        places = entry(table, 3, item, 2)
        for at in range(0, DOUBLE * word_at(words, 0), DOUBLE):
            place = int(load_one(places + at))
            store(out + at, load_one(array + DOUBLE * place) if place >= 0 else 0.0)


def picked(array: Any, places: Ints) -> Any:
    """Record a `Pick` of a real stand-in, or what does the same with less work."""
    recorder, flat = array.recorder, places.ravel()
    operation, *arguments = recorder.nodes[array.node]
    if type(operation) is Pick:  # the two are one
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

"""What a transform is."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from plugfit.kernels import Floats, inlined

from ...lanes import word_at

Shape = tuple[int, ...]


class Routine(NamedTuple):
    """Machine code that carries out a transform several times over.

    It is a kernel of (table, count, words). The table has `count` rows of addresses: the result's,
    then each argument's. `words` is the address of these integers.
    """

    address: int
    words: Sequence[int]
    held: Any = None  # what the words point to


@inlined
def entry(table: int, width: int, row: int, column: int) -> int:
    """An address in a routine's table, whose rows have this width."""
    return word_at(table, row * width + column)


@attrs.frozen(cache_hash=True)
class Transform:
    """A function from arrays of these `shapes` to one of this `shape`.

    It is part of a recording's structure, so its fields hold no data: those are arguments. A
    subclass writes `compute` or `routine`; and `linear_in` or `derivative`. With `adjoint` too, it
    serves long arrays of parameters.
    """

    shapes: tuple[Shape, ...]
    shape: Shape
    is_solver = False  # see `solvers`. Such a one has only first derivatives

    def __call__(self, *arguments: Any) -> Any:
        """Record it. At least one argument is a stand-in."""
        recorder = next(item.recorder for item in arguments if hasattr(item, "recorder"))
        return recorder.transformed(self, arguments)

    @property
    def linear_in(self) -> tuple[int, ...]:
        """The places of the arguments that it is linear in, each taken alone."""
        return ()

    @property
    def has_kinks(self) -> bool:
        """Whether its result may fail to be smooth in its arguments."""
        return False

    @property
    def work(self) -> int:
        """About how many multiplications it takes."""
        return math.prod(self.shape) + sum(map(math.prod, self.shapes))

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        """The result's derivative by one parameter, from the arguments'. None stands for 0."""
        changing = (place for place in self.linear_in if slopes[place] is not None)
        terms = (self(*arguments[:at], slopes[at], *arguments[at + 1 :]) for at in changing)
        return functools.reduce(operator.add, terms, np.float64(0))

    def adjoint(self, place: int, weights: Any, result: Any, arguments: Sequence[Any]) -> Any:
        """The derivative of sum(weights · result) by the argument at this place, for fixed weights.
        None if there is no rule for that."""
        return None

    def window(self, first: int, count: int) -> "Transform | None":
        """One that gives only these elements of the result, if that saves work."""
        return None

    def compute(self, *arguments: Floats) -> Floats:
        """By NumPy, several times over. Each argument has a first axis for that, or one of 1."""
        raise NotImplementedError

    def routine(self) -> Routine:
        """By default, one that calls `compute`."""
        from .callback import routine_for

        return routine_for(self)


def or_zero(slope: Any) -> Any:
    """A slope as something to compute with."""
    return np.float64(0) if slope is None else slope

"""A function that plugfit cannot look into, but that is linear or has a Jacobian."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from plugfit.kernels import Floats

from .base import Transform, or_zero
from .linalg import Product

# Of an argument's size. A central difference is then right to about ten digits.
_STEP = 1e-5


def _calls(arguments: Sequence[Floats]) -> Iterator[list[Any]]:
    """The arguments of each call. They are copies, since the function may write to them."""
    for number in range(max(map(len, arguments))):
        yield [argument[number % len(argument)].copy()[()] for argument in arguments]


@attrs.frozen(cache_hash=True)
class _Call(Transform):
    function: Callable[..., Any]

    def compute(self, *arguments: Floats) -> Floats:
        return np.array([np.reshape(self.function(*own), self.shape) for own in _calls(arguments)])


@attrs.frozen(cache_hash=True)
class OpaqueLinear(_Call):
    """function(array, *others), which is linear in the array. The others hold no parameter."""

    linear_in = (0,)


@attrs.frozen(cache_hash=True)
class Opaque(_Call):
    """function(*arguments). jacobian(*arguments) has its derivative by each of them."""

    jacobian: Callable[..., Any]

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        total, size = np.float64(0), math.prod(self.shape)
        for place, slope in enumerate(slopes):
            if slope is not None:
                columns = math.prod(self.shapes[place])
                block = _Jacobian(self.shapes, (size, columns), self.jacobian, place)(*arguments)
                times = Product(((size, columns), (columns, 1)), (size, 1))
                total = total + (times(block, slope) if self.shapes[place] else block * slope)
        return total


@attrs.frozen(cache_hash=True)
class _Jacobian(Transform):
    """The derivative by the argument at this place."""

    jacobian: Callable[..., Any]
    place: int

    def at(self, arguments: Sequence[Any]) -> Floats:
        """For one call."""
        return np.reshape(self.jacobian(*arguments)[self.place], self.shape)

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        return _Bend(self.shapes * 2, self.shape, self)(*arguments, *map(or_zero, slopes))

    def compute(self, *arguments: Floats) -> Floats:
        return np.array([*map(self.at, _calls(arguments))])


@attrs.frozen(cache_hash=True)
class _Bend(Transform):
    """Of the arguments and then a direction for each: the Jacobian's change, by a difference."""

    of: _Jacobian

    def _along(self, both: list[Any]) -> Floats:
        pairs = list(zip(both[: len(both) // 2], both[len(both) // 2 :], strict=True))
        # No argument moves by more than the step's share of its size, or of 1 if it is 0.
        rate = max(np.abs(way).max() / (np.abs(at).max() or 1.0) for at, way in pairs)
        if not rate:
            return np.zeros(self.shape)
        step = _STEP / rate
        ahead, behind = (self.of.at([at + s * way for at, way in pairs]) for s in (step, -step))
        return (ahead - behind) / (2 * step)

    def compute(self, *arguments: Floats) -> Floats:
        return np.array([*map(self._along, _calls(arguments))])

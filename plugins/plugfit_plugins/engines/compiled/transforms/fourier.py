"""The discrete Fourier transforms. A complex array is its real and imaginary parts."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from plugfit.kernels import Floats

from .base import Shape, Transform, or_zero

_WORK = 10  # multiplications for each element and each doubling of the length


@attrs.frozen(cache_hash=True)
class Fourier(Transform):
    """NumPy's function of this name, such as "rfft", along `axes` that count from the last.

    It takes a real array, or the two parts of a complex one. A complex result has its two parts
    along a new first axis.
    """

    name: str
    lengths: Shape
    axes: tuple[int, ...]
    norm: str | None

    @property
    def linear_in(self) -> tuple[int, ...]:
        return (0,) if len(self.shapes) == 1 else ()

    @property
    def work(self) -> int:
        size = math.prod(self.shape)
        return int(_WORK * size * math.log2(size + 1))

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        return self(*map(or_zero, slopes))

    def compute(self, *arguments: Floats) -> Floats:
        array: Any = arguments[0]
        if len(arguments) > 1:
            array = np.empty((max(map(len, arguments)), *self.shapes[0]), complex)
            array.real, array.imag = arguments
        if len(self.axes) == 1:  # which is quicker
            result = getattr(np.fft, self.name)(array, *self.lengths, *self.axes, self.norm)
        else:
            result = getattr(np.fft, self.name + "n")(array, self.lengths, self.axes, self.norm)
        if result.dtype.kind != "c":
            return result
        parts = np.ascontiguousarray(result)[..., None].view(float)
        return parts.transpose(0, -1, *range(1, result.ndim))

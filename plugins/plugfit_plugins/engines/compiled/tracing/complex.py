"""Complex stand-ins: a pair of real ones, so the rest of the engine knows only real numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .standin import Move, Shape, StandIn, on_values, values_of
from .traced import Traced

if TYPE_CHECKING:
    from .recorder import Recorder

Pair = tuple[Any, Any]  # each part is a stand-in, an array, or a plain 0 that is left out


class TracedComplex(StandIn):
    """A complex array or number, whose `real` and `imag` are stand-ins of one shape."""

    __slots__ = ("imag", "real")

    def __init__(self, recorder: Recorder, real: Any, imag: Any) -> None:
        real, imag = (recorder.operand(part).astype(float, copy=False) for part in (real, imag))
        shape = np.broadcast_shapes(real.shape, imag.shape)
        self.recorder = recorder
        self.real, self.imag = real.gathered().spread(shape), imag.gathered().spread(shape)

    @property
    def shape(self) -> Shape:
        return self.real.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(complex)

    def value(self) -> Any:
        return self.real.value() + 1j * self.imag.value()

    def is_variable(self) -> bool:
        return bool(self.real.is_variable() or self.imag.is_variable())

    def is_same(self, other: StandIn) -> bool:
        if type(other) is not TracedComplex:
            return False
        return bool(self.real.is_same(other.real) and self.imag.is_same(other.imag))

    def copy(self, order: str = "C") -> TracedComplex:
        """One that later assignments to this do not change."""
        return TracedComplex(self.recorder, self.real, self.imag)

    def become(self, other: Any) -> None:
        other = other.copy()  # it may be a view of this
        self.real.become(np.real(other))
        self.imag.become(np.imag(other))

    def rearranged(self, move: Move) -> Any:
        moved = object.__new__(TracedComplex)  # whose parts stay views of these, and not copies
        moved.recorder = recorder = self.recorder
        moved.real, moved.imag = (
            recorder.operand(p.rearranged(move)) for p in (self.real, self.imag)
        )
        return moved

    def __setitem__(self, key: Any, new: Any) -> None:
        self.real[key], self.imag[key] = np.real(new), np.imag(new)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, StandIn) and key.is_variable():
            return self.real[key] + 1j * self.imag[key]
        key = values_of(key)
        return self.rearranged(lambda array: array[key])


def is_complex(item: Any) -> bool:
    """Whether a stand-in, an array or a number is complex."""
    if type(item) is Traced:
        return False
    return isinstance(item, complex) or getattr(getattr(item, "dtype", 0), "kind", "") == "c"


def _is_zero(part: Any) -> bool:
    return isinstance(part, float | int) and part == 0


def _plus(a: Any, b: Any) -> Any:
    return b if _is_zero(a) else a if _is_zero(b) else a + b


def _times(a: Any, b: Any) -> Any:
    return 0 if _is_zero(a) or _is_zero(b) else a * b


def _multiply(u: Pair, v: Pair) -> Pair:
    real = _plus(_times(u[0], v[0]), -_times(u[1], v[1]))
    return real, _plus(_times(u[0], v[1]), _times(u[1], v[0]))


def _divide(u: Pair, v: Pair) -> Pair:
    if not _is_zero(v[1]):
        u, v = _multiply(u, (v[0], -v[1])), (v[0] * v[0] + v[1] * v[1], 0)
    return u[0] / v[0], u[1] / v[0]


def _polar(size: Any, angle: Any) -> Pair:
    return size * np.cos(angle), size * np.sin(angle)


def _size(u: Pair) -> Any:
    return np.sqrt(u[0] * u[0] + u[1] * u[1])


def _log(u: Pair) -> Pair:
    return np.log(_size(u)), np.arctan2(u[1], u[0])


def _exp(u: Pair) -> Pair:
    return _polar(np.exp(u[0]), u[1])


def _power(u: Pair, v: Pair) -> Pair:
    if not _is_zero(v[1]):
        return _exp(_multiply(_log(u), v))
    if isinstance(v[0], float | int) and v[0] in (2, -1):
        return _multiply(u, u) if v[0] == 2 else _divide((1, 0), u)
    return _polar(_size(u) ** v[0], np.arctan2(u[1], u[0]) * v[0])


def _tanh(u: Pair) -> Pair:
    a, b = np.tanh(u[0]), np.tan(u[1])
    return _divide((a, b), (1, a * b))


# Each ufunc of complex numbers, in real operations on pairs.
COMPLEX_RULES: dict[np.ufunc, Callable[..., Any]] = {
    np.add: lambda u, v: (_plus(u[0], v[0]), _plus(u[1], v[1])),
    np.subtract: lambda u, v: (_plus(u[0], -v[0]), _plus(u[1], -v[1])),
    np.multiply: _multiply,
    np.divide: _divide,
    np.power: _power,
    np.positive: lambda u: u,
    np.negative: lambda u: (-u[0], -u[1]),
    np.conjugate: lambda u: (u[0], -u[1]),
    np.square: lambda u: _multiply(u, u),
    np.reciprocal: lambda u: _divide((1, 0), u),
    np.sqrt: lambda u: _power(u, (0.5, 0)),
    np.absolute: _size,
    np.exp: _exp,
    np.log: _log,
    np.sin: lambda u: (np.sin(u[0]) * np.cosh(u[1]), np.cos(u[0]) * np.sinh(u[1])),
    np.cos: lambda u: (np.cos(u[0]) * np.cosh(u[1]), -np.sin(u[0]) * np.sinh(u[1])),
    np.sinh: lambda u: (np.sinh(u[0]) * np.cos(u[1]), np.cosh(u[0]) * np.sin(u[1])),
    np.cosh: lambda u: (np.cosh(u[0]) * np.cos(u[1]), np.sinh(u[0]) * np.sin(u[1])),
    np.tanh: _tanh,
}


def _real(item: Any) -> Any:
    """Booleans and integers as doubles, which they become beside a complex number."""
    return item.astype(float, copy=False) if hasattr(item, "astype") else item


def complex_call(recorder: Recorder, ufunc: np.ufunc, inputs: tuple[Any, ...]) -> Any:
    """Record a ufunc that has a complex argument."""
    if ufunc not in COMPLEX_RULES:
        return on_values(ufunc, inputs, {})
    pairs = [(item.real, item.imag) if is_complex(item) else (_real(item), 0) for item in inputs]
    result = COMPLEX_RULES[ufunc](*pairs)
    return TracedComplex(recorder, *result) if isinstance(result, tuple) else result

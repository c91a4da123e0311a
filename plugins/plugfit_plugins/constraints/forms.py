"""A little algebra: quantities written out in the parameters, so that they can be solved for one.

A formula, a tie or a model's `derived` is called with `Form`s in place of numbers, and so gives its
own form. Sums are collected as they are made, so whatever is linear shows itself to be.
"""

import hashlib
import math
import numbers
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from plugfit.inputs import Symbolic

_CANCELLED = 1e-13  # of two weights: a sum so small is the rounding of a zero
_LONGEST_KEY = 120  # characters. A longer one is hashed, or an iteration's would grow exponentially


def power(base: Any, exponent: float) -> Any:
    """With a reciprocal as a division, which is exact and quick."""
    return 1 / base if exponent == -1 else base**exponent


class Opaque:
    """A function of numbers that cannot be written out. It takes forms and arrays too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.__name__ = function, f"opaque{id(self)}"

    def __call__(self, *arguments: Any) -> Any:
        if any(isinstance(argument, Form) for argument in arguments):
            return applied(self, *arguments)
        if any(isinstance(argument, np.ndarray) for argument in arguments):
            return np.array([self(*row) for row in np.broadcast(*arguments)])
        try:
            return self._function(*arguments)
        except (ArithmeticError, ValueError):  # outside its domain
            return np.float64(math.nan)


class Atom:
    """A parameter, whose name is the `key`; or a `function` of forms. Equal keys mean the same."""

    def __init__(self, key: str, function: Any = None, arguments: Sequence["Form"] = ()) -> None:
        self.key, self.function, self.arguments = key, function, arguments
        self.names = frozenset([key] if function is None else ()).union(
            *(argument.names for argument in arguments)
        )
        self.is_opaque: bool = isinstance(function, Opaque) or any(a.is_opaque for a in arguments)

    def at(self, values: Mapping[str, Any], known: dict[str, Any]) -> Any:
        """Its value. `known` holds those that have been worked out at these values."""
        if self.function is None:
            return values[self.key]
        if self.key not in known:
            known[self.key] = self.function(*(own.at(values, known) for own in self.arguments))
        return known[self.key]


class Form(Symbolic):
    """constant + Σ weight·atom. `parts` has each weight with its atom, by the atom's key."""

    def __init__(self, constant: float, parts: Mapping[str, tuple[float, Atom]]) -> None:
        self.constant, self.parts = constant, parts

    @classmethod
    def of(cls, value: Any) -> "Form":
        """From a form, an atom or a real number. Raises TypeError for anything else."""
        if isinstance(value, Form):
            return value
        if isinstance(value, Atom):
            return cls(0.0, {value.key: (1.0, value)})
        if isinstance(value, np.ndarray) and not value.ndim:
            return cls.of(value.item())
        if not isinstance(value, float | numbers.Real):
            raise TypeError(f"{value!r} is no real number")
        return cls(float(value), {})

    @classmethod
    def named(cls, name: str) -> "Form":
        """A parameter, or an element such as c[0]."""
        return cls.of(Atom(name))

    @cached_property
    def names(self) -> frozenset[str]:
        """Of the parameters in it."""
        return frozenset().union(*(atom.names for _, atom in self.parts.values()))

    @cached_property
    def key(self) -> str:
        """Text that is equal for equal forms."""
        terms = (f"{weight!r}*({key})" for key, (weight, _) in sorted(self.parts.items()))
        return "+".join([repr(self.constant), *terms])

    @property
    def is_opaque(self) -> bool:
        """Whether it calls a function of which nothing is known."""
        return any(atom.is_opaque for _, atom in self.parts.values())

    @cached_property
    def is_linear(self) -> bool:
        """In all of its parameters together."""
        return all(atom.function is None for _, atom in self.parts.values())

    @property
    def atom(self) -> Atom | None:
        """The atom, if it is nothing more than one."""
        if self.constant or len(self.parts) != 1:
            return None
        ((weight, atom),) = self.parts.values()
        return atom if weight == 1 else None

    def at(self, values: Mapping[str, Any], known: dict[str, Any] | None = None) -> Any:
        """Its value for numbers, arrays of them, an engine's stand-ins or other forms."""
        known, total = {} if known is None else known, None
        for weight, atom in self.parts.values():
            term = atom.at(values, known) if weight == 1 else weight * atom.at(values, known)
            total = term if total is None else total + term
        if total is None:
            return np.float64(self.constant)
        return total + self.constant if self.constant else total

    def with_forms(self, forms: Mapping[str, "Form"]) -> "Form":
        """With these put in for the parameters of their names."""
        if self.names.isdisjoint(forms):
            return self
        return Form.of(self.at({n: forms[n] if n in forms else Form.named(n) for n in self.names}))

    def _scaled(self, factor: float) -> "Form":
        parts = {key: (weight * factor, atom) for key, (weight, atom) in self.parts.items()}
        return Form(self.constant * factor + 0.0, parts if factor else {})

    def _factored(self) -> tuple[float, "Form"]:
        """A lone term's weight is taken out, so that 2a·b and a·2b are seen to be the same."""
        if self.constant or len(self.parts) != 1:
            return 1.0, self
        ((weight, atom),) = self.parts.values()
        return weight, Form.of(atom)

    def __add__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray) and other.ndim:
            return self.__array_ufunc__(np.add, "__call__", self, other)
        other, parts = Form.of(other), dict(self.parts)
        for key, (weight, atom) in other.parts.items():
            total = weight + parts[key][0] if key in parts else weight
            parts[key] = (total, atom)
            if abs(total) <= _CANCELLED * abs(weight):
                del parts[key]
        return Form(self.constant + other.constant, parts)

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray) and other.ndim:
            return self.__array_ufunc__(np.multiply, "__call__", self, other)
        if not (other := Form.of(other)).parts:
            return self._scaled(other.constant)
        if not self.parts:
            return other._scaled(self.constant)
        (weight, first), (other_weight, second) = self._factored(), other._factored()
        if first.key == second.key:
            return first**2 * (weight * other_weight)
        factors = sorted((first, second), key=operator.attrgetter("key"))
        return applied(operator.mul, *factors)._scaled(weight * other_weight)

    def __pow__(self, exponent: Any) -> Any:
        if (exponent := Form.of(exponent)).parts or not self.parts:
            return applied(np.power, self, exponent)
        if exponent.constant == 1:
            return self
        weight, base = self._factored() if exponent.constant.is_integer() else (1.0, self)
        return applied(power, base, exponent)._scaled(power(weight, exponent.constant))

    def __neg__(self) -> "Form":
        return self._scaled(-1.0)

    def __pos__(self) -> "Form":
        return self

    def __abs__(self) -> "Form":
        return applied(np.abs, self)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * power(other, -1)

    def __rtruediv__(self, other: Any) -> Any:
        return self**-1 * other

    def __rpow__(self, base: Any) -> Any:
        return applied(np.exp, self * math.log(base))

    __radd__, __rmul__ = __add__, __mul__

    def __bool__(self) -> bool:
        raise TypeError("a form has no truth value")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.nout != 1:
            return NotImplemented

        def one(*arguments: Any) -> Any:
            forms = map(Form.of, arguments)
            return _ARITHMETIC[ufunc](*forms) if ufunc in _ARITHMETIC else applied(ufunc, *forms)

        if any(isinstance(item, np.ndarray) and item.ndim for item in inputs):
            return np.frompyfunc(one, ufunc.nin, 1)(*(np.asarray(item, object) for item in inputs))
        return one(*inputs)

    def joined(self, array: np.ndarray[Any, Any]) -> Any:
        """An array parameter stays an array of forms."""
        return array


_ARITHMETIC: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
    np.negative: operator.neg,
    np.reciprocal: lambda form: form**-1,
    np.square: lambda form: form**2,
    np.sqrt: lambda form: form**0.5,
    np.log10: lambda form: applied(np.log, form) / math.log(10),
    np.hypot: lambda a, b: (a**2 + b**2) ** 0.5,
}


def applied(function: Any, *arguments: Any) -> Form:
    """The form of a function of forms and numbers."""
    forms = [Form.of(argument) for argument in arguments]
    if not any(form.parts for form in forms):
        return Form.of(function(*(np.float64(form.constant) for form in forms)))
    key = f"{function.__name__}({', '.join(form.key for form in forms)})"
    if len(key) > _LONGEST_KEY:
        key = "#" + hashlib.blake2s(key.encode(), digest_size=12).hexdigest()
    return Form.of(Atom(key, function, forms))

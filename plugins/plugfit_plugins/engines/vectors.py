"""Write LLVM's vector code in Python's own notation: `a * b + 1` emits two instructions.

A vector has eight lanes, each a double. LLVM maps it onto whatever registers the processor has,
so every sum is taken in the same order on all of them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir

WIDTH = 8
DOUBLE = 8  # bytes
BYTES = DOUBLE * WIDTH

INTEGER, REAL, _INDEX = ir.IntType(64), ir.DoubleType(), ir.IntType(32)
DOUBLES, _BITS = ir.VectorType(REAL, WIDTH), ir.VectorType(INTEGER, WIDTH)
_INDICES, _TRUTHS = ir.VectorType(_INDEX, WIDTH), ir.VectorType(ir.IntType(1), WIDTH)
_PLACES = _BITS(list(range(WIDTH)))
_PARTNERS = [_INDICES([place ^ gap for place in range(WIDTH)]) for gap in (4, 2, 1)]
_SPLITTER = 2.0**27 + 1  # Veltkamp's, which parts a double into two halves of 26 bits

Value = Any  # of llvmlite's


class Processor(NamedTuple):
    """What code is written for, in LLVM's terms."""

    triple: str
    name: str
    features: str

    @property
    def has_fma(self) -> bool:
        """Whether it multiplies and adds with one rounding. Only x86 may lack that."""
        return not self.triple.startswith("x86") or "+fma" in self.features.split(",")


class VectorCode:
    """Appends instructions where `builder` stands. Addresses are plain integers."""

    def __init__(self, builder: ir.IRBuilder, processor: Processor) -> None:
        self.builder, self.has_fma = builder, processor.has_fma

    def call(self, name: str, result: ir.Type, *values: Value) -> Value:
        """Call one of LLVM's intrinsic functions."""
        module = self.builder.module
        if name not in module.globals:
            ir.Function(module, ir.FunctionType(result, [value.type for value in values]), name)
        return self.builder.call(module.globals[name], values)

    def vector(self, item: Vector | float) -> Vector:
        """The vector itself, or a number in every lane."""
        return (
            item if isinstance(item, Vector) else Vector(self, _filled(DOUBLES, float(item).hex()))
        )

    def repeated(self, scalar: Value) -> Value:
        """A double or an integer in every lane."""
        empty = _filled(DOUBLES if scalar.type == REAL else _BITS, 0)
        first = self.builder.insert_element(empty, scalar, _INDEX(0))
        return self.builder.shuffle_vector(first, empty, _filled(_INDICES, 0))

    def spread(self, number: Value) -> Vector:
        """A double in every lane."""
        return Vector(self, self.repeated(number))

    def first_lanes(self, count: Value) -> Truths:
        """True in the first `count` lanes."""
        return Truths(self, self.builder.icmp_signed("<", _PLACES, self.repeated(count)))

    def read(self, address: Value, kind: ir.Type) -> Value:
        """The value of that type which lies at an address."""
        return self.builder.load(self.builder.inttoptr(address, kind.as_pointer()), align=DOUBLE)

    def write(self, address: Value, value: Value) -> None:
        """Put a value of any type at an address."""
        pointer = self.builder.inttoptr(address, value.type.as_pointer())
        self.builder.store(value, pointer, align=DOUBLE)

    def load(self, address: Value) -> Vector:
        """Eight doubles from memory."""
        return Vector(self, self.read(address, DOUBLES))

    def prefetch(self, address: Value) -> None:
        """Ask for memory that is soon to be read. Any address will do."""
        pointer = self.builder.inttoptr(address, ir.IntType(8).as_pointer())
        for_reading, every_cache, data = _INDEX(0), _INDEX(3), _INDEX(1)
        self.call("llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, every_cache, data)

    def load_some(self, address: Value, wanted: Truths) -> Vector:
        """Read only the wanted lanes. The others repeat the first, so none holds rubbish."""
        pointer = self.builder.inttoptr(address, DOUBLES.as_pointer())
        first = self.repeated(self.read(address, REAL))
        arguments = pointer, _INDEX(DOUBLE), wanted.value, first
        return Vector(self, self.call(f"llvm.masked.load.v{WIDTH}f64.p0", DOUBLES, *arguments))

    def store_some(self, address: Value, vector: Vector, wanted: Truths) -> None:
        """Write only the wanted lanes."""
        pointer = self.builder.inttoptr(address, DOUBLES.as_pointer())
        arguments = vector.value, pointer, _INDEX(DOUBLE), wanted.value
        self.call(f"llvm.masked.store.v{WIDTH}f64.p0", ir.VoidType(), *arguments)


class Truths(NamedTuple):
    """The outcome of a comparison in each lane."""

    code: VectorCode
    value: Value

    def __and__(self, other: Truths) -> Truths:
        return Truths(self.code, self.code.builder.and_(self.value, other.value))

    def choose(self, if_true: Vector | float, if_false: Vector | float) -> Vector:
        """As `np.where`."""
        first, second = self.code.vector(if_true), self.code.vector(if_false)
        return Vector(self.code, self.code.builder.select(self.value, first.value, second.value))


@functools.lru_cache(maxsize=512)
def _filled(kind: ir.VectorType, number: str | int) -> Value:
    """llvmlite takes longer to format a constant than to write ten instructions."""
    return kind(float.fromhex(number) if isinstance(number, str) else number)


def _arithmetic(name: str, reflected: bool = False) -> Callable[[Vector, Vector | float], Vector]:
    def method(self: Vector, other: Vector | float) -> Vector:
        values = self.value, self.code.vector(other).value
        emit = getattr(self.code.builder, name)
        return Vector(self.code, emit(*(values[::-1] if reflected else values)))

    return method


def _comparison(symbol: str) -> Callable[[Vector, Vector | float], Truths]:
    def method(self: Vector, other: Vector | float) -> Truths:
        builder = self.code.builder
        compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        return Truths(self.code, compare(symbol, self.value, self.code.vector(other).value))

    return method


class Vector:
    """Eight doubles. Plain numbers mix freely with them."""

    def __init__(self, code: VectorCode, value: Value) -> None:
        self.code, self.value = code, value

    __add__, __radd__ = _arithmetic("fadd"), _arithmetic("fadd", reflected=True)
    __sub__, __rsub__ = _arithmetic("fsub"), _arithmetic("fsub", reflected=True)
    __mul__, __rmul__ = _arithmetic("fmul"), _arithmetic("fmul", reflected=True)
    __truediv__ = _arithmetic("fdiv")
    __lt__, __le__, __gt__ = _comparison("<"), _comparison("<="), _comparison(">")
    equals, differs = _comparison("=="), _comparison("!=")

    def apply(self, name: str, *others: Vector | float) -> Vector:
        """One of LLVM's own functions, such as "sqrt"."""
        values = [self.code.vector(other).value for other in others]
        result = self.code.call(f"llvm.{name}.v{WIDTH}f64", DOUBLES, self.value, *values)
        return Vector(self.code, result)

    def times_plus(self, factor: Vector | float, addend: Vector | float) -> Vector:
        """self·factor + addend, in one instruction if the processor has it."""
        return self.apply("fma", factor, addend) if self.code.has_fma else self * factor + addend

    def exactly_times_plus(self, factor: Vector | float, addend: Vector) -> Vector:
        """The same where the two terms cancel, so that the product must not be rounded.

        Without FMA, Dekker's sum of four exact products gives what the rounding lost.
        """
        if self.code.has_fma:
            return self.times_plus(factor, addend)
        (high, low), (factor_high, factor_low) = _halves(self), _halves(factor)
        product = self * factor
        lost = high * factor_high - product + high * factor_low + low * factor_high
        return (addend + product) + (lost + low * factor_low)

    def total(self) -> Value:
        """The sum of the lanes, as one double."""
        builder, value = self.code.builder, self.value
        for order in _PARTNERS:
            value = builder.fadd(value, builder.shuffle_vector(value, value, order))
        return builder.extract_element(value, _INDEX(0))

    def first(self) -> Value:
        """The first lane, as one double."""
        return self.code.builder.extract_element(self.value, _INDEX(0))

    def on_bits(self, name: str, other: Vector | int) -> Vector:
        """One of LLVM's operations on integers, such as "shl", applied to the doubles' bits."""
        builder = self.code.builder
        second = (
            builder.bitcast(other.value, _BITS)
            if isinstance(other, Vector)
            else _filled(_BITS, other)
        )
        result = getattr(builder, name)(builder.bitcast(self.value, _BITS), second)
        return Vector(self.code, builder.bitcast(result, DOUBLES))

    def is_last_bit_set(self) -> Truths:
        """Of each double's 64."""
        builder = self.code.builder
        return Truths(self.code, builder.trunc(builder.bitcast(self.value, _BITS), _TRUTHS))


def _halves(number: Any) -> tuple[Any, Any]:
    scaled = number * _SPLITTER
    high = scaled - (scaled - number)
    return high, number - high

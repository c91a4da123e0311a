"""A numba type for eight doubles handled at once, with the few operations that the engines need.

LLVM maps it onto whatever vector registers the processor has. Loops over such values need no
remainder handling or alias checks, which makes short arrays fast and keeps compilation brief.
Plain numbers mix freely with lanes, and a comparison gives lanes of 1.0 and 0.0.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from plugfit.kernels import Floats, helper, inlined

WIDTH = 8
DOUBLE = 8  # bytes
BYTES = DOUBLE * WIDTH

Lanes = Any
Function = TypeVar("Function", bound=Callable[..., Any])
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_PLACES = ir.VectorType(ir.IntType(32), WIDTH)
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="plugfit_lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def _filled(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * WIDTH)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code generation that applies `emit` to its arguments, each widened to lanes."""

    def widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
        if kind == _LANES:
            return value
        number = context.cast(builder, value, kind, types.float64)
        first = builder.insert_element(_filled(_DOUBLES, 0), number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _filled(_PLACES, 0))

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(widen(context, builder, *pair) for pair in pairs))

    return lower


def _unary(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    return intrinsic(lambda _, a: (result(a), _lowering(emit)))


def _ternary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b, c: (_LANES(a, b, c), _lowering(emit)))


def _operator(symbol: Any, emit: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    for pair in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(symbol, *pair)(_lowering(emit))


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(_DOUBLES, [_DOUBLES] * len(values))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, values)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        return builder.select(compare(symbol, a, b), _filled(_DOUBLES, 1), _filled(_DOUBLES, 0))

    return emit


def _select(builder: Any, condition: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_unordered("!=", condition, _filled(_DOUBLES, 0)), a, b)


def _absorbing_product(builder: Any, a: Any, b: Any) -> Any:
    return _select(builder, a, _select(builder, b, builder.fmul(a, b), b), a)


def _total(builder: Any, value: Any) -> Any:
    for shift in (4, 2, 1):
        order = ir.Constant(_PLACES, [place ^ shift for place in range(WIDTH)])
        value = builder.fadd(value, builder.shuffle_vector(value, value, order))
    return builder.extract_element(value, ir.IntType(32)(0))


def _power_of_two(builder: Any, exponent: Any) -> Any:
    biased = builder.fadd(exponent, _filled(_DOUBLES, 2.0**52 + 1023))
    bits = builder.shl(builder.bitcast(biased, _BITS), _filled(_BITS, 52))
    return builder.bitcast(bits, _DOUBLES)


def _binary_exponent(builder: Any, value: Any) -> Any:
    bits = builder.sub(builder.bitcast(value, _BITS), _filled(_BITS, _ROOT_HALF_BITS))
    return builder.sitofp(builder.trunc(builder.ashr(bits, _filled(_BITS, 52)), _PLACES), _DOUBLES)


_operator(operator.add, ir.IRBuilder.fadd)
_operator(operator.sub, ir.IRBuilder.fsub)
_operator(operator.mul, ir.IRBuilder.fmul)
_operator(operator.truediv, ir.IRBuilder.fdiv)
_operator(operator.and_, _absorbing_product)  # a & b is a*b, but 0 times inf or NaN is 0
_operator(operator.lt, _comparison("<"))
_operator(operator.le, _comparison("<="))
_operator(operator.eq, _comparison("=="))
_operator(operator.ne, _comparison("!="))

spread = _unary(lambda _, value: value)
total = _unary(_total, types.float64)
sqrt = _unary(_llvm("sqrt"))
absolute = _unary(_llvm("fabs"))
floor = _unary(_llvm("floor"))
nearest = _unary(_llvm("rint"))
power_of_two = _unary(_power_of_two)
binary_exponent = _unary(_binary_exponent)  # the e that puts value/2**e in [sqrt(1/2), sqrt(2))
places = _unary(lambda builder, start: builder.fadd(start, _DOUBLES(list(range(WIDTH)))))
fma = _ternary(_llvm("fma"))
select = _ternary(_select)


def _reader(result: Any, kind: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], kind.as_pointer()), align=8)

    return intrinsic(lambda _, address: (result(types.int64), lower))


def _lower_store(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    address, value = arguments
    builder.store(value, builder.inttoptr(address, value.type.as_pointer()), align=8)


def _lower_loop_call(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    pointer = ir.IntType(8).as_pointer()
    loop = ir.FunctionType(ir.VoidType(), [pointer] * 4).as_pointer()
    function, *addresses = arguments
    builder.call(
        builder.inttoptr(function, loop), [builder.inttoptr(a, pointer) for a in addresses]
    )


load = _reader(_LANES, _DOUBLES)
load_one = _reader(types.float64, ir.DoubleType())
store: Any = intrinsic(lambda _, address, value: (types.void(types.int64, value), _lower_store))
call_loop: Any = intrinsic(
    lambda _, loop, operands, count, steps, extra: (
        types.void(*[types.int64] * 5),
        _lower_loop_call,
    )
)


@inlined
def start_of(array: Floats) -> int:
    """The address of an array's data. It is signed, or sums with it would become floats."""
    return np.int64(array.ctypes.data)  # type: ignore[return-value]


@inlined
def whole_lanes(size: int) -> int:
    """A size or an address in bytes, rounded up to a multiple of BYTES."""
    return (size + BYTES - 1) & -BYTES


@helper
def copy_rows(source: int, target: int, rows: int) -> None:
    """Copy that many doubles between addresses, and touch nothing beyond them."""
    whole = DOUBLE * rows & -BYTES
    for i in range(0, whole, BYTES):
        store(target + i, load(source + i))
    for i in range(whole, DOUBLE * rows, DOUBLE):
        store(target + i, load_one(source + i))

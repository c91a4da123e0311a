"""Vectors of eight doubles in numba's kernels, with the few operations that the engines need.

Loops over such values need no remainder handling or alias checks, which makes short arrays fast
and keeps compilation brief. Memory is reached by addresses, which are plain integers.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from plugfit.kernels import Floats, Ints, helper, inlined

from .vectors import BYTES, DOUBLE, DOUBLES, INTEGER, REAL, WIDTH, Processor, Vector, VectorCode


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="plugfit_lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, DOUBLES))


def host() -> Processor:
    """The processor that numba compiles for: this machine's, unless NUMBA_CPU_NAME names one."""
    return Processor(*cpu_target.target_context.codegen().magic_tuple())


def lowered(emit: Callable[..., Any]) -> Callable[..., Any]:
    """For numba: write a call as emit(code, *arguments), with lanes as `Vector`s."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = VectorCode(builder, host())
        result = emit(code, *(Vector(code, a) if a.type == DOUBLES else a for a in arguments))
        return result.value if isinstance(result, Vector) else result

    return lower


def _store(code: VectorCode, address: Any, item: Any) -> None:
    if isinstance(item, Vector):
        code.write(address, item.value)
    else:  # still a plain store, but LLVM will not turn a loop of them into slow scatters
        pointer = code.builder.inttoptr(address, item.type.as_pointer())
        code.builder.store_atomic(item, pointer, "monotonic", DOUBLE)


def _clear(code: VectorCode, address: Any, size: Any) -> None:
    cgutils.memset(code.builder, code.builder.inttoptr(address, cgutils.voidptr_t), size, 0)


def _copy_some(code: VectorCode, source: Any, target: Any, count: Any) -> None:
    wanted = code.first_lanes(count)
    code.store_some(target, code.load_some(source, wanted), wanted)


def _spaced(code: VectorCode, first: Any, stride: Any, count: Any) -> Iterator[tuple[Any, Any]]:
    """Each lane's number and its address. Single loads are quicker than a processor's gather."""
    builder = code.builder
    for lane in map(INTEGER, range(WIDTH)):
        place = builder.select(
            builder.icmp_signed("<", lane, count), lane, builder.sub(count, INTEGER(1))
        )
        yield lane, builder.add(first, builder.mul(place, stride))


def _gather(code: VectorCode, first: Any, stride: Any, count: Any) -> Any:
    lanes = code.vector(0.0).value
    for lane, address in _spaced(code, first, stride, count):
        lanes = code.builder.insert_element(lanes, code.read(address, REAL), lane)
    return lanes


def _scatter(code: VectorCode, first: Any, stride: Any, count: Any, lanes: Vector) -> None:
    for lane, address in _spaced(code, first, stride, count):
        code.write(address, code.builder.extract_element(lanes.value, lane))


def _call(code: VectorCode, address: Any, arguments: Any) -> Any:
    builder, count = code.builder, arguments.type.count
    function = builder.inttoptr(address, ir.FunctionType(INTEGER, [INTEGER] * count).as_pointer())
    return builder.call(function, [builder.extract_value(arguments, i) for i in range(count)])


def emit_kernel_call(code: VectorCode, address: Any, *arguments: Any) -> None:
    """Write a call of the kernel at this address, whose arguments are all integers.

    A kernel first takes places for its result and for an exception, and returns a status.
    """
    builder = code.builder
    with builder.goto_entry_block():
        builder.position_at_start(builder.block)
        unused = builder.ptrtoint(builder.alloca(INTEGER), INTEGER)
    kind = ir.FunctionType(ir.IntType(32), [INTEGER] * (2 + len(arguments)))
    builder.call(builder.inttoptr(address, kind.as_pointer()), [unused, unused, *arguments])


def _call_kernel(code: VectorCode, address: Any, arguments: Any) -> None:
    emit_kernel_call(code, address, *cgutils.unpack_tuple(code.builder, arguments))


_INT, _FLOAT = types.int64, types.float64
for _symbol in operator.add, operator.sub, operator.mul, operator.truediv:
    type_callable(_symbol)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(_symbol, _LanesType, _LanesType)(lowered(lambda _, a, b, f=_symbol: f(a, b)))

sqrt: Any = intrinsic(lambda _, lanes: (_LANES(_LANES), lowered(lambda _, a: a.apply("sqrt"))))
absolute: Any = intrinsic(lambda _, lanes: (_LANES(_LANES), lowered(lambda _, a: a.apply("fabs"))))
where_less: Any = intrinsic(  # as np.where(a < b, c, d)
    lambda _, a, b, c, d: (
        _LANES(*[_LANES] * 4),
        lowered(lambda _, a, b, c, d: (a < b).choose(c, d)),
    )
)
spread: Any = intrinsic(lambda _, number: (_LANES(_FLOAT), lowered(VectorCode.spread)))
total: Any = intrinsic(lambda _, lanes: (_FLOAT(_LANES), lowered(lambda _, lanes: lanes.total())))
times_plus: Any = intrinsic(
    lambda _, a, b, c: (
        _LANES(_LANES, _LANES, _LANES),
        lowered(lambda _, a, b, c: a.times_plus(b, c)),
    )
)
keep_first: Any = intrinsic(  # so many lanes, and make the others 0
    lambda _, lanes, count: (
        _LANES(_LANES, _INT),
        lowered(lambda code, lanes, count: code.first_lanes(count).choose(lanes, 0.0)),
    )
)
load: Any = intrinsic(lambda _, address: (_LANES(_INT), lowered(VectorCode.load)))
load_first: Any = intrinsic(  # so many doubles; the other lanes repeat the first
    lambda _, address, count: (
        _LANES(_INT, _INT),
        lowered(lambda code, address, count: code.load_some(address, code.first_lanes(count))),
    )
)
load_one: Any = intrinsic(
    lambda _, address: (_FLOAT(_INT), lowered(lambda code, address: code.read(address, REAL)))
)
load_integer: Any = intrinsic(
    lambda _, address: (_INT(_INT), lowered(lambda code, address: code.read(address, INTEGER)))
)
gather: Any = intrinsic(  # so many doubles, `stride` bytes apart; the other lanes repeat the last
    lambda _, first, stride, count: (_LANES(_INT, _INT, _INT), lowered(_gather))
)
scatter: Any = intrinsic(  # put them back
    lambda _, first, stride, count, lanes: (types.void(_INT, _INT, _INT, _LANES), lowered(_scatter))
)
store: Any = intrinsic(lambda _, address, item: (types.void(_INT, item), lowered(_store)))
clear: Any = intrinsic(lambda _, address, size: (types.void(_INT, _INT), lowered(_clear)))
_copy_first: Any = intrinsic(
    lambda _, source, target, count: (types.void(_INT, _INT, _INT), lowered(_copy_some))
)
call_address: Any = intrinsic(  # a C function of a tuple of integers; it may return one
    lambda _, address, arguments: (
        _INT(_INT, types.UniTuple(_INT, len(arguments))),
        lowered(_call),
    )
)
call_kernel: Any = intrinsic(  # the same for a kernel, from `machine_code_of`
    lambda _, address, arguments: (
        types.void(_INT, types.UniTuple(_INT, len(arguments))),
        lowered(_call_kernel),
    )
)


@helper
def larger(a: Any, b: Any) -> Any:
    """Of two vectors, lane by lane; the second, if either is NaN."""
    return where_less(b, a, a, b)


@inlined
def word_at(first: int, place: int) -> int:
    """An entry of the array of integers that begins at this address."""
    return load_integer(first + DOUBLE * place)


@inlined
def start_of(array: Floats | Ints) -> int:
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
    rest = rows - whole // DOUBLE
    if rest:
        _copy_first(source + whole, target + whole, rest)

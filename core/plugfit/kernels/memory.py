"""Scratch arrays for kernels, which run without numba's reference counts and so without np.empty.

Counting references to every slice would take longer than the arithmetic of a small fit.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

_BYTES = ir.IntType(8).as_pointer()


def _c_call(builder: Any, name: str, result: Any, argument: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [argument])


def _lower_borrow(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    shape, strides = (
        cgutils.unpack_tuple(builder, arguments[0]),
        [context.get_constant(types.intp, 8)],
    )
    for length in shape[::-1]:
        strides.insert(0, builder.mul(strides[0], length))
    memory = _c_call(builder, "malloc", _BYTES, builder.add(strides[0], strides[-1]))
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, memory)):
        context.call_conv.return_user_exc(builder, MemoryError, ())
    array = context.make_array(signature.return_type)(context, builder)
    data = builder.bitcast(memory, array.data.type)
    populate_array(array, data=data, shape=shape, strides=strides[1:], itemsize=8, meminfo=None)
    return array._getvalue()


def _lower_give_back(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    _c_call(builder, "free", ir.VoidType(), builder.bitcast(array.data, _BYTES))


def _lower_copy(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    pairs = zip(signature.args, arguments, strict=True)
    source, target = (context.make_array(kind)(context, builder, array) for kind, array in pairs)
    cgutils.raw_memcpy(builder, target.data, source.data, target.nitems, 8)


def _type_borrow(_: Any, shape: Any) -> Any:
    lengths = types.UniTuple(types.intp, len(shape))
    return types.Array(types.float64, len(shape), "C")(lengths), _lower_borrow


borrow: Any = intrinsic(_type_borrow)  # borrow((rows, columns)): uninitialised doubles
# copy_into(source, target): as many doubles as fill the target; both must be contiguous
copy_into: Any = intrinsic(lambda _, source, target: (types.void(source, target), _lower_copy))
give_back: Any = intrinsic(lambda _, array: (types.void(array), _lower_give_back))

"""Memory by its address, between Python and kernels."""

import ctypes
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from ..engines.vectors import DOUBLE


def address_of_function(function: Any) -> int:
    """Of one that ctypes has made or loaded."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.return_type)(context, builder)
    shape, strides = cgutils.unpack_tuple(builder, arguments[1]), [cgutils.intp_t(DOUBLE)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.inttoptr(arguments[0], array.data.type)
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=DOUBLE, meminfo=None)
    return array._getvalue()


def _array_at(kind: Any) -> Any:
    def typed(_: Any, address: Any, shape: Any) -> Any:
        lengths = types.UniTuple(types.intp, len(shape))
        return types.Array(kind, len(shape), "C")(types.int64, lengths), _lower

    return intrinsic(typed)


# In a kernel, floats_at(address, shape) is an array. numba's own `carray` needs reference counts.
floats_at, ints_at = _array_at(types.float64), _array_at(types.int64)

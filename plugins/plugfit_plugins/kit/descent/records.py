"""See doubles as records, inside a kernel. `ndarray.view` takes half a second longer to compile."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array


def _lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    floats = context.make_array(signature.args[0])(context, builder, arguments[0])
    records = context.make_array(signature.return_type)(context, builder)
    size = cgutils.intp_t(signature.return_type.dtype.size)
    count = builder.udiv(builder.mul(floats.nitems, floats.itemsize), size)
    data = builder.bitcast(floats.data, records.data.type)
    populate_array(records, data=data, shape=[count], strides=[size], itemsize=size, meminfo=None)
    return records._getvalue()


def _type(_: Any, floats: Any, dtype: Any) -> Any:
    return types.Array(dtype.dtype, 1, "C")(floats, dtype), _lower


as_records: Any = intrinsic(_type)  # as_records(floats, dtype), for a contiguous vector

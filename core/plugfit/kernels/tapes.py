"""Let other kernels run a tape, by address, without compiling the machine into each of them."""

from typing import Any, get_args

from numba import types
from numba.extending import intrinsic

from .jit import In1, In2, IntsIn1, IntsIn2, Out3, helper

# Of the machine that runs tapes: code, links, constants, points, sets, rows in a chunk, and out.
_ARRAYS = [get_args(hint)[1] for hint in (IntsIn2, IntsIn1, In1, In2, IntsIn1, Out3)]
_ARGUMENTS = (*_ARRAYS[:-1], types.int64, _ARRAYS[-1])


def _lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    kind = context.call_conv.get_function_type(types.none, _ARGUMENTS)
    function = builder.inttoptr(arguments[0], kind.as_pointer())
    status, _ = context.call_conv.call_function(
        builder, function, types.none, _ARGUMENTS, arguments[1:]
    )
    with builder.if_then(status.is_error):
        context.call_conv.return_status_propagate(builder, status)


_call: Any = intrinsic(
    lambda _, at, a, b, c, d, e, f, g: (types.void(types.int64, *_ARGUMENTS), _lower)
)


@helper
def run_tape(
    address: int,
    code: IntsIn2,
    links: IntsIn1,
    constants: In1,
    points: In2,
    sets: IntsIn1,
    out: Out3,
) -> None:
    """The first four arguments are what `Problem.lend` gives."""
    _call(address, code, links, constants, points, sets, 0, out)

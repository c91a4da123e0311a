"""A ufunc's `reduce` and `outer`, and its keywords `out` and `where`, as in `y += term`."""

from typing import Any

import numpy as np

from ...tracing.recorder import Recorder
from ...tracing.standin import StandIn, on_values
from ...tracing.traced import Traced
from ..declare import traces
from .choices import where
from .reductions import reduce


@traces("numpy.ufunc")
def ufunc_method(
    recorder: Recorder,
    ufunc: np.ufunc,
    method: str,
    inputs: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    """Any use of a ufunc but a plain call."""
    if method == "reduce":
        return reduce(ufunc, *inputs, **{"axis": 0, **options})
    if method == "accumulate" and ufunc is np.add:
        return np.cumsum(*inputs, **{"axis": 0, **options})
    if method == "outer":
        a, b = map(recorder.operand, inputs)
        return ufunc(a.reshape(a.shape + (1,) * b.ndim), b)
    if method != "__call__" or options.keys() - {"out", "where"}:
        return on_values(getattr(ufunc, method), inputs, options)
    result, (out,) = ufunc(*inputs), options.get("out", (0.0,))
    if "where" in options:
        result = where(recorder.operand(options["where"]), result, out)
    if isinstance(out, np.ndarray) and out.dtype != object:
        recorder.overwritten.append(out)  # `y += term` rebinds y; any other name for y goes stale
        return result.astype(out.dtype, copy=False)
    if not isinstance(out, StandIn) or (type(out) is Traced and not out.extent):
        return result
    out.become(result)
    return out

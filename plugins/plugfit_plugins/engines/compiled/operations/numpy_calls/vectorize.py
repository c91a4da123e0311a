"""A function made by `np.vectorize`, which is a loop over rows."""

import math
from typing import Any

import numpy as np

from ...tracing.rows import Row, Turn
from ...untraceable import Untraceable
from ..declare import current_recorder, substitute, takes_every_call, traces


@traces("numpy.vectorize.__call__")
@takes_every_call  # its function's closure may hold parameters
def _call(self: Any, *args: Any, **kwargs: Any) -> Any:
    if self.signature is not None or (self.otypes or "d") not in "dD":
        raise Untraceable("it calls np.vectorize with a signature, or for what is not a double")
    recorder, function, turn = current_recorder(), substitute(self.pyfunc), Turn(None)
    items: dict[Any, Any] = dict(enumerate(args))
    items |= kwargs
    arrays = {
        key: item for key, item in items.items() if key not in self.excluded and np.ndim(item)
    }
    if not arrays:
        return function(*args, **kwargs)
    shape = np.broadcast_shapes(*map(np.shape, arrays.values()))
    recorder.flow.has_rows = True
    for key, array in arrays.items():
        rows = np.broadcast_to(recorder.operand(array), shape).reshape(math.prod(shape))
        items[key] = Row(rows, turn)
    result = function(
        *(items[place] for place in range(len(args))), **{k: items[k] for k in kwargs}
    )
    if type(result) is not Row:
        return np.broadcast_to(result, shape)
    if result.turn is not turn:
        raise Untraceable("it calls np.vectorize in a loop over rows")
    return result.array.reshape(shape)

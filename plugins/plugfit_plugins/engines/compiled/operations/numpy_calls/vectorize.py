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
    recorder, function = current_recorder(), substitute(self.pyfunc)
    items: dict[Any, Any] = dict(enumerate(args))
    items |= kwargs
    arrays = {
        key: item for key, item in items.items() if key not in self.excluded and np.ndim(item)
    }
    if not arrays:
        return function(*args, **kwargs)
    shape = np.broadcast_shapes(*map(np.shape, arrays.values()))
    count = math.prod(shape)
    flat = {
        k: np.broadcast_to(recorder.operand(a), shape).reshape(count) for k, a in arrays.items()
    }

    def call(elements: dict[Any, Any]) -> Any:
        own = items | elements
        return function(*(own[place] for place in range(len(args))), **{k: own[k] for k in kwargs})

    if not recorder.flow.takes_as_rows(count):
        results = [call({key: array[row] for key, array in flat.items()}) for row in range(count)]
        return recorder.operand(results).reshape(shape)
    recorder.flow.has_rows, turn = True, Turn(None)
    result = call({key: Row(array, turn) for key, array in flat.items()})
    if type(result) is Row and result.turn is turn:
        return result.array.reshape(shape)
    return np.broadcast_to(recorder.operand(result), shape)

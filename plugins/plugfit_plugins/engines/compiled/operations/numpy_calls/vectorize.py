"""A function made by `np.vectorize`, which is a loop over rows."""

import math
from typing import Any

import numpy as np

from ...untraceable import Untraceable
from ..declare import current_recorder, substitute, takes_every_call, traces


@traces("numpy.vectorize.__call__")
@takes_every_call  # its function's closure may hold parameters
def _call(self: Any, *args: Any, **kwargs: Any) -> Any:
    kinds = [np.dtype(kind) for kind in self.otypes or [float]]
    if self.signature is not None or kinds not in ([np.dtype(float)], [np.dtype(complex)]):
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
    rows, flow = range(math.prod(shape)), recorder.flow
    flat = {k: np.broadcast_to(recorder.operand(a), shape).reshape(-1) for k, a in arrays.items()}
    results = []
    for row in flow.indices(rows) if flow.takes_as_rows(len(rows)) else rows:
        own = items | {key: array[row] for key, array in flat.items()}
        results.append(function(*map(own.get, range(len(args))), **{k: own[k] for k in kwargs}))
    return recorder.operand(results).reshape(shape)

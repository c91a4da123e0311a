"""`np.trapezoid`."""

from typing import Any

import numpy as np

from .declare import traces


@traces(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: float = 1.0) -> Any:
    return np.sum((y[..., 1:] + y[..., :-1]) * (dx if x is None else np.diff(x)), -1) / 2

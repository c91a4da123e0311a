"""`np.polyval`, by Horner's rule."""

import functools
from collections.abc import Iterable
from typing import Any

from ..declare import traces


@traces("numpy.polyval")
def _polyval(p: Iterable[Any], x: Any) -> Any:
    first, *others = p
    first = first * 1  # booleans count as numbers here
    return functools.reduce(lambda y, c: y * x + c, others, first if others else first + 0 * x)

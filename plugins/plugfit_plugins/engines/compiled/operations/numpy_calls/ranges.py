"""`np.linspace` and its kin, between ends that depend on parameters."""

from typing import Any

import numpy as np

from ...tracing.library_calls import holds_variable
from ...tracing.standin import on_values
from ..declare import traces


@traces("numpy.linspace")
def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    if not holds_variable([start, stop]):
        return on_values(np.linspace, (start, stop, num, endpoint), {})
    return start + np.multiply.outer(np.linspace(0, 1, num, endpoint), stop - start)


@traces("numpy.logspace")
def _logspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: float = 10) -> Any:
    return float(base) ** _linspace(start, stop, num, endpoint)


@traces("numpy.geomspace")
def _geomspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    return start * np.exp(_linspace(0 * start, np.log(stop / start), num, endpoint))

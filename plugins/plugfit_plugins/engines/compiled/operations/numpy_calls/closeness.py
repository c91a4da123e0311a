"""`np.isclose` and `np.allclose`, by which iterations stop."""

from typing import Any

import numpy as np

from ..declare import traces


@traces("numpy.isclose")
def _isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)) | (a == b)


@traces("numpy.allclose")
def _allclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return np.all(_isclose(a, b, rtol, atol))

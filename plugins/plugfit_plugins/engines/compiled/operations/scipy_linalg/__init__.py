"""`scipy.linalg`, for matrices that hold parameters."""

from typing import Any

import plugfit as pf

from ..declare import declared
from . import eigh as eigh
from . import expm as expm
from . import factors as factors
from . import toeplitz as toeplitz


@pf.hookimpl
def plugfit_operations() -> dict[str, Any]:
    return declared("scipy.linalg")

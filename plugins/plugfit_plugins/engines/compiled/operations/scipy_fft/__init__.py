"""`scipy.fft`."""

from typing import Any

import plugfit as pf

from ..declare import declared
from . import transforms as transforms


@pf.hookimpl
def plugfit_operations() -> dict[str, Any]:
    return declared("scipy.fft")

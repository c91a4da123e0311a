"""`scipy.integrate`, for samples of a curve."""

from typing import Any

import plugfit as pf

from ..declare import declared
from . import simpson as simpson
from . import trapezoid as trapezoid


@pf.hookimpl
def plugfit_operations() -> dict[str, Any]:
    return declared("scipy.integrate")

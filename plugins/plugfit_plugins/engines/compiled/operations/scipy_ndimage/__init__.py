"""`scipy.ndimage`'s linear filters."""

from typing import Any

import plugfit as pf

from ..declare import declared
from . import correlate as correlate
from . import gaussian as gaussian


@pf.hookimpl
def plugfit_operations() -> dict[str, Any]:
    return declared("scipy.ndimage")

"""The `math` module."""

from typing import Any

import plugfit as pf

from ..declare import declared
from . import functions as functions


@pf.hookimpl
def plugfit_operations() -> dict[str, Any]:
    return declared("math")

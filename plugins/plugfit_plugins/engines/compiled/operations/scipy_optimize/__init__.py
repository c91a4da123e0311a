"""`scipy.optimize`, for roots."""

from typing import Any

import plugfit as pf

from ..declare import declared
from . import from_guess as from_guess
from . import in_bracket as in_bracket
from . import root_scalar as root_scalar


@pf.hookimpl
def plugfit_operations() -> dict[str, Any]:
    return declared("scipy.optimize")

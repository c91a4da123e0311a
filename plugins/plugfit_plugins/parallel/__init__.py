"""Work in other processes: the populations and starts of a fit whose function is plain Python."""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .populations import shared_costs
from .starts import shared_starts


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"parallel.shared_costs": shared_costs, "parallel.shared_starts": shared_starts}

"""Better starts than the user or the model has given."""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .finite_start import with_finite_start
from .opening import opened


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"starts.opened": opened, "starts.with_finite_start": with_finite_start}

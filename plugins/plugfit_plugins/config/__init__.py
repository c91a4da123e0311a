"""Run a whole analysis from a config: check all of it, fit, resample and write the outputs."""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .analysis import run


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"config.run": run}

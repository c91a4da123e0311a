"""Many fits of one model: `fit_many`, and the refits of the resamplers."""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .many import fit_many
from .refits import refit


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"batches.fit_many": fit_many, "batches.refit": refit}

"""Many fits of one model: `fit_many`, and the refits of the resamplers.

The user's `arrays` are read in `chunks`. A chunk's fits are solved in `lockstep` on one compiled
cost where that can be done, and otherwise one by one. Their `answers` are gathered into `Fits`.
"""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .many import fit_many
from .refits import refit


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"batches.fit_many": fit_many, "batches.refit": refit}

"""What the residuals themselves say about a fit that has no goodness of fit to judge it by.

One quick pass (`screening`) picks out the few fits whose residuals are correlated, of very unequal
size, or hardly smaller than the data's own spread. Only those `suspects` are tested, for a `misfit`
and for `uneven` scatter.
"""

import plugfit as pf

from .check import Residuals


@pf.hookimpl
def plugfit_checks() -> dict[str, type]:
    return {"residuals": Residuals}

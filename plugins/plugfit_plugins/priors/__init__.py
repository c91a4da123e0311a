"""Priors and the user's own penalties, each as one more objective in the cost.

stated.py       from the keywords `priors` and `penalty` to the checked `FitSpec.priors`
prior.py        one entry of those as an objective, which has one of these three:
independent.py  a distribution of one number
correlated.py   a multivariate normal or t
penalty.py      a formula or a function; adding.py adds one to an objective with +
by_row.py       those of one row of a global fit, for all its rows
"""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .adding import added
from .prior import Prior


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"priors.Prior": Prior, "priors.added": added}

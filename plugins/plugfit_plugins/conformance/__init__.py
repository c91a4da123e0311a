"""The checks behind `plugfit.testing`, which tell authors whether their plugins behave."""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .objectives import check_objective
from .optimizers import check_optimizer
from .samplers import check_sampler


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "conformance.check_objective": check_objective,
        "conformance.check_optimizer": check_optimizer,
        "conformance.check_sampler": check_sampler,
    }

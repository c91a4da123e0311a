"""The checks behind `plugfit.testing`, which tell authors whether their plugins behave."""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .optimizers import check_optimizer


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "conformance.check_optimizer": check_optimizer,
    }

"""Tables of named columns: a data set for each group of rows, and predictors by name."""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .by_name import taking_predictors
from .groups import groups


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"tables.groups": groups, "tables.taking_predictors": taking_predictors}

"""What goes into a paper: residuals, tables of estimates with their intervals, and LaTeX."""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .estimates import interval_of_fits, table_of_fits, table_of_result
from .formats import formatted
from .latex import to_latex
from .residuals import r_squared, residuals


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "publishing.formatted": formatted,
        "publishing.interval_of_fits": interval_of_fits,
        "publishing.r_squared": r_squared,
        "publishing.residuals": residuals,
        "publishing.table_of_fits": table_of_fits,
        "publishing.table_of_result": table_of_result,
        "publishing.to_latex": to_latex,
    }

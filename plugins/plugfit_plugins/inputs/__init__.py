"""Inputs that carry more than numbers: units, names of columns and dimensions, and gaps."""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .bins import bins_of
from .column_models import taking_columns
from .columns import plain_columns
from .model_input import with_whole_x
from .parameter_units import in_data_units
from .quantities import converted, refuse_units
from .quick import checked_quickly
from .ranges import left_out_rows
from .spreading import for_each_row
from .unused import check_all_used
from .validity import rows_to_drop
from .whitening import as_covariance, cholesky_factor


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "inputs.plain_columns": plain_columns,
        "inputs.left_out_rows": left_out_rows,
        "inputs.checked_quickly": checked_quickly,
        "inputs.for_each_row": for_each_row,
        "inputs.bins_of": bins_of,
        "inputs.rows_to_drop": rows_to_drop,
        "inputs.check_all_used": check_all_used,
        "inputs.taking_columns": taking_columns,
        "inputs.as_covariance": as_covariance,
        "inputs.cholesky_factor": cholesky_factor,
        "inputs.refuse_units": refuse_units,
        "inputs.converted": converted,
        "inputs.in_data_units": in_data_units,
        "inputs.with_whole_x": with_whole_x,
    }

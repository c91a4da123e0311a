"""Global analysis: a joint fit to the rows of an array, whose unshared parameters are arrays.

Each row's own parameters meet no other row's, so they can be eliminated row by row. What is left
is a small fit of the shared ones, and no matrix over all the parameters is ever formed.

    rows.py          the data and the parameters of one row, checked as for a batch
    own_values.py    every row's best own values at given shared ones
    elimination.py   the algebra of taking those out of each row's factor
    reduced.py       the fit of the shared parameters
    scatter.py       the rows' weights, and what their uncertainty does to the errors
    by_elimination.py   those steps in order, up to an ending.py
    rows_alone.py    each row's own fit, to retry it or to test its intervals
    errors.py, verdict.py   the errors at the ending, and the doubts
    dense.py         the same fit as an ordinary joint one, for all that elimination cannot do
    result.py        what the user gets from either; and eliminated_result.py, from the first
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import Options

from .by_elimination import eliminated_fit
from .dense import dense_solution
from .result import dense_result
from .rows import Matrix


def fit_matrix(
    model: Any,
    objective: Any,
    x: Any,
    ys: Any,
    inputs: Mapping[str, Any],
    omit: bool,
    shared: Collection[str],
    options: Options,
) -> pf.Result:
    """By elimination where that can be done. `inputs` are sigma, mask and ranges."""
    with np.errstate(all="ignore"):
        matrix = Matrix.of(model, objective, x, ys, inputs, omit, shared, options)
        return eliminated_fit(matrix) or dense_result(matrix, dense_solution(matrix))

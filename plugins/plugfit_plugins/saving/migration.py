"""Bring the content of an older file up to the present format."""

import math
from typing import Any

import numpy as np

from plugfit.kernels import Floats
from plugfit.results import Covariance


def migrated(content: dict[str, Any]) -> dict[str, Any]:
    """The content in the present format. It is changed in place."""
    if content["version"] == 1 and content.get("result") is not None:
        _add_factors(content["result"])
    return content


def _add_factors(result: dict[str, Any]) -> None:
    """Version 1 had only the explicit covariance, one dof for all, and only the rows that count."""
    dof = float(result["dof"]) if result["scatter_is_estimated"] else math.inf
    with np.errstate(all="ignore"):
        result["root"], result["flat"] = _factored(result["covariance"])
    result["interval_dofs"] = np.full(len(result["names"]), dof)
    for dataset in result["datasets"]:
        dataset["whole"] = None
        for name in "at_data", "smooth":
            dataset[name] = dataset[name] and [*dataset[name], dof]


def _factored(matrix: Floats) -> Covariance:
    """From one explicit covariance, in which an undetermined parameter has variance inf."""
    sizes = np.sqrt(matrix.diagonal())
    known = np.flatnonzero(np.isfinite(sizes) & (sizes > 0))
    block = np.ix_(known, known)
    variances, axes = np.linalg.eigh(matrix[block] / np.outer(sizes[known], sizes[known]))
    root = np.diag(np.where(np.isnan(sizes), np.nan, 0.0))
    root[block] = (axes * np.sqrt(np.abs(variances))).T * sizes[known]
    return Covariance(root, np.diag(np.isinf(sizes) * 1.0))

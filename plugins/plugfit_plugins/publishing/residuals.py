"""A fit's residuals, and the share of the data's variation that it explains."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.inputs import as_rows, data_of, model_of

from ..bands import curve_of
from ..objectives.binomial.shares import as_shares
from ..saving.saved_result import SavedResult


class Fitted(NamedTuple):
    """A data set, with y less the curve at the points that count."""

    data: pf.Data
    residuals: Any

    @classmethod
    def of(cls, data: pf.Data, curve: Any) -> "Fitted":
        """From the curve at every point that was given. With trials, y becomes a share."""
        if data.trials is not None:
            shares, residuals = cls.of(as_shares(data), curve)
            return cls(shares, np.where(data.trials > 0, residuals, 0.0))
        return cls(data, data.y - data.counted(as_rows(curve, (data.whole or data).shape)))

    @property
    def laid_out(self) -> Any:
        """The residuals in the shape of the y that was given, with NaN for what was left out."""
        whole = self.data.whole
        return self.residuals if whole is None else whole.spread(self.residuals.ravel())


def _by_label(result: pf.Result) -> dict[str, Fitted]:
    datasets: dict[str, Any]
    if isinstance(result, SavedResult):
        datasets = {own.content["label"]: own.data for own, _ in result.datasets}
        _require_y(datasets)
        curves = {label: result.predict(dataset=label) for label in datasets}
    else:
        result.solution.require_unchanged()
        parts = {part.terms.label: part for part in result.solution.cost.parts}
        parts = {label: p for label, p in parts.items() if model_of(p.objective) is not None}
        _require_y(datasets := {label: data_of(part.objective) for label, part in parts.items()})
        with np.errstate(all="ignore"):
            values = result.solution.cost.parameters.values(result.x)
            curves = {label: curve_of(part, None)(values) for label, part in parts.items()}
    return {label: Fitted.of(data, curves[label]) for label, data in datasets.items()}


def _require_y(datasets: dict[str, Any]) -> None:
    if not datasets or None in datasets.values():
        raise pf.InputError(
            "This result comes from a bare function, which has no data and so no residuals."
        )
    if any(data.y is None for data in datasets.values()):
        raise pf.InputError(
            "Single events have no y, and so no residuals. Compare a histogram of them with "
            "result.predict."
        )


def residuals(result: pf.Result) -> Any:
    """For `Result.residuals`."""
    found = {label: own.laid_out for label, own in _by_label(result).items()}
    return found.get("", found)


def r_squared(result: pf.Result) -> float:
    """For `Result.r_squared`."""
    return explained_share(_by_label(result).values())


def explained_share(fitted: Collection[Fitted]) -> float:
    """R², with each data set varying about its own mean."""
    are_weighted = all(not (own.data.sigma is own.data.covariance is None) for own in fitted)
    left = total = 0.0
    for data, own in fitted:
        y = data.y.ravel() - data.y.flat[0]  # so that an offset costs no digits
        columns = np.column_stack([own.ravel(), y, np.ones(len(data))])
        misses, y, constant = (_in_errors(data, columns) if are_weighted else columns).T
        deviations = y - constant * (np.vdot(constant, y) / np.vdot(constant, constant))
        left += np.vdot(misses, misses).real
        total += np.vdot(deviations, deviations).real
    return float(1 - left / total) if total else math.nan


def _in_errors(data: pf.Data, columns: Any) -> Any:
    if data.covariance is None:
        return columns / data.sigma.reshape(-1, 1)
    return np.linalg.solve(np.linalg.cholesky(data.covariance), columns)

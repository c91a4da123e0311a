"""Keep the start for counts above zero, where a likelihood exists."""

from typing import TYPE_CHECKING

import attrs
import numpy as np

import plugfit as pf

from .curves import Columns, Curves

if TYPE_CHECKING:
    from .base import Shape

_FLOOR = 0.02  # of the mean


def kept_positive(model: "Shape", curves: Curves, values: Columns, data: pf.Data) -> Columns:
    """Where no y is negative but the curve is, move the amplitudes towards a positive curve."""
    could_be_counts = curves.target.min(axis=1) >= 0
    if not could_be_counts.any():
        return values
    x = curves.x
    if model.dimensions == 1 and (data.y is None or data.edges):
        ends = [data.x.min(), data.x.max(), *filter(np.isfinite, np.ravel(data.support or ()))]
        x = np.concatenate([x, ends])
    curve = model.at(x, values)
    rows = np.flatnonzero(could_be_counts & (curve.min(axis=1) <= 0))
    if not len(rows):
        return values
    curves, curve = curves.take(rows), curve[rows]
    own = {name: column[rows] for name, column in values.items()}
    mean = curves.coefficients([1.0])
    flat = attrs.evolve(curves, target=curves.gain * mean).coefficients(model.terms(curves.x, own))
    safe = dict(zip(model.amplitudes, flat.T[..., None], strict=True))
    is_flat = model.at(x, own | safe).min(axis=1, keepdims=True) > 0.5 * mean
    safe = {name: np.where(is_flat, safe[name], np.abs(own[name])) for name in safe}
    share = np.where(is_flat, 1 - (1 - _FLOOR) * mean / (mean - curve.min(axis=1)[:, None]), 1.0)
    for name, column in safe.items():
        values[name][rows] += share * (column - own[name])
    return values

"""The rows' unknown scatters, treated as those of any joint fit's data sets are."""

from typing import Any

import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.inputs import ScatterPrior
from plugfit.kernels import Floats

from ...uncertainty.contributions import widened
from ...uncertainty.estimated_noise import VarianceGroup, weight_effect
from ...uncertainty.pooling import ENOUGH, moderating_priors
from .reduced import points_in_rows
from .rows import Matrix


def _curve(objective: Any, values: pf.Values) -> Any:
    return objective.predict(values)


def priors_of_rows(rows: Cost, matrix: Matrix, points: Floats, squares: Floats) -> ScatterPrior:
    """What the other rows tell about each one's variance: its fields have an entry for each."""
    counts, none = points_in_rows(rows, matrix), np.zeros(len(points))
    if matrix.options.get("scatter") == "separate" or counts.min() >= ENOUGH:
        return ScatterPrior(none, none)

    def sizes() -> Floats:
        minimum = pf.Minimum(rows.parts[0], points, matrix.sets, squares)
        curves = minimum.evaluate(_curve).reshape(
            len(points), -1, len(rows.parts[0].objective.data)
        )
        is_present = np.reshape(
            minimum.weights, (len(points), 1, -1) if np.ndim(minimum.weights) else ()
        )
        return np.var(curves, axis=2, where=is_present > 0).sum(axis=1)

    spent = matrix.own_count + (rows.k - matrix.own_count) / len(points)
    return moderating_priors(squares, np.maximum(counts - spent, 0.1), counts, sizes)


def with_uncertain_weights(group: VarianceGroup, roots: Floats, p: int) -> tuple[Floats, Floats]:
    """Each row's root, widened for the noise in all the rows' weights; and the dofs of its errors.

    `group` has the rows where it usually has many fits. The first p whitened coordinates of a row
    are its own, and the others are common to all the rows, so there the effects add up.
    """
    effect = weight_effect(group, roots, np.square(roots).sum(axis=1) + 1e-300)
    spread = effect.whitened.mT @ effect.change
    spread[:, p:, p:] = spread[:, p:, p:].sum(axis=0)
    inverse_dofs = effect.inverse_dofs.copy()
    inverse_dofs[:, p:] = inverse_dofs[:, p:].sum(axis=0)
    dofs = 1 / np.maximum(inverse_dofs, 1 / max(group.dof.sum(), 1.0))
    own, shared = slice(p), slice(p, None)
    wider = [
        widened(roots[:, at], spread[:, at, at] + np.eye(roots.shape[1])[at, at])
        for at in (own, shared)
    ]
    return np.concatenate(wider, axis=1), dofs

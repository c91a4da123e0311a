"""The verdict and the errors within constraints that an optimizer has kept."""

import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import Floats


def project_gradient(normals: Floats, expansion: Floats, point: Floats, limits: Floats) -> None:
    """Remove the part of the gradient that constraints and bounds hold back."""
    if k := len(point) * bool(len(normals)):
        normals = np.vstack([normals, np.eye(k)[(limits == point).any(axis=0)]])
        basis = np.linalg.lstsq(expansion[:k, :k].T, normals.T)[0]
        expansion[:k, k] -= basis @ np.linalg.lstsq(basis, expansion[:k, k])[0]
        expansion[k + 1 :] = 0  # the cost's own curvature says nothing along a curved constraint


def constrain_errors(cost: Cost, verdicts: pf.Verdicts, normals: Floats) -> None:
    """Take from one fit's covariance the part that lies across the constraints."""
    if not len(normals):
        return
    root = verdicts.roots[0]
    across = root @ normals.T
    root -= across @ np.linalg.lstsq(across, root, rcond=1e-7)[0]
    rank, held = verdicts.ranks[0], np.linalg.matrix_rank(normals * verdicts.widths[0])
    verdicts.ranks[0] -= held
    if cost.scaled:
        root *= np.sqrt((cost.count - rank) / (cost.count - rank + held))

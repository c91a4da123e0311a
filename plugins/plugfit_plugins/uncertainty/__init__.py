"""Errors where the cost's curvature alone does not give them. `own_errors` leads to most of it.

A covariance is held as its root W, with WᵀW the covariance, and arrays have the fits along their
first axis. "Whitened" means in the coordinates where that covariance is the identity.
"""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .constraints import constrain_errors, project_gradient
from .hessians import convex_models, factorize_hessians
from .own_errors import complete
from .pooling import refined_joint
from .skewness import skew_dofs


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "uncertainty.complete": complete,
        "uncertainty.constrain_errors": constrain_errors,
        "uncertainty.project_gradient": project_gradient,
        "uncertainty.convex_models": convex_models,
        "uncertainty.factorize_hessians": factorize_hessians,
        "uncertainty.refined_joint": refined_joint,
        "uncertainty.skew_dofs": skew_dofs,
    }

"""Refits that vary only the data leave out the part of the uncertainty that the priors have."""

from collections.abc import Iterator

import numpy as np

import plugfit as pf
from plugfit.cost import CostPart
from plugfit.kernels import Floats

from ...priors.independent import Independent

_NEGLIGIBLE = 1e-6  # share of a variance


def prior_moves(result: pf.Result) -> Floats:
    """The fit's response to one standard deviation of each prior, seen as one more measurement.

    A prior of several numbers counts as that many independent measurements. The shape is
    (those that matter, free parameters).
    """
    cost, found = result.solution.cost, []
    if cost.priors:
        covariance = np.where(np.isfinite(result.covariance), result.covariance, 0.0)
    for part in cost.priors:
        places = cost.places_of(part)
        own = covariance[np.ix_(places, places)]
        for slopes in _measurements(part, result.x[places], own) if len(places) else ():
            if (share := float(slopes @ own @ slopes)) > _NEGLIGIBLE:
                found.append(slopes @ covariance[places] / np.sqrt(max(share, 1)))
    return np.reshape(found, (len(found), len(result.names)))


def _measurements(part: CostPart, point: Floats, covariance: Floats) -> Iterator[Floats]:
    """Rows J for which JᵀJ is a prior's information about its own parameters."""
    k, errors = len(point), np.sqrt(covariance.diagonal())
    if part.terms.squared:
        yield from part.evaluator.jacobians(point[None])[0, :k].T
    elif isinstance(part.objective.density, Independent) and not part.terms.parameters.tied:
        yield from np.diag(np.sqrt(_curvatures_over_an_error(part, point, errors)))
    else:
        hessian = np.nan_to_num(part.evaluator.expansions(point[None])[0, k + 1 :, :k])
        sizes, axes = np.linalg.eigh(hessian * np.outer(errors, errors))
        yield from (axes * np.sqrt(np.maximum(sizes, 0))).T / np.where(errors > 0, errors, np.inf)


def _curvatures_over_an_error(part: CostPart, point: Floats, errors: Floats) -> Floats:
    """Of -ln p in each parameter. A Laplace prior has all its curvature at one point."""
    low, high = part.terms.parameters.limits
    steps = np.minimum(errors, (high - low) / 4)
    middle = np.clip(point, low + 1.5 * steps, high - 1.5 * steps)
    below, above = (part.evaluator.costs(middle + side * np.diag(steps)) for side in (-1, 1))
    rises = below + above - 2 * part.evaluator.costs(middle[None])
    return np.where(rises > 0, rises, 0.0) / np.where(steps > 0, 2 * steps**2, np.inf)

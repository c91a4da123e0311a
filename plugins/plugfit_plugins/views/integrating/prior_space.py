"""Coordinates in which the priors are a standard normal, so that they need no constants.

Here and in the rest of this folder, `points` are parameter values and `scores` such coordinates.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

import plugfit as pf
from plugfit.cost import Cost, CostPart
from plugfit.inputs import elements, name_and_index
from plugfit.kernels import Floats, Ints
from plugfit.protocols import Bools

from ...constraints.relations import any_broken, constraints_of
from ...priors.correlated import Correlated
from ...priors.independent import Independent
from .quantiles import Quantiles, quantiles_of

_UNCUT = 1e-9  # of a multivariate normal's probability; bounds that take less change nothing


class _Gaussian(NamedTuple):
    """A multivariate normal prior of the free parameters at these places."""

    places: Ints
    mean: Floats
    root: Floats  # of the covariance, as columns

    @classmethod
    def of(cls, part: CostPart, places: Ints) -> "_Gaussian":
        """From its residuals, which are linear. So it is conditional on any fixed members."""
        start, k = part.terms.parameters.start, len(places)
        factor = part.evaluator.factors(start[None])[0]
        root = np.linalg.inv(factor[:k, :k])
        return cls(places, start - root @ factor[:k, k], root)

    def share_outside(self, limits: Floats) -> float:
        """The sum of its members' chances of lying outside their bounds."""
        low, high = (limits[:, self.places] - self.mean) / np.hypot.reduce(self.root, 1, initial=0)
        return float(np.sum(ndtr(low) + ndtr(-high)))


class PriorSpace:
    """Each parameter is mapped by the quantiles of its prior, or a multivariate normal's by a
    matrix. What that leaves out is the `remainder`: constraints, penalties, and priors that overlap
    or involve a tie. The whole prior is the normal density times that, divided by its mean.

    Raises InputError if a parameter has no proper prior.
    """

    def __init__(self, cost: Cost) -> None:
        self._parameters = parameters = cost.parameters
        self.k, self._limits = cost.k, parameters.limits
        self._gaussians: list[_Gaussian] = []
        self._left_parts: list[CostPart] = []
        self._stand_ins: dict[int, Independent] = {}  # marginals that those parts replace
        self._is_cut = False
        own = self._distributions(cost)
        in_gaussians = {j for gaussian in self._gaussians for j in gaussian.places.tolist()}
        singles = [j for j in range(self.k) if j not in in_gaussians]
        is_open = np.isinf(self._limits[0]) | np.isinf(self._limits[1])
        if improper := [parameters.names[j] for j in singles if j not in own and is_open[j]]:
            raise _improper(improper, any(part.objective.is_users for part in cost.priors))
        self._quantiles: dict[int, Quantiles] = {
            j: quantiles_of(parameters.names[j], own.get(j), *self._limits[:, j].tolist())
            for j in singles
        }
        self._constraints = constraints_of(parameters)
        self.has_remainder = bool(self._left_parts or self._constraints or self._is_cut)

    def _distributions(self, cost: Cost) -> dict[int, Any]:
        """Sort the priors, and give the distribution of each place that is mapped by itself."""
        own: dict[int, Any] = {}
        others = []
        for part in cost.priors:
            if isinstance(part.objective.density, Independent) and not part.terms.parameters.tied:
                own |= self._marginals(part)
            else:
                others.append(part)
        taken = set(own)
        for part in others:
            places = cost.places_of(part)
            if taken.isdisjoint(places.tolist()) and self._took_as_gaussian(part, places):
                taken.update(places.tolist())
            else:
                self._left_parts.append(part)
        for part in self._left_parts:
            for j, marginal in self._marginals(part).items():
                if j not in taken and j not in own:
                    own[j], self._stand_ins[j] = marginal, Independent(marginal)
        return own

    def _took_as_gaussian(self, part: CostPart, places: Ints) -> bool:
        is_normal = isinstance(part.objective.density, Correlated) and part.terms.squared
        if not is_normal or part.terms.parameters.tied or not len(places):
            return False
        gaussian = _Gaussian.of(part, places)
        if (outside := gaussian.share_outside(self._limits)) > 0.5:  # most draws would be wasted
            return False
        self._gaussians.append(gaussian)
        self._is_cut |= outside > _UNCUT
        return True

    def _marginals(self, part: CostPart) -> dict[int, Any]:
        """The distribution of each free element that a prior names, by its place."""
        prior, parameters, found = part.objective, self._parameters, {}
        shapes = {n: () if name_and_index(n)[1] else parameters.shapes[n] for n in prior.names}
        if isinstance(prior.density, Correlated):
            members = [element for n, shape in shapes.items() for element in elements(n, shape)]
            found = {name: prior.density.marginal(i) for i, name in enumerate(members)}
        elif isinstance(prior.density, Independent):
            ((name, shape),) = shapes.items()
            for index, element in zip(np.ndindex(shape), elements(name, shape), strict=True):
                if index not in prior.overruled:
                    found[element] = prior.density.of_element(index, shape)
        return {parameters.place(n): own for n, own in found.items() if n in parameters.free}

    def points(self, scores: Floats) -> Floats:
        """The parameter values, a row for each row of scores."""
        points = np.empty(scores.shape)
        for j, quantiles in self._quantiles.items():
            points[:, j] = quantiles.values(scores[:, j])
        for places, mean, root in self._gaussians:
            points[:, places] = mean + scores[:, places] @ root.T
        return points

    def scores(self, points: Floats) -> Floats:
        """The inverse."""
        scores = np.empty(points.shape)
        for j, quantiles in self._quantiles.items():
            scores[:, j] = quantiles.scores(points[:, j])
        for places, mean, root in self._gaussians:
            scores[:, places] = np.linalg.solve(root, (points[:, places] - mean).T).T
        return scores

    def are_allowed(self, points: Floats) -> Bools:
        """Whether each is finite, within the bounds, and meets the constraints."""
        allowed = np.isfinite(points.sum(axis=1))
        if self._gaussians:
            allowed &= self._parameters.are_inside(points)
        if self._constraints:
            allowed &= ~any_broken(self._constraints, self._parameters, points, None)
        return allowed

    def log_remainder(self, points: Floats) -> Floats:
        """At points that are allowed, up to a constant."""
        costs = np.zeros(len(points))
        for part in self._left_parts:
            costs += part.evaluator.costs(part.own_points(points))
        for j, marginal in self._stand_ins.items():
            terms = marginal.terms(points[:, j])
            costs -= terms**2 if marginal.kind == "residuals" else terms
        return np.where(np.isfinite(costs), -costs / 2, -math.inf)


def _improper(names: list[str], has_penalty: bool) -> pf.InputError:
    is_one = len(names) == 1
    return pf.InputError(
        f"The evidence needs proper priors, and {pf.listed(names)} "
        f"{'has a flat one' if is_one else 'have flat ones'} without end. Give "
        f"{'it' if is_one else 'each'} two finite bounds or a prior, as in "
        f"priors={{{names[0]!r}: scipy.stats.norm(0, 10)}}. The evidence depends on that choice."
        + " A penalty only reshapes the priors, so it is not enough."
        * has_penalty
    )

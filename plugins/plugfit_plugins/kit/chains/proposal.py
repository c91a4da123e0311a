"""Mixtures of Student's t distributions, which imitate a posterior and are quick to draw from."""

import math
from typing import Any, Protocol

import numpy as np
from scipy import special

from plugfit.kernels import Floats, In1, In2, In3, IntsIn1, Out2, kernel

from .space import axes_of

_EM_PASSES = 12
_DEFENSIVE_WIDENING, _DEFENSIVE_DOF = 1.3, 2.5  # of the component that `defensive` adds


@kernel
def _from_normals(
    components: IntsIn1, radii: In1, centres: In2, axes: In3, normals: In2, out: Out2
) -> None:
    """For each draw, centre + radius·axes·normal, with those of its own component."""
    for item in range(len(out)):
        own = components[item]
        for i in range(out.shape[1]):
            offset = 0.0
            for j in range(out.shape[1]):
                offset += axes[own, i, j] * normals[item, j]
            out[item, i] = centres[own, i] + radii[item] * offset


@kernel
def _square_distances(points: In2, centres: In2, inverses: In3, out: Out2) -> None:
    """The squared Mahalanobis distance of each point from each component."""
    for own in range(len(centres)):
        for item in range(len(points)):
            total = 0.0
            for i in range(points.shape[1]):
                along = 0.0
                for j in range(points.shape[1]):
                    along += inverses[own, i, j] * (points[item, j] - centres[own, j])
                total += along * along
            out[own, item] = total


class Proposal(Protocol):
    """What independence steps draw from."""

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent draws, of shape (count, k)."""

    def log_density(self, points: Floats) -> Floats:
        """Up to a constant."""


class StudentMixture:
    """A mixture of multivariate t distributions.

    Each component has a share, a centre, axes (a root of its scale matrix, as columns) and degrees
    of freedom.
    """

    def __init__(self, shares: Floats, centres: Floats, axes: Floats, dofs: Floats) -> None:
        self.shares, self.dofs, self.k = shares / shares.sum(), dofs, centres.shape[1]
        self.centres, self.axes = np.ascontiguousarray(centres), np.ascontiguousarray(axes)
        self._inverses: Any = np.linalg.inv(self.axes)
        self._log_peaks = (
            np.log(self.shares)
            - np.linalg.slogdet(self.axes).logabsdet
            + special.gammaln((dofs + self.k) / 2)
            - special.gammaln(dofs / 2)
            - self.k / 2 * np.log(dofs)
        )

    @classmethod
    def single(cls, centre: Floats, axes: Floats, dof: float) -> "StudentMixture":
        """One t distribution."""
        return cls(np.ones(1), centre[None], axes[None], np.full(1, float(dof)))

    def defensive(self, centre: Floats, axes: Floats, share: float) -> "StudentMixture":
        """With one more component, of very heavy tails, that finds what the others leave out."""
        return StudentMixture(
            np.append(self.shares * (1 - share), share),
            np.vstack([self.centres, centre]),
            np.vstack([self.axes, _DEFENSIVE_WIDENING * axes[None]]),
            np.append(self.dofs, _DEFENSIVE_DOF),
        )

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent draws, of shape (count, k)."""
        components = self.shares[:-1].cumsum().searchsorted(rng.random(count))
        halves, points = self.dofs.take(components) / 2, np.empty((count, self.k))
        radii = np.sqrt(halves / rng.standard_gamma(halves))
        normals = rng.standard_normal(points.shape)
        _from_normals(components, radii, self.centres, self.axes, normals, points)
        return points

    def _by_component(self, points: Floats) -> tuple[Floats, Floats]:
        """Each component's squared distances and log densities."""
        squares, dofs = np.empty((len(self.shares), len(points))), self.dofs[:, None]
        _square_distances(np.ascontiguousarray(points), self.centres, self._inverses, squares)
        falls = (dofs + self.k) / 2 * np.log(1 + squares / dofs)
        return squares, self._log_peaks[:, None] - falls

    def log_density(self, points: Floats) -> Floats:
        """Up to a constant, at points of any leading shape."""
        _, logs = self._by_component(points.reshape(-1, self.k))
        top = logs.max(axis=0)
        return (top + np.log(np.exp(logs - top).sum(axis=0))).reshape(points.shape[:-1])

    @classmethod
    def fitted(
        cls, points: Floats, count: int, dof: float, rng: np.random.Generator
    ) -> "StudentMixture":
        """By expectation-maximisation, from `count` components centred on random draws."""
        k, middle = points.shape[1], np.median(points, axis=0)
        overall = axes_of((points - middle) / math.sqrt(len(points)))
        white: Any = np.linalg.solve(overall, (points - middle).T).T
        centres, axes = rng.choice(white, count), np.tile(0.7 * np.eye(k), (count, 1, 1))
        mixture = cls(np.ones(count), centres, axes, np.full(count, dof))
        for _ in range(_EM_PASSES):
            mixture = mixture._em_step(white, dof)
        centres = middle + mixture.centres @ overall.T
        return cls(mixture.shares, centres, overall @ mixture.axes, mixture.dofs)

    def _em_step(self, points: Floats, dof: float) -> "StudentMixture":
        """A component that is left with too few points to give it a shape is dropped."""
        k = self.k
        squares, logs = self._by_component(points)
        memberships = special.softmax(logs, axis=0)
        sizes = memberships.sum(axis=1)
        kept = sizes >= min(3 * k + 5, sizes.max())
        weights, sizes = (memberships * (dof + k) / (dof + squares))[kept], sizes[kept]
        centres = weights @ points / weights.sum(axis=1)[:, None]
        offsets = points - centres[:, None]
        spreads = (offsets.mT * weights[:, None]) @ offsets / sizes[:, None, None]
        # A component must not collapse on to the repeated draws of a chain that stood still.
        ridges = np.einsum("pii->p", spreads) / sizes * 0.1 + 1e-10
        axes = np.linalg.cholesky(spreads + ridges[:, None, None] * np.eye(k))
        return StudentMixture(sizes, centres, axes, np.full(len(sizes), dof))

"""Mixtures of Student's t distributions, which imitate a posterior and are quick to draw from."""

import math
from typing import Any

import numpy as np
from scipy import special

from plugfit.kernels import Floats, In1, In2, In3, IntsIn1, Out2, kernel

from .space import axes_of

_PASSES = 12


@kernel
def _place(parts: IntsIn1, radii: In1, centres: In2, axes: In3, normals: In2, out: Out2) -> None:
    for item in range(len(out)):
        part = parts[item]
        for i in range(out.shape[1]):
            offset = 0.0
            for j in range(out.shape[1]):
                offset += axes[part, i, j] * normals[item, j]
            out[item, i] = centres[part, i] + radii[item] * offset


@kernel
def _square_distances(points: In2, centres: In2, inverses: In3, out: Out2) -> None:
    for part in range(len(centres)):
        for item in range(len(points)):
            total = 0.0
            for i in range(points.shape[1]):
                along = 0.0
                for j in range(points.shape[1]):
                    along += inverses[part, i, j] * (points[item, j] - centres[part, j])
                total += along * along
            out[part, item] = total


class Mixture:
    """Each part has a share, a centre, axes (as columns) and degrees of freedom."""

    def __init__(self, shares: Floats, centres: Floats, axes: Floats, freedoms: Floats) -> None:
        self.shares, self.freedoms, self.k = shares / shares.sum(), freedoms, centres.shape[1]
        self.centres, self.axes = np.ascontiguousarray(centres), np.ascontiguousarray(axes)
        self._inverses: Any = np.linalg.inv(self.axes)
        self._peaks = (
            np.log(self.shares)
            - np.linalg.slogdet(self.axes)[1]
            + special.gammaln((freedoms + self.k) / 2)
            - special.gammaln(freedoms / 2)
            - self.k / 2 * np.log(freedoms)
        )

    @classmethod
    def single(cls, centre: Floats, axes: Floats, freedom: float) -> "Mixture":
        return cls(np.ones(1), centre[None], axes[None], np.full(1, float(freedom)))

    def guarded(self, centre: Floats, axes: Floats, share: float) -> "Mixture":
        """With one more part, of very heavy tails, that finds what the others leave out."""
        return Mixture(
            np.append(self.shares * (1 - share), share),
            np.vstack([self.centres, centre]),
            np.vstack([self.axes, 1.3 * axes[None]]),
            np.append(self.freedoms, 2.5),
        )

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        parts = self.shares[:-1].cumsum().searchsorted(rng.random(count))
        halves, points = self.freedoms.take(parts) / 2, np.empty((count, self.k))
        radii = np.sqrt(halves / rng.standard_gamma(halves))
        _place(parts, radii, self.centres, self.axes, rng.standard_normal(points.shape), points)
        return points

    def _by_part(self, points: Floats) -> tuple[Floats, Floats]:
        """Each part's squared distances and log densities."""
        squares, freedoms = np.empty((len(self.shares), len(points))), self.freedoms[:, None]
        _square_distances(np.ascontiguousarray(points), self.centres, self._inverses, squares)
        falls = (freedoms + self.k) / 2 * np.log(1 + squares / freedoms)
        return squares, self._peaks[:, None] - falls

    def heights(self, points: Floats) -> Floats:
        """The logarithm of the density, up to a constant, at points of any leading shape."""
        heights = self._by_part(points.reshape(-1, self.k))[1]
        top = heights.max(axis=0)
        return (top + np.log(np.exp(heights - top).sum(axis=0))).reshape(points.shape[:-1])

    @classmethod
    def fitted(
        cls, points: Floats, count: int, freedom: float, rng: np.random.Generator
    ) -> "Mixture":
        """By expectation-maximisation, from parts centred on random draws."""
        k, middle = points.shape[1], np.median(points, axis=0)
        whole = axes_of((points - middle) / math.sqrt(len(points)))
        white: Any = np.linalg.solve(whole, (points - middle).T).T
        centres, axes = rng.choice(white, count), np.tile(0.7 * np.eye(k), (count, 1, 1))
        mixture = cls(np.ones(count), centres, axes, np.full(count, freedom))
        for _ in range(_PASSES):
            squares, heights = mixture._by_part(white)
            members = special.softmax(heights, axis=0)
            sizes = members.sum(axis=1)
            kept = sizes >= min(3 * k + 5, sizes.max())
            weights, sizes = (members * (freedom + k) / (freedom + squares))[kept], sizes[kept]
            centres = weights @ white / weights.sum(axis=1)[:, None]
            offsets = white - centres[:, None]
            spreads = (offsets.mT * weights[:, None]) @ offsets / sizes[:, None, None]
            # A part must not collapse on to the repeated draws of a chain that stood still.
            floors = np.einsum("pii->p", spreads) / sizes * 0.1 + 1e-10
            axes = np.linalg.cholesky(spreads + floors[:, None, None] * np.eye(k))
            mixture = cls(sizes, centres, axes, np.full(len(sizes), freedom))
        centres = middle + mixture.centres @ whole.T
        return cls(mixture.shares, centres, whole @ mixture.axes, mixture.freedoms)

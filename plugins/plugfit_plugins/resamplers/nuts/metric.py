"""A linear change of coordinates that makes the posterior nearly a standard Gaussian.

It is learned from draws together with their gradients, by minimising the Fisher divergence, as in
A. Seyboldt, E. Carlson and B. Carpenter, "Preconditioning Hamiltonian Monte Carlo by minimizing
Fisher divergence" (2026). For a Gaussian that is exact even from chains that have hardly moved.
"""

from typing import NamedTuple

import numpy as np

from plugfit.kernels import Floats

_WORTH_STRETCHING = 1.35  # a direction that is wider or narrower by less than this is left alone
_MOST_NUMBERS = 20_000  # in the directions, since each step passes over them four times
_FEWEST_DIRECTIONS = 8
_RIDGE = 1e-10  # of the largest variance: where there are no draws, nothing is stretched


class Metric(NamedTuple):
    """coords = centre + scales · (white, stretched along a few directions).

    Attributes:
        directions: orthonormal rows.
        stretches: the factor along each.
    """

    centre: Floats
    scales: Floats
    directions: Floats
    stretches: Floats

    @classmethod
    def from_axes(cls, centre: Floats, axes: Floats) -> "Metric":
        """For a Gaussian whose covariance has this root, as columns."""
        scales = np.hypot.reduce(axes, axis=1, initial=0)
        directions, stretches, _ = np.linalg.svd(axes / scales[:, None])
        return cls._most_needed(centre, scales, directions.T, stretches)

    @classmethod
    def learned(cls, coords: Floats, gradients: Floats) -> "Metric | None":
        """From a row for each draw. None if some coordinate never changed."""
        centre = coords.mean(axis=0)
        coords, gradients = coords - centre, gradients - gradients.mean(axis=0)
        spreads, steepness = (np.hypot.reduce(each, axis=0) for each in (coords, gradients))
        deviations = spreads / np.sqrt(len(coords))
        # Where the density is flat, the draws' own spread is all that there is to go by.
        scales = np.where(steepness, np.sqrt(spreads) / np.sqrt(steepness), deviations)
        if not (np.isfinite(scales).all() and scales.all()):
            return None
        coords, gradients = coords / scales, gradients * scales
        basis = np.eye(len(centre))
        if 2 * len(coords) < len(centre):  # the draws tell of only so many directions
            basis = np.linalg.qr(np.vstack([coords, gradients]).T).Q
        gradients = np.where(steepness, gradients, -coords)
        covariance = _between(coords @ basis, gradients @ basis)
        variances, directions = np.linalg.eigh(covariance)
        return cls._most_needed(centre, scales, (basis @ directions).T, np.sqrt(abs(variances)))

    @classmethod
    def _most_needed(
        cls, centre: Floats, scales: Floats, directions: Floats, stretches: Floats
    ) -> "Metric":
        needs = np.abs(np.log(stretches))
        most = max(_MOST_NUMBERS // len(centre), _FEWEST_DIRECTIONS)
        kept = np.argsort(-needs)[:most]
        kept = kept[np.isfinite(needs[kept]) & (needs[kept] > np.log(_WORTH_STRETCHING))]
        return cls(centre, scales, np.ascontiguousarray(directions[kept]), stretches[kept])

    def _stretched(self, rows: Floats, factors: Floats) -> Floats:
        return rows + (rows @ self.directions.T * (factors - 1)) @ self.directions

    def to_white(self, coords: Floats) -> Floats:
        """For each row."""
        return self._stretched((coords - self.centre) / self.scales, 1 / self.stretches)

    def to_coords(self, white: Floats) -> Floats:
        """The inverse of `to_white`."""
        return self.centre + self.scales * self._stretched(white, self.stretches)

    def gradients_by_coords(self, by_white: Floats) -> Floats:
        """For each row."""
        return self._stretched(by_white, 1 / self.stretches) / self.scales


def _between(coords: Floats, gradients: Floats) -> Floats:
    """The geometric mean of the draws' covariance and the inverse of the gradients'. For a Gaussian
    it is the covariance itself, however unevenly the draws are spread."""
    of_coords, of_gradients = coords.T @ coords, gradients.T @ gradients
    ridge = _RIDGE * max(of_coords.max(), of_gradients.max()) * np.eye(len(of_coords))
    # With L Lᵀ for the gradients' and C for the draws', the mean is L⁻ᵀ (Lᵀ C L)^½ L⁻¹.
    root = np.linalg.cholesky(of_gradients + ridge)
    left, singular_values, _ = np.linalg.svd(root.T @ np.linalg.cholesky(of_coords + ridge))
    half: Floats = np.linalg.solve(root.T, left * np.sqrt(singular_values))
    return half @ half.T

"""The inputs of a stage: linear maps from the *variables* to a value for each row.

The variables are the free parameters, then the recording's sums, then any fixed elements. Arrays
of them, and of weights for the rows, have an entry for each point along their first axis.
"""

from typing import NamedTuple

import numpy as np

from plugfit.kernels import Floats, In2, Ints, IntsIn1, Out2, kernel


@kernel
def _scatter(weights: In2, places: IntsIn1, totals: Out2) -> None:
    for item in range(len(weights)):
        for row in range(len(places)):
            totals[item, places[row]] += weights[item, row]


class Scalar(NamedTuple):
    """One variable, for every row. `places` is its place, named as the other inputs' are."""

    places: int

    def pull_back(self, weights: Floats, totals: Floats) -> None:
        """Add Aᵀw to `totals`, where A is the map's matrix."""
        totals[:, self.places] += weights.sum(axis=1)


class Gather(NamedTuple):
    """For each row, the variable at its place."""

    places: Ints

    def values(self, variables: Floats) -> Floats:
        """Of the rows."""
        return variables.take(self.places, axis=1)

    def pull_back(self, weights: Floats, totals: Floats) -> None:
        """Add Aᵀw to `totals`."""
        _scatter(np.ascontiguousarray(weights), self.places, totals)


class Product(NamedTuple):
    """A matrix times the variables at some places, which are all different."""

    matrix: Floats
    places: Ints

    def values(self, variables: Floats) -> Floats:
        """Of the rows. Point by point, so that the rounding does not depend on the other points."""
        return np.array([self.matrix @ own for own in variables[:, self.places]])

    def pull_back(self, weights: Floats, totals: Floats) -> None:
        """Add Aᵀw to `totals`."""
        totals[:, self.places] += [own @ self.matrix for own in weights]


Input = Scalar | Gather | Product


def add_to_jacobian(source: Input, slopes: Floats, rows: slice, jacobian: Floats) -> None:
    """Add Aᵀ·diag(slopes), for some rows of one point, to an array of variables by those rows."""
    if isinstance(source, Product):
        jacobian[source.places] += source.matrix[rows].T * slopes
    elif isinstance(source, Gather):
        jacobian[source.places[rows], np.arange(len(slopes))] += slopes
    else:
        jacobian[source.places] += slopes


def add_pair(first: Input, second: Input, weights: Floats, total: Floats) -> None:
    """For one point, add Aᵀ·diag(weights)·B, or its transpose, to a matrix of the variables."""
    if isinstance(second, Scalar) or (isinstance(second, Gather) and isinstance(first, Product)):
        first, second = second, first
    if isinstance(first, Scalar):
        second.pull_back(weights[None], total[first.places, None])
    elif isinstance(second, Gather):
        places = first.places * len(total) + second.places
        _scatter(weights[None], places, total.reshape(1, -1))
    else:
        assert isinstance(second, Product)
        total[:, second.places] += _times(first, second.matrix * weights[:, None], len(total))


def _times(source: Gather | Product, matrix: Floats, size: int) -> Floats:
    """Aᵀ·matrix, with a row for each of so many variables."""
    product = np.zeros((size, matrix.shape[1]))
    if isinstance(source, Product):
        product[source.places] = source.matrix.T @ matrix
    else:
        np.add.at(product, source.places, matrix)
    return product

"""Evenly spaced points, on which a model can sum or convolve whatever x it is asked about."""

from typing import Any

import numpy as np

from plugfit.kernels import Floats

_MOST_REFINEMENT = 8  # lattice points for each uneven one
_MANY = 4096  # points, beyond which uneven ones get no finer lattice


def even_count(x: Floats) -> int:
    """How many even points across this rising x resolve what all but its closest points do."""
    needed = round((x[-1] - x[0]) / np.quantile(np.diff(x), 0.1)) + 1
    if needed < 1.05 * len(x):  # even already, but for the rounding in a file
        return len(x)
    return min(needed, _MOST_REFINEMENT * len(x), max(len(x), _MANY))


def b_splines_at(places: Floats, count: int) -> Any:
    """The sparse matrix from `count` coefficients to their cubic spline at these places.

    There is a B-spline at each whole number, and the places lie from 1 to count - 2.
    """
    from scipy import sparse

    cells = np.clip(np.nan_to_num(places), 1, count - 3).astype(int)
    along = places - cells
    rest = 1 - along
    weights = [rest * rest * rest, 4 - 3 * along**2 * (2 - along)]
    weights += [4 - 3 * rest**2 * (2 - rest), along * along * along]
    columns = cells[:, None] + np.arange(-1, 3)
    rows = np.arange(0, columns.size + 1, 4)
    entries = np.transpose(weights).ravel() / 6
    return sparse.csr_array((entries, columns.ravel(), rows), shape=(len(places), count))


def applied(matrix: Any, rows: Any, shape: tuple[int, ...]) -> Any:
    """The matrix times a vector, in this shape. While a start is guessed there are several rows."""
    if rows.ndim == 1:
        return (matrix @ rows).reshape(shape)
    products = (matrix @ rows.reshape(-1, rows.shape[-1]).T).T
    return products.reshape(np.broadcast_shapes((*rows.shape[:-1], 1), shape))


def convolution(rows: Any, kernel: Any) -> Any:
    """In full, along the last axis. While a start is guessed, either may have several rows."""
    if rows.ndim == kernel.ndim == 1:
        return np.convolve(rows, kernel)
    from scipy import signal

    return signal.fftconvolve(np.atleast_2d(rows), np.atleast_2d(kernel), axes=-1)

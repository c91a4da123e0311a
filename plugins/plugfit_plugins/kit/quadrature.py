"""Numerical integration, for objectives and for the plots of their fits."""

import functools

import numpy as np

from plugfit.kernels import Floats


@functools.cache
def gauss_legendre(count: int) -> tuple[Floats, Floats]:
    """Nodes and weights on (0, 1). The arrays are shared, so do not write to them."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2

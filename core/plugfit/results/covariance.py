"""The parameters' covariance in factored form, and the one way to carry it over to a quantity.

The variance gᵀCg from an explicit covariance C cancels to nothing when parameters nearly repeat
each other, as they do when x has an offset. The length of Wg, where C = WᵀW, does not.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..kernels import Floats

_CANCELLED = 1e-4  # of its terms: a change this small along a flat direction is rounding
_NEARLY_LINEAR = 0.25  # a second order of this share of the first changes an error by 3%


class Covariance(NamedTuple):
    """Of one fit, or of many along leading axes.

    Attributes:
        root: W, of shape (k, k), with WᵀW the covariance of what the data determine.
        flat: of shape (k, k). Its rows are directions that the data do not determine, or zero.
    """

    root: Floats
    flat: Floats

    def errors(self, slopes: Floats) -> Floats:
        """The standard errors of n quantities, from their derivatives of shape (k, n)."""
        errors = np.linalg.norm(self.root @ slopes, axis=-2)
        if self.flat.any():
            changes, terms = np.abs(self.flat @ slopes), np.abs(self.flat) @ np.abs(slopes)
            errors[np.any(changes > _CANCELLED * terms, axis=-2)] = np.inf
        return errors


def with_second_order(errors: Floats, bends: Floats) -> Floats:
    """Where a quantity is stationary, as a² is at a = 0, its first-order error vanishes.

    `bends`, of shape (axes, n), are its second differences over one error along each axis. They
    count only as far as they are more than a small part of the first order.
    """
    second = 0.5 * np.square(np.where(np.isfinite(bends), bends, 0.0)).sum(axis=-2)
    excess = second - (_NEARLY_LINEAR * errors) ** 2
    return np.where(excess > 0, np.sqrt(errors**2 + np.abs(excess)), errors)


def least_dofs(dofs: Floats, slopes: Floats) -> Floats:
    """The degrees of freedom of n quantities: the fewest among the parameters that each uses.

    That is the safe end of Welch's approximation.
    """
    return np.where(slopes != 0, dofs[..., None], np.inf).min(axis=-2, initial=np.inf)


def quantile(dofs: Any, level: float) -> Any:
    """The errors to each side that hold this probability, by Student's t."""
    tail = 0.5 + level / 2
    return np.where(np.isinf(dofs), special.ndtri(tail), special.stdtrit(dofs, tail))[()]

"""A multivariate normal or t, as the prior of several numbers together."""

import math
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

_FAMILIES = ("multivariate_normal_frozen", "multivariate_t_frozen")  # SciPy keeps them private
_ASYMMETRY = 1e-6  # of a correlation: more than single precision's rounding
_DEPENDENT = 1e-7  # of a number's error: if the others leave it less, that is only rounding


def is_multivariate(distribution: Any) -> bool:
    """Whether `Correlated` takes it."""
    return any(base.__name__ in _FAMILIES for base in type(distribution).__mro__)


class Correlated:
    """Attributes:
    mean, matrix: the centre, and the covariance or for a t the shape matrix.
    dof: infinite for a normal.
    """

    def __init__(self, distribution: Any) -> None:
        self.dof = float(getattr(distribution, "df", math.inf))
        is_t = hasattr(distribution, "df")
        self.mean: Floats = np.array(distribution.loc if is_t else distribution.mean, float)
        self.matrix: Floats = np.array(distribution.shape if is_t else distribution.cov, float)
        self.kind = "residuals" if self.dof == math.inf else "deviance"
        self._whitener = _whitener(self.matrix)

    def check(self, title: str) -> None:
        """Refuse what is no density in all its dimensions."""
        if not np.isfinite(self.mean).all():
            raise pf.InputError(f"The mean of {title} is not finite.")
        if not np.isfinite(self._whitener).all():
            raise pf.InputError(
                f"The covariance of {title} is singular or not positive definite. For an exact "
                "relation between parameters, use tied or constraints."
            )
        errors = np.sqrt(self.matrix.diagonal())
        if (np.abs(self.matrix - self.matrix.T) > _ASYMMETRY * np.outer(errors, errors)).any():
            raise pf.InputError(f"The covariance of {title} is not symmetric.")

    def marginal(self, place: int) -> Any:
        """The distribution of one of its numbers."""
        from scipy import stats

        centre, scale = self.mean[place], math.sqrt(self.matrix[place, place])
        is_normal = self.dof == math.inf
        return stats.norm(centre, scale) if is_normal else stats.t(self.dof, centre, scale)

    def terms(self, vector: Any) -> Any:
        """The whitened residuals for a normal, and otherwise -2 ln p up to a constant."""
        whitened = self._whitener @ (vector - self.mean)
        if self.kind == "residuals":
            return whitened
        return (self.dof + len(self.mean)) * np.log1p(np.sum(whitened**2) / self.dof)


def _whitener(matrix: Floats) -> Floats:
    """L⁻¹, where the matrix is L Lᵀ; or NaN. By way of the correlations, so units do not matter."""
    with np.errstate(all="ignore"):
        errors = np.sqrt(matrix.diagonal())
        try:
            factor = np.linalg.cholesky(matrix / np.outer(errors, errors))
        except np.linalg.LinAlgError:
            factor = np.zeros_like(matrix)
    if not np.all(factor.diagonal() > _DEPENDENT):
        return np.full_like(matrix, math.nan)
    return np.tril(np.linalg.inv(factor)) / errors

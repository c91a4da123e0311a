"""The counts and the fitted means of many fits, and what their tests have in common."""

import functools

import attrs
import numpy as np
from numpy.typing import NDArray

from plugfit.kernels import Floats

MANY_DOF = 30  # degrees: from here on, one more hardly changes a p-value
_SUM_BELOW = 0.3  # a p-value above this decides nothing
_MOST_EXACT = 1000.0  # counts in all
_ACTIVE = 0.05  # errors that a parameter would move, were it free; a fit converges to 0.01
_WHOLE_SHARE = 0.9999  # of a parameter's information: these counts alone determine it
TOO_GOOD = 1e-5  # nearer to 1 than this, a p-value may be flagged as too good
_FEW_PER_BIN = 5.0  # counts, as a harmonic mean


@attrs.frozen(slots=False)
class FittedCounts:
    """Of m fits with k parameters to n bins. A bin that a fit leaves out has 0 in each array.

    Attributes:
        y: of shape (m, n).
        rows: the derivatives of the means and then the means, of shape (m, k + 1, n).
        roots, costs, dof: as in `Minimum`.
        least_mean: a smaller mean is raised to this before it is divided by.
    """

    y: Floats
    rows: Floats
    roots: Floats
    costs: Floats
    dof: Floats
    least_mean: float

    @property
    def means(self) -> Floats:
        """The fitted means, of shape (m, n)."""
        return self.rows[:, -1]

    @property
    def slopes(self) -> Floats:
        """Their derivatives by the parameters, of shape (m, k, n)."""
        return self.rows[:, :-1]

    @functools.cached_property
    def inverse_means(self) -> Floats:
        """1/mean, and 0 for a bin that is left out."""
        return (self.means > 0) / np.maximum(self.means, self.least_mean)

    def are_worth_summing(self, p_values: Floats, are_few: NDArray[np.bool]) -> NDArray[np.bool]:
        """Which approximate p-values to replace by a sum over all possible data. Where nothing is
        fitted that sum is exact, and so is better up to many more counts."""
        is_exact = self.dof > self.y.shape[1] - 0.5
        if is_exact.any():
            are_few = are_few | (is_exact & (self.means.sum(axis=1) < _MOST_EXACT))
        return are_few & ~(p_values > _SUM_BELOW)

    def take(self, fits: NDArray[np.intp]) -> "FittedCounts":
        """Only the fits at these places."""
        arrays = self.y, self.rows, self.roots, self.costs, self.dof
        y, rows, roots, costs, dof = (array[fits] for array in arrays)
        return FittedCounts(y, rows, roots, costs, dof, self.least_mean)

    def without(self, is_out: NDArray[np.bool]) -> "FittedCounts":
        """With these bins of each fit left out."""
        if not is_out.any():
            return self
        rows = np.where(is_out[:, None], 0.0, self.rows)
        return attrs.evolve(self, y=np.where(is_out, 0.0, self.y), rows=rows)

    def given_total(self) -> "FittedCounts":
        """For means that were scaled to the total count, which is as if a factor had been fitted.

        Its derivatives are the means themselves, and it is uncorrelated with the parameters.
        """
        count, axes, k = self.roots.shape
        roots = np.zeros((count, axes + 1, k + 1))
        roots[:, :-1, :-1], roots[:, -1, -1] = self.roots, self.means.sum(axis=1) ** -0.5
        rows = np.concatenate([self.rows, self.rows[:, -1:]], axis=1)
        return attrs.evolve(self, rows=rows, roots=roots)

    @property
    def influences(self) -> Floats:
        """How far one standard deviation of each bin moves the fit, in errors, along axes that
        are uncorrelated. Shape (m, axes, n)."""
        return self.roots @ self.slopes * np.sqrt(self.inverse_means)[:, None]

    @property
    def parameter_influences(self) -> Floats:
        """The same along each parameter. Its squares sum to 1 over the bins, unless a prior or
        another data set has a share in determining it."""
        errors = np.linalg.norm(self.roots, axis=1, keepdims=True)
        return np.nan_to_num(self.roots / errors).mT @ self.influences

    def with_bounds_fixed(self, scores: Floats) -> "FittedCounts":
        """With each parameter fixed whose bound is active, since it takes up none of the scatter.

        `scores` are the derivatives of -cost/2 by the means.
        """
        gradients = self.slopes @ scores[:, :, None]
        has_gradient = np.linalg.norm(self.roots @ gradients, axis=(1, 2)) > _ACTIVE
        which = np.flatnonzero(has_gradient & (self.dof < MANY_DOF))
        if not len(which):
            return self
        some, roots, dof = self.take(which), self.roots.copy(), self.dof.copy()
        informations = np.sum(some.slopes**2 * some.inverse_means[:, None], axis=2)
        is_active = gradients[which, :, 0] ** 2 > _ACTIVE**2 * informations
        is_active &= np.sum(some.parameter_influences**2, axis=2) > _WHOLE_SHARE
        for j in np.flatnonzero(is_active.any(axis=0)):
            held = which[is_active[:, j]]
            axis = roots[held, :, j, None]
            axis /= np.linalg.norm(axis, axis=1, keepdims=True)
            roots[held] -= axis @ (axis.mT @ roots[held])
            dof[held] += 1
        return attrs.evolve(self, roots=roots, dof=dof)

    def capped(self, p_values: Floats) -> Floats:
        """Counts are discrete, so with few of them or few bins the best possible fit is not rare.
        Keeps the p-values of such fits from being flagged for it."""
        (which,) = (p_values > 1 - TOO_GOOD).nonzero()
        if not len(which):
            return p_values
        some = self.take(which)
        bins = np.count_nonzero(some.inverse_means, axis=1)
        # A count is at its mode with a chance of about 1/√(1 + 2π·mean).
        log_chances = -0.5 * some.dof * np.log1p(2 * np.pi * some.means).sum(axis=1) / bins
        is_common = log_chances > np.log(0.1 * TOO_GOOD)
        is_common |= some.inverse_means.sum(axis=1) > bins / _FEW_PER_BIN
        p_values[which[is_common]] = 1 - TOO_GOOD
        return p_values

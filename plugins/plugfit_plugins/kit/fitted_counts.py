"""The counts and the fitted means of many fits, and what their tests have in common."""

from typing import Any, NamedTuple

import numpy as np

from plugfit.kernels import Floats

SUM_BELOW = 0.3  # an approximate p-value above this is not worth an exact sum
_PRESSING = 0.05  # errors that a parameter would move, were it free; a fit converges to 0.01
_WHOLE_SHARE = 0.9999
_TOO_GOOD = 1e-5  # nearer to 1 than this, a p-value may be flagged as too good
_FEW_PER_BIN = 5.0


class FittedCounts(NamedTuple):
    """Of m fits with k parameters to n bins. A bin that a fit leaves out has 0 in each array.

    Attributes:
        y, means: of shape (m, n).
        inverses: 1/mean, kept finite.
        slopes: the derivatives of the means, of shape (m, k, n).
        roots, costs, dof: as in `Minimum`.
    """

    y: Floats
    means: Floats
    inverses: Floats
    slopes: Floats
    roots: Floats
    costs: Floats
    dof: Floats

    def take(self, rows: Any) -> "FittedCounts":
        return FittedCounts(*(array[rows] for array in self))

    def without(self, is_out: Any) -> "FittedCounts":
        """With these bins of each fit left out."""
        if not np.any(is_out):
            return self
        y, means, inverses = (np.where(is_out, 0.0, array) for array in self[:3])
        slopes = np.where(is_out[:, None], 0.0, self.slopes)
        return self._replace(y=y, means=means, inverses=inverses, slopes=slopes)

    @property
    def influences(self) -> Floats:
        """How far one standard deviation of each bin moves the fit, in errors, along axes that
        are uncorrelated. Shape (m, axes, n)."""
        return self.roots @ self.slopes * np.sqrt(self.inverses)[:, None]

    @property
    def parameter_influences(self) -> Floats:
        """The same along each parameter. Its squares sum to 1 over the bins, unless a prior or
        another data set has a share in determining it."""
        errors = np.linalg.norm(self.roots, axis=1, keepdims=True)
        return np.nan_to_num(self.roots / errors).mT @ self.influences

    def holding_pressed(self, pulls: Floats) -> "FittedCounts":
        """With each parameter fixed that presses on a bound, since that takes up none of the
        scatter. `pulls` are the derivatives of -cost/2 by the means."""
        scores = self.slopes @ pulls[:, :, None]
        rows = np.flatnonzero(np.linalg.norm(self.roots @ scores, axis=(1, 2)) > _PRESSING)
        if not len(rows):
            return self
        some, roots, dof = self.take(rows), self.roots.copy(), self.dof.copy()
        informations = np.sum(some.slopes**2 * some.inverses[:, None], axis=2)
        is_pressed = scores[rows, :, 0] ** 2 > _PRESSING**2 * informations
        is_pressed &= np.sum(some.parameter_influences**2, axis=2) > _WHOLE_SHARE
        for j in np.flatnonzero(is_pressed.any(axis=0)):
            held = rows[is_pressed[:, j]]
            axis = roots[held, :, j, None]
            axis /= np.linalg.norm(axis, axis=1, keepdims=True)
            roots[held] -= axis @ (axis.mT @ roots[held])
            dof[held] += 1
        return self._replace(roots=roots, dof=dof)

    def never_too_good(self, p_values: Floats) -> Floats:
        """Counts are discrete, so with few of them or few bins the best possible fit is not rare.
        Keeps the p-values of such fits from being flagged for it."""
        rows = np.flatnonzero(p_values > 1 - _TOO_GOOD)
        if not len(rows):
            return p_values
        some = self.take(rows)
        bins = np.count_nonzero(some.inverses, axis=1)
        # A count is at its mode with a chance of about 1/√(1 + 2π·mean).
        log_chances = -0.5 * some.dof * np.log1p(2 * np.pi * some.means).sum(axis=1) / bins
        is_common = log_chances > np.log(0.1 * _TOO_GOOD)
        is_common |= some.inverses.sum(axis=1) > bins / _FEW_PER_BIN
        p_values[rows[is_common]] = 1 - _TOO_GOOD
        return p_values

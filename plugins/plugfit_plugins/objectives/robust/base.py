"""The base of robust losses. They are no likelihoods, so their errors come from a sandwich."""

from typing import ClassVar, Self

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import EPSILON, Floats

from .residuals import RobustResiduals

MAD_TO_SIGMA = 1 / 0.6744897501960817  # σ over the median of a Gaussian's absolute values


@attrs.frozen
class Robust(pf.DataObjective):
    """A subclass writes `terms`, the signed roots of its loss, and `influence`."""

    estimate: float = attrs.field(default=1.0, repr=False, kw_only=True)  # of a scale not stated
    kind: ClassVar = "residuals"

    def check(self) -> None:
        if self.data.y.dtype.kind == "c":
            raise pf.InputError('A robust loss needs real y. For complex y use "chi2".')

    @property
    def lacks_scale(self) -> bool:
        """Whether the size of the noise must be estimated from the residuals."""
        return self.data.sigma is None

    @property
    def _scale(self) -> float:
        return self.estimate

    def absolute_residuals(self, values: pf.Values) -> Floats:
        """|y - model|, flat. No entry is 0, since rounding alone would leave more."""
        sizes = np.abs(self.data.y - self.predict(values)).ravel()
        least = 1e3 * EPSILON * max(np.median(np.abs(self.data.y)), sizes.mean(), 1e-100)
        return np.maximum(sizes, least / MAD_TO_SIGMA)

    def with_scale(self, scale: float) -> Self:
        """The same objective, with this estimate of the noise's standard deviation."""
        return attrs.evolve(self, estimate=scale)

    def standardised(self, values: pf.Values) -> Floats:
        """The residuals over σ, or over the scale if there is no σ."""
        residuals = self.data.y - self.predict(values)
        return residuals / (self._scale if self.data.sigma is None else self.data.sigma)

    def influence(self, residuals: RobustResiduals) -> tuple[Floats, Floats]:
        """For each point the mean of ψ′ and of ψ², where ψ is half the loss's derivative."""
        raise NotImplementedError

    def information(self, values: pf.Values) -> Floats:
        """Those of least squares, which `sandwich` then weighs point by point."""
        return self.standardised(values)

    def sandwich(self, minimum: pf.Minimum) -> tuple[Floats, Floats]:
        """The `influence` of each point of each fit."""
        table, roots = minimum.differentiate(type(self).standardised), minimum.roots
        if roots.shape[1] > roots.shape[2]:  # in a joint fit
            roots = np.asarray(np.linalg.qr(np.nan_to_num(roots), mode="r"))
        weights = np.broadcast_to(minimum.weights, (len(table), table.shape[2]))
        if np.ndim(minimum.weights):
            table = np.where(weights[:, None] > 0, table, 0.0)
        slopes, z = table[:, :-1], table[:, -1]
        return self.influence(RobustResiduals(z, weights, roots @ slopes))

    def p_values(self, minimum: pf.Minimum) -> None:
        """A robust cost has no known distribution, so there is no test of the fit."""
        return None

    def with_residuals(self, values: pf.Values, residuals: Floats) -> Floats:
        """The y that would give these standardised residuals, for each row of them."""
        residuals = residuals.reshape(-1, *self.data.shape)
        sigma = self._scale if self.data.sigma is None else self.data.sigma
        return self.predict(values) + residuals * sigma

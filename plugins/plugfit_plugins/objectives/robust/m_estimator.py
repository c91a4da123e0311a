"""The base of losses that are quadratic near 0, and treat only large residuals differently."""

from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ...kit import options
from .base import MAD_TO_SIGMA, Robust
from .residuals import RobustResiduals

_WINDOW = 3.3  # errors of the curve to each side; with less, Cauchy fits to uneven noise miss
_SETTLED = 1e-5  # a relative change of the scale that is not worth another fit


@attrs.frozen
class MEstimator(Robust):
    """A loss that is quadratic within `threshold` standard deviations, so it must know their size.

    A subclass writes `terms` and `psi`. Without sigma or `scale`, the scale is estimated from the
    median absolute residual, and the fit is repeated until that settles.
    """

    threshold: float
    scale: float | None = options.positive(None)

    def check(self) -> None:
        super().check()
        if self.scale is not None and self.data.sigma is not None:
            raise pf.InputError(
                "Both sigma and the option scale are given. They mean the same; give one."
            )

    @property
    def _scale(self) -> float:
        return self.scale or self.estimate

    def psi(self, z: Floats) -> Floats:
        """Half the loss's derivative."""
        raise NotImplementedError

    @property
    def lacks_scale(self) -> bool:
        return self.scale is None and self.data.sigma is None

    @property
    def refines_each_fit(self) -> bool:
        """Each fit of a batch needs a scale of its own, if none is stated."""
        return self.lacks_scale

    @property
    def refined(self) -> Callable[[pf.Values], Self | None] | None:
        """Gives the objective with the scale of a fit's residuals; None if the scale is stated."""
        return self._rescaled if self.lacks_scale else None

    def _rescaled(self, values: pf.Values) -> Self | None:
        estimate = MAD_TO_SIGMA * float(np.median(self.absolute_residuals(values)))
        return self.with_scale(estimate) if abs(estimate / self.estimate - 1) > _SETTLED else None

    def influence(self, residuals: RobustResiduals) -> tuple[Floats, Floats]:
        """A secant for ψ′, and ψ at the residual that the point would have if it were left out."""
        z, leverages = residuals.z, residuals.leverages()
        noise = residuals.local_noise(np.abs(z) / np.sqrt(1 - leverages))
        curve_errors = noise * np.sqrt(leverages)
        window = _WINDOW * curve_errors + 1e-6
        curvatures = (self.psi(z + window) - self.psi(z - window)) / (2 * window)
        return curvatures, self.psi(z / (1 - residuals.leverages(curvatures))) ** 2

    def noise(self, curve: Floats, sigma: Floats | None, values: pf.Values) -> Floats | float:
        """That of a good point."""
        return self._scale if sigma is None else sigma

    def details(self, values: pf.Values) -> dict[str, Any]:
        """The weight that each point has beside least squares, and the scale."""
        z = self.standardised(values)
        weights = np.divide(self.psi(z), z, out=np.ones_like(z), where=z != 0)
        return {"weights": weights, "scale": self._scale}

    def notes(self, values: pf.Values) -> list[str]:
        """The scale, if it was estimated."""
        found = f"The scale, {self.estimate:.3g}, is estimated from the median residual."
        return [found] if self.refines_each_fit else []

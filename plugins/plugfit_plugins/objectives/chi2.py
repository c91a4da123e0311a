"""Least squares."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..inputs.whitening import whitened
from ..kit import options
from .generative import Generative


@attrs.frozen
class Chi2(Generative):
    """For Gaussian errors in y: none stated, one σ, one per point, or a full covariance.

    y may be complex; σ then applies to each part.

    Options:
        rescale: take the stated errors as relative, and scale them to the scatter of the residuals.
        estimate: leave it out. A joint fit sets it to the scatter that it found, to simulate with.
    """

    rescale: bool = options.switch(False)
    estimate: float | None = attrs.field(default=None, repr=False)
    kind: ClassVar = "residuals"
    is_pure: ClassVar = True
    uses: ClassVar = ("y", "sigma", "covariance")

    @property
    def unknown_scatter(self) -> bool:
        """Whether the size of the errors is estimated from the residuals."""
        return self.rescale or (self.data.sigma is None and self.data.covariance is None)

    def with_scale(self, scale: float) -> "Chi2":
        """The same objective, to simulate data with this scatter."""
        return attrs.evolve(self, estimate=scale)

    def terms(self, values: pf.Values) -> Floats:
        """The residuals over σ; with a covariance, the whitened residuals."""
        data = self.data
        residuals = data.y - self.predict(values)
        if data.sigma is not None:
            return residuals / data.sigma
        return residuals if data.cholesky is None else whitened(data.cholesky, residuals.ravel())

    def normalization(self, values: pf.Values) -> float:
        """What χ² lacks of -2 ln L: ln det(2π·covariance), less the 2π for an unknown scatter."""
        data, parts = self.data, 2 if self.data.y.dtype.kind == "c" else 1
        if data.cholesky is not None:
            log_sigmas = np.log(data.cholesky.diagonal()).sum()
        else:
            log_sigmas = 0.0 if data.sigma is None else np.log(data.sigma).sum()
        constant = 0.0 if self.unknown_scatter else len(data) * math.log(2 * math.pi)
        return float(parts * (2 * log_sigmas + constant))

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Floats]:
        data, is_complex = self.data, self.data.y.dtype.kind == "c"
        noise: Any = rng.standard_normal((count, len(data)))
        if is_complex:
            noise = noise + 1j * rng.standard_normal(noise.shape)
        if self.estimate is not None:
            noise *= self.estimate
        elif self.unknown_scatter:
            free = len(data) * (1 + is_complex) - sum(map(np.size, values.values()))
            noise *= np.sqrt(np.sum(np.abs(self.terms(values)) ** 2) / max(free, 1))
        return {"y": self.with_residuals(values, noise)}

    def standardised(self, values: pf.Values) -> Floats:
        """The residuals that a bootstrap may exchange between rows."""
        return self.terms(values)

    def with_residuals(self, values: pf.Values, residuals: Floats) -> Floats:
        """The y that would give these standardised residuals, for each row of them."""
        data = self.data
        if data.cholesky is not None:
            residuals = residuals @ data.cholesky.T
        residuals = residuals.reshape(-1, *data.shape)
        return self.predict(values) + (residuals if data.sigma is None else residuals * data.sigma)


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"chi2": Chi2}

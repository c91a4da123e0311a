"""Bases for robust losses. They are no likelihoods, so their errors come from a sandwich."""

from typing import Any, ClassVar, Self

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import EPSILON, Floats

from . import options

_MAD_TO_SIGMA = 1 / 0.6744897501960817


@attrs.frozen
class Robust(pf.DataObjective):
    """A subclass writes `terms`, the signed roots of its loss, and `influence`."""

    kind: ClassVar = "residuals"

    def check(self) -> None:
        if self.data.y.dtype.kind == "c":
            raise pf.InputError('A robust loss needs real y. For complex y use "chi2".')

    def standardised(self, values: pf.Values) -> Any:
        residuals = self.data.y - self.predict(values)
        return residuals if self.data.sigma is None else residuals / self.data.sigma

    def influence(self, z: Floats, k: int) -> tuple[Floats, Floats]:
        """For each row of residuals, with NaN for absent points: the mean of ψ′, and the
        variance of ψ, where ψ is half the loss's derivative."""
        raise NotImplementedError

    def information(self, values: pf.Values) -> Any:
        return self.standardised(values)

    def sandwich(self, minimum: pf.Minimum) -> tuple[Floats, Floats]:
        """Huber's form, which pools the points and so is steady with few of them."""
        rows = minimum.differentiate(type(self).standardised)
        z = np.where(minimum.weights > 0, rows[:, -1], np.nan)
        return self.influence(z, rows.shape[1] - 1)

    def p_values(self, minimum: pf.Minimum) -> None:
        return None

    def with_residuals(self, values: pf.Values, residuals: Any) -> Any:
        residuals = residuals.reshape(-1, *self.data.shape)
        sigma = 1 if self.data.sigma is None else self.data.sigma
        return self.predict(values) + residuals * sigma


@attrs.frozen
class Scaled(Robust):
    """A loss that is quadratic within a few standard deviations, and so must know their size."""

    threshold: float
    scale: float | None = options.positive(None)
    estimate: float = attrs.field(default=1.0, repr=False)  # the latest, if no scale is known

    def check(self) -> None:
        super().check()
        if self.scale is not None and self.data.sigma is not None:
            raise pf.InputError(
                "Both sigma and the option scale are given. They mean the same; give one."
            )

    @property
    def _scale(self) -> float:
        return self.scale or self.estimate

    def psi(self, z: Floats) -> tuple[Floats, Floats]:
        """ψ and ψ′."""
        raise NotImplementedError

    def standardised(self, values: pf.Values) -> Any:
        return super().standardised(values) / self._scale

    def with_residuals(self, values: pf.Values, residuals: Any) -> Any:
        return super().with_residuals(values, residuals * self._scale)

    @property
    def refines_each_fit(self) -> bool:
        return self.scale is None and self.data.sigma is None

    @property
    def refined(self) -> Any:
        return self._rescaled if self.refines_each_fit else None

    def _rescaled(self, values: pf.Values) -> Self | None:
        sizes = np.abs(super().standardised(values)).ravel()
        least = 1e3 * EPSILON * max(np.median(np.abs(self.data.y)), sizes.mean(), 1e-100)
        estimate = max(_MAD_TO_SIGMA * float(np.median(sizes)), least)
        if abs(estimate / self.estimate - 1) > 1e-5:
            return attrs.evolve(self, estimate=estimate)
        return None

    def influence(self, z: Floats, k: int) -> tuple[Floats, Floats]:
        present = ~np.isnan(z)
        psi, slope = self.psi(np.nan_to_num(z))
        count = present.sum(axis=1)
        stiffness = np.sum(slope * present, axis=1) / count
        spread = np.sum(slope**2 * present, axis=1) / count / stiffness**2 - 1
        return stiffness, (1 + k / count * spread) ** 2 * np.sum(psi**2, axis=1) / (count - k)

    def noise(self, curve: Any, sigma: Any, values: pf.Values) -> Any:
        """That of a good point."""
        return self._scale if sigma is None else sigma

    def details(self, values: pf.Values) -> dict[str, Any]:
        z = self.standardised(values)
        weights = np.divide(self.psi(z)[0], z, out=np.ones_like(z), where=z != 0)
        return {"weights": weights, "scale": self._scale}

    def notes(self, values: pf.Values) -> list[str]:
        found = f"The scale, {self.estimate:.3g}, is estimated from the median residual."
        return [found] if self.refines_each_fit else []

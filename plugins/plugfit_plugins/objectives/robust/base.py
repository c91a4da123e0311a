"""Bases for robust losses. They are no likelihoods, so their errors come from a sandwich."""

from typing import Any, ClassVar, NamedTuple, Self

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import EPSILON, Floats

from ...kit import options

_MAD_TO_SIGMA = 1 / 0.6744897501960817
_GEOMETRIC_TO_SIGMA = 1.887  # σ over the geometric mean of a Gaussian's absolute values
_MOST_LEVERAGE = 0.99
_WINDOW = 3.3  # errors of the curve to each side; with less, Cauchy fits to uneven noise miss


def _weighted_outer(slopes: Floats, weights: Floats) -> Floats:
    return slopes * weights[:, None] @ slopes.mT


def _quadratic_forms(slopes: Floats, matrices: Floats) -> Floats:
    return np.sum(slopes * (matrices @ slopes), axis=1)


class Rows(NamedTuple):
    """The points of m fits, of shape (m, n)."""

    z: Floats  # the standardised residuals
    weights: Floats  # 0 for an absent point
    slopes: Floats  # of shape (m, k, n), in the coordinates where least squares has covariance I

    def leverages(self, curvatures: Floats | None = None) -> Floats:
        """The share of its own residual by which each point moves the curve."""
        if curvatures is None:
            return np.minimum(np.square(self.slopes).sum(axis=1), _MOST_LEVERAGE)
        curvatures = np.clip(curvatures, 1e-6, 1)
        lost = _weighted_outer(self.slopes, self.weights * (1 - curvatures))
        inverse = np.linalg.inv((1 + 1e-9) * np.eye(lost.shape[1]) - lost).astype(float)
        return np.clip(curvatures * _quadratic_forms(self.slopes, inverse), 0, _MOST_LEVERAGE)

    def local_noise(self, sizes: Floats) -> Floats:
        """The standard deviation among the points that bear on the same parameters as each.

        It comes from the geometric mean of their `sizes`, of which 0 stands for none.
        """
        weights = self.weights * (sizes > 0)
        logs = np.log(np.where(sizes > 0, sizes, 1.0))
        total, count = (
            _quadratic_forms(self.slopes, _weighted_outer(self.slopes, own))
            for own in (weights * logs, weights)
        )
        return _GEOMETRIC_TO_SIGMA * np.exp(np.where(count > 0, total / count, 0.0))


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
        return self.data.sigma is None

    @property
    def _scale(self) -> float:
        return self.estimate

    def absolute_residuals(self, values: pf.Values) -> Floats:
        """None is 0, since rounding alone would leave more."""
        sizes = np.abs(self.data.y - self.predict(values)).ravel()
        least = 1e3 * EPSILON * max(np.median(np.abs(self.data.y)), sizes.mean(), 1e-100)
        return np.maximum(sizes, least / _MAD_TO_SIGMA)

    def with_scale(self, scale: float) -> Self:
        return attrs.evolve(self, estimate=scale)

    def standardised(self, values: pf.Values) -> Any:
        residuals = self.data.y - self.predict(values)
        return residuals / (self._scale if self.data.sigma is None else self.data.sigma)

    def influence(self, rows: Rows) -> tuple[Floats, Floats]:
        """For each point the mean of ψ′ and of ψ², where ψ is half the loss's derivative."""
        raise NotImplementedError

    def information(self, values: pf.Values) -> Any:
        return self.standardised(values)

    def sandwich(self, minimum: pf.Minimum) -> tuple[Floats, Floats]:
        both, roots = minimum.differentiate(type(self).standardised), minimum.roots
        if roots.shape[1] > roots.shape[2]:  # in a joint fit
            roots = np.asarray(np.linalg.qr(np.nan_to_num(roots), mode="r"))
        weights = np.broadcast_to(minimum.weights, both[:, -1].shape)
        both = np.where(weights[:, None] > 0, both, 0.0) if np.ndim(minimum.weights) else both
        return self.influence(Rows(both[:, -1], weights, roots @ both[:, :-1]))

    def p_values(self, minimum: pf.Minimum) -> None:
        return None

    def with_residuals(self, values: pf.Values, residuals: Any) -> Any:
        residuals = residuals.reshape(-1, *self.data.shape)
        sigma = self._scale if self.data.sigma is None else self.data.sigma
        return self.predict(values) + residuals * sigma


@attrs.frozen
class Scaled(Robust):
    """A loss that is quadratic within a few standard deviations, and so must know their size."""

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
        return self.lacks_scale

    @property
    def refined(self) -> Any:
        return self._rescaled if self.lacks_scale else None

    def _rescaled(self, values: pf.Values) -> Self | None:
        estimate = _MAD_TO_SIGMA * float(np.median(self.absolute_residuals(values)))
        return self.with_scale(estimate) if abs(estimate / self.estimate - 1) > 1e-5 else None

    def influence(self, rows: Rows) -> tuple[Floats, Floats]:
        """A secant for ψ′, and ψ at the residual that the point would have if it were left out."""
        z, leverages = rows.z, rows.leverages()
        curve_errors = rows.local_noise(np.abs(z) / np.sqrt(1 - leverages)) * np.sqrt(leverages)
        window = _WINDOW * curve_errors + 1e-6
        curvatures = (self.psi(z + window) - self.psi(z - window)) / (2 * window)
        return curvatures, self.psi(z / (1 - rows.leverages(curvatures))) ** 2

    def noise(self, curve: Any, sigma: Any, values: pf.Values) -> Any:
        """That of a good point."""
        return self._scale if sigma is None else sigma

    def details(self, values: pf.Values) -> dict[str, Any]:
        z = self.standardised(values)
        weights = np.divide(self.psi(z), z, out=np.ones_like(z), where=z != 0)
        return {"weights": weights, "scale": self._scale}

    def notes(self, values: pf.Values) -> list[str]:
        found = f"The scale, {self.estimate:.3g}, is estimated from the median residual."
        return [found] if self.refines_each_fit else []

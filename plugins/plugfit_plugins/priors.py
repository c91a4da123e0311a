"""Priors, given as frozen scipy.stats distributions, as one more objective."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import xlog1py, xlogy

import plugfit as pf
from plugfit.inputs import name_and_index

# ln p up to a constant, for the standardised value z and the shape parameters. Unlike
# SciPy's own these are quick to call, and have no step at the support's edge, where bounds stand.
_LOG_DENSITIES: dict[str, Callable[..., Any]] = {
    "norm": lambda z: -0.5 * z * z,
    "halfnorm": lambda z: -0.5 * z * z,
    "truncnorm": lambda z, a, b: -0.5 * z * z,
    "uniform": lambda z: 0 * z,
    "loguniform": lambda z, a, b: -np.log(z),
    "expon": lambda z: -z,
    "laplace": lambda z: -abs(z),
    "cauchy": lambda z: -np.log(1 + z * z),
    "halfcauchy": lambda z: -np.log(1 + z * z),
    "t": lambda z, df: -0.5 * (df + 1) * np.log1p(z * z / df),
    "lognorm": lambda z, s: -np.log(z) - 0.5 * (np.log(z) / s) ** 2,
    "gamma": lambda z, a: xlogy(a - 1, z) - z,
    "chi2": lambda z, df: xlogy(df / 2 - 1, z) - z / 2,
    "invgamma": lambda z, a: -(a + 1) * np.log(z) - 1 / z,
    "beta": lambda z, a, b: xlogy(a - 1, z) + xlog1py(b - 1, -z),
}
_QUADRATIC = ("norm", "halfnorm", "truncnorm", "uniform")  # these can be residuals


def _arguments(distribution: Any) -> list[float]:
    """Those that it was frozen with: the shape parameters, then loc and scale."""
    order = [*(distribution.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    by_place = dict(zip(order, distribution.args, strict=False))
    given = {"loc": 0, "scale": 1, **by_place, **distribution.kwds}
    return [float(given[name]) for name in order]


class Prior:
    """-2 ln p of one parameter or element, up to a constant."""

    def __init__(self, name: str, distribution: Any) -> None:
        self.name, self.distribution = name, distribution
        base, index = name_and_index(name)
        self.parameters = (base,)
        self._index = index or None
        family: Any = getattr(distribution, "dist", None)
        self._family: str | None = None  # if its density can be traced
        if type(family).__module__.startswith("scipy.") and family.name in _LOG_DENSITIES:
            self._family = family.name
            *self._shapes, self._loc, self._scale = _arguments(distribution)
        self.kind = "residuals" if self._family in _QUADRATIC else "deviance"

    def terms(self, values: pf.Values) -> Any:
        """A standardised residual for a Gaussian, and otherwise -2 ln p."""
        value = values[self.parameters[0]]
        value = value if self._index is None else value[self._index]
        if self._family is None:
            return -2 * self.distribution.logpdf(value)
        z = (value - self._loc) / self._scale
        if self.kind == "residuals":
            return 0 * z if self._family == "uniform" else z
        return -2 * _LOG_DENSITIES[self._family](z, *self._shapes)


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"priors.Prior": Prior}

"""A distribution of one number, as the prior of a parameter or of each element of an array."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import xlog1py, xlogy

import plugfit as pf
from plugfit.inputs import Shape
from plugfit.kernels import Floats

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


def is_univariate(distribution: Any) -> bool:
    """Whether it is a frozen, continuous distribution of one number."""
    has_methods = all(hasattr(distribution, name) for name in ("median", "support", "logpdf"))
    is_discrete = hasattr(getattr(distribution, "dist", None), "pmf")
    return has_methods and not is_discrete and not callable(distribution)


def _arguments(distribution: Any) -> dict[str, Any]:
    """Those that it was frozen with: the shape parameters, then loc and scale."""
    order = [*(distribution.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    by_place = dict(zip(order, distribution.args, strict=False))
    given = {"loc": 0, "scale": 1, **by_place, **distribution.kwds}
    return {name: np.array(given[name], float)[()] for name in order}


class Independent:
    """Its arguments may be arrays, which broadcast to the shape of the parameter."""

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution
        family: Any = getattr(distribution, "dist", None)
        self.family: str | None = None  # if its density is written out above
        if type(family).__module__.startswith("scipy.") and family.name in _LOG_DENSITIES:
            self.family = family.name
            *self._shapes, self.loc, self.scale = _arguments(distribution).values()
        self.kind = "residuals" if self.family in _QUADRATIC else "deviance"

    @cached_property
    def support(self) -> tuple[Floats, Floats]:
        """Both in the shape of the arguments, and NaN where those are not valid."""
        low, high = np.broadcast_arrays(*self.distribution.support())
        return low, high

    def check(self, title: str) -> None:
        """Refuse arguments such as a scale of 0."""
        try:
            low, high = self.support
        except ValueError:
            raise pf.InputError(f"The arguments of {title} have unequal shapes.") from None
        if not np.all(low < high):
            where = f" in {pf.rows_where(~(low < high).ravel())}" if low.ndim else ""
            raise pf.InputError(
                f"{title} must have valid parameters{where}: finite ones, and a positive scale."
            )

    def check_shape(self, title: str, shape: Shape) -> None:
        """Refuse arguments that do not broadcast to this shape."""
        own = self.support[0].shape
        pairs = zip(reversed(own), reversed(shape), strict=False)
        if len(own) > len(shape) or any(length not in (1, wanted) for length, wanted in pairs):
            parameter = f"has shape {shape}" if shape else "is one number"
            raise pf.InputError(
                f"The arguments of {title} have shape {own}, but the parameter {parameter}. Give "
                "it a start of their shape, or change them. All the fits of a batch share a prior."
            )

    def of_element(self, index: tuple[int, ...], shape: Shape) -> Any:
        """The distribution of one element of an array of this shape."""
        if not self.support[0].ndim:
            return self.distribution
        if not hasattr(self.distribution, "dist"):
            raise pf.InputError(
                "This distribution cannot be taken apart. Give one for each name, or one such as "
                "scipy.stats.norm(means, sigmas)."
            )
        arguments = _arguments(self.distribution).items()
        return self.distribution.dist(**{n: np.broadcast_to(v, shape)[index] for n, v in arguments})

    def terms(self, value: Any) -> Any:
        """A standardised residual for a Gaussian, and otherwise -2 ln p up to a constant."""
        if self.family is None:
            return -2 * self.distribution.logpdf(value)
        z = (value - self.loc) / self.scale
        if self.kind == "residuals":
            return 0 * z if self.family == "uniform" else z
        return -2 * _LOG_DENSITIES[self.family](z, *self._shapes)

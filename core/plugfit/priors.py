"""Priors, given as frozen scipy.stats distributions, as one more objective."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import xlog1py, xlogy

from .engine.jit import Floats
from .errors import InputError
from .joint import members_of
from .protocols import Values

# ln p up to a constant, for the standardised value z and the shape parameters. scipy.stats
# cannot be traced; any distribution that is not here is called as it is.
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
_QUADRATIC = ("norm", "halfnorm", "truncnorm", "uniform")


def require_likelihood(objective: Any, user: str) -> None:
    """Refuse a cost that is not -2 ln L, for priors or a sampler."""
    if objective.kind == "cost":
        raise InputError(
            f'{user} need a likelihood. If the function returns -ln L, pass kind="nll".'
        )
    if any(hasattr(member.objective, "sandwich") for member in members_of(objective)):
        raise InputError(
            f'{user} need a likelihood, and a robust loss is none. Use objective="mixture", which '
            "models the outliers."
        )


def check_priors(priors: Mapping[str, Any], objective: Any) -> None:
    require_likelihood(objective, "Priors")
    for name, prior in priors.items():
        is_frozen = hasattr(prior, "median") and hasattr(prior, "support") and not callable(prior)
        is_discrete = hasattr(getattr(prior, "dist", None), "pmf")
        if is_discrete or not (is_frozen and hasattr(prior, "logpdf")):
            raise InputError(
                f"priors[{name!r}] must be a frozen, continuous scipy.stats distribution, such as "
                f"scipy.stats.norm(2, 0.1), not {prior!r}."
            )
        low, high = prior.support()
        if np.ndim(low) or not low < high:
            raise InputError(f"priors[{name!r}] must have valid parameters, each a single number.")


def moves(priors: Mapping[str, Any], names: Sequence[str], x: Floats, covariance: Floats) -> Floats:
    """The fit's response to one standard deviation of each prior, seen as one more measurement."""
    found = []
    for j, name in enumerate(names):
        prior, variance = priors.get(name, priors.get(name.partition("[")[0])), covariance[j, j]
        if prior is not None and 0 < variance < np.inf:
            low, high = prior.support()
            step = min(np.sqrt(variance), (high - low) / 4)
            middle = np.clip(x[j], low + 1.5 * step, high - 1.5 * step)
            heights = prior.logpdf(middle + step * np.array([-1, 0, 1]))
            if (share := -np.diff(heights, 2)[0] * variance / step**2) > 1e-6:
                found.append(np.nan_to_num(covariance[j]) * np.sqrt(min(share, 1) / variance))
    return np.reshape(found, (len(found), len(names)))


class Prior:
    """-2 ln p of one parameter or element, up to a constant."""

    def __init__(self, name: str, distribution: Any) -> None:
        self.name, self.distribution = name, distribution
        base, _, index = name.partition("[")
        self.parameters = (base,)
        self._index = tuple(map(int, index[:-1].split(","))) if index else None
        family: Any = getattr(distribution, "dist", None)
        self._family: str | None = None  # if its density can be traced
        if type(family).__module__.startswith("scipy.") and family.name in _LOG_DENSITIES:
            self._family = family.name
            order = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
            by_place = dict(zip(order, distribution.args, strict=False))
            given = {"loc": 0, "scale": 1, **by_place, **distribution.kwds}
            *self._shapes, self._loc, self._scale = (float(given[name]) for name in order)
        self.kind = "residuals" if self._family in _QUADRATIC else "deviance"

    def terms(self, values: Values) -> Any:
        value = values[self.parameters[0]]
        value = value if self._index is None else value[self._index]
        if self._family is None:
            return -2 * self.distribution.logpdf(value)
        z = (value - self._loc) / self._scale
        if self.kind == "residuals":
            return 0 * z if self._family == "uniform" else z
        return -2 * _LOG_DENSITIES[self._family](z, *self._shapes)

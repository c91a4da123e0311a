"""`pdf`, `cdf` and the other methods of a distribution, from its family's standard form."""

import functools
import math
from typing import Any

import numpy as np
from scipy import stats

from ...tracing.standin import StandIn
from ...untraceable import Untraceable
from ..arguments import as_array
from ..declare import traces
from .family import FAMILIES, Family, Formula, not_negative, positive

# What a method gives below the support, and above it.
_OUTSIDE = {"pdf": (0.0, 0.0), "pmf": (0.0, 0.0), "cdf": (0.0, 1.0), "sf": (1.0, 0.0)}
_OUTSIDE |= {
    f"log{method}": (0.0 if below else -math.inf, 0.0 if above else -math.inf)
    for method, (below, above) in _OUTSIDE.items()
}
_QUANTILES = ("ppf", "isf")
METHODS = (*_OUTSIDE, *_QUANTILES)


def _is(item: Any, number: float) -> bool:
    """Whether it is just that plain number, so that an operation with it may be left out."""
    return not isinstance(item, StandIn) and np.ndim(item) == 0 and bool(item == number)


def refusal(distribution: Any, method: str) -> Untraceable:
    """For a method that has no formula here."""
    return Untraceable(f"it calls scipy.stats.{distribution.name}.{method}")


def _bound(
    distribution: Any, first: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> list[Any]:
    """The first argument, which has that name, then the shapes, loc and scale."""
    names = [first, *(distribution.shapes or "").replace(",", " ").split(), "loc"]
    names += ["scale"] * isinstance(distribution, stats.rv_continuous)
    given = dict(zip(names, args, strict=False))
    values = {"loc": 0, "scale": 1, **given, **kwargs}
    if len(args) > len(names) or not kwargs.keys() <= {*names} - {*given} or {*names} - {*values}:
        raise TypeError(f"scipy.stats.{distribution.name} takes {', '.join(names)}")
    return [as_array(values[name]) for name in dict.fromkeys([*names, "scale"])]


def _quantile(formula: Formula, q: Any, shapes: list[Any], loc: Any, scale: Any) -> Any:
    return formula(q, *shapes) * scale + loc + not_negative(q, 1 - q)


def _probability(
    family: Family, method: str, formula: Formula, x: Any, shapes: list[Any], loc: Any, scale: Any
) -> Any:
    """A density, a mass or a tail."""
    offset = x if _is(loc, 0) else x - loc
    z = offset if _is(scale, 1) else offset / scale
    if method.endswith("pmf"):
        result = np.where(np.floor(z) < z, _OUTSIDE[method][0], formula(z, *shapes))
    elif family.is_discrete:
        result = formula(np.floor(z), *shapes)
    else:
        result = formula(z, *shapes)
    if method.endswith("pdf") and not _is(scale, 1):
        result = result / scale if method == "pdf" else result - np.log(scale)

    (low, high), (below, above) = family.support(*shapes), _OUTSIDE[method]
    is_tail = method.endswith(("cdf", "sf"))
    if not _is(low, -math.inf):
        side = offset if _is(low, 0) else z  # a scale moves no row past 0, and so makes no kink
        is_open = family.is_open or (is_tail and not family.is_discrete)
        result = np.where(side <= low if is_open else side < low, below, result)
    if not _is(high, math.inf):
        result = np.where(z >= high if is_tail else z > high, above, result)
    return result


def evaluate(method: str, distribution: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`distribution.method(x, ...)`."""
    family = FAMILIES.get(distribution.name)
    formula = family.formula(method) if family else None
    # A user's own subclass may have any name.
    if not (family and formula and type(distribution) is type(getattr(stats, distribution.name))):
        raise refusal(distribution, method)
    first = "q" if method in _QUANTILES else "k" if family.is_discrete else "x"
    x, *shapes, loc, scale = _bound(distribution, first, args, kwargs)
    if method in _QUANTILES:
        result = _quantile(formula, x, shapes, loc, scale)
    else:
        result = _probability(family, method, formula, x, shapes, loc, scale)
    validity = family.check(*shapes) + positive(scale)
    return result if _is(validity, 0) else result + validity


for _method in METHODS:
    for _kind, _lacks in ("rv_continuous", "pmf"), ("rv_discrete", "pdf"):
        if not _method.endswith(_lacks):
            traces(f"scipy.stats.{_kind}.{_method}")(functools.partial(evaluate, _method))

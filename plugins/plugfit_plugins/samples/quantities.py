"""Functions of the parameters, and the fitted curve, evaluated for each draw."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.protocols import OfParameters
from plugfit.results import Draws, Quantity, by_element, expression_of

from ..bands import curve
from .intervals import estimate_of

_MOST_CURVES = 4000  # their quantiles are then good to a few hundredths of an error
_SPOT_CHECKS = 8  # draws at which one call for all must agree with single calls


def estimate(samples: pf.Samples, name: str, level: float) -> pf.Estimate:
    """For `Samples.interval`: that of a parameter, one of its elements, or a derived quantity."""
    if name in samples.draws:
        return estimate_of(samples, lambda draws: draws[name], level)
    if name in (columns := samples.columns()):
        return estimate_of(samples, lambda draws: by_element(draws, 1)[name], level)
    if name in (offered := _offered(samples)):
        return derive(samples, name, level)
    raise pf.InputError(f"There is no parameter {name!r}. {pf.suggest(name, [*columns, *offered])}")


def derive(samples: pf.Samples, function: OfParameters, level: float) -> pf.Estimate:
    """For `Samples.derive`: the estimate of a formula or function of the parameters."""
    quantity = expression_of(function, samples.draws, _offered(samples)).function
    return estimate_of(samples, lambda draws: _for_each_draw(quantity, draws), level)


def _offered(samples: pf.Samples) -> Mapping[str, Quantity]:
    """The model's derived quantities, if the draws have all that those need."""
    result = samples.result
    return result.offered if result and samples.draws.keys() >= result.values.keys() else {}


def band(samples: pf.Samples, x: Any, level: float, dataset: str | None) -> pf.Estimate:
    """For `Samples.band`: the estimate of the fitted curve at x."""
    if (result := samples.result) is None:
        raise pf.InputError(
            "These samples come without their fit, so there is no curve to evaluate."
        )
    at_x = curve(result, x, dataset)

    def curves(draws: Draws) -> Any:
        columns = by_element(draws, leading=1)
        vectors = np.column_stack([columns[name] for name in result.names])
        if draws is samples.draws and samples.rule != "jackknife":  # which needs all its refits
            vectors = vectors[:: len(vectors) // _MOST_CURVES + 1]
        return result.propagator.evaluate(at_x, vectors)

    return estimate_of(samples, curves, level)


def _for_each_draw(function: Callable[[Draws], Any], draws: Draws) -> Any:
    """The function of each draw: in one call, if that is seen to mean the same."""
    count = len(next(iter(draws.values())))

    def one(index: int) -> Any:
        return function({name: array[index] for name, array in draws.items()})

    checks = np.linspace(0, count - 1, min(count, _SPOT_CHECKS)).astype(int)
    expected = np.array([one(index) for index in checks])
    with contextlib.suppress(Exception):
        together = np.asarray(function(draws))
        is_shaped = together.shape == (count, *expected.shape[1:])
        if is_shaped and np.allclose(together[checks], expected, rtol=1e-12, atol=0):
            return together
    return np.array([one(index) for index in range(count)])

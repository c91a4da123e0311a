"""Functions of the parameters, and the fitted curve, evaluated for each draw."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.results import Draws, Quantity, by_element

from ..bands import curve
from .intervals import estimate

_MOST_CURVES = 4000  # their quantiles are then good to a few hundredths of an error
_SPOT_CHECKS = 8  # draws at which one call for all must agree with single calls


def derive(samples: pf.Samples, function: Quantity, level: float) -> pf.Estimate:
    """For `Samples.derive`: the estimate of a function of the parameters."""
    return estimate(samples, lambda draws: _for_each_draw(function, draws), level)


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

    return estimate(samples, curves, level)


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

"""What follows from draws, whichever resampler made them."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf
from plugfit import Estimate, InputError, Samples
from plugfit.results import Draws, Quantity, by_element

from ..bands import curve
from .diagnostics import chain_verdict
from .intervals import covariance, estimate
from .regions import region

_MOST_CURVES = 4000  # their quantiles are then good to a few hundredths of an error


def derive(samples: Samples, function: Quantity, level: float) -> Estimate:
    """A function of the parameters."""
    return estimate(samples, lambda draws: _for_each_draw(function, draws), level)


def band(samples: Samples, x: Any, level: float, dataset: str | None) -> Estimate:
    """The fitted curve at x."""
    if (result := samples.result) is None:
        raise InputError("These samples come without their fit, so there is no curve to evaluate.")
    at_x = curve(result, x, dataset)

    def curves(draws: Draws) -> Any:
        columns = by_element(draws, leading=1)
        vectors = np.column_stack([columns[name] for name in result.names])
        if draws is samples.draws and samples.rule != "jackknife":  # which needs all its refits
            vectors = vectors[:: len(vectors) // _MOST_CURVES + 1]
        return result.fitted.evaluate(at_x, vectors)

    return estimate(samples, curves, level)


def _for_each_draw(function: Callable[[Draws], Any], draws: Draws) -> Any:
    """The function of each draw: in one call, if that is seen to mean the same."""
    count = len(next(iter(draws.values())))

    def one(index: int) -> Any:
        return function({name: array[index] for name, array in draws.items()})

    checks = np.linspace(0, count - 1, min(count, 8)).astype(int)
    expected = np.array([one(index) for index in checks])
    with contextlib.suppress(Exception):
        together = np.asarray(function(draws))
        is_shaped = together.shape == (count, *expected.shape[1:])
        if is_shaped and np.allclose(together[checks], expected, rtol=1e-12, atol=0):
            return together
    return np.array([one(index) for index in range(count)])


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "samples.band": band,
        "samples.chain_verdict": chain_verdict,
        "samples.covariance": covariance,
        "samples.derive": derive,
        "samples.estimate": estimate,
        "samples.region": region,
    }

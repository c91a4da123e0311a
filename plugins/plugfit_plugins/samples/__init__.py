"""What follows from draws, whichever resampler made them."""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .diagnostics import chain_verdict
from .intervals import covariance, error
from .quantities import band, derive, estimate
from .regions import region


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "samples.band": band,
        "samples.chain_verdict": chain_verdict,
        "samples.covariance": covariance,
        "samples.derive": derive,
        "samples.error": error,
        "samples.estimate": estimate,
        "samples.region": region,
    }

"""A fit's likelihood: its full value, its estimated scatters, and the edges of its regions."""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .full import log_likelihood
from .goodness import chi2s
from .posterior import log_posterior
from .scatters import datasets, estimated_scatters
from .thresholds import rise


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "likelihood.chi2s": chi2s,
        "likelihood.datasets": datasets,
        "likelihood.estimated_scatters": estimated_scatters,
        "likelihood.log_likelihood": log_likelihood,
        "likelihood.log_posterior": log_posterior,
        "likelihood.rise": rise,
    }

"""The density of `multivariate_normal`, frozen or not."""

import functools
import types
from typing import Any

import numpy as np

from ...tracing.library_calls import holds_variable
from ...tracing.standin import values_of
from ..arguments import as_array
from ..declare import traces
from .whole_line import LOG_ROOT_2PI

_CLASS = "scipy.stats._multivariate.multivariate_normal"  # SciPy exports only an instance


def _whitened(deviations: Any, cov: Any) -> tuple[Any, Any]:
    """Columns of deviations made independent, and half the covariance's log determinant."""
    if holds_variable(cov):
        factor = np.linalg.cholesky(cov)
        return np.linalg.solve(factor, deviations), np.sum(np.log(np.diagonal(factor)))
    factor = np.linalg.cholesky(values_of(cov))
    return np.linalg.inv(factor) @ deviations, np.log(factor.diagonal()).sum()


@traces(f"{_CLASS}_gen.logpdf")
def _logpdf(_: Any, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
    x, cov = as_array(x), as_array(1 if cov is None else cov)
    mean = np.zeros(cov.shape[:1]) if mean is None else as_array(mean)
    size = mean.size
    deviations = (x[..., None] if size == 1 and x.ndim < 2 else x) - mean
    columns = deviations if deviations.ndim == 1 else deviations.reshape(-1, size).T
    whitened, log_volume = _whitened(columns, cov if cov.ndim == 2 else cov * np.eye(size))
    logarithm = -0.5 * np.sum(whitened**2, 0) - (log_volume + size * LOG_ROOT_2PI)
    return np.squeeze(logarithm.reshape(deviations.shape[:-1]))


@traces(f"{_CLASS}_gen.pdf")
def _pdf(*args: Any, **kwargs: Any) -> Any:
    return np.exp(_logpdf(*args, **kwargs))


@traces(f"{_CLASS}_gen.__call__")
def _freeze(_: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
    return types.SimpleNamespace(
        mean=mean,
        cov=cov,
        pdf=functools.partial(_pdf, None, mean=mean, cov=cov),
        logpdf=functools.partial(_logpdf, None, mean=mean, cov=cov),
    )


traces(f"{_CLASS}_frozen.pdf")(lambda frozen, x: _pdf(None, x, frozen.mean, frozen.cov))
traces(f"{_CLASS}_frozen.logpdf")(lambda frozen, x: _logpdf(None, x, frozen.mean, frozen.cov))

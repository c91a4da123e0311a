"""One model fitted to every row of an array."""

import warnings
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from ..curvature import FAILED
from ..errors import FitWarning, InputError, suggest
from ..flags import BAD_DATA, CONSTANT
from ..options import Options, check_seed, check_workers, objective_for, prepared
from .chunks import solve_all
from .fits import Fits
from .job import Chunk, Job, solve_one
from .rows import Rows
from .starts import Starts

_TEMPLATE_TRIES = 20


def fit_many(
    model: Any,
    x: Any,
    ys: Any = None,
    sigma: Any = None,
    *,
    objective: Any = None,
    sigma_x: Any = None,
    rho: Any = None,
    covariance: Any = None,
    support: Any = None,
    nan_policy: str = "raise",
    **options: Unpack[Options],
) -> Fits:
    """Fit one model to each row of `ys`, of shape (..., n). It may be a memory-mapped file.

    The arguments are those of `fit`. x, sigma and each start are shared, or have the leading
    shape of `ys` and so differ between the fits. If x holds grids, such as an image's
    coordinates, each fit takes as many of the last axes of `ys`. A row that cannot be fitted is
    flagged and stops no other; with nan_policy="omit" only its bad points are left out.

    `workers` is the number of threads for a compiled model (all cores by default), or of
    processes for any other (one by default; -1 for all cores).
    """
    if nan_policy not in ("raise", "omit"):
        raise InputError(f"nan_policy is {nan_policy!r}. {suggest(nan_policy, ['raise', 'omit'])}")
    check_workers(workers := options.pop("workers", None))
    check_seed(seed := options.pop("seed", None))
    rows = Rows(x, ys, {"sigma": sigma, "sigma_x": sigma_x, "rho": rho}, nan_policy == "omit")
    starts, others = Starts(rows, options), {"covariance": covariance, "support": support}
    with np.errstate(all="ignore"):
        template = _template(objective, model, rows, others)
        template, parameters, priors = prepared(template, {**options, "start": starts.template})
    starts.settle(template, parameters)
    entropy = int(
        seed if isinstance(seed, int | np.integer) else np.random.default_rng(seed).integers(2**63)
    )
    job = Job(template, parameters, priors, options, entropy, omits=rows.omits)

    def load(first: int, last: int) -> Chunk:
        batch, doubts = rows.load(first, last)
        return Chunk(first, [batch], starts.load(first, last, batch, doubts), doubts)

    outcome, is_compiled = solve_all(job, rows.count, load, workers)
    if np.all(outcome.doubts & (FAILED | BAD_DATA | CONSTANT)) and np.any(
        failed := outcome.doubts & FAILED
    ):
        first = int(np.flatnonzero(failed)[0])
        with np.errstate(all="ignore"):
            solve_one(job, load(first, first + 1), 0)  # the fault is the model's or the start's
    fits = Fits(job, outcome, rows.shape, load, is_compiled)
    if outcome.doubts.any():
        warnings.warn(fits.summary(), FitWarning, stacklevel=2)
    return fits


def _template(spec: Any, model: Any, rows: Rows, others: Mapping[str, Any]) -> Any:
    """The objective for the first sound row. A fault that all rows share is raised."""
    for index in range(min(rows.count, _TEMPLATE_TRIES)):
        try:
            return objective_for(spec, model, rows.data(index, others))
        except InputError:
            continue
    return objective_for(spec, model, rows.data(0, others, neutral=True))
